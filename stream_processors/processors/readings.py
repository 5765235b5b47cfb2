"""Process batches of `meter.readings` into raw rows, live aggregates, current power and checkpoints."""

import time
from datetime import datetime, timedelta

import polars as pl

from stream_processors import live_store
from stream_processors.checkpoints import CheckpointManager
from stream_processors.load_registry import allocate_load
from stream_processors.meter_state import MeterStateStore
from stream_processors.micro_batch import MicroBatch, WriteSet
from stroomlijn.core.config import Settings
from stroomlijn.events.arrays import Int64Array, to_epoch_us
from stroomlijn.events.decoding import decode_events
from stroomlijn.events.kafka_admin import KafkaAdmin
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTER_FIELDS, REGISTRY_TOPIC
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE, THRESHOLDS
from warehouse.db.connection import Cursor, fetch_value
from warehouse.db.csv_copy import read_frame
from warehouse.db.reading_blocks import ReadingBlocks, pack_readings
from warehouse.erasure.event_filter import ErasureFilter
from warehouse.monitoring.consumer_lag import compute_lag, get_end_offsets
from warehouse.monitoring.unknown_fields import build_count_statements

_REGISTRY_TIMEOUT_SECONDS = 45
_REGISTRY_CHECK_INTERVAL_SECONDS = 1
# Computing current power scans all meters. It runs every second, or less often above this meter count.
_POWER_METERS_PER_SECOND = 200_000


class ReadingsProcessor:
    def __init__(
        self,
        settings: Settings,
        kafka_admin: KafkaAdmin,
        cursor: Cursor,
        assigned_partitions: list[int],
        owner_partition_count: int,
    ) -> None:
        """Restore the state of the meters in `assigned_partitions`, without their erased history."""
        self._settings, self._kafka_admin, self._cursor = settings, kafka_admin, cursor
        self._assigned_partitions, self._owner_partition_count = assigned_partitions, owner_partition_count
        self._state_store = MeterStateStore(owner_partition_count)
        self._registry_load_id = 0
        self._registry_checked_at = self._next_power_update_at = 0.0
        self._forwarder: Publisher | None = None
        self._refresh_registry()
        self._checkpoint_manager = CheckpointManager(
            cursor, self._state_store, assigned_partitions, owner_partition_count
        )
        self._erasure_filter = ErasureFilter(cursor)
        self._checkpoint_manager.schedule_checkpoint(
            self._state_store.erase_meters(self._erasure_filter.erased_meters)
        )

    def process_batch(self, batch: MicroBatch) -> WriteSet:
        """Apply the readings of `batch` to the meter state, and return the resulting writes."""
        decoded = decode_events(READINGS_TOPIC, batch.messages, batch.fetched_at)
        events = decoded.events.with_columns(partition=pl.Series(batch.partitions[decoded.message_indices]))
        readings, slots = self._forward_misrouted_readings(
            self._erasure_filter.filter_events(events, "read_at")
        )
        write_set = WriteSet(
            len(readings), self._erasure_filter.redact_rejections(decoded.rejections, batch.fetched_at)
        )
        # A forwarded reading has no unknown fields, so they are counted once, here.
        write_set.commit_statements += build_count_statements(
            self._cursor, READINGS_TOPIC, decoded.unknown_field_counts, self._erasure_filter.redactor
        )
        if len(readings):
            self._wait_for_registry(slots)
        self._refresh_registry()
        aggregate_deltas = self._state_store.aggregate_readings(
            readings, slots, *fetch_live_window_starts(self._cursor, batch.fetched_at)
        )
        blocks = self._prepare_load(readings, slots, write_set) if len(readings) else None
        if checkpoint := self._checkpoint_manager.take_pending_checkpoint():
            write_set.commit_statements.append(checkpoint.build_activation_sql(self._cursor))
        write_set.commit_statements += [
            *self._build_power_statements(),
            *live_store.build_merge_statements(self._cursor, aggregate_deltas),
        ]

        def write_rows(cursor: Cursor) -> None:
            self._erasure_filter.acquire_erasure_lock(cursor)
            if blocks:
                blocks.write_rows(cursor)
            if checkpoint:
                checkpoint.insert_row(cursor)

        write_set.write_rows = write_rows
        return write_set

    def _forward_misrouted_readings(self, readings: pl.DataFrame) -> tuple[pl.DataFrame, Int64Array]:
        """Republish the `readings` that arrived outside their owner partition.

        Return the other readings and their slots.
        """
        slots = self._state_store.assign_slots(readings["meter_id"])
        is_in_owner_partition = self._state_store.owner_partitions[slots] == readings["partition"].to_numpy()
        if is_in_owner_partition.all():
            return readings, slots
        self._forwarder = self._forwarder or Publisher(self._settings, 30, self._owner_partition_count)
        # The erasure filter may have removed a reading's only quantity, without which it is no valid event.
        has_quantity = pl.any_horizontal(pl.col(REGISTER_FIELDS).is_not_null())
        self._forwarder.publish_events(READINGS_TOPIC, readings.filter(~is_in_owner_partition, has_quantity))
        self._forwarder.flush_messages()
        return readings.filter(is_in_owner_partition), slots[is_in_owner_partition]

    def _prepare_load(self, readings: pl.DataFrame, slots: Int64Array, write_set: WriteSet) -> ReadingBlocks:
        """Allocate a load for `readings`, add its statements to `write_set`, and return the packed blocks."""
        load_id, pending_load_sql = allocate_load(
            self._cursor, READINGS_TOPIC, len(readings), readings["read_at"]
        )
        blocks = pack_readings(load_id, readings)
        write_set.setup_sql = blocks.build_partition_statement(self._cursor)
        write_set.commit_statements += [
            pending_load_sql,
            self._checkpoint_manager.record_load(
                self._cursor, load_id, self._state_store.owner_partitions[slots]
            ),
        ]
        return blocks

    def _wait_for_registry(self, slots: Int64Array) -> None:
        """Wait until registrations published before this batch are committed, or until the timeout.

        If all `slots` are registered, check at most once per _REGISTRY_CHECK_INTERVAL_SECONDS.
        """
        started_at = time.monotonic()
        if (
            started_at - self._registry_checked_at < _REGISTRY_CHECK_INTERVAL_SECONDS
            and self._state_store.are_registered(slots)
        ):
            return
        self._registry_checked_at = started_at
        end_offsets = get_end_offsets(self._kafka_admin, (REGISTRY_TOPIC,))
        while (
            compute_lag(self._cursor, end_offsets)[REGISTRY_TOPIC.name]
            and time.monotonic() < started_at + _REGISTRY_TIMEOUT_SECONDS
        ):
            time.sleep(0.02)

    def _refresh_registry(self) -> None:
        """Reload the registry periods of the meters that were registered since the previous call."""
        latest_load_id = fetch_value(
            self._cursor, "select coalesce(max(load_id), 0) from raw.meter_registrations"
        )
        if latest_load_id == self._registry_load_id:
            return
        condition_sql = """
            %(load_id)s = 0
            or meter_id = any(array(select meter_id from raw.meter_registrations where load_id > %(load_id)s))
        """
        periods = fetch_registry_periods(self._cursor, condition_sql, {"load_id": self._registry_load_id})
        self._state_store.set_registry_periods(periods)
        self._registry_load_id = latest_load_id

    def _build_power_statements(self) -> list[bytes]:
        """Return the statement that stores current power, or none if the last update is recent."""
        if time.monotonic() < self._next_power_update_at:
            return []
        self._next_power_update_at = time.monotonic() + max(
            0.9, len(self._state_store.owner_partitions) / _POWER_METERS_PER_SECOND
        )
        return [
            live_store.build_power_upsert_sql(
                self._cursor,
                self._state_store.compute_power(time.time_ns() // 1000),
                self._assigned_partitions,
            )
        ]


def fetch_live_window_starts(cursor: Cursor, now: datetime) -> tuple[int, int]:
    """Return the epoch microseconds from which quarter-hour and minute aggregates are maintained.

    Quarter hours start at the settlement watermark, but at least `live_window_days` and at most
    `max_gap_days` before `now`.
    """
    default_start = now - timedelta(days=THRESHOLDS.live_window_days)
    watermark = fetch_value(cursor, "select nullif(cut_at, '-infinity') from raw.settlement_cut")
    quarter_hours_start = max(
        min(watermark or default_start, default_start), now - timedelta(days=THRESHOLDS.max_gap_days)
    )
    return to_epoch_us(quarter_hours_start), to_epoch_us(now - live_store.MINUTE_RETENTION)


def fetch_registry_periods(cursor: Cursor, condition_sql: str, parameters: dict[str, object]) -> pl.DataFrame:
    """Return the periods that match `condition_sql`, as `MeterStateStore.set_registry_periods` takes them."""
    return read_frame(
        cursor,
        f"""
        select
            meter_id,
            (greatest(0, extract(epoch from valid_from::timestamp at time zone %(zone)s)) * 1e6)::bigint,
            municipality_code,
            capacity_kw
        from raw.meter_register_periods
        where {condition_sql}
        order by meter_id, valid_from
        """,
        {
            "meter_id": pl.String,
            "from_us": pl.Int64,
            "municipality_code": pl.String,
            "capacity_kw": pl.Float64,
        },
        {"zone": LOCAL_TIMEZONE, **parameters},
    )

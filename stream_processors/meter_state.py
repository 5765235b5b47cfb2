"""A worker's per-meter state: latest readings, owner partition and registry periods."""

import io
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_processors import live_aggregation
from stream_processors.string_interner import StringInterner
from stroomlijn.events.arrays import Int64Array, get_string_buffers, to_int64_array
from stroomlijn.events.partitioning import compute_partitions
from stroomlijn.events.schemas import REGISTER_FIELDS
from stroomlijn.metering.thresholds import THRESHOLDS

UNKNOWN_AREA = "unknown"
# A meter with a 15-minute interval counts as reporting if its next reading is up to 5 minutes late.
REPORTING_WINDOW_US = 20 * live_aggregation.MINUTE_US

_DAY_US = 1440 * live_aggregation.MINUTE_US
_DEFAULT_MAX_POWER_W = THRESHOLDS.default_capacity_kw * 1000.0
_LIMITS = live_aggregation.PlausibilityLimits(
    THRESHOLDS.electricity_interval_seconds * 1_000_000,
    THRESHOLDS.gas_interval_seconds * 1_000_000,
    THRESHOLDS.gas_ceiling_dm3_per_hour,
    THRESHOLDS.max_gap_days * _DAY_US,
)
_ENERGY_COLUMNS = ("import_wh", "export_wh", "gas_dm3")


@dataclass(frozen=True)
class AggregateDeltas:
    """The changes of one batch to the live aggregates, by `starts_at` and `municipality_code`."""

    quarter_hour_rows: pl.DataFrame
    minute_rows: pl.DataFrame


class MeterStateStore:
    """Per-meter arrays. A meter's slot is its row index in each of them."""

    def __init__(self, owner_partition_count: int) -> None:
        self._owner_partition_count = owner_partition_count
        self._meter_ids, self._area_codes = StringInterner(), StringInterner()
        self._area_codes.assign_ids(pl.Series([UNKNOWN_AREA]))
        self._state = np.zeros((0, *live_aggregation.STATE_SHAPE), np.int64)
        self.owner_partitions = np.zeros(0, np.int64)
        # Row 0 is the period of all unregistered meters. The last row is a sentinel.
        self._registry_periods = np.array([[0, 0, _DEFAULT_MAX_POWER_W]] * 2).view(np.int64)
        self._first_period_indices = np.zeros(0, np.int64)

    def assign_slots(self, meter_ids: pl.Series) -> Int64Array:
        """Return the slot of each of `meter_ids`, allocating slots for new meters."""
        previous_count = len(self._meter_ids)
        slots = self._meter_ids.assign_ids(meter_ids)
        if (meter_count := len(self._meter_ids)) > previous_count:
            if meter_count > len(self._state):
                # Over-allocation is cheap: pages that are never written use no physical memory.
                resized_state = np.zeros((4 * meter_count, *live_aggregation.STATE_SHAPE), np.int64)
                resized_state[:previous_count] = self._state[:previous_count]
                self._state = resized_state
            self._first_period_indices.resize(meter_count, refcheck=False)
            self.owner_partitions.resize(meter_count, refcheck=False)
            self.owner_partitions[previous_count:] = compute_partitions(
                self._meter_ids.get_strings(np.arange(previous_count, meter_count)),
                self._owner_partition_count,
            )
        return slots

    def are_registered(self, slots: Int64Array) -> bool:
        return bool(self._first_period_indices[slots].all())

    def set_registry_periods(self, periods: pl.DataFrame) -> None:
        """Replace all periods of the meters in `periods`.

        Its columns are `meter_id`, `from_us` (0 for an unbounded start), `municipality_code` and
        `capacity_kw`.
        """
        periods = periods.drop("meter_id").with_columns(slot=self.assign_slots(periods["meter_id"]))
        # A meter is unregistered before its first period.
        first_starts = periods.group_by("slot").agg(pl.min("from_us")).filter(pl.col("from_us") > 0)
        unregistered_periods = first_starts.with_columns(from_us=pl.lit(0, pl.Int64))
        periods = pl.concat([unregistered_periods, periods], how="diagonal").sort(
            "slot", "from_us", maintain_order=True
        )
        is_last = (pl.col("slot") != pl.col("slot").shift(-1)) | (
            pl.col("from_us") != pl.col("from_us").shift(-1)
        )
        periods = periods.filter(is_last.fill_null(True))
        max_powers_w = (periods["capacity_kw"] * 1000).fill_null(_DEFAULT_MAX_POWER_W)
        area_indices = self._area_codes.assign_ids(periods["municipality_code"].fill_null(UNKNOWN_AREA))
        new_periods = np.column_stack(
            [to_int64_array(periods["from_us"]), area_indices, max_powers_w.to_numpy().view(np.int64)]
        )
        first_rows = np.flatnonzero(new_periods[:, live_aggregation.VALID_FROM_US] == 0)
        slots = to_int64_array(periods["slot"])[first_rows]
        self._delete_registry_periods(slots)
        self._first_period_indices[slots] = first_rows + len(self._registry_periods) - 1
        self._registry_periods = np.concatenate(
            [self._registry_periods[:-1], new_periods, self._registry_periods[-1:]]
        )

    def aggregate_readings(
        self, readings: pl.DataFrame, slots: Int64Array, quarter_hours_from_us: int, minutes_from_us: int
    ) -> AggregateDeltas:
        """Apply `readings`, whose meters are at `slots`, to the state in timestamp order.

        Return the deltas of the quarter hours from `quarter_hours_from_us` and the minutes from
        `minutes_from_us`.
        """
        arrays = _to_reading_arrays(readings, slots)
        latest_us = int(arrays.timestamps_us.max(initial=0))
        totals = live_aggregation.AggregateArrays(
            *self._allocate_cells(quarter_hours_from_us, latest_us, live_aggregation.QUARTER_HOUR_US),
            *self._allocate_cells(minutes_from_us, latest_us, live_aggregation.MINUTE_US),
        )
        is_ordered = live_aggregation.is_ordered_per_meter(
            arrays.slots, arrays.timestamps_us[0], np.zeros_like(self.owner_partitions)
        )
        row_order = (
            np.arange(len(slots)) if is_ordered else np.argsort(arrays.timestamps_us[0], kind="stable")
        )
        self._apply_readings(arrays, row_order, totals)
        return AggregateDeltas(
            self._build_delta_rows(
                totals.quarter_hour_cells, totals.first_quarter_hour_index, live_aggregation.QUARTER_HOUR_US
            ),
            self._build_delta_rows(
                totals.minute_cells, totals.first_minute_index, live_aggregation.MINUTE_US
            ).drop("meters"),
        )

    def replay_readings(self, readings: pl.DataFrame) -> None:
        """Apply already aggregated `readings` to the state in row order, without computing deltas."""
        unreachable_index, empty_cells = 2**31, np.zeros((0, 0, 0), np.int64)
        arrays = _to_reading_arrays(readings, self.assign_slots(readings["meter_id"]))
        self._apply_readings(
            arrays,
            np.arange(len(readings)),
            live_aggregation.AggregateArrays(empty_cells, unreachable_index, empty_cells, unreachable_index),
        )

    def compute_power(self, now_us: int) -> pl.DataFrame:
        """Return import and export power, reporting meters and latest timestamp, by partition and area."""
        cells = np.zeros((self._owner_partition_count, len(self._area_codes), 4), np.int64)
        live_aggregation.sum_power(
            self._state,
            self._first_period_indices,
            self._registry_periods,
            self.owner_partitions,
            now_us - REPORTING_WINDOW_US,
            cells,
        )
        partitions, area_indices = np.nonzero(cells[:, :, 3])
        import_mw, export_mw, meter_counts, latest_us = cells[partitions, area_indices].T
        return pl.DataFrame(
            {
                "home_partition": partitions,
                "municipality_code": self._area_codes.get_strings(area_indices),
                "import_w": (import_mw + 500) // 1000,
                "export_w": (export_mw + 500) // 1000,
                "meters_reporting": meter_counts,
                "last_read_at": _to_timestamps(latest_us),
            }
        )

    def erase_meters(self, erased_meters: pl.DataFrame) -> Int64Array:
        """Clear the state from before each meter's `forgotten_at` in `erased_meters`.

        Return the owner partition of each meter whose state changed.
        """
        slots = self.assign_slots(erased_meters["meter_id"])
        cutoffs_us = to_int64_array(erased_meters["forgotten_at"])[:, None]
        old_state = self._state[slots]
        new_state = old_state.copy()
        registers = new_state[:, : live_aggregation.METER_ROW]
        registers[
            registers[:, :, live_aggregation.PREVIOUS_AT] < cutoffs_us,
            live_aggregation.PREVIOUS_AT : live_aggregation.PREVIOUS_VALUE + 1,
        ] = 0
        registers[registers[:, :, live_aggregation.BASELINE_AT] < cutoffs_us] = 0
        new_state[~registers.any(axis=(1, 2))] = 0
        self._state[slots] = new_state
        return self.owner_partitions[slots[(old_state != new_state).any(axis=(1, 2))]]

    def serialize_partition(self, partition: int) -> bytes:
        """Return the non-empty states of `partition` in the stored checkpoint format, LZ4 Arrow IPC."""
        slots = np.flatnonzero(self.owner_partitions == partition)
        state = self._state[slots].reshape(len(slots), np.prod(live_aggregation.STATE_SHAPE))
        frame = pl.DataFrame({"meter_id": self._meter_ids.get_strings(slots), "state": state})
        return frame.filter(pl.Series(state.any(axis=1))).write_ipc(None, compression="lz4").getvalue()

    def restore_partition(self, serialized_state: bytes) -> None:
        frame = pl.read_ipc(io.BytesIO(serialized_state))
        slots = self.assign_slots(frame["meter_id"])
        self._state[slots] = frame["state"].to_numpy().reshape(len(slots), *live_aggregation.STATE_SHAPE)

    def _delete_registry_periods(self, slots: Int64Array) -> None:
        """Remove the periods of the meters at `slots`, which makes them unregistered."""
        first_rows = self._first_period_indices[slots]
        if not first_rows.any():
            return
        group_indices = np.cumsum(self._registry_periods[:, live_aggregation.VALID_FROM_US] == 0)
        is_retained = ~np.isin(group_indices, group_indices[first_rows[first_rows > 0]])
        self._registry_periods = self._registry_periods[is_retained]
        self._first_period_indices[slots] = 0
        self._first_period_indices[:] = (np.cumsum(is_retained) - 1)[self._first_period_indices]

    def _apply_readings(
        self,
        readings: live_aggregation.ReadingArrays,
        row_order: Int64Array,
        totals: live_aggregation.AggregateArrays,
    ) -> None:
        first_period_indices, delta_buffer = self._first_period_indices[readings.slots], np.empty(5, np.int64)
        live_aggregation.aggregate_readings(
            self._state,
            first_period_indices,
            self._registry_periods,
            readings,
            row_order,
            _LIMITS,
            totals,
            delta_buffer,
        )

    def _allocate_cells(self, start_us: int, latest_us: int, bucket_us: int) -> tuple[Int64Array, int]:
        """Return zeroed cells from `start_us` to `latest_us`, and the index of their first bucket.

        No interval ends after `latest_us`.
        """
        first_bucket_index = start_us // bucket_us
        bucket_count = max(0, latest_us // bucket_us + 1 - first_bucket_index)
        return np.zeros((bucket_count, len(self._area_codes), 5), np.int64), first_bucket_index

    def _build_delta_rows(self, cells: Int64Array, first_bucket_index: int, bucket_us: int) -> pl.DataFrame:
        """Return the updated `cells` as rows. A quantity that no delta contributed to is null."""
        bucket_indices, area_indices = np.nonzero(cells[:, :, live_aggregation.PRESENCE_MASK])
        updated_cells = cells[bucket_indices, area_indices]
        return pl.DataFrame(
            [
                _to_timestamps((bucket_indices + first_bucket_index) * bucket_us).alias("starts_at"),
                self._area_codes.get_strings(area_indices).alias("municipality_code"),
                *(
                    pl.Series(name, updated_cells[:, column_index]).scatter(
                        np.flatnonzero(~updated_cells[:, live_aggregation.PRESENCE_MASK] >> column_index & 1),
                        None,
                    )
                    for column_index, name in enumerate(_ENERGY_COLUMNS)
                ),
                pl.Series("meters", updated_cells[:, live_aggregation.METER_COUNT]),
            ]
        )


def _to_reading_arrays(readings: pl.DataFrame, slots: Int64Array) -> live_aggregation.ReadingArrays:
    serial_hashes = np.zeros((2, len(readings)), np.int64)
    for hashes, name in zip(serial_hashes, ("serial", "gas_serial"), strict=True):
        if readings[name].null_count() < len(readings):
            live_aggregation.hash_strings(*get_string_buffers(readings[name]), hashes)
    timestamps = (readings["read_at"], readings["gas_read_at"].fill_null(readings["read_at"]))
    return live_aggregation.ReadingArrays(
        slots.copy(),
        np.stack([to_int64_array(readings[name]) for name in REGISTER_FIELDS]),
        np.stack([to_int64_array(column) for column in timestamps]),
        serial_hashes,
    )


def _to_timestamps(timestamps_us: Int64Array) -> pl.Series:
    return pl.Series(timestamps_us).cast(pl.Datetime("us", "UTC"))

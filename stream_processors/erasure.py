"""The erasure steps that need the worker's state: checkpoints and live aggregates.

`warehouse.erasure` lists all steps.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from stream_processors import live_store
from stream_processors.meter_state import UNKNOWN_AREA, AggregateDeltas, MeterStateStore
from stream_processors.processors.readings import fetch_live_window_starts, fetch_registry_periods
from stroomlijn.events.partitioning import compute_partitions
from warehouse.db.connection import Cursor, fetch_value
from warehouse.erasure.event_filter import drop_erased_events
from warehouse.erasure.tables import ErasureRequest

_KEY_COLUMNS = ("starts_at", "municipality_code")


def erase_from_checkpoints(cursor: Cursor, request: ErasureRequest) -> None:
    """Remove the history of `request` from the stored checkpoints, and delete its partition's power row.

    A running worker erases its in-memory state itself. The caller must prevent workers from committing.
    """
    if not (owner_partition_count := fetch_value(cursor, "select home_partitions from raw.stream_layout")):
        return
    partition = int(compute_partitions(pl.Series([request.meter_id]), owner_partition_count)[0])
    cursor.execute("select id, meters from live.meter_checkpoints where home_partition = %s", [partition])
    for checkpoint_id, serialized_state in cursor.fetchall():
        state_store = MeterStateStore(owner_partition_count)
        state_store.restore_partition(bytes(serialized_state))
        state_store.erase_meters(_to_erased_meters(request))
        update_sql = "update live.meter_checkpoints set meters = %s where id = %s"
        cursor.execute(update_sql, [state_store.serialize_partition(partition), checkpoint_id])
    cursor.execute("delete from live.partition_power where home_partition = %s", [partition])


def build_live_correction_statements(
    cursor: Cursor, request: ErasureRequest, readings: pl.DataFrame
) -> list[bytes]:
    """Return the statements that subtract the history of `request` from the live aggregates.

    `readings` are all raw readings of the meter, with `load_id`, in arrival order. They are aggregated again
    as the stream aggregated them, with and without that history. Call this before the meter's registrations
    are truncated.
    """
    if readings.is_empty() or readings["read_at"].min() >= request.cutoff:  # type: ignore[operator]
        return []
    window_starts = fetch_live_window_starts(cursor, datetime.now(UTC))
    periods_by_load = _fetch_periods_by_load(cursor, request.meter_id)
    retained_readings = drop_erased_events(readings, _to_erased_meters(request), "read_at")
    actual_deltas, expected_deltas = (
        list(_recompute_deltas(rows, periods_by_load, request, window_starts))
        for rows in (readings, retained_readings)
    )
    corrections = AggregateDeltas(
        _subtract_aggregates(
            [deltas.quarter_hour_rows for deltas in expected_deltas],
            [deltas.quarter_hour_rows for deltas in actual_deltas],
        ),
        _subtract_aggregates(
            [deltas.minute_rows for deltas in expected_deltas],
            [deltas.minute_rows for deltas in actual_deltas],
        ),
    )
    area_codes = {
        UNKNOWN_AREA,
        *(code for periods in periods_by_load.values() for code in periods["municipality_code"]),
    }
    # Before the live window it is unknown which readings arrived in time to be aggregated, so those rows are
    # deleted. Settled data replaces them.
    cleanup_sql = cursor.mogrify(
        """
        delete from live.area_quarter_hour
        where municipality_code = any(%(areas)s) and (
            meters = 0
            or (starts_at < to_timestamp(%(quarters_from)s) and starts_at between %(first_at)s and %(cutoff)s)
        );
        delete from live.area_minute as minute
        where municipality_code = any(%(areas)s) and (
            starts_at < to_timestamp(%(minutes_from)s)
            or not exists (
                select from live.area_quarter_hour as quarter
                where quarter.municipality_code = minute.municipality_code
                    and quarter.starts_at = date_bin('15 minutes', minute.starts_at, 'epoch')
            )
        )
        """,
        {
            "areas": sorted(area_codes),
            "quarters_from": window_starts[0] // 900_000_000 * 900,
            "minutes_from": window_starts[1] // 60_000_000 * 60,
            "first_at": readings["read_at"].min() - timedelta(minutes=75),  # type: ignore[operator]
            "cutoff": request.cutoff,
        },
    )
    return [
        live_store.ACQUIRE_LIVE_LOCK_SQL,
        *live_store.build_merge_statements(cursor, corrections),
        cleanup_sql,
    ]


def _fetch_periods_by_load(cursor: Cursor, meter_id: str) -> dict[int, pl.DataFrame]:
    """Return the periods of `meter_id` as of each of its registration loads, by ascending load id."""
    cursor.execute("savepoint registry")
    cursor.execute(
        "select distinct load_id from raw.meter_registrations where meter_id = %s order by 1",
        [meter_id],
    )
    periods_by_load = {}
    for (load_id,) in reversed(cursor.fetchall()):
        periods_by_load[load_id] = fetch_registry_periods(cursor, "meter_id = %(meter)s", {"meter": meter_id})
        delete_sql = "delete from raw.meter_registrations where meter_id = %s and load_id = %s"
        cursor.execute(delete_sql, [meter_id, load_id])
    cursor.execute("rollback to registry")
    return dict(sorted(periods_by_load.items()))


def _recompute_deltas(
    readings: pl.DataFrame,
    periods_by_load: dict[int, pl.DataFrame],
    request: ErasureRequest,
    window_starts: tuple[int, int],
) -> Iterator[AggregateDeltas]:
    """Yield the deltas that the stream computed for `readings`.

    Consecutive loads are aggregated together while `read_at` does not decrease and the registry is unchanged.
    """
    state_store, is_erasure_applied = MeterStateStore(1), False
    load_ids, registry_versions = np.array(list(periods_by_load), np.int64), list(periods_by_load.values())
    annotated_readings = readings.with_columns(
        version_count=pl.Series(np.searchsorted(load_ids, readings["load_id"].to_numpy())),
        is_after_request=pl.col("load_id") > request.first_load_id,
    )
    run_index = (pl.col("read_at") < pl.col("read_at").shift()).fill_null(False).cum_sum()
    for run_readings in annotated_readings.with_columns(run=run_index).partition_by(
        "version_count", "is_after_request", "run"
    ):
        if version_count := run_readings["version_count"][0]:
            state_store.set_registry_periods(registry_versions[version_count - 1])
        if run_readings["is_after_request"][0] and not is_erasure_applied:
            state_store.erase_meters(_to_erased_meters(request))
            is_erasure_applied = True
        yield state_store.aggregate_readings(
            run_readings, state_store.assign_slots(run_readings["meter_id"]), *window_starts
        )


def _subtract_aggregates(
    expected_frames: list[pl.DataFrame], actual_frames: list[pl.DataFrame]
) -> pl.DataFrame:
    """Return `expected_frames` minus `actual_frames` by key. A value that is always null stays null."""
    value_columns = pl.exclude(_KEY_COLUMNS)
    signed_rows = pl.concat(
        [*expected_frames, *(frame.with_columns(-value_columns) for frame in actual_frames)]
    )
    return signed_rows.group_by(_KEY_COLUMNS).agg(
        pl.when(value_columns.count() > 0).then(value_columns.sum())
    )


def _to_erased_meters(request: ErasureRequest) -> pl.DataFrame:
    return pl.DataFrame({"meter_id": [request.meter_id], "forgotten_at": [request.cutoff.astimezone(UTC)]})

"""The two measurements: draining a full topic, and latency at a set rate."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from benchmarks.comparison.engines import Engine
from benchmarks.comparison.infrastructure import fetch_commit_timeline
from benchmarks.comparison.verification import OutputVerifier, VerificationResult
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.loadtest.latency import compute_latencies, compute_percentiles
from stroomlijn.loadtest.schedule import RateSchedule
from warehouse.db.connection import Cursor, fetch_value, open_transaction

_WARM_UP_SECONDS = 3
_STALL_TIMEOUT_SECONDS = 120
# The last readings wait for a batch that never fills, which would distort the engine's rate.
_TIMED_FRACTION = 0.99


def measure_drain_rate(
    engine: Engine, verifier: OutputVerifier, warm_up_reading_count: int, max_duration_seconds: float
) -> dict[str, Any]:
    """Measure `engine`'s rate after warm-up, until the topic ends or `max_duration_seconds` have passed."""
    total_count = engine.workload.expected_totals.reading_count

    def is_warm(reading_count: int, elapsed_seconds: float) -> bool:
        is_compiled = elapsed_seconds >= engine.jit_warm_up_seconds or reading_count >= total_count / 2
        return is_compiled and (reading_count >= warm_up_reading_count or elapsed_seconds >= _WARM_UP_SECONDS)

    engine.workload.reset_database()
    with open_transaction(engine.workload.settings) as cursor:
        with engine:
            first_at = warm_at = 0.0
            for aggregated_count in _poll_aggregated_count(cursor, engine):
                stopped_at = time.time()
                first_at = first_at or stopped_at
                warm_at = warm_at or (stopped_at if is_warm(aggregated_count, stopped_at - first_at) else 0)
                if aggregated_count >= total_count or (
                    warm_at and stopped_at - warm_at >= max_duration_seconds
                ):
                    break
            is_drained = aggregated_count >= total_count
            _open_consistent_snapshot(cursor, engine)
        verification = verifier.verify_output(cursor, engine, is_drained)
        timeline = fetch_commit_timeline(cursor, engine.transaction_ids_query).with_columns(
            pl.col("reading_count").cum_sum()
        )
    points = timeline.filter(is_drained or pl.col("committed_at") <= stopped_at).rows()
    start = next((point for point in points if is_warm(point[1], point[0] - points[0][0])), points[-1])
    end = next((point for point in points if point[1] >= total_count * _TIMED_FRACTION), points[-1])
    if end[0] <= start[0]:
        raise StroomlijnError("No readings remain after the warm-up. Increase --readings or --seconds.")
    reading_count, elapsed_seconds = end[1] - start[1], end[0] - start[0]
    return {
        "rate": round(reading_count / elapsed_seconds),
        "readings": reading_count,
        "seconds": round(elapsed_seconds, 2),
        **_serialize_verification(verification),
    }


def measure_latency(engine: Engine, readings_per_second: float, duration_seconds: float) -> dict[str, Any]:
    """Measure the time from each message's scheduled send to its raw commit. Requires an empty topic."""
    workload = engine.workload
    warm_up_seconds = max(_WARM_UP_SECONDS, engine.jit_warm_up_seconds)
    initial_generator = workload.fill_topic(
        workload.fleet.count_readings_per_cycle(workload.readings_per_message)
    )
    initial_message_counts = initial_generator.count_full_messages(initial_generator.schedule.reading_count)
    with open_transaction(workload.settings) as cursor:
        with engine:
            _wait_until_drained(cursor, engine)
            generator, sender = workload.send_readings(
                RateSchedule(readings_per_second, warm_up_seconds + duration_seconds), int(time.time()) + 2
            )
            _wait_until_drained(cursor, engine)
            _open_consistent_snapshot(cursor, engine)
        verification = OutputVerifier(workload, [initial_generator, generator]).verify_output(
            cursor, engine, is_drained=True
        )
        timeline = fetch_commit_timeline(cursor, engine.transaction_ids_query, should_group_by_meter=True)
    partition = pl.col("meter_id").replace_strict(workload.fleet.meter_ids, workload.fleet.owner_partitions)
    counts_by_partition = (
        timeline.group_by("committed_at")
        .agg(
            pl.col("reading_count").filter(partition == index).sum().alias(str(index))
            for index in range(len(initial_message_counts))
        )
        .sort("committed_at")
    )
    message_counts = (
        counts_by_partition.drop("committed_at").to_numpy().cumsum(axis=0) // workload.readings_per_message
        - initial_message_counts
    )
    latencies = compute_latencies(
        generator,
        counts_by_partition["committed_at"].to_numpy() - generator.start_epoch_seconds,
        message_counts,
    )
    percentiles = compute_percentiles(latencies.filter(pl.col("due") >= warm_up_seconds)["latency"])
    return {
        **asdict(percentiles),
        "generator_behind": round(sender.max_delay_seconds, 3),
        **_serialize_verification(verification),
    }


def _serialize_verification(verification: VerificationResult) -> dict[str, Any]:
    return {**asdict(verification), "passed": verification.has_passed}


def _poll_aggregated_count(cursor: Cursor, engine: Engine) -> Iterator[int]:
    """Yield `engine`'s aggregated reading count every 0.2 s once it is nonzero. Raise if it stalls."""
    previous_count, changed_at = 0, time.monotonic()
    while time.monotonic() - changed_at < _STALL_TIMEOUT_SECONDS:
        cursor.connection.rollback()
        cursor.execute("set transaction isolation level repeatable read")
        if aggregated_count := engine.count_aggregated_readings(cursor):
            yield aggregated_count
        # An open snapshot would keep PostgreSQL from pruning the totals' old row versions.
        cursor.connection.rollback()
        if aggregated_count != previous_count:
            previous_count, changed_at = aggregated_count, time.monotonic()
        time.sleep(0.2)
    raise StroomlijnError(
        f"The engine stalled at {previous_count:,} readings for {_STALL_TIMEOUT_SECONDS} s."
    )


def _wait_until_drained(cursor: Cursor, engine: Engine) -> None:
    next(
        count
        for count in _poll_aggregated_count(cursor, engine)
        if count >= engine.workload.expected_totals.reading_count
    )
    cursor.connection.rollback()


def _open_consistent_snapshot(cursor: Cursor, engine: Engine) -> None:
    """Leave the cursor in a snapshot in which the totals cover exactly the committed readings."""
    engine.flush_outputs()
    if not engine.has_separate_commits:
        next(_poll_aggregated_count(cursor, engine))
        return
    deadline = time.monotonic() + _STALL_TIMEOUT_SECONDS
    for aggregated_count in _poll_aggregated_count(cursor, engine):
        row_count = fetch_value(cursor, f"select count(*) from {engine.readings_table}")
        if row_count == aggregated_count or time.monotonic() > deadline:
            return

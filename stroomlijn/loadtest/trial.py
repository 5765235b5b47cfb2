"""Run one trial: send a schedule's messages, and measure their ingestion."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl
import psutil

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.arrays import Int64Array
from stroomlijn.events.kafka_admin import KafkaAdmin
from stroomlijn.events.schemas import READINGS_TOPIC
from stroomlijn.loadtest.latency import Percentiles, compute_latencies, compute_percentiles
from stroomlijn.loadtest.message_generator import ExpectedTotals, MessageGenerator
from stroomlijn.loadtest.sender import MessageSender
from stroomlijn.stack.lifecycle import get_service_name
from stroomlijn.stack.supervisor import Supervisor
from warehouse.db.connection import Cursor, fetch_value, open_transaction

# A reading counts as visible at the first poll after its commit, so latency is overstated by up to this much.
_POLL_INTERVAL_SECONDS = 0.01
# A generator with a longer delay than this has not offered the requested load.
MAX_GENERATOR_DELAY_SECONDS = 0.5
_STALL_TIMEOUT_SECONDS = 120
_LIVE_TABLE_SIZE_QUERY = """
select sum(pg_total_relation_size(oid)) from pg_class
where relnamespace = 'live'::regnamespace and relkind = 'r'
"""


@dataclass
class Sample:
    """The metrics of the one-second interval that ends at `second`. Rates and lag count readings.

    The field names are keys of the `--json` output.
    """

    second: float
    offered_rate: int
    sent_rate: int
    landed_rate: int
    lag: int
    memory_mb: int
    live_tables_mb: float
    # Latency of the messages scheduled in this second; set when the trial ends.
    p99_seconds: float | None = None


@dataclass(frozen=True)
class TrialResult:
    """The metrics of one trial. The field names are keys of the `--json` output."""

    offered_rate: int
    readings: int
    sustained_rate: int
    latency_seconds: Percentiles
    max_lag: int
    max_memory_mb: int
    generator_behind_seconds: float
    generator_kept_up: bool
    # False if sending was aborted, because the generator's delay or the worker's lag exceeded its limit.
    is_complete: bool
    timeline: list[Sample]


class TrialRunner:
    """Runs one trial.

    Calls `on_sample` each second, and stops sending if the lag exceeds `lag_limit` readings.
    """

    def __init__(
        self,
        settings: Settings,
        generator: MessageGenerator,
        expected_totals: ExpectedTotals,
        on_sample: Callable[[Sample], None] = lambda _: None,
        lag_limit: float = math.inf,
    ) -> None:
        self._settings, self._generator, self._on_sample, self._lag_limit = (
            settings,
            generator,
            on_sample,
            lag_limit,
        )
        self._sender = MessageSender(settings, generator, expected_totals)
        end_offsets = KafkaAdmin(settings).get_end_offsets(READINGS_TOPIC)
        self._start_offsets = np.array(
            [end_offsets[partition] for partition in range(len(generator.fleet.partition_sizes))]
        )
        # Per poll at which the offsets advanced: its time, and the committed message count per partition.
        self._observed_at_seconds, self._committed_counts = [0.0], [np.zeros_like(self._start_offsets)]
        self._timeline: list[Sample] = []
        self._previous_reading_counts = np.zeros(3)
        self._max_lag = 0

    def run_trial(self, can_overrun: bool = False) -> TrialResult:
        """Send the messages, wait until they are committed, and return the metrics.

        Sending stops 2 s after the end of the schedule, unless `can_overrun`. Raises StroomlijnError if the
        worker stalls.
        """
        with open_transaction(self._settings, "operator") as cursor, ThreadPoolExecutor(1) as pool:
            sender_future = pool.submit(self._sender.send_messages)
            try:
                self._poll_until_committed(
                    cursor, sender_future, math.inf if can_overrun else self._generator.schedule.seconds + 2
                )
            finally:
                self._sender.stop_event.set()
        return self._build_result()

    def _poll_until_committed(
        self, cursor: Cursor, sender_future: Future[None], send_deadline_seconds: float
    ) -> None:
        """Poll the offsets and record samples until `sender_future` is done and the lag is zero.

        Stops the sender at `send_deadline_seconds` from the start of the schedule.
        """
        last_progress_seconds = 0.0
        while True:
            if is_sent := sender_future.done():
                sender_future.result()
            committed_counts = self._fetch_committed_counts(cursor)
            elapsed_seconds = time.time() - self._generator.start_epoch_seconds
            lag = (
                max(0, self._sender.sent_message_count - int(committed_counts.sum()))
                * self._generator.readings_per_message
            )
            self._max_lag = max(self._max_lag, lag)
            if has_advanced := (committed_counts != self._committed_counts[-1]).any():
                self._observed_at_seconds.append(elapsed_seconds)
                self._committed_counts.append(committed_counts)
            if elapsed_seconds >= (int(self._timeline[-1].second) if self._timeline else 0) + 1:
                self._record_sample(cursor, elapsed_seconds, lag)
            cursor.connection.rollback()
            if is_sent and not lag:
                if not self._timeline:
                    self._record_sample(cursor, elapsed_seconds, lag)
                return
            if elapsed_seconds > send_deadline_seconds or lag > self._lag_limit:
                self._sender.stop_event.set()
            last_progress_seconds = elapsed_seconds if has_advanced or not lag else last_progress_seconds
            if elapsed_seconds - last_progress_seconds > _STALL_TIMEOUT_SECONDS:
                log_text = (
                    Supervisor(self._settings.instance_directory)
                    .get_log_path("stream-0")
                    .read_text(errors="replace")
                )
                raise StroomlijnError(
                    f"The worker committed no offsets for {_STALL_TIMEOUT_SECONDS} s, with a lag of {lag:,} "
                    f"readings. End of its log:\n{log_text[-2000:]}"
                )
            time.sleep(_POLL_INTERVAL_SECONDS)

    def _fetch_committed_counts(self, cursor: Cursor) -> Int64Array:
        """Return the number of messages committed per partition since the trial started."""
        query = "select kafka_partition, next_offset from raw.stream_offsets where topic = %s"
        cursor.execute(query, [READINGS_TOPIC.name])
        offsets = dict(cursor.fetchall())
        return (
            np.array([offsets.get(partition, 0) for partition in range(len(self._start_offsets))])
            - self._start_offsets
        )

    def _record_sample(self, cursor: Cursor, elapsed_seconds: float, lag: int) -> None:
        generator = self._generator
        message_counts = np.array([self._sender.sent_message_count, self._committed_counts[-1].sum()])
        reading_counts = np.array(
            [
                generator.schedule.count_scheduled_readings(elapsed_seconds),
                *message_counts * generator.readings_per_message,
            ]
        )
        interval_seconds = elapsed_seconds - (self._timeline[-1].second if self._timeline else 0)
        offered_rate, sent_rate, committed_rate = map(
            round, (reading_counts - self._previous_reading_counts) / interval_seconds
        )
        self._previous_reading_counts = reading_counts
        live_tables_mb = round(int(fetch_value(cursor, _LIVE_TABLE_SIZE_QUERY)) / 1e6, 1)
        self._timeline.append(
            Sample(
                elapsed_seconds,
                offered_rate,
                sent_rate,
                committed_rate,
                lag,
                self._measure_memory_mb(),
                live_tables_mb,
            )
        )
        self._on_sample(self._timeline[-1])

    def _measure_memory_mb(self) -> int:
        """Return the total resident memory of the stream workers, in MB."""
        resident_bytes = 0
        for process_name, pid in Supervisor(self._settings.instance_directory).get_process_ids().items():
            if pid and get_service_name(process_name) == "stream":
                with suppress(psutil.Error):
                    resident_bytes += psutil.Process(pid).memory_info().rss
        return round(resident_bytes / 1e6)

    def _build_result(self) -> TrialResult:
        schedule, sender = self._generator.schedule, self._sender
        latencies = compute_latencies(
            self._generator, np.array(self._observed_at_seconds), np.array(self._committed_counts)
        )
        by_second = latencies.group_by(pl.col("due").ceil()).agg(pl.col("latency").quantile(0.99).round(4))
        p99_by_second = dict(by_second.rows())
        for sample in self._timeline:
            sample.p99_seconds, sample.second = p99_by_second.get(int(sample.second)), round(sample.second, 2)
        reading_count = sender.sent_message_count * self._generator.readings_per_message
        return TrialResult(
            offered_rate=round(schedule.reading_count / schedule.seconds),
            readings=reading_count,
            sustained_rate=round(reading_count / self._observed_at_seconds[-1]),
            latency_seconds=compute_percentiles(latencies["latency"]),
            max_lag=self._max_lag,
            max_memory_mb=max(sample.memory_mb for sample in self._timeline),
            generator_behind_seconds=round(sender.max_delay_seconds, 3),
            generator_kept_up=sender.max_delay_seconds <= MAX_GENERATOR_DELAY_SECONDS,
            is_complete=sender.sent_message_count
            == int(self._generator.count_full_messages(schedule.reading_count).sum()),
            timeline=self._timeline,
        )

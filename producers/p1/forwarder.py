"""`meters p1`: forwarding of telegrams from a transport to Kafka, until a stop signal or end of input."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from tempfile import mkstemp
from threading import Event
from types import MappingProxyType

from producers.p1.clock import SourceKind
from producers.p1.framing import TelegramFrame
from producers.p1.outbox import Outbox
from producers.p1.pipe_probe import Arrival, classify_pipe
from producers.p1.readings import ConversionResult, ReadingRow, TelegramConverter, to_dataframe
from producers.p1.transport import P1Transport
from stroomlijn.core.config import Settings
from stroomlijn.core.csv_escaping import CsvWriter
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.schemas import MIN_TIMESTAMP

# Timeouts for Kafka to acknowledge the last readings: after the end of input, and after Ctrl-C.
_END_OF_INPUT_TIMEOUT_SECONDS, _STOP_TIMEOUT_SECONDS = 120, 3


def forward_telegrams(
    settings: Settings,
    transport: P1Transport,
    meter_id: str | None,
    stop_event: Event,
    log: Callable[[str], None],
    erasure_cutoffs: Mapping[str, datetime] = MappingProxyType({}),
) -> str:
    """Publish the readings from `transport` until `stop_event` is set or the input ends; return a summary.

    Readings from before their meter's time in `erasure_cutoffs` would not be stored, and are rejected.
    Unacknowledged readings are saved to a file, whose path goes to `log`. Raise StroomlijnError if there are
    any, or if the input ends without a valid telegram.
    """
    source_kind, arrivals = SourceKind.LIVE, transport.read_arrivals(stop_event)
    if transport.is_finite:
        source_kind, arrivals = classify_pipe(arrivals)
    converter, counter = TelegramConverter(meter_id, source_kind), _ResultCounter(log)
    outbox = Outbox(settings, log)
    try:
        for frame, received_at in _assign_receipt_times(arrivals):
            result = _reject_erased_readings(converter.convert_frame(frame, received_at), erasure_cutoffs)
            counter.count_result(result)
            outbox.put_readings(result.readings)
        outbox.put_readings(converter.flush_readings())
        deadline = time.monotonic() + _END_OF_INPUT_TIMEOUT_SECONDS
        while not stop_event.is_set() and time.monotonic() < deadline and not outbox.wait_until_drained(0.25):
            pass
        outbox.wait_until_drained(_STOP_TIMEOUT_SECONDS)
    finally:
        if unsent_readings := outbox.stop_publishing():
            log(_save_unsent_readings(settings, unsent_readings))
    for description in converter.describe_losses():
        log(f"Energy lost: {description}.")
    summary = counter.format_summary()
    if outbox.dropped_count:
        summary += (
            f" {outbox.dropped_count:,} intermediate readings were dropped while Kafka was unavailable."
        )
    if unsent_readings:
        raise StroomlijnError(
            f"{summary} Kafka acknowledged {outbox.published_count:,} readings, but not the last "
            f"{len(unsent_readings):,}."
        )
    if not counter.accepted_count and not stop_event.is_set():
        hint = (
            "No reading was published."
            if counter.read_count
            else "Check that the input comes from a P1 port."
        )
        raise StroomlijnError(f"{summary} {hint}")
    return summary


class _ResultCounter:
    """Counts telegrams, and sends the reasons for rejections and replaced timestamps to `log`."""

    def __init__(self, log: Callable[[str], None]) -> None:
        self._log, self._message_counts = log, Counter[str]()
        self.read_count = self.accepted_count = self._partial_count = 0

    def count_result(self, result: ConversionResult) -> None:
        self.read_count += 1
        self.accepted_count += bool(result.readings)
        self._partial_count += bool(result.readings and result.errors)
        for reason in result.errors:
            self._log_occurrence(f"Set aside: {reason}")
        if result.note:
            self._log_occurrence(f"Note: {result.note}")

    def format_summary(self) -> str:
        partial_suffix = f" ({self._partial_count:,} only in part)" if self._partial_count else ""
        return (
            f"{self.read_count:,} telegrams read, {self.accepted_count:,} accepted{partial_suffix}, "
            f"{self.read_count - self.accepted_count:,} set aside."
        )

    def _log_occurrence(self, message: str) -> None:
        self._message_counts[message] += 1
        # A defective cable would flood the log, so log only occurrence 1, 10, 100 and so on.
        if str(self._message_counts[message]).rstrip("0") == "1":
            self._log(f"{message} ({self._message_counts[message]:,} so far).")


def _assign_receipt_times(arrivals: Iterator[Arrival]) -> Iterator[tuple[TelegramFrame, datetime]]:
    """Yield each frame with a distinct time of receipt, which orders those that arrive together."""
    assigned_at = MIN_TIMESTAMP
    for frames, received_at in arrivals:
        for frame in frames:
            is_taken = timedelta(0) <= assigned_at - received_at < timedelta(seconds=1)
            assigned_at = assigned_at + timedelta(microseconds=1) if is_taken else received_at
            yield frame, assigned_at


def _reject_erased_readings(
    result: ConversionResult, erasure_cutoffs: Mapping[str, datetime]
) -> ConversionResult:
    if not result.readings or not (cutoff := erasure_cutoffs.get(result.readings[-1][0])):
        return result
    if result.readings[-1][1] >= cutoff:
        return result
    return ConversionResult([], [f"the meter's data before {cutoff:%Y-%m-%d %H:%M %Z} was forgotten"])


def _save_unsent_readings(settings: Settings, readings: list[ReadingRow]) -> str:
    """Write `readings` to a new CSV file in `unsent/`, and return a message with the command to import it."""
    descriptor, path = mkstemp(
        ".csv",
        f"p1-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-",
        settings.instance_directory.ensure_directory("unsent"),
    )
    with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as file:
        frame = to_dataframe(readings)
        CsvWriter(file, frame.columns, should_escape_formulas=False).write_rows(frame.iter_rows())
    return f"Unsent readings are saved. When Kafka is available, run `stroomlijn meters import '{path}'`."

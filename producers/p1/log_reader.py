"""Reading of saved P1 logs, for `meters import`."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

import polars as pl

from producers.files.report import REJECTED_ROW_COLUMNS, ImportReport
from producers.p1.clock import SourceKind
from producers.p1.framing import TelegramFrame, TelegramFramer, strip_line_noise
from producers.p1.readings import ReadingRow, TelegramConverter, to_dataframe

_REJECTED_ROW_SCHEMA = dict(
    zip(REJECTED_ROW_COLUMNS, (pl.Int64, pl.String, pl.String, pl.String), strict=True)
)
# An OBIS code whose numeric value ends the line, which a column header named after a code does not have.
_VALUE_LINE = re.compile(rb"[01]-[0-8]:[0-9.*]{5,20}\([0-9][^\r\n,; ]{0,200}\)[ \t]*(?:[\r\n]|\Z)")
_BYTES_PER_SLICE = 1 << 20
_TELEGRAMS_PER_BATCH = 20_000


def is_p1_log(leading_bytes: bytes) -> bool:
    return bool(_VALUE_LINE.search(strip_line_noise(leading_bytes)))


def read_p1_log(
    chunks: Iterator[bytes], meter_id: str | None, report: ImportReport
) -> Iterator[pl.DataFrame]:
    """Yield DataFrames of the readings in `chunks`, which may end anywhere.

    Their column `row` numbers the telegrams from 1, as `report` does, which is complete after the last.
    """
    report.record_label = "telegram"
    converter, now = TelegramConverter(meter_id, SourceKind.FILE), datetime.now(UTC)
    batch, note_counts = _Batch(first_number=1), Counter[str]()
    for frame in _iterate_frames(chunks):
        readings, errors, note = converter.convert_frame(frame, now)
        batch.add_telegram(readings, errors)
        if note:
            note_counts[note] += 1
        if batch.next_number - batch.first_number >= _TELEGRAMS_PER_BATCH:
            yield batch.commit_batch(report)
            batch = _Batch(batch.next_number)
    batch.add_deferred_readings(converter.flush_readings())
    yield batch.commit_batch(report)

    report.notes += [f"{note} ({count:,} x)" for note, count in note_counts.items()]
    for description in converter.describe_losses():
        report.record_energy_loss(description)
    if report.event_count and not meter_id:
        meter_ids = ", ".join(converter.meter_ids[:5])
        report.notes.append(f"without --meter, the meter is named after its serial: {meter_ids}")


class _Batch:
    """The outcomes of consecutive telegrams, from number `first_number`."""

    def __init__(self, first_number: int) -> None:
        self.first_number = self.next_number = first_number
        self._readings: list[ReadingRow] = []
        self._telegram_numbers: list[int] = []
        self._rejections: list[tuple[int, None, None, str]] = []

    def add_telegram(self, readings: list[ReadingRow], errors: list[str]) -> None:
        self._readings += readings
        self._telegram_numbers += [self.next_number] * len(readings)
        for reason in errors:
            self._rejections.append((self.next_number, None, None, reason))
        self.next_number += 1

    def add_deferred_readings(self, readings: list[ReadingRow]) -> None:
        """Add `readings` under the number 0, which counts as no telegram."""
        self._readings += readings
        self._telegram_numbers += [0] * len(readings)

    def commit_batch(self, report: ImportReport) -> pl.DataFrame:
        """Record the outcomes in `report`, and return the readings."""
        report.mark_read(pl.int_range(self.first_number, self.next_number, eager=True))
        report.record_rejections(pl.DataFrame(self._rejections, _REJECTED_ROW_SCHEMA, orient="row"))
        return to_dataframe(self._readings).with_columns(
            row=pl.Series(self._telegram_numbers, dtype=pl.Int64)
        )


def _iterate_frames(chunks: Iterator[bytes]) -> Iterator[TelegramFrame]:
    framer = TelegramFramer()
    for chunk in chunks:
        for start in range(0, len(chunk), _BYTES_PER_SLICE):
            yield from framer.extract_frames(chunk[start : start + _BYTES_PER_SLICE])
    yield from framer.flush_frames()

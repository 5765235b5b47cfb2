"""Conflicts between the sheets of a workbook, or between the files of one import."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from producers.files.overlaps import INTERVAL_KEY
from producers.files.quantities import list_registers
from producers.files.spool import Spool

_SAME_METER = pl.col("meter_id") == pl.col("meter_id").shift()
_OTHER_SOURCE = pl.col("source") != pl.col("source").shift()


def find_contradicting_sheets(
    spools: Sequence[Spool], is_usage: bool, temporary_directory: Path
) -> tuple[int, int] | None:
    """Return the indices of two of `spools` that contradict each other, or None.

    Use does so if it overlaps without being equal; readings, if a register decreases from one to the other.
    """
    time_column = "starts_at" if is_usage else "read_at"
    for register, values in _iterate_shared_values(spools, time_column, temporary_directory):
        amount = pl.col(register)
        if is_usage:
            values = values.unique([*INTERVAL_KEY, register], keep="first", maintain_order=True)
            is_conflict = pl.col("starts_at") < pl.col("ends_at").shift()
        else:
            values = values.filter(amount > 0).sort(
                "meter_id", "read_at", register, descending=[False, False, True]
            )
            is_conflict = amount < amount.shift()
        conflicts = values.with_columns(previous=pl.col("source").shift()).filter(
            _SAME_METER, _OTHER_SOURCE, is_conflict
        )
        for sources in conflicts.select("previous", "source").head(1).rows():
            return min(sources), max(sources)
    return None


def find_conflicting_usage(spools: Sequence[Spool], temporary_directory: Path) -> dict[tuple[int, int], int]:
    """Count, per pair of indices of `spools`, the values of use that differ for one meter and interval.

    The last interval of the earlier spool is not counted: a later export completes it.
    """
    counts: dict[tuple[int, int], int] = {}
    for register, values in _iterate_shared_values(spools, "starts_at", temporary_directory):
        is_last = pl.col("starts_at") == pl.col("starts_at").max().over("meter_id", "source")
        values = values.with_columns(is_last=is_last).sort(*INTERVAL_KEY, "source")
        key, amount = pl.col(INTERVAL_KEY), pl.col(register)
        is_completed = pl.col("is_last").shift() & (amount > amount.shift())
        conflicts = values.with_columns(previous=pl.col("source").shift()).filter(
            pl.all_horizontal(key == key.shift()), amount != amount.shift(), ~is_completed
        )
        for previous, source, count in conflicts.group_by("previous", "source").len().rows():
            counts[previous, source] = counts.get((previous, source), 0) + count
    return counts


def _iterate_shared_values(
    spools: Sequence[Spool], time_column: str, temporary_directory: Path
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each register with its events, sorted, of meters in several `spools`; `source` is the index."""
    if len(spools) < 2:
        return
    meter_ids = pl.concat(spool.list_distinct_values("meter_id") for spool in spools)
    shared_meter_ids = meter_ids.filter(meter_ids.is_duplicated()).unique()
    shared_events = Spool(temporary_directory)
    for index, spool in enumerate(spools if len(shared_meter_ids) else ()):
        for events in spool.iterate_frames():
            events = events.filter(pl.col("meter_id").is_in(shared_meter_ids.implode()))
            shared_events.add_frame(events.with_columns(source=pl.lit(index)))
    for events in shared_events.drain_meter_groups(time_column):
        events = events.sort("meter_id", time_column, maintain_order=True)
        for register in list_registers(events.columns):
            yield register, events.drop_nulls(register)

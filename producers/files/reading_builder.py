"""Conversion of parsed rows of registers to reading events."""

from datetime import UTC, datetime

import polars as pl

from producers.files.build_context import BuildContext
from producers.files.energy_loss import compute_register_extents, merge_register_extents
from producers.files.erased_rows import reject_erased_rows
from producers.files.layouts import NATIVE_LAYOUT
from producers.files.quantities import list_registers
from producers.files.quantity_parser import USE_PREFIX
from producers.files.register_checks import check_register
from stroomlijn.events.schemas import MAX_CLOCK_SKEW, MAX_REGISTER_VALUE


class SheetCoverage:
    """The readings that the sheets of shorter periods have given, in a workbook with a sheet per period.

    The last row of a sheet is of an unfinished period. Stamped at that period's end, it would contradict
    later readings, so a sheet only adds what lies outside the sheets before it.
    """

    def __init__(self) -> None:
        self._extents_by_sheet: dict[str | None, list[pl.DataFrame]] = {}

    def reject_covered_values(self, rows: pl.DataFrame, context: BuildContext) -> pl.DataFrame:
        other_extents = [
            frame
            for name, frames in self._extents_by_sheet.items()
            if name != context.sheet_name
            for frame in frames
        ]
        for register in list_registers(rows.columns) if other_extents else ():
            extents = merge_register_extents(pl.concat(other_extents)).filter(pl.col("register") == register)
            limits = rows.select("meter_id").join(extents, on="meter_id", how="left", maintain_order="left")
            is_covered = (pl.col("timestamp") >= limits["min_timestamp"]) & (
                (pl.col("timestamp") <= limits["max_timestamp"]) | (pl.col(register) <= limits["max_amount"])
            )
            reason = "a sheet of shorter periods covers this time"
            rows = context.reject_values(rows, register, is_covered, reason, is_loss=False)
        self._extents_by_sheet.setdefault(context.sheet_name, []).append(compute_register_extents(rows))
        return rows


def build_reading_events(
    rows: pl.DataFrame, context: BuildContext, sheet_coverage: SheetCoverage
) -> pl.DataFrame:
    """Return the events in `rows`, which have resolved times, oldest first."""
    layout, max_timestamp = context.binding.layout, datetime.now(UTC) + MAX_CLOCK_SKEW
    rows = context.drop_gas_energy(rows)
    if layout.is_read_at_period_end:
        rows = context.add_interval_bounds(rows, 1, layout.sheets.get(context.sheet_name or ""))
        rows = rows.drop("timestamp").rename({"bound": "timestamp"})
        rows = sheet_coverage.reject_covered_values(rows, context)
        for register in list_registers(rows.columns):
            is_ahead = pl.col("timestamp") > max_timestamp
            rows = context.reject_values(
                rows, register, is_ahead, "the period ends over a day ahead", is_loss=True
            )
    if context.binding.use_column_indices:
        closing_readings = _build_closing_readings(context.add_interval_bounds(rows, 1))
        rows = pl.concat(
            [rows, closing_readings.filter(pl.col("timestamp") <= max_timestamp)], how="diagonal"
        )
        rows = rows.drop(f"^{USE_PREFIX}.*$")

    rows = rows.sort("timestamp", maintain_order=True)
    for register in list_registers(rows.columns):
        check_register(rows, register, is_source_trusted=layout is NATIVE_LAYOUT)
    context.loss_tracker.add_accepted_readings(rows)
    rows = rows.rename({"timestamp": "read_at"})
    if "gas_read_at" in rows.columns:
        late_time = pl.col("late_gas_read_at")
        gas_read_at = pl.when(late_time <= pl.col("read_at")).then(late_time).otherwise("gas_read_at")
        rows = rows.with_columns(gas_read_at=gas_read_at).drop("late_gas_read_at")
    return reject_erased_rows(rows, "read_at", context.options, context.report)


def _build_closing_readings(rows: pl.DataFrame) -> pl.DataFrame:
    """Return a reading at `bound` for each meter's last of `rows`: its registers plus its use."""
    registers = [name for name in list_registers(rows.columns) if USE_PREFIX + name in rows.columns]
    closing_readings = []
    for register in registers:
        last_rows = rows.drop_nulls(register).unique("meter_id", keep="last", maintain_order=True)
        closing_readings.append(
            last_rows.select(
                "row", "meter_id", pl.col(register) + pl.col(USE_PREFIX + register), timestamp="bound"
            ).filter(pl.col(register) <= MAX_REGISTER_VALUE)
        )
    return (
        pl.concat(closing_readings, how="diagonal")
        .group_by("row", "meter_id", "timestamp", maintain_order=True)
        .agg(pl.col(registers).max())
    )

"""Conversion of parsed rows of use per interval to usage events."""

from datetime import UTC, datetime, timedelta

import polars as pl

from producers.files import intervals
from producers.files.build_context import BuildContext
from producers.files.erased_rows import reject_erased_rows
from producers.files.overlaps import INTERVAL_KEY, reject_overlapping_values
from producers.files.quantities import drop_empty_events, list_registers
from stroomlijn.events.schemas import MAX_CLOCK_SKEW, MIN_TIMESTAMP

_MAX_REDISTRIBUTION_NOTES = 10


def build_usage_events(rows: pl.DataFrame, context: BuildContext) -> pl.DataFrame:
    """Return one event per meter and interval of `rows`, which have resolved times."""
    if "ends_at" not in rows.columns:
        is_start = context.binding.time_field == "starts_at"
        rows = context.add_interval_bounds(rows, 1 if is_start else -1)
        rows = (
            rows.rename({"bound": "ends_at"})
            if is_start
            else rows.rename({"timestamp": "ends_at", "bound": "timestamp"})
        )
    if (
        context.binding.row_kinds
        or len(context.binding.column_indices.keys() & {"starts_at", "ends_at"}) == 2
    ):
        rows = rows.sort("meter_id", "timestamp", maintain_order=True)
    rows = rows.with_columns(starts_at="timestamp")
    rows = reject_erased_rows(rows, "starts_at", context.options, context.report)
    rows = _resolve_signs(_reject_invalid_intervals(context.drop_gas_energy(rows), context), context)

    registers = list_registers(rows.columns)
    rows = drop_empty_events(rows).select(*INTERVAL_KEY, "row", *registers)
    start_key = pl.col("meter_id", "starts_at")
    if rows.select(pl.all_horizontal(start_key == start_key.shift()).any()).item():
        # As separate events, each row of an interval would replace the previous one.
        context.report.mark_loaded(rows["row"])
        rows = rows.group_by(INTERVAL_KEY, maintain_order=True).agg(
            pl.last("row"), pl.col(registers).last(ignore_nulls=True)
        )
    return _redistribute_gap_usage(rows, context)


def _reject_invalid_intervals(rows: pl.DataFrame, context: BuildContext) -> pl.DataFrame:
    duration, max_duration = pl.col("ends_at") - pl.col("starts_at"), intervals.MAX_INTERVAL_DURATION
    conditions_by_reason = {
        f"the interval lasts over {max_duration.days} days": duration > max_duration,
        f"the interval starts before {MIN_TIMESTAMP.year}": pl.col("starts_at") < MIN_TIMESTAMP,
        "the interval ends over a day ahead": pl.col("ends_at") > datetime.now(UTC) + MAX_CLOCK_SKEW,
    }
    for register in list_registers(rows.columns):
        rows = context.reject_values(
            rows,
            register,
            duration <= timedelta(0),
            "the interval does not end after it starts",
            is_loss=True,
        )
        # This precedes the limits, which a row of totals may exceed.
        rows = reject_overlapping_values(rows, register, context)
        for reason, condition in conditions_by_reason.items():
            rows = context.reject_values(rows, register, condition, reason, is_loss=True)
    return rows


def _resolve_signs(rows: pl.DataFrame, context: BuildContext) -> pl.DataFrame:
    """Return `rows` without negative amounts.

    Export may be written as positive or as negative numbers, consistently. In a file without export, import
    is net use, whose negative values are export.
    """
    amount_sums, registers = context.loss_tracker.amount_sums, list_registers(rows.columns)
    is_net_use = not any(register.startswith("export") for register in registers)
    for register in [name for name in registers if amount_sums[name, True]]:
        amount = pl.col(register)
        if is_net_use:
            export = (-amount).clip(lower_bound=0).alias(register.replace("import", "export"))
            rows = rows.with_columns(amount.clip(lower_bound=0), export)
            if (note := f"{register} is net use: its negative values are export") not in context.report.notes:
                context.report.notes.append(note)
        elif register.startswith("export"):
            is_minority = (
                amount > 0 if amount_sums[register, True] >= amount_sums[register, False] else amount < 0
            )
            reason = "the sign differs from that of the other export"
            rows = context.reject_values(rows, register, is_minority, reason, is_loss=True)
            rows = rows.with_columns(amount.abs())
        else:
            reason = "the value is negative, and export has its own column"
            rows = context.reject_values(rows, register, amount < 0, reason, is_loss=True)
    return rows


def _redistribute_gap_usage(rows: pl.DataFrame, context: BuildContext) -> pl.DataFrame:
    rows, redistributed = intervals.redistribute_gap_usage(rows)
    notes = context.report.notes
    for row, fuel, gap in redistributed.sort("row").head(_MAX_REDISTRIBUTION_NOTES).rows():
        hours = gap / timedelta(hours=1)
        notes.append(f"row {row} holds the {fuel} of the {hours:g} h missing before it: spread over them")
    if len(redistributed) > _MAX_REDISTRIBUTION_NOTES:
        notes.append(
            f"{len(redistributed) - _MAX_REDISTRIBUTION_NOTES:,} more rows were spread in the same way"
        )
    return rows

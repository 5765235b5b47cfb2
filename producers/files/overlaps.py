"""Rows of one table that give use for the same time: repeats, totals and conflicts."""

import polars as pl

from producers.files.build_context import BuildContext
from producers.files.energy_loss import TOTAL_TOLERANCE
from producers.files.report import FileRejectedError

INTERVAL_KEY = ("meter_id", "starts_at", "ends_at")
LONG_FILE_HINT = (
    "If a column selects the direction, fuel, tariff or unit, describe the rows in a layout file; see "
    "docs/layouts.md."
)
# More conflicts than this are no corrections, but different quantities in one column.
_MAX_CONFLICT_COUNT, _MAX_CONFLICT_SHARE = 10, 0.1


def reject_overlapping_values(rows: pl.DataFrame, register: str, context: BuildContext) -> pl.DataFrame:
    """Return `rows`, sorted by meter and start, without the values of `register` that others supersede.

    Of the values for one interval the last stays. A value whose interval contains others is their total.
    Raise FileRejectedError if conflicts are systematic.
    """
    amount, meter_id, row_index = pl.col(register), pl.col("meter_id"), pl.col("row_index")
    overlaps_previous = (meter_id == meter_id.shift()) & (pl.col("starts_at") < pl.col("ends_at").shift())
    values = rows.select(*INTERVAL_KEY, "row", register).with_row_index("row_index").drop_nulls(register)
    if not values.select(overlaps_previous.any()).item():
        return rows

    def reject_rows(rejected: pl.DataFrame, reason: str, is_loss: bool) -> pl.DataFrame:
        is_rejected = pl.int_range(pl.len(), dtype=pl.UInt32).is_in(rejected["row_index"].implode())
        return context.reject_values(rows, register, is_rejected, reason, is_loss=is_loss)

    values = values.with_columns(last_row=pl.last("row").over(INTERVAL_KEY))
    conflicts = values.filter(amount != amount.last().over(INTERVAL_KEY))
    if len(conflicts) > max(_MAX_CONFLICT_COUNT, _MAX_CONFLICT_SHARE * len(values)):
        row, last_row = conflicts.select("row", "last_row").row(0)
        raise FileRejectedError(
            f"rows {row} and {last_row} give different {register} for one meter and interval, as do "
            f"{len(conflicts) - 1:,} more. {LONG_FILE_HINT}"
        )
    rows = reject_rows(conflicts, "a later row has other use for the same interval", is_loss=True)

    values = values.filter(~row_index.is_in(conflicts["row_index"].implode()))
    spans = values.filter(pl.col("row") == pl.col("last_row")).sort(
        INTERVAL_KEY, descending=[False, False, True]
    )
    contains_next = (meter_id == meter_id.shift(-1)) & (pl.col("ends_at").shift(-1) <= pl.col("ends_at"))
    is_total = spans.select(contains_next.fill_null(False)).to_series()
    parts = spans.filter(~is_total)
    totals = _add_part_sums(values.join(spans.filter(is_total), on=INTERVAL_KEY, how="semi"), parts, register)
    is_covered = amount.abs() <= pl.col("part_sum") * (1 + TOTAL_TOLERANCE)
    rows = reject_rows(totals.filter(is_covered), "the row is a total of other rows", is_loss=False)
    reason = "the row spans other rows, and exceeds their sum"
    rows = reject_rows(totals.filter(~is_covered), reason, is_loss=True)

    overlapping = parts.with_columns(previous_row=pl.col("row").shift()).filter(overlaps_previous)
    for row, previous_row in overlapping.select("row", "previous_row").head(1).rows():
        context.report.record_energy_loss(
            f"in {register}, row {row} overlaps row {previous_row} and replaces part of its use "
            f"({len(overlapping):,} x)"
        )
    return rows


def _add_part_sums(totals: pl.DataFrame, parts: pl.DataFrame, register: str) -> pl.DataFrame:
    """Add `part_sum` to `totals`: the absolute `register` of the sorted `parts` that start within each."""
    running_sums = parts.select(
        "meter_id",
        time="starts_at",
        running_sum=pl.col(register).abs().cast(pl.Float64).cum_sum().over("meter_id"),
    )
    for bound in ("starts_at", "ends_at"):
        totals = totals.sort("meter_id", bound).join_asof(
            running_sums.rename({"time": bound, "running_sum": f"sum_before_{bound}"}),
            on=bound,
            by="meter_id",
            allow_exact_matches=False,
            check_sortedness=False,
        )
    return totals.with_columns(
        part_sum=pl.col("sum_before_ends_at").fill_null(0) - pl.col("sum_before_starts_at").fill_null(0)
    )

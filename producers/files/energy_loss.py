"""The decision whether the values that an import sets aside hold energy that is otherwise lost."""

from collections import Counter
from pathlib import Path

import polars as pl

from producers.files.quantities import list_registers
from producers.files.report import ImportReport
from producers.files.spool import Spool

# A total may differ by this share from the sum of its rows, which were rounded separately.
TOTAL_TOLERANCE = 0.01
NO_TIMESTAMP_REASON = "no date or time can be read"
# `amount` is NaN if it is unreadable. `register` is null if the row's cells cannot be told apart.
_VALUE_SCHEMA = pl.Schema(
    {
        "row": pl.UInt32(),
        "meter_id": pl.String(),
        "timestamp": pl.Datetime("us", "UTC"),
        "register": pl.String(),
        "amount": pl.Float64(),
        "reason": pl.String(),
    }
)


class LossTracker:
    """Collects one table's rejected and accepted values, and reports the losses among the former."""

    def __init__(self, temporary_directory: Path, is_usage: bool) -> None:
        self._is_usage = is_usage
        self._rejected_values = Spool(temporary_directory)
        self._extents: list[pl.DataFrame] = []
        # Of the dated rows, per register and sign (True for negative): the sum of the absolute amounts.
        self.amount_sums: Counter[tuple[str, bool]] = Counter()

    def add_rejected_values(self, values: pl.DataFrame) -> None:
        """Add `values`, which has the columns of _VALUE_SCHEMA."""
        values = values.select(_VALUE_SCHEMA.names()).cast(_VALUE_SCHEMA)
        self._rejected_values.add_frame(values.filter(pl.col("amount") != 0))

    def add_parsed_rows(self, rows: pl.DataFrame) -> None:
        for register in list_registers(rows.columns):
            amounts = rows[register].cast(pl.Float64)
            self.amount_sums[register, False] += round(amounts.clip(lower_bound=0).sum())
            self.amount_sums[register, True] -= round(amounts.clip(upper_bound=0).sum())

    def add_accepted_readings(self, readings: pl.DataFrame) -> None:
        """Add `readings`, whose registers cover rejected ones. Call it once all rows are parsed."""
        if self._rejected_values.row_count:
            self._extents.append(compute_register_extents(readings))

    def report_losses(self, report: ImportReport) -> None:
        totals_by_reason: dict[str, Counter[str]] = {}
        first_rows_by_reason: dict[str, int] = {}
        for values in self._rejected_values.drain_frames():
            values = self._drop_total_rows(values)
            values = self._drop_covered_readings(values) if self._extents else values
            amount = pl.col("amount").abs().filter(pl.col("amount").is_finite() & self._is_usage)
            is_gas = pl.col("register").filter(pl.col("amount").is_finite() & self._is_usage) == "gas_dm3"
            summaries = values.group_by("reason", maintain_order=True).agg(
                pl.min("row"), pl.len(), Wh=amount.filter(~is_gas).sum(), dm3=amount.filter(is_gas).sum()
            )
            for reason, first_row, value_count, wh, dm3 in summaries.rows():
                totals = totals_by_reason.setdefault(reason, Counter())
                totals.update(values=value_count, Wh=round(wh), dm3=round(dm3))
                first_rows_by_reason[reason] = min(first_row, first_rows_by_reason.get(reason, first_row))
        for reason, totals in totals_by_reason.items():
            noun = ("value{} of use" if self._is_usage else "first or last reading{}").format(
                "s" * (totals["values"] > 1)
            )
            amounts = "".join(f", {totals[unit]:,} {unit}" for unit in ("Wh", "dm3") if totals[unit])
            report.record_energy_loss(
                f"{totals['values']:,} {noun}{amounts}, from row {first_rows_by_reason[reason]}: {reason}"
            )

    def _drop_total_rows(self, values: pl.DataFrame) -> pl.DataFrame:
        """Return `values` without the undated rows in which a register equals the sum of the dated ones."""
        sums, amount, register = self.amount_sums, pl.col("amount"), pl.col("register")
        net_sums = {name: abs(sums[name, False] - sums[name, True]) for name, _ in sums}
        net_sum = (
            register.replace_strict(net_sums, default=None, return_dtype=pl.Float64) if sums else pl.lit(0)
        )
        undated_values = values.filter(pl.col("reason") == NO_TIMESTAMP_REASON)
        row_sum = amount.sum().over("row", "register").abs()
        total_rows = undated_values.filter((row_sum - net_sum).abs() <= TOTAL_TOLERANCE * net_sum)
        return values.join(total_rows, on="row", how="anti", maintain_order="left")

    def _drop_covered_readings(self, values: pl.DataFrame) -> pl.DataFrame:
        """Return `values` without those between two accepted readings of their meter and register."""
        extents = pl.concat(self._extents)
        extents = merge_register_extents(
            pl.concat([extents, extents.with_columns(register=pl.lit(None, pl.String))])
        )
        is_between = {
            name: pl.col(name).is_between(f"min_{name}", f"max_{name}")
            for name in ("row", "timestamp", "amount")
        }
        is_covered = is_between["amount"] | pl.coalesce(is_between["timestamp"], is_between["row"])
        joined = values.join(
            extents, on=["meter_id", "register"], how="left", nulls_equal=True, maintain_order="left"
        )
        return joined.filter(~is_covered.fill_null(False))


def compute_register_extents(readings: pl.DataFrame) -> pl.DataFrame:
    """Return per `meter_id` and `register` of `readings` the min_ and max_ of row, timestamp and amount."""
    columns = pl.col("row", "timestamp", "amount")
    return pl.concat(
        readings.select("meter_id", "row", "timestamp", amount=register)
        .drop_nulls("amount")
        .group_by("meter_id")
        .agg(columns.min().name.prefix("min_"), columns.max().name.prefix("max_"))
        .with_columns(register=pl.lit(register))
        for register in list_registers(readings.columns)
    )


def merge_register_extents(extents: pl.DataFrame) -> pl.DataFrame:
    """Return `extents`, from `compute_register_extents`, with one row per meter and register."""
    return extents.group_by("meter_id", "register").agg(pl.col("^min_.*$").min(), pl.col("^max_.*$").max())

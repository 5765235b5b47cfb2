"""The state that the conversion of one table's parsed rows to events shares."""

from dataclasses import dataclass

import polars as pl

from producers.files import intervals
from producers.files.energy_loss import LossTracker
from producers.files.import_options import ImportOptions
from producers.files.layout_binding import LayoutBinding
from producers.files.quantities import GAS_ENERGY_REGISTER, QUANTITIES
from producers.files.report import ImportReport
from producers.files.timestamp_parser import TimestampParser


@dataclass(frozen=True)
class BuildContext:
    binding: LayoutBinding
    sheet_name: str | None
    options: ImportOptions
    timestamp_parser: TimestampParser
    report: ImportReport
    loss_tracker: LossTracker

    def add_interval_bounds(
        self, rows: pl.DataFrame, direction: int, interval: str | None = None
    ) -> pl.DataFrame:
        """Return `rows` sorted, with `bound`: each period's end, or its start if `direction` is -1.

        The length is that of the options, `interval` or the layout, or else the cadence of the meter's fuel.
        """
        layout = self.binding.layout
        gas_kinds = [
            index
            for index, kind in enumerate(self.binding.row_kinds)
            if any(QUANTITIES[name].flow == "gas" for name in kind.column_indices if name in QUANTITIES)
        ]
        series = (
            pl.concat_str(pl.col("kind").is_in(gas_kinds), "meter_id") if gas_kinds else pl.col("meter_id")
        )
        return intervals.infer_interval_bounds(
            rows.with_columns(series=series).sort("series", "timestamp", maintain_order=True),
            "series",
            self.timestamp_parser.time_zone,
            self.options.interval or interval or layout.interval,
            layout.default_interval if self.timestamp_parser.has_time_of_day else "1d",
            direction,
        )

    def reject_values(
        self, rows: pl.DataFrame, register: str, is_rejected: pl.Expr, reason: str, *, is_loss: bool
    ) -> pl.DataFrame:
        """Return `rows` with `register` null where `is_rejected`, and report those values under `reason`."""
        mask = rows.select((is_rejected & pl.col(register).is_not_null()).fill_null(False)).to_series()
        if not mask.any():
            return rows
        values = rows.filter(mask).select(
            "row",
            "meter_id",
            "timestamp",
            column=pl.lit(register),
            register=pl.lit(register),
            value=pl.col(register).cast(pl.String),
            amount=pl.col(register).cast(pl.Float64),
            reason=pl.lit(reason),
        )
        if is_loss:
            self.loss_tracker.add_rejected_values(values)
        if is_loss and self.binding.is_usage:
            values = values.with_columns(
                pl.col("amount").abs().alias("dm3" if register == "gas_dm3" else "Wh")
            )
        self.report.record_rejections(values)
        return rows.with_columns(pl.when(~mask).then(register))

    def drop_gas_energy(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return `rows` without gas in kWh, which is a loss unless the same time has a volume."""
        if GAS_ENERGY_REGISTER not in rows.columns:
            return rows
        if "gas_dm3" not in rows.columns:
            rows = rows.with_columns(gas_dm3=pl.lit(None, pl.Int64))
        if rows[GAS_ENERGY_REGISTER].null_count() < len(rows):
            has_volume = pl.col("gas_dm3").is_not_null().any().over("meter_id", "timestamp")
            reason = "gas in kWh repeats the volume in m3"
            rows = self.reject_values(rows, GAS_ENERGY_REGISTER, has_volume, reason, is_loss=False)
            reason = "gas is in kWh, without a volume in m3"
            rows = self.reject_values(rows, GAS_ENERGY_REGISTER, pl.lit(True), reason, is_loss=True)
        return rows.drop(GAS_ENERGY_REGISTER)

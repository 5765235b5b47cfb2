"""Parsing of a table's text cells to typed rows, for every layout."""

from datetime import UTC, datetime, timedelta

import polars as pl

from producers.files.energy_loss import NO_TIMESTAMP_REASON, LossTracker
from producers.files.identifiers import parse_text_cells
from producers.files.import_options import ImportOptions
from producers.files.layout_binding import LayoutBinding, normalize_column_name
from producers.files.layouts import SERIAL_FIELDS
from producers.files.meter_column import MeterColumn
from producers.files.number_parser import normalize_cells
from producers.files.quantities import QUANTITIES
from producers.files.quantity_parser import QuantityParser
from producers.files.report import FileRejectedError, ImportReport, find_first_error
from producers.files.row_kinds import add_field_columns
from producers.files.table_reader import SourceTable
from producers.files.timestamp_parser import TimestampParser
from stroomlijn.events.schemas import MAX_CLOCK_SKEW, MIN_TIMESTAMP, READINGS_TOPIC
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE

_FIELDS = {field.name: field for field in READINGS_TOPIC.fields}
_SUMMARY_LABEL = (
    r"(?i)\b((sub|eind|grand)?tota+l(en|s)?|som|sum|gemiddelde?|average|mean|min(imum)?|max(imum)?)\b"
)
_SHIFTED_REASON = "the row has more cells than the header"
_UNKNOWN_KIND_REASON = "the layout does not describe this kind of row"
_SKIPPED_KIND_REASON = "the layout skips this kind of row"
BOOLEAN_LITERALS = dict.fromkeys(["true", "t", "yes", "y", "ja", "j", "waar", "1"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "nee", "onwaar", "0"], False
)


def drop_blank_rows(chunk: pl.DataFrame) -> pl.DataFrame:
    """Return `chunk` without the rows whose cells are all blank."""
    return chunk.filter(pl.col("cells").list.join("").str.strip_chars() != "")


class RowParser:
    """Produces frames of `row`, `meter_id`, `timestamp`, `late_timestamp` and the other event fields.

    The two timestamps differ in the hour that repeats when DST ends. Rows without values are retained,
    because the file's cadence is inferred from them too. Electricity use retains its sign.
    """

    def __init__(
        self,
        table: SourceTable[LayoutBinding],
        options: ImportOptions,
        report: ImportReport,
        loss_tracker: LossTracker,
    ) -> None:
        self._column_names, self._binding = table.column_names, table.binding
        self._report, self._loss_tracker = report, loss_tracker
        layout = self._binding.layout
        self.timestamp_parser = TimestampParser(
            options.time_zone or layout.timezone or LOCAL_TIMEZONE, options.date_order, layout.date_order
        )
        self._quantity_parser = QuantityParser(table, options.decimal_mark)
        self._meter_column = MeterColumn(table, options.meter_id)
        # The columns that `parse_chunk` needs. Those of a meter each are taken from the list of cells.
        self.column_indices = (
            self._binding.used_column_indices - {*self._binding.wide_column_indices}
        ).union(self._quantity_parser.unit_column_indices)
        self._max_timestamp = datetime.now(UTC) + MAX_CLOCK_SKEW

    def parse_chunk(self, chunk: pl.DataFrame) -> pl.DataFrame:
        time_field = self._binding.time_field
        times = self._parse_time_field(chunk, time_field)
        if times["local_time"].has_nulls():
            undated_rows = drop_blank_rows(chunk.filter(times["local_time"].is_null()))
            self._check_repeated_headers(undated_rows)
            is_retained = times["local_time"].is_not_null() | chunk["row"].is_in(
                undated_rows["row"].implode()
            )
            chunk, times = chunk.filter(is_retained), times.filter(is_retained)
        self._report.mark_read(chunk["row"])
        is_dated = times["local_time"].is_not_null()

        rows = chunk.select("row", timestamp=times["early"], late_timestamp=times["late"])
        if self._binding.row_kinds:
            chunk = add_field_columns(chunk, self._binding)
            rows = rows.with_columns(chunk["kind"])
        self._quantity_parser.check_units(chunk, chunk.filter(~is_dated))
        self._quantity_parser.infer_decimal_mark(chunk if is_dated.all() else chunk.filter(is_dated))
        if self._meter_column.wide_meter_ids is None:
            rows = rows.with_columns(self._meter_column.parse_meter_ids(chunk, is_dated))
        if time_field == "starts_at" and "ends_at" in self._binding.column_indices:
            end_times = self._parse_time_field(chunk, "ends_at")
            rows = rows.with_columns(ends_at=end_times["early"], late_ends_at=end_times["late"])
        reasons = self._find_rejection_reasons(chunk, rows, is_dated)
        if (is_rejected := reasons.is_not_null()).any():
            self._reject_rows(chunk.filter(is_rejected), rows.with_columns(reasons).filter(is_rejected))
            chunk, rows = chunk.filter(~is_rejected), rows.filter(~is_rejected)

        rows = self._add_registers(chunk, self._repeat_per_meter(rows))
        self._loss_tracker.add_parsed_rows(rows)
        return rows if self._binding.is_usage else self._add_reading_details(chunk, rows)

    def _repeat_per_meter(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return `rows` in the order of the quantities' cells: once per meter, if each has a column."""
        if (meter_ids := self._meter_column.wide_meter_ids) is None:
            return rows
        return rows.join(meter_ids.to_frame(), how="cross", maintain_order="left_right")

    def _parse_time_field(self, chunk: pl.DataFrame, field: str) -> pl.DataFrame:
        cells = chunk[str(self._binding.column_indices[field])]
        if field in self._binding.time_of_day_indices:
            cells = cells + " " + chunk[str(self._binding.time_of_day_indices[field])]
        times = self.timestamp_parser.parse_timestamps(chunk["row"], cells)
        if field != "ends_at":
            return times
        # The last interval before DST starts may be labelled as ending at 02:00, a nonexistent local time.
        epsilon = timedelta(microseconds=1)
        time_before_transition = pl.when(pl.col("early").is_null()).then(pl.col("local_time") - epsilon)
        return times.with_columns(
            pl.col("early", "late").fill_null(
                self.timestamp_parser.convert_to_utc(time_before_transition, "earliest") + epsilon
            )
        )

    def _find_rejection_reasons(
        self, chunk: pl.DataFrame, rows: pl.DataFrame, is_dated: pl.Series
    ) -> pl.Series:
        conditions_by_reason: dict[str, pl.Expr | pl.Series] = {NO_TIMESTAMP_REASON: ~is_dated}
        conditions_by_reason[_SHIFTED_REASON] = chunk["is_shifted"]
        if kinds := self._binding.row_kinds:
            skipped_kinds = [index for index, kind in enumerate(kinds) if not kind.column_indices]
            conditions_by_reason[_UNKNOWN_KIND_REASON] = pl.col("kind").is_null()
            conditions_by_reason[_SKIPPED_KIND_REASON] = pl.col("kind").is_in(skipped_kinds)
        conditions_by_reason |= {
            "the clocks skip this time": pl.col("timestamp").is_null(),
            f"the time is before {MIN_TIMESTAMP.year}": pl.col("timestamp") < MIN_TIMESTAMP,
            "the time is over a day ahead": pl.col("late_timestamp") > self._max_timestamp,
        }
        if "meter_id" in rows.columns:
            conditions_by_reason["there is no meter_id"] = pl.col("meter_id").is_null()
        if "ends_at" in rows.columns:
            conditions_by_reason["no end time can be read"] = pl.col("ends_at").is_null()
        return find_first_error(rows, conditions_by_reason)

    def _add_registers(self, chunk: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        for name, cells in self._quantity_parser.parse_quantities(chunk):
            register, amounts = QUANTITIES[name].register, cells["amount"]
            if (is_rejected := cells["reason"].is_not_null()).any():
                rejected_cells = cells.hstack(rows.select("meter_id", "timestamp")).filter(is_rejected)
                column_names = pl.Series(self._column_names).gather(
                    rejected_cells["column_index"].cast(pl.Int64)
                )
                self._report.record_rejections(rejected_cells.with_columns(column=column_names))
                self._loss_tracker.add_rejected_values(rejected_cells.with_columns(register=pl.lit(register)))
                amounts = amounts.set(is_rejected, None)
            amounts = amounts.round(mode="half_away_from_zero").cast(pl.Int64)
            # The kinds of a long file may give one register in different units.
            rows = rows.with_columns(
                **{register: pl.coalesce(amounts, register) if register in rows.columns else amounts}
            )
        return rows

    def _reject_rows(self, chunk: pl.DataFrame, rows: pl.DataFrame) -> None:
        """Record the rejected `rows`, whose cells are in `chunk`, with the values that they hold."""
        reason, amount = pl.col("reason"), pl.col("amount")
        is_usable_time = pl.col("timestamp").is_between(MIN_TIMESTAMP, self._max_timestamp)
        rows = rows.with_columns(
            pl.when(is_usable_time).then("timestamp"),
            value=chunk["cells"].list.filter(pl.element() != "").list.join(" | "),
        )
        meter_rows = self._repeat_per_meter(rows.drop("value"))
        values = pl.concat(
            meter_rows.with_columns(cells["amount"], register=pl.lit(QUANTITIES[name].register)).drop_nulls(
                "amount"
            )
            for name, cells in self._quantity_parser.parse_quantities(chunk)
        )
        is_undated = reason == NO_TIMESTAMP_REASON
        summary_rows = rows.filter(is_undated, pl.col("value").str.contains(_SUMMARY_LABEL))
        # Text in a row without a time is a title, a header or a remark.
        values = values.join(summary_rows, on="row", how="anti").filter(
            ~(is_undated & amount.is_nan()), reason != _SHIFTED_REASON
        )
        self._loss_tracker.add_rejected_values(values)

        # In these rows the amounts are unknown. No reading of another kind covers one of an unknown kind.
        value_indices = sorted({index for _, index in self._binding.quantity_columns})
        value_cells = chunk["cells"].list.gather(value_indices, null_on_oob=True)
        has_amount = value_cells.list.join("").str.contains("[1-9]")
        unparsed_rows = rows.filter(
            (reason == _SHIFTED_REASON) | ((reason == _UNKNOWN_KIND_REASON) & has_amount)
        )
        self._loss_tracker.add_rejected_values(
            self._repeat_per_meter(unparsed_rows).with_columns(
                pl.when(reason == _SHIFTED_REASON).then("meter_id"), register=None, amount=float("nan")
            )
        )

        if self._binding.is_usage:
            is_gas = pl.col("register") == "gas_dm3"
            sums = (
                values.filter(~is_undated, amount.is_finite())
                .group_by("row")
                .agg(Wh=amount.abs().filter(~is_gas).sum(), dm3=amount.filter(is_gas).sum())
            )
            rows = rows.join(sums, on="row", how="left")
        self._report.record_rejections(rows.with_columns(column=pl.lit(None, pl.String)))

    def _add_reading_details(self, chunk: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        column_indices = self._binding.column_indices
        rows = rows.with_columns(self._quantity_parser.parse_use_columns(chunk))
        for name in SERIAL_FIELDS:
            if (column := str(column_indices.get(name, name))) in chunk.columns:
                rows = rows.with_columns(
                    parse_text_cells(chunk["row"], chunk[column], _FIELDS[name]).alias(name)
                )
        if "clock_fault" in column_indices:
            flags = normalize_cells(chunk[str(column_indices["clock_fault"])])
            rows = rows.with_columns(clock_fault=flags.replace_strict(BOOLEAN_LITERALS, default=None))
        if "gas_read_at" in column_indices and "gas_dm3" in rows.columns:
            column_index, times = column_indices["gas_read_at"], self._parse_time_field(chunk, "gas_read_at")
            is_valid = times["early"].is_between(MIN_TIMESTAMP, self._max_timestamp).fill_null(False)
            if not is_valid.all():
                is_valid_or_blank = is_valid | normalize_cells(chunk[str(column_index)]).is_null()
                rejected_cells = rows.filter(~is_valid_or_blank).with_columns(
                    value=chunk[str(column_index)].filter(~is_valid_or_blank),
                    column=pl.lit(self._column_names[column_index]),
                    reason=pl.lit("gas has no usable time"),
                    register=pl.lit("gas_dm3"),
                    amount="gas_dm3",
                )
                self._report.record_rejections(rejected_cells)
                self._loss_tracker.add_rejected_values(rejected_cells)
                rows = rows.with_columns(pl.when(is_valid_or_blank).then("gas_dm3"))
            rows = rows.with_columns(
                gas_read_at=pl.when(is_valid).then(times["early"]),
                late_gas_read_at=pl.when(is_valid).then(times["late"]),
            )
        return rows

    def _check_repeated_headers(self, undated_rows: pl.DataFrame) -> None:
        """Raise FileRejectedError if `undated_rows` has a header that differs from the first one.

        Concatenated exports may repeat the header, but not change it.
        """
        column_index = self._binding.column_indices[self._binding.time_field]
        cell = pl.col(str(column_index)).str.strip_chars('\ufeff "').str.to_lowercase()
        header_rows = undated_rows.filter(cell == self._column_names[column_index].lower())
        used_indices = self._binding.used_column_indices
        for row, cells in header_rows.unique("cells", keep="first", maintain_order=True)[
            "row", "cells"
        ].rows():
            cells += [""] * len(self._column_names)
            if any(
                normalize_column_name(cells[index]) != normalize_column_name(self._column_names[index])
                for index in used_indices
            ):
                raise FileRejectedError(
                    f"row {row} starts a table with other columns. Move that table to a separate file."
                )

"""Parsing of a table's energy and gas columns to Wh and dm3."""

from collections.abc import Iterator

import polars as pl

from producers.files.layout_binding import LayoutBinding, normalize_column_name
from producers.files.layouts import NATIVE_LAYOUT
from producers.files.number_parser import NumberParser
from producers.files.quantities import QUANTITIES, find_units
from producers.files.report import FileRejectedError, find_first_error
from producers.files.table_reader import SourceTable
from stroomlijn.events.schemas import MAX_REGISTER_VALUE

_NON_INTEGER_REASON = "Wh and dm3 must be whole; for decimals, end the column's name in _kwh or _m3"
_UNIT_COLUMN_NAMES = ("unit", "units", "eenheid", "einheit", "unité", "uom")
# Prefixes the register's name, for the use that follows a reading.
USE_PREFIX = "use_"


class QuantityParser:
    """Parses quantity columns. With a column per meter, they are unpivoted and parsed as one."""

    def __init__(self, table: SourceTable[LayoutBinding], decimal_mark: str | None) -> None:
        self._binding, self._column_names = table.binding, table.column_names
        presumed_decimal_marks = ".," if self._binding.layout.has_decimals else "." * table.is_comma_separated
        self._number_parser = NumberParser(decimal_mark, presumed_decimal_marks)
        self._indices_by_quantity: dict[str, list[int]] = {}
        for name, index in self._binding.quantity_columns:
            self._indices_by_quantity.setdefault(name, []).append(index)
        used_indices = self._binding.used_column_indices
        self.unit_column_indices = [
            index
            for index, name in enumerate(self._column_names)
            if index not in used_indices and normalize_column_name(name) in _UNIT_COLUMN_NAMES
        ]

    def infer_decimal_mark(self, chunk: pl.DataFrame) -> None:
        columns = [cells for _, cells in self._iterate_quantity_cells(chunk)]
        self._number_parser.infer_decimal_mark(columns[0]["row"], [cells["value"] for cells in columns])

    def check_units(self, chunk: pl.DataFrame, undated_rows: pl.DataFrame) -> None:
        """Raise FileRejectedError if a column of units, or a row of units in `undated_rows`, contradicts."""
        all_units = {QUANTITIES[name].unit for name in self._indices_by_quantity}
        for index in self.unit_column_indices:
            self._check_unit_cells(chunk.select("row", value=str(index)), all_units)
        for name, cells in self._iterate_quantity_cells(undated_rows.head(10)):
            if name not in self._binding.layout.misnamed_fields:
                self._check_unit_cells(
                    cells.filter(pl.col("value").str.len_chars() < 7), {QUANTITIES[name].unit}
                )

    def parse_quantities(self, chunk: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yield each quantity's name and cells: `row`, `column_index`, `value`, `amount` and `reason`.

        `amount` is in the register's unit: null if blank, and NaN if unreadable. `reason` rejects the cell.
        """
        amount, layout = pl.col("amount"), self._binding.layout
        for name, cells in self._iterate_quantity_cells(chunk):
            quantity = QUANTITIES[name]
            cells = cells.with_columns(amount=self._parse_amounts(cells["value"], name))
            if name in layout.zero_is_blank:
                cells = cells.with_columns(pl.when(amount != 0).then(amount))
            conditions_by_reason = {
                "the value is not a number": ~amount.is_finite(),
                "the value has more than fifteen digits": amount.abs() > MAX_REGISTER_VALUE,
            }
            # The sign of electricity use gives its direction.
            if quantity.flow == "gas" or not self._binding.is_usage:
                conditions_by_reason["the value is negative"] = amount < 0
            if layout is NATIVE_LAYOUT and quantity.scale_factor == 1:
                conditions_by_reason[_NON_INTEGER_REASON] = amount % 1 != 0
            yield name, cells.with_columns(find_first_error(cells, conditions_by_reason))

    def parse_use_columns(self, chunk: pl.DataFrame) -> Iterator[pl.Series]:
        """Yield the use that follows each reading, per register; null unless it is a valid amount."""
        for name, index in self._binding.use_column_indices.items():
            amounts = self._parse_amounts(chunk[str(index)], name)
            amounts = amounts.set(~amounts.is_between(0, MAX_REGISTER_VALUE).fill_null(False), None)
            yield amounts.round().cast(pl.Int64).alias(USE_PREFIX + QUANTITIES[name].register)

    def _iterate_quantity_cells(self, chunk: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        for name, column_indices in self._indices_by_quantity.items():
            if name == self._binding.wide_quantity:
                values = chunk["cells"].list.gather(column_indices, null_on_oob=True).explode()
                cells = (
                    chunk.select("row")
                    .join(
                        pl.DataFrame({"column_index": column_indices}),
                        how="cross",
                        maintain_order="left_right",
                    )
                    .with_columns(value=values.replace("", None) if len(chunk) else pl.lit(None, pl.String))
                )
            else:
                # In a long file, `add_field_columns` has added a column that is named after the field.
                column = name if name in chunk.columns else str(column_indices[0])
                cells = chunk.select("row", column_index=pl.lit(column_indices[0]), value=column)
            yield name, cells

    def _parse_amounts(self, cells: pl.Series, quantity_name: str) -> pl.Series:
        quantity = QUANTITIES[quantity_name]
        return self._number_parser.parse_numbers(cells, quantity.unit) * quantity.scale_factor

    @staticmethod
    def _check_unit_cells(cells: pl.DataFrame, expected_units: set[str]) -> None:
        distinct_cells = (
            cells.select("row", "value").drop_nulls().unique("value", keep="first", maintain_order=True)
        )
        for row, text in distinct_cells.rows():
            if (units := find_units(f"({text.strip(' ()[]')})", True)) and not units & expected_units:
                raise FileRejectedError(
                    f"row {row} states the unit {text!r}, expected {' or '.join(sorted(expected_units))}. "
                    "Map the column to a field in its unit, or, if the rows differ, describe them in a "
                    "layout file."
                )

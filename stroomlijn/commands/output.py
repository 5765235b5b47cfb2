"""Print rows and values as a table, CSV or JSON."""

import json
import math
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, override

import click

from stroomlijn.core.csv_escaping import CsvWriter, format_csv_cell
from stroomlijn.core.value_formatting import NUMBER_TYPES, format_json, format_text, to_json_value

_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, default=to_json_value, indent=2, ensure_ascii=False))


def print_rows(column_names: Sequence[str], rows: Iterable[Sequence[Any]], output_format: str) -> None:
    """Print `rows` under `column_names` in `output_format`: "table", "csv" or "json" (a list of objects).

    All rows are held in memory. `create_row_printer` prints a large result in batches.
    """
    rows = list(rows)
    is_numeric_column = [
        any(type(row[index]) in NUMBER_TYPES for row in rows) for index in range(len(column_names))
    ]
    printer = create_row_printer(column_names, is_numeric_column, output_format)
    printer.print_batch([tuple(map(printer.format_value, row)) for row in rows])
    printer.finish_output()


def create_row_printer(
    column_names: Sequence[str], is_numeric_column: Sequence[bool], output_format: str
) -> RowPrinter:
    if output_format == "table":
        return _TablePrinter(column_names, is_numeric_column)
    return _CsvPrinter(column_names) if output_format == "csv" else _JsonPrinter(column_names)


class RowPrinter(ABC):
    """Prints one or more batches of rows to stdout. Nothing is printed before the first batch."""

    @abstractmethod
    def format_value(self, value: Any) -> str:
        """Return the cell for `value`. The cell for an integer is its decimal form."""

    @abstractmethod
    def print_batch(self, rows: Sequence[tuple[str, ...]]) -> None:
        """Print `rows`, whose cells are results of `format_value`."""

    def finish_output(self) -> None:
        sys.stdout.flush()


class _CsvPrinter(RowPrinter):
    def __init__(self, column_names: Sequence[str]) -> None:
        self._column_names = column_names
        self._writer: CsvWriter | None = None

    @override
    def format_value(self, value: Any) -> str:
        return format_csv_cell(value)

    @override
    def print_batch(self, rows: Sequence[tuple[str, ...]]) -> None:
        self._writer = self._writer or CsvWriter(sys.stdout, self._column_names)
        self._writer.write_formatted_rows(rows)


class _JsonPrinter(RowPrinter):
    def __init__(self, column_names: Sequence[str]) -> None:
        members = (format_json(name).replace("%", "%%") + ": %s" for name in column_names)
        self._row_template = "{" + ", ".join(members) + "}"
        self._has_rows = False

    @override
    def format_value(self, value: Any) -> str:
        # JSON has no NaN or infinity. As a Decimal, such a float is printed as text.
        return format_json(Decimal(value) if type(value) is float and not math.isfinite(value) else value)

    @override
    def print_batch(self, rows: Sequence[tuple[str, ...]]) -> None:
        if rows:
            sys.stdout.write(",\n" if self._has_rows else "[\n")
            sys.stdout.write(",\n".join([self._row_template % row for row in rows]))
            self._has_rows = True

    @override
    def finish_output(self) -> None:
        sys.stdout.write("\n]\n" if self._has_rows else "[]\n")
        super().finish_output()


class _TablePrinter(RowPrinter):
    """Aligns each column to its widest cell up to and including the current batch."""

    def __init__(self, column_names: Sequence[str], is_numeric_column: Sequence[bool]) -> None:
        self._header = tuple(map(self.format_value, column_names))
        self._alignment_flags = ["" if is_numeric else "-" for is_numeric in is_numeric_column]
        self._widths = list(map(len, self._header))
        self._is_header_printed = False

    @override
    def format_value(self, value: Any) -> str:
        """Return the text of `value`, with the control characters escaped that a terminal would interpret."""
        return _CONTROL_CHARACTER_PATTERN.sub(lambda match: repr(match[0])[1:-1], format_text(value))

    @override
    def print_batch(self, rows: Sequence[tuple[str, ...]]) -> None:
        for index, cells in enumerate(zip(*rows, strict=True)):
            self._widths[index] = max(self._widths[index], max(map(len, cells)))
        if not self._is_header_printed:
            rows = [self._header, tuple("-" * width for width in self._widths), *rows]
            self._is_header_printed = True
        row_template = "  ".join(
            f"%{flag}{width or ''}s" for flag, width in zip(self._alignment_flags, self._widths, strict=True)
        )
        # Line by line, because one wide cell pads every line of the batch.
        sys.stdout.writelines((row_template % row).rstrip() + "\n" for row in rows)

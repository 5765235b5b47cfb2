"""The writer of every exported CSV file, which quotes cells and prevents formula injection."""

import re
from collections.abc import Iterable, Sequence
from typing import IO, Any

from stroomlijn.core.value_formatting import NUMBER_TYPES, format_text

# A formula's first character, or its full-width form, after the whitespace, control and zero-width characters
# that a spreadsheet may discard.
_FORMULA_START = r"[\s\x00-\x1f\x7f-\x9f\u200b-\u200f\u2060\ufeff]*+[=+\-@\uff1d\uff0b\uff0d\uff20]"
_FORMULA_PATTERN = re.compile(rf"[\t\r\n]|{_FORMULA_START}")
# Spreadsheets can also split an unquoted cell at a semicolon or a tab.
_QUOTING_PATTERN = re.compile(rf'[",\r\n\t]|;{_FORMULA_START}')


def escape_formula(text: str) -> str:
    """Return `text`, prefixed with an apostrophe if a spreadsheet could evaluate it as a formula."""
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def format_csv_cell(value: Any, should_escape_formula: bool = True) -> str:
    """Return `value` as a CSV cell. Numbers are unchanged; the text of any other type is escaped."""
    if type(value) in NUMBER_TYPES:
        return str(value)
    text = escape_formula(format_text(value)) if should_escape_formula else format_text(value)
    return '"' + text.replace('"', '""') + '"' if _QUOTING_PATTERN.search(text) else text


class CsvWriter:
    """Writes the header `column_names` to `file` at construction, and then rows.

    Disable `should_escape_formulas` only for a file that is imported again, whose text must not change.
    """

    def __init__(
        self, file: IO[str], column_names: Sequence[str], should_escape_formulas: bool = True
    ) -> None:
        self._file, self._should_escape_formulas = file, should_escape_formulas
        self.write_rows([column_names])

    def write_rows(self, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.write_formatted_rows(
                [[format_csv_cell(value, self._should_escape_formulas) for value in row]]
            )

    def write_formatted_rows(self, rows: Iterable[Sequence[str]]) -> None:
        """Write `rows`, whose cells are results of `format_csv_cell`, in one call to the file."""
        # Readers skip a blank line, so a row of one empty cell is quoted.
        self._file.write("".join([(",".join(row) or '""') + "\n" for row in rows]))

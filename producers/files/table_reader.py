"""Search for tables with a known header, in a CSV file or in the sheets of a workbook."""

import io
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from producers.files import workbook_export
from producers.files.csv_table import SEPARATORS, CsvTable, trim_header_cells
from producers.files.report import FileRejectedError

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class SourceTable[Binding]:
    binding: Binding
    # The header's cells, without trailing empty ones.
    column_names: list[str]
    # Takes column indices and the number of values that a row expands to, which sizes the chunks. A chunk has
    # `row`, the list `cells`, a text column "0", "1", ... per index, and `is_shifted`, which marks a row
    # with a number in an extra cell.
    read_chunks: Callable[[Collection[int], int], Iterator[pl.DataFrame]]
    # Whether commas separate the cells of a text file, so that no number contains one.
    is_comma_separated: bool
    sheet_name: str | None


class TableReader:
    """Reads `source`, a workbook or text in `encoding`. `exit_stack` closes the files that it opens."""

    def __init__(
        self, source: io.BufferedReader, encoding: str, temporary_directory: Path, exit_stack: ExitStack
    ) -> None:
        # The widest row that did not match as a header, for the error message.
        self._widest_skipped_row: list[str] = []
        self.unmatched_sheet_names: list[str] = []
        self._tables_by_sheet: dict[str | None, CsvTable] = {}
        if source.peek().startswith(_WORKBOOK_SIGNATURES):
            for sheet_name, path in _export_workbook(source, Path(mkdtemp(dir=temporary_directory))).items():
                exit_stack.callback(path.unlink)
                self._tables_by_sheet[sheet_name] = CsvTable(
                    exit_stack.enter_context(path.open(encoding="utf-8"))
                )
        else:
            self._tables_by_sheet[None] = table = CsvTable(io.TextIOWrapper(source, encoding))
            if not "".join(table.leading_lines).strip():
                raise FileRejectedError("the file is empty, or starts with 50 empty lines. Export it again.")
        self.sheet_count = len(self._tables_by_sheet)

    def select_sheets(self, sheet_names: tuple[str, ...]) -> None:
        """Restrict the search to `sheet_names`. Raise FileRejectedError if one does not exist."""
        for name in sheet_names:
            if name not in self._tables_by_sheet:
                existing_names = ", ".join(map(repr, filter(None, self._tables_by_sheet))) or "none"
                raise FileRejectedError(f"--sheet {name!r} is not among its sheets: {existing_names}.")
        self._tables_by_sheet = {name: self._tables_by_sheet[name] for name in sheet_names}

    def find_tables[Binding](
        self, match_header: Callable[[list[str]], Binding | None], has_header: bool = True
    ) -> list[SourceTable[Binding]]:
        """Return the tables whose column names `match_header` accepts: at most one per file or sheet.

        Unless `has_header`, the columns are named by their numbers.
        """
        tables = []
        for sheet_name, table in self._tables_by_sheet.items():
            separators = "," if sheet_name else SEPARATORS
            list_candidates = _iterate_header_candidates if has_header else _iterate_numbered_candidates
            for skipped_line_count, separator, header_cells in list_candidates(table, separators):
                column_names = trim_header_cells(header_cells)
                if binding := match_header(column_names):
                    read_chunks = partial(table.iterate_chunks, skipped_line_count, separator, header_cells)
                    is_comma_separated = separator == "," and not sheet_name
                    tables.append(
                        SourceTable(binding, column_names, read_chunks, is_comma_separated, sheet_name)
                    )
                    break
                self._widest_skipped_row = max(
                    self._widest_skipped_row, column_names, key=lambda names: sum(map(bool, names))
                )
            else:
                if sheet_name and table.leading_lines:
                    self.unmatched_sheet_names.append(sheet_name)
        return tables

    def build_unknown_header_error(self, hint: str) -> FileRejectedError:
        column_list = ", ".join(repr(name[:40]) for name in self._widest_skipped_row[:12]) or "none"
        return FileRejectedError(f"the columns ({column_list}) are not recognised. {hint}")


def _iterate_header_candidates(table: CsvTable, separators: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the line number, separator and cells of each possible header of `table`."""
    for line_index, line in enumerate(table.leading_lines):
        for separator in sorted(separators, key=line.count, reverse=True):
            yield line_index + 1, separator, table.split_leading_line(line_index, separator)


def _iterate_numbered_candidates(table: CsvTable, separators: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield 0, a separator and column numbers, per separator that occurs in most lines of `table`."""
    for separator in separators:
        cell_counts = sorted(
            len(table.split_leading_line(index, separator))
            for index, line in enumerate(table.leading_lines)
            if line.strip()
        )
        if cell_counts and (median_count := cell_counts[len(cell_counts) // 2]) > 1:
            yield 0, separator, list(map(str, range(1, median_count + 1)))


def _export_workbook(source: io.BufferedReader, output_directory: Path) -> dict[str, Path]:
    """Save each sheet of the workbook `source` as CSV in `output_directory`; return the paths by name."""
    workbook_path = output_directory / "workbook"
    with workbook_path.open("wb") as file:
        shutil.copyfileobj(source, file)
    process = subprocess.run(
        [sys.executable, "-P", workbook_export.__file__, workbook_path], capture_output=True, text=True
    )
    workbook_path.unlink()
    cause = process.stderr.strip().rpartition("\n")[2]
    if process.returncode < 0 or "MemoryError" in cause or "Cell limit" in cause:
        raise FileRejectedError(
            f"the workbook is over the limit: a sheet may span {workbook_export.MAX_SHEET_CELLS:,} cells, "
            f"empty ones included, and take {workbook_export.MAX_MEMORY_BYTES >> 20} MB to read. Delete any "
            "cell far from the table, or save the sheet as CSV."
        )
    if process.returncode:
        raise FileRejectedError(f"the workbook is corrupt, or cannot be read ({cause}).")
    return {name: output_directory / f"{index}.csv" for index, name in enumerate(json.loads(process.stdout))}

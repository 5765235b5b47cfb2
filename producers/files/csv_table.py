"""Streaming of CSV text as a header and frames of text cells."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import chain
from typing import TextIO

import polars as pl
import pyarrow as pa

from producers.files.report import FileRejectedError

MAX_LINE_CHARACTERS = 1 << 22
MAX_LINE_COUNT = 500_000_000
MAX_COLUMN_COUNT = 100_000
MAX_MISSING_CELLS = 5_000_000
MAX_HEADER_SEARCH_ROWS = 50
CHUNK_CELLS = 1_500_000
_BLOCK_CHARACTERS = 1 << 21
# A comma is last, because it is also a decimal mark.
SEPARATORS = "\t;|,"


class CsvTable:
    """Reads `stream` once. `leading_lines` are its first lines, in which the header is searched."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.leading_lines = [line for _ in range(MAX_HEADER_SEARCH_ROWS) if (line := self._read_line())]

    def split_leading_line(self, line_index: int, separator: str) -> list[str]:
        """Return the trimmed cells of the leading line at `line_index`."""
        line = self.leading_lines[line_index]
        if line.count(separator) >= MAX_COLUMN_COUNT:
            raise FileRejectedError(f"row {line_index + 1} has over {MAX_COLUMN_COUNT:,} columns, the limit.")
        try:
            return [
                cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
        except csv.Error as error:
            raise FileRejectedError(f"row {line_index + 1} is not CSV: {error}.") from None

    def iterate_chunks(
        self,
        skipped_line_count: int,
        separator: str,
        header_cells: list[str],
        column_indices: Collection[int],
        values_per_row: int,
    ) -> Iterator[pl.DataFrame]:
        """Yield the non-empty rows after `skipped_line_count` lines; see `SourceTable.read_chunks`."""
        max_row_count, missing_cell_count = max(CHUNK_CELLS // values_per_row, 1), 0
        for records in self._iterate_records(skipped_line_count, separator, len(header_cells)):
            missing_cell_count += len(records) * values_per_row - 10 * int(records["cells"].list.len().sum())
            if missing_cell_count > MAX_MISSING_CELLS:
                raise FileRejectedError(
                    "the rows have under a tenth of the header's cells, and lack over "
                    f"{MAX_MISSING_CELLS:,}, the limit. Check the separator."
                )
            for chunk in records.iter_slices(max_row_count):
                yield _add_columns(chunk, header_cells, column_indices)

    def _iterate_records(
        self, skipped_line_count: int, separator: str, column_count: int
    ) -> Iterator[pl.DataFrame]:
        """Yield frames of about CHUNK_CELLS cells, with the columns `row` and `cells`."""
        first_row, blocks, cell_count = skipped_line_count + 1, [], 0
        text = "".join(self.leading_lines[skipped_line_count:]) + self._read_block()
        while text:
            if '"' in text:
                block = self._parse_quoted_block(text, separator, first_row)
                _check_quotes_are_closed(block, separator, column_count)
                first_row += len(block)
                block = block.filter(pl.col("cells").list.len() > 0)
            else:
                # Without quotes, a line is a row. Splitting it needs no Python object per cell.
                lines = pl.Series("cells", [text.removesuffix("\n")]).str.split("\n").explode()
                block = lines.to_frame().with_row_index("row", first_row).filter(pl.col("cells") != "")
                block = block.with_columns(pl.col("cells").str.split(separator))
                first_row += len(lines)
            if first_row > MAX_LINE_COUNT:
                raise FileRejectedError(f"the file has over {MAX_LINE_COUNT:,} lines, the limit. Split it.")
            blocks.append(block)
            cell_count += max(text.count(separator), len(text) // 16)
            text = self._read_block()
            if cell_count >= CHUNK_CELLS or not text:
                yield pl.concat(blocks, rechunk=True)
                blocks, cell_count = [], 0

    def _parse_quoted_block(self, text: str, separator: str, first_row: int) -> pl.DataFrame:
        """Return the rows that start in `text`. The last one may continue in the stream."""
        lines, rows = io.StringIO(text).readlines(), []
        reader = csv.reader(
            chain(lines, iter(self._read_line, "")), delimiter=separator, skipinitialspace=True
        )
        try:
            for row in reader:
                rows.append(row)
                if reader.line_num >= len(lines):
                    break
        except csv.Error as error:
            raise FileRejectedError(
                f'row {first_row + len(rows)} is not CSV ({error}). Check for a " that is not closed.'
            ) from None
        cells = pa.array(rows, pa.large_list(pa.large_string()))
        return pl.DataFrame({"cells": cells}).with_row_index("row", first_row)

    def _read_block(self) -> str:
        return self._stream.read(_BLOCK_CHARACTERS) + self._read_line()

    def _read_line(self) -> str:
        if len(line := self._stream.readline(MAX_LINE_CHARACTERS)) == MAX_LINE_CHARACTERS:
            raise FileRejectedError(f"a line is longer than {MAX_LINE_CHARACTERS:,} characters, the limit.")
        return line


def trim_header_cells(header_cells: list[str]) -> list[str]:
    """Return `header_cells` without the empty ones at the end."""
    return header_cells[: max((index + 1 for index, cell in enumerate(header_cells) if cell), default=0)]


def _add_columns(
    records: pl.DataFrame, header_cells: list[str], column_indices: Collection[int]
) -> pl.DataFrame:
    cells = pl.col("cells").list
    # A number after the last column means that an unquoted decimal comma has shifted the row.
    extra_cell = cells.get(len(trim_header_cells(header_cells)), null_on_oob=True)
    return records.with_columns(
        *(cells.get(index, null_on_oob=True).alias(str(index)) for index in column_indices),
        is_shifted=(cells.len() > len(header_cells)) & extra_cell.str.contains("^ *[0-9]").fill_null(False),
    ).with_columns(pl.when(pl.col(str(index)) != "").then(str(index)) for index in column_indices)


def _check_quotes_are_closed(records: pl.DataFrame, separator: str, column_count: int) -> None:
    """Raise FileRejectedError if a cell of `records` contains a whole row, as after a stray quote."""
    escaped_separator, cell = f"\\x{ord(separator):02x}", pl.col("cells")
    row_pattern = rf"\n(?:[^\n{escaped_separator}]*{escaped_separator}){{{min(column_count - 1, 3)}}}"
    multiline_cells = records.explode("cells").filter(cell.str.contains("\n", literal=True))
    for row in multiline_cells.filter(cell.str.contains(row_pattern), cell.str.contains(r"\n.*[0-9]{2}"))[
        "row"
    ][:1]:
        raise FileRejectedError(f'row {row} has a " that is not closed in that row. Remove it.')

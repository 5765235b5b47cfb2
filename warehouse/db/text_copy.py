"""Stream a query's result through `COPY`, as batches of formatted cells, in bounded memory.

psycopg2 buffers the whole result of a plain query. A server-side cursor would disable parallel plans, and
limits a batch by row count instead of by size.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import psycopg2
from psycopg2.extensions import INTEGER, LONGINTEGER

from warehouse.db.connection import Cursor

_BATCH_SIZE_BYTES = 2**20
_NULL_MARKER = r"\N"
_ESCAPE_PATTERN = re.compile(r"\\(.)")
_ESCAPED_CHARACTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}
_INTEGER_TYPE_IDS = frozenset((*INTEGER.values, *LONGINTEGER.values))

type ValueFormatter = Callable[[Any], str]
type BatchCallback = Callable[[Sequence[tuple[str, ...]]], None]


def copy_formatted_rows(
    cursor: Cursor, query: str, type_ids: Sequence[int], format_value: ValueFormatter, on_batch: BatchCallback
) -> None:
    """Run `query`, whose columns have `type_ids`, and call `on_batch` at least once with its next rows.

    A cell is `format_value` of the value that a cursor would return, except that an integer keeps its
    decimal form. After an exception from a callback, the connection must be closed.
    """
    sink = _CopySink(cursor, type_ids, format_value, on_batch)
    cursor.copy_expert(f"copy (\n{query}\n) to stdout", sink)
    sink.emit_batch()


class _CopySink:
    """The file object for `copy_expert`, which calls `write` once per row."""

    def __init__(
        self, cursor: Cursor, type_ids: Sequence[int], format_value: ValueFormatter, on_batch: BatchCallback
    ) -> None:
        self._cursor, self._type_ids = cursor, type_ids
        self._format_value, self._on_batch = format_value, on_batch
        self._buffer = bytearray()

    def write(self, line: bytes) -> None:
        self._buffer += line
        if len(self._buffer) >= _BATCH_SIZE_BYTES:
            self.emit_batch()

    def emit_batch(self) -> None:
        """Pass the buffered rows to the callback, and clear the buffer."""
        fields = self._buffer.replace(b"\n", b"\t").decode().split("\t")[:-1]
        self._buffer.clear()
        columns = [
            self._format_column(type_id, fields[index :: len(self._type_ids)])
            for index, type_id in enumerate(self._type_ids)
        ]
        self._on_batch(list(zip(*columns, strict=True)) if columns else [()] * len(fields))

    def _format_column(self, type_id: int, fields: list[str]) -> list[str]:
        null_cell = self._format_value(None)
        if type_id in _INTEGER_TYPE_IDS:
            return [null_cell if field == _NULL_MARKER else field for field in fields]
        # Ids, timestamps and codes repeat, so each distinct field is converted once.
        cells = {
            field: self._format_value(self._parse_field(type_id, field))
            for field in set(fields) - {_NULL_MARKER}
        }
        cells[_NULL_MARKER] = null_cell
        return list(map(cells.__getitem__, fields))

    def _parse_field(self, type_id: int, field: str) -> Any:
        """Return the Python value of `field`, or its text if it has none, as for a date after year 9999."""
        if "\\" in field:
            field = _ESCAPE_PATTERN.sub(lambda match: _ESCAPED_CHARACTERS[match[1]], field)
        try:
            return self._cursor.cast(type_id, field)
        except ValueError, OverflowError, psycopg2.DataError:
            return field

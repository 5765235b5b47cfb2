"""PostgreSQL's binary COPY format, for the tables on the stream's hot path.

Encoding is separate from sending, so that encoding a micro-batch overlaps with ingesting the previous one.
"""

import struct
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stroomlijn.core.jit import jit_kernel
from stroomlijn.events.arrays import ByteArray, Int64Array, get_string_buffers, to_int64_array
from warehouse.db.connection import Cursor
from warehouse.db.csv_copy import COPY_CHUNK_BYTES, build_copy_statement

_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_TRAILER = b"\xff\xff"
_BYTE_WIDTHS = {pl.Int64: 8, pl.Datetime: 8, pl.Int32: 4, pl.Int16: 2, pl.Boolean: 1}
_ELEMENT_TYPE_IDS = {pl.Int64: 20, pl.Datetime: 1184, pl.Boolean: 16, pl.String: 25}
# An array field's size in bytes, dimension count, has-nulls flag, element type id, length and lower bound.
_ARRAY_HEADER = struct.Struct(">6i")
_NULL_SENTINEL = np.iinfo(np.int64).min
# PostgreSQL timestamps are microseconds since 2000-01-01.
_POSTGRES_EPOCH_US = 946_684_800_000_000


@dataclass(frozen=True)
class EncodedRows:
    columns: list[str]
    buffers: list[bytes | memoryview]

    def copy_into_table(self, cursor: Cursor, table: str) -> None:
        cursor.copy_expert(build_copy_statement(table, self.columns, "binary"), _ChunkReader(self.buffers))


class _ChunkReader:
    """A file-like object that joins buffers into chunks small enough to stay in the CPU cache."""

    def __init__(self, buffers: list[bytes | memoryview]) -> None:
        self._buffers = iter([_HEADER, *buffers, _TRAILER])

    def read(self, _: int = 0) -> bytes:
        chunk, size_bytes = [], 0
        while size_bytes < COPY_CHUNK_BYTES and (buffer := next(self._buffers, None)) is not None:
            chunk.append(buffer)
            size_bytes += len(buffer)
        return b"".join(chunk)

    readline = read


@dataclass(frozen=True)
class _EncodedFields:
    """Columns in wire format, in row-major order. All-null columns are omitted."""

    columns: list[str]
    data: ByteArray
    row_offsets: Int64Array

    def slice_rows(self, start: int, end: int) -> memoryview:
        return self.data[self.row_offsets[start] : self.row_offsets[end]].data


def encode_rows(frame: pl.DataFrame) -> EncodedRows:
    """Encode `frame`, whose column types must match the table's: Int16 for smallint, and so on.

    An all-null column is omitted, and therefore takes its default value.
    """
    fields = _encode_fields(frame.get_columns(), has_field_count=True)
    return EncodedRows(fields.columns, [fields.slice_rows(0, len(frame))])


def encode_array_rows(
    scalar_columns: pl.DataFrame, array_columns: pl.DataFrame, array_offsets: Int64Array
) -> EncodedRows:
    """Encode one row per row of `scalar_columns`, with an array per column of `array_columns`.

    The arrays of row n are the slices `array_offsets[n]:array_offsets[n + 1]`.
    """
    scalars = _encode_fields(scalar_columns.get_columns())
    arrays = [
        (_ELEMENT_TYPE_IDS[column.dtype.base_type()], _encode_fields([column]))
        for column in array_columns
        if column.count()
    ]
    columns = scalars.columns + [elements.columns[0] for _, elements in arrays]
    buffers: list[bytes | memoryview] = []
    for row, (start, end) in enumerate(pairwise(array_offsets.tolist())):
        buffers += [len(columns).to_bytes(2), scalars.slice_rows(row, row + 1)]
        for type_id, elements in arrays:
            data = elements.slice_rows(start, end)
            buffers += [_ARRAY_HEADER.pack(len(data) + 20, 1, 1, type_id, end - start, 1), data]
    return EncodedRows(columns, buffers)


def _encode_fields(columns: list[pl.Series], has_field_count: bool = False) -> _EncodedFields:
    """Encode `columns` by row. With `has_field_count`, prefix each row with its number of fields."""
    row_count = len(columns[0])
    non_null_columns = [column for column in columns if column.count()]
    text_columns = [column for column in non_null_columns if column.dtype in (pl.String, pl.Binary)]
    numeric_columns = [column for column in non_null_columns if column.dtype not in (pl.String, pl.Binary)]
    widths = np.array([_BYTE_WIDTHS[column.dtype.base_type()] for column in numeric_columns], np.int64)
    values = np.empty((len(numeric_columns), row_count), np.int64)
    for row, column in zip(values, numeric_columns, strict=True):
        row[:] = to_int64_array(
            column.to_physical() - _POSTGRES_EPOCH_US if column.dtype == pl.Datetime else column,
            _NULL_SENTINEL,
        )
    # All text values in one buffer, in column-major order.
    text_values = pl.concat(
        [pl.Series(dtype=pl.Binary), *(column.cast(pl.Binary) for column in text_columns)]
    )
    text_offsets, text = get_string_buffers(text_values)
    output = np.empty(row_count * (2 + 4 * len(non_null_columns) + widths.sum()) + len(text), np.uint8)
    row_offsets = np.zeros(row_count + 1, np.int64)
    _write_rows(
        values,
        widths,
        text_offsets,
        text_values.is_null().to_numpy(),
        text,
        has_field_count,
        output,
        row_offsets,
    )
    return _EncodedFields([column.name for column in (*numeric_columns, *text_columns)], output, row_offsets)


@jit_kernel
def _write_rows(
    values: Int64Array,
    widths: Int64Array,
    text_offsets: Int64Array,
    is_text_null: NDArray[np.bool_],
    text: ByteArray,
    has_field_count: bool,
    output: ByteArray,
    row_offsets: Int64Array,
) -> None:
    position, row_count = 0, values.shape[1]
    text_column_count = len(is_text_null) // row_count
    for row in range(row_count):
        if has_field_count:
            position = _write_big_endian(output, position, len(values) + text_column_count, 2)
        for column in range(len(values)):
            value, width = values[column, row], widths[column]
            if value == _NULL_SENTINEL:
                position = _write_big_endian(output, position, -1, 4)
            elif width == 8:  # A separate branch, because a constant width compiles to one instruction.
                position = _write_big_endian(output, _write_big_endian(output, position, 8, 4), value, 8)
            else:
                position = _write_big_endian(
                    output, _write_big_endian(output, position, width, 4), value, width
                )
        for column in range(text_column_count):
            cell = column * row_count + row
            start = text_offsets[cell]
            length = 0 if is_text_null[cell] else text_offsets[cell + 1] - start
            position = _write_big_endian(output, position, -1 if is_text_null[cell] else length, 4)
            for byte_index in range(length):
                output[np.uint64(position + byte_index)] = text[np.uint64(start + byte_index)]
            position += length
        row_offsets[row + 1] = position


@jit_kernel
def _write_big_endian(output: ByteArray, position: int, value: int, width: int) -> int:
    """Write `value` as `width` bytes at `position` of `output`, and return the position after them."""
    for byte_index in range(width):
        output[np.uint64(position + byte_index)] = value >> 8 * (width - 1 - byte_index) & 0xFF
    return position + width

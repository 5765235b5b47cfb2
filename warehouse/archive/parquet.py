"""Write query results to Parquet files, verify them, and read them."""

import hashlib
import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from stroomlijn.core.errors import StroomlijnError
from warehouse.db.connection import Cursor

_TIMESTAMP_TYPE = pa.timestamp("us", "UTC")
_ARROW_TYPES = {"int8": pa.int64(), "int4": pa.int32(), "int2": pa.int16(), "timestamptz": _TIMESTAMP_TYPE}
_ARROW_TYPES |= {"bool": pa.bool_(), "text": pa.string()}
# About 200,000 readings, which become one row group: the minimum that a reload of one meter reads.
_BLOCK_BYTES = 16 << 20

# The row count, followed by each column's non-null count and sum.
ControlTotals = list[int]


def fetch_table_schema(cursor: Cursor, table: str) -> pa.Schema:
    cursor.execute(
        "select attname, typname from pg_attribute inner join pg_type on pg_type.oid = atttypid "
        "where attrelid = %s::regclass and attnum > 0 and not attisdropped order by attnum",
        [table],
    )
    return pa.schema([(name, _ARROW_TYPES[type_name]) for name, type_name in cursor.fetchall()])


@contextmanager
def open_record_batch_stream(
    cursor: Cursor, query: str, schema: pa.Schema
) -> Iterator[Iterable[pa.RecordBatch]]:
    """Yield the result of `query`, which must have at least one row, as record batches of `schema`."""
    read_descriptor, write_descriptor = os.pipe()

    def copy_to_pipe() -> None:
        with os.fdopen(write_descriptor, "wb", 1 << 20) as pipe:
            cursor.copy_expert(f"copy ({query}) to stdout (format csv)", pipe)

    with ThreadPoolExecutor(1) as pool, os.fdopen(read_descriptor, "rb") as pipe:
        copy_future = pool.submit(copy_to_pipe)
        try:
            yield pyarrow.csv.open_csv(
                pipe,
                pyarrow.csv.ReadOptions(column_names=schema.names, block_size=_BLOCK_BYTES),
                pyarrow.csv.ParseOptions(newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=schema,
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                    true_values=["t"],
                    false_values=["f"],
                ),
            )
        except pa.ArrowInvalid:
            # A failed query leaves truncated CSV, so raise the query's error if there is one.
            pipe.close()
            copy_future.result()
            raise
    copy_future.result()


def write_verified_file(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> ControlTotals:
    """Write `batches` durably to `path` and return its control totals. Raise if reading it back differs."""
    numeric_columns = [
        field.name for field in schema if pa.types.is_int64(field.type) or field.type == _TIMESTAMP_TYPE
    ]
    expected_fingerprint = 0
    with os.fdopen(os.open(path, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600), "wb") as file:
        with pq.ParquetWriter(
            file,
            schema,
            compression="zstd",
            compression_level=9,
            use_dictionary=[name for name in schema.names if name not in numeric_columns],
            # Sorted by meter and time, each of these differs little from the row before.
            column_encoding=dict.fromkeys(numeric_columns, "DELTA_BINARY_PACKED"),
            write_statistics=["meter_id", *(field.name for field in schema if field.type == _TIMESTAMP_TYPE)],
            write_page_checksum=True,
            store_schema=False,
        ) as writer:
            for batch in batches:
                writer.write_batch(batch)
                expected_fingerprint += _compute_fingerprint(pl.DataFrame(batch))
        file.flush()
        os.fsync(file.fileno())
    actual_fingerprint, totals = 0, [0] * (1 + 2 * len(schema))
    for frame in map(pl.DataFrame, read_record_batches(path)):
        actual_fingerprint += _compute_fingerprint(frame)
        totals = [
            total + frame_total
            for total, frame_total in zip(totals, _compute_frame_totals(frame), strict=True)
        ]
    if actual_fingerprint != expected_fingerprint:
        raise StroomlijnError(f"{path} differs from the rows written to it. Check the disk.")
    return totals


def read_record_batches(path: Path, sorted_meter_ids: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Read `path`, skipping the row groups whose meter id range excludes all `sorted_meter_ids`."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            column_index = file.schema_arrow.names.index("meter_id")
            for row_group_index in range(file.num_row_groups):
                statistics = file.metadata.row_group(row_group_index).column(column_index).statistics
                if sorted_meter_ids is None or bisect_left(sorted_meter_ids, statistics.min) < bisect_right(
                    sorted_meter_ids, statistics.max
                ):
                    yield from file.read_row_group(row_group_index).to_batches()
    except (OSError, pa.ArrowException) as error:
        raise StroomlijnError(f"{path} cannot be read ({error}). Restore it from a backup.") from None


def query_control_totals(cursor: Cursor, from_clause: str, schema: pa.Schema) -> ControlTotals:
    """Compute in PostgreSQL the control totals of the rows of `from_clause`."""
    sum_templates = {
        _TIMESTAMP_TYPE: "sum(extract(epoch from {})) * 1000000",
        pa.string(): "sum(octet_length(convert_to({}, 'utf8')))",
        pa.bool_(): "sum({}::integer)",
    }
    columns = [
        f"count({field.name}), " + sum_templates.get(field.type, "sum({})").format(field.name)
        for field in schema
    ]
    cursor.execute(f"select count(*), {', '.join(columns)} from {from_clause}")
    return [int(total or 0) for total in cursor.fetchall()[0]]


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _compute_frame_totals(frame: pl.DataFrame) -> ControlTotals:
    totals = [frame.height]
    for column in frame:
        values = column.str.len_bytes() if column.dtype == pl.String else column.to_physical()
        totals += [column.count(), int(values.cast(pl.Int128).sum())]
    return totals


def _compute_fingerprint(frame: pl.DataFrame) -> int:
    return int(frame.hash_rows().cast(pl.Int128).sum())

"""Transfer data frames to and from PostgreSQL with COPY in CSV format."""

import io
from collections.abc import Mapping
from typing import Any

import polars as pl
from psycopg2 import sql

from warehouse.db.connection import Cursor

COPY_CHUNK_BYTES = 1 << 19


def build_copy_statement(table: str, columns: list[str], copy_format: str) -> sql.Composed:
    return sql.SQL("copy {} ({}) from stdin (format {})").format(
        sql.Identifier(*table.split(".")),
        sql.SQL(", ").join(map(sql.Identifier, columns)),
        sql.SQL(copy_format),
    )


def copy_frame(cursor: Cursor, table: str, frame: pl.DataFrame) -> None:
    """Append the rows of `frame` to `table`, matching columns by name."""
    buffer = io.BytesIO()
    # Quoting all text distinguishes an empty string from null, and `\.` from the end-of-data marker.
    frame.write_csv(buffer, include_header=False, quote_style="non_numeric")
    buffer.seek(0)
    cursor.copy_expert(build_copy_statement(table, frame.columns, "csv"), buffer, COPY_CHUNK_BYTES)


def read_frame(cursor: Cursor, query: str, schema: Mapping[str, Any], parameters: Any = None) -> pl.DataFrame:
    """Fetch the result of `query` with COPY. `schema` has its column names and Polars types, in order."""
    return parse_csv(fetch_csv(cursor, query, parameters), schema)


def fetch_csv(cursor: Cursor, query: str, parameters: Any = None) -> bytes:
    buffer = io.BytesIO()
    cursor.copy_expert(b"copy (%s) to stdout (format csv)" % cursor.mogrify(query, parameters), buffer)
    return buffer.getvalue()


def parse_csv(csv_bytes: bytes, schema: Mapping[str, Any]) -> pl.DataFrame:
    if not csv_bytes:
        return pl.DataFrame(schema=schema)
    boolean_columns = [name for name, dtype in schema.items() if dtype == pl.Boolean]
    csv_schema = {**schema, **dict.fromkeys(boolean_columns, pl.String)}
    frame = pl.read_csv(csv_bytes, has_header=False, schema=csv_schema)
    return frame.with_columns(pl.col(boolean_columns) == "t")

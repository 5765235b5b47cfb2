"""Round trips through CSV COPY, binary COPY and reading blocks."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warehouse.db import reading_blocks
from warehouse.db.binary_copy import encode_rows
from warehouse.db.connection import open_transaction
from warehouse.db.csv_copy import copy_frame, read_frame

SCHEMA = {
    "big": pl.Int64,
    "small": pl.Int16,
    "read_at": pl.Datetime("us", "UTC"),
    "flag": pl.Boolean,
    "text": pl.String,
}
VALUE_STRATEGIES = (
    st.integers(-(2**62), 2**62),
    st.integers(-(2**15), 2**15 - 1),
    st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    st.booleans(),
    st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.sampled_from(["\\.", '"', "a,\r\nb"]),
)


def copy_binary(cursor, table, frame):
    encode_rows(frame).copy_into_table(cursor, table)


@pytest.mark.parametrize("copy_rows", [copy_frame, copy_binary])
def test_arbitrary_rows_round_trip_unchanged(warehouse, copy_rows):
    with open_transaction(warehouse.settings) as cursor:
        cursor.execute(
            "create temporary table copied "
            "(row_index int, big int8, small int2, read_at timestamptz, flag bool, text text)"
        )

        @settings(max_examples=60)
        @given(
            st.lists(
                st.tuples(*(st.none() | strategy for strategy in VALUE_STRATEGIES)), min_size=1, max_size=6
            )
        )
        def assert_round_trip(rows):
            frame = pl.DataFrame(rows, schema=SCHEMA, orient="row")
            cursor.execute("delete from copied")
            copy_rows(cursor, "copied", frame.with_columns(row_index=pl.int_range(pl.len(), dtype=pl.Int32)))
            query = f"select {', '.join(SCHEMA)} from copied order by row_index"
            cursor.execute(query)
            assert cursor.fetchall() == rows
            assert read_frame(cursor, query, SCHEMA).equals(frame)

        assert_round_trip()


def test_reading_blocks_round_trip_and_erase_by_meter(warehouse):
    sunday_night = datetime(2026, 5, 3, 23, tzinfo=UTC)
    readings = [
        (
            f"m{index % 7}",
            sunday_night + timedelta(minutes=index * 37 % 120),
            None if index % 3 else index,
            "é" * (index % 2) or None,
        )
        for index in range(4500)
    ]
    columns = ["meter_id", "read_at", "gas_dm3", "serial"]
    query = f"select {', '.join(columns)} from raw.meter_readings where week_at = date_trunc('week', read_at)"
    with open_transaction(warehouse.settings) as cursor:
        reading_blocks.append_readings(cursor, 1, pl.DataFrame(readings, columns, orient="row"))
    assert Counter(warehouse.fetch_rows(query)) == Counter(readings)

    midnight = sunday_night + timedelta(hours=1)
    with open_transaction(warehouse.settings) as cursor:
        reading_blocks.erase_readings(cursor, "m3", midnight, [1])
    assert Counter(warehouse.fetch_rows(query)) == Counter(
        row for row in readings if row[0] != "m3" or row[1] >= midnight
    )

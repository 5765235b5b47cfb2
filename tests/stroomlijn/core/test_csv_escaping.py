import csv
import io
from datetime import date, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stroomlijn.core.csv_escaping import CsvWriter, format_csv_cell


def write_and_parse(column_names, rows, **options):
    buffer = io.StringIO()
    CsvWriter(buffer, column_names, **options).write_rows(rows)
    return list(csv.reader(io.StringIO(buffer.getvalue(), newline="")))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("=1+1", "'=1+1"),
        ("  +1", "'  +1"),
        ("\u00a0@x", "'\u00a0@x"),
        ("\ufeff=1", "'\ufeff=1"),
        ("\uff1d1", "'\uff1d1"),
        ("\n=1", '"\'\n=1"'),
        ("a\r=1", '"a\r=1"'),
        ("a\t=1", '"a\t=1"'),
        ("a;=1", '"a;=1"'),
        ("a;b", "a;b"),
        ('say "a"', '"say ""a"""'),
        (memoryview(b"\x00=1"), "'\x00=1"),
        (timedelta(hours=-1), '"\'-1 day, 23:00:00"'),
        (["=1"], '"[""=1""]"'),
        (-5, "-5"),
        (-0.25, "-0.25"),
        (Decimal("-1.50"), "-1.50"),
        (True, "true"),
        (date(2025, 1, 31), "2025-01-31"),
        (None, ""),
    ],
)
def test_cell_is_escaped_and_quoted(value, expected):
    assert format_csv_cell(value) == expected


TEXT_ROWS = st.lists(
    st.lists(st.text("=+-@\"',;\t\r\n \x00\u2028a1", max_size=5), min_size=1, max_size=3),
    min_size=1,
    max_size=4,
)


@given(TEXT_ROWS)
def test_a_reader_gets_the_same_cells_and_none_is_a_formula(rows):
    for written_row, parsed_row in zip(rows, write_and_parse(rows[0], rows[1:]), strict=True):
        for written_cell, parsed_cell in zip(written_row, parsed_row, strict=True):
            assert parsed_cell in (written_cell, "'" + written_cell)
            assert not parsed_cell.lstrip("\t\r\n \x00\u2028").startswith(tuple("=+-@"))


@given(TEXT_ROWS)
def test_text_is_unchanged_without_formula_escaping(rows):
    assert write_and_parse(rows[0], rows[1:], should_escape_formulas=False) == rows

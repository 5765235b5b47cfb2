"""The statements that `stroomlijn sql` accepts, and its streamed output."""

import csv
import io
import json
import subprocess

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from stroomlijn.cli import main

# A set-returning function in the select list is not materialised, so the server streams it.
ENDLESS_QUERY = "select generate_series(1, 1000000000000000) as number"


@pytest.fixture(scope="module")
def run_sql(warehouse):
    """Return a function that runs the command in this process, which saves its start-up time."""

    def invoke_command(query, output_format="csv", exit_code=0):
        result = CliRunner().invoke(
            main,
            ["sql", "--format", output_format, "--", query],
            env={"STROOMLIJN_HOME": str(warehouse.instance_directory)},
            catch_exceptions=False,
        )
        assert result.exit_code == exit_code, result.stderr
        return result.stdout_bytes.decode(), result.stderr

    return invoke_command


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("show timezone;", "TimeZone\nUTC\n"),
        ("explain (costs off) select 1", "QUERY PLAN\nResult\n"),
        ("values (1), (null)", 'column1\n1\n""\n'),
        ("with a as (select 1 as b) table a -- comment", "b\n1\n"),
        ("; select 'é;' as a ;; /* ; */ -- ;", "a\né;\n"),
        ("select 1 -- a; b\n + 2 as a;", "a\n3\n"),
        ("select $$;)$$ as a, '%s' as \"=b\";", "a,'=b\n;),%s\n"),
        ("(select 2 as a) union select 1 order by a desc", "a\n2\n1\n"),
        ("select 1 as a, 2 as a, 3 as a_2", "a,a_3,a_2\n1,2,3\n"),
        ("select 1 as a where false", "a\n"),
        ("select date '10000-01-01' as a", "a\n10000-01-01\n"),
    ],
)
def test_statement_that_returns_rows_is_accepted(run_sql, query, expected):
    assert run_sql(query) == (expected, "")


def test_a_result_without_columns_keeps_its_rows(run_sql):
    assert json.loads(run_sql("select from generate_series(1, 2)", "json")[0]) == [{}, {}]


@pytest.mark.parametrize("query", ["select 1; select 2", "select 1) to stdout; copy (select 2"])
def test_a_second_statement_is_rejected(run_sql, query):
    assert run_sql(query, exit_code=1)[0] == ""


@pytest.mark.parametrize(
    ("expression", "expected_csv", "expected_json"),
    [
        ("-5::bigint", "-5", -5),
        ("-1::float8", "-1.0", -1.0),
        ("null::integer", "", None),
        ("true", "true", True),
        ("timestamptz '2025-01-01 10:00+01'", "2025-01-01T09:00:00+00:00", "2025-01-01T09:00:00+00:00"),
        ("array[-1, null]", "[-1, null]", [-1, None]),
        ("'\"=1\"'::jsonb", "'=1", "=1"),
        ("'NaN'::float", "nan", "NaN"),
        (r"'\x3d31'::bytea", "'=1", "=1"),
        ("'=1'::name", "'=1", "=1"),
        (r"e'a\r=1'", "a\r=1", "a\r=1"),
        (r"e'\n=1'", "'\n=1", "\n=1"),
        (r"'\N'", r"\N", r"\N"),
    ],
)
def test_value_is_formatted_by_its_type(run_sql, expression, expected_csv, expected_json):
    query = f'select {expression} as "100%"'
    assert list(csv.reader(io.StringIO(run_sql(query)[0], newline=""))) == [["100%"], [expected_csv]]
    assert json.loads(run_sql(query, "json")[0]) == [{"100%": expected_json}]


@settings(max_examples=15)
@given(st.lists(st.text("\\N\b\f\n\r\t\v\x01\x85\u2028é;"), min_size=1))
def test_any_text_is_returned_unchanged(run_sql, texts):
    rows = ", ".join(f"($text${text}$text$)" for text in texts)
    assert json.loads(run_sql(f"values {rows}", "json")[0]) == [{"column1": text} for text in texts]


def test_a_result_of_several_batches_is_complete_and_ordered(run_sql):
    query = "select number, repeat('é', 500) as text from generate_series(1, 3000) as number order by 1 desc"
    expected_rows = [[str(number), "é" * 500] for number in range(3000, 0, -1)]
    assert list(csv.reader(io.StringIO(run_sql(query)[0]))) == [["number", "text"], *expected_rows]
    assert [line.split() for line in run_sql(query, "table")[0].splitlines()[2:]] == expected_rows
    assert [
        [str(row["number"]), row["text"]] for row in json.loads(run_sql(query, "json")[0])
    ] == expected_rows


@pytest.mark.parametrize("output_format", ["csv", "json", "table"])
def test_an_error_after_the_first_rows_exits_with_1(run_sql, output_format):
    query = "select repeat('x', 1000), 1 / (3000 - number) from generate_series(1, 3000) as number"
    stdout, stderr = run_sql(query, output_format, exit_code=1)
    assert "x" * 1000 in stdout
    assert stderr == "Error: PostgreSQL rejected the query: division by zero\n"


@pytest.mark.parametrize("output_format", ["csv", "json", "table"])
def test_an_endless_result_is_streamed_until_the_pipe_closes(warehouse, output_format):
    command = warehouse.build_command("sql", ENDLESS_QUERY, "--format", output_format)
    with subprocess.Popen(
        command, env=warehouse.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert b"number" in process.stdout.read(20)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)

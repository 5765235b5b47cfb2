"""Run a card's query."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import psycopg2
from psycopg2 import errors

from dashboards.models import VARIABLE_PATTERN, Card, FilterValue, find_variables
from stroomlijn.core.csv_escaping import CsvWriter
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE
from warehouse.db.connection import Connection

# Metabase truncates a native query's result at this row count, so every card must return fewer.
ROW_LIMIT = 2000
TOO_MANY_ROWS_MESSAGE = f"The query returns {ROW_LIMIT:,} rows or more. Aggregate or filter them."
_SESSION_SETUP_SQL = f"""
    set default_transaction_read_only = on; set statement_timeout = '10s'; set jit = off;
    set time zone '{LOCAL_TIMEZONE}'
"""


class CardError(StroomlijnError):
    """An error that affects one card only."""


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    # PostgreSQL's error message if the query needs a relation that has not been built.
    missing_relation_error: str = ""

    def get_column(self, column_name: str) -> list[Any]:
        index = self.columns.index(column_name)
        return [row[index] for row in self.rows]

    def drop_null_rows(self, column_name: str) -> QueryResult:
        """Return a copy with only the rows in which `column_name` is not null."""
        index = self.columns.index(column_name)
        return QueryResult(self.columns, [row for row in self.rows if row[index] is not None])

    def to_csv(self) -> str:
        buffer = io.StringIO()
        # Spreadsheets parse a timestamp only if a space separates its date and time.
        CsvWriter(buffer, self.columns).write_rows(
            [str(cell) if isinstance(cell, datetime) else cell for cell in row] for row in self.rows
        )
        return buffer.getvalue()


class QueryRunner:
    """Runs read-only queries in autocommit mode, so that its locks never block a batch for long."""

    def __init__(self, connection: Connection) -> None:
        connection.autocommit = True
        self._cursor = connection.cursor()
        self._cursor.execute(_SESSION_SETUP_SQL)

    def run_query(self, sql: str, filter_values: Mapping[str, FilterValue] | None = None) -> QueryResult:
        """Run `sql` with `filter_values` bound to its variables. Timestamps are returned as naive local time.

        Return an empty result if a relation does not exist. Raise CardError on any other failure.
        """
        # Server-side binding keeps a viewer's text a value, wherever the variable is in the query.
        parameters = {name: (filter_values or {})[name] for name in find_variables(sql)}
        body = VARIABLE_PATTERN.sub(lambda match: f"${list(parameters).index(match[1]) + 1}", sql)
        types = ", ".join(map(_get_sql_type, parameters.values())) or "text"
        try:
            self._cursor.execute(
                f"deallocate all; prepare card ({types}) as "
                f"select * from (\n{body}\n) as card limit {ROW_LIMIT}"
            )
            self._cursor.execute("execute card %s", [tuple(parameters.values()) or (None,)])
        except (errors.UndefinedTable, errors.InvalidSchemaName) as error:
            return QueryResult([], [], error.diag.message_primary or "")
        except (psycopg2.Error, ValueError) as error:
            raise CardError(f"The query failed: {str(error).strip().splitlines()[0]}.") from None
        if self._cursor.rowcount >= ROW_LIMIT:
            raise CardError(TOO_MANY_ROWS_MESSAGE)
        rows = [tuple(map(_to_local_time, row)) for row in self._cursor]
        return QueryResult([column.name for column in self._cursor.description or ()], rows)

    def run_card_query(self, card: Card, filter_values: Mapping[str, FilterValue]) -> QueryResult:
        """Run `card.query` and validate its columns. Return no rows if `card.value` is always null."""
        result = self.run_query(card.query, filter_values)
        if result.columns:
            validate_columns(card, result.columns)
        if result.rows and card.type != "table" and not result.drop_null_rows(card.value).rows:
            return QueryResult(result.columns, [])
        return result

    def fetch_card_title(self, card: Card) -> str:
        caveats = self.run_query(card.caveat).rows if card.caveat else []
        return f"{card.title} ({caveats[0][0]})" if caveats else card.title


def validate_columns(card: Card, columns: list[str]) -> None:
    if missing_columns := [name for name in card.required_columns if name not in columns]:
        raise CardError(f"The query returns no column {missing_columns[0]}, only {', '.join(columns)}.")


def _get_sql_type(value: FilterValue) -> str:
    if isinstance(value, str):
        return "text"
    if isinstance(value, date):
        return "date"
    return "integer" if isinstance(value, int) else "numeric"


def _to_local_time(value: Any) -> Any:
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(ZoneInfo(LOCAL_TIMEZONE)).replace(tzinfo=None)
    return value

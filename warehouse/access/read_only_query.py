"""Run a user's query so that it cannot write, regardless of the login's privileges."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

import psycopg2
from psycopg2 import errors
from psycopg2.extensions import DECIMAL, FLOAT, INTEGER, LONGINTEGER

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.db.connection import Cursor, open_connection
from warehouse.db.text_copy import BatchCallback, ValueFormatter, copy_formatted_rows

# Opening a cursor executes nothing, and PostgreSQL allows it only for a single statement that returns rows.
# A second statement could otherwise end the read-only transaction.
_VALIDATE_QUERY_SQL = """
    select set_config('stroomlijn.query', %s, true);
    do $$
    declare probe refcursor;
    begin
        open probe for execute current_setting('stroomlijn.query');
        close probe;
    end
    $$
"""
_NUMBER_TYPE_IDS = frozenset((*INTEGER.values, *LONGINTEGER.values, *FLOAT.values, *DECIMAL.values))


class ReadOnlyQuery:
    """The columns and rows of `query`, which must be a single statement that returns rows."""

    def __init__(self, cursor: Cursor, query: str) -> None:
        self._cursor = cursor
        self._subquery = _describe_as_subquery(cursor, query)
        if self._subquery is None:
            # SHOW and EXPLAIN cannot be copied, and their results are small.
            cursor.execute(query)
        columns = cursor.description or ()
        self._type_ids = [column.type_code for column in columns]
        self.column_names = [column.name for column in columns]
        self.is_numeric_column = [type_id in _NUMBER_TYPE_IDS for type_id in self._type_ids]

    def stream_rows(self, format_value: ValueFormatter, on_batch: BatchCallback) -> None:
        """Pass the rows to `on_batch` in one or more batches, with cells formatted by `format_value`."""
        if self._subquery is None:
            on_batch([tuple(map(format_value, row)) for row in self._cursor])
        else:
            copy_formatted_rows(self._cursor, self._subquery, self._type_ids, format_value, on_batch)


@contextmanager
def open_read_only_query(settings: Settings, query: str) -> Iterator[ReadOnlyQuery]:
    """Yield `query`, validated. Raises StroomlijnError if it would write, or fails at any row.

    The transaction is never committed, because even a read-only one can write large objects.
    """
    with closing(open_connection(settings, "operator")) as connection:
        connection.readonly = True
        cursor = connection.cursor()
        try:
            cursor.execute(_VALIDATE_QUERY_SQL, [query])
            yield ReadOnlyQuery(cursor, query)
        except errors.InvalidCursorDefinition:
            raise StroomlijnError(
                "`stroomlijn sql` is read-only: the query must be a single statement that returns rows."
            ) from None
        except psycopg2.Error as error:
            cause = re.split(r"\n(?:QUERY|CONTEXT): ", str(error))[0].strip()
            raise StroomlijnError(f"PostgreSQL rejected the query: {cause}") from None


def _describe_as_subquery(cursor: Cursor, statement: str) -> str | None:
    """Return `statement` without terminating semicolons, and set `cursor.description`. No row is computed.

    Return None if `statement` cannot be a subquery. PostgreSQL's parser locates the semicolons: within
    parentheses, each one outside a literal or comment is a syntax error.
    """
    prefix = "select * from (\n"
    cursor.execute("savepoint description")
    while True:
        try:
            cursor.execute(f"{prefix}{statement}\n) as query limit 0")
        except errors.SyntaxError as error:
            cursor.execute("rollback to savepoint description")
            index = int(error.diag.statement_position or 0) - 1 - len(prefix)
            if index < 0 or not statement.startswith(";", index):
                return None
            statement = f"{statement[:index]} {statement[index + 1 :]}"
        else:
            return statement

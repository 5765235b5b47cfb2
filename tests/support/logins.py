"""Helpers that test the privileges of a PostgreSQL login."""

import json
from contextlib import closing

import psycopg2

DENIED = "denied"


def execute_as_user(connection_parameters, statement):
    """Execute `statement` with `connection_parameters` and roll back. Return its rows, or DENIED.

    The transaction is read-write, because any client can override a role's read-only default.
    """
    with closing(psycopg2.connect(**connection_parameters)) as connection, connection.cursor() as cursor:
        cursor.execute("set transaction read write; set time zone 'UTC'")
        try:
            cursor.execute(statement)
        except psycopg2.errors.InsufficientPrivilege:
            return DENIED
        return cursor.fetchall() if cursor.description else []


def add_user(platform, *arguments):
    """Run `users add` with `arguments`, and return the new user's connection parameters."""
    return parse_connection_parameters(platform.run_command("users", "add", *arguments, "--json"))


def parse_connection_parameters(completed_process):
    return {"dsn": json.loads(completed_process.stdout)["url"]}


def list_relations(platform, column_name=None):
    """Return the sorted names of all tables and views, or of those that have the column `column_name`."""
    rows = platform.fetch_rows(
        """
        select oid::regclass::text from pg_class
        where relkind in ('r', 'p', 'v', 'm') and relpersistence != 't'
            and relnamespace::regnamespace::text not in ('pg_catalog', 'information_schema')
            and (%(column)s is null or oid in (select attrelid from pg_attribute where attname = %(column)s))
        """,
        {"column": column_name},
    )
    return sorted(name for (name,) in rows)

"""Synchronise the warehouse's views and SQL functions with their source files.

A source file holds `create or replace` statements that each start in the first column. Replacing preserves
an object's owner, grants and dependent views. A change that PostgreSQL cannot apply that way, such as a
removed column or a renamed parameter, also needs a migration that drops the object.
"""

import hashlib
import re
import sys
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from psycopg2 import errors

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.metering.simulated_meters import SIMULATED_METER_ID_PREFIX
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE, MIN_PUBLISHED_CONNECTION_COUNT
from warehouse.db.connection import Cursor
from warehouse.db.locks import AdvisoryLock

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# In dependency order.
SOURCE_PATHS = tuple(
    _PACKAGE_DIRECTORY / relative_path
    for relative_path in (
        "db/definitions/local_time.sql",
        "db/definitions/stream_offsets.sql",
        "db/definitions/readings.sql",
        "db/definitions/meter_registry.sql",
        "db/definitions/live_power.sql",
        "db/definitions/cbs.sql",
        "db/definitions/area_totals.sql",
        "db/definitions/quality_checks.sql",
        "db/definitions/roles.sql",
        "db/definitions/row_security.sql",
        "db/definitions/privileges.sql",
        "db/definitions/audit_log.sql",
        "erasure/forget_meter.sql",
    )
)
# The values of the `{{ name }}` placeholders. .sqlfluff declares the same names.
_PLACEHOLDER_VALUES = {
    "local_timezone": LOCAL_TIMEZONE,
    "min_connection_count": str(MIN_PUBLISHED_CONNECTION_COUNT),
    "simulated_meter_id_prefix": SIMULATED_METER_ID_PREFIX,
    **{f"{lock.name.lower()}_lock_key": lock.key_sql for lock in AdvisoryLock},
}
_PLACEHOLDER_PATTERN = re.compile(r"\{\{ (\w+) \}\}")
_STATEMENT_PATTERN = re.compile(
    r"^create or replace (?:view|function) ([\w.]+).*?(?=^create or replace |\Z)", re.MULTILINE | re.DOTALL
)
_TOP_LEVEL_COMMENT_PATTERN = re.compile(r"^--.*\n", re.MULTILINE)
# Reads the catalog directly, because pg_get_viewdef locks the view and the relations that it reads.
_CATALOG_CHECKSUMS_SQL = """
    select name, encode(sha256(convert_to(string_agg(entry, '' order by entry), 'utf8')), 'hex')
    from (
        select
            relnamespace::regnamespace || '.' || relname,
            concat(
                ev_action, reloptions,
                array(select attname from pg_attribute where attrelid = pg_class.oid order by attnum)
            )
        from pg_class join pg_rewrite on ev_class = pg_class.oid
        where relkind = 'v'
        union all
        select
            pronamespace::regnamespace || '.' || proname,
            (to_jsonb(pg_proc) - '{oid,proowner,proacl}'::text[])::text
        from pg_proc
    ) as objects (name, entry)
    where name = any(%s)
    group by name
"""
# Well below PostgreSQL's default deadlock_timeout of 1 s, so that this side of a lock cycle yields first.
_LOCK_TIMEOUT_MS = 100
_RETRY_INTERVAL_SECONDS = 0.5


@dataclass(frozen=True)
class Definition:
    """The `create or replace` statement of one view or function, whose `name` includes its schema."""

    name: str
    statement: str

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.statement.encode()).hexdigest()


def load_definitions() -> list[Definition]:
    """Return the definitions in `SOURCE_PATHS`, in dependency order, with placeholders substituted."""
    source = _TOP_LEVEL_COMMENT_PATTERN.sub("", "\n".join(path.read_text() for path in SOURCE_PATHS))
    source = _PLACEHOLDER_PATTERN.sub(lambda match: _PLACEHOLDER_VALUES[match[1]], source)
    return [Definition(match[1], match[0].strip()) for match in _STATEMENT_PATTERN.finditer(source)]


def sync_definitions(cursor: Cursor) -> None:
    """Apply each definition that is missing, or has changed in its source file or in the database.

    Runs in the transaction of `cursor`, and locks no view or user table if nothing has changed. Raises
    StroomlijnError if an existing object is incompatible with its definition.
    """
    cursor.execute("set local search_path = pg_catalog")
    definitions = load_definitions()
    catalog_checksums = _fetch_catalog_checksums(cursor, definitions)
    cursor.execute("select name, source_checksum, catalog_checksum from ops.definitions")
    applied = set(cursor.fetchall())
    outdated = [
        definition
        for definition in definitions
        if (definition.name, definition.checksum, catalog_checksums.get(definition.name)) not in applied
    ]
    if not outdated:
        return
    _apply_with_retries(cursor, outdated)
    catalog_checksums = _fetch_catalog_checksums(cursor, definitions)
    cursor.execute("delete from ops.definitions")
    cursor.executemany(
        "insert into ops.definitions (name, source_checksum, catalog_checksum) values (%s, %s, %s)",
        [
            (definition.name, definition.checksum, catalog_checksums[definition.name])
            for definition in definitions
        ],
    )


def _fetch_catalog_checksums(cursor: Cursor, definitions: list[Definition]) -> dict[str, str]:
    cursor.execute(_CATALOG_CHECKSUMS_SQL, [[definition.name for definition in definitions]])
    return dict(cursor.fetchall())


def _apply_with_retries(cursor: Cursor, definitions: list[Definition]) -> None:
    """Apply `definitions`, retrying for as long as another session uses one of the views.

    Replacing a view takes an exclusive lock, and new readers queue behind a pending request for it. Each
    attempt therefore times out quickly and releases the locks that it has acquired.
    """
    cursor.execute("savepoint definitions")
    for attempt in count():
        cursor.execute("set local lock_timeout = %s", [_LOCK_TIMEOUT_MS])
        try:
            for definition in definitions:
                cursor.execute(definition.statement)
        except errors.LockNotAvailable, errors.DeadlockDetected:
            cursor.execute("rollback to savepoint definitions")
            if attempt == 1:
                print(f"Waiting for the sessions that use {definition.name}.", file=sys.stderr, flush=True)
            time.sleep(_RETRY_INTERVAL_SECONDS)
        except (
            errors.InvalidTableDefinition,
            errors.InvalidFunctionDefinition,
            errors.WrongObjectType,
        ) as error:
            raise StroomlijnError(
                f"{definition.name} cannot be replaced with its bundled definition "
                f"({error.diag.message_primary}). Drop it, then run `stroomlijn up`."
            ) from None
        else:
            cursor.execute("set local lock_timeout to default; release savepoint definitions")
            return

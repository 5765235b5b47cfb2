"""The PostgreSQL advisory locks and their acquisition order."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum

from stroomlijn.core.config import Settings
from warehouse.db.connection import Connection, fetch_value, open_connection


class AdvisoryLock(StrEnum):
    """The advisory locks, in acquisition order.

    A process that holds one may wait only for a later one. That applies across its sessions, where
    PostgreSQL cannot detect a deadlock. Each value is hashed into the lock's key, so it must never change.
    """

    # Serialises migrations of Airflow's metadata schema.
    AIRFLOW = "stroomlijn.airflow"
    # Serialises batches, maintenance, quality checks, erasure, backups and restores.
    BATCH = "stroomlijn.batch"
    # Held by a running job, with its id in `ops.runs` as second key. If it is free, the job was killed.
    RUN = "stroomlijn.run"
    # Serialises migration runs and changes to users, which both update roles.
    MIGRATE = "stroomlijn.migrate"
    # Protects settlement's work tables. Exclusive for the first model of an iteration and for erasure,
    # shared for the other models.
    ROUND = "stroomlijn.round"
    # Protects `raw.forgotten_meters`. Exclusive to add a row, shared while a worker writes a micro-batch.
    ERASURE = "stroomlijn.forget"
    # Serialises the creation of partitions of `raw.reading_blocks`.
    PARTITIONS = "stroomlijn.partitions"
    # Serialises updates of `ops.unknown_fields`, with the topic as second key.
    UNKNOWN_FIELDS = "stroomlijn.unknown_fields"
    # Serialises updates of the live area totals.
    LIVE = "stroomlijn.live"
    # Serialises grants on schemas between a migration run and dbt's threads.
    GRANTS = "stroomlijn.grants"

    @property
    def key_sql(self) -> str:
        """The SQL expression to pass to `pg_advisory_lock` and its variants."""
        return f"hashtext('{self}')"


@contextmanager
def acquire_batch_lock(settings: Settings) -> Iterator[Connection]:
    """Wait for the batch lock without a timeout, and yield the connection that holds it.

    The lock is released when that connection closes, including when the process is killed.
    """
    with closing(open_connection(settings, "dbt")) as connection:
        with connection, connection.cursor() as cursor:
            if not fetch_value(cursor, f"select pg_try_advisory_lock({AdvisoryLock.BATCH.key_sql})"):
                print("Waiting for the running batch or maintenance job.", file=sys.stderr, flush=True)
                cursor.execute("set local statement_timeout = 0; set local lock_timeout = 0")
                cursor.execute(f"select pg_advisory_lock({AdvisoryLock.BATCH.key_sql})")
        yield connection

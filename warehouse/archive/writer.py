"""Move settled raw rows that are past retention into the archive."""

import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta

from psycopg2.errors import DeadlockDetected, LockNotAvailable
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_random

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.metering.thresholds import THRESHOLDS
from warehouse.archive import manifest, parquet
from warehouse.archive.manifest import READINGS_TABLE, USAGE_TABLE, ArchivedTable
from warehouse.db.connection import Connection, Cursor, fetch_value, open_connection

_WEEK = timedelta(days=7)
_IS_PENDING_SQL = "load_id in (select pending.load_id from raw.pending_loads as pending)"
_HAS_UNSETTLED_ROWS_QUERY = f"""
select exists (
    select from {{table}} where load_id >= (select min(load_id) from raw.pending_loads) and {_IS_PENDING_SQL}
)
"""
# A worker that restarts reads the loads after its checkpoint again.
_HAS_UNCHECKPOINTED_ROWS_QUERY = """
select exists (
    select from {table}
    where load_id > (
        select min(checkpoint_load_id) from live.meter_state where last_load_id > checkpoint_load_id
    )
)
"""
_CHECKPOINT_TIMEOUT_SECONDS = 90
_retry_on_lock_error = Retrying(
    retry=retry_if_exception_type((LockNotAvailable, DeadlockDetected)),
    stop=stop_after_attempt(10),
    wait=wait_random(0.2, 2),
    retry_error_callback=lambda _: False,
)


@dataclass(frozen=True)
class ArchiveFile:
    """A verified temporary file. The fields are columns of ops.archive_files."""

    source: str
    first_at: datetime
    last_at: datetime
    path: str
    row_count: int
    size_bytes: int
    sha256: str


def archive_raw_rows(
    settings: Settings, on_progress: Callable[[str], None] = lambda _: None
) -> dict[str, int]:
    """Archive the rows that are past retention, and return counts. The caller holds the batch lock.

    A week that is unsettled, or that receives a reading while it is copied, is deferred to the next run.
    """
    counts = Counter(files=0, rows=0, bytes=0, deferred_weeks=0)

    def count_file(archive_file: ArchiveFile | None) -> None:
        if archive_file:
            counts.update(files=1, rows=archive_file.row_count, bytes=archive_file.size_bytes)

    with closing(open_connection(settings)) as connection, connection.cursor() as cursor:
        with connection:
            manifest.resolve_temporary_files(settings, cursor)
            horizon = _fetch_horizon(cursor, settings)
            partitions = _list_partitions_before(cursor, horizon)
        deadline = time.monotonic() + _CHECKPOINT_TIMEOUT_SECONDS
        for table, week_start in partitions.items():
            on_progress(table)
            _wait_for_checkpoint(cursor, table, deadline)
            with connection:
                cursor.execute("set transaction isolation level repeatable read")
                if any(
                    fetch_value(cursor, query.format(table=table))
                    for query in (_HAS_UNSETTLED_ROWS_QUERY, _HAS_UNCHECKPOINTED_ROWS_QUERY)
                ):
                    counts.update(deferred_weeks=1)
                    continue
                archive_file = _write_temporary_file(
                    settings, cursor, READINGS_TABLE, f"raw.meter_readings where week_at = '{week_start}'"
                )
            if _retry_on_lock_error(_drop_partition, connection, table, archive_file):
                count_file(archive_file)
            else:
                counts.update(deferred_weeks=1)
            with connection:
                manifest.resolve_temporary_files(settings, cursor)
        count_file(_archive_usage(settings, connection, horizon))
    return dict(counts)


def _fetch_horizon(cursor: Cursor, settings: Settings) -> datetime:
    """Return the Monday before which rows are past retention, the watermark and the live window."""
    days = max(settings.raw_retention_days, THRESHOLDS.live_window_days)
    return fetch_value(
        cursor,
        "select date_trunc('week', greatest('epoch', least(now() - %s, cut_at))) from raw.settlement_cut",
        [timedelta(days=days)],
    )


def _list_partitions_before(cursor: Cursor, horizon: datetime) -> dict[str, datetime]:
    """Map each reading partition that ends by `horizon` to the start of its week."""
    cursor.execute(
        "select relname from pg_inherits inner join pg_class on oid = inhrelid "
        "where inhparent = 'raw.reading_blocks'::regclass and relname ~ '^reading_blocks_[0-9]{8}$' "
        "order by relname"
    )
    week_starts = {name: datetime.strptime(name[-8:], "%Y%m%d").replace(tzinfo=UTC) for (name,) in cursor}
    return {
        f"raw.{name}": week_start for name, week_start in week_starts.items() if week_start + _WEEK <= horizon
    }


def _wait_for_checkpoint(cursor: Cursor, table: str, deadline: float) -> None:
    """Wait until `deadline` for a running worker to checkpoint the settled loads in `table`."""
    has_worker_query = "select max(updated_at) > now() - interval '10 seconds' from live.partition_power"
    while time.monotonic() < deadline:
        with cursor.connection:
            if (
                not fetch_value(cursor, has_worker_query)
                or not fetch_value(cursor, _HAS_UNCHECKPOINTED_ROWS_QUERY.format(table=table))
                or fetch_value(cursor, _HAS_UNSETTLED_ROWS_QUERY.format(table=table))
            ):
                return
        time.sleep(1)


def _write_temporary_file(
    settings: Settings, cursor: Cursor, source: ArchivedTable, from_clause: str
) -> ArchiveFile | None:
    """Write the rows of `from_clause`, if any, to a temporary file. Requires repeatable read isolation."""
    cursor.execute(f"select min({source.start_column}), max({source.end_column}) from {from_clause}")
    [(first_at, last_at)] = cursor.fetchall()
    if first_at is None:
        return None
    # The random suffix gives late rows a separate file for the same week.
    week_start = first_at - timedelta(first_at.weekday())
    relative_path = f"{source.name}/{week_start:%Y-%m-%d}_{secrets.token_hex(4)}.parquet"
    temporary_path = manifest.get_temporary_path(manifest.get_archive_directory(settings) / relative_path)
    schema = parquet.fetch_table_schema(cursor, f"raw.reloaded_{source.name}")
    query = (
        f"select {', '.join(schema.names)} from {from_clause} "
        f"order by meter_id, {source.start_column}, load_id"
    )
    try:
        manifest.get_archive_directory(settings).mkdir(mode=0o700, exist_ok=True)
        temporary_path.parent.mkdir(mode=0o700, exist_ok=True)
        with parquet.open_record_batch_stream(cursor, query, schema) as batches:
            totals = parquet.write_verified_file(temporary_path, schema, batches)
        for parent in temporary_path.parents[:3]:
            manifest.sync_directory(parent)
    except OSError as error:
        raise StroomlijnError(
            f"The archive cannot be written ({error}), so no raw rows were deleted. Free disk space, "
            "or check STROOMLIJN_ARCHIVE_DIR."
        ) from None
    if totals != parquet.query_control_totals(cursor, from_clause, schema):
        raise StroomlijnError(
            f"{temporary_path} differs from raw, so no raw rows were deleted. Check the disk."
        )
    return ArchiveFile(
        source.name,
        first_at,
        last_at,
        relative_path,
        totals[0],
        temporary_path.stat().st_size,
        parquet.compute_sha256(temporary_path),
    )


def _drop_partition(connection: Connection, table: str, archive_file: ArchiveFile | None) -> bool:
    """Drop `table` and add `archive_file` to the manifest. Return False if `table` has gained rows."""
    with connection, connection.cursor() as cursor:
        # Dropping locks all of raw.reading_blocks, and the stream would queue behind a long wait for that.
        cursor.execute("set local lock_timeout = '500ms'")
        cursor.execute(f"lock table {table} in share mode")
        if fetch_value(cursor, f"select sum(readings) from {table}") != (
            archive_file and archive_file.row_count
        ):
            return False
        _add_to_manifest(cursor, archive_file)
        cursor.execute(f"drop table {table}")
    return True


def _archive_usage(settings: Settings, connection: Connection, horizon: datetime) -> ArchiveFile | None:
    """Archive usage before `horizon`, except edits. It is copied and deleted in one snapshot."""
    from_clause = (
        f"raw.meter_usage where ends_at <= '{horizon}' and edited_by is null and not {_IS_PENDING_SQL}"
    )
    with connection.cursor() as cursor:
        with connection:
            cursor.execute("set transaction isolation level repeatable read")
            if not (archive_file := _write_temporary_file(settings, cursor, USAGE_TABLE, from_clause)):
                return None
            _add_to_manifest(cursor, archive_file)
            cursor.execute(f"delete from {from_clause}")
        connection.autocommit = True
        manifest.resolve_temporary_files(settings, cursor)
        cursor.execute("vacuum (analyze) raw.meter_usage")
    return archive_file


def _add_to_manifest(cursor: Cursor, archive_file: ArchiveFile | None) -> None:
    if archive_file:
        cursor.execute(
            """
            insert into ops.archive_files
                (source, week_starts_at, first_at, last_at, path, row_count, size_bytes, sha256)
            values (
                %(source)s, date_trunc('week', %(first_at)s), %(first_at)s, %(last_at)s,
                %(path)s, %(row_count)s, %(size_bytes)s, %(sha256)s
            )
            """,
            asdict(archive_file),
        )

"""Load archived rows into raw.reloaded_* for the duration of a batch."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import polars as pl

from stroomlijn.core.config import Settings
from warehouse.archive import manifest, parquet
from warehouse.db.connection import Cursor, fetch_value, open_transaction
from warehouse.db.csv_copy import copy_frame


@contextmanager
def reload_archived_rows(
    settings: Settings, start: datetime, end: datetime, meter_ids: Iterable[str] | None = None
) -> Iterator[int]:
    """Load the archived rows of `meter_ids` (None for all) that overlap [`start`, `end`); yield their count.

    The caller holds the batch lock. A missing or damaged file raises, since settling without it would
    truncate history.
    """
    sorted_meter_ids = None if meter_ids is None else sorted(meter_ids)
    start, end = start.astimezone(UTC), end.astimezone(UTC)
    row_count = 0
    with open_transaction(settings, "dbt") as cursor:
        truncate_reload_tables(cursor)
        manifest.resolve_temporary_files(settings, cursor)
        cursor.execute(
            "select source, path, size_bytes from ops.archive_files where last_at >= %s and first_at < %s "
            "order by first_at, id",
            [start, end],
        )
        for name, path, size_bytes in cursor.fetchall():
            source = manifest.ARCHIVED_TABLES[name]
            predicate = (pl.col(source.end_column) >= start) & (pl.col(source.start_column) < end)
            if sorted_meter_ids is not None:
                predicate &= pl.col("meter_id").is_in(sorted_meter_ids)
            for batch in parquet.read_record_batches(
                manifest.resolve_archive_path(settings, path, size_bytes), sorted_meter_ids
            ):
                if (rows := pl.DataFrame(batch).filter(predicate)).height:
                    copy_frame(cursor, f"raw.reloaded_{name}", rows)
                    row_count += rows.height
        if row_count:
            cursor.execute("select raw.analyze_reloaded()")
    try:
        yield row_count
    finally:
        with open_transaction(settings, "dbt") as cursor:
            truncate_reload_tables(cursor)


def truncate_reload_tables(cursor: Cursor) -> None:
    """Truncate raw.reloaded_*, which may also hold rows from a killed batch."""
    for table in (f"raw.reloaded_{name}" for name in manifest.ARCHIVED_TABLES):
        if fetch_value(cursor, f"select exists (select from {table})"):
            cursor.execute(f"truncate {table}")

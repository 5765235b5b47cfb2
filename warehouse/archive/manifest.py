"""The archive directory and its manifest, ops.archive_files. Changing either requires the batch lock.

A file is written under a temporary name (`*.draft`), added to the manifest, then renamed. So `*.parquet`
never includes a row that is still in raw, and `resolve_temporary_files` can recover from a crash.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.archive import parquet
from warehouse.db.connection import Cursor, fetch_value


@dataclass(frozen=True)
class ArchivedTable:
    """An archived table of `raw`, and the columns that bound each row's time range."""

    name: str
    start_column: str
    end_column: str


READINGS_TABLE = ArchivedTable("meter_readings", "read_at", "read_at")
USAGE_TABLE = ArchivedTable("meter_usage", "starts_at", "ends_at")
ARCHIVED_TABLES = {source.name: source for source in (READINGS_TABLE, USAGE_TABLE)}


def get_archive_directory(settings: Settings) -> Path:
    return settings.home / (settings.archive_dir or Path("archive")).expanduser()


def get_temporary_path(path: Path) -> Path:
    return path.with_suffix(".draft")


def is_file_intact(path: Path, expected_size_bytes: int, expected_sha256: str | None = None) -> bool:
    return (
        path.is_file()
        and path.stat().st_size == expected_size_bytes
        and (not expected_sha256 or parquet.compute_sha256(path) == expected_sha256)
    )


def resolve_archive_path(settings: Settings, relative_path: str, expected_size_bytes: int) -> Path:
    """Return the absolute path of `relative_path`. Raise unless the file has `expected_size_bytes`."""
    path = get_archive_directory(settings) / relative_path
    if not is_file_intact(path, expected_size_bytes):
        state = f"has {path.stat().st_size} bytes" if path.is_file() else "is missing"
        raise StroomlijnError(
            f"Archive file {path} {state}, expected {expected_size_bytes} bytes. Restore it from a backup, "
            "or check STROOMLIJN_ARCHIVE_DIR."
        )
    return path


def resolve_temporary_files(settings: Settings, cursor: Cursor) -> None:
    """Rename the temporary files that the manifest lists, and delete the other temporary files."""
    for temporary_path in [
        temporary_path
        for source in ARCHIVED_TABLES
        for temporary_path in get_archive_directory(settings).glob(f"{source}/*.draft")
    ]:
        path = temporary_path.with_suffix(".parquet")
        relative_path = path.relative_to(get_archive_directory(settings)).as_posix()
        expected_sha256 = fetch_value(
            cursor, "select sha256 from ops.archive_files where path = %s", [relative_path]
        )
        if expected_sha256 and (
            not path.exists() or expected_sha256 == parquet.compute_sha256(temporary_path)
        ):
            temporary_path.replace(path)
        else:
            temporary_path.unlink()
        sync_directory(path.parent)


def sync_directory(directory: Path) -> None:
    """Make the entries of `directory` durable with fsync."""
    descriptor = os.open(directory, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)

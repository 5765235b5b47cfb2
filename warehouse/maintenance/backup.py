"""Backup and restore. A backup is a directory with the database dump, archive and user-defined files."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from psycopg2 import sql
from psycopg2.extensions import make_dsn

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.core.instance_directory import write_private_file
from warehouse.access import audit_log
from warehouse.archive import manifest, parquet
from warehouse.db.connection import Cursor, fetch_value, get_connection_parameters, open_transaction
from warehouse.db.locks import acquire_batch_lock
from warehouse.db.migrate import migrate_database
from warehouse.db.schemas import ALL_SCHEMAS
from warehouse.monitoring.job_runs import record_job_run

# Finds pg_dump, pg_restore or psql.
ExecutableFinder = Callable[[str], Path]

_DUMP_FILE_NAME, _MANIFEST_FILE_NAME = "warehouse.dump", "backup.json"
_USER_DIRECTORIES = [
    f"dbt/{name}" for name in ("analyses", "macros", "models", "seeds", "snapshots", "tests")
]
_USER_DIRECTORIES += ["airflow/dags", "dashboards", "layouts", "simulator"]
_DATA_TABLES = ("meter_readings", "meter_usage", "meter_registrations", "cbs_releases")


def create_backup(
    settings: Settings, output_directory: Path, find_executable: ExecutableFinder
) -> dict[str, int]:
    """Write a backup to `output_directory`, under the batch lock so that archive and dump are consistent."""
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise StroomlijnError(
            f"{output_directory} already exists and is not an empty directory. Specify a new directory."
        )
    with acquire_batch_lock(settings), record_job_run(settings, "backup") as run:
        with open_transaction(settings) as cursor:
            manifest.resolve_temporary_files(settings, cursor)
            archive_digests, schemas = _fetch_archive_digests(cursor), _list_schemas(cursor, settings)
            revision = fetch_value(cursor, "select version_num from stroomlijn_version")
        try:
            output_directory.mkdir(parents=True, exist_ok=True)
            output_directory.chmod(0o700)
            options = ["--format=custom", "--compress=1", "--exclude-table-data=access.logins"]
            options += [
                f"--file={output_directory / _DUMP_FILE_NAME}",
                *(f'--schema="{name}"' for name in schemas),
            ]
            _wait_for_client(_start_client(settings, find_executable("pg_dump"), options))
            for name, digest in archive_digests.items():
                _copy_verified_file(
                    manifest.get_archive_directory(settings) / name,
                    output_directory / "archive" / name,
                    digest,
                )
            _copy_user_files(settings.home, output_directory / "home", [*_USER_DIRECTORIES, "settings.env"])
            backup_manifest = {
                "made_at": datetime.now(UTC).isoformat(),
                "revision": revision,
                "schemas": schemas,
            }
            backup_manifest |= {
                "dump_sha256": parquet.compute_sha256(output_directory / _DUMP_FILE_NAME),
                "archive": archive_digests,
            }
            # Written last, so that an interrupted backup is recognisable as incomplete.
            write_private_file(
                output_directory / _MANIFEST_FILE_NAME, json.dumps(backup_manifest, indent=2) + "\n"
            )
        except OSError as error:
            raise StroomlijnError(f"The backup cannot be written: {error}.") from None
        size_bytes = sum(file.stat().st_size for file in output_directory.rglob("*") if file.is_file())
        run.counts = {"archive_files": len(archive_digests), "bytes": size_bytes}
    return run.counts


def restore_backup(
    settings: Settings,
    backup_directory: Path,
    find_executable: ExecutableFinder,
    should_replace: bool = False,
) -> None:
    """Restore `backup_directory` in one transaction. Later erasure requests are retained, as pending."""
    backup_manifest = _read_manifest(backup_directory)
    with acquire_batch_lock(settings):
        with open_transaction(settings) as cursor:
            _require_idle_warehouse(cursor, should_replace)
            manifest.resolve_temporary_files(settings, cursor)
            replaced_files, epilogue_sql = _fetch_archive_digests(cursor), _build_erasure_list_sql(cursor)
            schemas = {*_list_schemas(cursor, settings), *backup_manifest["schemas"]}
            drop_statement = sql.SQL("drop schema if exists {} cascade;").format(
                sql.SQL(", ").join(map(sql.Identifier, schemas))
            )
            prologue_sql = drop_statement.as_string(cursor).encode() + cursor.mogrify(
                "update stroomlijn_version set version_num = %s;", [backup_manifest["revision"]]
            )
        try:
            for name, digest in backup_manifest["archive"].items():
                _copy_verified_file(
                    backup_directory / "archive" / name,
                    manifest.get_temporary_path(manifest.get_archive_directory(settings) / name),
                    digest,
                )
            _copy_user_files(backup_directory / "home", settings.home, _USER_DIRECTORIES)
        except OSError as error:
            raise StroomlijnError(f"The backup cannot be restored: {error}.") from None
        _load_dump(settings, backup_directory / _DUMP_FILE_NAME, find_executable, prologue_sql, epilogue_sql)
        migrate_database(settings)
        with open_transaction(settings) as cursor:
            manifest.resolve_temporary_files(settings, cursor)
            for name in replaced_files.keys() - backup_manifest["archive"].keys():
                (manifest.get_archive_directory(settings) / name).unlink(missing_ok=True)
            cursor.execute(
                "update ops.runs set status = 'succeeded', finished_at = %s "
                "where job = 'backup' and status = 'running'; analyze",
                [backup_manifest["made_at"]],
            )
            audit_log.record_audit_event(
                cursor, "restore", str(backup_directory), f"made at {backup_manifest['made_at']}"
            )


def _list_schemas(cursor: Cursor, settings: Settings) -> list[str]:
    """List Stroomlijn's schemas and those of user-defined dbt models, but no others in the database."""
    cursor.execute(
        "select nspname from pg_namespace where nspname = any(%s) "
        "or (pg_get_userbyid(nspowner) = %s and pg_get_userbyid(nspowner) <> current_user) order by nspname",
        [list(ALL_SCHEMAS), get_connection_parameters(settings, "dbt").get("user")],
    )
    return [name for (name,) in cursor.fetchall()]


def _fetch_archive_digests(cursor: Cursor) -> dict[str, str]:
    cursor.execute("select path, sha256 from ops.archive_files order by id")
    return dict(cursor.fetchall())


def _build_erasure_list_sql(cursor: Cursor) -> bytes:
    """Return the statement that adds the current erasure requests to a restored raw.forgotten_meters."""
    cursor.execute("select array_agg(meter_id), array_agg(forgotten_at) from raw.forgotten_meters")
    return cursor.mogrify(
        """
        insert into raw.forgotten_meters (meter_id, forgotten_at)
        select * from unnest(%s::text[], %s::timestamptz[])
        except select meter_id, forgotten_at from raw.forgotten_meters;
        """,
        cursor.fetchone(),
    )


def _read_manifest(backup_directory: Path) -> dict[str, Any]:
    try:
        backup_manifest = json.loads((backup_directory / _MANIFEST_FILE_NAME).read_text())
        is_intact = (
            parquet.compute_sha256(backup_directory / _DUMP_FILE_NAME) == backup_manifest["dump_sha256"]
        )
    except (OSError, ValueError, KeyError) as error:
        raise StroomlijnError(
            f"{backup_directory} is not a complete backup ({error}). Specify another directory."
        ) from None
    if not is_intact:
        raise StroomlijnError(
            f"{backup_directory / _DUMP_FILE_NAME} is damaged (SHA-256 mismatch). Use another backup."
        )
    if not any(
        (Path(__file__).parents[1] / "migrations" / "versions").glob(f"{backup_manifest['revision']}_*.py")
    ):
        raise StroomlijnError(
            f"{backup_directory} was written by a newer Stroomlijn: upgrade this installation."
        )
    return backup_manifest


def _require_idle_warehouse(cursor: Cursor, should_replace: bool) -> None:
    has_worker_query = (
        "select exists (select from pg_stat_activity "
        "where datname = current_database() and application_name = 'stroomlijn-worker')"
    )
    if fetch_value(cursor, has_worker_query):
        raise StroomlijnError("A worker is writing to the warehouse: run `stroomlijn down --only stream`.")
    tables = [*(f"raw.{name}" for name in _DATA_TABLES), "ops.archive_files"]
    if not should_replace and any(
        fetch_value(cursor, f"select exists (select from {table})") for table in tables
    ):
        raise StroomlijnError(
            "The warehouse is not empty. Restore into a new STROOMLIJN_HOME, or pass --replace."
        )


def _load_dump(
    settings: Settings,
    dump_path: Path,
    find_executable: ExecutableFinder,
    prologue_sql: bytes,
    epilogue_sql: bytes,
) -> None:
    """Pipe `dump_path` into psql in one transaction, which commits only if pg_restore succeeds."""
    options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--output={os.devnull}"]
    psql = _start_client(settings, find_executable("psql"), options)
    assert psql.stdin
    psql.stdin.write(b"begin; set client_min_messages = error;" + prologue_sql + b"\n")
    pg_restore = subprocess.run(
        [find_executable("pg_restore"), "--no-owner", "--no-privileges", "--file=-", dump_path],
        stdout=psql.stdin,
        stderr=subprocess.PIPE,
        text=True,
    )
    _wait_for_client(psql, b"" if pg_restore.returncode else epilogue_sql + b"commit;\n")
    if pg_restore.returncode:
        raise StroomlijnError(f"pg_restore failed, and nothing was changed: {pg_restore.stderr.strip()}")


def _start_client(settings: Settings, executable: Path, options: list[str]) -> subprocess.Popen[bytes]:
    parameters = get_connection_parameters(settings)
    # Not among the arguments, which every user of the machine can see.
    password = {"PGPASSWORD": parameters.pop("password")} if "password" in parameters else {}
    command = [str(executable), "--no-password", f"--dbname={make_dsn(**parameters)}", *options]
    return subprocess.Popen(
        command, env=os.environ | password, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    )


def _wait_for_client(client: subprocess.Popen[bytes], last_input: bytes = b"") -> None:
    _, errors = client.communicate(last_input)
    if client.returncode:
        raise StroomlijnError(f"PostgreSQL's client failed: {errors.decode(errors='replace').strip()}")


def _copy_verified_file(source: Path, target: Path, digest: str) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.copy(source, target)
    with target.open("rb") as file:
        os.fsync(file.fileno())
    manifest.sync_directory(target.parent)
    if parquet.compute_sha256(target) != digest:
        raise StroomlijnError(f"{source} is damaged (SHA-256 mismatch). Restore it from an earlier backup.")


def _copy_user_files(source: Path, target: Path, names: list[str]) -> None:
    """Copy the files and directories `names` from `source` to `target`, without overwriting any file."""
    for file in (file for name in names for file in (source / name, *(source / name).rglob("*"))):
        target_path = target / file.relative_to(source)
        if file.is_file() and not target_path.exists():
            target_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target_path)

"""The CBS stage of the batch: update the marts to the newest valid release of each table."""

import hashlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.core.paths import get_bundled_path
from warehouse.db.connection import Cursor, fetch_value, open_transaction

if TYPE_CHECKING:
    from warehouse.batch.dbt_runner import DbtRunner

_SOURCE_PATTERNS = ("models/*/cbs/*", "macros/cbs/*", "seeds/*", "snapshots/*")
# The last ingested release of a table is a selection, but no error: the marts have a release that is as new.
_SUPERSEDED_SELECTION_CONDITION = """fault_kind = 'selection' and not is_newest and landed_at = (
    select max(landed_at) from intermediate.int_cbs__releases where table_id = releases.table_id
)"""


def build_cbs_marts(settings: Settings, dbt: DbtRunner, should_rebuild: bool = False) -> bool:
    """Build the marts if the releases or models have changed, or if `should_rebuild`. Return whether it did.

    Raises StroomlijnError for as long as a table's newest release fails its audit. That table's marts retain
    their last valid state, and the other tables' marts are updated first.
    """
    files = sorted(
        file
        for pattern in _SOURCE_PATTERNS
        for file in get_bundled_path("dbt").glob(pattern)
        if file.is_file()
    )
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    with open_transaction(settings, "dbt") as cursor:
        # Read before dbt starts: a release ingested during the build then triggers the next build.
        # The order of ingestion determines whether a selection is superseded.
        release_ids = fetch_value(
            cursor, "select array(select release_id from raw.cbs_whole_releases order by table_id, landed_at)"
        )
        cursor.execute("select models_digest, release_ids from raw.cbs_builds")
        built_digest, built_release_ids = cursor.fetchone() or (None, None)
        is_full_refresh = should_rebuild or built_digest != digest or not _are_marts_built(cursor, files)
        if is_outdated := is_full_refresh or built_release_ids != release_ids:
            # Invalidate the record, so that an interrupted build is repeated whatever arrives meanwhile.
            _record_build(cursor, "" if is_full_refresh else digest, [-1])

    if is_outdated:
        # An invalid release is reported below, with its audit error, and does not block other tables.
        excluded = ["tag:release_audit", "resource_type:unit_test"]
        excluded += [] if is_full_refresh else ["tag:fixed"]
        excluded += [] if release_ids else ["resource_type:test"]
        options = ["--full-refresh"] if is_full_refresh else []
        dbt.run_command(
            "build",
            *options,
            "--select",
            "tag:cbs",
            "--exclude",
            *excluded,
            "--indirect-selection",
            "cautious",
        )

    with open_transaction(settings, "dbt") as cursor:
        if is_outdated:
            _record_build(cursor, digest, release_ids)
            for notice in _fetch_audit_messages(cursor, _SUPERSEDED_SELECTION_CONDITION):
                print(notice, file=sys.stderr)
        audit_errors = _fetch_audit_messages(cursor, "is_newest")
    if audit_errors:
        raise StroomlijnError(
            f"{' '.join(audit_errors)} The marts retain their last valid state. Replay a complete and "
            "valid release, or upgrade Stroomlijn if CBS has redesigned the table."
        )
    return is_outdated


def _are_marts_built(cursor: Cursor, files: list[Path]) -> bool:
    marts = [file.stem for file in files if file.match("marts/cbs/*.sql")]
    query = "select bool_and(to_regclass('marts.' || name) is not null) from unnest(%s) as name"
    return bool(fetch_value(cursor, query, (marts,)))


def _record_build(cursor: Cursor, digest: str, release_ids: list[int]) -> None:
    cursor.execute(
        "delete from raw.cbs_builds; insert into raw.cbs_builds (models_digest, release_ids) values (%s, %s)",
        (digest, release_ids),
    )


def _fetch_audit_messages(cursor: Cursor, sql_condition: str) -> list[str]:
    cursor.execute(
        f"""select table_id, (modified_at at time zone serving.local_timezone())::date, fault
        from intermediate.int_cbs__releases as releases
        where fault is not null and {sql_condition} order by table_id"""
    )
    return [
        f"The release of {table_id} of {release_date} is held back: {error}."
        for table_id, release_date, error in cursor.fetchall()
    ]


def has_synthetic_release(settings: Settings) -> bool:
    with open_transaction(settings, "operator") as cursor:
        if not fetch_value(cursor, "select to_regclass('marts.dim_cbs_release')"):
            return False
        return bool(
            fetch_value(cursor, "select bool_or(is_stand_in) from marts.dim_cbs_release where is_current")
        )

"""Run the quality checks and profiles, store their results, and alert."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import psycopg2
import yaml
from psycopg2.errors import UndefinedTable

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE
from warehouse.archive import manifest
from warehouse.db.connection import Cursor, fetch_value
from warehouse.db.locks import acquire_batch_lock
from warehouse.monitoring import alerts
from warehouse.monitoring.job_runs import record_job_run
from warehouse.quality import profiling

CHECKS = [
    check | {"category": category}
    for category, checks in yaml.safe_load(Path(__file__).with_name("checks.yml").read_text()).items()
    for check in checks
]
# Detail is read for as many of the newest days as hold this many meter-days, and at least for two.
_MAX_METER_DAYS = 20_000
_SINCE_DATE_QUERY = """
with days as (
    select
        local_date,
        sum(sum(meters)) over newest_first as meter_days,
        row_number() over newest_first as position
    from settlement.area_days
    where local_date <= %s
    group by local_date
    window newest_first as (order by local_date desc)
)
select min(local_date) filter (where meter_days <= %s or position <= 2)
from days
having max(meter_days) > %s
"""
# Marts that were fully scanned in the last two profiles and lost over 20% of their rows.
_SHRUNK_MARTS_QUERY = """
select distinct new.relation
from ops.profiles as new
inner join ops.profiles as old using (relation, column_name)
where new.run_id = %(run)s and old.run_id = (select max(run_id) from ops.profiles where run_id < %(run)s)
    and new.since_date is null and old.since_date is null
    and new.relation ~ '^marts.(fct|agg|dim)_' and old.row_count >= 20 and new.row_count < 0.8 * old.row_count
order by new.relation
"""


class ChecksFailedError(StroomlijnError):
    """At least one check failed. All checks ran, and their results are stored."""


@dataclass(frozen=True)
class CheckResult:
    check_name: str
    category: str
    relation: str
    status: str
    failure_count: int | None
    detail: str | None


def run_quality_checks(settings: Settings, is_thorough: bool = False) -> None:
    """Check the published data. If `is_thorough`, scan all days and verify the archive's checksums."""
    with acquire_batch_lock(settings) as connection, record_job_run(settings, "quality") as run:
        connection.autocommit = True
        with connection.cursor() as cursor:
            today = datetime.now(ZoneInfo(LOCAL_TIMEZONE)).date()
            since_date = (
                None
                if is_thorough
                else fetch_value(cursor, _SINCE_DATE_QUERY, [today, _MAX_METER_DAYS, _MAX_METER_DAYS])
            )
            results = [
                *(run_check(cursor, check, today, since_date or date(1970, 1, 1)) for check in CHECKS),
                *_profile_marts(cursor, run.id, since_date),
                _check_archive(cursor, settings, is_thorough),
            ]
            with connection:
                cursor.executemany(
                    "insert into ops.check_results (run_id, check_name, category, relation, status, "
                    "failures, detail) values (%s, %s, %s, %s, %s, %s, %s)",
                    [(run.id, *astuple(result)) for result in results],
                )
        run.counts = dict(Counter(result.status for result in results))
        _update_warning_alert(settings, [result for result in results if result.status == "warn"])
        if failed_results := [result for result in results if result.status == "fail"]:
            raise ChecksFailedError(
                f"{_summarize_results(failed_results)} Rebuild the marts with `stroomlijn batch --rebuild`."
            )


def run_check(cursor: Cursor, check: dict[str, Any], today: date, since_date: date) -> CheckResult:
    parameters = {
        "today": today,
        "since": since_date,
        "since_at": datetime.combine(since_date, time(), ZoneInfo(LOCAL_TIMEZONE)),
    }
    identity = check["name"], check["category"], check["relation"]
    try:
        failure_count = fetch_value(
            cursor, f"select count(*) from ({check['query']}) as failures", parameters
        )
    except UndefinedTable:
        return CheckResult(*identity, "skipped", None, "not built yet")
    except (psycopg2.ProgrammingError, psycopg2.DataError) as error:
        return CheckResult(*identity, "fail", None, f"could not be checked: {error.diag.message_primary}")
    return CheckResult(
        *identity, *_classify_failures(failure_count, check["fault"], check.get("is_warning", False))
    )


def _classify_failures(failure_count: int, description: str, is_warning: bool) -> tuple[str, int, str | None]:
    return (
        ("warn" if is_warning else "fail", failure_count, description) if failure_count else ("pass", 0, None)
    )


def _profile_marts(cursor: Cursor, run_id: int, since_date: date | None) -> Iterator[CheckResult]:
    unreadable_marts = []
    for mart, columns in profiling.fetch_mart_columns(cursor).items():
        try:
            profiling.store_profile(cursor, run_id, mart, columns, since_date)
        except psycopg2.ProgrammingError, psycopg2.DataError:
            unreadable_marts.append(mart)
    description = f"marts whose query fails: {', '.join(unreadable_marts)}"
    yield CheckResult(
        "marts_can_be_read",
        "profile",
        "marts",
        *_classify_failures(len(unreadable_marts), description, is_warning=True),
    )
    cursor.execute(_SHRUNK_MARTS_QUERY, {"run": run_id})
    shrunk_marts = [relation for (relation,) in cursor.fetchall()]
    description = f"marts that lost over a fifth of their rows: {', '.join(shrunk_marts)}"
    yield CheckResult(
        "marts_keep_their_rows",
        "row counts",
        "marts",
        *_classify_failures(len(shrunk_marts), description, is_warning=True),
    )


def _check_archive(cursor: Cursor, settings: Settings, is_thorough: bool) -> CheckResult:
    manifest.resolve_temporary_files(settings, cursor)
    cursor.execute("select path, size_bytes, sha256 from ops.archive_files order by id")
    damaged_files = [
        name
        for name, size_bytes, digest in cursor.fetchall()
        if not manifest.is_file_intact(
            manifest.get_archive_directory(settings) / name, size_bytes, digest if is_thorough else None
        )
    ]
    description = f"files that must be copied back from a backup, such as {', '.join(damaged_files[:3])}"
    return CheckResult(
        "archive_is_intact",
        "archive",
        "ops.archive_files",
        *_classify_failures(len(damaged_files), description, False),
    )


def _update_warning_alert(settings: Settings, warnings: list[CheckResult]) -> None:
    if warnings:
        names = " ".join(result.check_name for result in warnings)
        alerts.update_alerts(
            settings, [alerts.Alert("quality", "quality checks warn", _summarize_results(warnings), names)]
        )
    else:
        alerts.update_alerts(settings, resolved_keys=["quality"])


def _summarize_results(results: list[CheckResult]) -> str:
    return " ".join(
        f"{result.relation}: {result.detail} ({result.failure_count or 'unknown'})." for result in results
    )

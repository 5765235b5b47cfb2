"""The meter stage of the batch: iterate dbt until nothing is pending, reloading archived rows on demand."""

import json
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from stroomlijn.core.config import Settings
from warehouse.db.connection import Cursor, fetch_value, open_transaction

if TYPE_CHECKING:
    from warehouse.batch.dbt_runner import DbtRunner

# The archived readings reloaded per iteration, about 2 GB. A meter that exceeds this is reloaded alone.
MAX_RELOAD_READING_COUNT = 20_000_000
_ITERATION_SELECTOR = "+tag:settlement"
_FULL_DATE_RANGE = (date(2004, 1, 1), date(2100, 1, 1))


@dataclass(frozen=True)
class ReloadRequest:
    """Meters whose readings from `start` to `end` must be reloaded from the archive."""

    meter_ids: list[str]
    start: datetime
    end: datetime
    readings_per_day: float


def settle_meters(
    settings: Settings,
    dbt: DbtRunner,
    date_range: tuple[date, date] | None = None,
    should_rebuild: bool = False,
) -> dict[str, Any]:
    """Settle pending loads, and again `date_range` or, with `should_rebuild`, all dates. Return the counts.

    The caller holds the batch lock. Each iteration publishes atomically, and only the last advances the
    watermark, so retrying is safe.
    """
    recompute_range = date_range or (_FULL_DATE_RANGE if should_rebuild else None)
    _run_iteration(dbt, redo=recompute_range, is_backfill=date_range is not None)
    while _has_pending_work(settings, "true"):
        if _has_pending_work(settings, "archived is null"):
            _run_iteration(dbt, is_first_round=False)
        else:
            _run_reload_iteration(settings, dbt)
    dbt.run_command(
        "build",
        "--select",
        "tag:meters",
        "--exclude",
        _ITERATION_SELECTOR,
        "--indirect-selection",
        "cautious",
    )
    with open_transaction(settings, "dbt") as cursor:
        cursor.execute(
            """select events, meter_days, rounds, nullif(cut_at, '-infinity')
            from settlement.batches, raw.settlement_cut order by batch_id desc limit 1"""
        )
        return dict(zip(("events", "meter_days", "rounds", "cut_at"), cursor.fetchall()[0], strict=True))


def merge_reload_requests(requests: list[ReloadRequest], max_reading_count: int) -> ReloadRequest:
    """Merge the longest prefix of `requests` that stays within `max_reading_count` (at least one)."""
    meter_ids: list[str] = []
    start, end, readings_per_day = requests[0].start, requests[0].end, 0.0
    for request in requests:
        day_count = (max(end, request.end) - min(start, request.start)) / timedelta(days=1)
        if meter_ids and day_count * (readings_per_day + request.readings_per_day) > max_reading_count:
            break
        meter_ids += request.meter_ids
        start, end, readings_per_day = (
            min(start, request.start),
            max(end, request.end),
            readings_per_day + request.readings_per_day,
        )
    return ReloadRequest(meter_ids, start, end, readings_per_day)


def _run_iteration(dbt: DbtRunner, **variables: Any) -> None:
    variables["holds_batch_lock"] = True
    selection = ("--select", _ITERATION_SELECTOR, "--indirect-selection", "cautious")
    dbt.run_command("build", *selection, "--vars", json.dumps(variables, default=str))


def _has_pending_work(settings: Settings, condition: str) -> bool:
    with open_transaction(settings, "dbt") as cursor:
        return bool(fetch_value(cursor, f"select exists (select from settlement.due where {condition})"))


def _run_reload_iteration(settings: Settings, dbt: DbtRunner) -> None:
    from warehouse.archive.reader import reload_archived_rows

    reload_id = uuid4().hex
    with open_transaction(settings, "dbt") as cursor:
        request = merge_reload_requests(_fetch_reload_requests(cursor), MAX_RELOAD_READING_COUNT)
        cursor.execute(
            "update settlement.due set reload_id = %s where meter_id = any(%s)",
            [reload_id, request.meter_ids],
        )
    with reload_archived_rows(settings, request.start, request.end, request.meter_ids):
        reload = {"id": reload_id, "start": request.start, "end": request.end}
        _run_iteration(dbt, is_first_round=False, reload=reload)


def _fetch_reload_requests(cursor: Cursor) -> list[ReloadRequest]:
    """Return each meter's earliest pending archived range. Usage-only meters count as 96 readings a day."""
    cursor.execute(
        """
        select
            array[meter_id], lower(archived), upper(archived) + interval '1 second',
            coalesce((
                select avg(readings)::float8 from settlement.reading_days as day
                where day.meter_id = earliest.meter_id and day.starts_at <@ archived
            ), 96)
        from (
            select distinct on (meter_id) meter_id, archived
            from (
                select meter_id, unnest(range_agg(archived)) as archived from settlement.due group by meter_id
            ) as archived_ranges
            order by meter_id, archived
        ) as earliest
        order by date_trunc('week', lower(archived)), meter_id
        """
    )
    return [ReloadRequest(*row) for row in cursor.fetchall()]

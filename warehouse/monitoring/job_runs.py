"""Record job runs in ops.runs, and alert when one fails or is killed."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.db.connection import Cursor, fetch_value, open_connection, open_transaction
from warehouse.db.locks import AdvisoryLock
from warehouse.monitoring import alerts

STARTED_BY_VARIABLE = "STROOMLIJN_STARTED_BY"
_RECOVERY_HINT = "Published data is unchanged, and the next run repeats the work."


@dataclass
class JobRun:
    id: int
    counts: dict[str, Any] = field(default_factory=dict)


@contextmanager
def record_job_run(settings: Settings, job_name: str) -> Iterator[JobRun]:
    """Record the block as a run of `job_name`. An exception opens the job's alert; success resolves it."""
    with closing(open_connection(settings, "dbt")) as lock_connection:
        with lock_connection, lock_connection.cursor() as cursor:
            was_killed = mark_killed_runs(cursor)
            started_by = os.environ.get(STARTED_BY_VARIABLE, "command")
            insert_sql = "insert into ops.runs (job, started_by) values (%s, %s) returning id"
            run = JobRun(fetch_value(cursor, insert_sql, [job_name, started_by]))
            cursor.execute(f"select pg_advisory_lock({AdvisoryLock.RUN.key_sql}, %s)", [run.id])
        if was_killed:
            alerts.update_alerts(settings)
        try:
            yield run
        except BaseException as error:
            cause = describe_error(error)
            with suppress(*alerts.DATABASE_ERRORS):
                _finish_run(settings, run, "failed" if isinstance(error, Exception) else "killed", cause)
            alerts.update_alerts(
                settings, [alerts.Alert(f"run:{job_name}", f"the {job_name} run failed", cause, cause)]
            )
            raise
        _finish_run(settings, run, "succeeded")
        alerts.update_alerts(settings, resolved_keys=[f"run:{job_name}"])


def describe_error(error: BaseException) -> str:
    """Return the message of `error`, preceded by its type unless it is a StroomlijnError."""
    return str(error) if isinstance(error, StroomlijnError) else f"{type(error).__name__}: {error}"


def mark_killed_runs(cursor: Cursor) -> bool:
    """Mark each running job whose lock is free as killed, and alert. Return whether there was any."""
    cursor.execute(
        f"""
        update ops.runs set status = 'killed', finished_at = now(), error = 'Its process ended midway.'
        where case when status = 'running' then pg_try_advisory_xact_lock({AdvisoryLock.RUN.key_sql}, id) end
        returning id, job, started_at
        """
    )
    killed_alerts = [
        alerts.Alert(
            f"run:{job}",
            f"the {job} run was killed",
            f"Run {run_id}, started at {started_at:%Y-%m-%d %H:%M} UTC, ended midway. {_RECOVERY_HINT}",
            str(run_id),
        )
        for run_id, job, started_at in cursor.fetchall()
    ]
    alerts.record_alerts(cursor, killed_alerts)
    return bool(killed_alerts)


def _finish_run(settings: Settings, run: JobRun, status: str, error: str | None = None) -> None:
    with open_transaction(settings, "dbt") as cursor:
        cursor.execute(
            "update ops.runs set finished_at = now(), status = %s, counts = %s, error = %s where id = %s",
            [status, json.dumps(run.counts, default=str), error, run.id],
        )

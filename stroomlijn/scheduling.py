"""Shared DAG defaults, alert callbacks, and an operator that runs a `stroomlijn` command."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, override

from airflow.sdk import DAG, Asset, BaseOperator, CronTriggerTimetable
from airflow.sdk.definitions.callback import SyncCallback
from airflow.sdk.definitions.deadline import DeadlineAlert, DeadlineReference

from stroomlijn.core.config import load_settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE
from warehouse.monitoring.alerts import Alert, update_alerts
from warehouse.monitoring.job_runs import STARTED_BY_VARIABLE

METER_MARTS = Asset("meter_marts")
CBS_MARTS = Asset("cbs_marts")
_MAX_STDERR_LENGTH = 1200


class _TestableDag(DAG):
    @override
    def test(self, *arguments: Any, **options: Any) -> Any:
        """Run the DAG without its deadline.

        `airflow dags test` stores no deadline, and Airflow 3.3.0 crashes on one when the run succeeds.
        """
        self.deadline = None
        return super().test(*arguments, **options)


def daily_at(hour: int, minute: int = 0) -> CronTriggerTimetable:
    """Return a timetable that triggers daily at `hour`:`minute` in Dutch local time.

    A new instance waits for the next trigger time instead of starting the previous day's run. Raises
    ValueError if `hour` is 2.
    """
    if hour == 2:
        raise ValueError("hour must not be 2: a daylight saving time transition skips or repeats that hour.")
    return CronTriggerTimetable(
        f"{minute} {hour} * * *", timezone=LOCAL_TIMEZONE, run_immediately=timedelta(seconds=30)
    )


def stroomlijn_dag(dag_id: str, doc: str | None, schedule: Any, deadline: timedelta, **options: Any) -> DAG:
    """Return a DAG that alerts when a run fails, or is unfinished `deadline` after it was queued.

    The first line of `doc` is its description, and `options` are passed to `DAG`. Catch-up is disabled,
    because each run processes all pending data.
    """
    return _TestableDag(
        dag_id,
        description=(doc or "").partition("\n")[0],
        doc_md=doc,
        schedule=schedule,
        catchup=False,
        max_active_runs=1,
        is_paused_upon_creation=False,
        tags={"stroomlijn"},
        default_args={
            "owner": "stroomlijn",
            "retries": 2,
            # The deadline only alerts. The timeout kills a hung task before the next daily run.
            "execution_timeout": timedelta(hours=7),
            "on_failure_callback": _alert_failure,
        },
        deadline=DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, deadline, SyncCallback(alert_deadline)),
        on_success_callback=_resolve_alerts,
        **options,
    )


class Command(BaseOperator):
    """An operator that runs `stroomlijn` with `arguments`. With `--json`, the output is the task's XCom.

    The values of `options` are templates. An option that renders as an empty string is omitted.
    """

    template_fields = ("options",)

    def __init__(
        self, *, arguments: Sequence[str], options: Mapping[str, str] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.arguments = arguments
        self.options = dict(options or {})
        self._process: subprocess.Popen[str] | None = None

    @override
    def execute(self, context: Any) -> Any:
        arguments = [*self.arguments, *(f"{name}={value}" for name, value in self.options.items() if value)]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "stroomlijn", *arguments],
            env=os.environ | {STARTED_BY_VARIABLE: f"airflow:{self.dag_id}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            stdout, stderr = self._process.communicate()
        finally:
            self.on_kill()
        self.log.info("stroomlijn %s\n%s%s", " ".join(arguments), stderr, stdout)
        if exit_code := self._process.returncode:
            cause = (
                stderr.strip()[-_MAX_STDERR_LENGTH:]
                if exit_code > 0
                else f"It was terminated by signal {-exit_code}."
            )
            raise StroomlijnError(f"`stroomlijn {' '.join(arguments)}` failed. {cause}")
        return json.loads(stdout) if "--json" in arguments else None

    @override
    def on_kill(self) -> None:
        if self._process:
            self._process.kill()


def alert_deadline(context: Mapping[str, Any]) -> None:
    """Raise an alert for the DAG run in `context`, which missed its deadline.

    Airflow stores this function's import path in its metadata, so it must not be renamed.
    """
    dag_run = context["dag_run"]
    # Airflow also calls this for a failed run, which has already raised a failure alert.
    if dag_run["state"] != "failed":
        message = f"Run {dag_run['dag_run_id']} had not finished by {context['deadline']['deadline_time']}."
        title = f"{dag_run['dag_id']} missed its deadline"
        update_alerts(
            load_settings(), [Alert(f"deadline:{dag_run['dag_id']}", title, message, dag_run["dag_run_id"])]
        )


def _alert_failure(context: Any) -> None:
    task_instance = context["ti"]
    cause = context.get("exception") or "see its log"
    message = (
        f"Task {task_instance.task_id} of run {task_instance.run_id} failed on its last attempt: {cause}"
    )
    update_alerts(
        load_settings(),
        [
            Alert(
                f"dag:{task_instance.dag_id}", f"{task_instance.dag_id} failed", message, task_instance.run_id
            )
        ],
    )


def _resolve_alerts(context: Any) -> None:
    dag_id = context["dag"].dag_id
    update_alerts(load_settings(), resolved_keys=[f"dag:{dag_id}", f"deadline:{dag_id}"])

"""Settle all pending data, and advance the serving watermark (`cut_at`).

`settle` takes the snapshots, builds the models and aggregates, and tests them; only then does it publish
and advance the watermark. To backfill a range of local dates, trigger the DAG with `from_date` and `to_date`.
"""

from datetime import timedelta

from airflow.sdk import Param

from stroomlijn.scheduling import METER_MARTS, Command, daily_at, stroomlijn_dag

backfill_parameters = {
    "from_date": Param(None, type=["null", "string"], format="date", title="First day to settle again"),
    "to_date": Param(None, type=["null", "string"], format="date", title="Last day to settle again"),
}

# The watermark lags by two hours, so a run at 03:30 covers the whole previous day.
with stroomlijn_dag(
    "nightly_settlement", __doc__, daily_at(3, 30), timedelta(hours=3), params=backfill_parameters
):
    check_freshness = Command(task_id="check_freshness", arguments=["alerts", "check", "--json"])
    settle = Command(
        task_id="settle",
        arguments=["batch", "--json"],
        options={"--from": "{{ params.from_date or '' }}", "--to": "{{ params.to_date or '' }}"},
        # A stale source raises an alert, but must not block settlement of the other data.
        trigger_rule="all_done",
        outlets=[METER_MARTS],
    )
    check_freshness >> settle

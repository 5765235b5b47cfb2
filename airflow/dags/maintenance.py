"""Limit disk usage: create future partitions, archive old readings, and delete expired data.

Retention applies to the live tables, dead letters, job runs, and Airflow's own history and logs.
"""

from datetime import timedelta

from stroomlijn.scheduling import Command, daily_at, stroomlijn_dag

# The steps are independent, and the batch lock serialises them.
with stroomlijn_dag("maintenance", __doc__, daily_at(5), timedelta(hours=6), max_active_tasks=1):
    for step in ("partitions", "archive", "retention"):
        Command(task_id=step, arguments=["maintain", f"--only={step}", "--json"])

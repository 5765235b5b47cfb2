"""Check CBS, replay the tables that changed, and build the marts that depend on them.

A table whose replay fails keeps its previous release and does not block the other tables.
"""

from datetime import timedelta

from airflow.sdk import task

from stroomlijn.scheduling import CBS_MARTS, Command, daily_at, stroomlijn_dag


@task(task_id="report")
def format_summary(counts: dict[str, int]) -> str:
    """Summarise the replay's `counts`. As the last task, it also fails the DAG run if the replay failed."""
    return "Replayed {replayed} of {checked} tables: {cells} cells.".format(**counts)


# CBS publishes at 06:30.
with stroomlijn_dag("cbs_energy_pipeline", __doc__, daily_at(7), timedelta(hours=2)):
    replay = Command(task_id="replay_changed", arguments=["cbs", "replay", "--if-changed", "--json"])
    wait = Command(task_id="wait_until_landed", arguments=["wait", "--timeout=1800"], trigger_rule="all_done")
    build = Command(task_id="build", arguments=["batch", "--only=cbs", "--json"], outlets=[CBS_MARTS])
    replay >> wait >> build >> format_summary(replay.output)

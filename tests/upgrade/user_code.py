"""A user-defined dbt model and DAG, written as the manual of 0.1.0 describes."""

USER_MODEL = "marts.user_daily_import"
USER_DAG_ID = "user_report"

_MODEL_SOURCE = """\
{{ config(materialized='table', meta={'access': 'municipality'}) }}
select meter_id, local_date, import_wh from {{ ref('agg_meter_daily') }}
"""
_DAG_SOURCE = f'''\
"""Count the rows of a user-defined model."""

from datetime import timedelta

from stroomlijn.scheduling import CBS_MARTS, METER_MARTS, Command, daily_at, stroomlijn_dag

with stroomlijn_dag("{USER_DAG_ID}", __doc__, schedule=daily_at(6, 30), deadline=timedelta(hours=3)):
    Command(
        task_id="count_rows",
        arguments=["sql", "select count(*) as row_count from {USER_MODEL}", "--json"],
        options={{}},
        inlets=[METER_MARTS, CBS_MARTS],
        retries=0,
    )
'''


def write_user_code(instance_directory):
    for relative_path, source in (
        ("dbt/models/user_daily_import.sql", _MODEL_SOURCE),
        (f"airflow/dags/{USER_DAG_ID}.py", _DAG_SOURCE),
    ):
        path = instance_directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)


def run_user_dag(instance, run_id):
    """Run the DAG as `run_id` under the running scheduler, and return the run's final state."""
    # The DAG processor of the running version must have parsed the file, successfully or not.
    instance.wait_for_query(
        """
        select exists (select from airflow.import_error) or exists (
            select from airflow.dag
            where dag_id = %s and not is_stale and last_parsed_time > (
                select max(start_date) from airflow.job where job_type = 'DagProcessorJob'
            )
        )
        """,
        [USER_DAG_ID],
    )
    assert instance.fetch_rows("select filename, stacktrace from airflow.import_error") == []
    instance.run_airflow_command("dags", "trigger", USER_DAG_ID, "--run-id", run_id)
    instance.wait_for_query(
        "select state in ('success', 'failed') from airflow.dag_run where run_id = %s", [run_id]
    )
    return instance.fetch_value("select state from airflow.dag_run where run_id = %s", [run_id])

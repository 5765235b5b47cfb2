"""The DAGs under the scheduler that `stroomlijn up` starts."""

import json
import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import psutil
import pytest
import requests

from producers.simulator import Fleet
from tests.support.batch_helpers import (
    METER_TOTALS_QUERY,
    compute_expected_totals,
    compute_relation_digests,
    start_mock_services,
)
from tests.support.platform import wait_until

pytestmark = pytest.mark.slow

END = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
START = END - timedelta(days=16)
CBS_MARTS = ("marts.fct_cbs_observation", "marts.mart_energy_transition", "marts.mart_energy_consumption")
HANGING_DAG_SOURCE = """
from datetime import timedelta
from airflow.providers.standard.operators.bash import BashOperator
from stroomlijn.scheduling import stroomlijn_dag

with stroomlijn_dag("hanging", "Runs past its deadline.", None, timedelta(seconds=1)):
    BashOperator(task_id="hang", bash_command="sleep 899.5")
"""


class AirflowClient:
    """A client of Airflow's REST API, initially unauthenticated."""

    def __init__(self, platform):
        self.platform = platform
        self.url = get_airflow_status(platform)["address"]
        self.session = requests.Session()
        self.session.trust_env = False

    def request_token(self, password):
        return self.session.post(f"{self.url}/auth/token", json={"username": "admin", "password": password})

    def trigger_dag(self, dag_id, **conf):
        """Start a run of `dag_id` with the parameters `conf`, and return its run id."""
        body = {"logical_date": None, "conf": conf}
        response = self.session.post(f"{self.url}/api/v2/dags/{dag_id}/dagRuns", json=body)
        response.raise_for_status()
        return response.json()["dag_run_id"]

    def wait_for_successful_runs(self):
        """Wait until no run is active or queued by an asset. Assert that all bundled DAGs' runs succeeded."""
        is_busy_query = """
            select exists (select from airflow.dag_run where state in ('queued', 'running'))
                or exists (select from airflow.asset_dag_run_queue)
        """
        alerts_query = (
            "select title, message from ops.alerts where key ~ '^(dag|run)' and key <> 'dag:hanging'"
        )
        states_query = "select distinct state from airflow.dag_run where dag_id <> 'hanging'"
        wait_until(lambda: not self.platform.fetch_value(is_busy_query), 600)
        assert self.platform.fetch_rows(alerts_query) == []
        assert self.platform.fetch_rows(states_query) == [("success",)]

    def run_daily_dags(self, **settlement_conf):
        """Run each scheduled DAG once, passing `settlement_conf` to nightly_settlement."""
        self.trigger_dag("cbs_energy_pipeline")
        self.trigger_dag("nightly_settlement", **settlement_conf)
        self.wait_for_successful_runs()
        self.trigger_dag("maintenance")
        self.wait_for_successful_runs()


@dataclass(frozen=True)
class WarehouseState:
    meter_totals: list
    archive_file_count: int
    relation_digests: dict


def get_airflow_status(platform):
    return json.loads(platform.run_command("status", "--json").stdout)["services"]["airflow"]


def list_airflow_processes(platform):
    """Return Airflow's supervised processes and all their descendants."""
    parents = [psutil.Process(pid) for pid in get_airflow_status(platform)["pids"]]
    return parents + [child for parent in parents for child in parent.children(recursive=True)]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def find_sleep_process(platform):
    for process in list_airflow_processes(platform):
        with suppress(psutil.NoSuchProcess):
            if process.name() == "sleep" and is_alive(process):
                return process
    return None


def start_airflow(platform):
    """Start Airflow unless it is running, and return an authenticated client."""
    platform.run_command("up", "--only", "airflow")
    client = AirflowClient(platform)
    password = json.loads((platform.instance_directory / "airflow" / "passwords.json").read_text())["admin"]
    access_token = client.request_token(password).json()["access_token"]
    client.session.headers["Authorization"] = f"Bearer {access_token}"
    return client


@pytest.fixture(scope="module")
def webhook(platform, tmp_path_factory):
    """Ingest 16 days of readings, add the hanging DAG, and yield the webhook that receives the alerts."""
    dag_path = platform.instance_directory / "airflow" / "dags" / "hanging.py"
    dag_path.parent.mkdir(parents=True, exist_ok=True)
    dag_path.write_text(HANGING_DAG_SOURCE)
    settings = {"raw_retention_days": 7, "watch_seconds": 3}
    with start_mock_services(platform, tmp_path_factory.mktemp("cbs"), **settings) as (webhook_server, _):
        platform.run_command(
            "meters", "simulate", "--meters=4", "--from", START.isoformat(), "--to", END.isoformat()
        )
        platform.run_command("wait")
        yield webhook_server


@pytest.fixture
def airflow_client(platform, webhook):
    """Return a client of a running Airflow. This is per test, because one test stops Airflow."""
    return start_airflow(platform)


@pytest.fixture(scope="module")
def state_after_first_runs(platform, webhook):
    """Run the scheduled DAGs twice, and return the state of the warehouse between the two.

    The second time includes a backfill of days that the first time archived.
    """
    client = start_airflow(platform)
    client.run_daily_dags()
    state = WarehouseState(
        platform.fetch_rows(METER_TOTALS_QUERY),
        platform.fetch_value("select count(*) from ops.archive_files"),
        compute_relation_digests(platform, *CBS_MARTS),
    )
    client.run_daily_dags(from_date=f"{START:%F}", to_date=f"{START + timedelta(days=3):%F}")
    return state


@pytest.fixture
def hanging_run_id(platform, airflow_client):
    """Yield the id of a run whose task is executing. At teardown, mark it failed and wait for its process."""
    # `up` waits only for the bundled DAGs to be parsed.
    wait_until(lambda: platform.fetch_rows("select 1 from airflow.serialized_dag where dag_id = 'hanging'"))
    run_id = airflow_client.trigger_dag("hanging")
    try:
        sleep_process = wait_until(lambda: find_sleep_process(platform))
        yield run_id
    finally:
        # Through SQL, because the API server may be stopped.
        for table in ("task_instance", "dag_run"):
            platform.fetch_rows(f"update airflow.{table} set state = 'failed' where dag_id = 'hanging'")
    wait_until(lambda: not is_alive(sleep_process))


@pytest.fixture
def settings_path(platform, webhook):
    """Yield the path of settings.env, and restore its content at teardown."""
    path = platform.instance_directory / "settings.env"
    original_settings = path.read_text()
    yield path
    path.write_text(original_settings)


def test_airflow_listens_only_on_loopback_and_requires_authentication(platform, airflow_client):
    listening_urls = set()
    for process in list_airflow_processes(platform):
        with suppress(psutil.NoSuchProcess):
            listening_urls |= {
                f"http://{connection.laddr.ip}:{connection.laddr.port}"
                for connection in process.net_connections()
                if connection.status == "LISTEN"
            }
    anonymous_client = AirflowClient(platform)
    assert listening_urls == {anonymous_client.url}
    assert anonymous_client.url.startswith("http://127.0.0.1:")
    assert anonymous_client.request_token("admin").status_code == 401
    assert anonymous_client.session.get(f"{anonymous_client.url}/api/v2/dags").status_code == 401


def test_a_new_instance_schedules_no_run_from_before_its_start(platform, airflow_client):
    schedule = platform.fetch_rows(
        "select dag_id, is_paused, to_char(next_dagrun at time zone 'Europe/Amsterdam', 'HH24:MI') "
        "from airflow.dag where bundle_name = 'stroomlijn' order by dag_id"
    )
    assert schedule == [
        ("cbs_energy_pipeline", False, "07:00"),
        ("data_quality_validation", False, None),
        ("maintenance", False, "05:00"),
        ("nightly_settlement", False, "03:30"),
    ]
    assert platform.fetch_value("select min(next_dagrun) from airflow.dag") > END - timedelta(minutes=1)
    assert platform.fetch_value("select count(*) from airflow.dag_run where run_after < %s", [END]) == 0
    assert platform.fetch_rows("select tablename from pg_tables where schemaname = 'public'") == [
        ("stroomlijn_version",)
    ]


def test_each_dag_succeeds_and_a_second_run_changes_no_value(platform, state_after_first_runs):
    assert state_after_first_runs.meter_totals == compute_expected_totals(Fleet(4), START, END)
    assert state_after_first_runs.archive_file_count > 0
    assert all(row_count for row_count, _ in state_after_first_runs.relation_digests.values())

    assert compute_relation_digests(platform, *CBS_MARTS) == state_after_first_runs.relation_digests
    assert platform.fetch_rows("select is_backfill from settlement.batches order by batch_id")[-1] == (True,)
    assert platform.fetch_rows(
        "select distinct run_type from airflow.dag_run where dag_id = 'data_quality_validation'"
    ) == [("asset_triggered",)]
    assert platform.fetch_rows("select distinct status from ops.latest_checks") == [("pass",)]
    replayed_counts_query = """
        select value -> 'replayed' from airflow.xcom_v2 as xcom
        inner join airflow.task_instance as task on task.id = xcom.task_instance_id
        where task.task_id = 'replay_changed' order by xcom.timestamp
    """
    assert platform.fetch_rows(replayed_counts_query) == [(1,), (0,)]


def test_retention_deletes_expired_runs_and_logs(platform, state_after_first_runs):
    log_paths = list((platform.instance_directory / "airflow" / "logs" / "dag_id=maintenance").rglob("*.log"))
    os.utime(log_paths[0], (0, 0))
    platform.fetch_rows(
        "update airflow.dag_run set start_date = '2020-01-01' "
        "where id = (select min(id) from airflow.dag_run where dag_id = 'maintenance')"
    )
    platform.run_command("maintain", "--only", "retention")
    assert [path for path in log_paths if not path.exists()] == log_paths[:1]
    assert platform.fetch_value("select count(*) from airflow.dag_run where dag_id = 'maintenance'") == 1


def test_a_missed_deadline_raises_an_alert(hanging_run_id, webhook):
    wait_until(
        lambda: any(
            alert["title"].endswith("hanging missed its deadline") and hanging_run_id in alert["message"]
            for alert in webhook.received_messages
        )
    )


def test_a_killed_scheduler_leaves_no_orphans_and_the_watchdog_raises_an_alert(
    platform, hanging_run_id, webhook, settings_path
):
    processes = list_airflow_processes(platform)
    for pid in get_airflow_status(platform)["pids"]:
        os.kill(pid, signal.SIGKILL)
    platform.run_command("down", "--only", "airflow")
    assert list(filter(is_alive, processes)) == []

    platform.fetch_rows("update airflow.job set latest_heartbeat = now() - interval '1 hour'")
    with settings_path.open("a") as file:
        file.write("STROOMLIJN_MAX_LAG_SECONDS=5\n")
    wait_until(lambda: "Airflow's scheduler is dead" in webhook.titles)

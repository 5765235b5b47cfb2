"""Three failures of a batch run. Each raises an alert, exposes no incorrect value, and is recovered from."""

import subprocess
from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace

import pytest

from producers.simulator import Fleet
from tests.support.batch_helpers import (
    METER_TOTALS_QUERY,
    compute_expected_totals,
    poll_query_results,
    run_airflow_command,
    start_mock_services,
)
from tests.support.platform import wait_until
from tests.support.statline import read_resources, write_resources
from warehouse.db.connection import open_transaction

FLEET = Fleet(3)
DAY = timedelta(days=1)
START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - 5 * DAY
# One statement reads both from one snapshot, so they must also change together.
SERVING_QUERY = f"""
select
    (select json_agg(area order by 1, starts_at, municipality_code) from serving.area_quarter_hour as area),
    (select json_agg(meter) from ({METER_TOTALS_QUERY}) as meter)
"""


@pytest.fixture(scope="module")
def ingest_next_day(platform):
    """Return a function that ingests the day after the last ingested one, and returns the end of that day."""
    day_counts = count(1)

    def ingest_day():
        end = START + next(day_counts) * DAY
        platform.run_command(
            "meters", "simulate", "--meters=3", "--from", (end - DAY).isoformat(), "--to", end.isoformat()
        )
        platform.run_command("wait")
        return end

    return ingest_day


@pytest.fixture(scope="module")
def mock_services(platform, ingest_next_day, tmp_path_factory):
    """Yield the mock webhook and StatLine, after one successful batch."""
    cbs_directory = tmp_path_factory.mktemp("cbs")
    with start_mock_services(platform, cbs_directory, watch_seconds=1) as (webhook, statline_server):
        ingest_next_day()
        platform.run_command("cbs", "replay")
        platform.run_command("wait")
        platform.run_command("batch")
        yield SimpleNamespace(webhook=webhook, statline_server=statline_server)


@pytest.fixture
def webhook(mock_services):
    mock_services.webhook.received_messages.clear()
    return mock_services.webhook


@pytest.fixture
def watchdog(platform, mock_services):
    """Run the watchdog for one test only: it would deliver other tests' alerts asynchronously."""
    platform.run_command("up", "--only", "watchdog")
    yield
    platform.run_command("down", "--only", "watchdog")


def assert_settled_until(platform, end):
    expected = compute_expected_totals(FLEET, START, end)
    assert platform.fetch_rows(METER_TOTALS_QUERY) == expected
    serving_totals_query = "select sum(import_wh), count(distinct starts_at) from serving.area_quarter_hour"
    assert platform.fetch_rows(serving_totals_query) == [
        (sum(row[1] for row in expected), 96 * (end - START).days)
    ]


def test_a_failing_dbt_test_blocks_publication_until_it_is_removed(platform, webhook, ingest_next_day):
    end = ingest_next_day()
    dbt_test_path = platform.instance_directory / "dbt" / "tests" / "no_new_days.sql"
    dbt_test_path.parent.mkdir(exist_ok=True)
    original_watermark = platform.fetch_rows("select * from raw.settlement_cut")
    with poll_query_results(platform, SERVING_QUERY) as polled_results:
        dbt_test_path.write_text("select meter_id from {{ ref('int_meters__days') }}")
        try:
            assert platform.run_command("batch", "--only", "meters", check=False).returncode == 1
        finally:
            dbt_test_path.unlink()
        assert "no_new_days" in webhook.get_message("the meters run failed")
        assert len(polled_results) == 1
        assert platform.fetch_rows("select * from raw.settlement_cut") == original_watermark
        platform.run_command("batch", "--only", "meters")
    assert len(polled_results) == 2
    assert_settled_until(platform, end)
    assert "Resolved: the meters run failed" in webhook.titles


def test_a_killed_batch_publishes_nothing_and_the_waiting_batch_completes(
    platform, webhook, watchdog, ingest_next_day
):
    end = ingest_next_day()
    blocked_count_query = "select count(*) from pg_locks where not granted and {}"
    popen_arguments = {
        "args": platform.build_command("batch", "--only", "meters"),
        "env": platform.environment,
    }
    with poll_query_results(platform, SERVING_QUERY) as polled_results:
        # Block the batch in its publishing transaction, after it writes the meters and before the areas.
        with open_transaction(platform.settings) as blocking_cursor:
            blocking_cursor.execute("lock table settlement.area_days in exclusive mode")
            with subprocess.Popen(**popen_arguments) as killed_batch:
                wait_until(
                    lambda: platform.fetch_value(
                        blocked_count_query.format("relation = 'settlement.area_days'::regclass")
                    )
                )
                waiting_batch = subprocess.Popen(**popen_arguments)
                wait_until(lambda: platform.fetch_value(blocked_count_query.format("locktype = 'advisory'")))
                assert platform.fetch_value("select count(*) from ops.runs where status = 'running'") == 1
                killed_batch.kill()
            wait_until(lambda: "the meters run was killed" in webhook.titles)
            assert len(polled_results) == 1
        assert waiting_batch.wait() == 0
    assert len(polled_results) == 2
    assert_settled_until(platform, end)
    assert "Resolved: the meters run was killed" in webhook.titles


@pytest.mark.slow
def test_a_cbs_outage_fails_only_the_cbs_dag_under_plain_airflow_commands(
    platform, mock_services, webhook, ingest_next_day
):
    statline_server = mock_services.statline_server
    resources = read_resources(statline_server.data_directory / "83140ENG")
    resources["TableInfos"][0]["Modified"] = "2026-12-01T02:00:00"
    resources["TypedDataSet"] = [row for row in resources["TypedDataSet"] if row["Periods"] != "1946JJ00"]
    resources["Periods"] = [code for code in resources["Periods"] if code["Key"] != "1946JJ00"]
    write_resources(statline_server.data_directory / "83140ENG", resources)
    end = ingest_next_day()
    years_query = "select min(year), count(*) from marts.mart_energy_transition"

    with poll_query_results(platform, years_query) as polled_results:
        statline_server.is_unavailable = True
        assert run_airflow_command(platform, "dags", "test", "cbs_energy_pipeline").returncode == 1
        assert "83140ENG" in webhook.get_message("the cbs_check run failed")
        assert "replay_changed" in webhook.get_message("cbs_energy_pipeline failed")

        settlement_process = run_airflow_command(platform, "dags", "test", "nightly_settlement")
        assert settlement_process.returncode == 0, settlement_process.stdout + settlement_process.stderr
        assert_settled_until(platform, end)
        assert polled_results == [[(1946, 79)]]

        statline_server.is_unavailable = False
        assert run_airflow_command(platform, "dags", "test", "cbs_energy_pipeline").returncode == 0
    assert polled_results == [[(1946, 79)], [(1947, 78)]]
    assert "Resolved: cbs_energy_pipeline failed" in webhook.titles

import json
import re
import signal
import subprocess
import time

import psutil
import pytest
from click.testing import CliRunner
from confluent_kafka.admin import AdminClient

from stroomlijn.cli import main
from stroomlijn.core.paths import get_cache_path
from stroomlijn.events.kafka_admin import KafkaAdmin, build_client_config
from stroomlijn.events.schemas import TOPICS
from stroomlijn.loadtest.constant_rate_meters import ConstantRateFleet
from stroomlijn.loadtest.message_generator import ExpectedTotals, MessageGenerator
from stroomlijn.loadtest.sandbox import get_server_settings, open_sandbox
from stroomlijn.loadtest.schedule import RateSchedule
from stroomlijn.loadtest.sender import MessageSender
from stroomlijn.loadtest.verification import check_totals
from tests.support.platform import Platform
from warehouse.db.connection import open_transaction
from warehouse.monitoring.consumer_lag import wait_until_ingested

# Any machine meets this latency bound, so the tests do not depend on speed.
SMALL_LOADTEST_ARGUMENTS = ("loadtest", "--meters", 300, "--rate", 1500, "--max-p99", 600)


@pytest.fixture
def cluster_client(warehouse, tmp_path):
    """A second instance, configured to use the test servers as external clusters."""
    settings = warehouse.settings
    # The `dbname` query parameter must not override the sandbox's database name.
    url = settings.warehouse_url + "?dbname=stroomlijn"
    return Platform(tmp_path / "home", STROOMLIJN_KAFKA=settings.kafka_servers, STROOMLIJN_DATABASE_URL=url)


def snapshot_servers(platform):
    """Return the topics, end offsets, databases, roles and raw row count of `platform`'s servers."""
    topics = AdminClient(build_client_config(platform.settings)).list_topics(timeout=30).topics
    return (
        {name for name in topics if not name.startswith("__")},
        [KafkaAdmin(platform.settings, timeout_seconds=30).get_end_offsets(topic) for topic in TOPICS],
        platform.fetch_rows("select datname from pg_database order by 1"),
        platform.fetch_rows("select rolname, rolpassword from pg_authid order by 1"),
        platform.fetch_rows("select from raw.meter_readings union all select from raw.meter_registrations"),
    )


def start_loadtest(platform):
    """Start a long load test, wait until it sends, and return its process and sandbox directory."""
    command = platform.build_command(*SMALL_LOADTEST_ARGUMENTS, "--duration", 600)
    process = subprocess.Popen(command, env=platform.environment, stderr=subprocess.PIPE, text=True)
    sandbox_name = re.search(r"loadtest-(\w+)", process.stderr.readline())[1]
    next(line for line in process.stderr if " sent " in line)
    return process, get_cache_path("loadtest") / sandbox_name


def list_instance_processes(instance_directory):
    processes = psutil.process_iter(["environ"])
    return [
        process
        for process in processes
        if (process.info["environ"] or {}).get("STROOMLIJN_HOME") == str(instance_directory)
    ]


def test_loadtest_on_a_cluster_reports_metrics_verifies_totals_and_cleans_up(
    warehouse, cluster_client, tmp_path
):
    initial_snapshot = snapshot_servers(warehouse)
    load_options = ("--duration", 4, "--ramp-to", 2500, "--per-message", 10, "--faults", "--workers", 2)
    output_options = ("--chart", tmp_path / "run.svg", "--output", tmp_path / "run.json")
    completed_process = cluster_client.run_command(
        *SMALL_LOADTEST_ARGUMENTS, *load_options, *output_options, "--json", check=False
    )
    report = json.loads(completed_process.stdout)

    assert report == json.loads((tmp_path / "run.json").read_text())
    assert report["totals_right"]
    assert report["passed"] == report["generator_kept_up"] == (completed_process.returncode == 0)
    assert 8000 - 12 * 10 <= report["readings"] <= 8000
    assert all(check["found"] for check in report["checks"] if check["name"] != "wrong municipalities")
    latency = report["latency_seconds"]
    assert 0 < latency["p50"] <= latency["p95"] <= latency["p99"] <= latency["max"]
    assert report["max_memory_mb"] > 50
    assert "landed" in completed_process.stderr
    assert "p99 latency" in (tmp_path / "run.svg").read_text()
    assert snapshot_servers(warehouse) == initial_snapshot
    assert not cluster_client.instance_directory.exists()


def test_each_check_fails_when_its_table_is_corrupted(warehouse):
    expected_failures_by_statement = {
        "delete from raw.reading_blocks where load_id = (select max(load_id) from raw.reading_blocks)": {
            "raw readings",
            "sum of raw registers",
        },
        "update raw.reading_blocks set gas_dm3_list[1] = gas_dm3_list[1] + 1": {"sum of raw registers"},
        "delete from raw.dead_letters": {"dead letters"},
        "update live.area_quarter_hour set gas_dm3 = gas_dm3 + 1": {"live gas_dm3", "wrong municipalities"},
        "update live.area_quarter_hour set import_wh = 0": {"live import_wh", "wrong municipalities"},
        "update live.area_quarter_hour set municipality_code = municipality_code || '?'": {
            "wrong municipalities"
        },
        "select": set(),
    }
    fleet, expected_totals, start_epoch_seconds = (
        ConstantRateFleet(200, 12),
        ExpectedTotals(200),
        int(time.time()) - 3600,
    )
    with open_sandbox(get_server_settings(warehouse.settings)) as sandbox:
        sandbox.start_services()
        sandbox.register_meters(fleet)
        MessageSender(
            sandbox.settings,
            MessageGenerator(fleet, RateSchedule(300, 1), 1, start_epoch_seconds),
            expected_totals,
        ).send_messages()
        fault_fractions = dict.fromkeys(("duplicate", "late", "garbage", "zero", "spike"), 0.02)
        MessageSender(
            sandbox.settings,
            MessageGenerator(fleet, RateSchedule(1, 3000), 1, start_epoch_seconds + 2, fault_fractions),
            expected_totals,
        ).send_messages()
        wait_until_ingested(sandbox.settings, timeout_seconds=120)
        for statement, expected_failures in expected_failures_by_statement.items():
            with open_transaction(sandbox.settings) as cursor:
                cursor.execute(statement)
                assert {
                    check.name for check in check_totals(cursor, fleet, expected_totals) if not check.passed
                } == expected_failures
                cursor.connection.rollback()


@pytest.mark.slow
def test_exceeded_latency_bound_on_temporary_servers_exits_with_1(warehouse):
    initial_snapshot = snapshot_servers(warehouse)
    # `stroomlijn env` exports the instance's managed servers, which must not be treated as external clusters.
    exported_variables = {
        "STROOMLIJN_KAFKA": warehouse.settings.kafka_servers,
        "STROOMLIJN_DATABASE_URL": warehouse.settings.warehouse_url,
    }
    completed_process = warehouse.run_command(
        *SMALL_LOADTEST_ARGUMENTS, "--duration", 2, "--max-p99", 0.001, check=False, **exported_variables
    )

    assert completed_process.returncode == 1
    assert "a temporary Kafka and a temporary PostgreSQL" in completed_process.stderr
    assert "FAILED" in completed_process.stdout
    assert "false" not in completed_process.stdout
    assert snapshot_servers(warehouse) == initial_snapshot


@pytest.mark.slow
def test_sandbox_is_removed_on_sigterm_and_by_the_next_run_after_sigkill(warehouse, cluster_client):
    initial_snapshot = snapshot_servers(warehouse)
    killed_process, first_directory = start_loadtest(cluster_client)
    killed_process.kill()
    killed_process.communicate()
    terminated_process, second_directory = start_loadtest(cluster_client)
    assert list_instance_processes(second_directory)
    terminated_process.send_signal(signal.SIGTERM)

    assert "Traceback" not in terminated_process.communicate()[1]
    assert terminated_process.returncode == 1
    assert snapshot_servers(warehouse) == initial_snapshot
    assert not any(
        list_instance_processes(instance_directory) or instance_directory.exists()
        for instance_directory in (first_directory, second_directory)
    )


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected_message"),
    [
        ("--rate 0", 2, "not in the range"),
        ("--rate nan", 2, "not a number"),
        ("--faults lost=1", 2, "duplicate, late, garbage"),
        ("--faults zero=60,spike=60", 2, "add up"),
        ("--search --ramp-to 5", 2, "omit --ramp-to"),
        ("--burst 3 --duration 5", 2, "--burst-every (10) <= --duration (5)"),
        ("--chart run.bmp", 2, ".svg"),
        ("--output no/such/run.json", 2, "not a writable directory"),
        ("--rate 100 --duration 2 --per-message 1000", 1, "fill no message"),
        ("--meters 1 --rate 1000000", 1, "more --meters"),
        ("--rate 20000000 --duration 86400", 1, "GB free"),
    ],
)
def test_invalid_options_are_rejected_before_services_start(arguments, exit_code, expected_message, tmp_path):
    result = CliRunner().invoke(
        main, ["loadtest", *arguments.split()], env={"STROOMLIJN_HOME": str(tmp_path)}
    )
    assert result.exit_code == exit_code
    assert expected_message in result.stderr
    assert "Starting" not in result.stderr

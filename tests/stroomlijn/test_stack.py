"""Tests of the commands that start, stop and query the local stack."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from stroomlijn.cli import main
from tests.faults.brokers import find_free_ports
from tests.support.platform import REPOSITORY_DIRECTORY, Platform, wait_until

CORE_SERVICES = "kafka,postgres,stream"


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    """A running instance that only this module uses. Tests add readings to it, each for a different date."""
    platform = Platform(tmp_path_factory.mktemp("instance") / "100% a directory")
    try:
        platform.run_command("up", "--only", CORE_SERVICES)
        yield platform
    finally:
        platform.run_command("down")


def get_core_pids(platform):
    """Assert that the core services of `platform` are healthy, and return their pids."""
    services = json.loads(platform.run_command("status", "--json").stdout)["services"]
    assert all(services[name]["healthy"] for name in CORE_SERVICES.split(","))
    return [pid for name in CORE_SERVICES.split(",") for pid in services[name]["pids"]]


def list_process_tree(platform):
    """Return the supervisord process of `platform`, followed by its descendants."""
    supervisor = psutil.Process(get_core_pids(platform)[0]).parent()
    return [supervisor, *supervisor.children(recursive=True)]


def filter_running_processes(processes):
    return [
        process
        for process in psutil.process_iter(["status"])
        if process in processes and process.info["status"] != psutil.STATUS_ZOMBIE
    ]


def get_error_line(completed_process):
    """Assert that `completed_process` exited with code 1 and one line on stderr, and return that line."""
    assert completed_process.returncode == 1
    [line] = completed_process.stderr.splitlines()
    return line


def test_up_is_idempotent_with_the_variables_from_env_set(instance):
    initial_pids = get_core_pids(instance)
    variables = dict(
        shlex.split(line)[0].split("=", 1) for line in instance.run_command("env").stdout.splitlines()
    )
    instance.run_command("up", "--only", CORE_SERVICES, **variables)
    assert get_core_pids(instance) == initial_pids


def test_services_listen_on_loopback_only(instance):
    connections = [
        connection
        for process in list_process_tree(instance)[:12]
        if process.is_running()
        for connection in process.net_connections()
    ]
    assert {connection.laddr.ip for connection in connections if connection.status == psutil.CONN_LISTEN} == {
        "127.0.0.1"
    }


def test_down_stops_all_processes_up_reports_a_port_conflict_and_data_persists(instance):
    instance.run_command("wait")
    initial_count = instance.fetch_value("select count(*) from raw.meter_readings")
    instance.run_command("meters", "simulate", "--meters", 2, "--from", "2026-06-01", "--to", "2026-06-01")
    instance.run_command("wait")
    processes = list_process_tree(instance)
    instance.run_command("down")
    assert filter_running_processes(processes) == []
    assert "run `stroomlijn up`" in get_error_line(instance.run_command("sql", "select 1", check=False))

    port = instance.settings.instance_directory.get_port("postgres")
    with socket.create_server(("127.0.0.1", port)):
        assert f"Port {port} of postgres is already in use" in get_error_line(
            instance.run_command("up", "--only", CORE_SERVICES, check=False)
        )
        assert instance.run_command("doctor", check=False).returncode == 1
    instance.run_command("up", "--only", CORE_SERVICES)
    count_json = instance.run_command(
        "sql", "select count(*) from raw.meter_readings", "--format", "json"
    ).stdout
    assert json.loads(count_json) == [{"count": initial_count + 2 * 97}]


@pytest.mark.slow
@pytest.mark.parametrize("kill_slice", [slice(None), slice(1)], ids=["all processes", "supervisord"])
def test_up_recovers_after_sigkill(instance, kill_slice):
    processes = list_process_tree(instance)
    for process in filter_running_processes(processes[kill_slice]):
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not filter_running_processes(processes[kill_slice]))
    instance.run_command("up", "--only", CORE_SERVICES)
    assert len(get_core_pids(instance)) == 3
    assert filter_running_processes(processes) == []


def test_missing_java_is_a_one_line_error(tmp_path):
    completed_process = Platform(tmp_path).run_command(
        "up", "--only", "kafka", check=False, PATH=str(tmp_path), JAVA_HOME=""
    )
    assert "Kafka needs Java 25" in get_error_line(completed_process)


def test_uncreatable_instance_directory_is_a_one_line_error(tmp_path):
    (tmp_path / "file").touch()
    line = get_error_line(Platform(tmp_path / "file" / "home").run_command("up", check=False))
    assert str(tmp_path / "file") in line
    assert "Not a directory" in line


def test_unreachable_broker_is_a_one_line_error(tmp_path):
    broker = f"127.0.0.1:{find_free_ports(1)[0]}"
    line = get_error_line(Platform(tmp_path).run_command("up", check=False, STROOMLIJN_KAFKA=broker))
    assert f"Kafka at {broker} cannot be reached" in line
    assert "check STROOMLIJN_KAFKA" in line


@pytest.mark.parametrize(
    ("name", "value"),
    [("DATABASE_URL", "postgres//me:hunter2@host"), ("KAFKA_OPTIONS", '{"sasl.password": ["hunter2"]}')],
)
def test_invalid_setting_error_names_the_variable_and_omits_its_value(tmp_path, name, value):
    line = get_error_line(
        Platform(tmp_path).run_command("sql", "select 1", check=False, **{f"STROOMLIJN_{name}": value})
    )
    assert f"STROOMLIJN_{name}" in line
    assert "hunter2" not in line


def test_sql_prints_each_format_and_escapes_formulas_and_control_characters(instance):
    query = "select '=1+1' as a, -1.50 as b, null as b, e'x\\ny' as c"
    assert json.loads(instance.run_command("sql", query, "--format", "json").stdout) == [
        {"a": "=1+1", "b": -1.5, "b_2": None, "c": "x\ny"}
    ]
    assert instance.run_command("sql", query, "--format", "csv").stdout == 'a,b,b_2,c\n\'=1+1,-1.50,,"x\ny"\n'
    assert instance.run_command("sql", query).stdout.splitlines()[2].split() == ["=1+1", "-1.50", r"x\ny"]
    assert json.loads(instance.run_command("sql", "select 1 where false", "--json").stdout) == []


def test_commands_print_json_with_the_json_option(instance, tmp_path):
    def run_json_command(*arguments):
        return json.loads(instance.run_command(*arguments, "--json").stdout)

    assert {"check": "stream", "result": "ok", "detail": ""} in run_json_command("doctor")
    assert run_json_command("dead-letters") == run_json_command("dead-letters", "list") == []
    assert (
        instance.run_command(
            "dead-letters", "--topic", "meter.usage", "retry", "--all", check=False
        ).returncode
        == 2
    )
    assert run_json_command("meters", "simulate", "--meters=3", "--from=2026-01-05", "--to=2026-01-05") == {
        "published": 3 * 97,
        "meters": 3,
        "first_at": "2026-01-04T23:00:00Z",
        "last_at": "2026-01-05T23:00:00Z",
    }
    assert run_json_command("backup", tmp_path / "backup")["bytes"] > 0


def test_batch_writes_progress_to_a_terminal_on_stderr_and_only_json_to_stdout(instance):
    instance.run_command("meters", "simulate", "--meters", 2, "--from", "2026-03-02", "--to", "2026-03-02")
    instance.run_command("wait")
    master_fd, slave_fd = os.openpty()
    variables = instance.environment | {"TERM": "xterm", "COLUMNS": "120"}
    command = instance.build_command("batch", "--only", "meters", "--json")
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=slave_fd) as batch_process:
        os.close(slave_fd)
        terminal_output = b""
        with suppress(OSError):
            while chunk := os.read(master_fd, 1 << 16):
                terminal_output += chunk
        assert json.load(batch_process.stdout).keys() == {"meters", "models"}
    os.close(master_fd)
    assert b"Building: int_meters__" in terminal_output


def test_logs_prints_the_log_of_the_named_service(instance):
    assert "ready to accept connections" in instance.run_command("logs", "postgres", "-n", 1000).stdout


def test_help_imports_no_heavy_library():
    script = "import sys, stroomlijn.cli; print(*sys.modules)"
    module_names = subprocess.run(
        [sys.executable, "-c", script], cwd=REPOSITORY_DIRECTORY, capture_output=True, text=True
    ).stdout
    assert "click" in module_names.split()
    assert not {"polars", "numpy", "pydantic", "psycopg2", "confluent_kafka", "dbt", "yaml"} & set(
        module_names.split()
    )


def test_every_command_has_an_example():
    def iterate_commands(group):
        for command in group.commands.values():
            yield from iterate_commands(command) if hasattr(command, "commands") else [command]

    assert [command.name for command in iterate_commands(main) if "Example" not in (command.help or "")] == []

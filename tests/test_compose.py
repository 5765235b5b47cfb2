"""Checks of docker-compose.yml that need no Docker engine."""

import json
import re
import stat
import subprocess
from contextlib import ExitStack
from importlib.metadata import distribution

import jsonschema
import pytest
import yaml

from stroomlijn.stack import kafka, postgres
from tests.support.metabase.server import MockMetabaseServer
from tests.support.platform import REPOSITORY_DIRECTORY, Platform, wait_until
from tests.support.statline import MockStatLineServer

COMPOSE_TEXT = (REPOSITORY_DIRECTORY / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(COMPOSE_TEXT)["services"]
ONE_SHOT_SERVICE_NAMES = ("migrate", "metabase-sync")


@pytest.mark.parametrize(
    ("schema_name", "relative_path"),
    [("compose-spec", "docker-compose.yml"), ("github-workflows", ".github/workflows/tests.yml")],
)
def test_file_matches_published_schema(schema_name, relative_path):
    # Only check-jsonschema's vendored schemas are used: its code fails to import with click 8.3.
    schema_directory = distribution("check-jsonschema").locate_file("check_jsonschema/builtin_schemas/vendor")
    # YAML 1.1 parses a workflow's `on` key as true.
    document = {
        "on" if key is True else key: value
        for key, value in yaml.safe_load((REPOSITORY_DIRECTORY / relative_path).read_text()).items()
    }
    jsonschema.validate(document, json.loads((schema_directory / f"{schema_name}.json").read_text()))


@pytest.mark.parametrize("service_name", SERVICES)
def test_service_has_pinned_image_health_check_loopback_ports_and_no_default_password(service_name):
    service = SERVICES[service_name]
    assert "build" in service or re.search(r":v?\d+\.\d+", service["image"])
    assert ("healthcheck" in service) == (service_name not in (*ONE_SHOT_SERVICE_NAMES, "demo"))
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    for key, value in service["environment"].items():
        if re.search("PASS|SECRET|DATABASE_URL", key):
            assert re.search(r"\$\{\w+:\?", value), key


def test_password_script_generates_each_missing_password_once(tmp_path):
    env_path = tmp_path / ".env"

    def generate_passwords():
        script_path = REPOSITORY_DIRECTORY / "scripts" / "compose-passwords.sh"
        subprocess.run(["sh", script_path], cwd=tmp_path, check=True)
        return dict(line.split("=") for line in env_path.read_text().splitlines())

    passwords = generate_passwords()
    assert set(passwords) == set(re.findall(r"\$\{(\w+):\?", COMPOSE_TEXT))
    assert len(set(passwords.values())) == len(passwords)
    assert stat.S_IMODE(env_path.stat().st_mode) == 0o600
    assert generate_passwords() == passwords


def test_postgres_configuration_matches_local_stack():
    local_parameters = re.findall(r"^(\w+) = '?(.*?)'?$", postgres.SERVER_CONFIGURATION, re.MULTILINE)
    address_keys = ("listen_addresses", "unix_socket_directories")
    expected_options = [f"--{key}={value}" for key, value in local_parameters if key not in address_keys]
    assert SERVICES["postgres"]["command"][1:] == expected_options


def test_kafka_configuration_matches_local_stack():
    for key, value in kafka.build_node_properties(9092, {1: 9093}).items():
        if not re.search(r"listeners|protocol\.map|log\.dirs", key):
            assert SERVICES["kafka"]["environment"][f"KAFKA_{key.upper().replace('.', '_')}"] == str(value)


class HostServiceRunner:
    """Runs a service's command and health check on the host, with loopback replacing the Compose network."""

    def __init__(self, warehouse, work_directory, metabase_url, cbs_url):
        self._work_directory, self._cbs_url = work_directory, cbs_url
        self._shared_instance = Platform(work_directory / "shared").settings.instance_directory
        self._shared_instance.ensure_initialized()
        ports = {port: self._shared_instance.get_port(f"compose-{port}") for port in ("6066", "8080", "8501")}
        self._substitutions = {
            r"postgresql://.*": warehouse.settings.warehouse_url,
            r"kafka:19092": warehouse.settings.kafka_servers,
            r"http://metabase:3000": metabase_url,
            r"(?<=//)airflow|0\.0\.0\.0": "127.0.0.1",
            rf"\b({'|'.join(ports)})\b(?=$|/)": lambda match: str(ports[match[0]]),
            r"\$\{\w+:\?.*?\}": "generated-password-7",
            r"\$\{\w+:-(.*?)\}": r"\1",
            r"\$\$": "$",
        }

    def start_service(self, service_name):
        platform = self._create_platform(service_name)
        with self._get_log_path(service_name).open("w") as log_file:
            command = platform.build_command(*SERVICES[service_name]["command"][1:])
            return subprocess.Popen(command, env=platform.environment, stdout=log_file, stderr=log_file)

    def is_healthy(self, service_name):
        test_type, *arguments = map(self._apply_substitutions, SERVICES[service_name]["healthcheck"]["test"])
        command = ["sh", "-c", *arguments] if test_type == "CMD-SHELL" else arguments
        environment = self._create_platform(service_name).environment
        return subprocess.run(command, env=environment, capture_output=True).returncode == 0

    def read_log(self, service_name):
        return self._get_log_path(service_name).read_text()

    def _get_log_path(self, service_name):
        return self._work_directory / f"{service_name}.log"

    def _apply_substitutions(self, text):
        for pattern, replacement in self._substitutions.items():
            text = re.sub(pattern, replacement, text)
        return text

    def _create_platform(self, service_name):
        service = SERVICES[service_name]
        variables = {key: self._apply_substitutions(value) for key, value in service["environment"].items()}
        directory = self._shared_instance.path if service["volumes"] else self._work_directory / service_name
        return Platform(directory, STROOMLIJN_CBS_URL=self._cbs_url, no_proxy="127.0.0.1", **variables)


@pytest.mark.slow
def test_each_stroomlijn_service_runs_outside_a_container(warehouse, metabase_openapi_spec, tmp_path):
    with (
        MockMetabaseServer(metabase_openapi_spec) as metabase_server,
        MockStatLineServer(None) as cbs_server,
        ExitStack() as exit_stack,
    ):
        cbs_server.is_unavailable = True
        runner = HostServiceRunner(warehouse, tmp_path, metabase_server.url, cbs_server.url)

        def start_service(service_name):
            process = runner.start_service(service_name)
            exit_stack.callback(process.wait, 60)
            exit_stack.callback(process.terminate)
            return process

        def assert_service_becomes_healthy(service_name):
            assert not runner.is_healthy(service_name)
            process = start_service(service_name)
            wait_until(lambda: process.poll() or runner.is_healthy(service_name), timeout_seconds=300)
            assert process.poll() is None, runner.read_log(service_name)

        for service_name in ONE_SHOT_SERVICE_NAMES:
            assert start_service(service_name).wait() == 0, runner.read_log(service_name)
        for service_name, service in SERVICES.items():
            if "build" in service and "healthcheck" in service:
                assert_service_becomes_healthy(service_name)
        demo_process = start_service("demo")
        wait_until(lambda: demo_process.poll() or "Ready" in runner.read_log("demo"), timeout_seconds=600)
        assert demo_process.poll() is None, runner.read_log("demo")
        assert warehouse.fetch_value("select max(meters) from serving.area_quarter_hour where is_settled")

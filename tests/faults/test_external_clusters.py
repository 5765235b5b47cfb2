"""External Kafka and PostgreSQL clusters, configured only through settings."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import psutil
import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from stroomlijn.core.config import Settings
from stroomlijn.events.kafka_admin import KafkaAdmin, build_client_config
from stroomlijn.events.schemas import READINGS_TOPIC, TOPICS, USAGE_TOPIC
from tests.faults import faults
from tests.faults.brokers import start_brokers
from tests.faults.stream import ReadingStream
from tests.support import kafka_topics
from tests.support.platform import Platform, wait_until

pytestmark = pytest.mark.slow

PASSWORD = "a-secret-4471"
UNSAFE_DEFAULTS = {
    "default.replication.factor": 1,
    "log.cleanup.policy": "compact",
    "log.flush.interval.messages": 2**63 - 1,
    "log.retention.hours": 1,
    "log.retention.bytes": 1_000_000,
    "message.max.bytes": 100_000,
    "unclean.leader.election.enable": "true",
}
SAFE_CONFIG = {
    "cleanup.policy": "delete",
    "retention.ms": "604800000",
    "retention.bytes": "-1",
    "max.message.bytes": "1048588",
    "unclean.leader.election.enable": "false",
}
ANY_DENIAL = (
    ResourceType.ANY,
    None,
    ResourcePatternType.ANY,
    None,
    None,
    AclOperation.ANY,
    AclPermissionType.DENY,
)


@contextmanager
def start_client_platform(instance_directory, **settings):
    """Start a platform in `instance_directory` with `settings`, retrying until its clusters are ready."""
    instance_directory.mkdir()
    (instance_directory / "settings.env").write_text(
        "".join(f"STROOMLIJN_{key}='{value}'\n" for key, value in settings.items())
    )
    platform = Platform(instance_directory)
    try:
        wait_until(
            lambda: not platform.run_command("up", "--only", "kafka,postgres,stream", check=False).returncode
        )
        yield platform
    finally:
        platform.run_command("down")


def test_losing_the_leader_of_three_brokers_loses_and_duplicates_no_reading(tmp_path, fault_seed):
    with (
        start_brokers(tmp_path, 3, lambda properties: properties | {"min.insync.replicas": 2}) as (
            bootstrap_servers,
            broker_processes,
        ),
        start_client_platform(tmp_path / "home", KAFKA=bootstrap_servers) as platform,
        ReadingStream(platform, fault_seed) as stream,
    ):
        stream.wait_for_traffic()
        admin = AdminClient(build_client_config(platform.settings))
        partition = admin.list_topics(timeout=60).topics[READINGS_TOPIC.name].partitions[0]
        assert len(partition.replicas) == 3
        broker_processes[partition.leader].kill()
        stream.wait_for_traffic()
        stream.publisher.flush_messages()
        assert stream.find_mismatches() == []
        assert platform.fetch_rows("select * from raw.stream_losses") == []


def test_topics_are_durable_on_three_brokers_with_unsafe_defaults(tmp_path):
    with start_brokers(tmp_path, 3, lambda properties: properties | UNSAFE_DEFAULTS) as (
        bootstrap_servers,
        _,
    ):
        settings = Settings(home=tmp_path, kafka=bootstrap_servers)
        admin, kafka_admin = AdminClient(build_client_config(settings)), KafkaAdmin(settings, 60)
        wait_until(lambda: len(admin.list_topics(timeout=120).brokers) == 3)
        kafka_admin.create_topics()
        expected_config = SAFE_CONFIG | {"min.insync.replicas": "2"}
        for topic in TOPICS:
            assert expected_config.items() <= kafka_admin.get_topic_config(topic).items()
            partitions = admin.list_topics(timeout=60).topics[topic.name].partitions.values()
            assert {len(partition.replicas) for partition in partitions} == {3}
        assert kafka_admin.find_topic_problems() == []

        prefixed_settings = settings.model_copy(update={"topic_prefix": "single."})
        KafkaAdmin(prefixed_settings.model_copy(update={"replication_factor": 1}), 60).create_topics()
        problems = KafkaAdmin(prefixed_settings, 60).find_topic_problems()
        assert [(problem.setting, problem.value) for problem in problems] == [("replication.factor", "1")] * 4


def test_a_cluster_that_denies_describe_configs_gets_durable_topics_and_reports_compaction(tmp_path):
    properties = UNSAFE_DEFAULTS | {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "log.cleaner.backoff.ms": 200,
    }
    with start_brokers(tmp_path, 1, lambda defaults: defaults | properties) as (bootstrap_servers, _):
        settings = Settings(home=tmp_path, kafka=bootstrap_servers)
        admin, kafka_admin = AdminClient(build_client_config(settings)), KafkaAdmin(settings, 60)
        for operation, permission in (
            (AclOperation.ALL, AclPermissionType.ALLOW),
            (AclOperation.DESCRIBE_CONFIGS, AclPermissionType.DENY),
        ):
            bindings = [
                AclBinding(kind, name, ResourcePatternType.LITERAL, "User:*", "*", operation, permission)
                for kind, name in ((ResourceType.TOPIC, "*"), (ResourceType.BROKER, "kafka-cluster"))
            ]
            for future in admin.create_acls(bindings, request_timeout=120).values():
                future.result()

        with start_client_platform(tmp_path / "home", KAFKA=bootstrap_servers) as platform:
            platform.run_command("down", "--only", "stream")
            kafka_topics.enable_compaction(settings)
            kafka_topics.send_transactions(settings, 1, [(["a"], True), (["b"], False), (["c"], True)])
            kafka_topics.send_and_compact(settings, 0, ["a"] * 5)
            assert "DescribeConfigs=denied" in platform.run_command("up", "--only", "stream").stderr
            platform.run_command("wait")
            assert platform.fetch_rows("select kafka_partition, messages from raw.stream_losses") == [(0, 4)]
            status = json.loads(platform.run_command("status", "--json").stdout)
            assert [problem["severity"] for problem in status["topic_problems"]] == ["info"] * 4
            assert "misconfigured" not in platform.run_command("alerts", "check").stdout

        for future in admin.delete_acls([AclBindingFilter(*ANY_DENIAL)]).values():
            future.result()
        config = wait_until(lambda: kafka_admin.get_topic_config(USAGE_TOPIC))
        assert (SAFE_CONFIG | {"flush.messages": "1"}).items() <= config.items()


@pytest.fixture
def certificate_path(tmp_path):
    """Return the path of a self-signed certificate for 127.0.0.1. Its key has the suffix .key."""
    path = tmp_path / "server.crt"
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-days",
        "2",
        "-subj",
        "/CN=127.0.0.1",
    ]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path.with_suffix(".key"), "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


@pytest.fixture
def tls_database_url(tmp_path, certificate_path):
    """Yield the URL of a PostgreSQL server that rejects connections without TLS."""
    server = Platform(tmp_path / "database")
    try:
        server.run_command("up", "--only", "postgres")
        server.run_command("down")
        data_directory = server.instance_directory / "postgres"
        for path in (certificate_path, certificate_path.with_suffix(".key")):
            shutil.chown(shutil.copy(path, data_directory), data_directory.stat().st_uid)
        (data_directory / "postgresql.auto.conf").write_text("ssl = on\n")
        (data_directory / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")
        server.run_command("up", "--only", "postgres")
        yield f"{server.settings.warehouse_url}?sslmode=verify-full&sslrootcert={certificate_path}"
    finally:
        server.run_command("down")


def test_sasl_and_tls_work_for_every_client_and_no_secret_is_exposed(
    tmp_path, certificate_path, tls_database_url, fault_seed
):
    keystore_path = tmp_path / "keystore.pem"
    keystore_path.write_text(certificate_path.with_suffix(".key").read_text() + certificate_path.read_text())
    jaas_options = f'username="meters" password="{PASSWORD}" user_meters="{PASSWORD}"'

    def add_sasl_properties(properties):
        return properties | {
            "listener.security.protocol.map": "PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "sasl.mechanism.inter.broker.protocol": "PLAIN",
            "listener.name.plaintext.plain.sasl.jaas.config": (
                f"org.apache.kafka.common.security.plain.PlainLoginModule required {jaas_options};"
            ),
            **{f"ssl.{store}.type": "PEM" for store in ("keystore", "truststore")},
            "ssl.keystore.location": keystore_path,
            "ssl.truststore.location": certificate_path,
        }

    options = {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": str(certificate_path),
        "sasl.mechanism": "PLAIN",
    }
    options |= {"sasl.username": "meters", "sasl.password": PASSWORD}
    with (
        start_brokers(tmp_path, 1, add_sasl_properties) as (bootstrap_servers, _),
        start_client_platform(
            tmp_path / "home",
            KAFKA=bootstrap_servers,
            KAFKA_OPTIONS=json.dumps(options),
            DATABASE_URL=tls_database_url,
        ) as platform,
    ):
        with ReadingStream(platform, fault_seed) as stream:
            stream.wait_for_traffic()
        assert stream.find_mismatches() == []
        platform.run_command("batch", "--only", "meters")
        stream.assert_settled_totals_match()

        invalid_options = json.dumps(options | {"sasl.password": f"{PASSWORD}-wrong"})
        error_output = platform.run_command(
            "wait", check=False, STROOMLIJN_KAFKA_OPTIONS=invalid_options
        ).stderr
        assert "refused the connection" in error_output
        outputs = [error_output, platform.run_command("status").stdout, platform.run_command("doctor").stdout]
        outputs += [log.read_text() for log in (platform.instance_directory / "logs").glob("*.log")]
        outputs += psutil.Process(faults.wait_for_pid(platform, "stream-0")).cmdline()
        database_password = Platform(tmp_path / "database").settings.instance_directory.get_secret("postgres")
        assert not [text for text in outputs if PASSWORD in text or database_password in text]

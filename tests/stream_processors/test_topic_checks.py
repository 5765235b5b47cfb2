"""What the commands and the watchdog report about topics on a real broker."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from stroomlijn.events import topic_config
from stroomlijn.events.kafka_admin import KafkaAdmin, KafkaUnavailableError
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC, USAGE_TOPIC
from tests.support import kafka_topics
from tests.support.platform import wait_until
from warehouse.monitoring.consumer_lag import wait_until_ingested
from warehouse.monitoring.health_checks import HealthMonitor


def test_unsafe_settings_are_named_until_their_remedies_are_applied(platform):
    config = {"retention.ms": "60000", "max.message.bytes": "2000", "unclean.leader.election.enable": "true"}
    assert kafka_topics.fetch_topic_alerts(platform) == {}
    kafka_topics.alter_config(platform.settings, config, USAGE_TOPIC.name)
    wait_until(lambda: KafkaAdmin(platform.settings).find_topic_problems())
    alerts = kafka_topics.fetch_topic_alerts(platform)
    outputs = [
        platform.run_command("up", "--only", "kafka").stderr,
        platform.run_command("wait").stderr,
        platform.run_command("status").stdout,
    ]
    for setting, value in config.items():
        for text in (*outputs, alerts[setting]):
            assert f"Topic meter.usage has {setting}={value}," in text
    with (
        pytest.raises(KafkaUnavailableError, match=r"meter\.usage has max\.message\.bytes=2000"),
        Publisher(platform.settings) as publisher,
    ):
        publisher.send_message(USAGE_TOPIC, os.urandom(3000))
    kafka_topics.apply_remedies(platform, outputs[0])
    assert kafka_topics.fetch_topic_alerts(platform) == {}


def test_topics_are_created_on_a_cluster_that_rejects_their_settings(platform, monkeypatch):
    monkeypatch.setattr(topic_config, "build_topic_config", lambda *_: {"unsupported.setting": "1"})
    kafka_admin = KafkaAdmin(platform.settings.model_copy(update={"topic_prefix": "hosted."}), 30)
    kafka_admin.create_topics()
    assert kafka_admin.describe_topic(READINGS_TOPIC).partition_count == 12
    kafka_admin.delete_topics()


def test_a_worker_restarts_instead_of_committing_with_an_outdated_partition_count(platform):
    log_path = platform.instance_directory / "logs" / "stream-0.log"
    log_size = log_path.stat().st_size
    wait_until_ingested(platform.settings, 120)
    platform.fetch_rows("update raw.stream_layout set home_partitions = 13")
    wait_until(lambda: b"meters are owned by 13 partitions, expected 12" in log_path.read_bytes()[log_size:])
    wait_until(lambda: platform.fetch_value("select home_partitions from raw.stream_layout") == 12)


def test_wait_and_status_name_an_open_transaction(platform):
    kafka_topics.send_transactions(platform.settings, 4, [(["a"], True)])
    wait_until_ingested(platform.settings, 120)
    offset = KafkaAdmin(platform.settings).get_end_offsets(READINGS_TOPIC)[4]
    producer = kafka_topics.create_transactional_producer(platform.settings)
    producer.begin_transaction()
    timestamp_ms = int((datetime.now(UTC) - timedelta(hours=1)).timestamp() * 1000)
    kafka_topics.send_readings(producer, 4, ["open", "a"], timestamp=timestamp_ms)
    expected_text = f"An open transaction blocks partition 4 of meter.readings at offset {offset};"

    completed_process = platform.run_command("wait", "--timeout", 0.2, check=False)
    assert completed_process.returncode == 1
    assert expected_text in completed_process.stderr
    [transaction] = json.loads(platform.run_command("status", "--json").stdout)["open_transactions"]
    assert expected_text in transaction["message"]
    assert (transaction["key"], transaction["blocked_offset_count"]) == ("open", 2)
    assert transaction["age_seconds"] // 3600 == 1

    monitor, settings = HealthMonitor(), platform.settings.model_copy(update={"max_lag_seconds": 1e-6})
    monitor.run_checks(settings)
    alert_message = platform.fetch_value("select message from ops.alerts where key = 'lag'")
    assert expected_text in alert_message
    assert "'open'" not in alert_message

    with subprocess.Popen(
        platform.build_command("wait"), env=platform.environment, stderr=subprocess.PIPE, text=True
    ) as waiting_process:
        assert expected_text in waiting_process.stderr.readline()
        producer.abort_transaction(60)
        waiting_process.communicate()
    assert waiting_process.returncode == 0
    assert platform.fetch_rows("select * from raw.stream_losses") == []

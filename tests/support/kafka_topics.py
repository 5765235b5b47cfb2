"""Helpers for tests of topic settings, producer transactions and compaction."""

import json
import re
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from stroomlijn.events.kafka_admin import KafkaAdmin, build_client_config
from stroomlijn.events.schemas import READINGS_TOPIC
from tests.support.platform import wait_until
from warehouse.monitoring.health_checks import HealthMonitor

# A segment is closed by a message whose timestamp is this much later than that of its first one.
_SEGMENT_MS = 1_800_000


def alter_config(settings, config, name=READINGS_TOPIC.name, resource_type=ResourceType.TOPIC):
    """Set the properties in `config`, and delete those whose value is None."""
    entries = [
        ConfigEntry(
            key, value, incremental_operation=AlterConfigOpType.SET if value else AlterConfigOpType.DELETE
        )
        for key, value in config.items()
    ]
    admin = AdminClient(build_client_config(settings))
    [future] = admin.incremental_alter_configs(
        [ConfigResource(resource_type, name, incremental_configs=entries)]
    ).values()
    future.result()


def enable_compaction(settings, policy="compact"):
    alter_config(
        settings, {"cleanup.policy": policy, "segment.ms": str(_SEGMENT_MS), "min.cleanable.dirty.ratio": "0"}
    )


def encode_current_reading(meter_id):
    reading = {"meter_id": meter_id, "read_at": datetime.now(UTC).isoformat(), "import_t1_wh": 1}
    return json.dumps(reading).encode()


def create_transactional_producer(settings):
    producer = Producer(build_client_config(settings) | {"transactional.id": uuid.uuid4().hex})
    producer.init_transactions(60)
    return producer


def send_readings(producer, partition, meter_ids, **options):
    """Send one reading for each of `meter_ids`, which are also the keys."""
    for meter_id in meter_ids:
        producer.produce(
            READINGS_TOPIC.name, encode_current_reading(meter_id), meter_id, partition, **options
        )
    assert producer.flush(60) == 0


def send_transactions(settings, partition, transactions):
    """Send `transactions`, each a list of meter ids and whether to commit it."""
    producer = create_transactional_producer(settings)
    for meter_ids, should_commit in transactions:
        producer.begin_transaction()
        send_readings(producer, partition, meter_ids)
        (producer.commit_transaction if should_commit else producer.abort_transaction)(60)


def send_and_compact(settings, partition, meter_ids):
    """Send readings of `meter_ids`, close the segment with one more, and wait until offset 0 is removed."""
    producer = Producer(build_client_config(settings))
    send_readings(producer, partition, meter_ids)
    send_readings(producer, partition, ["closing"], timestamp=int(time.time() * 1000) + _SEGMENT_MS + 60_000)
    with closing(Consumer(build_client_config(settings) | {"group.id": "test"})) as consumer:

        def fetch_first_offset():
            consumer.assign([TopicPartition(READINGS_TOPIC.name, partition, 0)])
            return consumer.poll(60).offset()

        wait_until(fetch_first_offset)


def fetch_topic_alerts(platform):
    """Run the watchdog's checks, and return the messages of the open alerts on topics, by setting."""
    HealthMonitor().run_checks(platform.settings)
    return dict(
        platform.fetch_rows(
            "select split_part(key, ':', 2), message from ops.alerts "
            "where resolved_at is null and key like 'topic-config:%'"
        )
    )


def apply_remedies(platform, text):
    """Apply the `kafka-configs.sh` arguments in `text`."""
    for name, setting, value in set(re.findall(r"--alter --topic (\S+) --add-config (\S+)=(\S+)`", text)):
        alter_config(platform.settings, {setting: value}, name)
    wait_until(lambda: not KafkaAdmin(platform.settings).find_topic_problems())

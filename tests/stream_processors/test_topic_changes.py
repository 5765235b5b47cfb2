"""The worker on a real broker, after its topic was compacted or got another partition count."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, ResourceType

from stroomlijn.events.kafka_admin import build_client_config
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTRY_TOPIC
from tests.support import kafka_topics
from tests.support.platform import wait_until
from warehouse.monitoring.consumer_lag import wait_until_ingested

QUARTER = timedelta(minutes=15)
START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=4)
LOSSES_QUERY = "select kafka_partition, from_offset, messages, reason from raw.stream_losses order by 1"


@pytest.fixture
def frequent_compaction(servers):
    kafka_topics.alter_config(servers.settings, {"log.cleaner.backoff.ms": "200"}, "1", ResourceType.BROKER)
    yield
    kafka_topics.alter_config(servers.settings, {"log.cleaner.backoff.ms": None}, "1", ResourceType.BROKER)


@pytest.mark.parametrize(
    ("policy", "is_corrected_before_start"),
    [("compact", False), pytest.param("compact,delete", True, marks=pytest.mark.slow)],
)
@pytest.mark.usefixtures("frequent_compaction")
def test_exactly_the_unread_messages_that_compaction_removed_are_reported(
    isolated_platform, policy, is_corrected_before_start
):
    # Partition 0 owns meter m28. The worker forwards most of the other readings to their owner partitions.
    platform, settings = isolated_platform, isolated_platform.settings
    kafka_topics.send_readings(Producer(build_client_config(settings)), 0, ["m28"])
    wait_until_ingested(settings, 120)
    platform.run_command("down", "--only", "stream")
    kafka_topics.enable_compaction(settings, policy)
    kafka_topics.send_transactions(
        settings, 1, [(["a"], True), (["aborted"] * 3, False), (["aborted"], False), (["a"], True)]
    )
    kafka_topics.send_transactions(settings, 2, [(["t", "t"], True)] * 3)
    kafka_topics.send_and_compact(settings, 2, [])
    kafka_topics.send_transactions(settings, 2, [(["aborted"], False), (["u"], True)])
    kafka_topics.send_and_compact(settings, 0, ["m28"] * 40)
    if is_corrected_before_start:
        kafka_topics.apply_remedies(platform, platform.run_command("status").stdout)

    for arguments in (("up", "--only", "stream"), ("wait",)):
        completed_process = platform.run_command(*arguments, check=False)
        assert completed_process.returncode == (0 if is_corrected_before_start else 1)
        is_named = f"meter.readings has cleanup.policy={policy}" in completed_process.stderr
        assert is_named != is_corrected_before_start
    assert "At least 44 messages" in completed_process.stderr
    assert platform.fetch_rows(LOSSES_QUERY) == [
        (0, 1, 39, "compaction removed unread messages"),
        (2, 0, 5, "compaction removed unread messages"),
    ]
    reading_counts = platform.fetch_rows("select meter_id, count(*) from raw.meter_readings group by 1")
    assert dict(reading_counts) == {"m28": 2, "a": 2, "t": 1, "u": 1, "closing": 2}


def test_readings_count_once_after_the_partition_count_changes(isolated_platform):
    platform, meter_ids = isolated_platform, [f"meter-{index}" for index in range(60)]
    admin = AdminClient(build_client_config(platform.settings))

    def publish_readings(*quarter_indices):
        """Publish a reading per meter and index. Each uses 80 kW, which needs its registered capacity."""
        readings = [
            {"meter_id": meter_id, "read_at": START + index * QUARTER, "import_t1_wh": 7 + 20_000 * index}
            for index in quarter_indices
            for meter_id in meter_ids
        ]
        with Publisher(platform.settings) as publisher:
            publisher.publish_events(READINGS_TOPIC, pl.DataFrame(readings))

    def assert_ingested_once(quarter_count, owner_partition_count):
        wait_until_ingested(platform.settings, 120)
        assert platform.fetch_value("select count(*) from raw.meter_readings") == 60 * (quarter_count + 1)
        quarters = platform.fetch_rows("select import_wh, meters from live.area_quarter_hour")
        assert quarters == [(1_200_000, 60)] * quarter_count
        wait_until(
            lambda: (
                platform.fetch_rows("select home_partition from live.partition_power order by 1")
                == [(partition,) for partition in range(owner_partition_count)]
            )
        )

    with Publisher(platform.settings) as publisher:
        registrations = {"meter_id": meter_ids, "municipality_code": "GM0001", "capacity_kw": 100.0}
        publisher.publish_events(REGISTRY_TOPIC, pl.DataFrame(registrations))
    publish_readings(0, 1)
    assert_ingested_once(1, 12)
    used_partitions = platform.fetch_rows(
        "select kafka_partition from raw.stream_offsets where topic = 'meter.readings' and next_offset > 0 "
        "order by 1"
    )
    platform.run_command("down", "--only", "stream")
    admin.delete_topics([READINGS_TOPIC.name])[READINGS_TOPIC.name].result()
    admin.create_topics([NewTopic(READINGS_TOPIC.name, 5)])[READINGS_TOPIC.name].result()
    wait_until(lambda: READINGS_TOPIC.name in admin.list_topics(timeout=60).topics)
    publish_readings(2, 3)
    assert "meter.readings has partitions=5" in platform.run_command("up", "--only", "stream").stderr
    assert_ingested_once(3, 5)
    assert [loss[:1] for loss in platform.fetch_rows(LOSSES_QUERY)] == used_partitions
    assert "STROOMLIJN_PARTITIONS=5" in kafka_topics.fetch_topic_alerts(platform)["partitions"]

    admin.create_partitions([NewPartitions(READINGS_TOPIC.name, 12)])[READINGS_TOPIC.name].result()
    wait_until(lambda: platform.fetch_value("select home_partitions from raw.stream_layout") == 12)
    publish_readings(4)
    assert_ingested_once(4, 12)
    assert kafka_topics.fetch_topic_alerts(platform) == {}

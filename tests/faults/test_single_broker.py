"""Every acknowledged reading is counted exactly once under each fault, on real processes."""

import json
import os
import urllib.error
import urllib.request

import psutil
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from stroomlijn.events.encoding import encode_events
from stroomlijn.events.kafka_admin import KafkaAdmin, build_client_config
from stroomlijn.events.schemas import READINGS_TOPIC
from tests.faults import faults
from tests.faults.fault_instance import start_isolated_platform
from tests.faults.seeds import SEED_VARIABLE, get_base_seed
from tests.faults.stream import ReadingStream
from tests.support.platform import wait_until


def start_services_and_drain(platform):
    """Restore the services and the worker count that a test changed, and wait until the lag is zero."""
    platform.run_command("up", "--only", "kafka,postgres,stream", "--workers", 2)
    platform.run_command("wait")


def fetch_losses(platform):
    return platform.fetch_rows("select reason, sum(messages) from raw.stream_losses group by reason")


def fetch_worker_health(platform):
    """Return the HTTP status and the problems that the health endpoint of the first worker reports."""
    port = platform.settings.instance_directory.get_port("stream-0")
    try:
        response = urllib.request.urlopen(f"http://127.0.0.1:{port}/health")
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)["problems"]


@pytest.fixture(scope="module")
def isolated_platform(tmp_path_factory):
    with start_isolated_platform(tmp_path_factory.mktemp("faults") / "home") as platform:
        yield platform


@pytest.fixture
def stream(isolated_platform, fault_seed):
    """Yield a publishing stream whose meters no other test has, with empty live totals and no losses."""
    start_services_and_drain(isolated_platform)
    # Live totals are per area, so they would include the meters of earlier tests.
    isolated_platform.fetch_rows("delete from live.area_quarter_hour")
    with ReadingStream(isolated_platform, fault_seed) as reading_stream:
        # A worker has recorded an earlier test's topic deletion by the time it ingests from the new topic.
        reading_stream.wait_for_traffic()
        reading_stream.wait_until_ingested()
        isolated_platform.fetch_rows("delete from raw.stream_losses")
        reading_stream.wait_for_traffic()
        yield reading_stream


@pytest.fixture(scope="module")
def streams_to_settle(isolated_platform):
    """Yield a dict of streams by test id. At teardown, run one batch and verify their settled totals.

    A batch per test would double the module's duration.
    """
    streams_by_test_id = {}
    yield streams_by_test_id
    if streams_by_test_id:
        start_services_and_drain(isolated_platform)
        isolated_platform.run_command("batch", "--only", "meters")
    for test_id, reading_stream in streams_by_test_id.items():
        try:
            reading_stream.assert_settled_totals_match()
        except AssertionError as error:
            error.add_note(f"These are the settled totals of {test_id}, {SEED_VARIABLE}={get_base_seed()}")
            raise


@pytest.mark.parametrize("inject_fault", faults.FAULT_INJECTORS, ids=lambda injector: injector.__name__)
def test_no_reading_is_lost_or_duplicated(stream, inject_fault, streams_to_settle, request):
    if inject_fault is faults.fill_disk and not stream.platform.instance_directory.is_mount():
        pytest.skip("only root can mount the tmpfs that fill_disk resizes")
    inject_fault(stream)
    stream.wait_for_traffic()
    assert stream.find_mismatches() == []
    if inject_fault in (faults.reset_readings_topic, faults.delete_kafka_data):
        assert fetch_losses(stream.platform) == [("the topic was made again; unread messages are gone", None)]
    else:
        assert fetch_losses(stream.platform) == []
    streams_to_settle[request.node.nodeid] = stream


def test_a_reading_on_two_partitions_is_never_counted_twice(stream, streams_to_settle, request):
    with stream.pause_publishing():
        for _ in range(40):
            for message in encode_events(
                READINGS_TOPIC, stream.generate_readings(stream.published_interval_count), 1
            ):
                for partition in stream.rng.sample(range(12), stream.rng.randint(1, 2)):
                    stream.publisher.send_message(READINGS_TOPIC, message, partition=partition)
            stream.published_interval_count += 1
    faults.kill_worker(stream)
    stream.wait_for_traffic()
    with stream.pause_publishing():
        assert set(stream.find_mismatches(should_allow_duplicates=True)) <= {"live"}
        actual = stream.fetch_area_intervals("live.area_quarter_hour")
        expected = stream.compute_expected_area_intervals()
    assert 0 < sum(row[0] for row in actual.values()) <= sum(row[0] for row in expected.values())
    streams_to_settle[request.node.nodeid] = stream


def test_a_recreated_topic_that_exceeds_the_stored_offsets_is_read_from_its_start(stream):
    with stream.pause_publishing():
        faults.reset_readings_topic(stream)
        stream.publish_next_interval()
        stream.wait_until_ingested()
        stream.platform.run_command("down", "--only", "stream")
        kafka_admin = KafkaAdmin(stream.platform.settings, timeout_seconds=30)
        kafka_admin.delete_topics()
        kafka_admin.create_topics()
        stream.reconnect_publisher()
        for _ in range(10):
            stream.publish_next_interval()
        stream.platform.run_command("up", "--only", "stream")
        assert stream.find_mismatches() == []


@pytest.mark.slow
def test_running_workers_follow_a_topic_that_is_recreated_with_another_partition_count(stream):
    platform = stream.platform
    admin = AdminClient(build_client_config(platform.settings))
    for partition_count in (5, 12):
        with stream.pause_publishing():
            stream.wait_until_ingested()
            workers = [psutil.Process(faults.wait_for_pid(platform, f"stream-{index}")) for index in range(2)]
            # A running worker would recreate the topic first.
            for worker in workers:
                worker.suspend()
            try:
                admin.delete_topics([READINGS_TOPIC.name])[READINGS_TOPIC.name].result()
                new_topic = NewTopic(READINGS_TOPIC.name, partition_count)
                admin.create_topics([new_topic])[READINGS_TOPIC.name].result()
                wait_until(lambda: READINGS_TOPIC.name in admin.list_topics(timeout=60).topics)
                stream.reconnect_publisher()
                stream.publish_next_interval()
            finally:
                for worker in workers:
                    worker.resume()
        stream.wait_for_traffic()
        assert stream.find_mismatches() == []
        assert platform.fetch_value("select home_partitions from raw.stream_layout") == partition_count


def test_unread_messages_deleted_by_retention_are_reported(stream):
    platform = stream.platform
    with stream.pause_publishing():
        stream.wait_until_ingested()
        platform.run_command("down", "--only", "stream")
        for _ in range(4):
            stream.publish_next_interval()
        stream.publisher.flush_messages()
        admin = AdminClient(build_client_config(platform.settings))
        log_start = TopicPartition(READINGS_TOPIC.name, 3, faults.fetch_committed_offsets(platform)[3] + 5)
        [deletion] = admin.delete_records([log_start]).values()
        deletion.result()
    platform.run_command("up", "--only", "stream")
    stream.wait_until_ingested()
    assert fetch_losses(platform) == [("retention removed unread messages", 5)]
    assert json.loads(platform.run_command("status", "--json").stdout)["losses"] == 1


def test_log_truncation_on_the_broker_is_detected(stream):
    """When a broker loses unsynced writes, new messages get offsets that the worker has already committed."""
    platform = stream.platform
    with stream.pause_publishing():
        stream.wait_until_ingested()
        platform.run_command("down", "--only", "stream")
        partition_directory = platform.instance_directory / "kafka" / "data" / f"{READINGS_TOPIC.name}-3"
        active_segment = max(partition_directory.glob("*.log"))
        broker = psutil.Process(faults.wait_for_pid(platform, "kafka"))
        broker.suspend()
        os.truncate(active_segment, active_segment.stat().st_size - 10)
        faults.kill_broker(stream)
        stream.reconnect_publisher()
        for _ in range(4):
            stream.publish_next_interval()
    platform.run_command("up", "--only", "stream")
    assert stream.find_mismatches(should_allow_duplicates=True) == []
    assert fetch_losses(platform) == [("the broker lost the end of its log", None)]


def test_worker_memory_is_bounded_while_postgres_is_unavailable(stream):
    platform = stream.platform
    workers = [psutil.Process(faults.wait_for_pid(platform, f"stream-{index}")) for index in range(2)]
    with stream.pause_publishing():
        stream.wait_until_ingested()
        platform.run_command("down", "--only", "postgres")
        wait_until(lambda: "PostgreSQL" in fetch_worker_health(platform)[1].get(READINGS_TOPIC.name, ""))
        initial_rss_bytes = {worker: worker.memory_info().rss for worker in workers}
        for index in range(300):
            stream.publisher.send_message(READINGS_TOPIC, b" " * 900_000, partition=index % 12)
        stream.publisher.flush_messages()
    stream.wait_for_traffic()
    assert max(worker.memory_info().rss - initial_rss_bytes[worker] for worker in workers) < 30e6
    platform.run_command("up", "--only", "postgres")
    assert stream.find_mismatches() == []


def test_a_hanging_agent_fails_the_health_check_and_is_restarted(stream):
    platform, settings_path = stream.platform, stream.platform.instance_directory / "settings.env"
    original_settings = settings_path.read_text()
    platform.run_command("down", "--only", "stream")
    settings_path.write_text(f"{original_settings}STROOMLIJN_STREAM_HANG_SECONDS=12\n")
    try:
        platform.run_command("up", "--only", "stream", "--workers", 1)
    finally:
        settings_path.write_text(original_settings)
    hanging_pid = faults.wait_for_pid(platform, "stream-0")
    with faults.pause_commits(platform):
        wait_until(lambda: fetch_worker_health(platform) == (503, {READINGS_TOPIC.name: "stuck"}))
        wait_until(lambda: faults.wait_for_pid(platform, "stream-0") != hanging_pid)
    assert stream.find_mismatches() == []


@pytest.mark.slow
def test_duplicates_are_detected_when_the_offset_condition_is_removed(stream):
    platform = stream.platform
    definition = platform.fetch_value("select pg_get_functiondef('raw.advance_offset'::regproc)")
    assert "next_offset = began_at" in definition
    platform.fetch_rows(definition.replace("next_offset = began_at", "true"))
    try:
        faults.pause_worker(stream)
        assert {"rows", "live"} <= set(stream.find_mismatches())
    finally:
        platform.fetch_rows(definition)
        # Without the condition, a worker's in-memory state can be inconsistent with the stored offsets.
        platform.run_command("down", "--only", "stream")

"""Fault injectors. Each takes a publishing `ReadingStream`, and the fault has ended when it returns.

No injector restarts a failed worker: the platform must do that itself.
"""

import os
import shutil
import signal
import subprocess
import time
from contextlib import closing, contextmanager

import psutil
from confluent_kafka.admin import AdminClient, NewPartitions

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.encoding import encode_events
from stroomlijn.events.kafka_admin import KafkaAdmin, build_client_config
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC
from stroomlijn.stack import lifecycle
from stroomlijn.stack.supervisor import Supervisor
from tests.support.platform import wait_until
from warehouse.db.connection import open_connection
from warehouse.db.locks import AdvisoryLock


def wait_for_pid(platform, process_name):
    return wait_until(
        lambda: Supervisor(platform.settings.instance_directory).get_process_ids().get(process_name)
    )


def are_services_healthy(platform, *service_names):
    try:
        for name in service_names:
            lifecycle.get_services(platform.settings)[name].check_health()
    except StroomlijnError:
        return False
    return True


def kill_process(platform, process_name):
    """Send SIGKILL to `process_name`, and wait until the supervisor has restarted it."""
    killed_pid = wait_for_pid(platform, process_name)
    os.kill(killed_pid, signal.SIGKILL)
    wait_until(lambda: wait_for_pid(platform, process_name) != killed_pid)


def wait_for_servers(platform):
    wait_until(lambda: are_services_healthy(platform, "kafka", "postgres"))


@contextmanager
def pause_commits(platform):
    """Block each worker at the start of its next transaction, holding an uncommitted micro-batch."""
    with closing(open_connection(platform.settings)) as connection:
        connection.cursor().execute(f"select pg_advisory_xact_lock({AdvisoryLock.ERASURE.key_sql})")
        yield


def fetch_committed_offsets(platform):
    """Return the stored next offset of each partition of the readings topic."""
    return dict(
        platform.fetch_rows(
            "select kafka_partition, next_offset from raw.stream_offsets where topic = 'meter.readings'"
        )
    )


def wait_for_all_partitions(stream):
    """Wait until every partition is committed up to its current end offset, by any worker."""
    end_offsets = KafkaAdmin(stream.platform.settings, timeout_seconds=30).get_end_offsets(READINGS_TOPIC)
    wait_until(
        lambda: all(
            fetch_committed_offsets(stream.platform).get(partition, 0) >= end_offset
            for partition, end_offset in end_offsets.items()
        )
    )


def kill_worker(stream):
    kill_process(stream.platform, f"stream-{stream.rng.randrange(2)}")


def pause_worker(stream):
    """Suspend a worker that holds a micro-batch, and resume it after its partitions are reassigned."""
    platform = stream.platform
    worker = psutil.Process(wait_for_pid(platform, f"stream-{stream.rng.randrange(2)}"))
    wait_for_all_partitions(stream)
    with pause_commits(platform):
        # Whichever transaction is blocked, this ensures that the next micro-batch contains readings.
        for _ in range(3):
            stream.wait_for_traffic()
        worker.suspend()
    try:
        wait_for_all_partitions(stream)
    finally:
        worker.resume()
    stream.wait_for_traffic()


def scale_workers(stream):
    for worker_count in (stream.rng.choice([1, 3]), 2):
        stream.platform.run_command("up", "--only", "stream", "--workers", worker_count)
        stream.wait_for_traffic()


def restart_postgres(stream):
    stream.platform.run_command("down", "--only", "postgres")
    stream.wait_for_traffic()
    stream.platform.run_command("up", "--only", "postgres")


def kill_postgres(stream):
    kill_process(stream.platform, "postgres")
    wait_for_servers(stream.platform)


def kill_postgres_before_commit_ack(stream):
    """Kill PostgreSQL while a commit waits for a missing standby: it is durable but not acknowledged."""
    platform = stream.platform
    with closing(open_connection(platform.settings)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        wait_for_all_partitions(stream)
        cursor.execute("alter system set synchronous_standby_names = 'absent'")
        cursor.execute("select pg_reload_conf()")
        wait_until(
            lambda: platform.fetch_rows("select pid from pg_stat_activity where wait_event = 'SyncRep'")
        )
        cursor.execute("alter system reset synchronous_standby_names")
    kill_postgres(stream)


def kill_broker(stream):
    kill_process(stream.platform, "kafka")
    wait_for_servers(stream.platform)


def fill_disk(stream):
    """Shrink the tmpfs that Kafka, PostgreSQL and the logs share to its used size, for 2 to 4 seconds."""
    instance_directory = stream.platform.instance_directory
    original_size_bytes = shutil.disk_usage(instance_directory).total

    def resize_file_system(size_bytes):
        return not subprocess.run(
            ["mount", "-o", f"remount,size={size_bytes}", instance_directory], capture_output=True
        ).returncode

    wait_until(lambda: resize_file_system(shutil.disk_usage(instance_directory).used))
    try:
        time.sleep(stream.rng.uniform(2, 4))
    finally:
        assert resize_file_system(original_size_bytes)
    wait_for_servers(stream.platform)


def add_partition(stream):
    """Add a partition to the readings topic, and publish one interval of readings to it."""
    settings = stream.platform.settings
    partition_count = (
        KafkaAdmin(settings, timeout_seconds=30).describe_topic(READINGS_TOPIC).partition_count + 1
    )
    admin = AdminClient(build_client_config(settings))
    admin.create_partitions([NewPartitions(READINGS_TOPIC.name, partition_count)])[
        READINGS_TOPIC.name
    ].result()
    with stream.pause_publishing(), Publisher(settings) as publisher:
        stream.wait_until_ingested()
        for message in encode_events(
            READINGS_TOPIC, stream.generate_readings(stream.published_interval_count), 100
        ):
            publisher.send_message(READINGS_TOPIC, message, partition=partition_count - 1)
        publisher.flush_messages()
        stream.published_interval_count += 1
        stream.wait_until_ingested()


def reset_readings_topic(stream):
    """Delete the readings topic once it is fully ingested, and wait until a worker has recreated it."""
    settings = stream.platform.settings
    with stream.pause_publishing():
        stream.wait_until_ingested()
        admin = AdminClient(build_client_config(settings))
        admin.delete_topics([READINGS_TOPIC.name])[READINGS_TOPIC.name].result()
        _wait_for_recreated_topics(stream)


def delete_kafka_data(stream):
    with stream.pause_publishing():
        stream.wait_until_ingested()
        stream.platform.run_command("down", "--only", "kafka")
        shutil.rmtree(stream.platform.instance_directory / "kafka")
        stream.platform.run_command("up", "--only", "kafka")
        _wait_for_recreated_topics(stream)


def _wait_for_recreated_topics(stream):
    wait_until(
        lambda: not any(fetch_committed_offsets(stream.platform)[partition] for partition in range(12))
    )
    stream.reconnect_publisher()


FAULT_INJECTORS = (
    kill_worker,
    pause_worker,
    scale_workers,
    restart_postgres,
    kill_postgres,
    kill_postgres_before_commit_ack,
    fill_disk,
    kill_broker,
    reset_readings_topic,
    delete_kafka_data,
    add_partition,
)

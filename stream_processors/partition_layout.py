"""The number of partitions that own meters, and the redistribution of meter state when it changes."""

import logging

from stream_processors.checkpoints import Checkpoint, CheckpointManager
from stream_processors.meter_state import MeterStateStore
from stream_processors.processors.readings import fetch_registry_periods
from stroomlijn.events.kafka_admin import KafkaAdmin
from stroomlijn.events.schemas import READINGS_TOPIC
from warehouse.db.connection import Cursor, fetch_value
from warehouse.db.locks import AdvisoryLock
from warehouse.monitoring.consumer_lag import compute_lag, get_end_offsets

_logger = logging.getLogger(__name__)


def fetch_owner_partition_count(cursor: Cursor) -> int:
    return fetch_value(cursor, "select home_partitions from raw.stream_layout")


def build_layout_check_sql(cursor: Cursor, owner_partition_count: int) -> bytes:
    """Return a statement that fails unless `owner_partition_count` is current. It needs the erasure lock."""
    return cursor.mogrify("select raw.require_owner_partition_count(%s)", [owner_partition_count])


def update_partition_layout(cursor: Cursor, kafka_admin: KafkaAdmin) -> None:
    """Make the stored owner partition count follow the readings topic, in the transaction of `cursor`."""
    target_count = kafka_admin.get_owner_partition_count(READINGS_TOPIC)
    cursor.execute(
        "insert into raw.stream_layout (home_partitions) values (%s) on conflict do nothing", [target_count]
    )
    if not _should_redistribute(cursor, kafka_admin, target_count):
        return
    # Waits for the micro-batches that are being written. Later ones fail the layout check.
    cursor.execute(f"select pg_advisory_xact_lock({AdvisoryLock.ERASURE.key_sql})")
    if (stored_count := fetch_owner_partition_count(cursor)) != target_count:
        _logger.warning("Redistributing meter state from %s to %s partitions", stored_count, target_count)
        _redistribute_meter_state(cursor, stored_count, target_count)


def _should_redistribute(cursor: Cursor, kafka_admin: KafkaAdmin, target_count: int) -> bool:
    """Return whether to change the owner partition count to `target_count`.

    A partition that does not exist can own no meter. Otherwise the count only grows, so that workers with
    different settings agree, and not during a backlog, whose readings newer ones would overtake.
    """
    stored_count = fetch_owner_partition_count(cursor)
    if stored_count == target_count:
        return False
    end_offsets = get_end_offsets(kafka_admin, (READINGS_TOPIC,))
    topic_id, partition_offsets = end_offsets[READINGS_TOPIC]
    if len(partition_offsets) < stored_count:
        return True
    is_new_topic = not fetch_value(
        cursor,
        "select count(*) from raw.stream_offsets where topic = %s and topic_id = %s",
        [READINGS_TOPIC.name, topic_id],
    )
    return is_new_topic or (
        target_count > stored_count and not compute_lag(cursor, end_offsets)[READINGS_TOPIC.name]
    )


def _redistribute_meter_state(cursor: Cursor, old_count: int, new_count: int) -> None:
    """Replace the checkpoints of `old_count` partitions by up-to-date ones of `new_count` partitions."""
    old_store, new_store = MeterStateStore(old_count), MeterStateStore(new_count)
    old_store.set_registry_periods(fetch_registry_periods(cursor, "true", {}))
    # Restores the checkpoints, and replays the later loads.
    CheckpointManager(cursor, old_store, list(range(old_count)), old_count)
    for partition in range(old_count):
        new_store.restore_partition(old_store.serialize_partition(partition))
    load_id = fetch_value(cursor, "select coalesce(max(last_load_id), 0) from live.meter_state")
    cursor.execute(
        """
        delete from live.meter_checkpoints;
        delete from live.partition_power;
        delete from live.meter_state;
        insert into live.meter_state (home_partition, checkpoint_load_id, last_load_id)
        select generate_series(0, %(count)s - 1), %(load_id)s, %(load_id)s;
        update raw.stream_layout set home_partitions = %(count)s
        """,
        {"count": new_count, "load_id": load_id},
    )
    for partition in range(new_count):
        Checkpoint(partition, load_id, new_store.serialize_partition(partition)).insert_row(cursor)

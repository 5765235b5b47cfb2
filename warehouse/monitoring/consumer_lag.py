"""Consumer lag: Kafka's end offsets minus the offsets committed in PostgreSQL."""

import time
from collections.abc import Callable
from contextlib import suppress

from psycopg2 import InterfaceError, OperationalError

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.kafka_admin import KafkaAdmin, KafkaUnavailableError
from stroomlijn.events.open_transactions import find_open_transactions
from stroomlijn.events.schemas import TOPICS, Topic
from warehouse.db.connection import Cursor, DatabaseUnavailableError, open_transaction

# Per topic: its id in Kafka, and the end offset of each partition.
TopicEndOffsets = dict[Topic, tuple[str, dict[int, int]]]


def get_end_offsets(kafka_admin: KafkaAdmin, topics: tuple[Topic, ...] = TOPICS) -> TopicEndOffsets:
    return {
        topic: (kafka_admin.describe_topic(topic).topic_id, kafka_admin.get_end_offsets(topic))
        for topic in topics
    }


def compute_lag(cursor: Cursor, end_offsets: TopicEndOffsets) -> dict[str, int]:
    """Return, per topic, the number of messages before `end_offsets` that are not yet ingested."""
    cursor.execute("select topic, topic_id, kafka_partition, next_offset from raw.stream_offsets")
    committed_offsets = {
        (topic, topic_id, partition): offset for topic, topic_id, partition, offset in cursor.fetchall()
    }
    return {
        topic.name: sum(
            max(0, end_offset - committed_offsets.get((topic.name, topic_id, partition), 0))
            for partition, end_offset in offsets.items()
        )
        for topic, (topic_id, offsets) in end_offsets.items()
    }


def fetch_consumer_lag(settings: Settings) -> dict[str, int]:
    end_offsets = get_end_offsets(KafkaAdmin(settings))
    with open_transaction(settings, "operator") as cursor:
        return compute_lag(cursor, end_offsets)


def wait_until_ingested(
    settings: Settings, timeout_seconds: float, on_progress: Callable[[int], None] = lambda _: None
) -> None:
    """Wait until every message published before the call is ingested. Raise after `timeout_seconds`.

    `on_progress` receives the remaining message count. Kafka and PostgreSQL must be available at the start;
    later outages are retried.
    """
    deadline = time.monotonic() + timeout_seconds
    kafka_admin = KafkaAdmin(settings)
    remaining_count = sum(fetch_consumer_lag(settings).values())
    # The second pass covers readings that the worker forwarded to their owner partition during the first.
    for _ in range(2):
        end_offsets = None
        while True:
            try:
                end_offsets = end_offsets or get_end_offsets(kafka_admin)
                with open_transaction(settings, "operator") as cursor:
                    while (
                        remaining_count := sum(compute_lag(cursor, end_offsets).values())
                    ) and time.monotonic() < deadline:
                        on_progress(remaining_count)
                        cursor.connection.commit()
                        time.sleep(0.05)
                if not remaining_count:
                    break
            except KafkaUnavailableError, DatabaseUnavailableError, OperationalError, InterfaceError:
                time.sleep(0.5)
            if time.monotonic() >= deadline:
                lines = [
                    f"{remaining_count:,} messages were not ingested within {timeout_seconds:g} s. "
                    "See `stroomlijn status` and `stroomlijn logs stream`, or wait longer."
                ]
                with suppress(KafkaUnavailableError):
                    lines += [entry.message for entry in find_open_transactions(settings, kafka_admin)]
                raise StroomlijnError("\n".join(lines))

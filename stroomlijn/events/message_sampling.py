"""Read the newest messages of some topics, without joining a consumer group or committing an offset."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, TopicPartition

from stroomlijn.core.config import Settings
from stroomlijn.events.kafka_admin import (
    KafkaAdmin,
    KafkaUnavailableError,
    build_client_config,
    get_topic_name,
)
from stroomlijn.events.schemas import Topic

_MESSAGES_PER_PARTITION = 20
_ADMIN_TIMEOUT_SECONDS, _FETCH_TIMEOUT_SECONDS = 3, 10

# The next offset to consume, by topic name, topic id and partition.
type StoredOffsets = Mapping[tuple[str, str, int], int]


def sample_unconsumed_messages(
    settings: Settings, topics: Sequence[Topic], stored_offsets: StoredOffsets
) -> Iterator[bytes]:
    """Yield the values of each partition's newest messages, from `stored_offsets` on.

    Raise KafkaUnavailableError if Kafka is unreachable, denies reading, or times out.
    """
    if not (offset_ranges := _fetch_offset_ranges(settings, topics, stored_offsets)):
        return
    config = build_client_config(settings) | {
        # The client requires a group id. That of the workers is one that the cluster's ACLs allow.
        "group.id": f"{settings.topic_prefix}stroomlijn.{topics[0].name}",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "earliest",
        "fetch.wait.max.ms": 10,
    }
    deadline = time.monotonic() + _FETCH_TIMEOUT_SECONDS
    with closing(Consumer(config)) as consumer:
        consumer.assign([TopicPartition(*key, offsets.start) for key, offsets in offset_ranges.items()])
        while offset_ranges:
            message = consumer.poll(max(0, deadline - time.monotonic()))
            if message is None or time.monotonic() > deadline:
                raise KafkaUnavailableError(
                    f"Reading from Kafka at {settings.kafka_servers} exceeded {_FETCH_TIMEOUT_SECONDS} s."
                )
            if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaUnavailableError(
                    f"Cannot read from Kafka at {settings.kafka_servers}: {error.str()}."
                )
            if not error:
                yield message.value() or b""
            # The last offset can be a transaction marker, in which case only the end of partition arrives.
            key = (message.topic() or "", message.partition() or 0)
            if key in offset_ranges and (error or (message.offset() or 0) >= offset_ranges[key][-1]):
                del offset_ranges[key]
                consumer.pause([TopicPartition(*key)])


def _fetch_offset_ranges(
    settings: Settings, topics: Sequence[Topic], stored_offsets: StoredOffsets
) -> dict[tuple[str, int], range]:
    """Return the non-empty offset ranges to read, by prefixed topic name and partition."""
    kafka_admin, offset_ranges = KafkaAdmin(settings, _ADMIN_TIMEOUT_SECONDS), {}
    for topic in topics:
        topic_id, start_offsets = (
            kafka_admin.describe_topic(topic).topic_id,
            kafka_admin.get_start_offsets(topic),
        )
        for partition, end_offset in kafka_admin.get_end_offsets(topic).items():
            start_offset = max(
                start_offsets.get(partition, 0),
                stored_offsets.get((topic.name, topic_id, partition), 0),
                end_offset - _MESSAGES_PER_PARTITION,
            )
            if start_offset < end_offset:
                offset_ranges[get_topic_name(settings, topic), partition] = range(start_offset, end_offset)
    return offset_ranges

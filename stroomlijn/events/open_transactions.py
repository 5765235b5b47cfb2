"""Producer transactions that are neither committed nor aborted. Workers cannot read past the start of one."""

import time
from dataclasses import dataclass

from confluent_kafka import TopicPartition

from stroomlijn.core.config import Settings
from stroomlijn.events.kafka_admin import KafkaAdmin, get_topic_name
from stroomlijn.events.schemas import TOPICS, Topic
from stroomlijn.events.uncommitted_reader import open_uncommitted_reader

_FETCH_TIMEOUT_SECONDS = 5
_MAX_KEY_CHARS = 64


@dataclass(frozen=True)
class OpenTransaction:
    """The oldest open transaction of a partition. librdkafka does not expose its producer id."""

    topic: str
    partition: int
    offset: int
    blocked_offset_count: int
    # From the transaction's first message; None if that has no such field, or could not be fetched.
    age_seconds: int | None
    key: str | None

    @property
    def message(self) -> str:
        sentences = [
            f"An open transaction blocks partition {self.partition} of {self.topic} at offset {self.offset}; "
            f"the partition ends at {self.offset + self.blocked_offset_count}.",
            self.age_seconds is not None and f"Its first message is {self.age_seconds:,} s old.",
            self.key and f"That message has key {self.key!r}.",
            "Commit or abort it in its producer, or wait for that producer's transaction.timeout.ms. "
            "`kafka-transactions.sh describe-producers` shows the producer id.",
        ]
        return " ".join(sentence for sentence in sentences if sentence)


def find_open_transactions(settings: Settings, kafka_admin: KafkaAdmin) -> list[OpenTransaction]:
    return [transaction for topic in TOPICS for transaction in _find_in_topic(settings, kafka_admin, topic)]


def _find_in_topic(settings: Settings, kafka_admin: KafkaAdmin, topic: Topic) -> list[OpenTransaction]:
    # In this order, a message that arrives between the two requests does not appear to be blocked.
    end_offsets = kafka_admin.get_end_offsets(topic)
    blocked_offsets = {
        partition: offset
        for partition, offset in sorted(kafka_admin.get_last_stable_offsets(topic).items())
        if offset < end_offsets.get(partition, 0)
    }
    if not blocked_offsets:
        return []
    details = _fetch_ages_and_keys(settings, topic, blocked_offsets)
    return [
        OpenTransaction(
            get_topic_name(settings, topic),
            partition,
            offset,
            end_offsets[partition] - offset,
            *details.get(partition, (None, None)),
        )
        for partition, offset in blocked_offsets.items()
    ]


def _fetch_ages_and_keys(
    settings: Settings, topic: Topic, offsets: dict[int, int]
) -> dict[int, tuple[int | None, str | None]]:
    """Return the age in seconds and the key of the message at each of `offsets`, by partition."""
    details: dict[int, tuple[int | None, str | None]] = {}
    deadline = time.monotonic() + _FETCH_TIMEOUT_SECONDS
    with open_uncommitted_reader(settings, topic, offsets) as consumer:
        while len(details) < len(offsets) and time.monotonic() < deadline:
            message = consumer.poll(0.1)
            if message is None or message.error() or (partition := message.partition()) is None:
                continue
            timestamp_ms, key = message.timestamp()[1], message.key()
            details.setdefault(
                partition,
                (
                    max(0, int(time.time() - timestamp_ms / 1000)) if timestamp_ms > 0 else None,
                    key.decode(errors="backslashreplace")[:_MAX_KEY_CHARS] if key else None,
                ),
            )
            consumer.pause([TopicPartition(get_topic_name(settings, topic), partition)])
    return details

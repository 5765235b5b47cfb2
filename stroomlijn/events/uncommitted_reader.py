"""A short-lived consumer that also receives the messages of open and aborted transactions."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from confluent_kafka import Consumer, TopicPartition

from stroomlijn.core.config import Settings
from stroomlijn.events.kafka_admin import build_consumer_config, get_topic_name
from stroomlijn.events.schemas import Topic


@contextmanager
def open_uncommitted_reader(
    settings: Settings, topic: Topic, start_offsets: Mapping[int, int], **config_overrides: Any
) -> Iterator[Consumer]:
    """Yield a consumer of `topic` at `start_offsets`, by partition. It does not join the consumer group."""
    config = build_consumer_config(settings, topic) | {
        "isolation.level": "read_uncommitted",
        "fetch.wait.max.ms": 10,
        "fetch.queue.backoff.ms": 2,
        "queued.max.messages.kbytes": 8000,
        **config_overrides,
    }
    topic_name = get_topic_name(settings, topic)
    with closing(Consumer(config)) as consumer:
        consumer.assign([TopicPartition(topic_name, *entry) for entry in start_offsets.items()])
        yield consumer

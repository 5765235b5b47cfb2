"""An idempotent Kafka producer that checks every delivery."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, repeat
from types import TracebackType
from typing import Self

import polars as pl
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from stroomlijn.core.config import Settings
from stroomlijn.events.encoding import encode_events
from stroomlijn.events.kafka_admin import (
    KafkaAdmin,
    KafkaUnavailableError,
    build_client_config,
    get_topic_name,
)
from stroomlijn.events.partitioning import compute_partitions
from stroomlijn.events.schemas import READINGS_TOPIC, Topic

# The delivery errors that a topic setting can cause, and that setting.
_SETTINGS_BY_ERROR_CODE = {
    KafkaError.INVALID_RECORD: "cleanup.policy",
    KafkaError.MSG_SIZE_TOO_LARGE: "max.message.bytes",
    KafkaError.NOT_ENOUGH_REPLICAS: "min.insync.replicas",
}


class Publisher:
    """A context manager whose exit waits until Kafka has acknowledged every message.

    Raises KafkaUnavailableError if the cluster is unreachable at construction, or if a message is not
    acknowledged within `delivery_timeout_seconds`. Publishing the same events again is always safe.
    """

    def __init__(
        self,
        settings: Settings,
        delivery_timeout_seconds: float = 60,
        owner_partition_count: int | None = None,
    ) -> None:
        self._settings = settings
        self._kafka_admin = KafkaAdmin(settings)
        self._kafka_admin.ping_cluster()
        self._owner_partition_counts: dict[Topic, int] = (
            {READINGS_TOPIC: owner_partition_count} if owner_partition_count else {}
        )
        self._delivery_error: KafkaError | None = None
        # A message of several events has a unique key, so that a compacted topic accepts and retains it.
        self._unique_keys = map(f"{uuid.uuid4().hex}-{{}}".format, count())
        self._producer = Producer(
            {
                "compression.type": "lz4",
                # The managed broker calls fsync per request, so fewer, larger requests have lower latency.
                "linger.ms": 20,
                "queue.buffering.max.kbytes": 131_072,
                **build_client_config(settings),
                "enable.idempotence": True,
                "partitioner": "murmur2_random",
                "delivery.timeout.ms": int(delivery_timeout_seconds * 1000),
                "delivery.report.only.error": True,
                "on_delivery": self._record_delivery_error,
            }
        )

    def publish_events(self, topic: Topic, events: pl.DataFrame, events_per_message: int = 1000) -> None:
        """Queue `events`, whose columns are fields of `topic`, preserving each meter's event order."""
        if events.is_empty():
            return
        owner_partitions = self._compute_owner_partitions(topic, events["meter_id"])
        for (partition,), partition_events in (
            events.with_columns(owner_partitions).partition_by(owner_partitions.name, as_dict=True).items()
        ):
            messages = encode_events(topic, partition_events, events_per_message)
            if events_per_message == 1:
                self.send_messages(topic, messages, partition_events["meter_id"].to_list(), repeat(partition))
            else:
                self.send_messages(topic, messages, self._unique_keys, repeat(partition))

    def send_messages(
        self, topic: Topic, values: Iterable[bytes], keys: Iterable[str | None], partitions: Iterable[int]
    ) -> None:
        """Queue each of `values` as `send_message` does, with less overhead per message."""
        produce, topic_name = self._producer.produce, get_topic_name(self._settings, topic)
        for value, key, partition in zip(values, keys, partitions, strict=False):
            try:
                produce(topic_name, value, key, partition)
            except BufferError, KafkaException:
                self.send_message(topic, value, key, partition)
        self._producer.poll(0)
        self._raise_delivery_error()

    def send_message(
        self, topic: Topic, value: bytes | None, key: str | None = None, partition: int = -1
    ) -> None:
        """Queue one message, blocking while the queue is full. `partition` -1 uses the partitioner."""
        while True:
            try:
                self._producer.produce(get_topic_name(self._settings, topic), value, key, partition)
            except BufferError:
                self._producer.poll(0.05)
                self._raise_delivery_error()
            except KafkaException as error:
                self._delivery_error = error.args[0]
                self._raise_delivery_error()
            else:
                return

    def flush_messages(self) -> None:
        """Wait until all queued messages are acknowledged. Raise KafkaUnavailableError if one fails."""
        while self._producer.flush(0.5):
            self._raise_delivery_error()
        self._raise_delivery_error()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        exception_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if not isinstance(error, KafkaUnavailableError):
            self.flush_messages()

    def _compute_owner_partitions(self, topic: Topic, meter_ids: pl.Series) -> pl.Series:
        if topic not in self._owner_partition_counts:
            partition_count = self._kafka_admin.get_owner_partition_count(topic)
            self._owner_partition_counts[topic] = partition_count if topic.is_partitioned_by_meter else 1
        distinct_ids = meter_ids.unique()
        owner_partitions = pl.Series(compute_partitions(distinct_ids, self._owner_partition_counts[topic]))
        return meter_ids.replace_strict(distinct_ids, owner_partitions).alias("home_partition")

    def _record_delivery_error(self, error: KafkaError | None, _: Message) -> None:
        self._delivery_error = self._delivery_error or error

    def _raise_delivery_error(self) -> None:
        if not self._delivery_error:
            return
        sentences = [
            f"Kafka at {self._settings.kafka_servers} did not acknowledge a message "
            f"({self._delivery_error.str()}): check `stroomlijn status` and run the command again; "
            "duplicates are counted once."
        ]
        if setting := _SETTINGS_BY_ERROR_CODE.get(self._delivery_error.code()):
            with suppress(KafkaUnavailableError):
                problems = self._kafka_admin.find_topic_problems()
                sentences += [problem.message for problem in problems if problem.setting == setting]
        raise KafkaUnavailableError(" ".join(sentences))

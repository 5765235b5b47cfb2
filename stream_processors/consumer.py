"""The thread that fetches one topic in bulk and submits its micro-batches to the agents."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, NoReturn, override

import psycopg2
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_processors import metrics, offsets, partition_layout
from stream_processors.assignment import PartitionAssignment, WorkItem
from stream_processors.batch_builder import BatchBuilder, get_next_position
from stream_processors.compaction import CompactionDetector
from stream_processors.micro_batch import MicroBatch, PartitionPosition
from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StaleStateError, StroomlijnError
from stroomlijn.events.kafka_admin import KafkaAdmin, TopicMetadata, build_consumer_config, get_topic_name
from stroomlijn.events.schemas import READINGS_TOPIC, Topic
from warehouse.db.connection import open_transaction

_logger = logging.getLogger(__name__)

# How long a batch waits for more messages. A lower value reduces latency, but causes more transactions at low
# message rates.
_LINGER_SECONDS = 0.05
_IDLE_POLL_SECONDS = 0.25
_BUSY_POLL_SECONDS = 0.005
_EXPECTED_ERRORS = (StaleStateError, StroomlijnError, KafkaException, psycopg2.Error)
CONSUMER_TUNING = {
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 500,
    "fetch.wait.max.ms": 250,
    "fetch.queue.backoff.ms": 2,
    "fetch.error.backoff.ms": 100,
    # One megabyte for each partition. The partitions of a backlog then advance at the same rate, so a batch
    # spans few minutes and updates few rows of the live aggregates.
    "fetch.max.bytes": 12_000_000,
    "queued.min.messages": 30_000,
    "queued.max.messages.kbytes": 32_000,
    "topic.metadata.refresh.interval.ms": 10_000,
}


class TopicConsumer(threading.Thread):
    def __init__(
        self, settings: Settings, topic: Topic, submit_work_item: Callable[[WorkItem], None]
    ) -> None:
        super().__init__(name=topic.name, daemon=True)
        self._settings, self._topic, self._submit_work_item = settings, topic, submit_work_item
        self._prefixed_topic_name = get_topic_name(settings, topic)
        self._tick_interval_seconds = 1 if topic == READINGS_TOPIC else 5
        self._assignment: PartitionAssignment | None = None
        self._compaction_detector: CompactionDetector
        self._last_error_message = "starting"
        # Partitions that start one message early, to verify that this message is unchanged.
        self._unverified_partitions: set[int] = set()
        self._next_tick_at = 0.0
        self.stop_event = threading.Event()
        # Stops advancing if this thread hangs, or if an agent hangs and the pipeline stays full.
        self.last_heartbeat_at = time.monotonic()

    @property
    def unhealthy_reason(self) -> str | None:
        """None once the current assignment has committed without an error; otherwise the reason."""
        assignment = self._assignment
        is_healthy = assignment and assignment.has_committed and not assignment.error
        return None if is_healthy else self._last_error_message

    @override
    def run(self) -> None:
        """Consume until `stop_event` is set. After any exception, restart from the stored offsets."""
        while not self.stop_event.is_set():
            self.last_heartbeat_at = time.monotonic()
            try:
                self._consume_topic()
            except Exception as error:
                error_message = " ".join(str(error).split())
                if error_message != self._last_error_message:
                    is_unexpected = not isinstance(error, _EXPECTED_ERRORS)
                    _logger.warning(
                        "Restarting the consumer of %s: %s",
                        self._topic.name,
                        error_message,
                        exc_info=is_unexpected,
                    )
                self._last_error_message = error_message
                metrics.RECOVERY_COUNTER.labels(self._topic.name).inc()
                self.stop_event.wait(0.5)

    def _consume_topic(self) -> None:
        """Join the consumer group and fetch batches until `stop_event` is set or an exception occurs."""
        # Join the group only if the database is usable, or every retry would rebalance the other workers.
        with open_transaction(self._settings, "worker") as cursor:
            cursor.execute("select from raw.stream_offsets limit 0")
        kafka_admin = KafkaAdmin(self._settings)
        kafka_admin.create_topics()
        topic_metadata = kafka_admin.describe_topic(self._topic)
        if self._topic == READINGS_TOPIC:
            with open_transaction(self._settings, "worker") as cursor:
                partition_layout.update_partition_layout(cursor, kafka_admin)
        self._compaction_detector = CompactionDetector(self._settings, kafka_admin, self._topic)

        def handle_assignment(consumer: Consumer, partitions: list[TopicPartition]) -> None:
            self._close_assignment()
            self._assignment = PartitionAssignment(
                self._settings,
                kafka_admin,
                self._topic,
                topic_metadata,
                [entry.partition for entry in partitions],
            )
            self._last_error_message, self._next_tick_at = "starting", 0
            self._seek_to_positions(consumer, kafka_admin)

        config = CONSUMER_TUNING | build_consumer_config(self._settings, self._topic)
        with closing(Consumer(config)) as consumer:
            try:
                consumer.subscribe(
                    [self._prefixed_topic_name],
                    on_assign=handle_assignment,
                    on_revoke=lambda *_: self._close_assignment(),
                )
                while not self.stop_event.is_set():
                    self.last_heartbeat_at = time.monotonic()
                    self._fetch_batch(consumer, kafka_admin, topic_metadata)
            finally:
                self._close_assignment()

    def _fetch_batch(
        self, consumer: Consumer, kafka_admin: KafkaAdmin, topic_metadata: TopicMetadata
    ) -> None:
        """Fetch and submit a micro-batch, or an empty one if a tick is due. Re-raise an agent's error."""
        assignment, builder = self._assignment, BatchBuilder()
        timeout_seconds, deadline = _IDLE_POLL_SECONDS, None
        while (
            timeout_seconds > 0
            and builder.next_fetch_count
            and (messages := consumer.consume(builder.next_fetch_count, timeout_seconds))
        ):
            if not assignment or assignment is not self._assignment:
                break
            builder.add_messages(self._verify_messages(messages, assignment, kafka_admin, topic_metadata))
            deadline = deadline or time.monotonic() + _LINGER_SECONDS
            # While the pipeline is full, waiting adds no latency, and larger batches are cheaper.
            timeout_seconds = max(
                deadline - time.monotonic(), _BUSY_POLL_SECONDS if assignment.is_pipeline_full else 0
            )
        if not assignment or assignment is not self._assignment:
            if builder or messages:
                # Some messages may predate the rebalance, so fetch again from the stored offsets.
                self._seek_to_positions(consumer, kafka_admin)
        elif assignment.error:
            raise assignment.error
        elif builder or time.monotonic() >= self._next_tick_at:
            self._next_tick_at = time.monotonic() + self._tick_interval_seconds
            self._require_same_topic(kafka_admin, topic_metadata)
            batch = self._build_batch(consumer, assignment.positions, builder)
            losses = self._compaction_detector.find_losses(batch)
            self._submit_work_item(assignment.create_work_item(batch, losses))

    def _verify_messages(
        self,
        messages: list[Any],
        assignment: PartitionAssignment,
        kafka_admin: KafkaAdmin,
        topic_metadata: TopicMetadata,
    ) -> list[Any]:
        """Return `messages` without those that were fetched again for verification.

        Raise KafkaException if Kafka reports an error, and StaleStateError if it has lost messages.
        """
        for failed_message in filter(Message.error, messages):
            if failed_message.error().code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION):
                self._restart_partition(failed_message.partition(), assignment, kafka_admin, topic_metadata)
            raise KafkaException(failed_message.error())
        if not self._unverified_partitions:
            return messages
        new_messages = []
        for message in messages:
            if (partition := message.partition()) not in self._unverified_partitions:
                new_messages.append(message)
            elif get_next_position(message) == assignment.positions[partition]:
                self._unverified_partitions.remove(partition)
            elif self._compaction_detector.is_offset_removed(
                partition, assignment.positions[partition].offset - 1
            ):
                # Compaction removed the message after it was read, so this one is new.
                self._unverified_partitions.remove(partition)
                new_messages.append(message)
            else:
                self._restart_partition(partition, assignment, kafka_admin, topic_metadata)
        return new_messages

    def _build_batch(
        self, consumer: Consumer, positions: dict[int, PartitionPosition], builder: BatchBuilder
    ) -> MicroBatch:
        """Return the micro-batch in `builder`, and advance `positions` to its end."""
        topic_partitions = [TopicPartition(self._prefixed_topic_name, partition) for partition in positions]
        end_positions = {
            # Transaction markers occupy offsets, but are not delivered as messages.
            fetch_position.partition: PartitionPosition(fetch_position.offset)
            for fetch_position in consumer.position(topic_partitions)
            if fetch_position.offset > positions[fetch_position.partition].offset
            and fetch_position.partition not in self._unverified_partitions
        } | builder.end_positions
        offset_ranges = {
            partition: (positions[partition], end_position)
            for partition, end_position in end_positions.items()
        }
        positions |= end_positions
        lags = (
            consumer.get_watermark_offsets(entry, cached=True)[1] - positions[entry.partition].offset
            for entry in topic_partitions
        )
        return builder.build_batch(offset_ranges, sum(max(0, lag) for lag in lags))

    def _require_same_topic(self, kafka_admin: KafkaAdmin, topic_metadata: TopicMetadata) -> None:
        """Raise StaleStateError if the topic's metadata differs from `topic_metadata`.

        Call this after a fetch: old offsets into a recreated topic would skip messages.
        """
        if (actual_metadata := kafka_admin.describe_topic(self._topic)) != topic_metadata:
            raise StaleStateError(
                f"topic was recreated or repartitioned: {actual_metadata}, expected {topic_metadata}"
            )

    def _restart_partition(
        self,
        partition: int,
        assignment: PartitionAssignment,
        kafka_admin: KafkaAdmin,
        topic_metadata: TopicMetadata,
    ) -> NoReturn:
        """Reset `partition` to the log's start offset, record the loss, and raise StaleStateError."""
        self._close_assignment()
        start_offset = kafka_admin.get_start_offsets(self._topic)[partition]
        position = assignment.positions[partition]
        self._require_same_topic(kafka_admin, topic_metadata)
        if start_offset != position.offset:
            with open_transaction(self._settings, "worker") as cursor:
                offsets.reset_to_start_offset(
                    cursor, self._topic, assignment.topic_id, partition, position, start_offset
                )
        raise StaleStateError(
            f"offset {position.offset} of partition {partition} is missing or was overwritten; "
            f"the log starts at offset {start_offset}"
        )

    def _seek_to_positions(self, consumer: Consumer, kafka_admin: KafkaAdmin) -> None:
        """Position `consumer` at the assignment's offsets, one message early where that can be verified."""
        if not self._assignment:
            return
        positions, start_offsets = self._assignment.positions, kafka_admin.get_start_offsets(self._topic)
        self._unverified_partitions = {
            partition
            for partition, position in positions.items()
            if position.previous_timestamp_ms and position.offset > start_offsets[partition]
        }
        seek_offsets = {
            partition: position.offset - (partition in self._unverified_partitions)
            for partition, position in positions.items()
        }
        consumer.assign(
            [
                TopicPartition(self._prefixed_topic_name, *partition_offset)
                for partition_offset in seek_offsets.items()
            ]
        )

    def _close_assignment(self) -> None:
        assignment, self._assignment = self._assignment, None
        if assignment:
            assignment.drain_and_close()

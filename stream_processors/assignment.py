"""A worker's ownership of some partitions of a topic, until the next rebalance or the first error.

No in-memory state outlives an assignment: the next one starts from what PostgreSQL has committed. This is the
stream's only recovery mechanism, for every kind of error.
"""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from queue import Queue

import numpy as np
import polars as pl

from stream_processors import live_store, metrics, offsets, partition_layout
from stream_processors.micro_batch import BatchProcessor, MicroBatch, WriteSet
from stream_processors.processors.cbs import CbsProcessor
from stream_processors.processors.readings import ReadingsProcessor
from stream_processors.processors.registrations import RegistrationProcessor
from stream_processors.processors.usage import UsageProcessor
from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StaleStateError
from stroomlijn.events.kafka_admin import KafkaAdmin, TopicMetadata
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTRY_TOPIC, USAGE_TOPIC, Rejection, Topic
from warehouse.db.binary_copy import encode_rows
from warehouse.db.connection import Cursor, open_connection

# One batch is committed and one is processed while the next is fetched.
_MAX_IN_FLIGHT_BATCHES = 2


class PartitionAssignment:
    def __init__(
        self,
        settings: Settings,
        kafka_admin: KafkaAdmin,
        topic: Topic,
        topic_metadata: TopicMetadata,
        assigned_partitions: list[int],
    ) -> None:
        self.topic, self.topic_id = topic, topic_metadata.topic_id
        self.error: Exception | None = None
        self.has_committed = False
        self._in_flight: Queue[None] = Queue(_MAX_IN_FLIGHT_BATCHES)
        with ExitStack() as exit_stack:
            read_cursor, self._write_cursor = (
                exit_stack.enter_context(closing(open_connection(settings, "worker"))).cursor()
                for _ in range(2)
            )
            # Limits how long other workers wait for the locks of a worker frozen in a transaction.
            for cursor in (read_cursor, self._write_cursor):
                cursor.execute("set idle_in_transaction_session_timeout = '60s'")
                cursor.connection.commit()
            offsets.initialize_offsets(read_cursor, topic, topic_metadata, assigned_partitions)
            if (actual_topic_id := kafka_admin.describe_topic(topic).topic_id) != self.topic_id:
                raise StaleStateError(
                    f"topic was recreated: its id is {actual_topic_id}, expected {self.topic_id}"
                )
            read_cursor.connection.commit()
            # Read offsets and state from one snapshot: the previous owner may still be committing.
            read_cursor.execute("set transaction isolation level repeatable read")
            self.positions = offsets.fetch_positions(read_cursor, topic, assigned_partitions)
            owner_partition_count = partition_layout.fetch_owner_partition_count(read_cursor)
            self._fencing_statements = (
                [partition_layout.build_layout_check_sql(read_cursor, owner_partition_count)]
                if topic == READINGS_TOPIC
                else []
            )
            self._processor = _create_processor(
                settings, kafka_admin, topic, read_cursor, assigned_partitions, owner_partition_count
            )
            read_cursor.connection.commit()
            read_cursor.connection.autocommit = self._write_cursor.connection.autocommit = True
            self._connections = exit_stack.pop_all()

    @property
    def is_pipeline_full(self) -> bool:
        return self._in_flight.full()

    def create_work_item(self, batch: MicroBatch, losses: list[offsets.MessageLoss]) -> WorkItem:
        """Wrap `batch` in a WorkItem. Block while the pipeline is full, as backpressure from PostgreSQL."""
        self._in_flight.put(None)
        return WorkItem(self, batch, losses)

    def drain_and_close(self) -> None:
        """Wait for the in-flight batches, then close the database connections."""
        for _ in range(_MAX_IN_FLIGHT_BATCHES):
            self._in_flight.put(None)
        self._connections.close()

    def process_work_item(self, work_item: WorkItem) -> None:
        """Compute `work_item.write_set`. Store any exception in `error`; do nothing once that is set."""
        if not self.error:
            try:
                with metrics.BATCH_DURATION_HISTOGRAM.labels(self.topic.name, "process").time():
                    work_item.write_set = self._processor.process_batch(work_item.batch)
            except Exception as error:
                self.error = error

    def commit_work_item(self, work_item: WorkItem) -> None:
        """Commit `work_item` unless `error` is set, and free its pipeline slot. Store any exception there."""
        try:
            if not self.error and work_item.write_set:
                with metrics.BATCH_DURATION_HISTOGRAM.labels(self.topic.name, "commit").time():
                    self._commit_batch(
                        self._write_cursor, work_item.batch, work_item.losses, work_item.write_set
                    )
                self.has_committed = True
        except Exception as error:
            self.error = error
        finally:
            self._in_flight.get()

    def _commit_batch(
        self, cursor: Cursor, batch: MicroBatch, losses: list[offsets.MessageLoss], write_set: WriteSet
    ) -> None:
        """Write `write_set`, its dead letters, `losses` and the offsets of `batch` in one transaction."""
        if write_set.setup_sql:
            cursor.execute(write_set.setup_sql)
        cursor.execute("begin")
        rejections = write_set.rejections + (write_set.write_rows(cursor) or [])
        if rejections:
            encode_rows(self._build_dead_letter_rows(batch, rejections)).copy_into_table(
                cursor, "raw.dead_letters"
            )
        for loss in losses:
            offsets.record_loss(cursor, self.topic, loss)
        statements = [
            *self._fencing_statements,
            *offsets.build_advance_statements(cursor, self.topic, self.topic_id, batch.offset_ranges),
            *write_set.commit_statements,
        ]
        counts = (len(batch.messages), write_set.event_count, len(rejections))
        sent_at_seconds = batch.sent_at_seconds
        if sent_at_seconds is not None:
            statements.append(
                live_store.build_throughput_upsert_sql(
                    cursor, self.topic.name, counts, batch.lag_message_count, sent_at_seconds
                )
            )
        cursor.execute(b";".join([*statements, b"commit"]))
        metrics.record_batch(
            self.topic.name,
            counts,
            batch.lag_message_count,
            sent_at_seconds and time.time() - sent_at_seconds,
        )

    def _build_dead_letter_rows(self, batch: MicroBatch, rejections: list[Rejection]) -> pl.DataFrame:
        message_indices = [rejection.message_index for rejection in rejections]
        return pl.DataFrame(
            {
                "topic": self.topic.name,
                "kafka_partition": batch.partitions[message_indices].astype(np.int32),
                "kafka_offset": batch.offsets[message_indices],
                "payload": [rejection.payload for rejection in rejections],
                "reason": [rejection.reason.replace("\0", "\\0") for rejection in rejections],
            }
        )


@dataclass
class WorkItem:
    """A micro-batch in the agent pipeline, with its write set once it is processed."""

    assignment: PartitionAssignment
    batch: MicroBatch
    # The messages in the offset ranges of `batch` that Kafka did not have.
    losses: list[offsets.MessageLoss]
    write_set: WriteSet | None = None


def _create_processor(
    settings: Settings,
    kafka_admin: KafkaAdmin,
    topic: Topic,
    cursor: Cursor,
    assigned_partitions: list[int],
    owner_partition_count: int,
) -> BatchProcessor:
    if topic == READINGS_TOPIC:
        owner_partitions = [
            partition for partition in assigned_partitions if partition < owner_partition_count
        ]
        return ReadingsProcessor(settings, kafka_admin, cursor, owner_partitions, owner_partition_count)
    if topic == USAGE_TOPIC:
        return UsageProcessor(cursor)
    return RegistrationProcessor(cursor) if topic == REGISTRY_TOPIC else CbsProcessor()

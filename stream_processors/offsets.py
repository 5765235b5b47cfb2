"""The stream's Kafka offsets, which are stored in PostgreSQL."""

import logging
from typing import NamedTuple

from stream_processors.micro_batch import PartitionPosition
from stroomlijn.events.kafka_admin import TopicMetadata
from stroomlijn.events.schemas import Topic
from warehouse.db.connection import Cursor

_logger = logging.getLogger(__name__)


class MessageLoss(NamedTuple):
    partition: int
    from_offset: int
    # None if it is unknown.
    message_count: int | None
    reason: str


def initialize_offsets(
    cursor: Cursor, topic: Topic, topic_metadata: TopicMetadata, partitions: list[int]
) -> None:
    """Ensure that each of `partitions` has a stored offset.

    Offsets stored for another topic id belong to a deleted topic: reset them to 0 and record the loss. The
    owner of partition 0 also does that for the partitions that only the deleted topic had.
    """
    topic_id = topic_metadata.topic_id
    if 0 in partitions:
        cursor.execute(
            "select kafka_partition from raw.stream_offsets where topic = %s and kafka_partition >= %s",
            [topic.name, topic_metadata.partition_count],
        )
        partitions = sorted({*partitions, *(partition for (partition,) in cursor.fetchall())})
    cursor.execute(
        """
        select kafka_partition, next_offset from raw.stream_offsets
        where topic = %s and topic_id <> %s and kafka_partition = any(%s) and next_offset > 0
        order by kafka_partition
        for update
        """,
        [topic.name, topic_id, partitions],
    )
    for partition, offset in cursor.fetchall():
        loss = MessageLoss(partition, offset, None, "the topic was made again; unread messages are gone")
        record_loss(cursor, topic, loss)
    cursor.execute(
        """
        insert into raw.stream_offsets as stored (topic, topic_id, kafka_partition, next_offset)
        select %s, %s, unnest(%s::integer[]), 0
        on conflict (topic, kafka_partition) do update
        set topic_id = excluded.topic_id, next_offset = 0, last_stamp_ms = null
        where stored.topic_id <> excluded.topic_id
        """,
        [topic.name, topic_id, sorted(partitions)],
    )


def fetch_positions(cursor: Cursor, topic: Topic, partitions: list[int]) -> dict[int, PartitionPosition]:
    cursor.execute(
        """
        select kafka_partition, next_offset, last_stamp_ms from raw.stream_offsets
        where topic = %s and kafka_partition = any(%s)
        """,
        [topic.name, partitions],
    )
    return {
        partition: PartitionPosition(offset, timestamp_ms)
        for partition, offset, timestamp_ms in cursor.fetchall()
    }


def build_advance_statements(
    cursor: Cursor,
    topic: Topic,
    topic_id: str,
    offset_ranges: dict[int, tuple[PartitionPosition, PartitionPosition]],
) -> list[bytes]:
    """Return statements that advance the stored offsets, and fail unless each equals its range's start."""
    return [
        cursor.mogrify(
            "select raw.advance_offset(%s, %s, %s, %s, %s, %s)",
            [topic.name, topic_id, partition, start.offset, end.offset, end.previous_timestamp_ms],
        )
        for partition, (start, end) in sorted(offset_ranges.items())
    ]


def reset_to_start_offset(
    cursor: Cursor,
    topic: Topic,
    topic_id: str,
    partition: int,
    current_position: PartitionPosition,
    start_offset: int,
) -> None:
    """Move `partition` from `current_position`, which Kafka lacks, to `start_offset`, and record the loss."""
    cursor.execute(
        *build_advance_statements(
            cursor, topic, topic_id, {partition: (current_position, PartitionPosition(start_offset))}
        )
    )
    offset = current_position.offset
    if start_offset > offset:
        loss = MessageLoss(partition, offset, start_offset - offset, "retention removed unread messages")
    else:
        # New messages may have reused the lost offsets. Reprocessing old messages is idempotent.
        loss = MessageLoss(partition, offset, None, "the broker lost the end of its log")
    record_loss(cursor, topic, loss)


def record_loss(cursor: Cursor, topic: Topic, loss: MessageLoss) -> None:
    """Log `loss` and insert it into `raw.stream_losses`."""
    _logger.error(
        "Messages lost in partition %s of %s from offset %s: %s",
        loss.partition,
        topic.name,
        loss.from_offset,
        loss.reason,
    )
    cursor.execute(
        """
        insert into raw.stream_losses (topic, kafka_partition, from_offset, messages, reason)
        values (%s, %s, %s, %s, %s)
        """,
        [topic.name, *loss],
    )

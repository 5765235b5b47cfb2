"""The types that pass between the consumer thread and the agents."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from stroomlijn.events.arrays import Int64Array
from stroomlijn.events.message_buffer import MessageBuffer
from stroomlijn.events.schemas import Rejection
from warehouse.db.connection import Cursor


@dataclass(frozen=True)
class PartitionPosition:
    """The next offset to read in a partition."""

    offset: int
    # The Kafka timestamp of the message at `offset - 1`, used to verify that the log still contains it.
    previous_timestamp_ms: int | None = None


@dataclass(frozen=True)
class MicroBatch:
    """Messages of one topic. An empty batch is a tick, which triggers a processor's periodic work."""

    messages: MessageBuffer
    partitions: Int64Array
    offsets: Int64Array
    # The start and end position of the batch, by partition.
    offset_ranges: dict[int, tuple[PartitionPosition, PartitionPosition]]
    # The Kafka timestamp of the first message, in epoch seconds.
    sent_at_seconds: float | None
    fetched_at: datetime
    lag_message_count: int


@dataclass
class WriteSet:
    """The writes of one micro-batch, committed in one transaction with its offsets."""

    event_count: int = 0
    rejections: list[Rejection] = field(default_factory=list)
    # Executed first, in a separate transaction.
    setup_sql: bytes = b""
    # Writes the bulk data. It may return further rejections.
    write_rows: Callable[[Cursor], list[Rejection] | None] = lambda _: None
    # Statements on rows that workers share. They are sent in one round trip with the commit, so a frozen
    # worker holds no lock that another worker needs.
    commit_statements: list[bytes] = field(default_factory=list)


class BatchProcessor(Protocol):
    def process_batch(self, batch: MicroBatch) -> WriteSet:
        """Return the writes for `batch`. Batches arrive in order; the previous one may be uncommitted."""

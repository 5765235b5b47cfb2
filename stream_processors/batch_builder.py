"""Collect a micro-batch's messages into columns, in chunks that fit in the CPU cache."""

from collections.abc import Callable
from datetime import UTC, datetime
from itertools import compress, pairwise
from typing import Any

import numpy as np
from confluent_kafka import Message

from stream_processors.micro_batch import MicroBatch, PartitionPosition
from stroomlijn.events.message_buffer import MessageBuffer

_MAX_BATCH_BYTES = 32_000_000
_TARGET_CHUNK_BYTES = 1_000_000
_MAX_CHUNK_MESSAGES = 2000
_JOIN_THRESHOLD_MESSAGES = 50


class BatchBuilder:
    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._columns: list[np.ndarray] = [np.empty((3, 0), np.int64)]
        self._size_bytes = self._message_count = 0
        self._sent_at_seconds: float | None = None
        # The position after the last message, by partition.
        self.end_positions: dict[int, PartitionPosition] = {}

    def __bool__(self) -> bool:
        return bool(self.end_positions)

    @property
    def next_fetch_count(self) -> int:
        """The message count for the next fetch, from the average size so far; 0 if the batch is full."""
        if self._size_bytes >= _MAX_BATCH_BYTES:
            return 0
        return min(
            _MAX_CHUNK_MESSAGES, _TARGET_CHUNK_BYTES * self._message_count // (self._size_bytes + 1) + 1
        )

    def add_messages(self, messages: list[Any]) -> None:
        if not messages:
            return
        partitions, offsets = _map_to_array(Message.partition, messages), np.empty(len(messages), np.int64)
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(partitions)) + 1).tolist(), len(messages)]):
            offsets[start:end] = _get_offsets(messages, start, end)
            self.end_positions[int(partitions[start])] = get_next_position(messages[end - 1])
        values: list[Any] = list(map(Message.value, messages))
        if not all(values):
            # A tombstone has no value. It advances the position, and is otherwise ignored.
            has_value = np.array([value is not None for value in values])
            values = list(compress(values, has_value))
            partitions, offsets = partitions[has_value], offsets[has_value]
        sizes = _map_to_array(len, values)
        # Joining copies the data, which is worthwhile only if it frees many small objects.
        self._chunks += [b"\n".join(values)] if len(values) > _JOIN_THRESHOLD_MESSAGES else values
        self._columns.append(np.stack([sizes, partitions, offsets]))
        # The per-message overhead also bounds a batch of empty messages.
        self._size_bytes += int(sizes.sum()) + 32 * len(messages)
        self._message_count += len(messages)
        self._sent_at_seconds = self._sent_at_seconds or messages[0].timestamp()[1] / 1000

    def build_batch(
        self, offset_ranges: dict[int, tuple[PartitionPosition, PartitionPosition]], lag_message_count: int
    ) -> MicroBatch:
        sizes, partitions, offsets = np.concatenate(self._columns, axis=1)
        messages = MessageBuffer.from_chunks(self._chunks, sizes).strip_framing()
        return MicroBatch(
            messages,
            partitions,
            offsets,
            offset_ranges,
            self._sent_at_seconds,
            datetime.now(UTC),
            lag_message_count,
        )


def get_next_position(message: Any) -> PartitionPosition:
    return PartitionPosition(message.offset() + 1, message.timestamp()[1])


def _get_offsets(messages: list[Any], start: int, end: int) -> np.ndarray:
    """Return the offsets of `messages[start:end]`, which are from one partition.

    Offsets are consecutive unless transactions or compaction caused gaps.
    """
    first_offset = messages[start].offset()
    if messages[end - 1].offset() - first_offset == end - 1 - start:
        return np.arange(first_offset, first_offset + end - start)
    return _map_to_array(Message.offset, messages[start:end])


def _map_to_array(get_value: Callable[[Any], Any], items: list[Any]) -> np.ndarray:
    return np.fromiter(map(get_value, items), np.int64, len(items))

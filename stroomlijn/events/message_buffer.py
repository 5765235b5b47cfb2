"""Many messages in one byte buffer, so that a batch needs no Python object per message."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from stroomlijn.events.arrays import Int64Array

# The JSON scanner may read this far past the last newline.
BUFFER_PADDING = bytes(32)
# Schema Registry's serializers prefix a value with a zero byte and a four-byte schema id.
_FRAMING_BYTES = 5


@dataclass(frozen=True)
class MessageBuffer:
    # Each message followed by a newline, then BUFFER_PADDING.
    data: bytes
    # The start of each message in `data`, followed by the start of the padding.
    start_offsets: Int64Array

    @classmethod
    def from_chunks(
        cls, chunks: Sequence[bytes], message_sizes: Sequence[int] | Int64Array | None = None
    ) -> Self:
        """Join `chunks`. Each is one message or, with `message_sizes`, newline-separated messages."""
        lengths = np.array(list(map(len, chunks)) if message_sizes is None else message_sizes, np.int64)
        return cls(b"\n".join([*chunks, BUFFER_PADDING]), np.concatenate([[0], np.cumsum(lengths + 1)]))

    def strip_framing(self) -> Self:
        """Return the messages without the Schema Registry framing of those that are framed JSON."""
        data, starts = np.frombuffer(self.data, np.uint8), self.start_offsets[:-1]
        is_framed = data[starts] == 0
        if not is_framed.any():
            return self
        is_framed &= np.diff(self.start_offsets) > _FRAMING_BYTES
        is_framed &= np.isin(data[starts + _FRAMING_BYTES], list(b"{["))
        return type(self)(
            np.delete(data, starts[is_framed, None] + np.arange(_FRAMING_BYTES)).tobytes(),
            self.start_offsets - _FRAMING_BYTES * np.cumulative_sum(is_framed, include_initial=True),
        )

    def find_message_indices(self, sorted_offsets: Int64Array) -> Int64Array:
        """Return the index of the message that contains each of `sorted_offsets` in `data`."""
        indices = np.arange(len(self))
        if np.array_equal(sorted_offsets, self.start_offsets[:-1]):
            return indices
        return np.repeat(indices, np.diff(np.searchsorted(sorted_offsets, self.start_offsets)))

    def __len__(self) -> int:
        return len(self.start_offsets) - 1

    def __getitem__(self, index: int) -> bytes:
        return self.data[self.start_offsets[index] : self.start_offsets[index + 1] - 1]

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(len(self)))

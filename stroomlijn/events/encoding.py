"""Encode a frame of events as Kafka message values."""

import io
from collections.abc import Iterator

import numpy as np
import polars as pl

from stroomlijn.events.schemas import Topic

# By default a broker accepts about 1 MB per record batch.
MAX_MESSAGE_BYTES = 900_000


def encode_events(topic: Topic, events: pl.DataFrame, events_per_message: int) -> Iterator[bytes]:
    """Yield messages of up to `events_per_message` newline-separated JSON `events`, in row order."""
    columns = [
        _format_rfc3339(events[field.name]) if field.kind == "timestamp" else events[field.name]
        for field in topic.fields
        if field.name in events.columns and events[field.name].null_count() < len(events)
    ]
    if not columns:
        return
    buffer = io.BytesIO()
    pl.DataFrame(columns).write_ndjson(buffer)
    ndjson = buffer.getvalue()
    if events_per_message == 1:
        yield from ndjson.splitlines()
        return
    line_ends = np.flatnonzero(np.frombuffer(ndjson, np.uint8) == ord("\n"))
    lines_per_message = max(
        1, min(events_per_message, MAX_MESSAGE_BYTES // int(np.diff(line_ends, prepend=-1).max()))
    )
    start = 0
    for end in (*line_ends[lines_per_message - 1 : -1 : lines_per_message], line_ends[-1]):
        yield ndjson[start:end]
        start = end + 1


def split_message(payload: bytes) -> list[bytes]:
    """Split `payload` at newlines into messages of up to MAX_MESSAGE_BYTES; [] if a line is longer."""
    messages, start = [], 0
    while len(payload) - start > MAX_MESSAGE_BYTES:
        if (end := payload.rfind(b"\n", start, start + MAX_MESSAGE_BYTES)) < 0:
            return []
        messages.append(payload[start : end + 1])
        start = end + 1
    return [*messages, payload[start:]]


def _format_rfc3339(timestamps: pl.Series) -> pl.Series:
    # Formatting dominates the cost, and meters report at few distinct timestamps.
    distinct_timestamps = timestamps.unique().drop_nulls()
    formatted_timestamps = distinct_timestamps.dt.convert_time_zone("UTC").dt.to_string(
        "%Y-%m-%dT%H:%M:%S%.fZ"
    )
    return timestamps.replace_strict(
        distinct_timestamps, formatted_timestamps, default=None, return_dtype=pl.String
    )

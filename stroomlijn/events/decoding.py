"""Decode messages into a frame of events. An invalid line is rejected without affecting other lines.

A message is JSON Lines, or one JSON value. `json_scanner` reads the plain lines, and `line_parser` the rest.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from stroomlijn.events.arrays import Int64Array, to_epoch_us
from stroomlijn.events.json_scanner import NULL_SENTINEL, ScanResult, scan_messages
from stroomlijn.events.line_parser import EventSpan, LineParser, RejectedSpan
from stroomlijn.events.message_buffer import MessageBuffer
from stroomlijn.events.schemas import (
    MAX_CLOCK_SKEW,
    MAX_REJECTIONS,
    MIN_TIMESTAMP,
    USAGE_TOPIC,
    EventField,
    Rejection,
    Topic,
)
from stroomlijn.events.validation import InvalidEventError, parse_event
from stroomlijn.metering.thresholds import THRESHOLDS

_DTYPES_BY_KIND: dict[str, Any] = {
    "text": pl.String,
    "timestamp": pl.Datetime("us", "UTC"),
    "register": pl.Int64,
    "date": pl.Date,
    "flag": pl.Boolean,
    "capacity": pl.Float64,
}
# The columns that an event has during decoding: see `ScanResult`.
_SOURCE_SCHEMA = dict.fromkeys(("start_offset", "end_offset", "signature"), pl.Int64)
_DURATION = pl.col("ends_at") - pl.col("starts_at")
_CROSS_FIELD_CHECKS = {
    USAGE_TOPIC: pl.when(timedelta(0) >= _DURATION)
    .then(pl.lit("ends_at must be after starts_at"))
    .when(timedelta(days=THRESHOLDS.max_gap_days) < _DURATION)
    .then(pl.lit(f"a span may last {THRESHOLDS.max_gap_days} days at most"))
    .when(pl.col("edited_by").is_not_null() & pl.col("reason").is_null())
    .then(pl.lit("an edit needs a reason"))
}
_EXCESS_REASON = f"the message has over {MAX_REJECTIONS:,} invalid lines, and these are the remaining ones"

type _NamesBySignature = dict[int, tuple[str, ...]]


@dataclass(frozen=True)
class DecodeResult:
    # One column per field of the topic, with rows in arrival order.
    events: pl.DataFrame
    # For each event, the index of the message that contained it.
    message_indices: Int64Array
    rejections: list[Rejection]
    # For each unknown field name, the number of `events` that had it.
    unknown_field_counts: Counter[str]


def get_frame_schema(topic: Topic) -> pl.Schema:
    return pl.Schema({field.name: _DTYPES_BY_KIND[field.kind] for field in topic.fields})


def decode_events(topic: Topic, messages: MessageBuffer, now: datetime) -> DecodeResult:
    """Decode `messages` as events of `topic`. Reject timestamps more than MAX_CLOCK_SKEW after `now`."""
    max_timestamp = now + MAX_CLOCK_SKEW
    events, names_by_signature = _scan_events(topic, messages, max_timestamp)
    parser = LineParser(topic, messages.data, max_timestamp)
    for message_range, declined_ranges in _find_declined_ranges(messages, events).items():
        parser.parse_message(*message_range, declined_ranges)
    if parser.multiline_ranges:
        # An offset is inside a range if an odd number of the ranges' bounds precede it.
        bound_counts = np.searchsorted(np.ravel(parser.multiline_ranges), events["start_offset"], "right")
        events = events.filter(bound_counts % 2 == 0)
    if parser.event_spans:
        parsed_events = _build_parsed_frame(parser.event_spans, events.schema, names_by_signature)
        events = pl.concat([events, parsed_events]).sort("start_offset")
    rejected_spans = parser.rejected_spans
    if topic in _CROSS_FIELD_CHECKS:
        checked_spans = events.select("start_offset", "end_offset", reason=_CROSS_FIELD_CHECKS[topic])
        rejected_spans += map(RejectedSpan._make, checked_spans.drop_nulls().rows())
        events = events.filter(checked_spans["reason"].is_null())
    return DecodeResult(
        pl.DataFrame(events.get_columns()[: len(topic.fields)]),
        messages.find_message_indices(events["start_offset"].to_numpy()),
        list(_build_rejections(messages, sorted(rejected_spans))) if rejected_spans else [],
        _count_unknown_fields(events["signature"], names_by_signature),
    )


def _scan_events(
    topic: Topic, messages: MessageBuffer, max_timestamp: datetime
) -> tuple[pl.DataFrame, _NamesBySignature]:
    """Return the valid events that the scanner accepts, and the unknown field names of their signatures.

    Lines with equal signatures have the same fields, so the first is validated on behalf of all.
    """
    scan_result = scan_messages(topic, messages, to_epoch_us(MIN_TIMESTAMP), to_epoch_us(max_timestamp))
    source_arrays = (scan_result.start_offsets, scan_result.end_offsets, scan_result.signatures)
    events = pl.DataFrame(
        [
            *(
                _build_column(scan_result, field, values)
                for field, values in zip(topic.fields, scan_result.field_values, strict=True)
            ),
            *map(pl.Series, _SOURCE_SCHEMA, source_arrays, strict=True),
        ]
    )
    if not scan_result.signatures.any():
        return events, {}
    names_by_signature: _NamesBySignature = {}
    first_lines = events.select(*_SOURCE_SCHEMA)[events["signature"].arg_unique()]
    for start, end, signature in first_lines.iter_rows():
        with suppress(InvalidEventError):
            event = parse_event(topic, messages.data[start:end], max_timestamp)
            names_by_signature[signature] = event.unknown_names
    if len(names_by_signature) < len(first_lines):
        events = events.filter(pl.col("signature").is_in(list(names_by_signature)))
    return events, names_by_signature


def _find_declined_ranges(
    messages: MessageBuffer, events: pl.DataFrame
) -> dict[tuple[int, int], list[tuple[int, int]]]:
    """Return the byte ranges of the consecutive lines that are not in `events`, by their message's range."""
    event_starts, event_ends = events["start_offset"].to_numpy(), events["end_offset"].to_numpy()
    gap_starts = np.concatenate([[0], event_ends + 1])
    gap_stops = np.concatenate([event_starts, messages.start_offsets[-1:]])
    if not len(gap_indices := np.flatnonzero(gap_starts != gap_stops)):
        return {}
    gap_starts, gap_stops = gap_starts[gap_indices], gap_stops[gap_indices]
    first_messages = np.searchsorted(messages.start_offsets, gap_starts, "right") - 1
    last_messages = np.searchsorted(messages.start_offsets, gap_stops) - 1
    # Many producers end each message with a newline, which needs no parsing.
    has_content = (gap_stops - gap_starts > 1) | (gap_starts == messages.start_offsets[first_messages])
    gaps = np.column_stack([gap_starts, gap_stops, first_messages, last_messages])[has_content]
    ranges_by_message = defaultdict(list)
    for gap_start, gap_stop, first_message, last_message in gaps.tolist():
        for start, stop in pairwise(messages.start_offsets[first_message : last_message + 2].tolist()):
            ranges_by_message[start, stop - 1].append((max(start, gap_start), min(stop, gap_stop) - 1))
    return ranges_by_message


def _build_parsed_frame(
    event_spans: list[EventSpan], schema: pl.Schema, names_by_signature: _NamesBySignature
) -> pl.DataFrame:
    """Return `event_spans` as a frame of `schema`, and add their signatures to `names_by_signature`."""
    rows = []
    for start, end, event in event_spans:
        signature = hash(event.unknown_names)
        names_by_signature[signature] = event.unknown_names
        rows.append((*event.values, start, end, signature))
    return pl.DataFrame(rows, schema, orient="row")


def _build_rejections(messages: MessageBuffer, sorted_spans: list[RejectedSpan]) -> Iterator[Rejection]:
    """Yield a rejection for the first MAX_REJECTIONS spans of each message, and one for all its others."""
    message_indices = messages.find_message_indices(np.array([span.start for span in sorted_spans], np.int64))
    indexed_spans = zip(message_indices.tolist(), sorted_spans, strict=True)
    for message_index, group in groupby(indexed_spans, itemgetter(0)):
        spans = [span for _, span in group]
        for start, end, reason in spans[:MAX_REJECTIONS]:
            yield Rejection(message_index, messages.data[start:end], reason)
        if excess_lines := [messages.data[start:end] for start, end, _ in spans[MAX_REJECTIONS:]]:
            yield Rejection(message_index, b"\n".join(excess_lines), _EXCESS_REASON)


def _count_unknown_fields(signatures: pl.Series, names_by_signature: _NamesBySignature) -> Counter[str]:
    event_counts: Counter[str] = Counter()
    if any(names_by_signature.values()):
        for signature, event_count in signatures.value_counts().iter_rows():
            for name in names_by_signature.get(signature, ()):
                event_counts[name] += event_count
    return event_counts


def _build_column(scan_result: ScanResult, field: EventField, values: Int64Array) -> pl.Series:
    """Convert the scanner's `values` for `field` to a Polars column."""
    dtype, is_present = _DTYPES_BY_KIND[field.kind], values != NULL_SENTINEL
    if not is_present.any():
        return pl.Series(field.name, dtype=dtype).clear(len(values))
    validity = None if is_present.all() else pa.py_buffer(np.packbits(is_present, bitorder="little"))
    arrow_type, buffers = (
        (pa.large_string(), scan_result.extract_strings(values))
        if dtype == pl.String
        else (pa.int64(), [values])
    )
    array = pa.Array.from_buffers(arrow_type, len(values), [validity, *map(pa.py_buffer, buffers)])
    return pl.Series(field.name, array).cast(dtype)

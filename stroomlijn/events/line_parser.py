"""The slow path of decoding: parse the lines of one message that the scanner declined."""

import codecs
import re
from datetime import datetime
from typing import NamedTuple

import msgspec

from stroomlijn.events.schemas import MAX_INVALID_LINES, MAX_REJECTIONS, MIN_EVENT_BYTES, Topic
from stroomlijn.events.validation import InvalidEventError, MalformedJsonError, ParsedEvent, parse_event

_CONTENT_PATTERN = re.compile(rb"\S")
_LONG_LINE_PATTERN = re.compile(rb"^.{%d,}" % MIN_EVENT_BYTES, re.MULTILINE)
_VALUE_LINE_PATTERN = re.compile(rb"\n(?:%s)?[ \t\r]*+[{\[]" % codecs.BOM_UTF8)


class EventSpan(NamedTuple):
    start: int
    end: int
    event: ParsedEvent


class RejectedSpan(NamedTuple):
    start: int
    end: int
    # Empty after the first MAX_REJECTIONS of a message.
    reason: str


class LineParser:
    """Collects events and rejections, each with its byte range in `data`. A range excludes its newline."""

    def __init__(self, topic: Topic, data: bytes, max_timestamp: datetime) -> None:
        self._topic, self._data, self._max_timestamp = topic, data, max_timestamp
        self._invalid_count = 0
        self.event_spans: list[EventSpan] = []
        self.rejected_spans: list[RejectedSpan] = []
        # The ranges of the messages that are one multi-line value, whose lines are no separate events.
        self.multiline_ranges: list[tuple[int, int]] = []

    def parse_message(self, start: int, end: int, declined_ranges: list[tuple[int, int]]) -> None:
        """Parse the message at `start`:`end` as one JSON value, or else the lines in `declined_ranges`."""
        self._invalid_count = 0
        if declined_ranges[0][0] == start:
            message = self._data[start:end].strip()
            if not message:
                self.rejected_spans.append(RejectedSpan(start, end, "the message is empty"))
                return
            if b"\n" in message and _is_json_value(message):
                self.multiline_ranges.append((start, end))
                if error := self._add_event(start, end):
                    self.rejected_spans.append(RejectedSpan(start, end, str(error)))
                return
        for range_start, range_end in declined_ranges:
            self._parse_excess_lines(self._parse_lines(range_start, range_end), range_end)

    def _parse_lines(self, start: int, end: int) -> int:
        """Parse lines from `start` until `end` or MAX_REJECTIONS. Return the offset of the next line."""
        while self._invalid_count < MAX_REJECTIONS:
            if not (content := _CONTENT_PATTERN.search(self._data, start, end)):
                return end
            start = max(start, self._data.rfind(b"\n", start, content.start()) + 1)
            line_end = self._data.index(b"\n", start)
            if error := self._add_event(start, line_end):
                self._invalid_count += 1
                span = RejectedSpan(start, line_end, str(error))
                if isinstance(error, MalformedJsonError):
                    span = self._extend_malformed_span(span, end)
                self.rejected_spans.append(span)
                line_end = span.end
            start = line_end + 1
        return start

    def _parse_excess_lines(self, start: int, end: int) -> None:
        """Collect the events from `start` to `end`, and reject what is between them without a reason."""
        if start >= end:
            return
        for line in _LONG_LINE_PATTERN.finditer(self._data, start, end):
            if self._invalid_count >= MAX_INVALID_LINES:
                break
            if self._add_event(*line.span()):
                self._invalid_count += 1
            else:
                self._reject_excess_lines(start, line.start() - 1)
                start = line.end() + 1
        self._reject_excess_lines(start, end)

    def _reject_excess_lines(self, start: int, end: int) -> None:
        if start < end and _CONTENT_PATTERN.search(self._data, start, end):
            self.rejected_spans.append(RejectedSpan(start, end, ""))

    def _add_event(self, start: int, end: int) -> InvalidEventError | None:
        """Add the event from `start` to `end`, or return its error."""
        result = self._parse_payload(self._data[start:end])
        if isinstance(result, InvalidEventError):
            return result
        self.event_spans.append(EventSpan(start, end, result))
        return None

    def _parse_payload(self, payload: bytes) -> ParsedEvent | InvalidEventError:
        try:
            return parse_event(self._topic, payload, self._max_timestamp)
        except InvalidEventError as error:
            # A copy has no traceback, whose reference cycle would keep the whole batch in memory.
            return type(error)(*error.args)

    def _extend_malformed_span(self, span: RejectedSpan, max_end: int) -> RejectedSpan:
        """Extend `span` over the following lines that open no value, up to `max_end`.

        A malformed pretty-printed event is thus one dead letter, which can be corrected or erased as a whole.
        """
        next_value = _VALUE_LINE_PATTERN.search(self._data, span.end, max_end)
        payload = self._data[span.start : next_value.start() if next_value else max_end].rstrip()
        if span.start + len(payload) <= span.end:
            return span
        reason = span.reason
        if _is_json_value(payload):
            reason = "a value that spans several lines must be alone in its message"
        elif isinstance(error := self._parse_payload(payload), MalformedJsonError):
            reason = str(error)
        return RejectedSpan(span.start, self._data.index(b"\n", span.start + len(payload)), reason)


def _is_json_value(message: bytes) -> bool:
    try:
        msgspec.json.decode(message.removeprefix(codecs.BOM_UTF8), type=msgspec.Raw)
    except msgspec.DecodeError, RecursionError:
        return False
    return True

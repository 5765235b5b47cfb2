"""Redact erased meters from rejected payloads. A payload can be any bytes, so it is searched, not decoded."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from stroomlijn.events.schemas import MAX_CLOCK_SKEW
from stroomlijn.metering.meter_ids import to_canonical_id

_ID_FIELD_PATTERN = re.compile(rb'"meter_id"[ \t\r]*:[ \t\r]*("(?:[^"\\\n]|\\.){0,800}"|[\w.-]+)')
_TIMESTAMP_PATTERN = re.compile(rb'"(?:read_at|gas_read_at|starts_at)"\s*:\s*"([^"]{10,40})"')
# An id with this many consecutive digits, such as an EAN, does not occur in other data by coincidence.
_DISTINCTIVE_ID_PATTERN = re.compile(rb"[0-9]{12}")
_SUMMER_TIME = timezone(timedelta(hours=2))
_REDACTED_REASON = "invalid, for a reason that named an erased meter"


@dataclass(frozen=True)
class Redaction:
    payload: bytes
    reason: str
    # False if a line was removed for lack of a timestamp, so that it may have been the next occupant's.
    is_certain: bool


class PayloadRedactor:
    def __init__(self, erased_at_by_meter: Mapping[str, datetime]) -> None:
        self._cutoffs_by_spelling = {
            spelling: cutoff
            for meter_id, cutoff in sorted(erased_at_by_meter.items(), key=lambda entry: entry[1])
            for spelling in _list_spellings(meter_id)
        }

    def contains_meter_id(self, text: str) -> bool:
        """Return whether `text`, a field name or a reason, contains the id of an erased meter."""
        data = text.encode()
        return any(
            _contains_id(data, spelling, rb"[A-Za-z0-9]")
            for spelling in self._cutoffs_by_spelling
            if spelling in data
        )

    def redact_dead_letter(self, payload: bytes, reason: str, now: datetime) -> Redaction:
        """Return `payload` without the lines that may contain erased history, and `reason` without their id.

        A line that mentions an erased meter is retained only if it has timestamps that are plausible at
        `now`, none before the meter's cutoff.
        """
        searchable_payload = _remove_zero_bytes(payload)
        spellings = [spelling for spelling in self._cutoffs_by_spelling if spelling in searchable_payload]
        if not spellings and not self._find_field_cutoffs(searchable_payload):
            return Redaction(payload, reason, is_certain=True)
        lines, erased_lines = payload.split(b"\n"), set()
        is_certain, is_pretty_printed = True, False
        for line in set(lines):
            searchable_line = _remove_zero_bytes(line)
            if cutoff := self._find_cutoff(searchable_line, spellings):
                timestamps = _extract_timestamps(searchable_line, now)
                is_certain &= bool(timestamps)
                if not timestamps or min(timestamps) < cutoff:
                    erased_lines.add(line)
                    content = searchable_line.strip()
                    is_pretty_printed |= content.startswith(b'"') or content.endswith(b",")
        # A pretty-printed event spans several lines, of which only one contains the meter id.
        retained_lines = [] if is_pretty_printed else [line for line in lines if line not in erased_lines]
        if erased_lines and self.contains_meter_id(reason):
            reason = _REDACTED_REASON
        return Redaction(b"\n".join(retained_lines), reason, is_certain)

    def _find_cutoff(self, line: bytes, spellings: list[bytes]) -> datetime | None:
        """Return the latest cutoff of the meters that `line` mentions, in its id field or by `spellings`.

        If `line` has an id field, a short id is matched only there: it could equal another meter's value.
        """
        other_content, id_field_count = _ID_FIELD_PATTERN.subn(b"", line)
        cutoffs = [
            self._cutoffs_by_spelling[spelling]
            for spelling in spellings
            if spelling in other_content
            and (not id_field_count or _DISTINCTIVE_ID_PATTERN.search(spelling))
            and _contains_id(other_content, spelling, rb"[\w-]")
        ]
        return max(cutoffs + self._find_field_cutoffs(line) if id_field_count else cutoffs, default=None)

    def _find_field_cutoffs(self, payload: bytes) -> list[datetime]:
        """Return the cutoffs of the erased meters in the `meter_id` fields of `payload`."""
        return [
            self._cutoffs_by_spelling[spelling]
            for literal in set(_ID_FIELD_PATTERN.findall(payload))
            for spelling in _parse_id_literal(literal)
            if spelling in self._cutoffs_by_spelling
        ]


def _remove_zero_bytes(payload: bytes) -> bytes:
    """Return `payload` in the form in which it is searched, where ASCII is the same in every encoding."""
    return payload.replace(b"\0", b"")


def _list_spellings(meter_id: str) -> set[bytes]:
    """Return the searchable forms of `meter_id`. For Western text, UTF-16's is also that of Latin-1."""
    encoded_ids = (meter_id.encode(encoding) for encoding in ("utf-16-le", "utf-16-be"))
    return {meter_id.encode(), json.dumps(meter_id)[1:-1].encode(), *map(_remove_zero_bytes, encoded_ids)}


def _contains_id(data: bytes, spelling: bytes, word_pattern: bytes) -> bool:
    """Return whether `spelling`, which is in `data`, is distinctive or is not adjacent to `word_pattern`."""
    return bool(
        _DISTINCTIVE_ID_PATTERN.search(spelling)
        or re.search(b"(?<!%s)%s(?!%s)" % (word_pattern, re.escape(spelling), word_pattern), data)
    )


def _parse_id_literal(literal: bytes) -> set[bytes]:
    """Return the ids that the JSON value `literal` may denote: as written, and normalised."""
    try:
        meter_id = json.loads(literal.decode()) if literal.startswith(b'"') else literal.decode()
        return {meter_id.encode(), to_canonical_id(meter_id).encode()}
    except ValueError:
        return {literal[1:-1], literal[1:-1].strip()}


def _extract_timestamps(line: bytes, now: datetime) -> list[datetime]:
    """Return the timestamps in `line`, or [] if any is unparsable or over MAX_CLOCK_SKEW after `now`.

    A timestamp without an offset is read as Dutch summer time, its earliest interpretation.
    """
    try:
        parsed_timestamps = [
            datetime.fromisoformat(value.decode()) for value in _TIMESTAMP_PATTERN.findall(line)
        ]
        timestamps = [
            timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=_SUMMER_TIME)
            for timestamp in parsed_timestamps
        ]
    except ValueError:
        return []
    return [] if any(timestamp > now + MAX_CLOCK_SKEW for timestamp in timestamps) else timestamps

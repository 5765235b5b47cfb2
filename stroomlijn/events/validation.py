"""Validate one JSON payload as an event. The error messages are stored as dead-letter reasons."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from stroomlijn.events.near_misses import find_likely_fields
from stroomlijn.events.schemas import (
    MAX_CAPACITY_KW,
    MAX_EVENT_BYTES,
    MAX_NESTING_DEPTH,
    MAX_REGISTER_VALUE,
    MIN_TIMESTAMP,
    REGISTER_FIELDS,
    EventField,
    Topic,
)
from stroomlijn.metering.meter_ids import InvalidMeterIdError, normalize_meter_id

_RFC_3339_PATTERN = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:[0-5]\d)", re.ASCII)
_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_UNSTORABLE_PATTERN = re.compile("[\x00\ud800-\udfff]")
_NON_STRUCTURAL_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_DELTAS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_MAX_REPORTED_NAMES = 5


class ParsedEvent(NamedTuple):
    # The value of each field of the topic, in field order.
    values: list[Any]
    unknown_names: tuple[str, ...]


class InvalidEventError(ValueError):
    """The payload is not a valid event. The message is the dead letter's reason."""


class MalformedJsonError(InvalidEventError):
    """The payload is not valid JSON."""


def _reject_constant(name: str) -> None:
    raise MalformedJsonError(f"not JSON: it holds {name}")


# Decimal keeps numbers exact. Objects are decoded as tuples of pairs, to detect duplicate keys.
_JSON_DECODER = json.JSONDecoder(
    parse_int=Decimal, parse_float=Decimal, parse_constant=_reject_constant, object_pairs_hook=tuple
)


def parse_event(topic: Topic, payload: bytes, max_timestamp: datetime) -> ParsedEvent:
    """Parse `payload` as an event of `topic`.

    Raise InvalidEventError if `payload` is invalid, or has a timestamp after `max_timestamp`.
    """
    pairs, field_names = _decode_object(payload), topic.field_names
    values_by_name = dict(pairs)
    if len(values_by_name) < len(pairs):
        for name, count in Counter(name for name, _ in pairs).items():
            if count > 1 and name in field_names:
                raise InvalidEventError(f"{name} is given twice")
    unknown_names: tuple[str, ...] = ()
    if not field_names.issuperset(values_by_name):
        unknown_names = tuple(name for name in values_by_name if name not in field_names)
        present_fields = {name for name in field_names if values_by_name.get(name) is not None}
        _check_unknown_names(topic, unknown_names, present_fields)
    values = [
        _parse_field(field, value, max_timestamp)
        if (value := values_by_name.get(field.name)) is not None or field.is_required
        else None
        for field in topic.fields
    ]
    if topic.has_quantities and all(values_by_name.get(name) is None for name in REGISTER_FIELDS):
        raise InvalidEventError(f"no known quantity: expected at least one of {', '.join(REGISTER_FIELDS)}")
    return ParsedEvent(values, unknown_names)


def check_nesting_depth(payload: bytes) -> None:
    """Raise InvalidEventError if `payload` nests arrays and objects deeper than MAX_NESTING_DEPTH.

    The parsers' own limit depends on the thread's stack size, so it differs between machines.
    """
    if len(payload) <= MAX_NESTING_DEPTH:
        return
    data = np.frombuffer(payload, np.uint8)
    if np.count_nonzero((data == ord("[")) | (data == ord("{"))) <= MAX_NESTING_DEPTH:
        return
    unescaped_payload = payload.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in payload else payload
    tokens = np.frombuffer(unescaped_payload.translate(None, _NON_STRUCTURAL_BYTES), np.uint8)
    is_in_string = np.logical_xor.accumulate(tokens == ord('"'))
    if _DEPTH_DELTAS[tokens[~is_in_string]].cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING_DEPTH:
        raise InvalidEventError("the JSON is nested too deeply")


def _check_unknown_names(topic: Topic, unknown_names: tuple[str, ...], present_fields: set[str]) -> None:
    """Raise InvalidEventError, with the likely fields, if any of `unknown_names` is a near miss."""
    hints = [
        f"{json.dumps(name)} is probably {' or '.join(likely_fields)}"
        for name in unknown_names
        if (likely_fields := find_likely_fields(topic, name, present_fields))
    ]
    if hints:
        raise InvalidEventError(f"unknown field: {'; '.join(hints[:_MAX_REPORTED_NAMES])}")


def _decode_object(payload: bytes) -> tuple[tuple[str, Any], ...]:
    """Return the key-value pairs of the JSON object in `payload`, or raise InvalidEventError."""
    if len(payload) > MAX_EVENT_BYTES:
        raise InvalidEventError(f"the event has {len(payload):,} bytes, and the limit is {MAX_EVENT_BYTES:,}")
    if payload.startswith(b"\0"):
        raise MalformedJsonError("not JSON: it starts with a zero byte, as Avro and Protobuf messages do")
    check_nesting_depth(payload)
    try:
        parsed = _JSON_DECODER.decode(payload.removeprefix(codecs.BOM_UTF8).decode())
    except UnicodeDecodeError as error:
        raise MalformedJsonError(f"not UTF-8: see byte {error.start + 1}") from None
    except json.JSONDecodeError as error:
        raise MalformedJsonError(
            f"not JSON: {error.msg.removesuffix(' at')} at character {error.pos + 1}"
        ) from None
    except ArithmeticError:
        raise InvalidEventError("a number has too large an exponent") from None
    if not isinstance(parsed, tuple):
        raise InvalidEventError(
            f"an event is a JSON object, one to a line, and this is {_describe_value(parsed)}"
        )
    return parsed


def _parse_field(field: EventField, value: Any, max_timestamp: datetime) -> Any:
    """Return `value` converted to the type of `field`. Null and blank text count as missing."""
    if value is None or (field.kind == "text" and isinstance(value, str) and not value.strip()):
        if field.is_required:
            raise InvalidEventError(f"{field.name} is missing")
        return None
    if field.name == "meter_id" and isinstance(value, str):
        return _parse_meter_id(value)
    try:
        parsed_value = _PARSERS_BY_KIND[field.kind](field, value)
        if isinstance(parsed_value, datetime) and not MIN_TIMESTAMP <= parsed_value <= max_timestamp:
            raise InvalidEventError(f"a time from {MIN_TIMESTAMP.year} to a day ahead")
    except InvalidEventError as expected_form:
        raise InvalidEventError(
            f"{field.name} must be {expected_form}, not {_describe_value(value)}"
        ) from None
    return parsed_value


def _parse_meter_id(text: str) -> str:
    try:
        return normalize_meter_id(text)
    except InvalidMeterIdError as error:
        raise InvalidEventError(f"meter_id {error}") from None


def _parse_text(field: EventField, value: Any) -> str:
    if not isinstance(value, str):
        raise InvalidEventError("text in quotes")
    if len(value) > field.max_length:
        raise InvalidEventError(f"at most {field.max_length} characters")
    if _UNSTORABLE_PATTERN.search(value):
        raise InvalidEventError("Unicode text with no NUL")
    if field.pattern and not re.fullmatch(field.pattern, value):
        raise InvalidEventError(f"of the form {field.pattern}")
    return value


def _parse_timestamp(_: EventField, value: Any) -> datetime:
    if isinstance(value, str) and _RFC_3339_PATTERN.fullmatch(value):
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(value.upper()).astimezone(UTC)
    raise InvalidEventError("an RFC 3339 time with an offset, such as 2027-01-02T10:15:00Z")


def _parse_date(_: EventField, value: Any) -> date:
    if isinstance(value, str) and _DATE_PATTERN.fullmatch(value):
        with suppress(ValueError):
            return date.fromisoformat(value)
    raise InvalidEventError("a date such as 2027-01-02")


def _parse_register_value(_: EventField, value: Any) -> int:
    if isinstance(value, Decimal) and 0 <= value <= MAX_REGISTER_VALUE and value == int(value):
        return int(value)
    raise InvalidEventError(f"a whole number from 0 to {MAX_REGISTER_VALUE:,}")


def _parse_capacity(_: EventField, value: Any) -> float:
    if isinstance(value, Decimal) and 0 < float(value) <= MAX_CAPACITY_KW:
        return float(value)
    raise InvalidEventError(f"a number above 0 and up to {MAX_CAPACITY_KW:,}")


def _parse_boolean(_: EventField, value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise InvalidEventError("true or false")


# Each parser raises InvalidEventError with the expected form, which `_parse_field` puts in the reason.
_PARSERS_BY_KIND: dict[str, Callable[[EventField, Any], Any]] = {
    "text": _parse_text,
    "timestamp": _parse_timestamp,
    "date": _parse_date,
    "register": _parse_register_value,
    "capacity": _parse_capacity,
    "flag": _parse_boolean,
}


def _describe_value(value: Any) -> str:
    """Describe `value` in at most 40 characters, for a dead-letter reason."""
    if isinstance(value, tuple | list):
        return "an object" if isinstance(value, tuple) else "an array"
    text = str(value) if isinstance(value, Decimal) else json.dumps(value)
    return text if len(text) <= 40 else f"{text[:37]}..."

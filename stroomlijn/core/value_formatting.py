"""The text and JSON forms of values, shared by all output formats."""

import json
from datetime import date, time
from decimal import Decimal
from typing import Any

# Exact types: `bool` is a subclass of `int`, and is not printed as a number.
NUMBER_TYPES = frozenset((int, float, Decimal))


def to_json_value(value: Any) -> Any:
    """Convert `value` to a JSON-serialisable number or string."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        if not value.is_finite():
            return str(value)
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, memoryview | bytes):
        return bytes(value).decode(errors="backslashreplace")
    return str(value)


format_json = json.JSONEncoder(default=to_json_value, ensure_ascii=False).encode


def format_text(value: Any) -> str:
    """Return `value` as text: empty for None, ISO 8601 for dates, JSON for booleans, lists and dicts."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value) in NUMBER_TYPES:
        return str(value)
    if isinstance(value, bool | dict | list):
        return format_json(value)
    return to_json_value(value)

"""The normal form of a meter id, which every input path uses, so that visually identical ids are equal."""

import re
import unicodedata

MAX_METER_ID_LENGTH = 64

_NO_BREAK_SPACE_PATTERN = re.compile("[\xa0\u2007\u202f]")
# Soft hyphen, zero-width space and joiners, bidirectional marks, word joiner, and byte order mark.
_ZERO_WIDTH_PATTERN = re.compile("[\xad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
# Control characters, and the line and paragraph separators.
_CONTROL_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


class InvalidMeterIdError(ValueError):
    """The text has no normal form. The message is a phrase, such as "is empty", that follows the id."""


def normalize_meter_id(text: str) -> str:
    """Return `text` in NFC, without surrounding whitespace, zero-width characters or no-break spaces.

    Raise InvalidMeterIdError if the result is empty, too long, or contains a control character.
    """
    if not text.isascii():
        text = unicodedata.normalize(
            "NFC", _NO_BREAK_SPACE_PATTERN.sub(" ", _ZERO_WIDTH_PATTERN.sub("", text))
        )
    meter_id = text.strip()
    if not meter_id:
        raise InvalidMeterIdError("is empty")
    if len(meter_id) > MAX_METER_ID_LENGTH:
        raise InvalidMeterIdError(f"is longer than {MAX_METER_ID_LENGTH} characters")
    if match := _CONTROL_PATTERN.search(meter_id):
        raise InvalidMeterIdError(f"contains the control character U+{ord(match[0]):04X}")
    if _SURROGATE_PATTERN.search(meter_id):
        raise InvalidMeterIdError("is not valid Unicode")
    return meter_id


def is_normal_id(text: str) -> bool:
    try:
        return normalize_meter_id(text) == text
    except InvalidMeterIdError:
        return False


def to_canonical_id(stored_id: str) -> str:
    """Return the normal form of `stored_id`, or `stored_id` if it has none. 0.1.0 stored ids as they came."""
    try:
        return normalize_meter_id(stored_id)
    except InvalidMeterIdError:
        return stored_id

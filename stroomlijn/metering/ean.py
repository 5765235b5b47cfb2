"""The 18-digit EAN code of a Dutch or Belgian connection."""

import re

EAN_LENGTH = 18
_SEPARATOR_PATTERN = re.compile("[ .-]")
_EAN_LIKE_PATTERN = re.compile("[0-9]{17,19}")


def has_valid_check_digit(digits: str) -> bool:
    """Return whether the last of `digits` is the GS1 check digit of the others."""
    return (sum(map(int, digits[::-2])) + 3 * sum(map(int, digits[-2::-2]))) % 10 == 0


def describe_ean_error(meter_id: str) -> str | None:
    """Return why `meter_id` is a mistyped EAN, or None if it is a valid EAN or does not resemble one."""
    digits = _SEPARATOR_PATTERN.sub("", meter_id)
    if not _EAN_LIKE_PATTERN.fullmatch(digits):
        return None
    if len(digits) != EAN_LENGTH:
        return f"has {len(digits)} digits, and an EAN has {EAN_LENGTH}" if digits == meter_id else None
    if digits != meter_id:
        return "is an EAN with separators between its digits" if has_valid_check_digit(digits) else None
    return None if has_valid_check_digit(digits) else "has a wrong EAN check digit"

"""The fast path of decoding: one compiled pass over readings or usage in flat, unescaped ASCII JSON.

The scanner accepts or declines a line, and never rejects one. Escapes, nesting, non-ASCII text and all errors
go to `stroomlijn.events.validation`, which is authoritative and gives the same values for every accepted
line. The names of unknown fields are not checked here: the caller validates one line of each signature.

Unless documented otherwise, a kernel that reads a token at `offset` returns the offset after it, or
_DECLINED.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from stroomlijn.core.jit import jit_kernel, load_int64
from stroomlijn.events.arrays import ByteArray, Int64Array
from stroomlijn.events.message_buffer import MessageBuffer
from stroomlijn.events.schemas import MAX_EVENT_BYTES, MIN_EVENT_BYTES, Topic

NULL_SENTINEL = -1

_TEXT, _TIMESTAMP, _REGISTER, _BOOLEAN, _OTHER = range(5)
_KIND_CODES = {"text": _TEXT, "timestamp": _TIMESTAMP, "register": _REGISTER, "flag": _BOOLEAN}
# Columns of the field table. A name and its closing quote fill up to three 64-bit words, each with a mask.
_KIND, _REQUIRED, _MAX_LENGTH, _NAME_LENGTH, _NAME = range(5)
_NAME_WORDS = 3
_MASK = _NAME + _NAME_WORDS
# A string reference is the string's offset, shifted left by this many bits, plus its length.
_LENGTH_BITS = 16
_DECLINED = -1
# 2**64 divided by the golden ratio, as a signed integer.
_HASH_MULTIPLIER = -0x61C8864680B583EB
_NEWLINE, _CARRIAGE_RETURN, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _DOT, _ZERO, _COLON = b'\n\r "+,-.0:'
_T, _Z, _BACKSLASH, _OPEN_BRACE, _CLOSE_BRACE = b"TZ\\{}"
_NULL, _TRUE, _FALSE = (np.frombuffer(word, np.uint8) for word in (b"null", b"true", b"false"))
_MONTH_DAYS = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_CUMULATIVE_MONTH_DAYS = np.cumsum(_MONTH_DAYS)


@dataclass(frozen=True)
class ScanResult:
    """The accepted lines."""

    data: ByteArray
    # Line n is data[start_offsets[n] : end_offsets[n]].
    start_offsets: Int64Array
    end_offsets: Int64Array
    # 0 for a line without unknown fields; else a hash of their names and of which known fields have a value.
    signatures: Int64Array
    # By field and line: an integer, epoch microseconds, 0 or 1, a string reference, or NULL_SENTINEL.
    field_values: Int64Array

    def extract_strings(self, string_references: Int64Array) -> tuple[Int64Array, ByteArray]:
        """Copy the strings at `string_references` into Arrow buffers, and return the offsets and data."""
        offsets = np.zeros(len(string_references) + 1, np.int64)
        np.cumsum(np.maximum(string_references, 0) & (1 << _LENGTH_BITS) - 1, out=offsets[1:])
        string_data = np.empty(offsets[-1], np.uint8)
        _copy_strings(self.data, string_references, offsets, string_data)
        return offsets, string_data


def scan_messages(
    topic: Topic, messages: MessageBuffer, min_timestamp_us: int, max_timestamp_us: int
) -> ScanResult:
    """Scan each line of `messages` as an event of `topic`.

    Decline lines with a timestamp outside [`min_timestamp_us`, `max_timestamp_us`].
    """
    data = np.frombuffer(messages.data, np.uint8)
    # The last column is scratch space for a line that is declined.
    capacity = min(_count_lines(data), len(data) // MIN_EVENT_BYTES) + 1
    values = np.empty((len(topic.fields), capacity), np.int64)
    start_offsets, end_offsets, signatures = np.empty((3, capacity), np.int64)
    line_count = _scan_lines(
        data,
        int(messages.start_offsets[-1]),
        _build_field_table(topic),
        min_timestamp_us,
        max_timestamp_us,
        MAX_EVENT_BYTES,
        start_offsets,
        end_offsets,
        signatures,
        values,
    )
    return ScanResult(
        data, *(array[..., :line_count] for array in (start_offsets, end_offsets, signatures, values))
    )


@cache
def _build_field_table(topic: Topic) -> Int64Array:
    field_table = np.zeros((len(topic.fields), _MASK + _NAME_WORDS), np.int64)
    for row, field in zip(field_table, topic.fields, strict=True):
        name = f'{field.name}"'.encode()
        field_kind = _OTHER if field.pattern else _KIND_CODES.get(field.kind, _OTHER)
        words = b"".join(part.ljust(8 * _NAME_WORDS, b"\0") for part in (name, b"\xff" * len(name)))
        row[:] = (field_kind, field.is_required, field.max_length, len(name), *np.frombuffer(words, np.int64))
    return field_table


@jit_kernel
def _count_lines(data: ByteArray) -> int:
    line_count = 0
    for offset in range(len(data)):
        line_count += data[offset] == _NEWLINE
    return line_count


@jit_kernel
def _scan_lines(
    data: ByteArray,
    data_size: int,
    field_table: Int64Array,
    min_timestamp_us: int,
    max_timestamp_us: int,
    max_line_bytes: int,
    start_offsets: Int64Array,
    end_offsets: Int64Array,
    signatures: Int64Array,
    values: Int64Array,
) -> int:
    """Fill the four output arrays with the accepted lines of `data[:data_size]`, and return their count."""
    start = line = 0
    while start < data_size:
        end = _parse_object(
            data, start, field_table, min_timestamp_us, max_timestamp_us, signatures, values, line
        )
        if end != _DECLINED and end - start <= max_line_bytes:
            start_offsets[line], end_offsets[line] = start, end
            line += 1
        end = max(start, end)
        while _get_byte(data, end) != _NEWLINE:
            end += 1
        start = end + 1
    return line


@jit_kernel
def _parse_object(
    data: ByteArray,
    offset: int,
    field_table: Int64Array,
    min_timestamp_us: int,
    max_timestamp_us: int,
    signatures: Int64Array,
    values: Int64Array,
    line: int,
) -> int:
    """Parse the line at `offset` into column `line`. Return the offset of its newline, or _DECLINED."""
    offset = _skip_spaces(data, offset)
    if _get_byte(data, offset) != _OPEN_BRACE:
        return _DECLINED
    seen_mask, present_mask, field, signature, has_quantity = 0, 0, -1, 0, False
    while True:
        offset = _skip_spaces(data, offset + 1)
        if _get_byte(data, offset) != _QUOTE:
            return _DECLINED
        field = _match_field(data, offset + 1, field_table, field + 1)
        if field < 0:
            name_start, offset = offset, _skip_string(data, offset)
            if offset == _DECLINED:
                return _DECLINED
            signature = _hash_bytes(data, name_start, offset, signature)
        else:
            offset += 1 + field_table[field, _NAME_LENGTH]
        offset = _skip_spaces(data, offset)
        if _get_byte(data, offset) != _COLON:
            return _DECLINED
        offset = _skip_spaces(data, offset + 1)
        if field < 0:
            offset = _skip_value(data, offset)
        else:
            offset, value = _parse_value(
                data, offset, field_table[field, _KIND], field_table[field, _MAX_LENGTH]
            )
            is_out_of_range = (
                field_table[field, _KIND] == _TIMESTAMP
                and value != NULL_SENTINEL
                and not min_timestamp_us <= value <= max_timestamp_us
            )
            if is_out_of_range or seen_mask >> field & 1:
                return _DECLINED
            seen_mask |= 1 << field
            if value != NULL_SENTINEL:
                present_mask |= 1 << field
                has_quantity |= field_table[field, _KIND] == _REGISTER
                values[field, line] = value
        if offset == _DECLINED:
            return _DECLINED
        offset = _skip_spaces(data, offset)
        if _get_byte(data, offset) != _COMMA:
            break
    for row in range(len(field_table)):
        if not present_mask >> row & 1:
            if field_table[row, _REQUIRED]:
                return _DECLINED
            values[row, line] = NULL_SENTINEL
    if not has_quantity or _get_byte(data, offset) != _CLOSE_BRACE:
        return _DECLINED
    signatures[line] = _mix_hash(signature, present_mask) if signature else 0
    offset = _skip_spaces(data, offset + 1)
    offset += _get_byte(data, offset) == _CARRIAGE_RETURN
    return offset if _get_byte(data, offset) == _NEWLINE else _DECLINED


@jit_kernel
def _hash_bytes(data: ByteArray, start: int, end: int, state: int) -> int:
    """Return the hash `state` updated with `data[start:end]`."""
    while end - start > 8:
        state = _mix_hash(state, load_int64(data, start))
        start += 8
    # The shift discards the bytes after `end`.
    return _mix_hash(state, load_int64(data, start) << 8 * (8 - (end - start)))


@jit_kernel
def _mix_hash(state: int, word: int) -> int:
    for _ in range(2):
        state = (state ^ word) * _HASH_MULTIPLIER
        word = state >> 32 & 0xFFFFFFFF
    return state ^ word


@jit_kernel
def _match_field(data: ByteArray, offset: int, field_table: Int64Array, expected_field: int) -> int:
    """Return the index of the field whose name is at `offset`, or -1.

    The search starts at `expected_field`, because fields usually appear in schema order.
    """
    for attempt in range(expected_field, expected_field + len(field_table)):
        field = attempt - len(field_table) if attempt >= len(field_table) else attempt
        row, differences = field_table[np.uint64(field)], 0
        for index in range(_NAME_WORDS):
            differences |= load_int64(data, offset + 8 * index) & row[_MASK + index] ^ row[_NAME + index]
        if not differences:
            return field
    return -1


@jit_kernel
def _parse_value(data: ByteArray, offset: int, field_kind: int, max_length: int) -> tuple[int, int]:
    """Parse a value of `field_kind` at `offset`. Return the offset after it, or _DECLINED, and the value."""
    if field_kind == _REGISTER and _is_digit(data, offset):
        end, number = _parse_digits(data, offset)
        is_supported = end - offset <= 15 and (end - offset == 1 or _get_byte(data, offset) != _ZERO)
        return (end if is_supported else _DECLINED), number
    if field_kind == _TEXT and _get_byte(data, offset) == _QUOTE:
        end = _skip_string(data, offset)
        length = end - offset - 2
        # Padded text may be blank, or a meter id that needs normalisation.
        is_supported = (
            0 < length <= max_length
            and _get_byte(data, offset + 1) != _SPACE
            and _get_byte(data, end - 2) != _SPACE
        )
        return (end if is_supported else _DECLINED), (offset + 1) << _LENGTH_BITS | length
    if field_kind == _TIMESTAMP and _get_byte(data, offset) == _QUOTE:
        return _parse_timestamp(data, offset + 1)
    if field_kind == _BOOLEAN and _matches_literal(data, offset, _TRUE):
        return offset + 4, 1
    if field_kind == _BOOLEAN and _matches_literal(data, offset, _FALSE):
        return offset + 5, 0
    return (offset + 4 if _matches_literal(data, offset, _NULL) else _DECLINED), NULL_SENTINEL


@jit_kernel
def _parse_timestamp(data: ByteArray, offset: int) -> tuple[int, int]:
    """Parse an RFC 3339 timestamp in the years 2000-2099 and its closing quote.

    Return the offset after the quote, or _DECLINED, and the epoch microseconds.
    """
    century, year, month, day = (
        _parse_two_digits(data, offset),
        _parse_two_digits(data, offset + 2),
        _parse_two_digits(data, offset + 5),
        _parse_two_digits(data, offset + 8),
    )
    hour, minute, second = (
        _parse_two_digits(data, offset + 11),
        _parse_two_digits(data, offset + 14),
        _parse_two_digits(data, offset + 17),
    )
    if not (
        _get_byte(data, offset + 4) == _get_byte(data, offset + 7) == _MINUS
        and _get_byte(data, offset + 10) == _T
        and _get_byte(data, offset + 13) == _get_byte(data, offset + 16) == _COLON
        and (century == 20 and year < 100 and 1 <= month <= 12 and hour < 24 and max(minute, second) < 60)
        and 1 <= day <= _MONTH_DAYS[month] + (month == 2 and year % 4 == 0)
    ):
        return _DECLINED, NULL_SENTINEL
    days = 10956 + year * 365 + (year + 3 + (month > 2)) // 4 + _CUMULATIVE_MONTH_DAYS[month - 1] + day
    timestamp_us = (((days * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000
    offset += 19
    if _get_byte(data, offset) == _DOT and _is_digit(data, offset + 1):
        offset, digit_weight_us = offset + 1, 100_000
        while _is_digit(data, offset):
            timestamp_us += (_get_byte(data, offset) - _ZERO) * digit_weight_us
            offset, digit_weight_us = offset + 1, digit_weight_us // 10
    sign = _get_byte(data, offset)
    if sign in (_PLUS, _MINUS):
        hour, minute = _parse_two_digits(data, offset + 1), _parse_two_digits(data, offset + 4)
        if hour >= 24 or minute >= 60 or _get_byte(data, offset + 3) != _COLON:
            return _DECLINED, NULL_SENTINEL
        timestamp_us += (hour * 60 + minute) * (-60_000_000 if sign == _PLUS else 60_000_000)
        offset += 5
    elif sign != _Z:
        return _DECLINED, NULL_SENTINEL
    return (offset + 2 if _get_byte(data, offset + 1) == _QUOTE else _DECLINED), timestamp_us


@jit_kernel
def _skip_value(data: ByteArray, offset: int) -> int:
    """Skip the scalar value of an unknown field."""
    if _get_byte(data, offset) == _QUOTE:
        return _skip_string(data, offset)
    for literal in (_NULL, _TRUE, _FALSE):
        if _matches_literal(data, offset, literal):
            return offset + len(literal)
    offset += _get_byte(data, offset) == _MINUS
    end = offset + 1 if _get_byte(data, offset) == _ZERO else _parse_digits(data, offset)[0]
    if end > offset and _get_byte(data, end) == _DOT and _is_digit(data, end + 1):
        return _parse_digits(data, end + 1)[0]
    return end if end > offset else _DECLINED


@jit_kernel
def _skip_string(data: ByteArray, offset: int) -> int:
    while True:
        offset += 1
        byte = _get_byte(data, offset)
        if byte == _QUOTE:
            return offset + 1
        if byte == _BACKSLASH or not _SPACE <= byte < 127:
            return _DECLINED


@jit_kernel
def _parse_digits(data: ByteArray, offset: int) -> tuple[int, int]:
    """Return the offset after the digits at `offset`, and their value."""
    number = 0
    while _is_digit(data, offset):
        number = number * 10 + _get_byte(data, offset) - _ZERO
        offset += 1
    return offset, number


@jit_kernel
def _parse_two_digits(data: ByteArray, offset: int) -> int:
    """Return the value of the two digits at `offset`, or 100 if either is not a digit."""
    if _is_digit(data, offset) and _is_digit(data, offset + 1):
        return (_get_byte(data, offset) - _ZERO) * 10 + _get_byte(data, offset + 1) - _ZERO
    return 100


@jit_kernel
def _matches_literal(data: ByteArray, offset: int, literal: ByteArray) -> bool:
    index = 0
    while index < len(literal) and _get_byte(data, offset + index) == literal[index]:
        index += 1
    return index == len(literal)


@jit_kernel
def _skip_spaces(data: ByteArray, offset: int) -> int:
    while _get_byte(data, offset) == _SPACE:
        offset += 1
    return offset


@jit_kernel
def _is_digit(data: ByteArray, offset: int) -> bool:
    return 0 <= _get_byte(data, offset) - _ZERO <= 9


@jit_kernel
def _get_byte(data: ByteArray, offset: int) -> int:
    # An unsigned index avoids Numba's check for a negative index.
    return np.int64(data[np.uint64(offset)])  # type: ignore[return-value]


@jit_kernel
def _copy_strings(
    data: ByteArray, string_references: Int64Array, offsets: Int64Array, string_data: ByteArray
) -> None:
    for row in range(len(string_references)):
        source_offset, target_offset = string_references[row] >> _LENGTH_BITS, offsets[row]
        for index in range(offsets[row + 1] - target_offset):
            string_data[np.uint64(target_offset + index)] = _get_byte(data, source_offset + index)

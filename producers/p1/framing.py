"""Extraction of complete, CRC-checked telegrams from a byte stream."""

import re
from itertools import chain
from typing import NamedTuple

from producers.p1.crc import find_original_telegram

# The standard's longest telegram is under 4 kB. A logger's prefixes and padding can multiply that.
MAX_TELEGRAM_BYTES = 65_536
# The part of a discarded buffer that can still be the start of a header.
_RETAINED_TAIL_BYTES = 1024

_EVEN_PARITY_BYTES = bytes(byte for byte in range(256) if byte.bit_count() % 2 == 0)
_PARITY_SLASH, _PARITY_CR = 0xAF, 0x8D
# Read as 8N1, a 7E1 character has its parity in bit 7. Bytes with odd parity are left as they are, and CR
# becomes a space, so that no byte above 127 can end a line inside an 8-bit telegram.
_PARITY_TABLE = bytes(
    ord(" ") if byte == _PARITY_CR else byte & 0x7F if byte in _EVEN_PARITY_BYTES else byte
    for byte in range(256)
)

# A header can directly follow a truncated line. After a letter it needs IEC 62056-21's manufacturer code and
# digit, which tell it from a path in a logger's text. A slash inside a value is followed by a parenthesis.
_HEADER = re.compile(rb"/(?:(?<![A-Za-z]/)|(?=[A-Za-z]{3}[0-9]))\0?[A-Za-z][^\r\n()!/]{2,1000}+[\r\n]")
# A logger can write the next header, or a closing quote, directly after the CRC.
_TRAILER = re.compile(rb'!(?:[0-9A-Fa-f]{4}(?=[/"])|[0-9A-Fa-f\0]{0,9}+(?=[ \t\0]{0,1000}+[\r\n]))')
_OBIS_CODE = re.compile(rb":(?<=[0-9]-[0-9]:)[0-9]{1,3}\.[0-9.*]{3,16}\(")


class TelegramFrame(NamedTuple):
    # The telegram with one character per byte; empty if it is rejected.
    text: str
    # The rejection reason, or None for a valid frame.
    error: str | None = None


_TRUNCATED_FRAME = TelegramFrame("", "the telegram is cut off")


def strip_line_noise(data: bytes) -> bytes:
    """Return `data` without parity bits and NUL bytes."""
    return data.translate(_PARITY_TABLE, b"\0")


class TelegramFramer:
    """Accepts bytes in chunks of any size, and buffers at most MAX_TELEGRAM_BYTES.

    Each telegram, whole or in part, gives one frame. Any other text gives none.
    """

    def __init__(self) -> None:
        self._buffer = b""
        # True if the current segment, the bytes since the last header or trailer, lost lines to the limit.
        self._has_discarded_lines = False

    def extract_frames(self, data: bytes) -> list[TelegramFrame]:
        raw = self._buffer + data
        masked = raw if raw.isascii() else raw.translate(_PARITY_TABLE)
        frames, segment_start = [], 0
        for trailer in chain(_TRAILER.finditer(masked), [None]):
            has_header = False
            for header in _HEADER.finditer(masked, segment_start, trailer.start() if trailer else len(raw)):
                header_start = header.start()
                if self._end_segment(masked[segment_start:header_start]):
                    frames.append(_TRUNCATED_FRAME)
                segment_start, has_header = header_start, True
            if not trailer:
                break
            body, crc = slice(segment_start, trailer.start() + 1), trailer[0][1:].replace(b"\0", b"")
            if has_header and trailer.start() - segment_start < MAX_TELEGRAM_BYTES:
                if frame := _validate_telegram(raw[body], masked[body], crc):
                    frames.append(frame)
            elif self._end_segment(masked[body]) or len(crc) == 4:
                frames.append(_TRUNCATED_FRAME)
            segment_start = trailer.end()
        self._buffer = raw[segment_start:]
        if len(self._buffer) > MAX_TELEGRAM_BYTES:
            self._has_discarded_lines = self._end_segment(masked[segment_start:])
            self._buffer = self._buffer[-_RETAINED_TAIL_BYTES:]
        return frames

    def flush_frames(self) -> list[TelegramFrame]:
        """Return the buffered frames at the end of input.

        A saved telegram may lack its final newline or, before DSMR 4, its `!`.
        """
        frames = self.extract_frames(b"\n")
        remainder = strip_line_noise(self._buffer)
        if (
            _HEADER.match(remainder)
            and remainder.rstrip().endswith(b")")
            and not _is_crc_required(remainder)
            and b":1.0.0(" not in remainder
        ):
            frames += self.extract_frames(b"!\n")
        elif self._end_segment(remainder):
            frames.append(_TRUNCATED_FRAME)
        self._buffer = b""
        return frames

    def _end_segment(self, masked_segment: bytes) -> bool:
        """Return whether the segment that ends with `masked_segment` has a line of a telegram."""
        has_discarded_lines, self._has_discarded_lines = self._has_discarded_lines, False
        return has_discarded_lines or (not masked_segment.isspace() and _has_obis_code(masked_segment))


def _validate_telegram(raw_body: bytes, masked_body: bytes, crc: bytes) -> TelegramFrame | None:
    """Return the frame for the bytes from a header to its `!`, or None if they only resemble a telegram."""
    has_parity = raw_body[0] == _PARITY_SLASH
    if crc and (original := find_original_telegram(masked_body if has_parity else raw_body, int(crc, 16))):
        return TelegramFrame(original.decode("latin-1"))
    body = masked_body.replace(b"\0", b"")
    if not _has_obis_code(body):
        return None
    if crc:
        return TelegramFrame("", "the CRC does not match")
    if _is_crc_required(body):
        return TelegramFrame("", "the telegram has no CRC")
    if has_parity and _has_parity_error(raw_body):
        return TelegramFrame("", "a character has a parity error")
    return TelegramFrame(body.decode("latin-1"))


def _has_obis_code(masked_data: bytes) -> bool:
    return bool(_OBIS_CODE.search(masked_data.replace(b"\0", b"")))


def _is_crc_required(body: bytes) -> bool:
    """Return whether `body` states its version, as a telegram with a CRC does from DSMR 4 on."""
    return b":0.2.8(" in body or b":96.1.4(" in body


def _has_parity_error(raw_body: bytes) -> bool:
    """Return whether a value in `raw_body` has a byte with odd parity. A logger's text has no parity."""
    values = re.findall(rb"\(([^(\xa9\n]*)", raw_body)
    return bool(b"".join(values).translate(None, _EVEN_PARITY_BYTES))

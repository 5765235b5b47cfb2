"""The CRC check of a telegram, whose lines a logger, terminal or editor may have changed."""

import re
from collections.abc import Iterator

from fastcrc import crc16

_CRLF = b"\r\n"
_OBIS_CODE = re.compile(rb"[0-9]-[0-9]:[0-9A-Z.*]{3,20}\(")
_WRAPPED_LINE_BREAK = re.compile(rb"\r\n(?!%b|!|\r)" % _OBIS_CODE.pattern)
_MAX_HEADER_TRAILING_SPACES = 2


def find_original_telegram(body: bytes, expected_crc: int) -> bytes | None:
    """Return the meter's bytes for `body`, from `/` to `!`, or None if no candidate has `expected_crc`."""
    if crc16.arc(body) == expected_crc:
        return body
    body = body.replace(b"\r", b"" if b"\n" in body else b"\n")
    if crc16.arc(crlf_body := body.replace(b"\n", _CRLF)) == expected_crc:
        return crlf_body
    for candidate in _iterate_candidates(body):
        if crc16.arc(candidate) == expected_crc:
            return candidate
    return None


def _iterate_candidates(body: bytes) -> Iterator[bytes]:
    """Yield `body`, which has LF line endings, with successive changes to all of its lines undone."""
    yield _CRLF.join(map(bytes.strip, body.split(b"\n")))

    # A text editor saves the filler byte 0xFF as two bytes.
    raw_lines = body.replace(b"\0", b"").replace(b"\xc3\xbf", b"\xff").split(b"\n")
    lines = list(map(bytes.strip, raw_lines))
    header, data_lines = lines[0], list(map(_remove_prefix, lines[1:-1]))
    line_groups = [data_lines]
    # Some loggers skip the blank line after the header, and some print one after every line.
    if all(data_lines) or not any(data_lines[::2]):
        line_groups.append([b"", *filter(None, data_lines)])
    padding_length = len(raw_lines[0]) - len(header)
    for space_count in range(min(padding_length, _MAX_HEADER_TRAILING_SPACES) + 1):
        for line_group in line_groups:
            yield _CRLF.join([header + b" " * space_count, *line_group, b"!"])
    yield _WRAPPED_LINE_BREAK.sub(b"", _CRLF.join(lines))


def _remove_prefix(line: bytes) -> bytes:
    """Return `line` from its OBIS code on, or an empty line if it has none."""
    obis_match = _OBIS_CODE.search(line)
    return line[obis_match.start() :] if obis_match else b""

"""Telegrams are found in whatever a port, logger or terminal makes of them."""

import re
import textwrap
import tracemalloc
from itertools import repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from producers.p1.framing import MAX_TELEGRAM_BYTES, TelegramFramer
from producers.p1.log_reader import is_p1_log
from tests.support.p1_logs import (
    LEGACY_TELEGRAM,
    START,
    add_even_parity,
    convert_stream,
    encode_series,
    encode_telegram,
    extract_all_frames,
    format_register,
    read_log,
)

TELEGRAM = encode_series(1)[0]
BAD_CRC_TELEGRAM = TELEGRAM.replace(b"100.000", b"100.001")
CUT_OFF, BAD_CRC = "the telegram is cut off", "the CRC does not match"
FAILURE_LOG_LINE = "1-0:99.97.0(3)(0-0:96.7.19)" + "(190403133533S)(0000006201*s)" * 3


def format_lines(template):
    return lambda log: b"".join(template % line for line in log.splitlines())


def wrap_lines(log):
    rows = [row for line in log.decode().splitlines() for row in textwrap.wrap(line, 80) or [""]]
    return "".join(f"{row:80}\n" for row in rows).encode()


TRANSFORMS = {
    "unchanged": lambda log: log,
    "LF": format_lines(b"%b\n"),
    "CR": format_lines(b"%b\r"),
    "CR CR LF": format_lines(b"%b\r\r\n"),
    "mixed line endings": lambda log: log.replace(b")\r\n", b")\n"),
    "blank line after each line": format_lines(b"%b\r\n\n"),
    "no blank lines": lambda log: log.replace(b"\r\n\r\n", b"\n"),
    "no final newline": bytes.rstrip,
    "no newline between telegrams": lambda log: log.replace(b"\r\n/", b"/"),
    "padded to 200 columns": format_lines(b"%-200b\n"),
    "trailing tab": format_lines(b"%b\t\r\n"),
    "indented": format_lines(b"    %b\n"),
    "wrapped at 80 columns": wrap_lines,
    "byte-order mark": lambda log: b"\xef\xbb\xbf" + log,
    "UTF-16": lambda log: log.decode().encode("utf-16"),
    "UTF-16 big-endian": lambda log: log.decode().encode("utf-16-be"),
    "ISO timestamps": format_lines(b"2025-01-14T12:00:00.123+01:00 %b\n"),
    "slashed timestamps": format_lines(b"[14/Jan/2025:12:00:00]%b\n"),
    "serial monitor": format_lines(b"12:00:00.123 -> %b\r\n"),
    "syslog with a path": format_lines(b"Jan 14 12:00:00 pi p1[42]: /dev/ttyUSB0: %b\n"),
    "other text": lambda log: re.sub(
        rb"(?m)^/", b"Connected!\nOpened /dev/ttyUSB0 (115200 baud)\nsee /tmp\n\0\xff\n/", log
    ),
    "7E1": add_even_parity,
    "7E1 with timestamps": lambda log: add_even_parity(log).replace(b"\n", b"\n12:00:00 "),
}


@pytest.mark.parametrize("chunk_size", [1, 1 << 20])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_log_loads_whatever_its_logger_did_to_the_lines(name, chunk_size):
    result = read_log(TRANSFORMS[name](b"".join(encode_series(3, FAILURE_LOG_LINE))), chunk_size=chunk_size)
    assert result.usage == {"import_t1_wh": 200}
    assert result.report.count_rows() == {"read": 3, "loaded": 3, "blank": 0, "set_aside": 0}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_changed_digit_fails_the_crc_in_any_format(name):
    assert [frame.error for frame in extract_all_frames(TRANSFORMS[name](BAD_CRC_TELEGRAM))] == [BAD_CRC]


@pytest.mark.parametrize("name", [name for name in TRANSFORMS if name != "no newline between telegrams"])
def test_a_telegram_without_a_crc_is_read_in_any_format(name):
    readings = convert_stream(TRANSFORMS[name](LEGACY_TELEGRAM * 2))
    assert readings["import_t1_wh", "gas_dm3"].rows() == [(185_000, 124_477)] * 2


@pytest.mark.parametrize("name", ["unchanged", "LF", "padded to 200 columns", "ISO timestamps", "7E1"])
def test_a_header_that_ends_with_a_space_is_restored(name):
    telegram = encode_telegram(START, format_register("1.8.1", 1), header="/ABC5 1.0 ")
    assert [frame.error for frame in extract_all_frames(TRANSFORMS[name](telegram))] == [None]


@pytest.mark.parametrize("name", ["unchanged", "LF", "padded to 200 columns", "ISO timestamps"])
@given(message=st.text(st.characters(min_codepoint=0x80, max_codepoint=0xFF, exclude_characters="\xc3")))
def test_a_message_can_have_any_8_bit_bytes(name, message):
    log = b"".join(encode_series(2, "0-0:96.13.0(" + "\xff" * 8 + message + ")"))
    assert [frame.error for frame in extract_all_frames(TRANSFORMS[name](log), 50)] == [None, None]


def test_a_message_can_have_nul_bytes_and_filler_that_an_editor_saved():
    assert read_log(*encode_series(2, "0-0:96.13.0(\0\0)")).usage == {"import_t1_wh": 100}
    log = b"".join(encode_series(2, "0-0:96.13.0(\xff\xff)"))
    assert read_log(log.decode("latin-1").encode()).usage == {"import_t1_wh": 100}


def test_a_parity_error_rejects_a_telegram_without_a_crc():
    telegram = add_even_parity(LEGACY_TELEGRAM)
    damaged_telegram = telegram.replace(add_even_parity(b"00185"), b"1" + add_even_parity(b"0185"))
    errors = [frame.error for frame in extract_all_frames(telegram + damaged_telegram)]
    assert errors == [None, "a character has a parity error"]


@given(
    chunk_size=st.integers(1, 400),
    truncated_length=st.integers(30, len(TELEGRAM) - 8),
    name=st.sampled_from(["unchanged", "LF", "7E1"]),
)
def test_corruption_rejects_only_the_affected_telegrams(chunk_size, truncated_length, name):
    stream = TELEGRAM[40:] + TELEGRAM + TELEGRAM[:truncated_length] + BAD_CRC_TELEGRAM + b"\0" + TELEGRAM
    errors = [frame.error for frame in extract_all_frames(TRANSFORMS[name](stream), chunk_size)]
    assert errors == [CUT_OFF, None, CUT_OFF, BAD_CRC, None]


def test_a_dsmr5_telegram_without_a_crc_is_rejected():
    assert [frame.error for frame in extract_all_frames(TELEGRAM[:-6], 7)] == ["the telegram has no CRC"]


@pytest.mark.parametrize("chunk_size", [1000, 1 << 20])
def test_noise_is_no_telegram_and_an_endless_telegram_is_one(chunk_size):
    noise = b"~" * 3 * MAX_TELEGRAM_BYTES
    frames = extract_all_frames(noise + TELEGRAM[:60] + noise + TELEGRAM + noise, chunk_size)
    assert [frame.error for frame in frames] == [CUT_OFF, None]


@pytest.mark.parametrize("unit", [b"\n", b"\r", b" ", b"(", b"/", b"1-0:1.8.1(1*kWh)\r\n"])
def test_input_without_a_telegram_end_is_not_accumulated(unit):
    framer, chunk = TelegramFramer(), unit * (32_768 // len(unit))
    framer.extract_frames(TELEGRAM[:60])
    tracemalloc.start()
    try:
        frames = [frame for data in repeat(chunk, 100) for frame in framer.extract_frames(data)]
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10 * MAX_TELEGRAM_BYTES
    assert [frame.error for frame in frames + framer.flush_frames()] == [CUT_OFF]


@pytest.mark.parametrize(
    "content", [b"", b"time,1-0:1.8.1(kWh)\n2025-01-14,1\n", b"time;1-0:1.8.0(15 min);0-1:24.2.1(m3)\n"]
)
def test_a_table_with_obis_codes_as_column_names_is_no_log(content):
    assert not is_p1_log(content)

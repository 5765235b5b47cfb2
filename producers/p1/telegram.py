"""Parsing of the registers, device serials and timestamps in one telegram."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from stroomlijn.events.schemas import MAX_REGISTER_VALUE
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE

# No pattern is anchored to the start of a line: a telegram without a CRC retains its logger's prefixes.
# A suffix other than 255 marks the value at the end of an earlier billing period.
_ELECTRICITY_LINE = re.compile(r"1-[01]:([12])\.8\.([0-9]{1,2})(?:[*.]255)?\(([^()\r\n]{1,64})\)")
_QUANTITY = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,12})?)[* ]?(\w*)")
_TIMESTAMP_LINE = re.compile(r"0-0:1\.0\.0(?:[*.]255)?\(([^)\n]{0,64})\)")
_SERIAL_VALUE = r"(?:[*.]255)?\(([!-(*-~]{1,128})\)"
_SERIAL_LINE = re.compile(rf"0-0:(?:96\.1\.1|42\.0\.0){_SERIAL_VALUE}")
_ALTERNATIVE_SERIAL_LINE = re.compile(rf"0-0:96\.1\.(?:0|255){_SERIAL_VALUE}")
# Before DSMR 4 the unit ends the line, and the value follows on the next.
_MBUS_VALUE = re.compile(
    r"0-([1-8]):24\.(?:2\.[13](?:[*.]255)?\((\w{0,64})\)"
    r"|3\.0\((\w{0,64})\)[^\r\n]{0,64}\((\w{1,8})\)[^(]{0,1000}+)\(([^()\r\n]{1,64})\)"
)
_WH_BY_UNIT = {"wh": 1, "kwh": 1000, "mwh": 1_000_000}
_DM3_BY_UNIT = {"m3": 1000, "dm3": 1, "": 1000}
_UTC_OFFSET_BY_DST_FLAG = {"S": timedelta(hours=2), "W": timedelta(hours=1)}


class RegisterValue(NamedTuple):
    obis_code: str
    is_export: bool
    # 0 is the total of all tariffs.
    tariff: int
    # None if the number or its unit cannot be read.
    energy_wh: int | None
    # The value of the number's last digit.
    resolution_wh: int


class MbusReading(NamedTuple):
    """The value of a gas, water or heat meter."""

    channel: str
    device_type: int | None
    serial: str | None
    raw_timestamp: str
    unit: str
    # None if the value is no volume.
    volume_dm3: int | None


class Telegram(NamedTuple):
    # The unparsed timestamp. DSMR 2.2 and 3 have none.
    raw_timestamp: str | None
    serial: str | None
    # The registers of active energy.
    register_values: tuple[RegisterValue, ...]
    mbus_readings: tuple[MbusReading, ...]


def parse_telegram(text: str) -> Telegram:
    timestamp_match = _TIMESTAMP_LINE.search(text)
    serial_match = _SERIAL_LINE.search(text) or _ALTERNATIVE_SERIAL_LINE.search(text)
    return Telegram(
        timestamp_match[1] if timestamp_match else None,
        _decode_serial(serial_match[1]) if serial_match else None,
        _parse_register_lines(_slice_register_lines(text)),
        _parse_mbus_readings(mbus_lines) if (mbus_lines := _slice_mbus_lines(text)) else (),
    )


def parse_dsmr_timestamp(raw_timestamp: str, not_after: datetime) -> datetime | None:
    """Convert `raw_timestamp`, YYMMDDhhmmss plus the DST flag S or W, to UTC. Return None if invalid.

    Without the flag, an ambiguous time resolves to its later occurrence only if that is at most `not_after`.
    """
    if len(raw_timestamp) < 12:
        return None
    try:
        local_time = datetime.fromisoformat(f"20{raw_timestamp[:6]}T{raw_timestamp[6:12]}Z")
    except ValueError:
        return None
    if utc_offset := _UTC_OFFSET_BY_DST_FLAG.get(raw_timestamp[12:]):
        return local_time - utc_offset
    early, late = (
        local_time.replace(tzinfo=ZoneInfo(LOCAL_TIMEZONE), fold=fold).astimezone(UTC) for fold in (0, 1)
    )
    return late if early < late <= not_after else early


def _slice_register_lines(text: str) -> str:
    """Return the part of `text` from its first to its last line with an OBIS code of energy."""
    if (first_index := text.find(".8.")) < 0:
        return ""
    return text[max(first_index - len("1-0:1"), 0) : text.find(")", text.rfind(".8.")) + 1 or None]


def _slice_mbus_lines(text: str) -> str:
    """Return `text` from its first M-Bus device on. A device's serial can precede its first other line."""
    if (first_index := text.find(":24.")) < 0:
        return ""
    serial_index = text.find(f"0-{text[first_index - 1]}:96.1.", 0, first_index)
    return text[serial_index if serial_index >= 0 else max(first_index - len("0-1"), 0) :]


# The parsers are cached because most lines repeat from the previous telegram.
@lru_cache(16)
def _parse_register_lines(lines: str) -> tuple[RegisterValue, ...]:
    return tuple(map(_parse_register_line, _ELECTRICITY_LINE.findall(lines)))


@lru_cache(1024)
def _parse_register_line(line_parts: tuple[str, str, str]) -> RegisterValue:
    direction, tariff, value = line_parts
    number, unit = _parse_quantity(value)
    energy_wh, resolution_wh = None, 1
    if unit in _WH_BY_UNIT:
        energy_wh = _scale_number(number, _WH_BY_UNIT[unit])
        resolution_wh = max(_WH_BY_UNIT[unit] // 10 ** len(number.partition(".")[2]), 1)
    return RegisterValue(f"{direction}.8.{tariff}", direction == "2", int(tariff), energy_wh, resolution_wh)


@lru_cache(256)
def _parse_mbus_readings(mbus_lines: str) -> tuple[MbusReading, ...]:
    """Return the first value of each channel in `mbus_lines`."""
    readings: dict[str, MbusReading] = {}
    for channel, raw_timestamp, legacy_timestamp, legacy_unit, value in _MBUS_VALUE.findall(mbus_lines):
        if channel in readings:
            continue
        device_match = re.search(rf"0-{channel}:24\.1\.0(?:[*.]255)?\(([0-9]{{1,3}})\)", mbus_lines)
        serial_match = re.search(rf"0-{channel}:96\.1\.[01]{_SERIAL_VALUE}", mbus_lines)
        number, unit = _parse_quantity(f"{value}*{legacy_unit}" if legacy_unit else value)
        readings[channel] = MbusReading(
            channel,
            int(device_match[1]) if device_match else None,
            _decode_serial(serial_match[1]) if serial_match else None,
            raw_timestamp or legacy_timestamp,
            unit,
            _scale_number(number, _DM3_BY_UNIT[unit]) if number and unit in _DM3_BY_UNIT else None,
        )
    return tuple(readings.values())


def _parse_quantity(value: str) -> tuple[str, str]:
    """Return the number and lowercase unit in `value`, or two empty strings. The asterisk is optional."""
    quantity_match = _QUANTITY.fullmatch(value)
    return (quantity_match[1], quantity_match[2].lower()) if quantity_match else ("", "")


def _scale_number(number: str, factor: int) -> int:
    return min(round(Decimal(number) * factor), MAX_REGISTER_VALUE)


@lru_cache(256)
def _decode_serial(raw_serial: str) -> str:
    """Decode `raw_serial` from hexadecimal ASCII to the serial on the meter's label, or return it as is."""
    try:
        text = bytes.fromhex(raw_serial).decode("ascii").strip()
    except ValueError:
        return raw_serial
    return text if text and text.isprintable() else raw_serial

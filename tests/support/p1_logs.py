"""Helpers that build P1 telegrams from any lines, and read them as a log or a live source."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
from dsmr_parser.parsers import TelegramParser

from producers.files.report import ImportReport
from producers.p1.clock import SourceKind
from producers.p1.framing import TelegramFramer
from producers.p1.log_reader import is_p1_log, read_p1_log
from producers.p1.readings import TelegramConverter, to_dataframe
from stroomlijn.events.schemas import REGISTER_FIELDS

START = datetime(2025, 1, 14, 11, tzinfo=UTC)
QUARTER_HOUR = timedelta(minutes=15)
LEGACY_TELEGRAM = (
    b"/KMP5 KA6U001234567890\r\n\r\n0-0:96.1.1(204B413655)\r\n1-0:1.8.1(00185.000*kWh)\r\n"
    b"0-0:96.13.0(a/b)\r\n0-1:24.1.0(3)\r\n0-1:24.3.0(201001100000)(2C)(60)(1)(0-1:24.2.0)(m3)\r\n"
    b"(00124.477)\r\n0-1:24.4.0(1)\r\n!\r\n"
)


def format_timestamp(timestamp):
    return f"{timestamp.astimezone(timezone(timedelta(hours=1))):%y%m%d%H%M%S}W"


def format_register(obis_code, energy_wh):
    return f"1-0:{obis_code}({energy_wh // 1000:06}.{energy_wh % 1000:03}*kWh)"


def format_gas(timestamp, volume_dm3, channel=1):
    return f"0-{channel}:24.2.1({format_timestamp(timestamp)})({volume_dm3 / 1000:09.3f}*m3)"


def encode_telegram(timestamp, *lines, header="/ABC5\\2TEST"):
    """Return a DSMR 5 telegram with `lines`, in which each character is a byte. dsmr-parser gives its CRC."""
    fixed_lines = ["1-3:0.2.8(50)", f"0-0:1.0.0({format_timestamp(timestamp)})", "0-0:96.1.1(45303031)"]
    text = "\r\n".join([header, "", *fixed_lines, *lines, "!"])
    return f"{text}{TelegramParser.crc16(text):04X}\r\n".encode("latin-1")


def encode_series(count, *lines, start=START, interval=QUARTER_HOUR):
    """Return `count` telegrams with `lines`, whose register 1.8.1 increases by 100 Wh each."""
    return [
        encode_telegram(start + index * interval, format_register("1.8.1", 100_000 + 100 * index), *lines)
        for index in range(count)
    ]


def add_even_parity(data):
    """Return `data` as an 8N1 port receives it from a 7E1 sender."""
    return bytes(byte | (byte.bit_count() % 2) << 7 for byte in data)


def split_chunks(data, chunk_size):
    return [data[start : start + chunk_size] for start in range(0, len(data), chunk_size)]


def extract_all_frames(data, chunk_size=1 << 20):
    framer = TelegramFramer()
    frames = [frame for chunk in split_chunks(data, chunk_size) for frame in framer.extract_frames(chunk)]
    return frames + framer.flush_frames()


def compute_usage(readings):
    """Return the last minus the first value of each register that has any. Assert that none decreases."""
    usage = {}
    for name in REGISTER_FIELDS:
        time_column = "gas_read_at" if name == "gas_dm3" else "read_at"
        samples = readings.select(time_column, name).drop_nulls().unique().sort(time_column)
        assert samples[time_column].is_unique().all()
        assert samples[name].is_sorted()
        if len(samples):
            usage[name] = samples[name][-1] - samples[name][0]
    return usage


@dataclass
class LogResult:
    readings: pl.DataFrame
    report: ImportReport

    @property
    def usage(self):
        return compute_usage(self.readings)


def read_log(*parts, chunk_size=1 << 20):
    """Read the concatenated `parts` as a saved log. Assert that every reading has a quantity."""
    data, report = b"".join(parts), ImportReport("log", "P1 log")
    assert is_p1_log(data[: 1 << 16])
    readings = pl.concat(read_p1_log(iter(split_chunks(data, chunk_size)), "m", report))
    assert readings.select(pl.any_horizontal(pl.col(REGISTER_FIELDS).is_not_null()).all()).item()
    report.mark_loaded(readings["row"])
    return LogResult(readings.drop("row"), report)


def convert_stream(*telegrams, source_kind=SourceKind.LIVE, start=START, interval=timedelta(seconds=10)):
    """Return the readings of `telegrams` that are received every `interval` from `start`."""
    converter = TelegramConverter("m", source_kind)
    readings = [
        reading
        for index, frame in enumerate(extract_all_frames(b"".join(telegrams)))
        for reading in converter.convert_frame(frame, start + index * interval).readings
    ]
    return to_dataframe(readings + converter.flush_readings())

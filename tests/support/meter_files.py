"""Helpers that read files as `meters import` does, and build P1 telegrams."""

import io
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
import polars as pl
from dsmr_parser.parsers import TelegramParser

from producers.files.import_options import ImportOptions
from producers.files.importer import FileImporter
from producers.files.layouts import parse_column_mapping
from producers.files.report import ImportReport
from stroomlijn.events.decoding import decode_events
from stroomlijn.events.encoding import encode_events
from stroomlijn.events.message_buffer import MessageBuffer
from stroomlijn.events.schemas import REGISTER_FIELDS


@dataclass
class ImportResult:
    events: pl.DataFrame
    reports: list[ImportReport]

    @property
    def report(self):
        return self.reports[-1]

    def sum_usage(self):
        """Return the sum of each register that has values."""
        registers = self.events.select(REGISTER_FIELDS)
        return {column.name: column.sum() for column in registers if column.count()}

    def compute_register_deltas(self):
        """Return the last minus the first value of each register that has values."""
        columns = (column.drop_nulls() for column in self.events.sort("read_at").select(REGISTER_FIELDS))
        return {column.name: column[-1] - column[0] for column in columns if len(column)}

    def select_values(self, *field_names):
        """Return the rows of `field_names`, with timestamps as MM-DD hh:mm in UTC; flat for one field."""
        formatted = self.events.select(field_names).with_columns(
            pl.col(pl.Datetime("us", "UTC")).dt.strftime("%m-%d %H:%M")
        )
        return formatted.rows() if len(field_names) > 1 else formatted.to_series().to_list()


def import_file(content, *, is_registry_file=False, column_mappings=(), **options):
    """Import `content` (a path, text or bytes), and assert that the stream's decoder accepts every event."""
    with TemporaryDirectory() as temporary_directory:
        path = content
        if not isinstance(content, Path):
            path = Path(temporary_directory) / "file"
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if column_mappings:
            options["layouts"] = [parse_column_mapping(list(column_mappings))]
        importer = FileImporter(Path(temporary_directory), ImportOptions(**options))
        (importer.read_registry if is_registry_file else importer.read_meter_data)(path)
        now = datetime.now().astimezone()
        decode_results = [
            decode_events(topic, MessageBuffer.from_chunks(list(encode_events(topic, frame, 1000))), now)
            for topic, frame in importer.drain_events()
        ]
    assert not [rejection.reason for result in decode_results for rejection in result.rejections]
    return ImportResult(
        pl.concat([result.events for result in decode_results]) if decode_results else pl.DataFrame(),
        importer.reports,
    )


def build_workbook(**rows_by_sheet):
    """Return the bytes of an xlsx file with the given sheets."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(content := io.BytesIO())
    return content.getvalue()


def build_telegram(timestamp="250114120000W", import_t1_kwh="000100.000", *lines, serial="E001"):
    """Return a DSMR 5 telegram with the extra `lines`. dsmr-parser computes its CRC."""
    body = [
        "/ISK5\\2M550T-1012",
        "",
        "1-3:0.2.8(50)",
        f"0-0:1.0.0({timestamp})",
        f"0-0:96.1.1({serial.encode().hex().upper()})",
        f"1-0:1.8.1({import_t1_kwh}*kWh)",
        "1-0:1.8.2(000200.000*kWh)",
        "1-0:2.8.1(000003.000*kWh)",
        "1-0:2.8.2(000004.000*kWh)",
        *lines,
        "!",
    ]
    text = "\r\n".join(body)
    return f"{text}{TelegramParser.crc16(text):04X}\r\n"


def build_mbus_lines(channel, timestamp, volume_m3, device_type="003"):
    """Return the telegram lines of the M-Bus device on `channel`."""
    return (
        f"0-{channel}:24.1.0({device_type})",
        f"0-{channel}:96.1.0({f'G00{channel}'.encode().hex().upper()})",
        f"0-{channel}:24.2.1({timestamp})({volume_m3}*m3)",
    )

"""Measure the throughput of `meters import` and `meters simulate` into Kafka, start-up included."""

import os
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
import polars as pl
from fastcrc import crc16

from benchmarks.temporary_instance import create_temporary_instance
from producers.simulator import Fleet
from stroomlijn.commands.output import print_rows
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE

_START = datetime(2025, 10, 22, tzinfo=UTC)
_READINGS_PER_METER = 1000
_PADDING_LINES = "".join(f"1-0:{code}.7.0(0230.1*V)\r\n" for code in range(31, 52))


def write_readings_csv(output_path: Path, row_count: int) -> None:
    """Write `row_count` readings in Stroomlijn's native layout."""
    end = _START + timedelta(minutes=15) * (_READINGS_PER_METER - 1)
    with output_path.open("wb") as file:
        for frame_index, frame in enumerate(
            Fleet(row_count // _READINGS_PER_METER).generate_readings(_START, end)
        ):
            frame.write_csv(file, include_header=frame_index == 0, datetime_format="%FT%TZ")


def write_usage_csv(output_path: Path, row_count: int) -> None:
    """Write `row_count` 15-minute intervals in Dutch spreadsheet format, across the autumn DST change."""
    end = _START + timedelta(minutes=15) * (_READINGS_PER_METER - 1)
    with output_path.open("wb") as file:
        for frame_index, frame in enumerate(
            Fleet(row_count // _READINGS_PER_METER).generate_readings(_START, end)
        ):
            frame.select(
                "meter_id",
                starts_at=pl.col("read_at").dt.convert_time_zone(LOCAL_TIMEZONE),
                import_kwh=pl.col("import_t1_wh") % 500 / 1000,
                gas_m3=pl.col("gas_dm3") % 200 / 1000,
            ).write_csv(
                file,
                include_header=frame_index == 0,
                separator=";",
                decimal_comma=True,
                datetime_format="%d-%m-%Y %R",
            )


def write_p1_log(output_path: Path, telegram_count: int) -> None:
    """Write `telegram_count` DSMR 5 telegrams of about 800 bytes, one per second."""
    with output_path.open("w", newline="") as file:
        for index in range(telegram_count):
            read_at, gas_read_at = (
                _START + timedelta(seconds=second) for second in (index, index // 300 * 300)
            )
            body = (
                f"/ISK5\\2M550T-1012\r\n\r\n1-3:0.2.8(50)\r\n0-0:1.0.0({read_at:%y%m%d%H%M%S}S)\r\n"
                f"0-0:96.1.1(45303031)\r\n1-0:1.8.1({3000 + index // 8 / 1000:010.3f}*kWh)\r\n"
                "1-0:1.8.2(002000.000*kWh)\r\n1-0:2.8.1(000010.000*kWh)\r\n1-0:2.8.2(000020.000*kWh)\r\n"
                f"{_PADDING_LINES}0-1:24.1.0(003)\r\n0-1:96.1.0(47303031)\r\n"
                f"0-1:24.2.1({gas_read_at:%y%m%d%H%M%S}S)({900 + index // 300 / 100:09.3f}*m3)\r\n!"
            )
            file.write(f"{body}{crc16.arc(body.encode()):04X}\r\n")


def measure_meters_command(expected_output: str, *arguments: object) -> tuple[float, int]:
    """Return the seconds and peak RSS in MB of `meters *arguments`, which must print `expected_output`."""
    started_at = time.perf_counter()
    command = [sys.executable, "-m", "stroomlijn", "meters", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, wait_status, resource_usage = os.wait4(process.pid, 0)
    if wait_status or expected_output not in output:
        raise click.ClickException(f"Expected {expected_output!r} from {arguments}, and got: {output}")
    return time.perf_counter() - started_at, resource_usage.ru_maxrss >> (
        20 if sys.platform == "darwin" else 10
    )


@click.command()
@click.option("--rows", "row_count", default=10_000_000, show_default=True, help="Rows in each CSV file.")
@click.option(
    "--telegrams", "telegram_count", default=604_800, show_default=True, help="Telegrams in the P1 log."
)
def main(row_count: int, telegram_count: int) -> None:
    results = []
    with create_temporary_instance(("kafka", "postgres")) as settings:
        path = settings.home / "input"
        for name, write_input, input_count in (
            ("import, small file", write_readings_csv, _READINGS_PER_METER),
            ("import, own layout", write_readings_csv, row_count),
            ("import, use per quarter", write_usage_csv, row_count),
            ("import, P1 log", write_p1_log, telegram_count),
        ):
            write_input(path, input_count)
            results.append(
                (
                    name,
                    input_count,
                    *measure_meters_command(f"{input_count:,} loaded", "import", "--yes", path),
                )
            )
        for meter_count in (row_count // 1000, row_count // 10):
            end = _START + timedelta(minutes=15) * (row_count // meter_count - 1)
            arguments = ("--meters", meter_count, "--from", _START.isoformat(), "--to", end.isoformat())
            results.append(
                (
                    f"simulate, {meter_count:,} meters",
                    row_count,
                    *measure_meters_command(f"{row_count:,}", "simulate", "--yes", *arguments),
                )
            )
    table = [
        (name, input_count, round(seconds, 1), round(input_count / seconds), peak_mb)
        for name, input_count, seconds, peak_mb in results
    ]
    print_rows(["command", "rows", "seconds", "rows_per_second", "peak_mb"], table, "table")


if __name__ == "__main__":
    main()

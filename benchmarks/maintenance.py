"""Measure archiving (30 days of readings, 7 days of retention) and idle Airflow.

Run as `python -m benchmarks.maintenance`. Exits with 1 if a total changes, or a reading takes over 10 bytes.
"""

import time

import click
import psutil

from benchmarks.temporary_instance import create_temporary_instance, time_command
from stroomlijn.commands.output import print_rows
from stroomlijn.core.config import Settings
from stroomlijn.stack.supervisor import Supervisor
from warehouse.db.connection import fetch_value, open_transaction

_DAY_COUNT, _RETENTION_DAYS, _MAX_BYTES_PER_READING = 30, 7, 10
_IDLE_SECONDS = 15
_TABLE_BYTES_QUERY = """
select coalesce(sum(pg_total_relation_size(pg_class.oid)), 0)::float
from pg_class where relkind = 'r' and relnamespace::regnamespace::text = any(%s) and relname ~ %s
"""
_DIGEST_QUERY = (
    "select md5(string_agg(day::text, '' order by meter_id, local_date)) from settlement.meter_quarters day"
)
_PENDING_CHECKPOINTS_QUERY = "select count(*) from live.meter_state where last_load_id > checkpoint_load_id"


def fetch_scalar(settings: Settings, query: str, *parameters: object) -> float:
    with open_transaction(settings) as cursor:
        return fetch_value(cursor, query, parameters)


def measure_archive(meter_count: int, interval_seconds: int) -> dict[str, float]:
    with create_temporary_instance() as settings:
        time_command(
            "meters",
            "simulate",
            f"--meters={meter_count}",
            f"--days={_DAY_COUNT}",
            f"--interval={interval_seconds}",
        )
        time_command("wait")
        time_command("batch", "--only=meters")
        # Archiving would wait for the worker's checkpoint, which is not what is measured here.
        while fetch_scalar(settings, _PENDING_CHECKPOINTS_QUERY):
            time.sleep(1)
        reading_count = fetch_scalar(settings, "select count(*) from raw.meter_readings")
        raw_bytes, digest = (
            fetch_scalar(settings, _TABLE_BYTES_QUERY, ["raw"], "reading"),
            fetch_scalar(settings, _DIGEST_QUERY),
        )
        mart_bytes = fetch_scalar(settings, _TABLE_BYTES_QUERY, ["settlement", "marts"], "^(?!area_|live_)")
        area_bytes = fetch_scalar(settings, _TABLE_BYTES_QUERY, ["settlement"], "^(area_|live_)")
        area_day_count = fetch_scalar(settings, "select count(*) from settlement.area_days")
        meter_day_count = fetch_scalar(settings, "select count(*) from settlement.meter_days")

        archive_seconds = time_command("maintain", f"--keep-days={_RETENTION_DAYS}")
        archived_count = float(fetch_scalar(settings, "select sum(row_count) from ops.archive_files"))
        archive_bytes = float(fetch_scalar(settings, "select sum(size_bytes) from ops.archive_files"))
        rebuild_seconds = time_command("batch", "--only=meters", "--rebuild")
        if fetch_scalar(settings, _DIGEST_QUERY) != digest:
            raise click.ClickException("The rebuild from the archive changed settlement.meter_quarters.")
        if archive_bytes > _MAX_BYTES_PER_READING * archived_count:
            raise click.ClickException(
                f"The archive takes {archive_bytes / archived_count:.1f} bytes per reading, "
                f"expected at most {_MAX_BYTES_PER_READING}."
            )
        return {
            "readings": reading_count,
            "readings archived": archived_count,
            "raw before, MB": raw_bytes / 1e6,
            "raw after, MB": fetch_scalar(settings, _TABLE_BYTES_QUERY, ["raw"], "reading") / 1e6,
            "raw, bytes a reading": raw_bytes / reading_count,
            "archive, bytes a reading": archive_bytes / archived_count,
            "archive, kB a meter-year": archive_bytes
            / archived_count
            * 365
            * 86_400
            / interval_seconds
            / 1e3,
            "marts, kB a meter-year": mart_bytes / meter_day_count * 365 / 1e3,
            "marts, kB a municipality-year": area_bytes / area_day_count * 365 / 1e3,
            "maintain, s": archive_seconds,
            "batch --rebuild, s": rebuild_seconds,
            "quality, s": time_command("quality"),
            "backup, s": time_command("backup", str(settings.home / "backup")),
        }


def measure_airflow() -> dict[str, float]:
    with create_temporary_instance(["postgres"]) as settings:
        first_start_seconds = time_command("up", "--only=airflow")
        time_command("down", "--only=airflow")
        restart_seconds = time_command("up", "--only=airflow")
        process_ids = Supervisor(settings.instance_directory).get_process_ids()
        parents = [psutil.Process(pid) for name, pid in process_ids.items() if name.startswith("airflow")]
        processes = parents + [child for parent in parents for child in parent.children(recursive=True)]
        initial_cpu_seconds = sum(sum(process.cpu_times()[:2]) for process in parents)
        time.sleep(_IDLE_SECONDS)
        cpu_seconds = sum(sum(process.cpu_times()[:2]) for process in parents) - initial_cpu_seconds
        return {
            "first start, s": first_start_seconds,
            "later start, s": restart_seconds,
            "at rest, % of a core": 100 * cpu_seconds / _IDLE_SECONDS,
            "at rest, MB": sum(
                process.memory_full_info().pss for process in processes if process.is_running()
            )
            / 1e6,
        }


@click.command()
@click.option("--only", "selected_name", type=click.Choice(["meter", "fleet", "airflow"]))
@click.option("--meters", "meter_count", default=1000, help="The size of the quarter-hourly fleet.")
def main(selected_name: str | None, meter_count: int) -> None:
    measurements = {
        "meter": lambda: measure_archive(1, 1),
        "fleet": lambda: measure_archive(meter_count, 900),
        "airflow": measure_airflow,
    }
    for name in [selected_name] if selected_name else measurements:
        print_rows(
            (name, "value"),
            [(label, round(value, 2)) for label, value in measurements[name]().items()],
            "table",
        )


if __name__ == "__main__":
    main()

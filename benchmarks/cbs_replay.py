"""81528ENG from files through Kafka into PostgreSQL, against pandas.to_sql writing the same cells.

python -m benchmarks.cbs_replay DIRECTORY, where DIRECTORY holds 81528ENG (see `stroomlijn cbs download`).
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import pandas as pd
from sqlalchemy import create_engine

from benchmarks.temporary_instance import create_temporary_instance, time_command
from stroomlijn.core.config import Settings
from warehouse.db.connection import open_connection, open_transaction
from warehouse.monitoring.consumer_lag import wait_until_ingested

CLI_COMMAND = (sys.executable, "-m", "stroomlijn")
TABLE_ID = "81528ENG"
DIMENSIONS = ["HousingCharacteristics", "Regions", "Periods"]


@click.command(help=__doc__)
@click.argument(
    "source_directory", metavar="DIRECTORY", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--runs", "run_count", default=3)
def main(source_directory: Path, run_count: int) -> None:
    with create_temporary_instance() as settings, tempfile.TemporaryDirectory() as temporary_directory:
        working_directory = Path(temporary_directory)
        shutil.copytree(
            source_directory / TABLE_ID, working_directory / TABLE_ID, copy_function=shutil.copyfile
        )
        rows = pd.DataFrame(
            json.loads((working_directory / TABLE_ID / "TypedDataSet.json").read_bytes())
        ).drop(columns="ID")
        cells = rows.melt(DIMENSIONS, var_name="measure_key")
        # The first replay is a warm-up: it includes the time for the worker to join its consumer group.
        replays = [
            _measure_replay(settings, working_directory, release_index)
            for release_index in range(run_count + 1)
        ][1:]
        _verify_cells(settings, cells, 1)
        worker_mb = _get_worker_peak_mb()
        replay_seconds = statistics.median(seconds for seconds, _ in replays)
        click.echo(f"{len(cells):,} cells in {len(rows):,} rows, median of {run_count}")
        click.echo(f"cbs replay, from starting the command until ingested: {replay_seconds:.2f} s")
        # pandas is timed on the write only, without start-up or parsing.
        for layout, frame in (("a row per cell", cells), ("a column per measure", rows)):
            pandas_seconds = statistics.median(_time_pandas_to_sql(settings, frame) for _ in range(run_count))
            click.echo(
                f"pandas.to_sql, {layout}: {pandas_seconds:.2f} s, "
                f"{pandas_seconds / replay_seconds:.1f} times as long"
            )
        click.echo(f"Peak memory: command {replays[-1][1]:.0f} MB, worker {worker_mb:.0f} MB")

        time_command("cbs", "replay", "--from", source_directory)
        wait_until_ingested(settings, 300)
        for scenario in ("all tables, first run", "nothing new"):
            click.echo(f"batch --only cbs, {scenario}: {time_command('batch', '--only', 'cbs'):.1f} s")

        _replicate_rows(working_directory, 10)
        seconds, command_mb = _measure_replay(settings, working_directory, 999)
        _verify_cells(settings, cells, 10)
        click.echo(f"Ten times the size: {seconds:.2f} s")
        click.echo(f"Peak memory: command {command_mb:.0f} MB, worker {_get_worker_peak_mb():.0f} MB")


def _measure_replay(settings: Settings, directory: Path, release_index: int) -> tuple[float, float]:
    """Replay `directory` as a new release. Return the seconds taken and the command's peak RSS in MB."""
    (directory / TABLE_ID / "TableInfos.json").write_text(
        json.dumps([{"Modified": f"{2000 + release_index}-01-01"}])
    )
    command = [*CLI_COMMAND, "cbs", "replay", "--from", str(directory)]
    started_at, peak_mb = time.perf_counter(), 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak_mb = max(peak_mb, _get_peak_rss_mb(process.pid))
            time.sleep(0.02)
    assert process.returncode == 0
    wait_until_ingested(settings, 300)
    return time.perf_counter() - started_at, peak_mb


def _time_pandas_to_sql(settings: Settings, frame: pd.DataFrame) -> float:
    engine = create_engine("postgresql+psycopg2://", creator=lambda: open_connection(settings))
    started_at = time.perf_counter()
    frame.to_sql("pandas_cells", engine, schema="raw", if_exists="replace", index=False)
    seconds = time.perf_counter() - started_at
    engine.dispose()
    return seconds


def _verify_cells(settings: Settings, cells: pd.DataFrame, scale_factor: int) -> None:
    with open_transaction(settings) as cursor:
        cursor.execute(
            """select count(*), count(value), sum(value)::float
            from raw.cbs_rows join raw.cbs_whole_releases using (release_id), unnest(numbers) as value
            where recency = 1 and table_id = %s""",
            (TABLE_ID,),
        )
        [(cell_count, value_count, value_sum)] = cursor.fetchall()
    assert (cell_count, value_count) == (len(cells) * scale_factor, cells["value"].count() * scale_factor)
    assert abs(value_sum - cells["value"].sum() * scale_factor) < 0.01


def _replicate_rows(directory: Path, scale_factor: int) -> None:
    data_path = directory / TABLE_ID / "TypedDataSet.json"
    rows = json.loads(data_path.read_bytes())
    with data_path.open("w") as output:
        json.dump(
            [
                row | {"Regions": f"{row['Regions']}{copy_index}"}
                for copy_index in range(scale_factor)
                for row in rows
            ],
            output,
        )


def _get_worker_peak_mb() -> float:
    status_process = subprocess.run([*CLI_COMMAND, "status", "--json"], capture_output=True)
    return max(map(_get_peak_rss_mb, json.loads(status_process.stdout)["services"]["stream"]["pids"]))


def _get_peak_rss_mb(pid: int) -> float:
    """Read the peak RSS of `pid` (Linux only). A child's `ru_maxrss` starts at its parent's RSS."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0)


if __name__ == "__main__":
    main()

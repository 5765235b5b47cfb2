"""`stroomlijn cbs`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stroomlijn.commands.options import get_settings, json_option
from stroomlijn.commands.output import print_json
from stroomlijn.commands.progress import show_progress_bars

if TYPE_CHECKING:
    from producers.cbs.odata_client import TableProgressCallback
    from producers.cbs.replay import IngestedState
    from producers.cbs.report import TransferReport
    from stroomlijn.core.config import Settings

_tables_argument = click.argument("table_ids", nargs=-1, metavar="[TABLE]...")


@click.group()
def cbs() -> None:
    """Load tables of Statistics Netherlands (CBS).

    \b
    Example:
      stroomlijn cbs replay && stroomlijn wait && stroomlijn batch
    """


@cbs.command()
@_tables_argument
@click.option(
    "--to",
    "output_directory",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Output directory.",
)
@json_option
def download(table_ids: tuple[str, ...], output_directory: Path, as_json: bool) -> None:
    """Save StatLine tables, one directory per table. Unchanged tables are skipped.

    With no TABLE, save the default tables and the boundaries.

    \b
    Example:
      stroomlijn cbs download 83140ENG 84575ENG --to statline
    """
    from producers.cbs.download import download_tables

    with _show_table_progress() as on_progress:
        report = download_tables(get_settings(), table_ids, output_directory, on_progress)
    _report_results(report, "downloaded", as_json)


def _parse_year_range(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if match := re.fullmatch(r"([0-9]{4})(?:-([0-9]{4}))?", text):
        first_year, last_year = int(match[1]), int(match[2] or match[1])
        if first_year <= last_year:
            return first_year, last_year
    raise click.BadParameter(f"expected a year or an ascending range such as 1990-2024, got {text!r}.")


@cbs.command()
@_tables_argument
@click.option(
    "--from",
    "source_directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Read from this directory instead of the CBS service.",
)
@click.option(
    "--rate",
    "periods_per_second",
    type=click.FloatRange(min=0.01),
    help="Publish period by period, this many per second.",
)
@click.option(
    "--years",
    "year_range",
    callback=_parse_year_range,
    metavar="FIRST-LAST",
    help="The years to show live. The other years follow unthrottled, to complete the release.",
)
@click.option("--if-changed", is_flag=True, help="Skip tables whose release is in the warehouse already.")
@json_option
def replay(
    table_ids: tuple[str, ...],
    source_directory: Path | None,
    periods_per_second: float | None,
    year_range: tuple[int, int] | None,
    if_changed: bool,
    as_json: bool,
) -> None:
    """Publish StatLine tables to Kafka. The next batch loads them into the marts.

    With no TABLE, publish every table in the directory, or the default tables, and the boundaries.

    \b
    Examples:
      stroomlijn cbs replay --from statline
      stroomlijn cbs replay 83140ENG --rate 2 --years 1990-2024
    """
    from producers.cbs.messages import ReplayOptions
    from producers.cbs.replay import NOTHING_INGESTED, replay_tables
    from warehouse.monitoring.job_runs import JobRun, record_job_run

    settings = get_settings()
    already_ingested = _fetch_ingested_state(settings) if if_changed else NOTHING_INGESTED
    # --if-changed runs unattended, so it is recorded as a job run and alerts on failure.
    with record_job_run(settings, "cbs_check") if if_changed else nullcontext(JobRun(0)) as job_run:
        with _show_table_progress() as on_progress:
            report = replay_tables(
                settings,
                table_ids,
                source_directory,
                ReplayOptions(periods_per_second, year_range),
                already_ingested,
                on_progress,
            )
        job_run.counts = {
            name: count for name, count in report.build_summary("replayed").items() if name != "tables"
        }
        _report_results(report, "replayed", as_json)


def _fetch_ingested_state(settings: Settings) -> IngestedState:
    from producers.cbs.replay import IngestedState
    from producers.cbs.selection import StoredRelease
    from warehouse.db.connection import fetch_value, open_transaction

    with open_transaction(settings, "operator") as cursor:
        held_back_query = "select release_id from raw.cbs_selections"
        if fetch_value(cursor, "select to_regclass('marts.dim_cbs_release')"):
            held_back_query += " union select release_id from marts.dim_cbs_release where fault is not null"
        # A release that a held-back one followed is left out: replaying it again supersedes that one.
        cursor.execute(
            f"""with releases as (
                select *, release_id in ({held_back_query}) as is_held_back
                from raw.cbs_releases where landed_at is not null
            )
            select table_id, modified_at, metadata_modified_at, digest, row_count, measure_count, is_held_back
            from releases
            where is_held_back or not exists (
                select from releases as later
                where later.table_id = releases.table_id and later.is_held_back
                    and later.landed_at > releases.landed_at
            )"""
        )
        releases = [StoredRelease(*row) for row in cursor.fetchall()]
        return IngestedState(
            releases, fetch_value(cursor, "select exists (select from live.region_boundaries)")
        )


@contextmanager
def _show_table_progress() -> Iterator[TableProgressCallback]:
    with show_progress_bars() as progress_bars:
        task = progress_bars.add_task("CBS", total=None)
        yield lambda activity, completed_count, total_count: progress_bars.update(
            task,
            description=f"{activity}: {completed_count:,} rows",
            completed=completed_count if total_count else 0,
            total=total_count,
        )


def _report_results(report: TransferReport, success_outcome: str, as_json: bool) -> None:
    """Print `report`, then raise StroomlijnError if any table failed."""
    if as_json:
        print_json(report.build_summary(success_outcome))
    else:
        for table in report.tables:
            if table.modified_at:
                cell_count_suffix = f", {table.cell_count:,} cells" if table.cell_count else ""
                click.echo(
                    f"{table.table_id}: {table.outcome}, "
                    f"release of {table.modified_at:%Y-%m-%d}{cell_count_suffix}"
                )
        if report.boundary_count:
            click.echo(f"Boundaries: {success_outcome}, {report.boundary_count} regions")
    for warning in report.warnings:
        click.echo(warning, err=True)
    report.raise_failures()

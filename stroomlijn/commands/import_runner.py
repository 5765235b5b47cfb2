"""The steps that `meters import` and `meters register` share: read, confirm, publish and report."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import click
import polars as pl

from producers.files.import_options import ImportOptions
from producers.files.importer import FileImporter, ProgressCallback
from producers.files.report import REJECTED_ROW_COLUMNS, ImportReport
from stroomlijn import input_checks
from stroomlijn.commands.confirmation import require_confirmation
from stroomlijn.commands.fleet_confirmation import confirm_adding_real_meters
from stroomlijn.commands.output import print_json
from stroomlijn.commands.progress import show_progress_bars
from stroomlijn.core.config import Settings
from stroomlijn.core.csv_escaping import CsvWriter
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.publisher import Publisher
from stroomlijn.metering.simulated_meters import SIMULATED_METER_ID_PREFIX
from warehouse.erasure.event_filter import ErasureFilter

type FileReader = Callable[[FileImporter, Path, ProgressCallback], None]


@dataclass(frozen=True)
class RunOptions:
    is_dry_run: bool
    is_confirmed: bool
    as_json: bool
    rejected_rows_path: Path | None
    is_registry: bool = False


def run_import(
    settings: Settings,
    paths: tuple[Path, ...],
    read_file: FileReader,
    options: ImportOptions,
    run: RunOptions,
) -> None:
    """Read all `paths` with `read_file`, publish the events unless it is a dry run, and print the report.

    Raise StroomlijnError if a file is rejected, if confirmation is needed and not given, or if rows were
    rejected and none was loaded.
    """
    if erasure_filter := input_checks.fetch_erasure_filter(settings):
        options = replace(options, drop_erased_events=_bind_erasure_filter(erasure_filter, run.is_registry))
    with (
        TemporaryDirectory(prefix="stroomlijn-") as temporary_directory,
        (Path(temporary_directory) / "rejected.csv").open(
            "w+", encoding="utf-8", newline=""
        ) as rejected_rows,
    ):
        on_rejected = _create_rejection_writer(rejected_rows) if run.rejected_rows_path else None
        importer = FileImporter(Path(temporary_directory), options, on_rejected)
        with show_progress_bars() as progress_bars:
            task = progress_bars.add_task("Reading", total=sum(path.stat().st_size for path in paths))
            for path in paths:
                read_file(importer, path, lambda byte_count: progress_bars.advance(task, byte_count))
            importer.report_file_conflicts()

        event_count = sum(report.event_count for report in importer.reports)
        should_publish = bool(event_count) and not run.is_dry_run
        meter_ids = importer.list_distinct_values("meter_id")
        warnings = _list_warnings(settings, importer, meter_ids, run.is_registry) if event_count else []
        if should_publish and warnings:
            if not run.is_confirmed and not run.as_json:
                click.echo(_format_reports(importer.reports, is_published=False), err=True)
            require_confirmation(" ".join(warnings), run.is_confirmed)
        has_real_meters = not all(meter_id.startswith(SIMULATED_METER_ID_PREFIX) for meter_id in meter_ids)
        if should_publish and has_real_meters and not run.is_registry:
            confirm_adding_real_meters(settings, run.is_confirmed)
        if run.rejected_rows_path:
            rejected_rows.seek(0)
            with run.rejected_rows_path.open("x", encoding="utf-8", newline="") as output_file:
                shutil.copyfileobj(rejected_rows, output_file)
        if should_publish:
            with show_progress_bars() as progress_bars, Publisher(settings) as publisher:
                task = progress_bars.add_task("Publishing", total=event_count)
                importer.publish_events(publisher, lambda count: progress_bars.advance(task, count))

    _print_outcome(importer.reports, event_count * should_publish, warnings, run)
    if should_publish and not erasure_filter:
        click.echo("The warehouse cannot be read, so rows of forgotten meters count as loaded.", err=True)
    if not event_count and any(report.rejections_by_reason for report in importer.reports):
        raise StroomlijnError("No row was loaded; the report lists the rejection reasons.")


def _bind_erasure_filter(
    erasure_filter: ErasureFilter, is_registry: bool
) -> Callable[[pl.DataFrame, str], pl.DataFrame]:
    if is_registry:
        return lambda events, _: erasure_filter.truncate_registrations(events)
    return erasure_filter.filter_events


def _list_warnings(
    settings: Settings, importer: FileImporter, meter_ids: list[str], is_registry: bool
) -> list[str]:
    warnings = [
        f"{report.source_name} would lose energy: {'; '.join(report.energy_losses)}."
        for report in importer.reports
        if report.energy_losses
    ]
    if is_registry:
        codes = importer.list_distinct_values("municipality_code")
        warnings += input_checks.describe_unknown_municipalities(settings, codes)
    return warnings + input_checks.describe_mistyped_eans(settings, meter_ids)


def _print_outcome(
    reports: list[ImportReport], published_count: int, warnings: list[str], run: RunOptions
) -> None:
    if run.as_json:
        files = [report.to_dict() for report in reports]
        print_json({"published": published_count, "files": files, "warnings": warnings})
        return
    click.echo(_format_reports(reports, is_published=not run.is_dry_run))
    if run.is_dry_run:
        if warnings:
            click.echo(f"{' '.join(warnings)} Loading needs confirmation, or --yes.")
        click.echo("This was a dry run: nothing was published.")


def _format_reports(reports: list[ImportReport], is_published: bool) -> str:
    return "\n".join(line for report in reports for line in report.format_lines(is_published))


def _create_rejection_writer(output_file: TextIO) -> Callable[[str, pl.DataFrame], None]:
    """Write the CSV header to `output_file` and return a callback that appends rejected cells to it."""
    writer = CsvWriter(output_file, ("file", *REJECTED_ROW_COLUMNS))
    return lambda source_name, cells: writer.write_rows((source_name, *row) for row in cells.iter_rows())

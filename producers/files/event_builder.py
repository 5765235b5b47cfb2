"""Conversion of a table with a recognised layout to events."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from producers.files.build_context import BuildContext
from producers.files.dst_resolution import resolve_ambiguous_times, resolve_interval_ends
from producers.files.energy_loss import LossTracker
from producers.files.import_options import ImportOptions
from producers.files.layout_binding import LayoutBinding, normalize_column_name
from producers.files.layouts import NATIVE_LAYOUT
from producers.files.quantities import QUANTITIES, drop_empty_events, find_units
from producers.files.reading_builder import SheetCoverage, build_reading_events
from producers.files.report import ImportReport
from producers.files.row_parser import RowParser
from producers.files.spool import Spool
from producers.files.table_reader import SourceTable
from producers.files.usage_builder import build_usage_events

_AMOUNT_UNITS = {"wh", "kwh", "mwh", "m3", "dm3"}


def build_events(
    table: SourceTable[LayoutBinding],
    options: ImportOptions,
    report: ImportReport,
    temporary_directory: Path,
    sheet_coverage: SheetCoverage,
) -> Iterator[pl.DataFrame]:
    """Yield frames of the reading or usage events in `table`, each meter's oldest first, with their `row`.

    `report` records each value that is set aside. `sheet_coverage` is shared by the sheets of a workbook.
    """
    binding = table.binding
    if binding.layout is NATIVE_LAYOUT:
        _report_unused_columns(table, report)
    loss_tracker, spool = LossTracker(temporary_directory, binding.is_usage), Spool(temporary_directory)
    row_parser = RowParser(table, options, report, loss_tracker)
    for chunk in table.read_chunks(row_parser.column_indices, len(binding.used_column_indices)):
        spool.add_frame(row_parser.parse_chunk(chunk))

    context = BuildContext(
        binding, table.sheet_name, options, row_parser.timestamp_parser, report, loss_tracker
    )
    for rows in spool.drain_meter_groups("timestamp"):
        # In a long file, each kind of row repeats the times.
        series = pl.concat_str("kind", "meter_id", separator=" ") if binding.row_kinds else pl.col("meter_id")
        rows = resolve_ambiguous_times(rows.with_columns(series=series), "series")
        if "ends_at" in rows.columns:
            rows = resolve_interval_ends(rows, "series", row_parser.timestamp_parser.time_zone)
        events = (
            build_usage_events(rows, context)
            if binding.is_usage
            else build_reading_events(rows, context, sheet_coverage)
        )
        yield drop_empty_events(events.drop("series", "kind", strict=False))
    loss_tracker.report_losses(report)


def _report_unused_columns(table: SourceTable[LayoutBinding], report: ImportReport) -> None:
    """Note the unused columns of `table`, and record as a loss those that resemble a quantity's field."""
    used_indices = table.binding.used_column_indices
    report.record_unused_columns(table.column_names, used_indices)
    for index, name in enumerate(table.column_names):
        is_redundant_sum = normalize_column_name(name) in map(normalize_column_name, QUANTITIES)
        if (
            index not in used_indices
            and not is_redundant_sum
            and name.casefold().startswith(("import", "export", "gas"))
            and find_units(name) & _AMOUNT_UNITS
        ):
            report.record_energy_loss(
                f"column {name[:60]!r} is not a field; rename it, or map it with --column"
            )

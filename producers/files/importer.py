"""File import. All files are validated before publishing: if one is rejected, nothing is published."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from producers.files import registry_file
from producers.files.byte_source import open_byte_source
from producers.files.erased_rows import reject_erased_rows
from producers.files.event_builder import build_events
from producers.files.import_options import ImportOptions
from producers.files.layout_binding import Header, LayoutBinding, bind_layout, list_required_columns
from producers.files.quantities import drop_empty_events
from producers.files.reading_builder import SheetCoverage
from producers.files.report import FileRejectedError, ImportReport
from producers.files.source_conflicts import find_conflicting_usage, find_contradicting_sheets
from producers.files.spool import Spool
from producers.files.table_reader import SourceTable, TableReader
from producers.p1.log_reader import is_p1_log, read_p1_log
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTRY_TOPIC, USAGE_TOPIC, Topic

type ProgressCallback = Callable[[int], None]
_ROWS_PER_PUBLISH = 500_000
_P1_CHUNK_BYTES = 1 << 23


@dataclass(frozen=True)
class _Source:
    """The events of one file or sheet."""

    topic: Topic
    spool: Spool
    report: ImportReport


class FileImporter:
    """Spools events in `temporary_directory`, which the caller deletes, until they are published.

    `on_rejected` receives the source name and each frame of rejected cells.
    """

    def __init__(
        self,
        temporary_directory: Path,
        options: ImportOptions,
        on_rejected: Callable[[str, pl.DataFrame], None] | None = None,
    ) -> None:
        self._temporary_directory = temporary_directory
        self._options = options
        self._on_rejected = on_rejected
        self._sources: list[_Source] = []

    @property
    def reports(self) -> list[ImportReport]:
        return [source.report for source in self._sources]

    def read_meter_data(
        self, path: Path, on_progress: ProgressCallback = lambda _: None, meter_id: str | None = None
    ) -> None:
        """Spool the readings or usage in `path`. `meter_id` overrides the one in the options for this file.

        `on_progress` receives each increment in bytes read. Raise StroomlijnError if the file is rejected.
        """
        options = replace(self._options, meter_id=meter_id or self._options.meter_id)
        with self._open_file(path, on_progress) as (content, exit_stack):
            if is_p1_log(content.peek()):
                self._read_p1_log(path, content, options)
            else:
                self._read_tables(path, self._create_reader(content, exit_stack), options)

    def read_registry(self, path: Path, on_progress: ProgressCallback = lambda _: None) -> None:
        """Spool the meter registrations in `path`. Raise StroomlijnError if the file is rejected."""
        with self._open_file(path, on_progress) as (content, exit_stack):
            reader = self._create_reader(content, exit_stack)
            if not (tables := reader.find_tables(registry_file.match_registry_header)):
                raise reader.build_unknown_header_error(
                    "A register needs the columns meter_id and municipality_code."
                )
            for table in tables:
                report = self._create_report(path, reader, table.sheet_name, "register")
                events = registry_file.read_registry_table(table, self._options, report)
                self._add_source(REGISTRY_TOPIC, report, iter([events]))

    def report_file_conflicts(self) -> None:
        """Record as a loss the use that a later file replaces with other use. Call it after the last file."""
        sources = [source for source in self._sources if source.topic == USAGE_TOPIC]
        counts = find_conflicting_usage([source.spool for source in sources], self._temporary_directory)
        for (earlier_index, later_index), value_count in sorted(counts.items()):
            sources[earlier_index].report.record_energy_loss(
                f"{sources[later_index].report.source_name} replaces {value_count:,} of its values with "
                "other use for the same interval"
            )

    def list_distinct_values(self, field_name: str) -> list[str]:
        """Return the distinct values of the text field `field_name` in the spooled events, sorted."""
        values = pl.Series(dtype=pl.String)
        for source in self._sources:
            values = values.append(source.spool.list_distinct_values(field_name))
        return values.unique().sort().to_list()

    def drain_events(self) -> Iterator[tuple[Topic, pl.DataFrame]]:
        """Yield each spooled frame with its topic, removing it from the spool."""
        for source in self._sources:
            for frame in source.spool.drain_frames():
                for chunk in frame.iter_slices(_ROWS_PER_PUBLISH):
                    yield source.topic, chunk

    def publish_events(self, publisher: Publisher, on_progress: ProgressCallback = lambda _: None) -> None:
        for topic, frame in self.drain_events():
            publisher.publish_events(topic, frame)
            on_progress(len(frame))

    @contextmanager
    def _open_file(
        self, path: Path, on_progress: ProgressCallback
    ) -> Iterator[tuple[io.BufferedReader, ExitStack]]:
        try:
            with open_byte_source(path, on_progress) as content, ExitStack() as exit_stack:
                yield content, exit_stack
        except FileRejectedError as error:
            raise StroomlijnError(f"{path}: {error} Nothing was published.") from None
        except UnicodeError:
            encoding = self._options.encoding.removesuffix("-sig")
            raise StroomlijnError(
                f"{path}: the file is not {encoding} text. Specify its encoding, such as --encoding cp1252 "
                "for CSV from Excel, or --encoding utf-16. Nothing was published."
            ) from None

    def _read_p1_log(self, path: Path, content: io.BufferedReader, options: ImportOptions) -> None:
        report = ImportReport(str(path), "P1 log", self._on_rejected)
        frames = read_p1_log(iter(partial(content.read, _P1_CHUNK_BYTES), b""), options.meter_id, report)
        frames = (reject_erased_rows(frame, "read_at", options, report) for frame in frames)
        self._add_source(READINGS_TOPIC, report, map(drop_empty_events, frames))

    def _read_tables(self, path: Path, reader: TableReader, options: ImportOptions) -> None:
        has_header = any(layout.has_header for layout in options.layouts)
        tables = sorted(reader.find_tables(self._match_layout, has_header), key=_get_sheet_rank)
        if not tables:
            raise reader.build_unknown_header_error(self._build_mapping_hint())
        sheet_coverage = SheetCoverage()
        for table in tables:
            report = self._create_report(path, reader, table.sheet_name, table.binding.layout.name)
            frames = build_events(table, options, report, self._temporary_directory, sheet_coverage)
            self._add_source(USAGE_TOPIC if table.binding.is_usage else READINGS_TOPIC, report, frames)
        if sheet_names := reader.unmatched_sheet_names:
            report.notes.append(f"sheets without known columns: {', '.join(map(repr, sheet_names[:12]))}")
        self._check_sheets_agree(self._sources[-len(tables) :], tables)

    def _create_reader(self, content: io.BufferedReader, exit_stack: ExitStack) -> TableReader:
        reader = TableReader(content, self._options.encoding, self._temporary_directory, exit_stack)
        if self._options.sheet_names:
            reader.select_sheets(self._options.sheet_names)
        return reader

    def _create_report(
        self, path: Path, reader: TableReader, sheet_name: str | None, layout_name: str
    ) -> ImportReport:
        source_name = f"{path}, sheet {sheet_name!r}" if reader.sheet_count > 1 else str(path)
        return ImportReport(source_name, layout_name, self._on_rejected)

    def _add_source(self, topic: Topic, report: ImportReport, frames: Iterator[pl.DataFrame]) -> None:
        spool = Spool(self._temporary_directory)
        for frame in frames:
            report.mark_loaded(frame["row"])
            spool.add_frame(frame.drop("row"))
            report.event_count += len(frame)
        self._sources.append(_Source(topic, spool, report))

    def _check_sheets_agree(self, sources: list[_Source], tables: list[SourceTable[LayoutBinding]]) -> None:
        for topic in (READINGS_TOPIC, USAGE_TOPIC):
            # The layout resolves the overlap between sheets that it names.
            spools_by_sheet = {
                table.sheet_name: source.spool
                for source, table in zip(sources, tables, strict=True)
                if source.topic == topic and not table.binding.layout.sheets
            }
            spools = list(spools_by_sheet.values())
            if indices := find_contradicting_sheets(spools, topic == USAGE_TOPIC, self._temporary_directory):
                first_name, second_name = (list(spools_by_sheet)[index] for index in indices)
                raise FileRejectedError(
                    f"the sheets {first_name!r} and {second_name!r} give different values for one meter. "
                    f"Which sheet is to be loaded? Specify it, as in --sheet {first_name!r}."
                )

    def _match_layout(self, column_names: list[str]) -> LayoutBinding | None:
        header, layouts = Header(column_names), self._options.layouts
        bindings = (
            bind_layout(layout, header) for layout in layouts if layout.has_header or len(layouts) == 1
        )
        return next(filter(None, bindings), None)

    def _build_mapping_hint(self) -> str:
        if len(self._options.layouts) == 1:
            [layout] = self._options.layouts
            return (
                f"The layout ({layout.name}) requires {', '.join(map(repr, list_required_columns(layout)))}."
            )
        return (
            "Map them, as in --column read_at=Datum --column import_t1_kwh=Stand1, or describe them in a "
            "layout file; see --help."
        )


def _get_sheet_rank(table: SourceTable[LayoutBinding]) -> int:
    """Return the index of `table` among the sheets that its layout names, or -1."""
    sheet_names = list(table.binding.layout.sheets)
    return sheet_names.index(table.sheet_name) if table.sheet_name in sheet_names else -1

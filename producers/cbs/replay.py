"""Publishing of CBS tables and boundaries to `cbs.observations`."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from producers.cbs.boundaries import encode_boundaries, parse_boundaries
from producers.cbs.directory_source import DirectorySource, read_json_bytes
from producers.cbs.messages import UNTHROTTLED, ReplayEncoder, ReplayOptions, split_by_period
from producers.cbs.odata_client import ODataClient, TableProgressCallback, discard_progress, fetch_file
from producers.cbs.report import TableResult, TransferReport, process_tables
from producers.cbs.selection import StoredRelease, describe_selection, fetch_changed_table
from producers.cbs.table import CbsTable, fetch_table_info
from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events import cbs_messages
from stroomlijn.events.kafka_admin import KafkaUnavailableError
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import CBS_TOPIC


@dataclass(frozen=True)
class IngestedState:
    """The data already in the warehouse, which a replay skips."""

    releases: Collection[StoredRelease] = ()
    has_boundaries: bool = False


NOTHING_INGESTED = IngestedState()


def replay_tables(
    settings: Settings,
    requested_table_ids: Sequence[str] = (),
    source_directory: Path | None = None,
    replay_options: ReplayOptions = UNTHROTTLED,
    already_ingested: IngestedState = NOTHING_INGESTED,
    on_progress: TableProgressCallback = discard_progress,
) -> TransferReport:
    """Publish `requested_table_ids` from `source_directory` or the service; return the result per table.

    The default is every table in the directory or, for the service, the configured tables. A table that fails
    is listed in the report and keeps its previous release. Raise KafkaUnavailableError if Kafka is
    unavailable, and StroomlijnError if the directory has nothing to replay.
    """
    source_directory = source_directory or settings.cbs_dir
    source = DirectorySource(source_directory) if source_directory else ODataClient(settings, on_progress)
    table_ids = requested_table_ids or (
        source.list_table_ids() if isinstance(source, DirectorySource) else settings.cbs_tables
    )
    if source_directory and not table_ids and not any(source_directory.glob("*.geojson")):
        raise StroomlijnError(
            f"{source_directory} contains no CBS tables. Specify the parent of the table directories, as "
            "DIR in DIR/83140ENG/TypedDataSet.json."
        )

    selection_warnings: list[str] = []
    with Publisher(settings) as publisher:

        def replay_table(table_id: str) -> TableResult:
            table_info = fetch_table_info(source, table_id)
            result = TableResult(table_info.table_id, "unchanged", table_info.modified_at)
            if table := fetch_changed_table(source, table_info, already_ingested.releases):
                publish_table(publisher, table, replay_options, on_progress)
                if warning := describe_selection(table):
                    selection_warnings.append(warning)
                result = TableResult(
                    table_info.table_id, "replayed", table_info.modified_at, table.cell_count
                )
            if not table_info.is_synthetic:
                _send_messages(
                    publisher,
                    [cbs_messages.encode_json(cbs_messages.Check(table_info.table_id, datetime.now(UTC)))],
                )
            return result

        report = process_tables(table_ids, replay_table)
        report.warnings += selection_warnings
        boundary_readers: dict[str, Callable[[], bytes]] = {}
        if source_directory:
            boundary_readers = {
                str(path): partial(read_json_bytes, path)
                for path in sorted(source_directory.glob("*.geojson"))
            }
        elif not requested_table_ids and len(report.failed_tables) < len(report.tables):
            boundary_readers = {url: partial(fetch_file, settings, url) for url in settings.boundary_urls}
        if not already_ingested.has_boundaries or any(table.cell_count for table in report.tables):
            _publish_boundaries(publisher, boundary_readers, report)
    return report


def publish_table(
    publisher: Publisher,
    table: CbsTable,
    replay_options: ReplayOptions,
    on_progress: TableProgressCallback = discard_progress,
) -> None:
    """Publish `table` as one replay, at the rate and in the order that `replay_options` specifies."""
    period_frames, remaining_rows = split_by_period(table, replay_options)
    encoder = ReplayEncoder(table)
    _send_messages(publisher, encoder.encode_start_and_metadata(replay_options.year_range))
    started_at, sent_row_count = time.monotonic(), 0
    for period_index, rows in enumerate(period_frames):
        if replay_options.periods_per_second:
            time.sleep(
                max(0, started_at + period_index / replay_options.periods_per_second - time.monotonic())
            )
        _send_messages(publisher, encoder.encode_rows(rows))
        sent_row_count += len(rows)
        on_progress(table.release.table_id, sent_row_count, len(table.rows))
    _send_messages(publisher, encoder.encode_rows(remaining_rows))
    _send_messages(publisher, [encoder.encode_end()])
    on_progress(table.release.table_id, len(table.rows), len(table.rows))


def _publish_boundaries(
    publisher: Publisher, boundary_readers: dict[str, Callable[[], bytes]], report: TransferReport
) -> None:
    for source_name, read_geojson in boundary_readers.items():
        try:
            boundaries = parse_boundaries(read_geojson())
            _send_messages(publisher, list(encode_boundaries(boundaries)))
            report.boundary_count += len(boundaries)
        except KafkaUnavailableError:
            raise
        except StroomlijnError as error:
            report.warnings.append(f"No boundaries from {source_name}: {error}")


def _send_messages(publisher: Publisher, messages: Iterable[bytes]) -> None:
    for message in messages:
        publisher.send_message(CBS_TOPIC, message, partition=0)

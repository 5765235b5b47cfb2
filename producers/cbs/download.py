"""Synchronisation of a directory with CBS's OData service."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from producers.cbs.boundaries import parse_boundaries
from producers.cbs.directory_source import DirectorySource
from producers.cbs.metadata import ODataRecord, TableInfo
from producers.cbs.odata_client import ODataClient, TableProgressCallback, discard_progress, fetch_file
from producers.cbs.report import TableResult, TransferReport, process_tables
from producers.cbs.selection import StoredRelease, fetch_changed_table
from producers.cbs.table import ResourceSource, fetch_table, fetch_table_info
from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError


class _RecordingSource:
    """Retains each fetched resource, so that the saved data is exactly the validated data."""

    def __init__(self, source: ResourceSource) -> None:
        self._source = source
        self.resources: dict[str, list[ODataRecord]] = {}

    def fetch_resource(self, table_id: str, resource_name: str) -> list[ODataRecord]:
        self.resources[resource_name] = self._source.fetch_resource(table_id, resource_name)
        return self.resources[resource_name]


def download_tables(
    settings: Settings,
    table_ids: Sequence[str],
    output_directory: Path,
    on_progress: TableProgressCallback = discard_progress,
) -> TransferReport:
    """Save `table_ids` under `output_directory` and return the result per table.

    If `table_ids` is empty, save the configured tables and the boundaries. A table whose download fails keeps
    its previous files.
    """
    client, directory_source = ODataClient(settings, on_progress), DirectorySource(output_directory)

    def download_table(table_id: str) -> TableResult:
        table_info = fetch_table_info(client, table_id)
        recording_source = _RecordingSource(client)
        table = fetch_changed_table(
            recording_source, table_info, _read_saved_releases(directory_source, table_info)
        )
        if not table:
            return TableResult(table_info.table_id, "unchanged", table_info.modified_at)
        directory_source.save_table(table_info.table_id, recording_source.resources)
        return TableResult(table_info.table_id, "downloaded", table_info.modified_at, table.cell_count)

    report = process_tables(table_ids or settings.cbs_tables, download_table)
    if not table_ids and len(report.failed_tables) < len(report.tables):
        for url in settings.boundary_urls:
            try:
                report.boundary_count += _save_boundaries(settings, url, output_directory)
            except (StroomlijnError, OSError) as error:
                report.warnings.append(f"No boundaries from {url}: {error}")
    return report


def _read_saved_releases(directory_source: DirectorySource, table_info: TableInfo) -> list[StoredRelease]:
    """Return the valid copy in `directory_source` of the release in `table_info`, or an empty list.

    The whole table is read, because a download by another program may be truncated or a selection.
    """
    try:
        if fetch_table_info(directory_source, table_info.table_id) != table_info:
            return []
        release = fetch_table(directory_source, table_info).release
    except StroomlijnError:
        return []
    return [msgspec.convert(release, StoredRelease, from_attributes=True)]


def _save_boundaries(settings: Settings, url: str, output_directory: Path) -> int:
    """Download and validate the GeoJSON at `url`, save it in `output_directory`, return the region count."""
    content = fetch_file(settings, url)
    boundaries = parse_boundaries(content)
    stem = Path(urlsplit(url).path).stem if ".geojson" in url else boundaries[0].region_code[:2].lower()
    temporary_path = output_directory / f".{stem}.draft"
    temporary_path.write_bytes(content)
    temporary_path.replace(output_directory / f"{stem}.geojson")
    return len(boundaries)

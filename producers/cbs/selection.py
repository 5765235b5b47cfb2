"""Detection of selections: copies of a table with only some of its rows or measures.

A table has a row for each combination of its codes. `cbsodata.download_data` applies `filters` and `select`
to the rows only, so a selection has the dates and the metadata of the complete release.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from producers.cbs.metadata import TableInfo, parse_codes, parse_dimensions, parse_measures
from producers.cbs.table import CbsTable, ResourceSource, fetch_table


@dataclass(frozen=True)
class StoredRelease:
    """A release in the warehouse or in a directory."""

    table_id: str
    modified_at: datetime
    metadata_modified_at: datetime
    digest: str
    row_count: int
    measure_count: int
    is_held_back: bool = False


def fetch_changed_table(
    source: ResourceSource, table_info: TableInfo, stored_releases: Collection[StoredRelease]
) -> CbsTable | None:
    """Return the release in `table_info` from `source`, or None if `stored_releases` include it.

    No rows are read if a stored release has the same dates and the size that the metadata declares.
    """
    same_date_releases = [
        release
        for release in stored_releases
        if (release.table_id, release.modified_at, release.metadata_modified_at)
        == (table_info.table_id, table_info.modified_at, table_info.metadata_modified_at)
    ]
    if valid_releases := [release for release in same_date_releases if not release.is_held_back]:
        row_count, measure_count = _fetch_declared_size(source, table_info.table_id)
        if any(
            release.row_count >= row_count and release.measure_count >= measure_count
            for release in valid_releases
        ):
            return None
    table = fetch_table(source, table_info)
    return None if any(release.digest == table.release.digest for release in same_date_releases) else table


def describe_selection(table: CbsTable) -> str | None:
    """Return a warning if `table` has fewer rows or measures than its metadata declares."""
    release = table.release
    sizes = (
        ("rows", release.row_count, _count_combinations(list(table.codes_by_dimension.values()))),
        ("columns", release.measure_count, release.declared_measure_count or 0),
    )
    fractions = [
        f"{count:,} of {declared_count:,} {noun}"
        for noun, count, declared_count in sizes
        if count < declared_count
    ]
    if not fractions:
        return None
    return (
        f"{release.table_id} is a selection: it has {' and '.join(fractions)}. "
        "It does not replace a more complete release in the marts."
    )


def _fetch_declared_size(source: ResourceSource, table_id: str) -> tuple[int, int]:
    """Return the row count and the measure count that the metadata of `table_id` declares."""
    properties = source.fetch_resource(table_id, "DataProperties")
    code_lists = [
        parse_codes(source.fetch_resource(table_id, dimension.key), [])
        for dimension in parse_dimensions(properties)
    ]
    return _count_combinations(code_lists), len(parse_measures(properties))


def _count_combinations(code_lists: Sequence[Collection[object]]) -> int:
    return math.prod(map(len, code_lists))

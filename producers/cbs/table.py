"""One validated, typed release of a CBS table, read from any resource source."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec
import polars as pl

from producers.cbs.metadata import (
    ODataRecord,
    TableInfo,
    parse_codes,
    parse_dimensions,
    parse_measures,
    parse_table_info,
)
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events import cbs_messages

# A table is read in memory, at about 1 kB for a row of a few columns.
MAX_ROWS = 10_000_000
# StatLine's markers for a value that is missing, confidential, impossible or not yet known.
_MISSING_VALUE_MARKERS = ("", ".", "-", "x")


class ResourceSource(Protocol):
    def fetch_resource(self, table_id: str, resource_name: str) -> list[ODataRecord]:
        """Return the records of `resource_name` for `table_id`.

        Raise MissingResourceError if it does not exist, and StroomlijnError if it cannot be read completely.
        """


class MissingResourceError(StroomlijnError):
    """The table, or one of its resources, does not exist in the source."""


@dataclass(frozen=True)
class CbsTable:
    release: cbs_messages.Release
    measures: list[cbs_messages.Measure]
    codes_by_dimension: dict[str, list[cbs_messages.Code]]
    # One column per dimension and measure, named by its CBS key.
    rows: pl.DataFrame

    @property
    def cell_count(self) -> int:
        return self.release.row_count * self.release.measure_count


def fetch_table_info(source: ResourceSource, table_id: str) -> TableInfo:
    return parse_table_info(table_id, source.fetch_resource(table_id, "TableInfos"))


def fetch_table(source: ResourceSource, table_info: TableInfo) -> CbsTable:
    """Read and validate the release in `table_info` from `source`.

    Raise StroomlijnError if the table is empty, incomplete or inconsistent with its metadata.
    """
    table_id = table_info.table_id
    properties = source.fetch_resource(table_id, "DataProperties")
    dimensions = parse_dimensions(properties)
    code_lists = {dimension.key: source.fetch_resource(table_id, dimension.key) for dimension in dimensions}
    is_grouped = any(
        code.get("CategoryGroupID") is not None for code_list in code_lists.values() for code in code_list
    )
    groups = _fetch_category_groups(source, table_id) if is_grouped else []
    codes = {key: parse_codes(records, groups) for key, records in code_lists.items()}

    declared_measures = parse_measures(properties)
    measures, rows = _parse_rows(
        source.fetch_resource(table_id, "TypedDataSet"), dimensions, declared_measures
    )
    if fetch_table_info(source, table_id) != table_info:
        raise StroomlijnError("the table changed while it was being read: run the command again.")

    digest = hashlib.sha256(cbs_messages.encode_json([table_info.title, dimensions, measures, codes]))
    digest.update(rows.write_csv().encode())
    release = cbs_messages.Release(
        table_id=table_id,
        title=table_info.title,
        modified_at=table_info.modified_at,
        metadata_modified_at=table_info.metadata_modified_at,
        is_stand_in=table_info.is_synthetic,
        dimensions=dimensions,
        row_count=len(rows),
        measure_count=len(measures),
        digest=digest.hexdigest(),
        declared_measure_count=len(declared_measures),
    )
    return CbsTable(release, measures, codes, rows)


def check_row_limit(row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise StroomlijnError(
            f"the table has over {MAX_ROWS:,} rows, the maximum. Save a selection with cbsodata, and replay "
            "that directory."
        )


def _fetch_category_groups(source: ResourceSource, table_id: str) -> list[ODataRecord]:
    try:
        return source.fetch_resource(table_id, "CategoryGroups")
    except MissingResourceError:
        return []


def _parse_rows(
    records: Sequence[ODataRecord],
    dimensions: list[cbs_messages.Dimension],
    declared_measures: list[cbs_messages.Measure],
) -> tuple[list[cbs_messages.Measure], pl.DataFrame]:
    if not records:
        raise StroomlijnError("the table has no rows: try again later.")
    check_row_limit(len(records))
    present_keys = set().union(*records)
    dimension_keys = [dimension.key for dimension in dimensions]
    if unknown_keys := present_keys - {
        "ID",
        *dimension_keys,
        *(measure.key for measure in declared_measures),
    }:
        raise StroomlijnError(
            f"the rows have a column {min(unknown_keys)} that is not in DataProperties. Download the table "
            "again."
        )
    # A download made with `select` declares more measures than it contains.
    measures = [measure for measure in declared_measures if measure.key in present_keys]
    if not 0 < len(measures) <= cbs_messages.MAX_MEASURES:
        raise StroomlijnError(
            f"the rows have {len(measures)} measures, expected 1 to {cbs_messages.MAX_MEASURES:,}."
        )

    codes = pl.DataFrame(
        [_parse_code_column(key, [record.get(key) for record in records]) for key in dimension_keys]
    )
    if codes.is_duplicated().any() if dimension_keys else len(records) > 1:
        duplicate_codes = (
            " ".join(codes.filter(codes.is_duplicated()).row(0)) if dimension_keys else "the whole table"
        )
        raise StroomlijnError(f"there is more than one row for {duplicate_codes}: download the table again.")
    columns = [
        _parse_measure_column(measure, [record.get(measure.key) for record in records])
        for measure in measures
    ]
    measures = [
        msgspec.structs.replace(measure, is_text=column.dtype == pl.String)
        for measure, column in zip(measures, columns, strict=True)
    ]
    return measures, pl.DataFrame([*codes, *columns])


def _parse_code_column(key: str, cells: list[Any]) -> pl.Series:
    codes = _to_string_series(key, cells).str.strip_chars()
    if codes.has_nulls():
        raise StroomlijnError(f"a row has no code in the column {key}: download the table again.")
    return codes


def _parse_measure_column(measure: cbs_messages.Measure, cells: list[Any]) -> pl.Series:
    if measure.is_text:
        return _to_string_series(measure.key, cells)
    try:
        return pl.Series(measure.key, cells, pl.Float64)
    except TypeError:
        texts = _to_string_series(measure.key, cells)
    # Untyped downloads store numbers as padded text.
    trimmed = texts.str.strip_chars()
    numbers = trimmed.cast(pl.Float64, strict=False)
    non_numeric_cells = trimmed.filter(
        ~numbers.is_finite().fill_null(False) & ~trimmed.is_in(_MISSING_VALUE_MARKERS)
    )
    if non_numeric_cells.is_empty():
        return numbers
    if numbers.count() == 0:
        return texts
    raise StroomlijnError(
        f"numeric measure {measure.key} has the non-numeric value {non_numeric_cells[0]!r}. Download the "
        "table again."
    )


def _to_string_series(key: str, cells: list[Any]) -> pl.Series:
    try:
        return pl.Series(key, cells, pl.String)
    except TypeError:
        return pl.Series(key, [cell if cell is None else str(cell) for cell in cells], pl.String)

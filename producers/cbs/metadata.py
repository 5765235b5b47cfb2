"""Parsing of StatLine's table metadata: TableInfos, DataProperties and the code lists."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from stroomlijn.core.config import DEFAULT_CBS_TABLES
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.cbs_messages import Code, Dimension, Measure
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE

type ODataRecord = dict[str, Any]

# The `Catalog` value in the TableInfos of synthetic data; real tables have "CBS".
SYNTHETIC_CATALOG = "Stroomlijn stand-in"


@dataclass(frozen=True)
class TableInfo:
    table_id: str
    title: str | None
    modified_at: datetime
    metadata_modified_at: datetime
    is_synthetic: bool


def parse_table_info(requested_table_id: str, records: Sequence[ODataRecord]) -> TableInfo:
    if not records:
        raise StroomlijnError("TableInfos is empty: check the table's id, and download it again.")
    info_record = records[0]
    modified_at = _parse_timestamp(info_record, "Modified")
    # StatLine's ids are case-insensitive; the warehouse needs one canonical spelling.
    spellings = (*DEFAULT_CBS_TABLES, _get_text(info_record, "Identifier") or "", requested_table_id)
    return TableInfo(
        table_id=next(spelling for spelling in spellings if spelling.lower() == requested_table_id.lower()),
        title=_get_text(info_record, "Title"),
        modified_at=modified_at,
        metadata_modified_at=_parse_timestamp(info_record, "MetaDataModified")
        if info_record.get("MetaDataModified")
        else modified_at,
        is_synthetic=info_record.get("Catalog") == SYNTHETIC_CATALOG,
    )


def parse_dimensions(properties: Sequence[ODataRecord]) -> list[Dimension]:
    properties_by_key = {_get_key(record): record for record in properties if _is_dimension(record)}
    if invalid_keys := [key for key in properties_by_key if not re.fullmatch(r"\w+", key)]:
        raise StroomlijnError(
            f"DataProperties has a dimension named {invalid_keys[0]!r}, expected only letters, digits and "
            "underscores. Download the table again."
        )
    # Period and region dimensions are also detected by their usual keys, for tables that give them no
    # specific type.
    period_keys = [key for key, record in properties_by_key.items() if _get_type(record) == "TimeDimension"]
    period_keys += [key for key in properties_by_key if key in ("Perioden", "Periods")]

    def classify_dimension(key: str) -> Literal["period", "region", "category"]:
        if key in period_keys[:1]:
            return "period"
        is_region = _get_type(properties_by_key[key]).startswith("Geo") or key in (
            "RegioS",
            "Regions",
            "WijkenEnBuurten",
        )
        return "region" if is_region else "category"

    return [
        Dimension(key, classify_dimension(key), _get_text(record, "Title"))
        for key, record in properties_by_key.items()
    ]


def parse_measures(properties: Sequence[ODataRecord]) -> list[Measure]:
    """Return the topics in `properties`, sorted by column number, which distinguishes duplicate names."""
    groups_by_id = {
        _get_text(record, "ID"): record for record in properties if _get_type(record) == "TopicGroup"
    }
    topics = {
        _get_key(record): record
        for record in properties
        if _get_key(record) and _get_type(record) != "TopicGroup" and not _is_dimension(record)
    }
    return [
        Measure(
            key=key,
            is_text=topics[key].get("Datatype") == "String",
            title=_get_text(topics[key], "Title"),
            unit=_get_text(topics[key], "Unit"),
            topic_path=_build_group_path(groups_by_id, _get_text(topics[key], "ParentID")),
            description=_get_text(topics[key], "Description"),
        )
        for key in sorted(topics, key=_parse_column_number)
    ]


def parse_codes(records: Sequence[ODataRecord], category_groups: Sequence[ODataRecord]) -> list[Code]:
    groups_by_id = {_get_text(group, "ID"): group for group in category_groups}
    return [
        Code(
            code=code,
            title=_get_text(record, "Title"),
            status=_get_text(record, "Status"),
            group_path=_build_group_path(groups_by_id, _get_text(record, "CategoryGroupID")),
            description=_get_text(record, "Description"),
        )
        for code, record in {_get_key(record): record for record in records}.items()
        if code
    ]


def _is_dimension(record: ODataRecord) -> bool:
    return _get_type(record).endswith(("Dimension", "GeoDetail"))


def _get_type(record: ODataRecord) -> str:
    return (_get_text(record, "Type") or _get_text(record, "odata.type") or "").rpartition(".")[2]


def _get_key(record: ODataRecord) -> str:
    return _get_text(record, "Key") or ""


def _parse_column_number(key: str) -> int:
    match = re.search(r"_([0-9]{1,9})$", key)
    return int(match[1]) if match else 0


def _build_group_path(groups_by_id: dict[str | None, ODataRecord], group_id: str | None) -> list[str]:
    """Return the titles from the root group down to `group_id`. A cycle of parents ends the path."""
    titles: dict[str, str] = {}
    while group_id is not None and group_id in groups_by_id and group_id not in titles:
        titles[group_id] = _get_text(groups_by_id[group_id], "Title") or ""
        group_id = _get_text(groups_by_id[group_id], "ParentID")
    return list(reversed(titles.values()))


def _get_text(record: ODataRecord, field_name: str) -> str | None:
    value = record.get(field_name)
    return None if value is None else str(value).strip() or None


def _parse_timestamp(info_record: ODataRecord, field_name: str) -> datetime:
    try:
        timestamp = datetime.fromisoformat(_get_text(info_record, field_name) or "")
    except ValueError:
        raise StroomlijnError(
            f"TableInfos has no date in {field_name}, which determines the order of releases. Download the "
            "table again."
        ) from None
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=ZoneInfo(LOCAL_TIMEZONE))

"""Cards, filters and layout as Metabase API payloads."""

import hashlib
import json
import uuid
from collections.abc import Collection, Mapping
from typing import Any

from dashboards.colours import ACCENT_COLOUR, SERIES_COLOURS
from dashboards.models import (
    GRID_COLUMN_COUNT,
    RANKED_REGION_COUNT,
    Card,
    Dashboard,
    Filter,
    Section,
    find_variables,
)

JsonObject = dict[str, Any]

# The prefix of the entity id of each managed card and of the id of each managed filter. A user's copy gets a
# new id, so the sync ignores it.
MANAGED_ID_PREFIX = "stroomlijn"
_HEIGHTS = {"number": 3, "line": 7, "bar": 7, "table": 7, "map": 10}
_FILTER_TYPES = {"text": "string/=", "number": "number/=", "date": "date/single"}


def compute_entity_id(*names: str) -> str:
    return (MANAGED_ID_PREFIX + hashlib.sha256("/".join(names).encode()).hexdigest())[:21]


def get_map_key(region_level: str) -> str:
    return f"{MANAGED_ID_PREFIX}-{region_level}"


def build_card_payload(
    dashboard: Dashboard, card: Card, title: str, database_id: int, map_levels: Collection[str]
) -> JsonObject:
    """Build the payload of `card`. A map whose region level is not in `map_levels` becomes a bar chart."""
    sql = card.query
    if card.type == "map" and card.regions not in map_levels:
        card, title = card.to_ranked_bar_card(), f"{title}, highest {RANKED_REGION_COUNT}"
        value = '"{}"'.format(card.value.replace('"', '""'))
        sql = (
            f"select * from (\n{sql}\n) as regions\n"
            f"order by {value} desc nulls last limit {RANKED_REGION_COUNT}"
        )
    display, visualization = _build_visualization(card)
    return {
        "name": title,
        "description": card.description or None,
        "display": display,
        "visualization_settings": visualization,
        "dataset_query": _build_native_query(sql, database_id, dashboard.filters),
    }


def build_choices_payload(dashboard: Dashboard, dashboard_filter: Filter, database_id: int) -> JsonObject:
    return {
        "name": f"Choices of {dashboard_filter.title} in {dashboard.title}",
        "display": "table",
        "visualization_settings": {},
        "dataset_query": _build_native_query(dashboard_filter.choices or "", database_id, []),
    }


def build_parameter_payload(dashboard_filter: Filter, choices_card_id: int | None) -> JsonObject:
    body = {
        "id": _get_filter_id(dashboard_filter),
        "type": _FILTER_TYPES[dashboard_filter.type],
        "name": dashboard_filter.title,
        "slug": dashboard_filter.name,
        "default": _get_default_value(dashboard_filter),
    }
    if choices_card_id is None:
        return body
    source = {"card_id": choices_card_id, "value_field": ["field", "choice", {"base-type": "type/Text"}]}
    return body | {"values_query_type": "list", "values_source_type": "card", "values_source_config": source}


def build_default_parameters(dashboard: Dashboard, card: Card) -> list[JsonObject]:
    """Return the parameters that a browser sends for `card` while every filter has its default value."""
    return [
        {
            "id": _get_filter_id(dashboard_filter),
            "type": _FILTER_TYPES[dashboard_filter.type],
            "target": _build_parameter_target(dashboard_filter),
            "value": _get_default_value(dashboard_filter),
        }
        for dashboard_filter in _get_card_filters(dashboard, card)
    ]


def build_dashcards(
    dashboard: Dashboard, sections: list[Section], card_ids: Mapping[str, int]
) -> list[JsonObject]:
    """Lay out `sections` as dashcards from top to bottom, without ids."""
    dashcards: list[JsonObject] = []

    def add_text(display: str, text: str) -> None:
        if text:
            visualization = {"virtual_card": {"display": display}, "text": text, "dashcard.background": False}
            position = {
                "row": compute_grid_height(dashcards),
                "col": 0,
                "size_x": GRID_COLUMN_COUNT,
                "size_y": 1,
            }
            dashcards.append(
                position
                | {"card_id": None, "visualization_settings": visualization | {MANAGED_ID_PREFIX: True}}
            )

    for section in sections:
        add_text("heading", section.title)
        add_text("text", section.description)
        for row in section.split_into_rows():
            position = {
                "row": compute_grid_height(dashcards),
                "col": 0,
                "size_y": max(_HEIGHTS[card.type] for card in row),
            }
            for card in row:
                card_id = card_ids[card.name]
                mappings = [
                    {
                        "parameter_id": _get_filter_id(dashboard_filter),
                        "card_id": card_id,
                        "target": _build_parameter_target(dashboard_filter),
                    }
                    for dashboard_filter in _get_card_filters(dashboard, card)
                ]
                content = {"card_id": card_id, "parameter_mappings": mappings, "visualization_settings": {}}
                dashcards.append(position | content | {"size_x": card.width})
                position["col"] += card.width
    add_text("text", dashboard.credit)
    return dashcards


def compute_grid_height(dashcards: list[JsonObject]) -> int:
    return max((dashcard["row"] + dashcard["size_y"] for dashcard in dashcards), default=0)


def _build_visualization(card: Card) -> tuple[str, JsonObject]:
    if card.type == "table":
        return "table", {}
    if card.type == "number":
        suffix = {"suffix": f" {card.unit}"} if card.unit else {}
        return "scalar", {
            "scalar.field": card.value,
            "column_settings": {_build_column_key(card.value): suffix},
        }
    if card.type == "map":
        return "map", {
            "map.type": "region",
            "map.region": get_map_key(card.regions),
            "map.dimension": "region_code",
            "map.metric": card.value,
            "column_settings": {_build_column_key(card.value): {"column_title": card.unit}},
        }
    colours = SERIES_COLOURS if card.series else {card.value: ACCENT_COLOUR}
    visualization = {
        "graph.dimensions": [name for name in (card.x, card.series) if name],
        "graph.metrics": [card.value],
        "graph.x_axis.title_text": card.x_title,
        "graph.x_axis.labels_enabled": bool(card.x_title),
        "graph.y_axis.title_text": card.unit,
        "graph.y_axis.auto_split": False,
        "series_settings": {name: {"color": colour} for name, colour in colours.items()},
        # A year has no thousands separator, and the Dutch clock has 24 hours.
        "column_settings": {_build_column_key(card.x): {"number_separators": ".", "time_style": "HH:mm"}},
    }
    if card.type == "line":
        return "line", visualization
    stacking = "stacked" if card.series and card.stacked else None
    return "row" if card.horizontal else "bar", visualization | {"stackable.stack_type": stacking}


def _build_native_query(sql: str, database_id: int, filters: list[Filter]) -> JsonObject:
    tags = {
        dashboard_filter.name: {
            "id": str(uuid.uuid5(uuid.NAMESPACE_OID, _get_filter_id(dashboard_filter))),
            "name": dashboard_filter.name,
            "display-name": dashboard_filter.title,
            "type": dashboard_filter.type,
            "default": str(dashboard_filter.default),
            "required": True,
        }
        for dashboard_filter in filters
        if dashboard_filter.name in find_variables(sql)
    }
    stage = {"lib/type": "mbql.stage/native", "native": sql, "template-tags": tags}
    return {"database": database_id, "lib/type": "mbql/query", "stages": [stage]}


def _get_card_filters(dashboard: Dashboard, card: Card) -> list[Filter]:
    return [
        dashboard_filter
        for dashboard_filter in dashboard.filters
        if dashboard_filter.name in find_variables(card.query)
    ]


def _get_filter_id(dashboard_filter: Filter) -> str:
    return f"{MANAGED_ID_PREFIX}-{dashboard_filter.name}"


def _get_default_value(dashboard_filter: Filter) -> Any:
    return str(dashboard_filter.default) if dashboard_filter.type == "date" else [dashboard_filter.default]


def _build_parameter_target(dashboard_filter: Filter) -> list[Any]:
    return ["variable", ["template-tag", dashboard_filter.name]]


def _build_column_key(name: str) -> str:
    return json.dumps(["name", name], separators=(",", ":"), ensure_ascii=False)

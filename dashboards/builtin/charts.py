"""Turn a card and its result into a Vega-Lite chart."""

import math
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from dashboards.colours import ACCENT_COLOUR, assign_colours
from dashboards.models import RANKED_REGION_COUNT, Card
from dashboards.queries import QueryResult

VegaLiteSpec = dict[str, Any]

_TEXT_COLOUR, _GRID_COLOUR = "#52606d", "#e8ecf0"
_CONFIG = {
    "font": "Source Sans, sans-serif",
    "background": "transparent",
    "view": {"stroke": None},
    "axis": {
        "labelColor": _TEXT_COLOUR,
        "labelFontSize": 12,
        "labelLimit": 190,
        "titleColor": _TEXT_COLOUR,
        "titleFontSize": 12,
        "titleFontWeight": 400,
        "gridColor": _GRID_COLOUR,
        "domain": False,
        "ticks": False,
        "labelPadding": 6,
    },
    "legend": {
        "labelColor": _TEXT_COLOUR,
        "labelFontSize": 12,
        "titleColor": _TEXT_COLOUR,
        "titleFontWeight": 400,
    },
}
# At Dutch latitudes a degree of longitude is this much shorter than one of latitude.
_LONGITUDE_SCALE = math.cos(math.radians(52.2))


def build_chart_spec(card: Card, result: QueryResult) -> VegaLiteSpec:
    """Build a line or bar chart. Field names are fixed, since Vega-Lite parses dots and brackets in them."""
    if card.type == "bar":
        result = result.drop_null_rows(card.value)
    series_names = [str(name) for name in result.get_column(card.series)] if card.series else []
    colours = assign_colours(series_names)
    order = {name: index for index, name in enumerate(colours)}
    points = [
        {"x": _to_json_value(x), "value": _to_json_value(value)}
        | ({"series": name, "order": order[name]} if series_names else {})
        for x, value, name in zip(
            result.get_column(card.x),
            result.get_column(card.value),
            series_names or [""] * len(result.rows),
            strict=True,
        )
    ]
    x_channel, x_tooltip = _build_x_channel(card, result.get_column(card.x))
    value_channel = {"field": "value", "type": "quantitative", "title": card.unit, "axis": {"tickCount": 5}}
    numeric_values = [point["value"] for point in points if isinstance(point["value"], int | float)]
    # One small negative value would add a whole step to a rounded axis.
    value_channel["scale"] = {"nice": min(numeric_values, default=0) >= 0}
    encoding: VegaLiteSpec = (
        {"y": x_channel, "x": value_channel} if card.horizontal else {"x": x_channel, "y": value_channel}
    )
    encoding["tooltip"] = [
        x_tooltip,
        {"field": "value", "type": "quantitative", "title": card.unit, "format": ","},
    ]
    if series_names:
        encoding["color"] = {
            "field": "series",
            "scale": {"domain": list(colours), "range": list(colours.values())},
            "legend": {"orient": "top", "title": None, "columns": card.width // 2 + 1, "symbolOpacity": 1},
        }
        encoding["tooltip"].insert(0, {"field": "series", "title": "Series"})
    if series_names and card.type == "bar" and card.stacked:
        encoding["order"] = {"field": "order"}
    elif series_names and card.type == "bar":
        encoding["yOffset" if card.horizontal else "xOffset"] = {"field": "series", "sort": list(colours)}
    mark: VegaLiteSpec = {"type": card.type, "color": ACCENT_COLOUR}
    if card.type == "line":
        # Without points, a series of one value would be invisible.
        mark |= {
            "strokeWidth": 2.2,
            "point": {"size": 30 if len(numeric_values) < 12 else 0, "color": ACCENT_COLOUR},
        }
    elif x_channel["type"] == "temporal" and "timeUnit" not in x_channel:
        mark["size"] = {"expr": f"max(1, 0.8 * width / {len({point['x'] for point in points})})"}
    elif "timeUnit" in x_channel and "xOffset" not in encoding:
        mark["width"] = {"band": 0.85}
    return _wrap_layer({"data": {"values": points}, "mark": mark, "encoding": encoding})


def build_map_spec(card: Card, result: QueryResult, boundaries: Mapping[str, Any]) -> VegaLiteSpec:
    """Build a choropleth map or, if `boundaries` is empty, a bar chart of the highest regions."""
    if not boundaries:
        index = result.columns.index(card.value)
        ranked = sorted(result.drop_null_rows(card.value).rows, key=lambda row: -row[index])
        return build_chart_spec(
            card.to_ranked_bar_card(), QueryResult(result.columns, ranked[:RANKED_REGION_COUNT])
        )
    features = [
        {
            "type": "Feature",
            "geometry": _scale_longitudes(boundaries[code]),
            "name": name,
            "value": _to_json_value(value),
        }
        for code, name, value in zip(
            *map(result.get_column, ("region_code", card.x, card.value)), strict=True
        )
        if code in boundaries
    ]
    return _wrap_layer(
        {
            "data": {"values": features},
            # Unlike a spherical projection, this one accepts either winding order of a ring.
            "projection": {"type": "identity", "reflectY": True},
            "mark": {"type": "geoshape", "stroke": "white", "strokeWidth": 0.4, "invalid": "show"},
            "encoding": {
                "color": {
                    "condition": {"test": "datum.value === null", "value": _GRID_COLOUR},
                    "field": "value",
                    "type": "quantitative",
                    "title": card.unit,
                    "scale": {"range": ["#d9ecf2", "#4fa3c4", "#12344d"], "interpolate": "lab"},
                },
                "tooltip": [
                    {"field": "name", "title": card.regions.capitalize()},
                    {"field": "value", "type": "quantitative", "title": card.unit, "format": ","},
                ],
            },
        }
    )


def _wrap_layer(layer: VegaLiteSpec) -> VegaLiteSpec:
    # Inside a layer the data stays JSON; Streamlit would turn top-level data into a table.
    return {"layer": [layer], "config": _CONFIG, "autosize": {"type": "fit", "contains": "padding"}}


def _build_x_channel(card: Card, values: list[Any]) -> tuple[VegaLiteSpec, VegaLiteSpec]:
    """Return the encoding channel and the tooltip entry for the x `values`."""
    non_null_values = [value for value in values if value is not None]
    x_tooltip: VegaLiteSpec = {"field": "x", "title": card.x_title or "Name"}
    channel: VegaLiteSpec = {"field": "x", "title": card.x_title or None, "axis": {"grid": False}}
    if non_null_values and isinstance(non_null_values[0], date):
        # Local times are encoded and displayed as UTC, so the browser's time zone cannot shift them.
        axis_format, tooltip_format, time_unit = _choose_time_formats(non_null_values)
        x_tooltip |= {
            "type": "temporal",
            "format": tooltip_format,
            "timeUnit": "utcyearmonthdatehoursminutes",
        }
        channel |= {"type": "temporal", "scale": {"type": "utc"}}
        channel["axis"] |= {"format": axis_format, "tickCount": 3 + card.width // 3}
        if card.type == "bar" and time_unit:
            channel |= {"timeUnit": time_unit, "bandPosition": 0}
            channel["axis"]["tickMinStep"] = 86_400_000
    elif non_null_values and card.type == "line" and not isinstance(non_null_values[0], str):
        channel |= {"type": "quantitative", "scale": {"zero": False, "nice": False}}
        channel["axis"] |= {"format": "~f", "tickMinStep": 1 if isinstance(non_null_values[0], int) else 0}
    else:
        channel |= {"type": "ordinal", "sort": list(dict.fromkeys(map(_to_json_value, non_null_values)))}
        channel["axis"] |= {"labelAngle": 0, "labelOverlap": not card.horizontal, "labelSeparation": 8}
    return channel, x_tooltip


def _choose_time_formats(timestamps: list[date]) -> tuple[str, str, str]:
    """Return the axis format, the tooltip format and the Vega-Lite time unit of one bar."""
    if isinstance(timestamps[0], datetime):
        is_short = max(timestamps) - min(timestamps) <= timedelta(days=1)
        return "%H:%M" if is_short else "%-d %b %H:%M", "%-d %b %H:%M", ""
    if all(timestamp.day == 1 for timestamp in timestamps):
        return "%b %Y", "%B %Y", "utcyearmonth"
    return "%-d %b", "%-d %b %Y", "utcyearmonthdate"


def _to_json_value(value: Any) -> Any:
    if isinstance(value, date):
        timestamp = value if isinstance(value, datetime) else datetime.combine(value, time.min)
        return timestamp.replace(tzinfo=UTC).timestamp() * 1000
    if isinstance(value, Decimal | float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def _scale_longitudes(geometry: VegaLiteSpec) -> VegaLiteSpec:
    def scale_coordinates(coordinates: list[Any]) -> list[Any]:
        if coordinates and not isinstance(coordinates[0], list):
            return [round(coordinates[0] * _LONGITUDE_SCALE, 4), coordinates[1]]
        return [scale_coordinates(child) for child in coordinates]

    return {"type": geometry["type"], "coordinates": scale_coordinates(geometry["coordinates"])}

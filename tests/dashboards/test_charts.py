import altair
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboards.builtin.charts import build_chart_spec, build_map_spec
from dashboards.colours import SERIES_COLOURS, assign_colours
from dashboards.models import Card
from dashboards.queries import QueryResult

REGIONS = QueryResult(
    ["region_code", "name", "value"],
    [(f"GM{index:04}", f"Town {index}", index or None) for index in range(40)],
)


def build_card(card_type, **fields):
    return Card.model_construct(name="c", title="C", type=card_type, query="", x="name", unit="kWh", **fields)


def test_a_map_without_boundaries_is_the_highest_regions_as_bars():
    [layer] = build_map_spec(build_card("map"), REGIONS, {})["layer"]

    assert layer["mark"]["type"] == "bar"
    assert layer["encoding"]["y"]["sort"] == [f"Town {index}" for index in range(39, 24, -1)]


@pytest.mark.parametrize("card_type", ["line", "bar"])
def test_a_chart_is_valid_vega_lite_with_its_unit_on_the_axis(card_type):
    spec = build_chart_spec(build_card(card_type, series="region_code"), REGIONS)

    altair.LayerChart.from_dict(spec)
    assert spec["layer"][0]["encoding"]["y"]["title"] == "kWh"


@given(st.lists(st.sampled_from(["Coal", "Natural gas", "Solar", "Fed in"]) | st.text(), max_size=6))
def test_a_carrier_colour_is_independent_of_the_other_series(series):
    colours = assign_colours(series)

    assert set(colours) == set(series)
    assert all(colours[name] == SERIES_COLOURS[name] for name in series if name in SERIES_COLOURS)
    fallback_colours = [colour for name, colour in colours.items() if name not in SERIES_COLOURS]
    assert all(list(colours.values()).count(colour) == 1 for colour in fallback_colours)

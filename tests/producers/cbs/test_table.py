import json
import shutil
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from producers.cbs.boundaries import parse_boundaries
from producers.cbs.directory_source import DirectorySource
from producers.cbs.messages import ReplayEncoder, ReplayOptions, split_by_period
from producers.cbs.metadata import parse_dimensions, parse_measures, parse_table_info
from producers.cbs.table import fetch_table, fetch_table_info
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events import cbs_messages
from stroomlijn.events.encoding import MAX_MESSAGE_BYTES
from tests.support.statline import read_resources, write_resources, write_table, write_yearly_table

PERIOD_DIMENSION = {"Periods": "TimeDimension"}


def load_table(directory, table_id="12345ENG"):
    return fetch_table(DirectorySource(directory), fetch_table_info(DirectorySource(directory), table_id))


def test_real_metadata_gives_topic_paths_groups_and_statuses(test_data_directory, tmp_path):
    resources = read_resources(test_data_directory / "cbs/shapes/metadata")
    row = {entry["Key"]: 1 for entry in resources["DataProperties"] if entry["Key"]}
    row |= {"SectorBranchesSIC2008": "301000 ", "Periods": "2024JJ00"}
    write_resources(tmp_path / "85919eng", resources | {"TypedDataSet": [row]})

    table = load_table(tmp_path, "85919eng")

    assert table.release.table_id == "85919ENG"
    assert table.release.modified_at == datetime(2025, 6, 24, 4, 30, tzinfo=UTC)
    assert [dimension.kind for dimension in table.release.dimensions] == ["category", "period"]
    wages = table.measures[1]
    assert len(table.measures) == 36
    assert (wages.key, wages.unit) == ("WagesAndSalaries_2", "million euros")
    assert wages.topic_path == ["Compensation of employees", "Amount"]
    assert [table.codes_by_dimension["Periods"][index].status for index in (0, -1)] == [
        "Definitief",
        "Voorlopig",
    ]
    total_code, agriculture_code = table.codes_by_dimension["SectorBranchesSIC2008"][:2]
    assert (total_code.group_path, agriculture_code.code) == (["Total", "Total"], "301000")


def test_a_saved_response_of_text_measures_loads(test_data_directory, tmp_path):
    response = test_data_directory / "cbs/shapes/wire-response.json"
    write_table(
        tmp_path, "84489NED", json.loads(response.read_bytes())["value"], {"Woonplaatsen": "GeoDetail"}
    )
    shutil.copy(response, tmp_path / "84489NED/TypedDataSet.json")
    table = load_table(tmp_path, "84489NED")
    assert table.cell_count == 2500 * 7
    assert all(measure.is_text for measure in table.measures)


def test_an_untyped_download_with_a_byte_order_mark_is_the_same_release(tmp_path):
    def build_rows(*cells):
        return [{"Periods": f"200{index}JJ00", "Count_1": cell} for index, cell in enumerate(cells)]

    write_table(tmp_path / "typed", "12345ENG", build_rows(1.5, None, 0, -3), PERIOD_DIMENSION)
    write_table(
        tmp_path / "text",
        "12345ENG",
        build_rows("     1.5", "       .", "       0", "      -3"),
        PERIOD_DIMENSION,
    )
    typed_path = tmp_path / "text/12345ENG/TypedDataSet.json"
    typed_path.with_stem("UntypedDataSet").write_text(typed_path.read_text(), encoding="utf-8-sig")
    typed_path.unlink()
    assert load_table(tmp_path / "text").rows["Count_1"].to_list() == [1.5, None, 0, -3]
    assert load_table(tmp_path / "text").release == load_table(tmp_path / "typed").release


def test_irregular_properties_are_parsed():
    properties = [
        {"odata.type": "Cbs.OData.Dimension", "Key": "Perioden"},
        {"Type": "TopicGroup", "ID": 1, "ParentID": 2, "Key": None, "Title": "inner"},
        {"Type": "TopicGroup", "ID": 2, "ParentID": 1, "Key": "Outer", "Title": "outer"},
        {"Type": "Topic", "Key": "Total_10", "ParentID": 99},
        {"Type": "Topic", "Key": "Total_9", "ParentID": 1},
    ]
    assert parse_dimensions(properties) == [cbs_messages.Dimension("Perioden", "period")]
    paths = [(measure.key, measure.topic_path) for measure in parse_measures(properties)]
    assert paths == [("Total_9", ["outer", "inner"]), ("Total_10", [])]


def test_a_default_table_id_is_normalised_to_its_canonical_case():
    assert parse_table_info("83140eng", [{"Modified": "2026-01-01"}]).table_id == "83140ENG"


@pytest.mark.parametrize(
    ("resource_name", "content", "expected_message"),
    [
        ("TypedDataSet", "[]", "no rows"),
        ("TypedDataSet", "", "truncated or corrupt"),
        ("TypedDataSet", '[{"Periods": "2000JJ00", "Count_1": 1}, {"Per', "truncated or corrupt"),
        ("TypedDataSet", '{"value": [], "odata.nextLink": "next"}', "one page of several"),
        ("TypedDataSet", '[{"Periods": "1", "Count_1": 1}, {"Periods": "1 "}]', "more than one row for 1"),
        ("TypedDataSet", '[{"Count_1": 1}]', "no code in the column Periods"),
        ("TypedDataSet", '[{"Periods": "1", "Other_2": 1}]', "Other_2"),
        ("TypedDataSet", '[{"Periods": "1", "Count_1": 1}, {"Periods": "2", "Count_1": "1,5"}]', "'1,5'"),
        ("TableInfos", "[{}]", "no date in Modified"),
        ("DataProperties", '[{"Type": "Dimension", "Key": "../x"}]', "dimension named"),
        ("DataProperties", '[{"Type": "Topic", "Key": "Count_1", "ParentID": []}]', "Periods"),
        ("Periods", None, "Periods.json is missing"),
    ],
)
def test_a_corrupt_table_is_rejected_with_the_reason(tmp_path, resource_name, content, expected_message):
    write_yearly_table(tmp_path)
    path = tmp_path / f"12345ENG/{resource_name}.json"
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(StroomlijnError, match=expected_message):
        load_table(tmp_path)


def test_long_texts_are_split_into_numbered_messages_within_the_size_limit(tmp_path):
    rows = [{"Periods": f"{2000 + index}JJ00", "Note_1": "x" * 100_000} for index in range(25)]
    write_table(tmp_path, "12345ENG", rows, PERIOD_DIMENSION)
    table = load_table(tmp_path)
    encoder = ReplayEncoder(table)
    encoded_messages = [
        *encoder.encode_start_and_metadata(),
        *encoder.encode_rows(table.rows),
        encoder.encode_end(),
    ]
    parts = [json.loads(message) for message in encoded_messages[1:]]
    assert max(map(len, encoded_messages)) <= MAX_MESSAGE_BYTES
    assert [part["part"] for part in parts] == list(range(1, len(encoded_messages)))
    periods = [code for part in parts if part["type"] == "rows" for code in part["columns"]["Periods"]]
    assert periods == [row["Periods"] for row in rows]


@given(years=st.lists(st.integers(1990, 2010), min_size=1, unique=True), extra_year_count=st.integers(0, 20))
def test_a_year_range_selects_its_periods_in_order_and_retains_the_other_rows(
    tmp_path_factory, years, extra_year_count
):
    directory = tmp_path_factory.mktemp("table")
    write_table(
        directory,
        "12345ENG",
        [{"Periods": f"{year}JJ00", "Year_1": year} for year in years],
        PERIOD_DIMENSION,
    )
    year_range = range(years[0], years[0] + extra_year_count + 1)
    period_frames, remaining_rows = split_by_period(
        load_table(directory), ReplayOptions(1, (year_range[0], year_range[-1]))
    )
    assert [period["Year_1"].item() for period in period_frames] == sorted(set(years) & set(year_range))
    assert set(remaining_rows["Year_1"]) == set(years) - set(year_range)


def build_feature_collection(point, **properties):
    feature = {"geometry": {"type": "Polygon", "coordinates": [[point] * 4]}, "properties": properties}
    return json.dumps({"features": [feature]}).encode()


def test_a_region_code_is_detected_in_any_property():
    [boundary] = parse_boundaries(
        build_feature_collection([4.9, 52.4], PV_CODE="PV27", GM_CODE="GM0363", GM_NAAM="Amsterdam")
    )
    assert (boundary.region_code, boundary.region_name) == ("GM0363", "Amsterdam")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (build_feature_collection([121_000, 487_000], statcode="GM0363"), "longitude and latitude"),
        (
            build_feature_collection([4.9, 52.4], gemeentecode="GM0363", wijkcode="WK036300"),
            "no feature has a code",
        ),
        (b"<html>", "not a GeoJSON"),
    ],
)
def test_invalid_boundaries_are_rejected_with_the_reason(content, expected_message):
    with pytest.raises(StroomlijnError, match=expected_message):
        parse_boundaries(content)

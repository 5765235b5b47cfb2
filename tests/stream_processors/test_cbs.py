"""Ingestion of handwritten CBS messages into a real PostgreSQL database."""

import json
from contextlib import closing
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_processors.processors.cbs import ingest_messages
from warehouse.db.connection import fetch_value, open_connection


@pytest.fixture(scope="module")
def connection(warehouse):
    with closing(open_connection(warehouse.settings)) as connection:
        yield connection


@pytest.fixture
def cursor(connection):
    yield connection.cursor()
    connection.rollback()


def build_replay(replay_id, value=1.5, text="a", day="2026-01-01", **release):
    release = {
        "table_id": "12345NED",
        "modified_at": f"{day}T00:00:00Z",
        "metadata_modified_at": f"{day}T00:00:00Z",
        "dimensions": [{"key": "RegioS", "kind": "region"}, {"key": "Perioden", "kind": "period"}],
        "row_count": 2,
        "measure_count": 2,
        "digest": f"digest {value}",
    } | release
    first_columns = {
        "RegioS": ["GM0363    "],
        "Perioden": ["2024JJ00"],
        "Naam_1": [text],
        "Aantal_2": [value],
    }
    parts = [
        {"type": "measures", "measures": [{"key": "Naam_1", "is_text": True}, {"key": "Aantal_2"}]},
        {"type": "codes", "dimension_key": "RegioS", "codes": [{"code": "GM0363  ", "title": "Amsterdam"}]},
        {"type": "rows", "columns": first_columns},
        {"type": "rows", "columns": first_columns | {"Perioden": ["2025JJ00"], "Aantal_2": [None]}},
        {"type": "end"},
    ]
    numbered_parts = [part | {"replay_id": replay_id, "part": number} for number, part in enumerate(parts, 1)]
    return [{"type": "start", "replay_id": replay_id, "release": release}, *numbered_parts]


def ingest_payloads(cursor, messages):
    return ingest_messages(
        cursor,
        [message if isinstance(message, bytes) else json.dumps(message).encode() for message in messages],
    )


def fetch_latest_release(cursor):
    cursor.execute(
        """select period_code, cbs_rows.dimensions, numbers[2], texts ->> 'Naam_1'
        from raw.cbs_rows join raw.cbs_whole_releases using (release_id) where recency = 1 order by 1"""
    )
    return cursor.fetchall()


def test_release_is_visible_only_when_complete_with_trimmed_codes_and_nulls(cursor):
    *leading_messages, end = build_replay("a")
    assert ingest_payloads(cursor, leading_messages) == []
    assert fetch_latest_release(cursor) == []
    assert fetch_value(cursor, "select state from live.cbs_replay") == "running"
    ingest_payloads(cursor, [end])
    region = {"RegioS": "GM0363"}
    assert fetch_latest_release(cursor) == [
        ("2024JJ00", region, Decimal("1.5"), "a"),
        ("2025JJ00", region, None, "a"),
    ]


@given(
    value=st.floats(allow_nan=False, allow_infinity=False),
    text=st.text(st.characters(codec="utf-8", exclude_characters="\0")),
)
@settings(max_examples=40)
def test_any_number_and_text_round_trip(connection, value, text):
    connection.rollback()
    assert ingest_payloads(connection.cursor(), build_replay("a", value, text)) == []
    assert fetch_latest_release(connection.cursor())[0][2:] == (Decimal(repr(value)), text)
    connection.rollback()


@given(replay_order=st.permutations("abcde" * 6))
@settings(max_examples=15)
def test_latest_complete_release_is_current_for_any_interleaving_of_replays(connection, replay_order):
    connection.rollback()
    cursor = connection.cursor()
    replays = {
        "a": iter(build_replay("a", 1, day="2025-01-01")),
        "b": iter(build_replay("b", 2)),
        "c": iter(build_replay("c", 2)),
        "d": iter(build_replay("d", 3, day="2027-01-01", is_stand_in=True)),
        "e": iter([*build_replay("e", 4, day="2027-01-01")[:-1], build_replay("e")[1]]),
    }
    assert (
        ingest_payloads(
            cursor, [message for replay_id in replay_order for message in [next(replays[replay_id])] * 2]
        )
        == []
    )
    assert [row[2] for row in fetch_latest_release(cursor)] == [2, None]
    assert fetch_value(cursor, "select count(*) from raw.cbs_whole_releases") == 3
    assert fetch_value(cursor, "select count(*) from raw.cbs_rows") == 8
    connection.rollback()


def test_last_ingested_release_is_current_when_modification_dates_are_equal(cursor):
    ingest_payloads(cursor, build_replay("a", 1) + build_replay("b", 2))
    assert fetch_latest_release(cursor)[0][2] == 2
    ingest_payloads(cursor, build_replay("c", 1))
    assert fetch_latest_release(cursor)[0][2] == 1


def build_selection_replay(replay_id, day, years):
    """Return a replay whose code list has the years 2021 to 2024, with rows for `years`."""
    dimensions = [{"key": "Perioden", "kind": "period"}]
    start = build_replay(
        replay_id, replay_id, day=day, dimensions=dimensions, row_count=len(years), measure_count=1
    )[0]
    codes = [{"code": f"{year}JJ00"} for year in range(2021, 2025)]
    parts = [
        {"type": "measures", "measures": [{"key": "Aantal_1"}]},
        {"type": "codes", "dimension_key": "Perioden", "codes": codes},
        {"type": "rows", "columns": {"Perioden": [f"{year}JJ00" for year in years], "Aantal_1": list(years)}},
        {"type": "end"},
    ]
    return [start, *(part | {"replay_id": replay_id, "part": number} for number, part in enumerate(parts, 1))]


@given(
    releases=st.lists(
        st.tuples(
            st.sampled_from(["2025-01-01", "2026-01-01"]), st.sets(st.integers(2021, 2024), min_size=1)
        ),
        min_size=2,
        max_size=4,
    )
)
@settings(max_examples=30)
def test_a_release_is_a_selection_of_those_whose_rows_are_a_proper_superset(connection, releases):
    connection.rollback()
    cursor = connection.cursor()
    for index, (day, years) in enumerate(releases):
        assert ingest_payloads(cursor, build_selection_replay(str(index), day, years)) == []
    cursor.execute(
        """select subset.replay_id::integer, source.replay_id::integer from raw.cbs_selections
        join raw.cbs_replays as subset using (release_id)
        join raw.cbs_replays as source on source.release_id = source_release_id"""
    )
    assert set(cursor.fetchall()) == {
        (index, source_index)
        for index, (_, years) in enumerate(releases)
        for source_index, (_, source_years) in enumerate(releases)
        if years < source_years
    }
    connection.rollback()


def build_rows_message(**columns):
    part = build_replay("a")[3]
    return part | {"columns": part["columns"] | columns}


def test_invalid_messages_are_rejected_without_affecting_valid_ones(cursor):
    invalid_messages = [
        b"",
        b"\xff\x00",
        b"[" * 100_000,
        b'{"type": "check", "table_id": "12345NED", "checked_at": "2027-01-01T00:00:00Z", "note": %b}'
        % (b"[" * 2000 + b"]" * 2000),
        b'{"type": "\\u0000"}',
        b'{"type": "end", "replay_id": "\xff", "part": 1}',
        {"type": "end", "replay_id": "nul\0", "part": 1},
        {"type": "end", "replay_id": "never started", "part": 1},
        {"type": "end", "replay_id": "a", "part": 3},
        {"type": "check", "table_id": "12345NED", "checked_at": "yesterday"},
        {"type": "boundaries", "all_codes": [], "boundaries": [{"region_code": "NL01"}]},
        build_replay("huge", row_count=10**30)[0],
        build_replay("far")[0] | {"years": [0, 10**30]},
        build_replay("a")[2] | {"part": 3},
        build_rows_message(Aantal_2=["many"]),
        build_rows_message(Aantal_2=[1, 2]),
        build_rows_message(Naam_1=[1]),
        build_rows_message(Naam_1=["\0"]),
        build_rows_message(RegioS=[None]),
        build_rows_message(Extra_3=[1]),
    ]
    valid_messages = build_replay("a")
    rejections = ingest_payloads(cursor, valid_messages[:3] + invalid_messages + valid_messages[3:])
    assert [rejection.message_index for rejection in rejections] == list(range(3, 3 + len(invalid_messages)))
    assert not any("\0" in rejection.reason for rejection in rejections)
    assert len(fetch_latest_release(cursor)) == 2


def test_replay_with_missing_part_or_duplicate_row_creates_no_release(cursor):
    incomplete_replay, duplicate_row_replay = build_replay("a"), build_replay("b")
    duplicate_row_replay[4]["columns"] = duplicate_row_replay[3]["columns"]
    reasons = [
        rejection.reason
        for rejection in ingest_payloads(
            cursor, incomplete_replay[:3] + incomplete_replay[4:] + duplicate_row_replay
        )
    ]
    assert "part 3 of its replay is missing" in reasons[0]
    assert "more than one row for 2024JJ00" in reasons[-1]
    assert fetch_latest_release(cursor) == []


def test_abandoned_replay_is_reported_as_interrupted_and_deleted(cursor):
    ingest_payloads(cursor, build_replay("whole") + build_replay("abandoned", 2)[:-1])
    cursor.execute("update raw.cbs_replays set updated_at = updated_at - interval '2 days'")
    assert fetch_value(cursor, "select state from live.cbs_replay") == "interrupted"
    ingest_payloads(cursor, build_replay("next")[:1])
    assert fetch_value(cursor, "select count(*) from raw.cbs_rows") == len(fetch_latest_release(cursor)) == 2


def test_new_boundaries_replace_those_of_the_same_region_level(cursor):
    def build_boundaries_message(*codes):
        regions = [{"region_code": code, "region_name": None, "geometry": {}} for code in codes]
        return {"type": "boundaries", "boundaries": regions, "all_codes": codes}

    ingest_payloads(
        cursor,
        [
            build_boundaries_message("PV27"),
            build_boundaries_message("GM0363", "GM0457"),
            build_boundaries_message("GM0363"),
        ],
    )
    cursor.execute("select region_code, region_level from live.region_boundaries order by 1")
    assert cursor.fetchall() == [("GM0363", "municipality"), ("PV27", "province")]

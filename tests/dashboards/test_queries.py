import csv
import io
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboards.loader import load_dashboards
from dashboards.queries import CardError, QueryResult, QueryRunner
from warehouse.db.connection import open_connection


@pytest.fixture(scope="module")
def query_runner(warehouse):
    with closing(open_connection(warehouse.settings, "dashboard")) as connection:
        yield QueryRunner(connection)


@pytest.fixture
def run_live_card(warehouse, query_runner):
    """A function that runs a card of the Live dashboard. The live tables are emptied after the test."""
    cards = {
        card.name: card
        for _, card in load_dashboards(warehouse.instance_directory).dashboards[0].get_section_card_pairs()
    }
    yield lambda name: query_runner.run_card_query(cards[name], {})
    warehouse.fetch_rows("truncate live.partition_power, live.area_minute, live.area_quarter_hour")


def test_before_any_batch_every_card_has_rows_or_an_empty_state_text(warehouse, query_runner):
    for dashboard in load_dashboards(warehouse.instance_directory).dashboards:
        for section, card in dashboard.get_section_card_pairs():
            result = query_runner.run_card_query(card, dashboard.default_filter_values)
            assert result.rows or card.empty or section.empty, card.name


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.just("'); select 1; -- %s $1"))
def test_a_filters_text_stays_text(query_runner, text):
    assert query_runner.run_query("select {{word}}, '%', {{word}}", {"word": text}).rows == [
        (text, "%", text)
    ]


def test_filters_keep_their_types(query_runner):
    values = {"day": date(2024, 2, 28), "count": 2, "part": 0.5}
    result = query_runner.run_query("select {{day}} + 2, {{count}} * {{part}}", values)
    assert result.rows == [(date(2024, 3, 1), Decimal(1))]


def test_timestamps_are_converted_to_local_time(query_runner):
    [row] = query_runner.run_query(
        "select timestamptz '2025-07-01 21:30Z', timestamptz '2025-01-01 23:30Z'"
    ).rows
    assert [datetime.isoformat(timestamp) for timestamp in row] == [
        "2025-07-01T23:30:00",
        "2025-01-02T00:30:00",
    ]


def test_a_result_at_the_row_limit_is_rejected(query_runner):
    assert len(query_runner.run_query("select generate_series(1, 1999)").rows) == 1999
    with pytest.raises(CardError, match="2,000 rows or more"):
        query_runner.run_query("select generate_series(1, 1e12)")


def test_a_card_cannot_write_and_its_failure_does_not_affect_the_next_query(query_runner):
    with pytest.raises(CardError, match="permission denied"):
        query_runner.run_query("select nextval('raw.load_ids')")
    assert (
        query_runner.run_query("select * from marts.not_yet").missing_relation_error
        == 'relation "marts.not_yet" does not exist'
    )
    assert query_runner.run_query("select 1 -- a closing comment").rows == [(1,)]


def test_a_download_holds_no_formula():
    text = QueryResult(
        ["=name", "kWh"], [("=1+1", -5), ("@x", Decimal("1.50")), ("Den Haag, west", None)]
    ).to_csv()
    assert list(csv.reader(io.StringIO(text))) == [
        ["'=name", "kWh"],
        ["'=1+1", "-5"],
        ["'@x", "1.50"],
        ["Den Haag, west", ""],
    ]


def test_live_cards_turn_energy_into_power(warehouse, run_live_card):
    warehouse.fetch_rows(
        """
        insert into live.partition_power values
            (0, now(), now(), '{GM0363,GM0599}', '{1500,250}', '{0,750}', '{2,1}'),
            (1, now(), now(), '{GM0363}', '{500}', '{100}', '{1}');
        insert into live.area_minute
        select date_trunc('minute', now()) - interval '5 minutes', 10, 5, null, code
        from unnest('{GM0363,GM0599}'::text[]) as code;
        insert into live.area_quarter_hour
        select ((now() at time zone 'Europe/Amsterdam')::date - 7 + time '12:00')
            at time zone 'Europe/Amsterdam',
            250, 0, null, 1, code
        from unnest('{GM0363,GM0599}'::text[]) as code
        """
    )

    current_rows = [run_live_card(name).rows for name in ("power_taken", "power_fed_in", "meters_reporting")]
    assert current_rows == [[(Decimal("2.25"),)], [(Decimal("0.85"),)], [(4,)]]
    assert run_live_card("top_municipalities").rows[0] == ("GM0363", 2, Decimal("0.1"), 3)
    # 20 Wh in a minute is 1.2 kW; 500 Wh in a quarter-hour is 2 kW.
    assert {row[1:] for row in run_live_card("last_hour").rows} == {
        ("Taken", Decimal("1.2")),
        ("Fed in", Decimal("0.6")),
    }
    assert [(f"{starts_at:%H:%M}", *rest) for starts_at, *rest in run_live_card("today").rows] == [
        ("12:00", "Last week", 2)
    ]

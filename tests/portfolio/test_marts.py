"""Peaks, the comparison with CBS, and the end of net metering."""

from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from dashboards.loader import load_dashboards
from dashboards.queries import QueryRunner
from tests.support.raw import insert_raw_events
from warehouse.db.connection import open_connection

CUSTOM_PRICES = {"STROOMLIJN_ELECTRICITY_EUR_PER_KWH": "0.30", "STROOMLIJN_FEED_IN_EUR_PER_KWH": "0.05"}
NOON = datetime(2025, 6, 10, 10, tzinfo=UTC)
QUARTER = timedelta(minutes=15)


def build_usage(meter_id, first_date, end_date, **amounts):
    """Return a usage event from midnight on `first_date` to midnight on `end_date`, in Dutch winter time."""
    starts_at, ends_at = (
        datetime.fromisoformat(f"{day}T00:00+01:00").astimezone(UTC) for day in (first_date, end_date)
    )
    return {"meter_id": meter_id, "starts_at": starts_at, "ends_at": ends_at, **amounts}


def build_quarter_hour(meter_id, index, import_wh, export_wh):
    starts_at = NOON + index * QUARTER
    amounts = {"import_t1_wh": import_wh, "export_t1_wh": export_wh}
    return {"meter_id": meter_id, "starts_at": starts_at, "ends_at": starts_at + QUARTER, **amounts}


def build_registration(meter_id, municipality_code, dwelling_type=None, **extra_fields):
    return {
        "meter_id": meter_id,
        "municipality_code": municipality_code,
        "dwelling_type": dwelling_type,
        **extra_fields,
    }


@pytest.fixture(scope="module")
def portfolio(warehouse):
    usage = [
        build_usage("solar", "2024-01-01", "2025-01-01", import_t1_wh=3_000_000, export_t1_wh=4_000_000),
        build_usage("plain", "2024-01-01", "2025-01-01", import_t1_wh=2_000_000, gas_dm3=700_000),
        build_usage("newcomer", "2024-01-08", "2024-01-15", import_t1_wh=900_000),
        build_usage("factory", "2024-01-01", "2024-01-08", import_t1_wh=9_000_000),
        build_usage("week", "2024-01-08", "2024-01-15", import_t1_wh=70_000, gas_dm3=35_000),
        # Only what follows 10 February 2024 is of its last year.
        build_usage("long", "2024-01-20", "2024-02-11", import_t1_wh=500_000, export_t1_wh=500_000),
        build_usage("long", "2024-02-11", "2025-02-11", import_t1_wh=2_500_000, export_t1_wh=1_000_000),
        *(
            build_quarter_hour("a", index, *flows)
            for index, flows in enumerate([(500, 0), (100, 0), (0, 900), (0, 400)])
        ),
        *(
            build_quarter_hour("b", index, import_wh, 0)
            for index, import_wh in enumerate([100, 500, 200, 300])
        ),
        build_usage("spring", "2024-02-01", "2024-04-30", import_t1_wh=600_000, export_t1_wh=200_000),
        build_quarter_hour("reporting", 0, 100, 0),
    ]
    # In the quarter-hour from NOON: 300 Wh measured, 9,600 / 96 = 100 interpolated, and 100 reported.
    # In the next one: 600 Wh of export measured, against 100 Wh of import interpolated.
    readings = [
        {
            "meter_id": meter_id,
            "read_at": NOON + index * QUARTER,
            "import_t1_wh": import_wh,
            "export_t1_wh": export_wh,
        }
        for meter_id, index, import_wh, export_wh in [
            ("measuring", 0, 1000, 1000),
            ("measuring", 1, 1300, 1000),
            ("measuring", 2, 1300, 1600),
            ("daily", -48, 1000, 1000),
            ("daily", 48, 10_600, 1000),
        ]
    ]
    registrations = [
        build_registration("spring", "GM0363", capacity_kw=400.0),
        *(
            build_registration(meter_id, "GM0034", capacity_kw=400.0)
            for meter_id in ("measuring", "daily", "reporting")
        ),
        build_registration("solar", "GM0363", "Appartement"),
        build_registration("plain", "GM0363", "apartment"),
        build_registration("newcomer", "GM0363", "apartment"),
        build_registration("factory", "GM0363", capacity_kw=400.0),
        build_registration("week", "GM0363", "Tussenwoning"),
        build_registration("a", "GM0014"),
        build_registration("b", "GM0014"),
    ]
    insert_raw_events(warehouse, readings, usage=usage, registrations=registrations)
    warehouse.run_command("batch", **CUSTOM_PRICES)
    return warehouse


@pytest.fixture
def discard_changes(portfolio):
    """Run the test on a copy of the database."""
    with portfolio.use_database_copy():
        yield
        portfolio.run_command("down", "--only", "stream")


def fetch_peaks(portfolio):
    columns = (
        "peak_import_kw, peak_import_at, peak_feed_back_kw, peak_feed_back_at, feed_back_hours, feed_back_wh"
    )
    return portfolio.fetch_rows(
        f"select {columns} from marts.mart_area_peak where municipality_code = 'GM0014'"
    )


def fetch_comparison(portfolio, columns):
    order = "order by dwelling_type, fuel"
    return portfolio.fetch_rows(
        f"select dwelling_type, fuel, {columns} from marts.mart_cbs_comparison {order}"
    )


def fetch_costs(portfolio, meter_id):
    columns = "first_date, is_full_year, cost_with_netting_eur, cost_without_netting_eur, extra_cost_eur"
    [row] = portfolio.fetch_rows(
        f"select {columns} from marts.mart_net_metering where meter_id = %s", [meter_id]
    )
    return row


def test_an_areas_peak_is_of_its_meters_together(portfolio):
    assert fetch_peaks(portfolio) == [
        (Decimal("2.4"), NOON, Decimal("2.8"), NOON + 2 * QUARTER, 0.5, 700 + 100)
    ]
    times = "select earliest_feed_back_time, latest_feed_back_time from marts.mart_area_peak"
    assert portfolio.fetch_rows(f"{times} where municipality_code = 'GM0014'") == [
        (time(12, 30), time(12, 45))
    ]


def test_whole_years_are_compared_as_they_are_and_a_winter_week_by_its_season(portfolio):
    assert fetch_comparison(portfolio, "homes, is_estimate, our_average, cbs_average") == [
        ("apartment", "electricity", 2, False, 2500, None),
        ("apartment", "gas", 1, False, 700, None),
        ("terraced", "electricity", 1, True, round(70 / (7 / 31 * 0.101)), None),
        ("terraced", "gas", 1, True, round(35 / (7 / 31 * 0.17)), None),
    ]


def test_the_end_of_net_metering_at_custom_prices(portfolio):
    assert fetch_costs(portfolio, "solar") == (date(2024, 1, 1), True, -50, 700, 750)
    assert fetch_costs(portfolio, "long") == (date(2024, 2, 11), True, 450, 700, 250)
    assert fetch_costs(portfolio, "week") == (date(2024, 1, 8), False, 21, 21, 0)


def test_an_area_keeps_part_year_costs_apart_from_full_year_costs(portfolio):
    # A netted kWh is worth EUR 0.25. `solar` nets 3,000 kWh in a year, `spring` 200 in 89 days, and `a` 0.6.
    # The costs of `a` are rounded to cents: -0.035 to -0.04 with netting, and 0.115 to 0.12 without.
    assert portfolio.fetch_rows(
        """select connections, connections_feeding_in, is_full_year, netted_wh, extra_cost_eur,
            average_extra_cost_eur, full_year_extra_cost_eur, part_year_extra_cost_eur, part_year_days
        from marts.mart_net_metering_area where municipality_code in ('GM0363', 'GM0014') order by 1"""
    ) == [
        (2, 1, False, 600, Decimal("0.16"), Decimal("0.16"), None, Decimal("0.16"), 0),
        (6, 2, True, 3_000_000, 750, 750, 750, 50, 89),
    ]


def test_peaks_state_their_measured_and_reported_shares(portfolio):
    assert portfolio.fetch_rows(
        """select peak_import_kw, peak_import_measured_pct, peak_import_reported_pct, peak_feed_back_kw,
            peak_feed_back_measured_pct, peak_feed_back_reported_pct, measured_days_pct
        from marts.mart_area_peak where municipality_code = 'GM0034'"""
    ) == [(2, 60, 20, 2, Decimal("85.7"), 0, Decimal("33.3"))]


def run_card(portfolio, card_name, municipality="All"):
    """Return the title of a card of the Portfolio dashboard, and its rows as dictionaries."""
    dashboards = load_dashboards(portfolio.instance_directory).dashboards
    [dashboard] = [dashboard for dashboard in dashboards if dashboard.name == "portfolio"]
    [card] = [card for _, card in dashboard.get_section_card_pairs() if card.name == card_name]
    with closing(open_connection(portfolio.settings, "dashboard")) as connection:
        query_runner = QueryRunner(connection)
        result = query_runner.run_card_query(card, {"municipality": municipality})
        return query_runner.fetch_card_title(card), [
            dict(zip(result.columns, row, strict=True)) for row in result.rows
        ]


def test_cards_show_measured_shares_and_do_not_add_part_years_to_full_years(portfolio):
    [peak] = run_card(portfolio, "peaks", "GM0034")[1]
    assert (peak["Measured (%)"], peak["Reported (%)"]) == (60, 20)
    assert run_card(portfolio, "reverse_flow", "GM0034")[1][0]["Measured (%)"] == Decimal("85.7")
    [costs] = run_card(portfolio, "extra_cost")[1]
    assert (costs["connections"], costs["extra_cost_eur"], costs["average_eur"]) == (2, 750 + 250, 500)
    assert (costs["part_year_connections"], costs["part_year_extra_cost_eur"]) == (3, 50)
    assert [tuple(row.values()) for row in run_card(portfolio, "net_metering_ranking", "GM0363")[1]] == [
        ("GM0363", "A full year", 750),
        ("GM0363", "Part of a year", 50),
    ]


@pytest.mark.usefixtures("discard_changes")
def test_a_scaled_up_figure_keeps_its_caveat_beside_full_years(portfolio):
    portfolio.fetch_rows(
        """update marts.mart_cbs_comparison set cbs_average = 1000;
        insert into marts.mart_cbs_comparison
            (municipality_code, dwelling_type, year, fuel, homes, days, is_estimate, our_average, cbs_average)
        values ('GM0014', 'apartment', 2024, 'electricity', 1, 89, true, 1600, 1000)"""
    )

    def fetch_apartment_bars(municipality):
        title, rows = run_card(portfolio, "electricity_against_cbs", municipality)
        assert "scaled up from part of a year" in title
        return {
            row["whose"]: row["electricity_kwh"]
            for row in rows
            if row["dwelling"] == "Apartment" and row["electricity_kwh"]
        }

    assert fetch_apartment_bars("GM0014") == {"Our homes, scaled up": 1600, "CBS average": 1000}
    assert fetch_apartment_bars("GM0363") == {"Our homes": 2500, "CBS average": 1000}
    assert fetch_apartment_bars("All") == {"Our homes, partly scaled up": 2200, "CBS average": 1000}


@pytest.mark.slow
@pytest.mark.usefixtures("discard_changes")
def test_a_batch_recomputes_only_the_months_that_changed_even_if_their_sums_did_not(portfolio):
    row_versions_query = (
        "select xmin::text from intermediate.int_portfolio__meter_months where meter_id = 'long' order by 1"
    )
    expected_versions = portfolio.fetch_rows(row_versions_query)
    usage = [build_quarter_hour("a", 0, 100, 0), build_quarter_hour("a", 1, 500, 0)]
    insert_raw_events(
        portfolio,
        usage=usage,
        registrations=[build_registration("week", "GM0599", valid_from=date(2020, 1, 1))],
    )
    portfolio.run_command("batch")
    assert fetch_peaks(portfolio)[0][:2] == (4, NOON + QUARTER)
    assert portfolio.fetch_rows(
        "select municipality_code from marts.mart_net_metering where meter_id = 'week'"
    ) == [("GM0599",)]
    assert portfolio.fetch_rows(row_versions_query) == expected_versions
    assert fetch_costs(portfolio, "solar")[2:] == (None, None, None)


@pytest.mark.slow
@pytest.mark.usefixtures("discard_changes")
def test_with_cbs_loaded_its_averages_and_prices_count_and_calibrate_the_simulator(
    portfolio, test_data_directory
):
    portfolio.run_command("up", "--only", "stream")
    portfolio.run_command(
        "cbs", "replay", "81528ENG", "85592ENG", "86059NED", "--from", test_data_directory / "cbs/2026-03"
    )
    portfolio.run_command("wait")
    portfolio.run_command("batch")
    assert fetch_comparison(portfolio, "municipality_code, cbs_year, cbs_average") == [
        ("apartment", "electricity", "GM0363", 2024, 1770),
        ("apartment", "gas", "GM0363", 2024, 550),
        ("terraced", "electricity", "GM0363", 2024, 2640),
        ("terraced", "gas", "GM0363", 2024, 750),
    ]
    # December 2025: delivery at 0.1256 and tax at 0.10154, before 21% VAT. 3,000 kWh are netted.
    assert float(fetch_costs(portfolio, "solar")[4]) == pytest.approx(
        3000 * (0.22714 * 1.21 - 0.1256 / 2), abs=0.5
    )

    day = ("--from", "2025-01-01", "--to", "2025-01-01", "--interval", 86_400)
    portfolio.run_command("meters", "simulate", "--meters", 5000, "--seed", 21, "--yes", *day)
    portfolio.run_command("wait")
    municipality_count_query = (
        "select count(distinct municipality_code) from raw.meter_registrations where meter_id ^@ 'SIM-21'"
    )
    assert portfolio.fetch_value(municipality_count_query) > 300
    stock = (portfolio.instance_directory / "simulator/seed-21.csv").read_text()
    assert "GM0363,apartment,1770000.0,550000.0," in stock

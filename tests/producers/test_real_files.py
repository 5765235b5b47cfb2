"""The public meter files give their known totals through Kafka, the worker and dbt."""

import json
import random

import pytest

REGISTER_SUMS = "sum(import_t1_wh), sum(import_t2_wh), sum(export_t1_wh), sum(export_t2_wh), sum(gas_dm3)"
# Import registers 1 and 2, export registers 1 and 2, and gas.
EXPECTED_TOTALS = {
    "homewizard/*": (541_647, 350_210, 0, 0, 386_128),
    "exports/dsmr-reader-hourly-2024.csv": (1_828_818, 1_914_313, 651_104, 1_477_279, 621_827),
    "exports/homewizard-gas-2025.csv": (None, None, None, None, 96_993),
    "exports/homewizard-kwh-meter-2025.csv": (0, None, 361 - 150, None, None),
    # By its registers, plus the use of its last day.
    "exports/eneco-daily-2020.xlsx": (1_486_000 + 2000, 1_577_000 + 15_000, 829_000, 1_806_000, None),
    "exports/greenchoice-daily-2023.csv": (640_000, 576_000, 722_000, 1_608_000, None),
}
EXPECTED_LOG_RESULTS = {"p1/dsmr5-ten-minutes.txt": (566, 94), "p1/dsmr5-gas-damaged.txt": (51, 18)}
ZONNEDAEL_PATH = "exports/zonnedael-56-homes-2013.csv.gz"


def import_files(platform, paths, *options):
    return json.loads(platform.run_command("meters", "import", *paths, *options, "--json").stdout)["files"]


def run_settlement(platform):
    platform.run_command("wait", "--timeout", 600)
    platform.run_command("batch", "--only", "meters")
    assert platform.fetch_rows("select reason from raw.dead_letters") == []


def import_all_files(platform, test_data_directory, seed):
    reports = {}
    for pattern in (*EXPECTED_TOTALS, *EXPECTED_LOG_RESULTS):
        paths = sorted(test_data_directory.glob(f"meters/{pattern}"))
        reports[pattern] = import_files(
            platform, random.Random(seed).sample(paths, len(paths)), "--meter", pattern
        )
    return reports


def fetch_totals(platform, meter_id, columns=REGISTER_SUMS, condition="true"):
    query = f"select {columns} from marts.agg_meter_daily where meter_id = %s and {condition}"
    return platform.fetch_rows(query, [meter_id])[0]


def fetch_interval_digest(platform, condition="true"):
    """Return the count and a hash of the settled 15-minute intervals that match `condition`."""
    digest = "count(*), sum(hashtextextended(intervals::text, 0))"
    return platform.fetch_rows(
        f"select {digest} from marts.fct_meter_quarter_hour as intervals where {condition}"
    )


@pytest.fixture(scope="module")
def reports(platform, test_data_directory):
    reports_by_pattern = import_all_files(platform, test_data_directory, seed=1)
    run_settlement(platform)
    return reports_by_pattern


@pytest.mark.parametrize("pattern", EXPECTED_TOTALS)
def test_an_export_gives_its_totals(platform, reports, pattern):
    assert fetch_totals(platform, pattern) == EXPECTED_TOTALS[pattern]
    assert not any(report["set_aside"] for report in reports[pattern])


@pytest.mark.parametrize("pattern", EXPECTED_LOG_RESULTS)
def test_a_p1_log_gives_its_total(platform, reports, pattern):
    assert (
        reports[pattern][0]["loaded"],
        *fetch_totals(platform, pattern, "sum(import_wh)"),
    ) == EXPECTED_LOG_RESULTS[pattern]


def test_the_day_on_which_dst_ends_has_100_intervals(platform, reports):
    columns = "electricity_quarters, import_wh, gas_dm3"
    assert fetch_totals(platform, "homewizard/*", columns, "local_date = '2022-10-30'") == (100, 3738, 208)


def test_the_day_of_a_register_reset_is_not_counted(platform, reports):
    totals = fetch_totals(
        platform, "exports/eneco-daily-2020.xlsx", "sum(import_wh)", "local_date = '2020-12-07'"
    )
    assert totals == (None,)


def test_gas_accumulated_over_a_29_hour_gap_is_prorated(platform, reports):
    range_query = """
        select count(gas_dm3), sum(gas_dm3), max(gas_dm3), count(import_wh) from marts.fct_meter_quarter_hour
        where meter_id = 'exports/dsmr-reader-hourly-2024.csv' and starts_at >= %s and starts_at < %s
    """
    assert platform.fetch_rows(range_query, ["2024-03-16 13:00+01", "2024-03-17 19:00+01"]) == [
        (120, 5293, 45, 4)
    ]
    assert platform.fetch_rows(range_query, ["2024-03-21 06:00+01", "2024-03-21 07:00+01"]) == [
        (0, None, None, 0)
    ]


@pytest.mark.slow
def test_reimporting_all_files_in_another_order_is_idempotent(platform, reports, test_data_directory):
    initial_digest = fetch_interval_digest(platform)
    import_all_files(platform, test_data_directory, seed=2)
    import_files(
        platform,
        sorted(test_data_directory.glob("meters/homewizard/*"), reverse=True),
        "--meter",
        "newest first",
    )
    run_settlement(platform)
    assert fetch_interval_digest(platform, "meter_id <> 'newest first'") == initial_digest
    assert fetch_totals(platform, "newest first") == EXPECTED_TOTALS["homewizard/*"]


@pytest.mark.slow
def test_a_file_with_a_column_per_household_imported_twice_gives_its_total(platform, test_data_directory):
    reports = import_files(platform, [test_data_directory / "meters" / ZONNEDAEL_PATH] * 2, "--yes")
    run_settlement(platform)
    household_query = (
        "select count(distinct meter_id), sum(import_wh) from marts.agg_meter_daily where meter_id ^@ 'Klant'"
    )
    assert platform.fetch_rows(household_query) == [(56, 99_310_338)]
    assert [reason["amounts"] for reason in reports[0]["reasons"]] == [{"Wh": 11_296}]

"""Releases that CBS has not published yet, made by altering the synthetic balance."""

import threading
from copy import deepcopy

import pytest

from producers.cbs.replay import replay_tables
from producers.cbs.synthetic_balance import write_synthetic_balance
from tests.support.statline import (
    list_measure_keys,
    read_resources,
    replace_measures,
    replace_release_date,
    write_resources,
    write_table,
)
from warehouse.batch.cbs import build_cbs_marts
from warehouse.monitoring.consumer_lag import wait_until_ingested

BALANCE_MARTS = (
    "fct_energy_balance",
    "mart_energy_consumption",
    "mart_energy_transition",
    "mart_energy_trends",
)


@pytest.fixture(scope="module")
def balance(tmp_path_factory):
    directory = tmp_path_factory.mktemp("synthetic")
    write_synthetic_balance(directory)
    return read_resources(directory / "83140ENG")


@pytest.fixture
def publish(isolated_platform, tmp_path):
    def publish_releases(*balances):
        for table in balances:
            write_resources(tmp_path / "83140ENG", table)
            replay_tables(isolated_platform.settings, source_directory=tmp_path).raise_failures()
        wait_until_ingested(isolated_platform.settings, 120)
        return isolated_platform.run_command("batch", "--only", "cbs", check=False)

    return publish_releases


def fetch_mart_rows(isolated_platform, names=BALANCE_MARTS):
    return [sorted(isolated_platform.fetch_rows(f"select * from marts.{name}"), key=str) for name in names]


def transform_rows(table, transform_row):
    table = deepcopy(table)
    for row in table["TypedDataSet"]:
        transform_row(row)
    return table


def remove_measure(table, key):
    return replace_measures(table, [other for other in list_measure_keys(table) if other != key])


def build_release(balance, release_date, stock_change):
    """Return `balance` as of `release_date`, with `stock_change` in a cell that no identity check covers."""

    def set_stock_change(row):
        if (row["Periods"], row["EnergyCommodities"]) == ("1950JJ00", "T001027"):
            row["StockChange_7"] = stock_change

    return replace_release_date(transform_rows(balance, set_stock_change), release_date)


def test_without_tables_the_marts_exist_and_are_empty(isolated_platform, publish):
    assert publish().returncode == 0
    assert not any(
        fetch_mart_rows(
            isolated_platform, (*BALANCE_MARTS, "fct_cbs_observation", "mart_solar_capacity", "dim_region")
        )
    )


def test_synthetic_data_is_flagged_and_a_repeat_does_not_start_dbt(isolated_platform, publish, balance):
    assert publish(balance).returncode == 0
    assert isolated_platform.fetch_rows("select distinct is_stand_in from marts.mart_energy_transition") == [
        (True,)
    ]
    assert isolated_platform.fetch_value("select checked_at from live.cbs_tables") is None
    assert publish(balance).returncode == 0
    assert build_cbs_marts(isolated_platform.settings, dbt=None) is False


@pytest.mark.slow
def test_an_older_real_release_with_shifted_columns_and_a_new_carrier_overrides_synthetic_data(
    isolated_platform, publish, balance
):
    def rename_renewables(row):
        row["EnergyCommodities"] = row["EnergyCommodities"].replace("E006565", "E009999")

    assert publish(balance).returncode == 0
    expected = isolated_platform.fetch_rows(
        "select year, sum(consumption_pj) from marts.mart_energy_consumption group by 1"
    )
    keys = list_measure_keys(balance)
    shifted = replace_measures(balance, ["Geothermal", *keys[:14], "DataCentres", *keys[14:], "Total"])
    shifted["DataProperties"].reverse()

    assert (
        publish(
            replace_release_date(transform_rows(shifted, rename_renewables), "1999-01-01"), balance
        ).returncode
        == 0
    )

    assert isolated_platform.fetch_rows("select distinct is_stand_in from marts.mart_energy_transition") == [
        (False,)
    ]
    assert isolated_platform.fetch_rows(
        "select carrier_code from marts.dim_energy_carrier where is_unclassified"
    ) == [("E009999",)]
    actual = isolated_platform.fetch_rows(
        "select year, sum(consumption_pj) from marts.mart_energy_consumption group by 1"
    )
    assert dict(actual) == dict(expected)
    assert (
        isolated_platform.fetch_value(
            "select count(*) from marts.fct_energy_balance where carrier_code = 'E006565'"
        )
        == 0
    )
    assert isolated_platform.fetch_value("select count(*) from marts.mart_cbs_revisions") == 0
    assert isolated_platform.fetch_value(
        "select count(*) from marts.mart_energy_consumption where carrier_code = 'unallocated'"
    )
    isolated_platform.run_command("quality")


def test_invalid_releases_are_reported_and_change_no_mart_while_other_tables_load(
    isolated_platform, publish, balance, tmp_path
):
    def swap_columns(row):
        row["Total_30"], row["Total_44"] = row["Total_44"], row["Total_30"]

    def increment_one_cell(row):
        row["Dwellings_53"] += (row["Periods"], row["EnergyCommodities"]) == ("2024JJ00", "E006560")

    in_terajoules = deepcopy(balance)
    in_terajoules["DataProperties"][2]["Unit"] = "TJ"
    keys = list_measure_keys(balance)
    invalid_releases = {
        "5 columns named Total": remove_measure(balance, "Total_30"),
        "identity Total_44 = DomesticAviation_45 + ": transform_rows(balance, swap_columns),
        "in 1 rows, such as E006560 in 2024": transform_rows(balance, increment_one_cell),
        "balance identity": replace_measures(balance, ["Total", *keys]),
        "in TJ instead of PJ": in_terajoules,
        "Total_29 has no figure": transform_rows(balance, lambda row: row.update(Total_29=None)),
        "lacks the column Dwellings": remove_measure(balance, "Dwellings_53"),
    }
    assert publish(replace_release_date(balance, "1999-01-01")).returncode == 0
    write_table(tmp_path, "70000ned", [{"Naam_1": " 'x' ", "Aantal_2": None, "Aantal_3": 0}], {})
    write_table(tmp_path, "86059NED", [{"RegioS": "GM0363", "Code_1": "GM0363"}], {"RegioS": "GeoDimension"})
    expected = fetch_mart_rows(isolated_platform)

    completed_process = publish(
        *(
            replace_release_date(table, f"2026-01-0{day}")
            for day, table in enumerate(invalid_releases.values(), 1)
        )
    )

    assert completed_process.returncode == 1
    assert "83140ENG of 2026-01-07 is held back: it lacks the column Dwellings" in completed_process.stderr
    assert "86059NED of 2026-01-01 is held back: it lacks the Code column" in completed_process.stderr
    errors = isolated_platform.fetch_rows(
        """select fault from marts.dim_cbs_release
        where table_id = '83140ENG' and fault is not null order by modified_at"""
    )
    for expected_text, (error,) in zip(invalid_releases, errors, strict=True):
        assert expected_text in error
    assert fetch_mart_rows(isolated_platform) == expected
    assert isolated_platform.fetch_rows(
        """select period_code, dimensions, value, text_value from marts.fct_cbs_observation
        where table_id != '83140ENG' order by measure_key"""
    ) == [(None, {}, None, None), (None, {}, 0, None), (None, {}, None, "'x'")]
    assert "lacks the column Dwellings" in publish().stderr


@pytest.mark.slow
def test_valid_releases_clear_the_error_and_a_late_one_is_compared_with_both_neighbours(
    isolated_platform, publish, balance, tmp_path
):
    write_table(tmp_path, "86059NED", [{"RegioS": "GM0363", "Code_1": "GM0363"}], {"RegioS": "GeoDimension"})
    assert (
        publish(replace_release_date(remove_measure(balance, "Dwellings_53"), "2026-01-07")).returncode == 1
    )
    area = {"RegioS": "GM0363", "Code_1": "GM0363 ", "Code_2": "PV27  ", "Naam_3": "Noord-Holland  "}
    write_table(tmp_path, "86059NED", [area], {"RegioS": "GeoDimension"})
    assert (
        publish(
            build_release(balance, "2026-02-01", 1), build_release(balance, "2026-04-01", None)
        ).returncode
        == 0
    )
    assert publish(build_release(balance, "2026-03-01", 2)).returncode == 0
    assert isolated_platform.fetch_rows(
        """select previous_value, value, change_type from marts.mart_cbs_revisions
        where previous_modified_at > '2026-01-15' order by modified_at"""
    ) == [(1, 2, "revised"), (2, None, "withdrawn")]
    assert (
        isolated_platform.fetch_value("select parent_code from marts.dim_region where region_code = 'GM0363'")
        == "PV27"
    )


@pytest.mark.slow
def test_a_rebuild_gives_the_same_marts_and_readers_never_miss_them(isolated_platform, publish, balance):
    releases = build_release(balance, "2026-04-01", 1), build_release(balance, "2026-05-01", 2)
    assert publish(*releases).returncode == 0
    names = (*BALANCE_MARTS, "mart_cbs_revisions")
    expected = fetch_mart_rows(isolated_platform, names)
    assert all(expected)
    isolated_platform.fetch_rows("create view marts.mine as select * from marts.mart_energy_transition")
    isolated_platform.fetch_rows("create view marts.my_cells as select * from marts.fct_cbs_observation")
    observed_results, stop_event = set(), threading.Event()

    def poll_marts():
        query = """select (select count(*) from marts.mine),
            (select count(*) from marts.my_cells where table_id = '83140ENG')"""
        while not stop_event.wait(0.05):
            try:
                observed_results.update(isolated_platform.fetch_rows(query))
            except Exception as error:
                observed_results.add(repr(error))

    reader = threading.Thread(target=poll_marts)
    reader.start()
    try:
        isolated_platform.run_command("batch", "--only", "cbs", "--rebuild")
    finally:
        stop_event.set()
        reader.join()
    assert observed_results == {(79, 79 * 8 * 28)}
    assert fetch_mart_rows(isolated_platform, names) == expected

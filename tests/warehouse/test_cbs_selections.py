"""Selections of a table do not displace its complete release. The expected counts are from CBS's files."""

import json

import pytest

from tests.support.statline import (
    read_resources,
    reduce_code_lists,
    replace_measures,
    replace_release_date,
    select_columns,
    select_rows,
    write_resources,
    write_table,
)

MONTH_COUNT_QUERY = "select count(distinct month_date) from marts.mart_electricity_mix"
LATER_DATE = "2026-06-01"


@pytest.fixture(scope="module")
def read_table(test_data_directory):
    return lambda table_id: read_resources(test_data_directory / "cbs/2026-03" / table_id)


@pytest.fixture
def replay(isolated_platform, tmp_path_factory):
    def replay_tables(tables, *options):
        """Replay `tables`, a mapping of id to resources, and return the `--json` output."""
        directory = tmp_path_factory.mktemp("tables")
        for table_id, table in tables.items():
            write_resources(directory / table_id, table)
        output = isolated_platform.run_command(
            "cbs", "replay", "--from", directory, "--json", *options
        ).stdout
        isolated_platform.run_command("wait")
        return json.loads(output)

    return replay_tables


def run_batch(platform):
    return platform.run_command("batch", "--only", "cbs", check=False)


def select_2024(table):
    return select_rows(table, lambda row: row["Periods"].startswith("2024"))


def test_a_selection_does_not_displace_the_complete_release_in_either_order(
    isolated_platform, replay, read_table, tmp_path
):
    electricity, gas, regions = map(read_table, ("84575ENG", "86103ENG", "86059NED"))
    rows = [{"Periods": f"{year}JJ00", "Total_1": 1, "Part_2": 2, "Total_3": 3} for year in range(2020, 2025)]
    write_table(tmp_path, "12345ENG", rows, {"Periods": "TimeDimension"})
    generic = read_resources(tmp_path / "12345ENG")
    redesigned = reduce_code_lists(select_2024(replace_measures(generic, ["Total_1", "Total_3"])))

    first_report = replay({"86103ENG": select_2024(gas), "84575ENG": electricity, "86059NED": regions})
    assert first_report["warnings"] == [
        "86103ENG is a selection: it has 17 of 187 rows. "
        "It does not replace a more complete release in the marts."
    ]
    assert (
        replay({"86103ENG": gas, "12345ENG": generic, "54321ENG": generic}, "--if-changed")["replayed"] == 3
    )
    replay(
        {
            "84575ENG": select_2024(electricity),
            "86059NED": select_rows(regions, lambda row: row["RegioS"].startswith("GM03")),
            "12345ENG": replace_release_date(select_columns(generic, ["Periods", "Total_1"]), LATER_DATE),
            "54321ENG": replace_release_date(redesigned, LATER_DATE),
        }
    )
    completed_process = run_batch(isolated_platform)

    assert completed_process.returncode == 1
    assert (
        "84575ENG of 2026-03-01 is held back: it is a selection that lacks 877 of" in completed_process.stderr
    )
    assert (
        "12345ENG of 2026-06-01 is held back: it is a selection that lacks 2 of the 3 columns"
        in completed_process.stderr
    )
    assert isolated_platform.fetch_value(MONTH_COUNT_QUERY) == 131
    assert isolated_platform.fetch_value("select count(*) from marts.mart_gas_balance") == 11 * 12
    assert isolated_platform.fetch_value("select count(*) from live.municipalities") == 342
    assert dict(
        isolated_platform.fetch_rows("select table_id, count(*) from marts.fct_cbs_observation group by 1")
    ) == {"84575ENG": 894 * 30, "86103ENG": 187 * 34, "86059NED": 342 * 57, "12345ENG": 5 * 3, "54321ENG": 2}
    assert isolated_platform.fetch_rows("select distinct table_id from marts.mart_cbs_revisions") == [
        ("54321ENG",)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("has_complete_code_lists", [True, False])
def test_the_complete_release_loads_after_a_selection_and_clears_the_error(
    isolated_platform, replay, read_table, has_complete_code_lists
):
    def count_months_after_batch(expected_exit_code):
        completed_process = run_batch(isolated_platform)
        assert completed_process.returncode == expected_exit_code, completed_process.stderr
        return isolated_platform.fetch_value(MONTH_COUNT_QUERY)

    complete = read_table("84575ENG")
    selection = select_2024(complete) if has_complete_code_lists else reduce_code_lists(select_2024(complete))

    replay({"84575ENG": selection})
    assert count_months_after_batch(0) == 12
    assert replay({"84575ENG": complete}, "--if-changed")["replayed"] == 1
    replay({"84575ENG": selection})
    assert count_months_after_batch(0) == 131

    replay({"84575ENG": replace_release_date(selection, LATER_DATE)})
    assert count_months_after_batch(1) == 131
    assert replay({"84575ENG": complete}, "--if-changed")["replayed"] == 1
    assert count_months_after_batch(0) == 131
    assert replay({"84575ENG": complete}, "--if-changed")["unchanged"] == 1


def matches(row, codes):
    return set(codes.split()) <= {cell.strip() for cell in row.values() if isinstance(cell, str)}


def remove_rows(table, codes):
    return select_rows(table, lambda row: not matches(row, codes))


def clear_cells(table, codes, key_prefix=""):
    """Return `table` with null in the rows with `codes`, for keys that start with `key_prefix`."""
    cleared = {key: None for key in table["TypedDataSet"][0] if key.startswith(key_prefix) and "_" in key}
    return table | {
        "TypedDataSet": [row | cleared if matches(row, codes) else row for row in table["TypedDataSet"]]
    }


# Each is a table, the codes of a row, and the prefix of the keys to clear in it or None to remove the row.
GAPS = [
    ("83140ENG", "E006565 2024JJ00", None),
    ("83140ENG", "E006565", None),
    ("83140ENG", "E006565 2024JJ00", ""),
    ("83140ENG", "T001027 2024JJ00", "Total_29"),
    ("83140ENG", "E006459 1980JJ00", "TotalPrimary"),
    ("83140ENG", "E006560 1985JJ00", "Dwellings"),
    ("84575ENG", "2024MM06", None),
    ("84575ENG", "2025MM11", "SolarPhotovoltaic"),
    ("84575ENG", "2015MM01", "Coal"),
    ("86103ENG", "2025MM12", "TotalConsumption"),
    ("85592ENG", "A048944 2025MM12", "EnergyTax_"),
    ("85592ENG", "A048944 2022MM12", "ODELevy"),
    ("81528ENG", "T001100 GM0363 2024JJ00", "AverageConsumptionOfNaturalGas"),
    ("85005NED", "E007161 GM0363 2024JJ00", None),
    ("83765NED", "BU03630000", None),
    ("86059NED", "GM0363", None),
    ("86059NED", "GM0363", "Code_28"),
]


@pytest.mark.slow
def test_a_release_that_lacks_a_needed_row_or_cell_is_held_back_and_the_gap_is_named(
    isolated_platform, replay, read_table
):
    def fetch_current_releases():
        return isolated_platform.fetch_rows(
            "select table_id, release_id from marts.dim_cbs_release where is_current order by 1"
        )

    tables = {table_id: read_table(table_id) for table_id in {table_id for table_id, _, _ in GAPS}}
    replay(tables)
    assert run_batch(isolated_platform).returncode == 0
    expected = fetch_current_releases()
    for day, (table_id, codes, key_prefix) in enumerate(GAPS, 1):
        table = tables[table_id]
        table = remove_rows(table, codes) if key_prefix is None else clear_cells(table, codes, key_prefix)
        replay({table_id: replace_release_date(table, f"2026-06-{day:02}")})

    completed_process = run_batch(isolated_platform)

    assert completed_process.returncode == 1
    assert "it lacks 1 row that the marts need (BU03630000)" in completed_process.stderr
    faults = isolated_platform.fetch_rows(
        "select fault from marts.dim_cbs_release where modified_at > '2026-05-01' order by modified_at"
    )
    for (_, codes, _), (fault,) in zip(GAPS, faults, strict=True):
        assert "that the marts need" in (fault or ""), codes
        assert all(code in fault for code in codes.split()), fault
    assert fetch_current_releases() == expected
    assert (
        isolated_platform.fetch_value(
            "select renewable_supply_pj::float from marts.mart_energy_transition where year = 2024"
        )
        == 409.7
    )

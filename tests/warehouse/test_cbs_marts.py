"""Two real releases through Kafka, the worker and dbt. Expected values are CBS's, read from its files."""

import json
import subprocess
from datetime import UTC, datetime
from decimal import Decimal as D
from urllib.request import urlopen

import pytest
from dateutil.easter import easter

from tests.support.raw import insert_raw_events
from tests.support.statline import MockStatLineServer, read_resources

SECTOR_IN_2022 = "select consumption_pj from marts.mart_energy_trends where year = 2022 and sector ="
KEY_VALUE_QUERIES = {
    "supply": "select total_supply_pj from marts.mart_energy_transition where year = 2024",
    "renewable": "select renewable_supply_pj from marts.mart_energy_transition where year = 2024",
    "dwellings": f"{SECTOR_IN_2022} 'households'",
    "industry": f"{SECTOR_IN_2022} 'industry'",
    "industry column": "select measure_key from marts.dim_sector where sector_code = 'industry'",
    "last whole year": "select max(year) from marts.mart_energy_consumption",
    "electricity": """select value from marts.fct_cbs_observation
        where (table_id, period_code, measure_key) = ('84575ENG', '2025MM01', 'GrossProduction_1')""",
}


@pytest.fixture(scope="module")
def releases(test_data_directory):
    return test_data_directory / "cbs/2025-04", test_data_directory / "cbs/2026-03"


@pytest.fixture(scope="module")
def snapshots(platform, releases):
    """Query results after each release. The first is replayed from a server, the second from files."""

    def build_and_query_marts():
        platform.run_command("wait")
        platform.run_command("batch", "--only", "cbs")
        sums = platform.fetch_rows(
            "select year, sum(consumption_pj) from marts.mart_energy_consumption group by year"
        )
        return {name: platform.fetch_value(query) for name, query in KEY_VALUE_QUERIES.items()}, dict(sums)

    with MockStatLineServer(releases[0], page_size=2000) as server:
        server.injected_errors["TypedDataSet", 2] = iter(["cut"])
        platform.run_command("cbs", "replay", "83140ENG", "84575ENG", STROOMLIJN_CBS_URL=server.url)
    first = build_and_query_marts()
    platform.run_command("cbs", "replay", "--from", releases[1])
    platform.run_command("cbs", "replay", "--from", releases[0])
    return first, build_and_query_marts()


@pytest.fixture(scope="module")
def marts(platform, snapshots):
    return platform


def read_balance_cells(directory):
    """Return each value of the energy balance by carrier, period, column stem and occurrence of that stem."""
    rows = read_resources(directory / "83140ENG")["TypedDataSet"]
    keys = list(rows[0])[3:]
    stems = [key.rpartition("_")[0] for key in keys]
    names = {key: (stems[index], stems[:index].count(stems[index])) for index, key in enumerate(keys)}
    return {
        (row["EnergyCommodities"].strip(), row["Periods"], *name): D(str(row[key]))
        for row in rows
        for key, name in names.items()
        if row[key] is not None
    }


def test_each_release_gives_its_values_although_columns_moved(snapshots):
    (first, _), (second, _) = snapshots
    assert list(first.values()) == [D("2613.5"), None, D("359.1"), D("505.2"), "Total_29", 2023, 12020]
    assert list(second.values()) == [D("2629.6"), D("409.7"), D("343.3"), D("504.9"), "Total_30", 2024, 12254]


@pytest.mark.parametrize(("release_index", "last_year"), [(0, 2023), (1, 2024)])
def test_consumption_adds_up_to_final_use_in_every_year(snapshots, releases, release_index, last_year):
    published = read_balance_cells(releases[release_index])
    for year in range(1990, last_year + 1):
        assert abs(snapshots[release_index][1][year] - published["T001027", f"{year}JJ00", "Total", 1]) <= D(
            "0.4"
        )


def test_revisions_are_exactly_the_cells_that_differ(marts, releases):
    old, new = map(read_balance_cells, releases)
    expected = [(*key[:2], old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]
    actual = marts.fetch_rows(
        """select dimensions ->> 'EnergyCommodities', period_code, previous_value, value
        from marts.mart_cbs_revisions where table_id = '83140ENG'"""
    )
    assert sorted(actual, key=str) == sorted(expected, key=str)
    assert marts.fetch_rows(
        """select previous_measure_key, measure_key, change_type, change from marts.mart_cbs_revisions
        where measure_name = 'industry' and period_code = '2022JJ00'
            and dimensions ->> 'EnergyCommodities' = 'T001027'"""
    ) == [("Total_29", "Total_30", "revised", D("-0.3"))]


def test_the_merge_applies_revised_and_withdrawn_cells(marts, releases):
    actual = marts.fetch_rows("select carrier_code, period_code, value_pj from marts.fct_energy_balance")
    assert sorted(actual) == sorted(
        (*key[:2], value) for key, value in read_balance_cells(releases[1]).items()
    )


def test_every_cell_of_every_table_is_an_observation(marts, releases):
    counts = dict(marts.fetch_rows("select table_id, count(*) from marts.fct_cbs_observation group by 1"))
    assert counts.keys() == {path.parent.name for path in releases[1].glob("*/TypedDataSet.json")}
    assert (counts["81528ENG"], counts["86059NED"]) == (66_480 * 4, 342 * 57)
    query = """select period_code, value, text_value from marts.fct_cbs_observation
        where table_id = %s and dimensions = %s and measure_key = %s"""
    assert marts.fetch_rows(query, ("83765NED", '{"WijkenEnBuurten": "NL00"}', "AantalInwoners_5")) == [
        (None, 17_081_507, None)
    ]
    assert marts.fetch_rows(query, ("86059NED", '{"RegioS": "GM0363"}', "Code_28")) == [(None, None, "PV27")]


def test_regions_form_a_hierarchy(marts):
    assert marts.fetch_rows(
        """select count(*), count(distinct province_code) from marts.dim_region
        where region_level = 'municipality' and not is_former"""
    ) == [(342, 12)]
    assert marts.fetch_rows(
        """select region_code, parent_code, province_name from marts.dim_region
        where region_code in ('PV27', 'GM0363', 'WK036300', 'BU03630000') order by 1"""
    ) == [
        ("BU03630000", "WK036300", "Noord-Holland"),
        ("GM0363", "PV27", "Noord-Holland"),
        ("PV27", "NL01", "Noord-Holland"),
        ("WK036300", "GM0363", "Noord-Holland"),
    ]
    named_boundaries_query = """select count(*) from live.region_boundaries
        join live.municipalities on region_code = municipality_code"""
    assert marts.fetch_value(named_boundaries_query) == 342


def test_regional_marts(marts, releases):
    assert marts.fetch_rows(
        """select region_code, gas_m3, electricity_kwh from marts.mart_dwelling_energy
        where year = 2024 and dwelling_type = 'all' and region_code in ('NL01', 'GM0363') order by 1"""
    ) == [("GM0363", 580, 1890), ("NL01", 800, 2550)]

    solar = (
        "select region_level, sum(capacity_kwp) from marts.mart_solar_capacity where year = 2024 group by 1"
    )
    by_level = dict(marts.fetch_rows(solar))
    assert by_level["country"] == 27_979_732
    assert all(abs(by_level[level] - 27_979_732) < 200 for level in ("province", "municipality"))

    rows = read_resources(releases[1] / "83765NED")["TypedDataSet"]
    gas = {
        row["Codering_3"]: row["GemiddeldAardgasverbruikTotaal_55"]
        for row in rows
        if row["Codering_3"][0] == "B"
    }
    ranked_usage = sorted((usage for usage in gas.values() if usage is not None), reverse=True)
    assert dict(
        marts.fetch_rows("select neighbourhood_code, gas_rank from marts.mart_neighbourhood_energy")
    ) == {code: None if usage is None else ranked_usage.index(usage) + 1 for code, usage in gas.items()}


def test_monthly_marts_hold_months_only_and_count_nothing_twice(marts):
    november = "select sum(production_gwh) from marts.mart_electricity_mix where month_date = '2025-11-01'"
    assert abs(marts.fetch_value(november) - 11_713) <= 3
    gas = "select sum(consumption_mln_m3) from marts.mart_gas_balance where month_date >= '2025-01-01'"
    assert abs(marts.fetch_value(gas) - 30_023) <= 6
    assert marts.fetch_rows(
        """select fuel, all_in_eur_per_unit, transport_eur_per_year from marts.mart_consumer_prices
        where month_date = '2025-12-01' order by fuel"""
    ) == [
        ("electricity", D("0.152") + D("0.12286"), D("467.17")),
        ("gas", D("0.601") + D("0.69957"), D("247.55")),
    ]


def test_every_total_of_the_carrier_tree_is_the_sum_of_its_children(marts):
    differences = marts.fetch_rows(
        """select parent.value_pj - sum(child.value_pj)
        from marts.fct_energy_balance child join marts.dim_energy_carrier carrier using (carrier_code)
        join marts.fct_energy_balance parent on (parent.year, parent.balance_item, parent.carrier_code)
            = (child.year, child.balance_item, carrier.parent_code)
        where child.year = 2023 and child.balance_item = 'total_supply'
        group by parent.carrier_code, parent.value_pj"""
    )
    assert len(differences) == 13
    assert all(abs(difference) <= D("0.5") for (difference,) in differences)
    assert marts.fetch_value("select count(*) from marts.dim_energy_carrier where is_unclassified") == 0


def test_real_releases_pass_the_audit_and_the_quality_checks(marts):
    assert marts.fetch_rows("select table_id, fault from marts.dim_cbs_release where fault is not null") == []
    marts.run_command("quality")


def test_snapshots_keep_what_changed(marts):
    assert marts.fetch_rows(
        """select measure_key, dbt_valid_to is null from snapshots.snap_sectors
        where sector_code = 'industry' order by dbt_valid_from"""
    ) == [("Total_29", False), ("Total_30", True)]


def test_easter_is_right_in_every_year(marts):
    sundays = marts.fetch_rows(
        "select calendar_date from marts.dim_date where holiday_name = 'Eerste Paasdag'"
    )
    assert sorted(sundays) == [(easter(year),) for year in range(1946, 2076)]


def test_metrics_answer_and_keep_values_as_text(marts):
    def query_metrics(*arguments):
        return json.loads(marts.run_command("metrics", *arguments, "--format", "json").stdout)

    assert query_metrics(
        "total_supply_pj", "renewable_share_pct", "supply_change_pct", "--from", "2024-01-01"
    ) == [{"year": 2024, "total_supply_pj": 2629.6, "renewable_share_pct": 15.58, "supply_change_pct": 0.79}]
    filters = ["--where", "sector=households", "--where", "sector=' or true --{{ 1/0 }}%s"]
    [row] = query_metrics(
        "consumption_pj", "--by", "sector", *filters, "--from", "2022-01-01", "--to", "2022-12-31"
    )
    assert row == {"sector": "households", "consumption_pj": pytest.approx(343.3, abs=0.3)}


@pytest.fixture(scope="module")
def meter_marts(marts):
    """Add one settled meter, which changes no CBS mart."""
    # 22:00 UTC on 31 May is midnight in Amsterdam.
    readings = [
        {"meter_id": "A", "read_at": datetime(2025, 5, 31, hour, tzinfo=UTC), "import_t1_wh": wh}
        for hour, wh in [(21, 1000), (22, 1400), (23, 2100)]
    ]
    insert_raw_events(marts, readings, registrations=[{"meter_id": "A", "municipality_code": "GM0363"}])
    marts.run_command("batch")


@pytest.mark.slow
@pytest.mark.usefixtures("meter_marts")
def test_meter_totals_follow_dutch_months_and_provinces(marts):
    completed_process = marts.run_command(
        "metrics", "import_wh", "--by", "month,municipality__province", "--format", "csv"
    )
    assert completed_process.stdout.splitlines()[1:] == [
        "2025-05-01,Noord-Holland,400",
        "2025-06-01,Noord-Holland,700",
    ]


@pytest.mark.slow
def test_metrics_are_listed_and_an_invalid_query_lists_the_options(marts):
    metrics_by_name = {
        row["metric"]: row for row in json.loads(marts.run_command("metrics", "--format", "json").stdout)
    }
    assert "sector" in metrics_by_name["consumption_pj"]["by"]
    assert "no metric nope" in marts.run_command("metrics", "nope", check=False).stderr
    assert (
        "choose from year"
        in marts.run_command("metrics", "total_supply_pj", "--by", "month", check=False).stderr
    )


@pytest.mark.slow
@pytest.mark.usefixtures("meter_marts")
def test_plain_dbt_passes_unit_tests_audits_and_freshness_and_the_analyses_run(marts):
    variables = dict(line.split("=", 1) for line in marts.run_command("env").stdout.splitlines())

    def run_dbt(*arguments):
        command = [marts.build_command()[0], "-P", "-m", "dbt.cli.main", *arguments]
        completed_process = subprocess.run(
            command, env=marts.environment | variables, capture_output=True, text=True
        )
        assert completed_process.returncode == 0, completed_process.stdout
        return completed_process.stdout

    variables = {key: value.strip("'") for key, value in variables.items()}
    assert "PASS=5 " in run_dbt("test", "--select", "tag:cbs,resource_type:unit_test", "tag:release_audit")
    assert "PASS freshness of cbs.checks" in run_dbt("source", "freshness", "--select", "source:cbs")
    run_dbt("compile", "--select", "resource_type:analysis")
    analyses = list((marts.instance_directory / "dbt/target/compiled").rglob("analyses/*.sql"))
    assert len(analyses) >= 3
    assert all(marts.fetch_rows(analysis.read_text()) for analysis in analyses)


@pytest.mark.slow
@pytest.mark.usefixtures("meter_marts")
def test_the_catalog_serves_the_site_and_everything_in_it_is_described(marts):
    with subprocess.Popen(
        marts.build_command("catalog"), env=marts.environment, stdout=subprocess.PIPE
    ) as catalog:
        try:
            with urlopen(catalog.stdout.readline().decode().split()[-1]) as page:
                assert b"mart_energy_transition" in page.read()
        finally:
            catalog.terminate()
    nodes = json.loads((marts.instance_directory / "dbt/target/manifest.json").read_text())["nodes"].values()
    models = [node for node in nodes if node["resource_type"] == "model"]
    assert [model["name"] for model in models if not model["description"]] == []
    described = {
        (model["name"], name)
        for model in models
        for name, column in model["columns"].items()
        if column["description"]
    }
    columns = marts.fetch_rows(
        "select table_name, column_name from information_schema.columns where table_schema = 'marts'"
    )
    assert set(columns) - described == set()

"""Each check passes on valid marts, and fails on marts that were corrupted on purpose."""

import json
from datetime import UTC, date, datetime, timedelta

import pytest

from producers.cbs.synthetic_balance import write_synthetic_balance
from tests.support.alert_servers import MockWebhookServer, serve_in_background
from warehouse.db.connection import open_transaction
from warehouse.quality import check_runner

END = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
ONE_METER_CONDITION = "meter_id = 'SIM-1-0000000'"
DUPLICATED_ROWS_QUERY = "table marts.original union all table marts.original"


def build_replacement_sql(mart, query):
    return f"alter table marts.{mart} rename to original; create view marts.{mart} as {query}"


CORRUPTIONS = {
    "meters_have_days": f"delete from settlement.meter_days where {ONE_METER_CONDITION}",
    "fleet_keeps_reporting": """
        update settlement.area_days set meters = 99 where local_date < current_date - 3""",
    "cbs_tables_have_observations": build_replacement_sql(
        "fct_cbs_observation", "table marts.original limit 0"
    ),
    "area_quarters_have_a_figure": "update settlement.area_quarters set meters = 0",
    "figures_have_a_quality": "update settlement.meter_days set electricity_quality = null",
    "observations_have_keys": build_replacement_sql(
        "fct_cbs_observation", "select table_id, dimensions, null as measure_key from marts.original"
    ),
    "use_is_not_negative": "update settlement.meter_quarters set import_t1_wh[3] = -1",
    "served_use_is_not_negative": "update settlement.area_quarters set gas_dm3 = -1",
    "days_have_a_meter": f"delete from settlement.meters where {ONE_METER_CONDITION}; "
    f"delete from settlement.register_periods where {ONE_METER_CONDITION}",
    "municipalities_exist": """
        insert into marts.dim_region (region_code, region_name, region_level)
        values ('GM9999', 'Elsewhere', 'municipality')""",
    "consumption_has_a_carrier": "delete from marts.dim_energy_carrier",
    "days_are_not_in_the_future": "update settlement.meter_days set local_date = local_date + 100",
    "the_cut_is_in_the_past": "update raw.settlement_cut set cut_at = now() + interval '1 hour'",
    "years_are_not_in_the_future": "update marts.mart_energy_transition set year = year + 100",
    "served_quarters_are_unique": """
        alter table settlement.area_quarters drop constraint area_quarters_pkey;
        insert into settlement.area_quarters select * from settlement.area_quarters""",
    "meters_are_unique": build_replacement_sql("dim_meter", DUPLICATED_ROWS_QUERY),
    "observations_are_unique": build_replacement_sql("fct_cbs_observation", DUPLICATED_ROWS_QUERY),
    "consumption_is_unique": build_replacement_sql("mart_energy_consumption", DUPLICATED_ROWS_QUERY),
    "quarters_sum_to_days": "update settlement.meter_quarters set import_t1_wh[3] = import_t1_wh[3] + 1",
    "meters_sum_to_municipalities": "update settlement.meter_days set export_wh = export_wh + 1",
    "area_quarters_sum_to_days": "update settlement.area_quarters set import_wh = import_wh + 1",
    "days_sum_to_months": build_replacement_sql("agg_municipality_monthly", "table marts.original offset 1"),
    "live_was_close_to_settled": "update settlement.live_comparisons set live_import_wh = 0",
}


@pytest.fixture(scope="module")
def settled(platform, tmp_path_factory):
    assert platform.run_command("quality").returncode == 0, "an empty warehouse has nothing wrong with it"
    write_synthetic_balance(cbs_directory := tmp_path_factory.mktemp("cbs"))
    platform.run_command("cbs", "replay", "--from", cbs_directory)
    platform.run_command("meters", "simulate", "--meters=3", "--days=5")
    platform.run_command("wait")
    platform.run_command("batch")
    platform.run_command("down", "--only", "stream")
    return platform


@pytest.fixture
def disposable(settled):
    """The settled warehouse, with all changes discarded after the test."""
    with settled.use_database_copy():
        yield settled


def test_valid_marts_pass_and_are_profiled(settled):
    checks = json.loads(settled.run_command("quality", "--format", "json").stdout)
    assert {check["check_name"]: check["status"] for check in checks if check["status"] != "pass"} == {}
    profile = json.loads(settled.run_command("quality", "--show", "profile", "--format", "json").stdout)
    columns = {(row["relation"], row["column_name"]): row for row in profile}
    year = columns["marts.mart_energy_transition", "year"]
    assert [year[name] for name in ("row_count", "min_value", "max_value", "mean_value")] == [
        79,
        "1946",
        "2024",
        1985,
    ]
    assert columns["marts.dim_meter", "meter_id"]["min_value"] is None
    assert "meters" in settled.run_command("quality", "--last").stdout


def test_every_check_has_a_corruption():
    assert {check["name"] for check in check_runner.CHECKS} == CORRUPTIONS.keys()


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_a_check_detects_its_corruption(settled, name):
    with open_transaction(settled.settings) as cursor:
        cursor.execute(CORRUPTIONS[name])
        [check] = [check for check in check_runner.CHECKS if check["name"] == name]
        result = check_runner.run_check(cursor, check, END.date(), date(1970, 1, 1))
        cursor.connection.rollback()
    assert result.failure_count


def test_large_fleets_have_only_their_newest_days_read(settled, monkeypatch):
    monkeypatch.setattr(check_runner, "_MAX_METER_DAYS", 9)
    check_runner.run_quality_checks(settled.settings)
    newest = settled.fetch_value("select max(local_date) from marts.agg_meter_daily")
    assert settled.fetch_rows(
        "select distinct row_count, since_date from ops.profiles "
        "where relation = 'marts.agg_meter_daily' and since_date is not null"
    ) == [(9, newest - timedelta(days=2))]


def test_a_failed_check_and_a_warning_both_alert(disposable):
    # The row count warning compares with the previous profile.
    disposable.run_command("quality")
    disposable.fetch_rows(
        f"{CORRUPTIONS['area_quarters_sum_to_days']}; delete from marts.fct_energy_balance;"
        "insert into ops.archive_files (source, week_starts_at, first_at, last_at, path, row_count, "
        "size_bytes, sha256) values ('meter_readings', now(), now(), now(), 'gone.parquet', 1, 1, '')"
    )
    with serve_in_background(MockWebhookServer()) as webhook:
        completed_process = disposable.run_command(
            "quality", "--json", check=False, STROOMLIJN_ALERT_URLS=webhook.url
        )
    assert (completed_process.returncode, json.loads(completed_process.stdout)["fail"]) == (1, 2)
    assert "marts.fct_area_quarter_hour" in webhook.get_message("the quality run failed")
    assert "gone.parquet" in webhook.get_message("the quality run failed")
    assert "marts.fct_energy_balance" in webhook.get_message("quality checks warn")

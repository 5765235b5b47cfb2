"""The checkout opens an instance, and restores a backup, that a released version wrote."""

import json

import pytest

from tests.upgrade.meter_files import (
    CURRENT_INTERVAL_START,
    ERASED_METER_ID,
    HISTORY_END,
    HISTORY_START,
    IMPORT_WH_PER_INTERVAL,
    INTERVAL,
    MUNICIPALITY_CODE,
    RETAINED_METER_IDS,
    list_timestamps,
)
from tests.upgrade.population import RELEASED_RUN_ID
from tests.upgrade.relations import assert_same_rows, drop_column
from tests.upgrade.user_code import USER_DAG_ID, USER_MODEL, run_user_dag

# The timeout covers fixtures, and a single test can require all of them.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]


def collect_values(observation, relation, column):
    return {json.loads(row)[column] for row in observation.snapshot[relation]}


def test_release_stored_rows_in_every_public_relation(baseline):
    snapshot = baseline.observation.snapshot
    schemas = {relation.partition(".")[0] for relation in snapshot}
    assert schemas == {"serving", "published", "marts", "snapshots", "raw", "live", "ops", "access"}
    assert {relation for relation, rows in snapshot.items() if not rows} == {"raw.stream_losses"}
    assert USER_MODEL in snapshot


def test_release_stored_every_kind_of_state(baseline):
    observation = baseline.observation
    qualities = collect_values(observation, "marts.fct_meter_quarter_hour", "electricity_quality")
    assert qualities >= {"measured", "estimated", "reported", "edited"}
    assert collect_values(observation, "raw.forgotten_meters", "meter_id") == {ERASED_METER_ID}
    assert collect_values(observation, "ops.archive_files", "source") == {"meter_readings", "meter_usage"}
    assert len(collect_values(observation, "marts.dim_cbs_release", "modified_at")) == 2
    assert collect_values(observation, "snapshots.snap_regions", "dbt_valid_to") - {None}
    assert collect_values(observation, "published.area_quarter_hour", "import_wh") - {None}
    assert baseline.checkpoint_count > 0
    assert baseline.unconsumed_reading_count > 0


def test_upgrade_preserves_public_relations(baseline, after_upgrade):
    assert_same_rows(baseline.observation.snapshot, after_upgrade.snapshot)


def test_batch_after_upgrade_changes_nothing(baseline, after_upgrade_batch):
    assert after_upgrade_batch.batch_counts["meters"]["events"] == 0
    assert_same_rows(baseline.observation.snapshot, after_upgrade_batch.snapshot)


def test_restore_preserves_public_relations(baseline, after_restore):
    assert_same_rows(baseline.observation.snapshot, after_restore.snapshot)


def test_batch_after_restore_changes_nothing(baseline, after_restore_batch):
    assert after_restore_batch.batch_counts["meters"]["events"] == 0
    assert_same_rows(baseline.observation.snapshot, after_restore_batch.snapshot)


def test_first_batch_rebuilds_changed_cbs_models(after_upgrade_batch, after_restore_batch):
    assert after_upgrade_batch.batch_counts["cbs"]["built"]
    assert after_restore_batch.batch_counts["cbs"]["built"]


@pytest.mark.usefixtures("after_restore_batch")
def test_first_batch_fills_new_portfolio_columns_without_new_events(restored_instance):
    peak_shares = restored_instance.fetch_rows(
        """select distinct peak_import_measured_pct is null and peak_import_kw > 0, measured_days_pct is null
        from marts.mart_area_peak where meters > 0"""
    )
    assert peak_shares == [(False, False)]
    # No meter has a full year, so `extra_cost_eur` keeps its released value.
    assert restored_instance.fetch_rows(
        """select distinct is_full_year, part_year_extra_cost_eur = extra_cost_eur
        from marts.mart_net_metering_area"""
    ) == [(False, True)]


def test_rebuild_from_archive_gives_same_rows(baseline, after_rebuild):
    snapshot = baseline.observation.snapshot
    assert min(collect_values(after_rebuild, "raw.meter_readings", "read_at")) > HISTORY_START.isoformat()
    assert after_rebuild.batch_counts["meters"]["meter_days"] >= snapshot["marts.agg_meter_daily"].total()
    # `version` derives from the time at which a month was last settled.
    assert_same_rows(
        drop_column(snapshot, "marts.mart_area_peak", "version"),
        drop_column(after_rebuild.snapshot, "marts.mart_area_peak", "version"),
    )


def test_users_keep_passwords_and_privileges(baseline, after_upgrade, after_upgrade_batch):
    expected = baseline.observation.readable_row_counts
    assert set(expected["public"]) == {"published.area_quarter_hour"}
    assert "raw.meter_readings" in expected["operator"].keys() - expected["analyst"].keys()
    for relation in ("marts.agg_meter_daily", USER_MODEL):
        assert 0 < expected["analyst"][relation] < expected["operator"][relation]
    assert after_upgrade.readable_row_counts == expected
    assert after_upgrade_batch.readable_row_counts == expected


def test_worker_resumes_at_stored_offsets(baseline, after_worker_start):
    before, after = baseline.observation.snapshot, after_worker_start.snapshot
    expected_row_count = before["raw.meter_readings"].total() + baseline.unconsumed_reading_count
    assert after["raw.meter_readings"].total() == expected_row_count
    for relation in ("raw.meter_usage", "raw.dead_letters", "raw.stream_losses", "live.cbs_replay"):
        assert after[relation] == before[relation], relation


@pytest.mark.parametrize("relation", ["live.area_quarter_hour", "serving.area_quarter_hour"])
def test_intervals_around_upgrade_count_once(resumed_instance, relation):
    """In `live`, the interval that starts at HISTORY_END needs the reading in the release's checkpoint."""
    timestamps = list_timestamps(HISTORY_END - 8 * INTERVAL, CURRENT_INTERVAL_START - INTERVAL)
    rows = resumed_instance.fetch_rows(
        f"select starts_at, import_wh from {relation} where municipality_code = %s and starts_at = any(%s)",
        [MUNICIPALITY_CODE, timestamps],
    )
    expected_import_wh = len(RETAINED_METER_IDS) * IMPORT_WH_PER_INTERVAL
    assert sorted(rows) == [(starts_at, expected_import_wh) for starts_at in timestamps]


def test_erased_meter_stays_erased_after_reimport(resumed_instance):
    for relation in ("raw.meter_readings", "marts.fct_meter_quarter_hour", USER_MODEL):
        query = f"select count(*) from {relation} where meter_id = %s"
        assert resumed_instance.fetch_value(query, [ERASED_METER_ID]) == 0, relation


def test_user_model_includes_readings_after_upgrade(resumed_instance):
    query = f"select sum(import_wh) from {USER_MODEL} where meter_id = %s"
    expected_import_wh = (CURRENT_INTERVAL_START - HISTORY_START) // INTERVAL * IMPORT_WH_PER_INTERVAL
    assert resumed_instance.fetch_value(query, [RETAINED_METER_IDS[0]]) == expected_import_wh


def test_airflow_lists_runs_from_before_upgrade(airflow_instance):
    output = airflow_instance.run_airflow_command("dags", "list-runs", USER_DAG_ID, "--output", "json")
    # Airflow writes its log to stdout too, before the result.
    runs = json.loads(output.splitlines()[-1])
    assert (RELEASED_RUN_ID, "success") in {(run["run_id"], run["state"]) for run in runs}


def test_user_dag_runs_after_upgrade(airflow_instance):
    assert run_user_dag(airflow_instance, "after_upgrade") == "success"
    result = airflow_instance.fetch_value("select value from airflow.xcom_v2 order by timestamp desc limit 1")
    assert result == [{"row_count": airflow_instance.fetch_value(f"select count(*) from {USER_MODEL}")}]

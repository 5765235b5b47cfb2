"""The effect of archiving on totals and disk usage, with 30 days of readings and a retention of 7."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from producers.simulator import Fleet
from tests.support.batch_helpers import METER_TOTALS_QUERY, compute_expected_totals, compute_relation_digests
from tests.support.raw import insert_raw_events
from warehouse.batch.dbt_project import prepare_dbt_project

END = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
START = END - timedelta(days=30)
RAW_BYTES_QUERY = (
    "select sum(pg_total_relation_size(relid))::bigint from pg_partition_tree('raw.reading_blocks')"
)


@pytest.fixture
def empty_warehouse(servers):
    servers.reset_instance("kafka,postgres")
    return servers


def run_archive(platform):
    """Archive with a retention of 7 days, and return the reported counts."""
    return json.loads(platform.run_command("maintain", "--keep-days", 7, "--json").stdout)["archive"]


@pytest.mark.parametrize(
    ("meter_count", "interval_seconds"),
    [pytest.param(1, 1, id="one meter at 1 Hz", marks=pytest.mark.slow), pytest.param(20, 900, id="fleet")],
)
def test_archiving_frees_space_and_neither_it_nor_a_rebuild_changes_totals(
    empty_warehouse, meter_count, interval_seconds
):
    fleet = Fleet(meter_count)
    insert_raw_events(empty_warehouse, registrations=fleet.build_registrations())
    for readings in fleet.generate_readings(START, END, interval_seconds):
        insert_raw_events(empty_warehouse, readings)
    empty_warehouse.run_command("batch", "--only", "meters")
    assert empty_warehouse.fetch_rows(METER_TOTALS_QUERY) == compute_expected_totals(fleet, START, END)
    original_digests = compute_relation_digests(empty_warehouse)
    raw_bytes = empty_warehouse.fetch_value(RAW_BYTES_QUERY)

    run_archive(empty_warehouse)
    assert compute_relation_digests(empty_warehouse) == original_digests
    # Only whole weeks are archived, so between 7 and 14 of the 30 days remain.
    oldest_raw_timestamp = empty_warehouse.fetch_value("select min(read_at) from raw.meter_readings")
    assert 7 <= (END - oldest_raw_timestamp).days < 14
    retained_fraction = (END - oldest_raw_timestamp) / (END - START)
    assert empty_warehouse.fetch_value(RAW_BYTES_QUERY) < raw_bytes * (retained_fraction + 0.1)
    archive_paths = list((empty_warehouse.instance_directory / "archive").rglob("*.parquet"))
    archived_row_count = pl.scan_parquet(archive_paths).select(pl.len()).collect().item()
    archived_seconds = (oldest_raw_timestamp - START).total_seconds()
    assert archived_row_count == meter_count * archived_seconds / interval_seconds
    assert sum(path.stat().st_size for path in archive_paths) <= 10 * archived_row_count

    empty_warehouse.run_command("batch", "--only", "meters", "--rebuild")
    assert compute_relation_digests(empty_warehouse) == original_digests
    assert empty_warehouse.fetch_value("select pg_relation_size('raw.reloaded_meter_readings')") == 0


@pytest.mark.slow
def test_late_data_is_archived_and_a_full_refresh_retains_archived_days(empty_warehouse):
    def build_reading(day, kwh):
        return {
            "meter_id": "a",
            "read_at": datetime(2025, 5, day, 22, tzinfo=UTC),
            "import_t1_wh": kwh * 1000,
        }

    def build_usage(dm3):
        time_range = {
            "starts_at": datetime(2025, 5, 1, 22, tzinfo=UTC),
            "ends_at": datetime(2025, 5, 2, 22, tzinfo=UTC),
        }
        return {"meter_id": "b", "gas_dm3": dm3, **time_range}

    daily_query = (
        "select coalesce(import_wh, gas_dm3) from marts.agg_meter_daily order by meter_id, local_date"
    )
    insert_raw_events(empty_warehouse, [build_reading(1, 100), build_reading(3, 120)], [build_usage(960)])
    empty_warehouse.run_command("batch", "--only", "meters")
    assert run_archive(empty_warehouse)["rows"] == 3

    insert_raw_events(empty_warehouse, [build_reading(2, 104), build_reading(2, 104)])
    empty_warehouse.run_command("batch", "--only", "meters")
    assert empty_warehouse.fetch_rows(daily_query) == [(4000,), (16000,), (960,)]
    assert run_archive(empty_warehouse)["rows"] == 2

    subprocess.run(
        [sys.executable, "-P", "-m", "dbt.cli.main", "build", "--full-refresh", "--select", "tag:meters"],
        env=empty_warehouse.environment | prepare_dbt_project(empty_warehouse.settings),
        check=True,
    )
    assert empty_warehouse.fetch_rows(daily_query) == [(4000,), (16000,), (960,)]

    # A rebuild must fail on a missing archive file, rather than settle that week as empty.
    [usage_path] = (empty_warehouse.instance_directory / "archive" / "meter_usage").iterdir()
    moved_path = usage_path.rename(usage_path.with_suffix(".moved"))
    failed_rebuild = empty_warehouse.run_command("batch", "--only", "meters", "--rebuild", check=False)
    assert "from a backup" in failed_rebuild.stderr
    assert empty_warehouse.fetch_rows(daily_query) == [(4000,), (16000,), (960,)]
    moved_path.rename(usage_path)
    empty_warehouse.run_command("batch", "--only", "meters", "--rebuild")
    assert empty_warehouse.fetch_rows(daily_query) == [(4000,), (16000,), (960,)]

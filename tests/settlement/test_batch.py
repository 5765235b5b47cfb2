"""The batch layer: pending loads, the watermark and the audit."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.raw import insert_raw_events
from warehouse.batch.dbt_project import prepare_dbt_project
from warehouse.batch.settlement import ReloadRequest, merge_reload_requests
from warehouse.db.locks import acquire_batch_lock

QUARTER_HOUR = timedelta(minutes=15)
# Each meter uses 100 Wh per interval, for the eight hours before the current hour.
END = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
INTERVAL_STARTS = [END - interval_count * QUARTER_HOUR for interval_count in range(32, 0, -1)]
SERVING_QUERY = "select starts_at, import_wh, is_settled from serving.area_quarter_hour order by starts_at"
SETTLED_WH_QUERY = "select sum(import_wh) from marts.fct_area_quarter_hour"


@dataclass(frozen=True)
class FirstBatch:
    serving_rows_before: list
    started_at: datetime
    finished_at: datetime
    counts: dict


def build_readings(meter_id):
    return [
        {"meter_id": meter_id, "read_at": read_at, "import_t1_wh": 100 * index}
        for index, read_at in enumerate([*INTERVAL_STARTS, END])
    ]


def insert_two_pending_loads(platform):
    """Insert the 3,200 Wh of a new meter b, and 100 Wh more for meter a."""
    insert_raw_events(platform, build_readings("b"))
    insert_raw_events(platform, [{"meter_id": "a", "read_at": END + QUARTER_HOUR, "import_t1_wh": 3300}])


def run_dbt(platform, *arguments):
    return subprocess.run(
        [sys.executable, "-P", "-m", "dbt.cli.main", *arguments],
        env=os.environ | prepare_dbt_project(platform.settings),
        capture_output=True,
        text=True,
    )


def fetch_watermark(platform):
    return platform.fetch_value("select cut_at from raw.settlement_cut")


def set_watermark(platform, watermark):
    platform.fetch_rows("update raw.settlement_cut set cut_at = %s", [watermark])


def count_pending_loads(platform):
    return platform.fetch_value("select count(*) from raw.pending_loads")


@pytest.fixture(scope="module")
def first_batch(warehouse):
    """Settle meter a, whose live totals are 90 Wh per interval instead of 100."""
    insert_raw_events(warehouse, build_readings("a"))
    warehouse.fetch_rows(
        """insert into live.area_quarter_hour (starts_at, import_wh, meters, municipality_code)
        select unnest(%s), 90, 1, 'unknown'""",
        [INTERVAL_STARTS],
    )
    serving_rows_before, started_at = warehouse.fetch_rows(SERVING_QUERY), datetime.now(UTC)
    counts = json.loads(warehouse.run_command("batch", "--only", "meters", "--json").stdout)
    return FirstBatch(serving_rows_before, started_at, datetime.now(UTC), counts)


@pytest.fixture
def warehouse_copy(warehouse, first_batch):
    """Yield the warehouse after the first batch, and discard the test's changes to it."""
    with warehouse.use_database_copy():
        yield warehouse


def test_serving_returns_live_totals_before_the_first_batch(first_batch):
    assert first_batch.serving_rows_before == [(start, 90, False) for start in INTERVAL_STARTS]


def test_a_batch_advances_the_watermark_and_serving_has_each_interval_once(warehouse, first_batch):
    watermark = fetch_watermark(warehouse)

    assert first_batch.started_at - QUARTER_HOUR < watermark + timedelta(hours=2) <= first_batch.finished_at
    assert (watermark.minute % 15, watermark.second) == (0, 0)
    assert (first_batch.counts["meters"]["events"], count_pending_loads(warehouse)) == (33, 0)
    assert warehouse.fetch_rows(SERVING_QUERY) == [
        (start, 100 if start < watermark else 90, start < watermark) for start in INTERVAL_STARTS
    ]
    assert warehouse.fetch_value(SETTLED_WH_QUERY) == 3200


def test_live_is_compared_with_settled_up_to_the_watermark(warehouse, first_batch):
    watermark = fetch_watermark(warehouse)
    settled_count = sum(start < watermark for start in INTERVAL_STARTS)
    query = """select sum(differing_quarters), sum(import_difference_wh), min(likely_cause)
        from marts.mart_live_accuracy"""
    assert warehouse.fetch_rows(query) == [
        (settled_count, -10 * settled_count, "late readings or registrations")
    ]


def test_a_backfill_repairs_its_days_and_does_not_move_the_watermark(warehouse_copy):
    set_watermark(warehouse_copy, INTERVAL_STARTS[4])
    warehouse_copy.fetch_rows(
        "update settlement.meter_days set import_wh = 1; update settlement.area_quarters set import_wh = 2"
    )
    warehouse_copy.run_command(
        "batch", "--from", END.date() - timedelta(days=1), "--to", END.date() + timedelta(days=1)
    )

    assert warehouse_copy.fetch_value("select sum(import_wh) from marts.agg_meter_daily") == 3200
    assert warehouse_copy.fetch_value(SETTLED_WH_QUERY) == 3200
    assert fetch_watermark(warehouse_copy) == INTERVAL_STARTS[4]


def test_plain_dbt_cannot_run_during_a_batch_or_run_part_of_an_iteration(warehouse_copy):
    insert_raw_events(warehouse_copy, build_readings("b"))
    with acquire_batch_lock(warehouse_copy.settings):
        assert "under way" in run_dbt(warehouse_copy, "run", "--select", "int_meters__loads").stdout
    assert "runs whole" in run_dbt(warehouse_copy, "run", "--select", "int_meters__published").stdout
    assert (warehouse_copy.fetch_value(SETTLED_WH_QUERY), count_pending_loads(warehouse_copy)) == (3200, 1)


def test_days_that_fail_the_audit_are_not_published_even_when_dbt_skips_tests(warehouse_copy):
    set_watermark(warehouse_copy, INTERVAL_STARTS[4])
    warehouse_copy.fetch_rows(
        "update settlement.meter_quarters set import_t1_wh[1] = -5, electricity_quality[1] = 1"
    )
    insert_two_pending_loads(warehouse_copy)
    days_query = "select * from settlement.meter_days order by meter_id, local_date"
    days_before = warehouse_copy.fetch_rows(days_query)

    output = run_dbt(warehouse_copy, "run", "--select", "tag:settlement").stdout

    assert "The audit of the new days failed" in output
    assert warehouse_copy.fetch_rows(days_query) == days_before
    assert (count_pending_loads(warehouse_copy), fetch_watermark(warehouse_copy)) == (2, INTERVAL_STARTS[4])


def test_a_full_refresh_drops_no_dependent_view_and_never_moves_the_watermark_back(warehouse_copy):
    insert_two_pending_loads(warehouse_copy)
    warehouse_copy.fetch_rows(
        "truncate settlement.meter_quarters, settlement.meter_days, settlement.area_quarters"
    )
    warehouse_copy.fetch_rows(
        "insert into settlement.due values ('a', 'electricity', %s, %s)", [INTERVAL_STARTS[0], END]
    )
    set_watermark(warehouse_copy, END)
    warehouse_copy.fetch_rows(
        """create view public.user_view as select meter_id from marts.agg_meter_daily
        union all select meter_id from marts.mart_meter_attention"""
    )

    assert run_dbt(warehouse_copy, "build", "--full-refresh", "--select", "tag:meters").returncode == 0
    assert set(warehouse_copy.fetch_rows("select * from public.user_view")) == {("a",), ("b",)}
    assert warehouse_copy.fetch_value(SETTLED_WH_QUERY) == 6500
    assert (count_pending_loads(warehouse_copy), fetch_watermark(warehouse_copy)) == (0, END)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--from", "2026-05-01"], "both --from and --to"),
        (["--from", "2026-05-02", "--to", "2026-05-01"], "later than"),
        (["--from", "2026-05-01", "--to", "2026-05-02", "--rebuild"], "cannot be combined"),
    ],
)
def test_an_invalid_date_range_is_rejected(warehouse, options, expected_message):
    completed_process = warehouse.run_command("batch", *options, check=False)
    assert completed_process.returncode == 2
    assert expected_message in completed_process.stderr


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(1, 50), st.integers(1, 100)), min_size=1))
def test_a_merged_reload_covers_its_requests_and_exceeds_the_limit_only_for_one_meter(request_parameters):
    requests = [
        ReloadRequest(
            [str(index)], END + timedelta(first_day), END + timedelta(first_day + day_count), readings_per_day
        )
        for index, (first_day, day_count, readings_per_day) in enumerate(request_parameters)
    ]
    merged = merge_reload_requests(requests, 4000)

    included = [requests[int(meter_id)] for meter_id in merged.meter_ids]
    assert included == requests[: len(included)] != []
    assert all(merged.start <= request.start and request.end <= merged.end for request in included)
    reading_count = (merged.end - merged.start).days * sum(request.readings_per_day for request in included)
    assert len(included) == 1 or reading_count <= 4000

"""Random streams with data faults, split over several batch runs, compared with the reference."""

import os
from collections import defaultdict

import pytest

from stroomlijn.events.schemas import REGISTER_FIELDS
from tests.settlement import reference
from tests.settlement.streams import BatchInput, generate_meter_events
from tests.support.raw import insert_raw_events

# STROOMLIJN_TEST_SEEDS=1000-3000 selects other meters.
SEEDS = range(*map(int, os.environ.get("STROOMLIJN_TEST_SEEDS", "0-150").split("-")))
BATCH_RUN_COUNT = 3
VALUE_COLUMNS = (*REGISTER_FIELDS, "electricity_quality", "gas_quality")
SETTLEMENT_TABLES = ("meter_quarters", "meter_days", "findings", "area_quarters", "area_days")


def merge_inputs(batch_inputs):
    merged = BatchInput()
    for batch_input in batch_inputs:
        merged.readings += batch_input.readings
        merged.usage += batch_input.usage
        merged.registrations += batch_input.registrations
    return merged


def fetch_published_results(platform):
    """Return each meter's intervals and findings, in the format of `reference.settle_meter`."""
    intervals, findings = defaultdict(dict), defaultdict(set)
    query = f"select meter_id, starts_at, {', '.join(VALUE_COLUMNS)} from marts.fct_meter_quarter_hour"
    for meter_id, start, *values in platform.fetch_rows(query):
        intervals[meter_id][start] = {
            column: value for column, value in zip(VALUE_COLUMNS, values, strict=True) if value is not None
        }
    query = "select meter_id, register, read_at, value, finding from marts.fct_meter_finding"
    for meter_id, *finding in platform.fetch_rows(query):
        findings[meter_id].add(tuple(finding))
    return {f"M{seed}": (intervals[f"M{seed}"], findings[f"M{seed}"]) for seed in SEEDS}


@pytest.fixture(scope="module")
def inputs_by_meter():
    return {f"M{seed}": generate_meter_events(seed, BATCH_RUN_COUNT) for seed in SEEDS}


@pytest.fixture(scope="module")
def run_results(warehouse, inputs_by_meter):
    """Return, per batch run, the published results and the reference's results for all events so far."""
    results = []
    for run_index in range(BATCH_RUN_COUNT):
        insert_raw_events(
            warehouse,
            **vars(merge_inputs(batch_inputs[run_index] for batch_inputs in inputs_by_meter.values())),
        )
        warehouse.run_command("batch", "--only", "meters")
        expected = {
            meter_id: reference.settle_meter(**vars(merge_inputs(batch_inputs[: run_index + 1])))
            for meter_id, batch_inputs in inputs_by_meter.items()
        }
        results.append((fetch_published_results(warehouse), expected))
    return results


@pytest.mark.parametrize("run_index", range(BATCH_RUN_COUNT))
def test_each_batch_run_equals_the_reference(run_results, run_index):
    actual, expected = run_results[run_index]
    mismatched_meter_ids = [meter_id for meter_id in expected if actual[meter_id] != expected[meter_id]]
    for meter_id in mismatched_meter_ids[:1]:
        assert actual[meter_id][1] == expected[meter_id][1], mismatched_meter_ids
        assert actual[meter_id][0] == expected[meter_id][0], mismatched_meter_ids


def test_the_streams_cover_every_finding_reason(warehouse, run_results):
    assert {
        reason for (reason,) in warehouse.fetch_rows("select distinct reason from marts.fct_meter_finding")
    } >= {*("conflict", "zero", "too_high", "too_low", "new_serial", "fall", "jump", "over_ceiling")}
    assert warehouse.fetch_value("select max(rounds) from settlement.batches") > 1


def test_an_area_is_the_sum_of_the_meters_registered_in_it_at_the_time(
    warehouse, inputs_by_meter, run_results
):
    expected = defaultdict(lambda: [None, None, None, 0])
    for meter_id, (intervals, _) in run_results[-1][1].items():
        registrations = merge_inputs(inputs_by_meter[meter_id]).registrations
        for start, values in intervals.items():
            area = expected[reference.find_registration(start, registrations)["municipality_code"], start]
            area[3] += 1
            for column_index, name in zip((0, 0, 1, 1, 2), REGISTER_FIELDS, strict=True):
                if name in values:
                    area[column_index] = (area[column_index] or 0) + values[name]

    query = "select municipality_code, starts_at, import_wh, export_wh, gas_dm3, meters"
    rows = warehouse.fetch_rows(f"{query} from marts.fct_area_quarter_hour")
    assert {(code, start): values for code, start, *values in rows} == expected


def test_intervals_days_and_months_have_equal_totals(warehouse, run_results):
    def fetch_totals(mart, key_columns):
        sum_columns = "sum(import_wh), sum(export_wh), sum(gas_dm3)"
        return sorted(
            warehouse.fetch_rows(
                f"select {key_columns}, {sum_columns} from marts.{mart} group by {key_columns}"
            )
        )

    local_date_sql = "(starts_at at time zone 'Europe/Amsterdam')::date"
    month_sql = "date_trunc('month', local_date)::date"
    assert fetch_totals("fct_meter_quarter_hour", f"meter_id, {local_date_sql}") == fetch_totals(
        "agg_meter_daily", "meter_id, local_date"
    )
    assert fetch_totals("agg_meter_daily", f"meter_id, {month_sql}") == fetch_totals(
        "agg_meter_monthly", "meter_id, month_date"
    )
    for area in ("municipality", "province"):
        assert fetch_totals(f"agg_{area}_daily", "local_date") == fetch_totals(
            "fct_area_quarter_hour", local_date_sql
        )
        assert fetch_totals(f"agg_{area}_monthly", "month_date") == fetch_totals(
            "agg_meter_monthly", "month_date"
        )


def test_a_rebuild_from_empty_tables_equals_the_incremental_result(warehouse, run_results):
    def fetch_table_contents():
        return {
            table: warehouse.fetch_rows(
                f"select to_jsonb(entry) - 'changed_at' from settlement.{table} as entry order by 1"
            )
            for table in SETTLEMENT_TABLES
        }

    incremental_contents = fetch_table_contents()
    with warehouse.use_database_copy():
        warehouse.fetch_rows(
            f"truncate {', '.join(f'settlement.{table}' for table in (*SETTLEMENT_TABLES, 'ties'))}"
        )
        warehouse.run_command("batch", "--rebuild", "--only", "meters")
        assert fetch_table_contents() == incremental_contents

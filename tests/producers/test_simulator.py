from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from producers.simulator import Fleet
from producers.simulator.fault_injection import generate_readings_with_anomalies
from producers.simulator.housing_stock import build_housing_stock
from stroomlijn.events.schemas import REGISTER_FIELDS

FLEET = Fleet(300, seed=7)
YEAR_RANGE = datetime(2025, 1, 1, tzinfo=UTC), datetime(2026, 1, 1, tzinfo=UTC)


def collect_readings(start, hours, interval_seconds=900, fleet=FLEET):
    return pl.concat(fleet.generate_readings(start, start + timedelta(hours=hours), interval_seconds))


def sum_fleet_usage(start, end):
    return (
        FLEET.compute_usage_totals(*map(datetime.fromisoformat, (start, end)))
        .drop("meter_id")
        .sum()
        .row(0, named=True)
    )


@settings(max_examples=25)
@given(st.integers(1_110_000_000, 1_900_000_000), st.sampled_from([1, 7, 60, 900, 3600]))
def test_registers_never_decrease_or_exceed_the_maximum_rate(start_seconds, interval_seconds):
    frame = collect_readings(
        datetime.fromtimestamp(start_seconds, UTC), 60 * interval_seconds / 3600, interval_seconds
    )
    deltas = frame.select(pl.col(REGISTER_FIELDS).diff().over("meter_id"))
    assert min(deltas.min().row(0)) >= 0
    assert max(deltas.max().row(0)) <= 1 + 25_000 * interval_seconds / 3600


def test_runs_are_consistent_across_time_ranges_intervals_and_fleet_sizes():
    start = datetime(2025, 10, 25, 22, tzinfo=UTC)
    history = collect_readings(start - timedelta(days=1), 28)
    live = collect_readings(start, 4, 10, Fleet(20, seed=7))
    shared = history.join(live, on=["meter_id", "read_at"], how="semi")
    assert len(shared) == 20 * 17
    assert shared.equals(live.join(history, on=["meter_id", "read_at"], how="semi"))


def test_fleets_of_other_seeds_share_no_meter_and_no_id_is_an_ean():
    assert FLEET.meter_ids[299] == "SIM-7-0000299"
    assert not set(FLEET.meter_ids) & set(Fleet(300, seed=70).meter_ids)


def test_usage_follows_daily_and_seasonal_profiles():
    january = sum_fleet_usage("2025-01-01T00:00Z", "2025-02-01T00:00Z")
    july = sum_fleet_usage("2025-07-01T00:00Z", "2025-08-01T00:00Z")
    assert january["gas_dm3"] > 5 * july["gas_dm3"] > 0
    assert july["export_wh"] > 5 * january["export_wh"]
    off_peak = sum_fleet_usage("2025-01-14T02:00Z", "2025-01-14T03:00Z")
    peak = sum_fleet_usage("2025-01-14T17:00Z", "2025-01-14T18:00Z")
    assert peak["import_wh"] > 2 * off_peak["import_wh"]
    assert (off_peak["export_wh"], off_peak["import_t2_wh"], peak["import_t1_wh"]) == (0, 0, 0)
    assert sum_fleet_usage("2025-01-18T00:00+01:00", "2025-01-20T00:00+01:00")["import_t2_wh"] == 0


def test_fleet_power_varies_within_a_quarter_hour():
    frame = collect_readings(datetime(2025, 1, 14, 17, tzinfo=UTC), 0.25, 30)
    deltas = frame.group_by("read_at").agg(pl.sum("import_t2_wh")).sort("read_at")["import_t2_wh"].diff()
    assert 1.1 < deltas.max() / deltas.min() < 2


def test_only_households_with_solar_panels_export():
    households = FLEET.compute_usage_totals(*YEAR_RANGE).join(FLEET.build_registrations(), on="meter_id")
    assert ((households["export_wh"] > 0) == households["has_solar"]).all()


def test_a_calibrated_fleet_matches_the_cbs_averages():
    municipalities = pl.DataFrame({"municipality_code": ["GM0001", "GM0002"], "inhabitants": [3.0, 1.0]})
    local_average = {
        "municipality_code": "GM0001",
        "dwelling_type": "terraced",
        "import_wh": 5e6,
        "gas_dm3": 2e5,
    }
    fleet = Fleet(20_000, dwelling_stock=build_housing_stock(municipalities, pl.DataFrame([local_average])))
    households = (
        fleet.compute_usage_totals(*YEAR_RANGE)
        .join(fleet.build_registrations(), on="meter_id")
        .filter(dwelling_type="terraced")
    )
    averages = households.group_by("municipality_code").agg(pl.len(), pl.mean("import_wh", "gas_dm3"))
    calibrated, national = (row[1:] for row in sorted(averages.rows()))
    assert calibrated == pytest.approx((20_000 * 0.29 * 0.75, 5e6, 2e5), rel=0.05)
    assert national == pytest.approx((20_000 * 0.29 * 0.25, 2.53e6, 7.7e5), rel=0.05)


def test_every_fault_type_is_injected():
    readings = pl.concat(
        generate_readings_with_anomalies(FLEET, YEAR_RANGE[0], YEAR_RANGE[0] + timedelta(days=3))
    )
    delays = readings.select((pl.col("read_at").cum_max() - pl.col("read_at")).over("meter_id")).to_series()
    aligned_readings = readings.filter(pl.col("read_at").dt.microsecond() == 0)
    assert readings.is_duplicated().any()
    assert delays.is_between(timedelta(minutes=15), timedelta(days=1)).any()
    assert delays.max() > timedelta(days=1)
    assert len(aligned_readings.unique(["meter_id", "read_at"])) < 300 * (3 * 96 + 1)
    assert (aligned_readings["import_t1_wh"] == 0).any()
    assert readings["serial"].n_unique() > 300

"""The live aggregation, compared with a pure Python implementation of rule 1 in docs/rules.md."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_processors.meter_state import MeterStateStore
from stroomlijn.events.arrays import to_epoch_us
from stroomlijn.events.decoding import get_frame_schema
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTER_FIELDS

START = datetime(2026, 5, 1, tzinfo=UTC)
MICROSECOND, MINUTE, QUARTER, DAY = (timedelta(seconds=s) for s in (1e-6, 60, 900, 86400))


def aggregate_readings(state_store, readings, window_start=START):
    frame = pl.DataFrame(
        [{"meter_id": "m", **reading} for reading in readings], schema=get_frame_schema(READINGS_TOPIC)
    )
    return state_store.aggregate_readings(
        frame,
        state_store.assign_slots(frame["meter_id"]),
        to_epoch_us(window_start),
        to_epoch_us(window_start),
    )


def register_periods(state_store, *periods):
    rows = [("m", to_epoch_us(start) if start else 0, code, capacity) for start, code, capacity in periods]
    schema = {
        "meter_id": pl.String,
        "from_us": pl.Int64,
        "municipality_code": pl.String,
        "capacity_kw": pl.Float64,
    }
    state_store.set_registry_periods(pl.DataFrame(rows, schema=schema, orient="row"))


def build_readings(values, interval=QUARTER, name="import_t1_wh"):
    return [{"read_at": START + index * interval, name: value} for index, value in enumerate(values)]


def sum_by_bucket(frames):
    sums = defaultdict(Counter)
    for frame in frames:
        for row in frame.iter_rows(named=True):
            starts_at, _ = row.pop("starts_at"), row.pop("municipality_code")
            sums[starts_at].update({name: value for name, value in row.items() if value is not None})
    return {starts_at: dict(quantities) for starts_at, quantities in sums.items()}


def compute_expected_totals(readings, bucket_length):
    expected = defaultdict(Counter)
    for name in REGISTER_FIELDS:
        quantity = name.replace("_t1", "").replace("_t2", "")
        points = [
            (reading["read_at"], reading[name]) for reading in readings if reading.get(name) is not None
        ]
        for (start, start_value), (end, end_value) in pairwise(points):
            bucket_start = START + (start - START) // bucket_length * bucket_length
            while bucket_start < end:
                boundary_values = [
                    (end_value - start_value)
                    * ((min(max(boundary, start), end) - start) // MICROSECOND)
                    // ((end - start) // MICROSECOND)
                    for boundary in (bucket_start, bucket_start + bucket_length)
                ]
                expected[bucket_start][quantity] += boundary_values[1] - boundary_values[0]
                bucket_start += bucket_length
    return {starts_at: dict(quantities) for starts_at, quantities in expected.items()}


@st.composite
def draw_clean_readings(draw):
    gaps_us = draw(
        st.lists(st.integers(1, 7200 * 10**6) | st.sampled_from([60 * 10**6, 900 * 10**6]), max_size=12)
    )
    readings = [{"read_at": START + offset_us * MICROSECOND} for offset_us in accumulate(gaps_us)]
    for name in draw(st.sets(st.sampled_from(REGISTER_FIELDS))):
        value = draw(st.sampled_from([0, 7, 10**14]))
        for reading in readings:
            value += draw(st.integers(0, 1000))
            reading[name] = draw(st.sampled_from([value, value, value, None]))
    return readings


@given(draw_clean_readings(), st.data())
def test_clean_readings_are_prorated_for_any_batching_duplication_or_restore(readings, data):
    state_store, batch_deltas, processed_count = MeterStateStore(1), [], 0
    while processed_count < len(readings):
        batch_end = data.draw(st.integers(processed_count + 1, len(readings)))
        batch_deltas.append(
            aggregate_readings(
                state_store, data.draw(st.permutations(readings[max(0, processed_count - 2) : batch_end]))
            )
        )
        serialized_state, state_store, processed_count = (
            state_store.serialize_partition(0),
            MeterStateStore(1),
            batch_end,
        )
        state_store.restore_partition(serialized_state)
    quarters = sum_by_bucket(deltas.quarter_hour_rows for deltas in batch_deltas)
    assert {quantities.pop("meters") for quantities in quarters.values()} <= {1}
    assert quarters == compute_expected_totals(readings, QUARTER)
    assert sum_by_bucket(deltas.minute_rows for deltas in batch_deltas) == compute_expected_totals(
        readings, MINUTE
    )


def test_interpolation_is_exact_when_the_product_exceeds_64_bits():
    state_store = MeterStateStore(1)
    register_periods(state_store, (None, "GM0001", 1_000_000))
    readings = build_readings([1, 39 * 10**10 + 7], interval=20 * DAY - MICROSECOND)
    assert sum_by_bucket(
        [aggregate_readings(state_store, readings).quarter_hour_rows.drop("meters")]
    ) == compute_expected_totals(readings, QUARTER)


@pytest.mark.parametrize(
    ("values", "interval", "expected_wh"),
    [
        pytest.param([3000100, 0, 3000150], 5 * MINUTE, 50, id="zero outlier"),
        pytest.param([5000, 0, 0, 5050], 5 * MINUTE, 50, id="zeros on a meter with a low register value"),
        pytest.param([100000, 900000, 100004], MINUTE, 4, id="value in the wrong register"),
        pytest.param([100000, 900000, 120000, 130000], DAY, 30000, id="spike below the maximum rate"),
        pytest.param([9000, 9010, 4000, 9030], QUARTER, 30, id="dip"),
        pytest.param([9000, 9010, 4000, 4010, 4020, 9050, 9060], QUARTER, 30, id="long dip"),
        pytest.param([17000000, 17004000, 0, 100, 200, 300], QUARTER, 4100, id="meter exchange to zero"),
        pytest.param(
            [17000000, 25000000, *range(25001000, 25011000, 1000)],
            DAY,
            9000,
            id="meter exchange to a higher value",
        ),
        pytest.param([100, 200], 401 * DAY, 0, id="gap over 400 days"),
        pytest.param([0, 13750, 27501], QUARTER, 13750, id="at and above the maximum rate"),
    ],
)
def test_anomalies_cause_no_spike_and_no_negative_total(values, interval, expected_wh):
    state_store = MeterStateStore(1)
    quarters = sum_by_bucket(
        aggregate_readings(state_store, [reading]).quarter_hour_rows
        for reading in build_readings(values, interval)
    )
    imports_wh = [quantities["import_wh"] for quantities in quarters.values()]
    assert sum(imports_wh) == expected_wh
    assert min(imports_wh, default=0) >= 0


@given(
    st.lists(st.integers(0, 500), min_size=6, max_size=20),
    st.integers(1, 4),
    st.integers(0, 2 * 10**6) | st.integers(10**6 - 15000, 10**6 + 15000) | st.just(0),
)
def test_single_outlier_never_increases_the_total(deltas, position, outlier):
    values = list(accumulate(deltas, initial=10**6))
    corrupted_values = [*values[:position], outlier, *values[position + 1 :]]
    quarters = aggregate_readings(MeterStateStore(1), build_readings(corrupted_values)).quarter_hour_rows[
        "import_wh"
    ]
    assert quarters.sum() <= sum(deltas)
    assert (quarters >= 0).all()


def test_serial_change_yields_no_delta_and_missing_serial_is_unchanged():
    serials = ["A", None, "B", None]
    readings = [
        reading | {"serial": serial}
        for reading, serial in zip(build_readings([100, 104, 110, 116]), serials, strict=True)
    ]
    assert aggregate_readings(MeterStateStore(1), readings).quarter_hour_rows["import_wh"].to_list() == [4, 6]


def test_gas_is_prorated_by_gas_read_at():
    readings = build_readings([0, 10, 20, 30, 40, 50])
    for index, reading in enumerate(readings):
        reading |= {"gas_dm3": 400 * (index // 4), "gas_read_at": START + index // 4 * 4 * QUARTER}
    quarters = aggregate_readings(MeterStateStore(1), readings).quarter_hour_rows
    assert quarters.select("gas_dm3", "meters", "export_wh").rows() == [(100, 1, None)] * 4 + [
        (None, 1, None)
    ]


def test_delta_is_attributed_to_the_municipality_of_each_quarter_hour():
    state_store = MeterStateStore(1)
    register_periods(state_store, (START + QUARTER, "GM0001", None), (START + 2 * QUARTER, "GM0002", None))
    quarters = aggregate_readings(
        state_store, build_readings([0, 30], interval=3 * QUARTER)
    ).quarter_hour_rows
    assert quarters.select("municipality_code", "import_wh").rows() == [
        ("unknown", 10),
        ("GM0001", 10),
        ("GM0002", 10),
    ]


def test_only_the_part_of_a_delta_inside_the_live_window_is_returned():
    quarters = aggregate_readings(
        MeterStateStore(1), build_readings([0, 10], interval=3 * QUARTER), window_start=START + QUARTER
    ).quarter_hour_rows
    assert quarters["import_wh"].to_list() == [3, 4]


def test_power_is_computed_from_the_latest_delta_within_the_reporting_window():
    state_store = MeterStateStore(1)
    aggregate_readings(state_store, build_readings([0, 100, 350]))
    columns = "import_w", "meters_reporting"
    assert state_store.compute_power(to_epoch_us(START + 3 * QUARTER)).select(columns).rows() == [(1000, 1)]
    assert state_store.compute_power(to_epoch_us(START + 4 * QUARTER)).select(columns).rows() == [(0, 0)]


def test_power_is_smoothed_at_one_reading_per_second():
    state_store = MeterStateStore(1)
    aggregate_readings(
        state_store, build_readings([second // 10 for second in range(600)], interval=timedelta(seconds=1))
    )
    assert state_store.compute_power(to_epoch_us(START + 10 * MINUTE))["import_w"].item() == pytest.approx(
        360, rel=0.1
    )


def build_timed_readings(*points, name="import_t1_wh"):
    """Return a reading for each (offset from START, value) of `points`."""
    return [{"read_at": START + offset, name: value} for offset, value in points]


def compute_import_power(state_store):
    return state_store.compute_power(to_epoch_us(START))["import_w"].sum()


@pytest.mark.parametrize(
    ("elapsed_seconds", "delta_wh", "expected_w"),
    [
        pytest.param(0.001, 1, 60, id="1 Wh in 1 ms is averaged over a minute"),
        pytest.param(1, 100, 6000, id="360 kW for a second is averaged over a minute"),
        pytest.param(1e-6, 13750, 55_000, id="the average is limited to the default capacity"),
        pytest.param(60, 13750, 55_000, id="the limit applies to long intervals"),
        pytest.param(1, 1, 3600, id="one reading per second"),
        pytest.param(10, 5, 1800, id="one reading per ten seconds"),
    ],
)
def test_power_of_a_first_delta_is_limited(elapsed_seconds, delta_wh, expected_w):
    state_store = MeterStateStore(1)
    deltas = aggregate_readings(
        state_store, build_readings([1000, 1000 + delta_wh], timedelta(seconds=elapsed_seconds))
    )
    assert compute_import_power(state_store) == expected_w
    assert deltas.quarter_hour_rows["import_wh"].sum() == delta_wh


@given(
    st.sampled_from([0.5, 55, 1_000_000]),
    st.lists(
        st.tuples(st.sampled_from([1, 1000, 10**6, 60 * 10**6]), st.floats(0, 1), st.booleans()),
        min_size=1,
        max_size=30,
    ),
)
def test_power_is_between_zero_and_the_capacity_for_any_intervals(capacity_kw, steps):
    state_store = MeterStateStore(1)
    register_periods(state_store, (None, "GM0001", capacity_kw))
    offset_us, value = 0, 1000
    for elapsed_us, fraction, is_meter_exchange in [(0, 0, False), *steps]:
        offset_us, value = offset_us + elapsed_us, value + int(fraction * capacity_kw * 250)
        reading = {"read_at": START + offset_us * MICROSECOND, **dict.fromkeys(REGISTER_FIELDS[:4], value)}
        aggregate_readings(state_store, [reading | {"serial": str(offset_us) if is_meter_exchange else None}])
        [powers_w] = state_store.compute_power(to_epoch_us(START)).select("import_w", "export_w").rows()
        assert 0 <= min(powers_w) <= max(powers_w) <= capacity_kw * 1000


@pytest.mark.parametrize(
    ("stored_mw", "expected_w", "expected_next_w"),
    [
        pytest.param(2_000_000, 2000, 1000, id="valid"),
        pytest.param(3_600_000_000, 55_000, 27_500, id="above the capacity"),
        pytest.param(2**63 - 1, 55_000, 27_500, id="saturated"),
        pytest.param(-(2**63), 0, 0, id="overflowed"),
    ],
)
def test_power_in_a_stored_checkpoint_is_limited(stored_mw, expected_w, expected_next_w):
    start_us = to_epoch_us(START)
    register = [start_us, 1001, start_us - 1000, 1000, start_us, 0, 0, stored_mw]
    checkpoint = pl.DataFrame(
        {"meter_id": ["m"], "state": [register + [0] * 40]},
        schema={"meter_id": pl.String, "state": pl.Array(pl.Int64, 48)},
    )
    state_store = MeterStateStore(1)
    state_store.restore_partition(checkpoint.write_ipc(None, compression="lz4").getvalue())
    assert compute_import_power(state_store) == expected_w
    aggregate_readings(state_store, build_timed_readings((MINUTE / 2, 1001)))
    assert compute_import_power(state_store) == expected_next_w


@pytest.mark.parametrize(
    ("capacities_kw", "end_offset", "expected_wh"),
    [
        pytest.param((10, 40), timedelta(0), 5000, id="raised, at the change"),
        pytest.param((40, 10), timedelta(0), 0, id="lowered, at the change"),
        pytest.param((10, 40), -MICROSECOND, 0, id="raised, before the change"),
        pytest.param((40, 10), -MICROSECOND, 5000, id="lowered, before the change"),
        pytest.param((40, 19.9996), timedelta(0), 0, id="the capacity is not rounded to watts"),
    ],
)
def test_a_delta_is_validated_by_the_capacity_at_its_later_reading(capacities_kw, end_offset, expected_wh):
    state_store = MeterStateStore(1)
    register_periods(
        state_store, (None, "GM0001", capacities_kw[0]), (START + DAY, "GM0001", capacities_kw[1])
    )
    readings = build_timed_readings((DAY + end_offset - QUARTER, 1000), (DAY + end_offset, 6000))
    assert aggregate_readings(state_store, readings).quarter_hour_rows["import_wh"].sum() == expected_wh


@given(st.lists(st.dictionaries(st.sampled_from("abcd"), st.integers(1, 3), min_size=1), max_size=8))
def test_replaced_registry_periods_are_released_and_the_latest_ones_apply(updates):
    """Each update maps meter ids to a period count. The periods start at consecutive quarter hours."""
    state_store, latest_codes = MeterStateStore(1), {}
    for version, update in enumerate(updates):
        codes = {
            meter_id: [f"{meter_id}{version}{index}" for index in range(period_count)]
            for meter_id, period_count in update.items()
        }
        latest_codes |= codes
        rows = [
            (meter_id, index and to_epoch_us(START + index * QUARTER), code, 55.0)
            for meter_id, meter_codes in codes.items()
            for index, code in enumerate(meter_codes)
        ]
        state_store.set_registry_periods(
            pl.DataFrame(rows, ["meter_id", "from_us", "municipality_code", "capacity_kw"], orient="row")
        )
    # One row is the period of the unregistered meters, and one is the sentinel.
    assert len(state_store._registry_periods) == 2 + sum(map(len, latest_codes.values()))
    for meter_id in "abcd":
        readings = [reading | {"meter_id": meter_id} for reading in build_readings([0, 10, 20, 30])]
        codes = latest_codes.get(meter_id, ["unknown"])
        quarters = aggregate_readings(state_store, readings).quarter_hour_rows
        assert quarters["municipality_code"].to_list() == (codes + codes[-1:] * 2)[:3]

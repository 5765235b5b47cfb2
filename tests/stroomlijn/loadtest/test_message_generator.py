"""Compare the message generator's computed totals with an independent decoding of its payloads."""

import json
from collections import Counter, defaultdict
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stroomlijn.events.partitioning import compute_partitions
from stroomlijn.events.schemas import REGISTER_FIELDS
from stroomlijn.loadtest.constant_rate_meters import ConstantRateFleet
from stroomlijn.loadtest.latency import Percentiles, compute_latencies, compute_percentiles
from stroomlijn.loadtest.message_generator import ExpectedTotals, MessageGenerator
from stroomlijn.loadtest.runner import choose_next_rate
from stroomlijn.loadtest.schedule import RateSchedule

START_EPOCH_SECONDS = 1_800_000_000


def generate_messages(generator, expected_totals):
    """Return `generator`'s (scheduled seconds, partition, key, payload) tuples; update `expected_totals`."""
    messages = []
    for block in generator.generate_blocks(expected_totals.last_read_at_us.copy()):
        expected_totals.add_block(block, len(block.meter_indices))
        messages += zip(block.scheduled_seconds, block.partitions, block.keys, block.payloads, strict=True)
    return messages


def decode_messages(messages):
    """Return the decoded readings in `messages` and the number of malformed lines."""
    readings, malformed_count = [], 0
    for line in (line for *_, payload in messages for line in payload.split(b"\n")):
        try:
            readings.append(json.loads(line))
        except ValueError:
            malformed_count += 1
    return readings, malformed_count


def group_by_meter(readings):
    series = defaultdict(list)
    for reading in readings:
        read_at = datetime.fromisoformat(reading["read_at"])
        series[reading["meter_id"]].append((read_at, *(reading[name] for name in REGISTER_FIELDS)))
    return series


def compute_reference_usage(readings):
    usage = defaultdict(lambda: np.zeros(3, int))
    for meter_id, series in group_by_meter(readings).items():
        import_t1, import_t2, export_t1, export_t2, gas = np.subtract(max(series)[1:], series[0][1:])
        usage["GM" + meter_id[4:8]] += (import_t1 + import_t2, export_t1 + export_t2, gas)
    return {area: tuple(totals) for area, totals in usage.items() if totals.any()}


@pytest.mark.parametrize(
    ("schedule", "expected_counts"),
    [
        pytest.param(RateSchedule(100, 10), {1: 100, 10: 1000, 99: 1000}, id="steady"),
        pytest.param(RateSchedule(100, 10, ramp_to=300), {5: 750, 10: 2000}, id="ramp up"),
        pytest.param(RateSchedule(300, 10, ramp_to=100), {5: 1250, 10: 2000}, id="ramp down"),
        pytest.param(RateSchedule(100, 10, burst=4, burst_every=5), {4: 400, 5: 800, 10: 1600}, id="bursts"),
    ],
)
def test_scheduled_reading_count_is_the_integral_of_the_rate(schedule, expected_counts):
    assert {
        second: round(schedule.count_scheduled_readings(second)) for second in expected_counts
    } == expected_counts
    assert schedule.reading_count == expected_counts[10]


@settings(max_examples=25)
@given(
    meter_count=st.integers(1, 300),
    partition_count=st.integers(1, 12),
    readings_per_message=st.sampled_from([1, 7, 200]),
    seconds=st.sampled_from([1, 60, 7200]),
    burst=st.sampled_from([1, 3]),
)
def test_messages_without_faults_match_the_expected_totals(
    meter_count, partition_count, readings_per_message, seconds, burst
):
    fleet, expected_totals = ConstantRateFleet(meter_count, partition_count), ExpectedTotals(meter_count)
    schedule = RateSchedule(
        (fleet.count_readings_per_cycle(readings_per_message) + 500) / seconds, seconds, burst=burst
    )
    messages = generate_messages(
        MessageGenerator(fleet, schedule, readings_per_message, START_EPOCH_SECONDS), expected_totals
    )
    readings, malformed_count = decode_messages(messages)

    assert (len(readings), malformed_count) == (expected_totals.reading_count, 0)
    assert len(readings) == len(messages) * readings_per_message
    assert 0 <= schedule.reading_count - len(readings) <= partition_count * readings_per_message
    assert (
        sum(reading[name] for reading in readings for name in REGISTER_FIELDS) == expected_totals.register_sum
    )
    assert compute_reference_usage(readings) == fleet.compute_usage_by_area(
        expected_totals.first_read_at_us, expected_totals.last_read_at_us
    )
    assert set(group_by_meter(readings)) == set(fleet.build_registry()["meter_id"])
    for series in group_by_meter(readings).values():
        assert [read_at for read_at, *_ in series] == sorted({read_at for read_at, *_ in series})
    assert [scheduled_seconds for scheduled_seconds, *_ in messages] == sorted(
        scheduled_seconds for scheduled_seconds, *_ in messages
    )
    for scheduled_seconds, partition, key, payload in messages[:20]:
        message_readings = [json.loads(line) for line in payload.split(b"\n")]
        assert set(
            compute_partitions(
                pl.Series([reading["meter_id"] for reading in message_readings]), partition_count
            )
        ) == {partition}
        assert key == (message_readings[0]["meter_id"] if readings_per_message == 1 else None)
        assert (
            -1e-5
            < START_EPOCH_SECONDS
            + scheduled_seconds
            - datetime.fromisoformat(message_readings[-1]["read_at"]).timestamp()
            < 1
        )


@pytest.mark.parametrize("readings_per_message", [1, 50])
@pytest.mark.parametrize("fault_type", ["duplicate", "late", "garbage", "zero", "spike"])
def test_fault_type_replaces_its_fraction_of_the_readings(fault_type, readings_per_message):
    fleet, expected_totals = ConstantRateFleet(2000, 3), ExpectedTotals(2000)
    messages = generate_messages(
        MessageGenerator(
            fleet,
            RateSchedule(fleet.count_readings_per_cycle(readings_per_message), 1),
            readings_per_message,
            START_EPOCH_SECONDS,
        ),
        expected_totals,
    )
    messages += generate_messages(
        MessageGenerator(
            fleet,
            RateSchedule(10, 1000),
            readings_per_message,
            START_EPOCH_SECONDS + 1000,
            {fault_type: 0.05},
        ),
        expected_totals,
    )
    readings, malformed_count = decode_messages(messages)

    fault_counts, valid_readings = Counter(garbage=malformed_count), []
    for meter_id, series in group_by_meter(readings).items():
        for index, (read_at, value, *_) in enumerate(series):
            earlier_timestamps = [timestamp for timestamp, *_ in series[:index]]
            fault_flags = {
                "zero": value == 0,
                "spike": value > series[0][1] + 1_000_000,
                "duplicate": read_at in earlier_timestamps,
                "late": read_at not in earlier_timestamps
                and read_at < max(earlier_timestamps, default=read_at),
            }
            fault_counts.update(name for name, is_present in fault_flags.items() if is_present)
            if not (fault_flags["zero"] or fault_flags["spike"]):
                valid_readings.append(
                    dict(
                        zip(
                            ("read_at", *REGISTER_FIELDS),
                            (read_at.isoformat(), *series[index][1:]),
                            strict=True,
                        )
                    )
                )
                valid_readings[-1]["meter_id"] = meter_id

    assert set(+fault_counts) == {fault_type}
    assert fault_counts[fault_type] == pytest.approx(500, rel=0.2)
    assert (expected_totals.reading_count, expected_totals.malformed_count) == (
        len(readings),
        malformed_count,
    )
    assert compute_reference_usage(valid_readings) == fleet.compute_usage_by_area(
        expected_totals.first_read_at_us, expected_totals.last_read_at_us
    )


def test_latency_is_measured_from_scheduled_time_to_first_poll_after_commit():
    generator = MessageGenerator(ConstantRateFleet(5, 1), RateSchedule(4, 2), 2, START_EPOCH_SECONDS)
    latencies = compute_latencies(generator, np.array([0, 0.75, 3.0]), np.array([[0], [1], [4]]))
    assert latencies.rows() == [(0.5, 0.25), (1.0, 2.0), (1.5, 1.5), (2.0, 1.0)]


def test_percentiles_are_not_interpolated():
    assert compute_percentiles(pl.Series(np.arange(200.0, 0, -1))) == Percentiles(100, 190, 198, 200)


@given(initial_rate=st.floats(1, 1e6), max_rate=st.floats(1, 1e6))
def test_search_converges_within_ten_percent_below_the_maximum_rate(initial_rate, max_rate):
    rates, rate, trial_count = {True: None, False: None}, initial_rate, 0
    while rate:
        rates[rate <= max_rate] = rate
        rate, trial_count = choose_next_rate(rates[True], rates[False]), trial_count + 1
    assert max_rate / 1.1 <= rates[True] <= max_rate
    assert trial_count <= abs(np.log2(max_rate / initial_rate)) + 6

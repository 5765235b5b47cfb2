"""Use is booked when it happened, whatever the clocks of the electricity and gas meter say."""

from datetime import UTC, datetime, timedelta

import pytest

from producers.p1.clock import SourceKind
from producers.p1.pipe_probe import classify_pipe
from tests.support.p1_logs import (
    LEGACY_TELEGRAM,
    QUARTER_HOUR,
    START,
    compute_usage,
    convert_stream,
    encode_series,
    encode_telegram,
    extract_all_frames,
    format_gas,
    format_register,
    read_log,
)

SECOND, HOUR, DAY = timedelta(seconds=1), timedelta(hours=1), timedelta(days=1)
YEAR_2000 = datetime(2000, 1, 1, tzinfo=UTC)
RECEIPT_TIMES = [START + index * 10 * SECOND for index in range(4)]


def encode_with_gas(read_times, gas_times):
    """Return a telegram per time, each with 100 Wh and 10 dm3 more than the one before."""
    return [
        encode_telegram(
            read_at, format_register("1.8.1", 1000 + 100 * index), format_gas(gas_at, 50_000 + 10 * index)
        )
        for index, (read_at, gas_at) in enumerate(zip(read_times, gas_times, strict=True))
    ]


@pytest.mark.parametrize("interval", [10 * SECOND, 0 * SECOND], ids=["running", "frozen"])
@pytest.mark.parametrize("clock_start", [START - 310 * DAY, START - 3 * HOUR, START + 90 * DAY, YEAR_2000])
def test_a_wrong_live_clock_is_replaced_from_the_first_telegram(clock_start, interval):
    clock_times = [clock_start + index * interval for index in range(4)]
    readings = convert_stream(*encode_with_gas(clock_times, clock_times))
    assert readings["read_at", "gas_read_at", "clock_fault"].rows() == [
        (at, at, True) for at in RECEIPT_TIMES
    ]
    assert compute_usage(readings) == {"import_t1_wh": 300, "gas_dm3": 30}


@pytest.mark.parametrize("offset", [-HOUR, -3 * SECOND, HOUR])
def test_a_working_live_clock_is_used(offset):
    readings = convert_stream(*encode_series(4, start=START + offset, interval=10 * SECOND))
    assert readings["read_at", "clock_fault"].rows() == [(at + offset, None) for at in RECEIPT_TIMES]


@pytest.mark.parametrize("source_kind", [SourceKind.LIVE, SourceKind.PIPE])
def test_use_after_a_current_clock_freezes_is_counted_from_the_first_receipt(source_kind):
    readings = convert_stream(
        *encode_series(4, start=START - HOUR, interval=0 * SECOND), source_kind=source_kind
    )
    assert readings["read_at", "import_t1_wh", "clock_fault"].rows() == [
        (START - HOUR, 100_000, None),
        *((at, 100_000 + 100 * index, True) for index, at in enumerate(RECEIPT_TIMES)),
    ]


def test_a_frozen_clock_with_little_use_is_detected_after_a_minute_without_a_conflict():
    telegrams = [encode_telegram(START, format_register("1.8.1", 1000 + index)) for index in range(3)]
    readings = convert_stream(*telegrams, interval=45 * SECOND)
    assert readings["read_at", "clock_fault"].row(-1) == (START + 90 * SECOND, True)
    assert compute_usage(readings) == {"import_t1_wh": 2}


def test_a_clock_that_is_two_hours_behind_does_not_alternate():
    clock_times = [
        at - 2 * HOUR + offset * SECOND for at, offset in zip(RECEIPT_TIMES, (-1, 1, -1, 1), strict=True)
    ]
    assert convert_stream(*encode_with_gas(clock_times, clock_times))["read_at"].to_list() == RECEIPT_TIMES


def test_a_corrected_clock_is_used_again():
    clock_times = [YEAR_2000, *RECEIPT_TIMES[1:]]
    readings = convert_stream(*encode_with_gas(clock_times, clock_times))
    assert readings["clock_fault"].to_list() == [True, None, None, None]


def test_a_piped_log_keeps_its_times_and_gets_no_time_of_receipt():
    clock_times = [START - 90 * DAY, YEAR_2000, START - 89 * DAY]
    readings = convert_stream(*encode_with_gas(clock_times, clock_times), source_kind=SourceKind.PIPE)
    assert readings["read_at", "clock_fault"].rows() == [(clock_times[0], None), (clock_times[2], None)]


@pytest.mark.parametrize(
    ("source_kind", "gas_read_at", "clock_fault"),
    [(SourceKind.LIVE, START, True), (SourceKind.PIPE, datetime(2020, 10, 1, 8, tzinfo=UTC), None)],
)
def test_a_legacy_telegram_uses_the_time_of_receipt(source_kind, gas_read_at, clock_fault):
    readings = convert_stream(LEGACY_TELEGRAM, source_kind=source_kind)
    assert readings["read_at", "import_t1_wh", "gas_dm3", "gas_read_at", "serial", "clock_fault"].rows() == [
        (START, 185_000, 124_477, gas_read_at, "KA6U", clock_fault)
    ]


@pytest.mark.parametrize(
    ("gas_start", "gas_interval"),
    [
        (START + 365 * DAY, QUARTER_HOUR),
        (START + 40 * 365 * DAY, QUARTER_HOUR),
        (START - 365 * DAY, QUARTER_HOUR),
        (START - 365 * DAY, 0 * SECOND),
        (START, 0 * SECOND),
        (YEAR_2000, QUARTER_HOUR),
    ],
    ids=["ahead", "in the future", "behind", "frozen long ago", "frozen", "in 2000"],
)
def test_gas_with_a_wrong_timestamp_gets_the_time_of_its_telegram(gas_start, gas_interval):
    read_times = [START + index * QUARTER_HOUR for index in range(4)]
    result = read_log(*encode_with_gas(read_times, [gas_start + index * gas_interval for index in range(4)]))
    assert result.readings["gas_read_at", "gas_dm3"].drop_nulls().rows() == [
        (at, 50_000 + 10 * index) for index, at in enumerate(read_times)
    ]
    assert "the gas timestamp is wrong" in result.report.notes[0]
    assert result.report.energy_losses == []


@pytest.mark.parametrize(
    ("read_times", "gas_times"),
    [
        ([START], [START - 5 * DAY]),
        ([START, START + HOUR], [START - 5 * DAY, START + HOUR]),
        ([START, START + 9 * DAY], [START, START + 4 * DAY]),
    ],
    ids=["offline", "back online", "offline between two telegrams"],
)
def test_a_gas_meter_that_was_offline_keeps_its_times(read_times, gas_times):
    result = read_log(*encode_with_gas(read_times, gas_times))
    assert result.readings["gas_read_at"].drop_nulls().to_list() == gas_times
    assert result.report.notes == []


def build_arrivals(telegrams, interval):
    return [(extract_all_frames(data), START + index * interval) for index, data in enumerate(telegrams)]


def encode_old_series(count, interval):
    return encode_series(count, start=START - 90 * DAY, interval=interval)


@pytest.mark.parametrize(
    ("telegrams", "interval", "expected_kind"),
    [
        pytest.param(encode_old_series(30, SECOND), SECOND / 1000, SourceKind.PIPE, id="saved"),
        pytest.param(encode_old_series(60, SECOND), SECOND / 2, SourceKind.PIPE, id="replayed"),
        pytest.param(encode_old_series(3, QUARTER_HOUR), 10 * SECOND, SourceKind.PIPE, id="sampled"),
        pytest.param([*encode_old_series(1, SECOND), b"", b""], 10 * SECOND, SourceKind.PIPE, id="idle"),
        pytest.param([LEGACY_TELEGRAM * 3], SECOND, SourceKind.PIPE, id="saved legacy"),
        pytest.param([], SECOND, SourceKind.PIPE, id="empty"),
        pytest.param(encode_old_series(12, SECOND), SECOND, SourceKind.LIVE, id="behind"),
        pytest.param(encode_old_series(3, 10 * SECOND), 10 * SECOND, SourceKind.LIVE, id="slow and behind"),
        pytest.param(encode_old_series(3, 0 * SECOND), SECOND, SourceKind.LIVE, id="frozen"),
        pytest.param(encode_series(2, start=YEAR_2000), SECOND, SourceKind.LIVE, id="in 2000"),
        pytest.param([LEGACY_TELEGRAM] * 3, 10 * SECOND, SourceKind.LIVE, id="live legacy"),
    ],
)
def test_a_pipe_is_live_if_it_has_a_meters_pace_or_no_working_clock(telegrams, interval, expected_kind):
    arrivals = build_arrivals(telegrams, interval)
    source_kind, replayed_arrivals = classify_pipe(iter(arrivals))
    assert source_kind is expected_kind
    assert [arrival for arrival in replayed_arrivals if arrival[0]] == [
        arrival for arrival in arrivals if arrival[0]
    ]


def test_a_pipe_with_a_current_clock_is_not_delayed():
    arrivals = iter(build_arrivals(encode_series(3, interval=SECOND), SECOND))
    classify_pipe(arrivals)
    assert len(list(arrivals)) == 2

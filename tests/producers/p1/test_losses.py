"""A log reports an energy loss exactly when what is set aside is not covered by what is loaded."""

from datetime import UTC, datetime, timedelta

import pytest

from producers.p1 import log_reader
from tests.support.p1_logs import (
    LEGACY_TELEGRAM,
    QUARTER_HOUR,
    START,
    encode_series,
    encode_telegram,
    format_gas,
    format_register,
    read_log,
)

YEAR_2000 = datetime(2000, 1, 1, tzinfo=UTC)


def damage_telegrams(telegrams, indices):
    return [
        data.replace(b"*kWh", b"*kWx") if index in indices else data for index, data in enumerate(telegrams)
    ]


@pytest.mark.parametrize(
    ("interval_seconds", "damaged_indices", "expected_starts"),
    [
        (900, range(1, 199), []),
        (900, (0, 199), []),
        (1, (*range(30), *range(170, 200)), []),
        (1, range(100), ["the first 100 telegrams"]),
        (900, (0, 1, 197, 198, 199), ["the first 2 telegrams", "the last 3 telegrams"]),
        (900, range(1, 200), ["the last 199 telegrams"]),
        (900, range(200), []),
    ],
    ids=["middle", "one at each end", "30 s at each end", "start", "both ends", "all but one", "all"],
)
def test_damaged_telegrams_lose_energy_only_in_a_long_run_at_either_end(
    interval_seconds, damaged_indices, expected_starts
):
    telegrams = encode_series(200, interval=timedelta(seconds=interval_seconds))
    report = read_log(*damage_telegrams(telegrams, damaged_indices)).report
    assert [loss.partition(" are set aside")[0] for loss in report.energy_losses] == expected_starts
    assert report.count_rows()["set_aside"] == len(damaged_indices)


@pytest.mark.parametrize(
    ("quarters", "lost_wh"),
    [
        ((0, None, None, 3), 0),
        ((None, None, 2, 3), 200),
        ((None, 1, 2, None), 200),
        ((0, 1, 1, 1), 200),
        ((0, 0, 0, 3), 0),
        ((None, None, None, None), 300),
    ],
    ids=["middle", "start", "both ends", "frozen at the end", "frozen in the middle", "all beside gas"],
)
def test_a_wrong_clock_loses_the_use_outside_the_loaded_readings(quarters, lost_wh):
    result = read_log(
        *(
            encode_telegram(
                YEAR_2000 + index * QUARTER_HOUR if quarter is None else START + quarter * QUARTER_HOUR,
                format_register("1.8.1", 1000 + 100 * index),
                format_gas(START, 5000),
            )
            for index, quarter in enumerate(quarters)
        )
    )
    assert result.usage.get("import_t1_wh", 0) == 300 - lost_wh
    assert result.report.energy_losses == (
        [f"{lost_wh} Wh of import is only in readings that are set aside"] if lost_wh else []
    )


def test_the_electricity_of_a_legacy_log_is_reported_but_is_no_loss():
    later_telegram = LEGACY_TELEGRAM.replace(b"00185", b"00186").replace(b"100000)", b"110000)")
    result = read_log(LEGACY_TELEGRAM, later_telegram.replace(b"124.477", b"124.577"))
    assert (result.usage, result.report.energy_losses) == ({"gas_dm3": 100}, [])
    [(reason, summary)] = result.report.rejections_by_reason.items()
    assert ("meters p1" in reason, summary.rejected_count) == (True, 2)


@pytest.mark.parametrize("gas_timestamp", [b"201001100000", b"700101010000"], ids=["frozen", "invalid"])
def test_gas_that_nothing_can_date_is_a_loss(gas_timestamp):
    later_telegram = LEGACY_TELEGRAM.replace(b"201001100000", gas_timestamp).replace(b"124.477", b"124.577")
    report = read_log(LEGACY_TELEGRAM, later_telegram).report
    assert report.rejections_by_reason["the gas reading has no valid time"].rejected_count == 1
    assert report.energy_losses == ["100 dm3 of gas is only in readings that are set aside"]


@pytest.mark.parametrize(
    ("lines", "register_name"),
    [
        (["1-0:2.8.1(000003.000)"], "2.8.1"),
        (["0-1:24.1.0(003)", "0-1:24.2.1(250114120000W)(00001.000*GJ)"], "gas channel 1"),
    ],
)
def test_a_register_that_is_never_readable_is_a_loss(lines, register_name):
    result = read_log(*encode_series(3, *lines))
    assert result.usage == {"import_t1_wh": 200}
    assert [summary.rejected_count for summary in result.report.rejections_by_reason.values()] == [3]
    assert result.report.energy_losses == [f"{register_name} has no readable value in any telegram"]


def test_a_second_gas_meter_that_also_rises_is_a_loss():
    times = [START + index * QUARTER_HOUR for index in range(3)]
    result = read_log(
        *(
            encode_telegram(
                at, format_gas(at, 1000 + 10 * index), format_gas(at, 9000 + 7 * index, channel=2)
            )
            for index, at in enumerate(times)
        )
    )
    assert result.usage == {"gas_dm3": 20}
    assert result.report.energy_losses == ["14 dm3 of gas is only in readings that are set aside"]


def test_telegrams_are_numbered_across_batches(monkeypatch):
    monkeypatch.setattr(log_reader, "_TELEGRAMS_PER_BATCH", 2)
    result = read_log(*damage_telegrams(encode_series(6), [4]))
    [summary] = result.report.rejections_by_reason.values()
    assert [example["row"] for example in summary.examples] == [5]
    assert result.report.count_rows() == {"read": 6, "loaded": 5, "blank": 0, "set_aside": 1}
    assert result.usage == {"import_t1_wh": 500}

"""All active energy is counted once, in whichever registers a meter reports it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.p1_logs import QUARTER_HOUR, START, encode_telegram, format_register, read_log


def read_lines(*line_groups):
    return read_log(
        *(encode_telegram(START + index * QUARTER_HOUR, *lines) for index, lines in enumerate(line_groups))
    )


def read_tariffs(*wh_by_tariff_rows, direction=1):
    return read_lines(
        *(
            [format_register(f"{direction}.8.{tariff}", energy_wh) for tariff, energy_wh in row.items()]
            for row in wh_by_tariff_rows
        )
    )


@pytest.mark.parametrize(("direction", "quantity"), [(1, "import"), (2, "export")])
def test_higher_tariffs_are_added_to_register_2(direction, quantity):
    result = read_tariffs(
        {1: 1000, 2: 2000, 3: 3000, 4: 0, 8: 5}, {1: 1100, 2: 2020, 3: 3500, 4: 3, 8: 9}, direction=direction
    )
    assert result.usage == {f"{quantity}_t1_wh": 100, f"{quantity}_t2_wh": 20 + 500 + 3 + 4}


@pytest.mark.parametrize(
    ("line", "expected_wh"),
    [
        ("1-0:1.8.0(00000700.123*kWh)", 700_123),
        ("1-0:1.8.0*255(00000700.1234567*kWh)", 700_123),
        ("1-0:1.8.0.255(700.123*KWH)", 700_123),
        ("1-1:1.8.0(000700123*Wh)", 700_123),
        ("1-0:1.8.0(0.700123*MWh)", 700_123),
        ("1-0:1.8.0(700kWh)", 700_000),
    ],
)
def test_a_total_without_tariffs_is_register_1(line, expected_wh):
    other_lines = [
        "1-0:1.8.0*12(000500.000*kWh)",
        "1-0:3.8.0(000009.000*kvarh)",
        "1-0:4.8.1(000009.000*kVArh)",
        "1-0:15.8.0(000705.000*kWh)",
        "1-0:21.8.0(000300.000*kWh)",
    ]
    result = read_lines([*other_lines, line, "1-0:2.8.0(5*kWh)", *other_lines])
    assert result.readings.select("^.*_wh$").rows() == [(expected_wh, None, 5000, None)]
    assert not result.report.rejections_by_reason


def test_a_total_beside_tariffs_is_not_counted_again_though_it_is_rounded():
    result = read_tariffs(
        {0: 3001, 1: 1000, 2: 2000}, {0: 3100, 1: 1100, 2: 2000}, {0: 3252, 1: 1200, 2: 2050}
    )
    assert result.readings["import_t1_wh", "import_t2_wh"].rows() == [
        (1000, 2000),
        (1100, 2000),
        (1200, 2050),
    ]


def test_tariffs_in_whole_kwh_are_not_corrected_by_a_finer_total():
    result = read_lines(
        ["1-0:1.8.0(30.100*kWh)", "1-0:1.8.1(10*kWh)", "1-0:1.8.2(20*kWh)"],
        ["1-0:1.8.0(32.800*kWh)", "1-0:1.8.1(11*kWh)", "1-0:1.8.2(20*kWh)"],
    )
    assert result.usage == {"import_t1_wh": 1000, "import_t2_wh": 0}


@pytest.mark.parametrize(
    "rows",
    [
        [{0: 9000, 1: 1000, 2: 2000}, {0: 9600, 1: 1100, 2: 2000}],
        [{0: 9000, 1: 1000}, {0: 9600, 1: 1100}],
        [{0: 9000, 1: 0, 2: 0}, {0: 9600, 1: 0, 2: 0}],
    ],
    ids=["unreported third tariff", "only tariff 1", "unused tariffs"],
)
def test_use_that_only_the_total_shows_is_counted(rows):
    assert sum(read_tariffs(*rows).usage.values()) == 600


@given(
    st.lists(
        st.tuples(st.lists(st.integers(0, 900), min_size=4, max_size=4), st.sets(st.integers(0, 4))),
        min_size=2,
        max_size=8,
    )
)
def test_absent_lines_between_complete_telegrams_change_no_total(steps):
    values, rows = [100_000, 200_000, 5000, 0], []
    for index, (deltas, absent_tariffs) in enumerate(steps):
        values = [value + delta for value, delta in zip(values, deltas, strict=True)]
        row = dict(enumerate([sum(values), *values]))
        is_complete = index in (0, len(steps) - 1)
        rows.append({tariff: row[tariff] for tariff in row if is_complete or tariff not in absent_tariffs})
    result = read_tariffs(*rows)
    assert result.usage == {
        "import_t1_wh": sum(deltas[0] for deltas, _ in steps[1:]),
        "import_t2_wh": sum(sum(deltas[1:]) for deltas, _ in steps[1:]),
    }
    assert result.report.energy_losses == []


@pytest.mark.parametrize(
    ("first_row", "later_tariffs"),
    [
        ({1: 1000, 2: 2000}, (1, 2, 3)),
        ({0: 8000, 1: 1000, 2: 2000}, (0, 1, 2, 3)),
        ({0: 8000}, (0, 1, 2, 3)),
        ({0: 8000}, (1, 2, 3)),
    ],
)
def test_lines_that_the_first_telegram_lacks_cause_no_jump(first_row, later_tariffs):
    later_rows = [{0: 8100, 1: 1100, 2: 2000, 3: 5000}, {0: 8600, 1: 1100, 2: 2000, 3: 5500}]
    result = read_tariffs(
        first_row, *({tariff: row[tariff] for tariff in later_tariffs} for row in later_rows)
    )
    assert sum(result.usage.values()) == 600


def test_a_meter_that_stops_sending_tariffs_continues_from_its_total():
    totals = [{0: 3000 + 10 * index} for index in range(1, 151)]
    result = read_tariffs({0: 3000, 1: 1000, 2: 2000}, *totals)
    assert (sum(result.usage.values()), result.report.energy_losses) == (1500, [])


def test_a_telegram_without_active_energy_gives_no_reading():
    result = read_lines(["1-0:3.8.0(000009.000*kvarh)"], ["1-0:1.8.0(000009.000*kvarh)"])
    assert result.readings.is_empty()
    assert list(result.report.rejections_by_reason) == [
        "the telegram has no usable registers",
        "register 1.8.0 has no readable value in Wh, kWh or MWh",
    ]

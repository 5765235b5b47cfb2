"""Resolution of local times, and import of interval usage."""

from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from stroomlijn.core.errors import StroomlijnError
from tests.support.meter_files import import_file

USAGE_COLUMNS = ("starts_at=t", "import_wh=wh")


@pytest.mark.parametrize(
    ("local_times", "expected_utc_times"),
    [
        pytest.param("1:30 2:00 2:30 2:00 2:30 3:00", "23:30 00:00 00:30 01:00 01:30 02:00", id="steps back"),
        pytest.param("1:00 2:00 2:00 3:00", "23:00 00:00 01:00 02:00", id="repeats"),
        pytest.param("2:30 2:45 3:00", "01:30 01:45 02:00", id="starts inside and continues"),
        pytest.param("2:45 2:00 3:00", "00:45 01:00 02:00", id="starts inside and steps back"),
        pytest.param("1:45 2:00 2:15", "23:45 00:00 00:15", id="ends inside"),
        pytest.param("1:30 2:30 3:30", "23:30 00:30 02:30", id="has the hour once"),
        pytest.param("1:30 2:00 2:00 2:30 2:30 3:00", "23:30 00:00 01:00 00:30 01:30 02:00", id="sorted"),
    ],
)
@pytest.mark.parametrize("direction", [1, -1], ids=["oldest first", "newest first"])
def test_the_repeated_hour_is_resolved_per_meter_from_the_row_order(
    local_times, expected_utc_times, direction
):
    rows = [
        f"{meter},2025-10-26 {time},{index}"
        for index, time in enumerate(local_times.split())
        for meter in "ab"
    ]
    result = import_file("meter_id,read_at,import_t1_wh\n" + "\n".join(rows[::direction]))
    times = [
        read_at[6:] for *_, read_at in sorted(result.select_values("meter_id", "import_t1_wh", "read_at"))
    ]
    assert times == expected_utc_times.split() * 2


def import_intervals(times, columns=USAGE_COLUMNS, **options):
    text = "t,wh\n" + "".join(f"{time},1\n" for time in times)
    return import_file(text, column_mappings=columns, meter_id="m", **options).select_values(
        "starts_at", "ends_at"
    )


def test_a_missing_row_stays_a_gap():
    assert import_intervals(["2025-01-14T00:00Z", "2025-01-14T01:00Z", "2025-01-14T05:00Z"]) == [
        ("01-14 00:00", "01-14 01:00"),
        ("01-14 01:00", "01-14 02:00"),
        ("01-14 05:00", "01-14 06:00"),
    ]


def test_a_file_may_change_its_interval():
    hours = [f"2025-01-14T0{hour}:00Z" for hour in range(5)]
    intervals = import_intervals(
        hours + [f"2025-01-14T0{5 + index // 4}:{index % 4 * 15:02}Z" for index in range(6)]
    )
    assert [end for _, end in intervals[:-1]] == [start for start, _ in intervals[1:]]
    assert intervals[-1] == ("01-14 06:15", "01-14 06:30")


def test_days_and_months_follow_the_dutch_calendar():
    assert import_intervals(["2025-03-29", "2025-03-30"])[1] == ("03-29 23:00", "03-30 22:00")
    assert import_intervals(["2025-10-26"]) == [("10-25 22:00", "10-26 23:00")]
    assert import_intervals(["2025-02-01", "2025-03-01"]) == [
        ("01-31 23:00", "02-28 23:00"),
        ("02-28 23:00", "03-31 22:00"),
    ]


def test_rows_may_be_labelled_by_their_end():
    times = ["2025-03-30 01:00", "2025-03-30 02:00", "2025-03-30 04:00"]
    assert import_intervals(times, ("ends_at=t", "import_wh=wh")) == [
        ("03-29 23:00", "03-30 00:00"),
        ("03-30 00:00", "03-30 01:00"),
        ("03-30 01:00", "03-30 02:00"),
    ]


@pytest.mark.parametrize(
    "local_intervals",
    [
        pytest.param("1:30-2:00 2:00-2:30 2:30-3:00 2:00-2:30 2:30-3:00 3:00-3:30", id="both end at 3:00"),
        pytest.param("1:30-2:00 2:00-2:30 2:30-2:00 2:00-2:30 2:30-3:00 3:00-3:30", id="as the clock shows"),
        pytest.param("1:30-2:00 2:00-2:30 2:00-2:30 2:30-2:00 2:30-3:00 3:00-3:30", id="sorted"),
        pytest.param(
            "1:30-2:00 2:00-2:30 2:00-2:30 2:30-3:00 2:30-3:00 3:00-3:30", id="sorted, ends at 3:00"
        ),
    ],
)
@pytest.mark.parametrize("direction", [1, -1], ids=["oldest first", "newest first"])
def test_starts_and_ends_in_the_repeated_hour_give_adjacent_intervals(local_intervals, direction):
    rows = ["2025-10-26 {},2025-10-26 {},1".format(*text.split("-")) for text in local_intervals.split()]
    result = import_file("starts_at,ends_at,import_wh\n" + "\n".join(rows[::direction]), meter_id="m")
    bounds = ["10-25 23:30", *(f"10-26 0{index // 2}:{index % 2 * 30:02}" for index in range(6))]
    assert result.select_values("starts_at", "ends_at") == list(pairwise(bounds))
    assert result.report.energy_losses == []


def test_a_single_row_requires_the_interval_option():
    with pytest.raises(StroomlijnError, match=r"row 2 .*--interval"):
        import_intervals(["2025-01-14T10:00Z"])
    assert import_intervals(["2025-01-14T10:00Z"], interval="15m") == [("01-14 10:00", "01-14 10:15")]


def test_a_date_column_combines_with_two_time_of_day_columns():
    text = "Dag;Van;Tot;Gas\n14-01-2025;23:00;24:00;0,5\n15-01-2025;01:00;00:30;0,25\n"
    columns = ["starts_at=Dag", "starts_at=Van", "ends_at=Dag", "ends_at=Tot", "gas_m3=gas"]
    result = import_file(text, column_mappings=columns, meter_id="m")
    assert result.select_values("starts_at", "ends_at", "gas_dm3") == [("01-14 22:00", "01-14 23:00", 500)]
    assert result.report.rejections_by_reason[
        "the interval does not end after it starts"
    ].amounts_by_unit == {"dm3": 250}


def test_a_wildcard_mapping_reads_one_column_per_meter():
    text = "t,Home A,Home B,Total\n2025-01-14,1,,1\n2025-01-15,2,3,5\n"
    result = import_file(text, column_mappings=["starts_at=t", "export_kwh=*"])
    assert sorted(result.select_values("meter_id", "export_t1_wh")) == [
        ("Home A", 1000),
        ("Home A", 2000),
        ("Home B", 3000),
    ]


def test_rows_for_one_interval_are_merged_and_the_last_value_wins():
    text = "meter_id,starts_at,import_t1_wh,import_t2_wh\nm,2025-01-14,1,\nm,2025-01-14,,2\nm,2025-01-14,5,\n"
    result = import_file(text)
    assert result.select_values("import_t1_wh", "import_t2_wh") == [(5, 2)]
    assert result.report.count_rows() == {"read": 3, "loaded": 2, "blank": 0, "set_aside": 1}
    assert result.report.energy_losses == [
        "1 value of use, 1 Wh, from row 2: a later row has other use for the same interval"
    ]


@pytest.mark.parametrize("gap_rows", ["missing", "blank"])
@pytest.mark.parametrize(("volume_m3", "starts_at"), [(3.0, "01-14 05:00"), (0.15, "01-15 10:00")])
def test_usage_accumulated_over_a_29_hour_gap_is_redistributed(gap_rows, volume_m3, starts_at):
    lines = []
    for hour in range(40):
        time = datetime.fromisoformat("2025-01-14T00:00Z") + timedelta(hours=hour)
        if not 5 <= hour < 34:
            lines.append(f"{time},0.2,{volume_m3 if hour == 34 else 0.1}")
        elif gap_rows == "blank":
            lines.append(f"{time},,")
    result = import_file("hour_start,electricity1,gas\n" + "\n".join(lines), meter_id="m")
    events = result.select_values("starts_at", "ends_at", "import_t1_wh", "gas_dm3")
    assert [(start, gas) for start, end, _, gas in events if end == "01-15 11:00" and gas] == [
        (starts_at, volume_m3 * 1000)
    ]
    assert [start for start, end, wh, _ in events if end == "01-15 11:00" and wh] == ["01-15 10:00"]
    assert result.events["gas_dm3"].sum() == 1000 + volume_m3 * 1000


@pytest.mark.parametrize(
    "columns",
    [
        ["when=t"],
        ["read_at=t"],
        ["read_at=t", "starts_at=t", "gas_m3=g"],
        ["read_at=t", "gas_m3=g", "gas_dm3=h"],
    ],
)
def test_an_invalid_column_mapping_is_rejected(columns):
    with pytest.raises(StroomlijnError, match="--column"):
        import_file("t,g,h\n2025-01-14,1,1\n", column_mappings=columns, meter_id="m")


def test_a_missing_mapped_column_is_named_in_the_error():
    with pytest.raises(StroomlijnError, match=r"\('t', 'g'\).*requires 't', 'g', 'Stand'"):
        import_file(
            "t,g\n2025-01-14,1\n", column_mappings=["read_at=t", "gas_m3=g", "import_kwh=Stand"], meter_id="m"
        )

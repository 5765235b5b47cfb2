"""Data faults seen in the field, one meter per case. Times are Dutch, and registers are in kWh or m³."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from stroomlijn.events.schemas import MAX_REGISTER_VALUE
from tests.support.raw import insert_raw_events

REGISTER_ALIASES = {"t1": "import_t1_wh", "t2": "import_t2_wh", "gas": "gas_dm3"}


def parse_timestamp(text):
    """Parse `text` to UTC. The year defaults to 2025 and the time zone to Europe/Amsterdam."""
    timestamp = datetime.fromisoformat(text if text[4] == "-" else f"2025-{text}")
    return (
        timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=ZoneInfo("Europe/Amsterdam"))
    ).astimezone(UTC)


def build_fields(values):
    """Rename the aliased registers in `values`, and convert them from kWh or m³ to Wh or dm³."""
    return {
        REGISTER_ALIASES.get(key, key): round(value * 1000)
        if key in REGISTER_ALIASES and value is not None
        else value
        for key, value in values.items()
    }


def build_reading(time, t1=None, **extra_fields):
    return {"read_at": parse_timestamp(time), **build_fields({"t1": t1, **extra_fields})}


def build_usage(start, end, **extra_fields):
    return {
        "starts_at": parse_timestamp(start),
        "ends_at": parse_timestamp(end),
        **build_fields(extra_fields),
    }


def build_series(start, values, register="t1", **interval):
    """Return one reading for each of `values`, from `start`, `timedelta(**interval)` apart."""
    return [
        {"read_at": parse_timestamp(start) + index * timedelta(**interval), **build_fields({register: value})}
        for index, value in enumerate(values)
    ]


def build_meter_exchange(initial_kwh, old_serial=None, new_serial=None):
    """Return a day of 4 kWh on the old device, then 6 kWh on a new one that starts at `initial_kwh`."""
    return [
        *(
            build_reading("05-01 00:00", 17000, serial=old_serial),
            build_reading("05-01 10:00", 17004, serial=old_serial),
        ),
        *(
            build_reading("05-01 10:30", initial_kwh, serial=new_serial),
            build_reading("05-02 00:00", initial_kwh + 6, serial=new_serial),
        ),
    ]


def build_registration(municipality_code, valid_from=None, **extra_fields):
    return {"municipality_code": municipality_code, "valid_from": valid_from, **extra_fields}


def build_constant_usage(hour_count):
    """Return readings with exactly 100 Wh per interval for `hour_count` hours from 07:00, else varying."""
    usage_kwh = [index % 3 / 10 + 0.2 for index in range(28)] + [0.1] * int(hour_count * 4) + [0.3, 0.2]
    return build_series(
        "05-01 00:00", [sum(usage_kwh[:index]) + 5 for index in range(len(usage_kwh) + 1)], minutes=15
    )


EDIT_FIELDS = {"edited_by": "analyst", "reason": "read from the display"}
FIRST_BATCH_EVENTS = {
    "swap": build_meter_exchange(0, "A", "B"),
    "swap up": build_meter_exchange(25000, "A", "B"),
    "swap, no serials": build_meter_exchange(0),
    "swap up, no serials": build_meter_exchange(25000),
    "plausible swap": build_meter_exchange(25000) + build_series("05-03 00:00", range(25007, 25017), days=1),
    "swap at one instant": [
        *build_meter_exchange(0, "B", "A")[:2],
        build_reading("05-01 10:00", 0, serial="A"),
        build_reading("05-01 12:00", 2),
    ],
    "zero": build_series("05-01 10:00", [3000.1, 0, 3000.15], minutes=5),
    "wrong register": [
        build_reading("05-01 10:00", 100, t2=900),
        build_reading("05-01 10:01", 900),
        build_reading("05-01 10:02", 100.004, t2=900),
    ],
    "outage": [build_reading("05-01 00:00", 100), build_reading("05-05 00:00", 140)],
    "midnight": [
        build_reading("12-02 00:00", 10),
        build_reading("12-02 23:00", 12),
        build_reading("12-03 00:00", 12.5),
    ],
    "late": [build_reading("05-01 00:00", 100), build_reading("05-03 00:00", 120)],
    "blank": [build_usage("05-01 00:00", "05-02 00:00"), build_usage("05-02 00:00", "05-03 00:00", t1=7.2)],
    "edited": [build_usage("05-01 00:00", "05-02 00:00", t1=8, **EDIT_FIELDS)],
    "gas removed": [
        *(build_reading("05-01 00:00", 10, gas=5), build_reading("05-02 00:00", 11, gas=6)),
        *(build_reading("05-03 00:00", 12), build_reading("05-04 00:00", 13)),
    ],
    "repeated hour": [build_reading("10-26 02:30+02:00", 100), build_reading("10-26 02:30+01:00", 101)],
    "spring": build_series("03-30 00:00", range(1, 25), hours=1),
    "autumn": build_series("10-26 00:00", range(1, 27), hours=1),
    "summer evening": [build_reading("2021-07-01 23:30", 1), build_reading("2021-07-01 23:45", 2)],
    "spike": build_series("05-01 00:00", [100, 900, 120, 130], days=1),
    "tie": build_series("05-01 00:00", [100, 110, 105, 120], days=1),
    "revised": [
        *build_series("05-01 00:00", [100, 104, 120], days=1),
        build_reading("05-02 00:00", 105),
        build_reading("05-02 00:00", 999),
    ],
    "thirds": [build_reading("05-01 00:05", 1), build_reading("05-01 00:35", 1.01)],
    "large": build_series("05-01 00:00", [1000, 1050, 1100, 1150], minutes=15),
    "long gap": [
        build_reading("2023-01-01 00:00", 1),
        build_reading("05-01 00:00", 900),
        build_reading("05-02 00:00", 905),
    ],
    "absurd": [
        *build_series(
            "05-01 00:00", [1 + index % 4 * (MAX_REGISTER_VALUE // 4000) for index in range(400)], seconds=1
        ),
        {**build_usage("05-01 00:00", "05-01 00:15"), "import_t1_wh": MAX_REGISTER_VALUE},
    ],
    "frozen clock": [
        build_reading("05-01 00:00", 1, clock_fault=True),
        build_reading("05-01 00:10", 2, clock_fault=True),
    ],
    "stuck": build_constant_usage(48),
    "nearly stuck": build_constant_usage(47.75),
    "no use": build_series("05-01 00:00", [7] * 200, minutes=15),
    "one tariff": [reading | {"import_t2_wh": 9000} for reading in build_constant_usage(1)],
    "precedence": [
        *(
            build_reading("05-01 00:00", 1),
            build_reading("05-01 00:15", 1.1),
            build_reading("05-01 00:30", 1.2),
            build_reading("05-01 01:00", 1.6),
        ),
        *(
            build_usage("05-01 00:00", "05-01 00:45", t1=0.09),
            build_usage("05-01 00:00", "05-01 00:15", t2=0.007, **EDIT_FIELDS),
        ),
    ],
    "five minutes": [
        build_usage(f"05-01 00:{minute:02}", f"05-01 00:{minute + 5:02}", t1=0.01) for minute in (0, 5, 10)
    ],
    "two years": [
        *build_series("2024-05-01 00:00", [0, 10, 20, 30], days=1),
        *build_series("05-01 00:00", [30, 42], days=1),
    ],
    "mover": [build_registration("GM0363"), *build_series("06-01 00:00", [0, 1, 3, 7], days=1)],
    "unregistered": build_series("07-01 00:00", [1, 4], days=1),
    "heavy": [build_reading("05-01 00:00", 100), build_reading("05-01 01:00", 200)],
    "long history": build_series("01-01 00:00", [index / 10 for index in range(1, 1000)], minutes=15),
    "registered only": [build_registration("GM0363")],
    "reporting": [{"read_at": datetime.now(UTC), "import_t1_wh": 1}],
}
SECOND_BATCH_EVENTS = {
    "late": [build_reading("05-02 00:00", 104)] * 2,
    "blank": [build_usage("05-02 00:00", "05-03 00:00")],
    "edited": [build_usage("05-01 00:00", "05-02 00:00"), build_usage("05-01 00:00", "05-02 00:00", t1=3)],
    "outage": FIRST_BATCH_EVENTS["outage"][::-1],
    "mover": [build_registration("GM0344", date(2025, 6, 3), has_solar=True)],
    "unregistered": [build_registration("GM0014")],
    "heavy": [build_registration("GM0014", capacity_kw=150.0)],
    "long history": [build_reading("01-05 12:05", 43.35)],
}


def settle_events(platform, events_by_meter):
    events = [
        event | {"meter_id": meter_id} for meter_id, events in events_by_meter.items() for event in events
    ]
    identifying_fields = {"readings": "read_at", "usage": "starts_at", "registrations": "municipality_code"}
    insert_raw_events(
        platform,
        **{
            event_type: [event for event in events if key in event]
            for event_type, key in identifying_fields.items()
        },
    )
    platform.run_command("batch", "--only", "meters", TZ="America/New_York")


@pytest.fixture(scope="module")
def settled_warehouse(warehouse):
    warehouse.fetch_rows("alter database stroomlijn set timezone = 'America/New_York'")
    settle_events(warehouse, FIRST_BATCH_EVENTS)
    settle_events(warehouse, SECOND_BATCH_EVENTS)
    return warehouse


def fetch_meter_rows(platform, meter_id, columns, mart, order_by):
    """Return `columns` of the rows of `meter_id` in `mart`. Rows of one column are unwrapped."""
    rows = platform.fetch_rows(
        f"select {columns} from marts.{mart} where meter_id = %s order by {order_by}", [meter_id]
    )
    return [row if len(row) > 1 else row[0] for row in rows]


def fetch_days(platform, meter_id, columns="import_wh"):
    return fetch_meter_rows(platform, meter_id, columns, "agg_meter_daily", "local_date")


def fetch_intervals(platform, meter_id, columns="import_wh, electricity_quality"):
    return fetch_meter_rows(platform, meter_id, columns, "fct_meter_quarter_hour", "starts_at")


EXPECTED_DAILY_WH = {
    "swap": [10_000],
    "swap up": [10_000],
    "swap, no serials": [10_000],
    "swap up, no serials": [10_000],
    "plausible swap": [10_000] + [1000] * 10,
    "swap at one instant": [6000],
    "zero": [50],
    "wrong register": [4],
    "outage": [10_000] * 4,
    "midnight": [2500],
    "late": [4000, 16_000],
    "blank": [7200],
    "edited": [8000],
    "repeated hour": [1000],
    "spring": [23_000],
    "autumn": [25_000],
    "spike": [10_000] * 3,
    "tie": [6666, 6667, 6667],
    "revised": [5000, 15_000],
    "large": [150_000],
    "long gap": [5000],
    "absurd": [],
    "five minutes": [30],
    "heavy": [100_000],
}


@pytest.mark.parametrize("meter_id", EXPECTED_DAILY_WH)
def test_daily_usage_equals_the_expected_values(settled_warehouse, meter_id):
    assert fetch_days(settled_warehouse, meter_id) == EXPECTED_DAILY_WH[meter_id]


def test_boundaries_are_interpolated_and_rounded_down(settled_warehouse):
    assert fetch_intervals(settled_warehouse, "thirds", "import_wh") == [3, 5, 2]


def test_an_outage_is_prorated_and_estimated(settled_warehouse):
    assert set(fetch_intervals(settled_warehouse, "outage")) == {(104, "estimated"), (105, "estimated")}


def test_precedence_is_edited_then_measured_then_reported_then_estimated(settled_warehouse):
    assert fetch_intervals(settled_warehouse, "precedence") == [
        (7, "edited"),
        (100, "measured"),
        (30, "reported"),
        (200, "estimated"),
    ]


def test_gas_is_null_once_its_meter_is_removed(settled_warehouse):
    assert fetch_days(settled_warehouse, "gas removed", "import_wh, gas_dm3") == [
        (1000, 1000),
        (1000, None),
        (1000, None),
    ]


def test_days_are_dutch_regardless_of_the_host_and_database_time_zones(settled_warehouse):
    assert (
        len(fetch_intervals(settled_warehouse, "spring")),
        len(fetch_intervals(settled_warehouse, "autumn")),
    ) == (92, 100)
    assert fetch_intervals(settled_warehouse, "summer evening", "starts_at, local_date") == [
        (datetime(2021, 7, 1, 21, 30, tzinfo=UTC), date(2021, 7, 1))
    ]


def test_rejected_readings_are_stored_with_their_reason(settled_warehouse):
    def fetch_findings(meter_id):
        return fetch_meter_rows(
            settled_warehouse, meter_id, "value, reason", "fct_meter_finding", "read_at, value"
        )

    assert fetch_findings("zero") == [(0, "zero")]
    assert fetch_findings("tie") == [(110_000, "too_high"), (105_000, "too_low")]
    assert fetch_findings("revised") == [(104_000, "conflict"), (999_000, "conflict")]
    assert (MAX_REGISTER_VALUE, "impossible_use") in fetch_findings("absurd")
    assert fetch_findings("heavy") == []


@pytest.mark.parametrize(
    ("meter_id", "expected_issues"),
    [
        ("swap", ["silent", "swapped"]),
        ("swap up, no serials", ["silent", "swapped"]),
        ("zero", ["rejected_readings", "silent"]),
        ("frozen clock", ["bad_clock", "silent"]),
        ("large", ["large_meter", "silent"]),
        ("long gap", ["silent", "uncounted_steps"]),
        ("stuck", ["silent", "stuck"]),
        ("no use", ["silent", "stuck"]),
        ("nearly stuck", ["silent"]),
        ("one tariff", ["silent"]),
        ("registered only", ["silent"]),
        ("reporting", []),
    ],
)
def test_the_attention_mart_lists_the_issues_of_each_meter(settled_warehouse, meter_id, expected_issues):
    assert (
        fetch_meter_rows(settled_warehouse, meter_id, "issue", "mart_meter_attention", "issue")
        == expected_issues
    )


def test_changes_are_recorded_and_a_repeated_import_causes_none(settled_warehouse):
    columns = "local_date, previous_import_wh, import_wh, import_change_wh"
    assert fetch_meter_rows(settled_warehouse, "late", columns, "mart_settlement_changes", "local_date") == [
        (date(2025, 5, 1), 10_000, 4000, -6000),
        (date(2025, 5, 2), 10_000, 16_000, 6000),
    ]
    changed_meter_ids = {
        meter_id
        for (meter_id,) in settled_warehouse.fetch_rows("select meter_id from marts.mart_settlement_changes")
    }
    assert changed_meter_ids == {"late", "mover", "unregistered", "heavy"}


def test_a_late_reading_rewrites_only_its_day(settled_warehouse):
    query = """select local_date from settlement.meter_days where meter_id = 'long history'
        and xmin = (select xmin from settlement.meter_days where meter_id = 'heavy')"""
    assert settled_warehouse.fetch_rows(query) == [(date(2025, 1, 5),)]


def test_a_meter_counts_in_the_municipality_it_had_at_the_time(settled_warehouse):
    query = """select local_date::text, municipality_code, import_wh from marts.agg_municipality_daily
        where local_date between '2025-06-01' and '2025-07-31' order by 1, 2"""
    assert settled_warehouse.fetch_rows(query) == [
        ("2025-06-01", "GM0363", 1000),
        ("2025-06-02", "GM0363", 2000),
        ("2025-06-03", "GM0344", 4000),
        ("2025-07-01", "GM0014", 3000),
    ]
    columns = "valid_from::text, municipality_code, is_current"
    assert fetch_meter_rows(settled_warehouse, "mover", columns, "dim_meter_history", "is_current") == [
        ("-infinity", "GM0363", False),
        ("2025-06-03", "GM0344", True),
    ]
    assert fetch_meter_rows(settled_warehouse, "mover", "municipality_code, has_solar", "dim_meter", "1") == [
        ("GM0344", True)
    ]
    assert fetch_meter_rows(
        settled_warehouse, "zero", "municipality_code, is_registered", "dim_meter", "1"
    ) == [("unknown", False)]


def test_change_on_last_year_compares_the_days_that_both_years_have(settled_warehouse):
    columns = "import_wh, import_wh_last_year, import_change_pct"
    assert fetch_days(settled_warehouse, "two years", columns)[-1] == (12_000, 10_000, 20)
    assert fetch_meter_rows(settled_warehouse, "two years", columns, "agg_meter_monthly", "month_date")[
        -1
    ] == (
        12_000,
        10_000,
        20,
    )

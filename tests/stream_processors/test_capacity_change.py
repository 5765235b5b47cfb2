"""The stream and the batch run apply the same `capacity_kw` to a delta around midnight."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTRY_TOPIC

AMSTERDAM = ZoneInfo("Europe/Amsterdam")
QUARTER = timedelta(minutes=15)
# By municipality: the capacities before and after midnight, the quarter hours from midnight to the end of a
# delta of 20 kW, and the expected total. The two earlier deltas are 100 Wh each.
CASES = {
    "GM0001": (10.0, 40.0, -1, 200),
    "GM0002": (10.0, 40.0, 0, 5200),
    "GM0003": (10.0, 40.0, 1, 5200),
    "GM0004": (40.0, 10.0, -1, 5200),
    "GM0005": (40.0, 10.0, 0, 200),
    "GM0006": (40.0, 10.0, 1, 200),
}


@pytest.mark.slow
def test_live_and_settled_quarter_hours_are_equal_across_a_capacity_change(platform):
    change_date = (datetime.now(AMSTERDAM) - timedelta(hours=4)).date()
    midnight = datetime.combine(change_date, time.min, AMSTERDAM).astimezone(UTC)
    registrations, readings = [], []
    for code, (old_kw, new_kw, end_index, _) in CASES.items():
        registrations += [
            {
                "meter_id": code,
                "municipality_code": code,
                "valid_from": valid_from,
                "capacity_kw": capacity_kw,
            }
            for valid_from, capacity_kw in ((change_date - timedelta(days=9), old_kw), (change_date, new_kw))
        ]
        readings += [
            {"meter_id": code, "read_at": midnight + index * QUARTER, "import_t1_wh": value}
            for index, value in enumerate([1000, 1100, 1200, 6200], end_index - 3)
        ]
    for topic, events in ((REGISTRY_TOPIC, registrations), (READINGS_TOPIC, readings)):
        with Publisher(platform.settings) as publisher:
            publisher.publish_events(topic, pl.DataFrame(events))
    platform.run_command("wait")
    query = "select municipality_code, starts_at, import_wh from {} where import_wh > 0 order by 1, 2"
    live_rows = platform.fetch_rows(query.format("live.area_quarter_hour"))
    platform.run_command("batch", "--only", "meters")
    assert live_rows == platform.fetch_rows(query.format("marts.fct_area_quarter_hour"))
    assert {code: sum(row[2] for row in live_rows if row[0] == code) for code in CASES} == {
        code: case[3] for code, case in CASES.items()
    }

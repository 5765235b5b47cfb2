"""docs/walkthroughs.md: an operator publishes to external clusters with kcat, and backfills a week."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from stroomlijn.events.kafka_admin import KafkaAdmin
from tests.support.doc_snippets import parse_table_output, run_walkthrough
from warehouse.db.connection import open_connection

pytestmark = pytest.mark.slow

METER_IDS = ("north", "south", "east")
# Monday 4 May, in Dutch time.
WEEK_START = datetime(2026, 5, 3, 22, tzinfo=UTC)


def format_json_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def format_hourly_readings(start, hour_count, start_wh):
    """Return JSON lines in which each meter uses 250 Wh per hour for `hour_count` hours from `start`."""
    return format_json_lines(
        {
            "meter_id": meter_id,
            "read_at": (start + timedelta(hours=hour_index)).isoformat(),
            "import_t1_wh": start_wh + 250 * hour_index,
        }
        for hour_index in range(hour_count + 1)
        for meter_id in METER_IDS
    )


@pytest.fixture
def cluster_variables(warehouse):
    """Yield the addresses of a broker without topics and a database whose owner is not a superuser."""
    settings = warehouse.settings
    KafkaAdmin(settings, timeout_seconds=30).delete_topics()
    with closing(open_connection(settings)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute("create role utility login createrole password 'secret'")
        cursor.execute("create database utility owner utility")
        try:
            yield {
                "BROKERS": settings.kafka_servers,
                "DATABASE": f"postgresql://utility:secret@127.0.0.1:{settings.instance_directory.get_port('postgres')}/utility",
            }
        finally:
            cursor.execute("drop database utility (force)")
            cursor.execute("select string_agg(rolname, ', ') from pg_roles where rolname like 'utility%'")
            cursor.execute(f"drop role {cursor.fetchone()[0]}")


def test_an_operator_publishes_to_existing_clusters_with_kcat_and_backfills_a_week(
    cluster_variables, new_platform, tmp_path
):
    recent_start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=5)
    (tmp_path / "register.jsonl").write_text(
        format_json_lines({"meter_id": meter_id, "municipality_code": "GM0344"} for meter_id in METER_IDS)
    )
    # The registers are constant from the end of that week until today.
    (tmp_path / "today.jsonl").write_text(
        format_hourly_readings(recent_start, 5, 1000 + 250 * 168) + "not a reading\n"
    )
    (tmp_path / "old-week.jsonl").write_text(format_hourly_readings(WEEK_START, 168, 1000))

    *_, changes_output, dead_letters_output = run_walkthrough(
        "An operator", new_platform, tmp_path, **cluster_variables
    )

    changes_by_date = {
        row["local_date"]: int(row["sum"])
        for row in parse_table_output(changes_output)
        if row["sum"] not in ("0", "")
    }
    assert changes_by_date == {f"2026-05-{day:02}": 3 * 24 * 250 for day in range(4, 11)}
    assert [row["payload"] for row in parse_table_output(dead_letters_output)] == ["not a reading"]
    totals_query = "select municipality_code, sum(import_wh) from marts.agg_meter_daily group by 1"
    assert new_platform.fetch_rows(totals_query) == [("GM0344", 3 * 250 * (168 + 5))]
    assert not {"kafka", "postgres"} & {path.name for path in new_platform.instance_directory.iterdir()}

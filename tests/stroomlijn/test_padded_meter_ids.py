"""Meters that 0.1.0 stored under an id that is not normalised. Each test uses its own meters."""

import importlib
import json
from datetime import UTC, date, datetime, timedelta

import pytest

from producers.manual_edits import build_edit_event
from stroomlijn import erasure_workflow
from stroomlijn.commands.options import StoredMeterIdType
from stroomlijn.edit_workflow import submit_edit
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC
from tests.support.raw import insert_raw_events
from warehouse.db.connection import open_transaction

QUARTER = timedelta(minutes=15)
START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=8)


def insert_readings(platform, *meter_ids):
    readings = [
        {"meter_id": meter_id, "read_at": START + index * QUARTER, "import_t1_wh": 10 * index}
        for meter_id in meter_ids
        for index in range(3)
    ]
    insert_raw_events(platform, readings)


def fetch_reading_counts(platform, prefix):
    query = "select meter_id, count(*) from raw.meter_readings where starts_with(meter_id, %s) group by 1"
    return dict(platform.fetch_rows(query, [prefix]))


def test_argument_is_exact_only_if_a_meter_is_stored_under_it(platform, monkeypatch):
    monkeypatch.setenv("STROOMLIJN_HOME", str(platform.instance_directory))
    insert_readings(platform, "exact", "exact ", "exact\r", "exact\tid")
    arguments = ["exact", "exact ", "exact\r", "exact\tid", "exact\n"]
    expected = [*arguments[:4], "exact"]
    assert [StoredMeterIdType().convert(argument, None, None) for argument in arguments] == expected
    # Repeating the command must not erase the meter that has the normal form.
    erasure_workflow.erase_meters(platform.settings, ["exact "], None)
    assert StoredMeterIdType().convert("exact ", None, None) == "exact "
    assert fetch_reading_counts(platform, "exact") == {"exact": 3, "exact\r": 3, "exact\tid": 3}


def test_replay_of_an_erased_padded_id_is_dropped_and_its_later_readings_count(platform):
    insert_readings(platform, "replayed\r")
    erasure_workflow.erase_meters(platform.settings, ["replayed\r"], START + 3 * QUARTER)
    events = [{"read_at": START + index * QUARTER, "import_t1_wh": 1} for index in range(4)]
    events.append({"read_at": START, "import_t1_wh": -1})
    # Only its gas, which is erased, makes this a valid event.
    events.append({"read_at": START + 4 * QUARTER, "gas_read_at": START, "gas_dm3": 1})
    with Publisher(platform.settings) as publisher:
        for event in events:
            text = json.dumps(
                {"meter_id": "replayed\r", "replayed_w": 1, **event}, default=datetime.isoformat
            )
            publisher.send_message(READINGS_TOPIC, text.encode(), partition=0)
    platform.run_command("wait")
    assert fetch_reading_counts(platform, "replayed") == {"replayed": 1}
    assert platform.fetch_rows("select reason from raw.dead_letters") == []
    assert platform.fetch_rows("select field_name, events from ops.unknown_fields") == [("(other)", 5)]


def test_edit_is_stored_under_the_exact_id(platform):
    for meter_id, import_wh in (("edited\r", 5), ("edited", 6)):
        event = build_edit_event(meter_id, START, START + QUARTER, {"import_t1_wh": import_wh}, "A", "B")
        submit_edit(platform.settings, event)
    platform.run_command("wait")
    query = (
        "select meter_id, import_t1_wh from raw.meter_usage join raw.pending_loads using (load_id) order by 2"
    )
    assert platform.fetch_rows(query) == [("edited\r", 5), ("edited", 6)]


def test_upgrade_registers_the_normal_form_unless_that_is_registered(platform):
    rows = [
        ("moved ", "GM0001", None),
        ("moved ", "GM0002", date(2026, 1, 1)),
        ("twin\r", "GM0003", None),
        ("twin", "GM0004", None),
    ]
    columns = ("meter_id", "municipality_code", "valid_from")
    insert_raw_events(platform, registrations=[dict(zip(columns, row, strict=True)) for row in rows])
    with open_transaction(platform.settings) as cursor:
        importlib.import_module("warehouse.migrations.versions.0008_events").copy_registrations(cursor)
    query = """
        select meter_id, municipality_code, valid_from::text from raw.meter_register_periods
        where meter_id in ('moved', 'twin') order by 2
    """
    assert platform.fetch_rows(query) == [
        ("moved", "GM0001", "-infinity"),
        ("moved", "GM0002", "2026-01-01"),
        ("twin", "GM0004", "-infinity"),
    ]


@pytest.mark.slow
def test_forget_erases_exactly_the_named_meter_and_fails_if_it_erases_nothing(platform):
    insert_readings(platform, "ean11", "ean11 ", "ean28\r")
    completed_process = platform.run_command("meters", "forget", "ean28", "--yes", check=False)
    assert completed_process.returncode == 1
    assert "stroomlijn meters forget $'ean28\\x0d'" in completed_process.stderr
    assert fetch_reading_counts(platform, "ean") == {"ean11": 3, "ean11 ": 3, "ean28\r": 3}

    completed_process = platform.run_command("meters", "forget", "ean11 ", "ean28\r", "--yes")
    assert "stroomlijn meters forget ean11\n" in completed_process.stderr
    assert fetch_reading_counts(platform, "ean") == {"ean11": 3}
    totals_query = (
        "select meter_id, sum(import_wh) from marts.agg_meter_daily where meter_id ~ '^ean' group by 1"
    )
    assert platform.fetch_rows(totals_query) == [("ean11", 20)]

    completed_process = platform.run_command("meters", "forget", "ean99", "--yes")
    assert "had no stored data" in completed_process.stderr

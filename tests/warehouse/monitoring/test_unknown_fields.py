"""The limits of `ops.unknown_fields`, and the erasure of its names."""

from collections import Counter
from datetime import UTC, datetime

from stroomlijn.events.schemas import READINGS_TOPIC
from warehouse.db.connection import open_transaction
from warehouse.erasure.redaction import PayloadRedactor
from warehouse.monitoring.unknown_fields import build_count_statements, erase_field_names, limit_field_names

REDACTOR = PayloadRedactor(dict.fromkeys(["871687120000000011", "1"], datetime(2026, 6, 1, tzinfo=UTC)))


def test_long_and_unprintable_names_and_those_of_erased_meters_are_counted_together():
    names = ["x" * 129, "a\0", "\ud800", "ean871687120000000011w", "power_1", "x" * 128, "voltage_l1_v"]
    assert limit_field_names(Counter(names), REDACTOR) == {"(other)": 5, "x" * 128: 1, "voltage_l1_v": 1}


def test_stored_names_are_limited_without_losing_counts_and_can_be_erased(warehouse):
    batches = [
        {f"first{index}": 1 for index in range(497)} | {"power_1": 1, "(other)": 1},
        {"first0": 10, "rare": 2, "frequent": 5, "it's 100%": 4},
        {f"last{index}": 1 for index in range(600)} | {"frequent": 5},
    ]
    for event_counts in batches:
        with open_transaction(warehouse.settings, "worker") as cursor:
            cursor.execute(
                *build_count_statements(cursor, READINGS_TOPIC, Counter(event_counts), PayloadRedactor({}))
            )
    counts = dict(warehouse.fetch_rows("select field_name, events from ops.unknown_fields"))
    assert len(counts) == 501
    assert {name: count for name, count in counts.items() if count > 1} == {
        "first0": 11,
        "frequent": 10,
        "it's 100%": 4,
        "(other)": 1 + 2 + 600,
    }
    with open_transaction(warehouse.settings) as cursor:
        assert erase_field_names(cursor, REDACTOR) == 1
    assert warehouse.fetch_rows("select from ops.unknown_fields where field_name = 'power_1'") == []

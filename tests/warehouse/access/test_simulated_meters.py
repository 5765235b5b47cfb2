"""Simulated meters and the minimum connection count of the schema `published`."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.logins import execute_as_user
from tests.support.platform import REPOSITORY_DIRECTORY
from tests.support.raw import insert_raw_events
from warehouse.db.connection import get_connection_parameters, open_connection
from warehouse.db.definition_sync import sync_definitions

START = datetime(2025, 6, 10, 10, tzinfo=UTC)
# The real and the simulated meter count. Per quarter-hour, each imports 100 Wh, exports 1 Wh and uses 10 dm3.
METER_COUNTS = {"GM0001": (1, 10), "GM0002": (9, 1), "GM0003": (10, 2), "GM0004": (0, 10), "GM0005": (10, 2)}
IMPORT_ONLY_METER_IDS = ("home-GM0005-0", "SIM-GM0003-0")
PUBLISHED_QUERY = """
    select municipality_code, import_wh, export_wh, gas_dm3, count(*) from published.area_quarter_hour
    group by 1, 2, 3, 4 order by 1
"""
EXPECTED_MIXED_ROWS = [
    ("GM0001", None, None, None, 4),
    ("GM0002", None, None, None, 4),
    ("GM0003", 1200, 11, 110, 4),
    ("GM0004", None, None, None, 4),
    ("GM0005", 1200, None, None, 4),
]


@pytest.fixture(scope="module")
def mixed_warehouse(warehouse):
    registrations = [
        {"meter_id": f"{prefix}-{code}-{index}", "municipality_code": code}
        for code, counts in METER_COUNTS.items()
        for prefix, count in zip(("home", "SIM"), counts, strict=True)
        for index in range(count)
    ]
    readings = [
        {"meter_id": meter_id, "read_at": START + index * timedelta(minutes=15), "import_t1_wh": 100 * index}
        | ({} if meter_id in IMPORT_ONLY_METER_IDS else {"export_t2_wh": index, "gas_dm3": 10 * index})
        for meter_id in (registration["meter_id"] for registration in registrations)
        for index in range(5)
    ]
    insert_raw_events(warehouse, readings, registrations=registrations)
    warehouse.run_command("batch", "--only", "meters")
    return warehouse


@pytest.fixture
def cursor(mixed_warehouse):
    """A cursor whose changes are rolled back."""
    with closing(open_connection(mixed_warehouse.settings)) as connection:
        yield connection.cursor()


def fetch_published_rows(cursor):
    cursor.execute(PUBLISHED_QUERY)
    return cursor.fetchall()


def forget_meters(cursor, id_prefix):
    cursor.execute("select array_agg(meter_id) from settlement.meters where meter_id ^@ %s", [id_prefix])
    cursor.execute("select settlement.forget_meter(unnest(%s))", cursor.fetchone())


def test_simulated_meters_do_not_count_among_real_ones(mixed_warehouse):
    public_login = get_connection_parameters(mixed_warehouse.settings, "public")
    assert execute_as_user(public_login, PUBLISHED_QUERY) == EXPECTED_MIXED_ROWS


def test_simulated_meters_count_without_real_ones(cursor):
    forget_meters(cursor, "home-")
    assert fetch_published_rows(cursor) == [
        ("GM0001", 1000, 10, 100, 4),
        ("GM0002", None, None, None, 4),
        ("GM0003", None, None, None, 4),
        ("GM0004", 1000, 10, 100, 4),
        ("GM0005", None, None, None, 4),
    ]


def test_forgetting_simulated_meters_leaves_the_real_count(cursor):
    forget_meters(cursor, "SIM-GM0003-")
    assert fetch_published_rows(cursor)[2] == ("GM0003", 1000, 10, 100, 4)


def test_the_migration_counts_the_simulated_meters_that_are_already_settled(cursor):
    cursor.execute(
        "alter table settlement.area_quarters drop simulated_import_meters cascade, "
        "drop simulated_export_meters cascade, drop simulated_gas_meters cascade"
    )
    cursor.execute(
        (REPOSITORY_DIRECTORY / "warehouse/migrations/versions/0009_simulated_counts.sql").read_text()
    )
    sync_definitions(cursor)
    assert fetch_published_rows(cursor) == EXPECTED_MIXED_ROWS

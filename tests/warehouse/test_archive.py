"""The archive, on rows written directly to raw. test_history.py covers it together with the batch."""

import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from tenacity import stop_after_attempt

from stroomlijn.core.errors import StroomlijnError
from warehouse.archive import manifest, parquet, writer
from warehouse.archive.reader import reload_archived_rows
from warehouse.db import reading_blocks
from warehouse.db.connection import open_connection, open_transaction
from warehouse.erasure.archive import erase_meter_from_archive

MONDAY = datetime(2025, 3, 3, tzinfo=UTC)
DAY = timedelta(days=1)
ALL_TIME = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC))
COLUMNS = "load_id, meter_id, read_at, import_t1_wh, gas_read_at, clock_fault, serial"


def clear_raw_and_archive(warehouse):
    warehouse.fetch_rows(
        "truncate raw.reading_blocks, raw.meter_usage, raw.pending_loads, live.meter_state, "
        "ops.archive_files; update raw.settlement_cut set cut_at = now()"
    )
    shutil.rmtree(warehouse.instance_directory / "archive", ignore_errors=True)


@pytest.fixture
def settings(warehouse):
    clear_raw_and_archive(warehouse)
    return warehouse.settings


def insert_readings(settings, rows):
    with open_transaction(settings) as cursor:
        append_readings(cursor, rows)


def append_readings(cursor, rows):
    for load_id, *fields in rows:
        reading_blocks.append_readings(
            cursor, load_id, pl.DataFrame([fields], COLUMNS.split(", ")[1:], orient="row")
        )


def build_reading(meter_id="a", read_at=MONDAY, value=1, load_id=1):
    return (load_id, meter_id, read_at, value, None, None, None)


def fetch_raw_rows(warehouse, table="meter_readings"):
    return sorted(warehouse.fetch_rows(f"select {COLUMNS} from raw.{table}"), key=repr)


def read_archive(settings, source="meter_readings"):
    return pl.read_parquet(manifest.get_archive_directory(settings) / source / "*.parquet")


short_text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8)
edge_case_text = st.sampled_from(["", "\\.", "NULL", '"', "a,b\r\nc", " 007 ", "\ufeff€"]) | short_text
timestamps = st.datetimes(datetime(2025, 3, 1), datetime(2025, 3, 12), timezones=st.just(UTC))  # noqa: DTZ001
rows = st.tuples(
    st.integers(1, 2**62),
    edge_case_text.filter(bool),
    timestamps,
    st.none() | st.integers(0, 2**63 - 1),
    st.none() | timestamps,
    st.none() | st.booleans(),
    st.none() | edge_case_text,
)


@hypothesis_settings(max_examples=15)
@given(st.lists(rows, min_size=1, max_size=30))
def test_any_rows_survive_a_round_trip(warehouse, rows):
    clear_raw_and_archive(warehouse)
    insert_readings(warehouse.settings, rows + rows[:2])
    expected = fetch_raw_rows(warehouse)

    assert writer.archive_raw_rows(warehouse.settings)["rows"] == len(expected)
    assert fetch_raw_rows(warehouse) == []
    with reload_archived_rows(warehouse.settings, *ALL_TIME):
        assert fetch_raw_rows(warehouse, "reloaded_meter_readings") == expected
    assert fetch_raw_rows(warehouse, "reloaded_meter_readings") == []


def test_a_reload_loads_only_the_requested_meters_and_range(warehouse, settings, monkeypatch):
    monkeypatch.setattr(parquet, "_BLOCK_BYTES", 300)
    insert_readings(
        settings,
        [build_reading(meter, MONDAY + index * DAY, index) for meter in "aBcé" for index in range(14)],
    )
    writer.archive_raw_rows(settings)
    with reload_archived_rows(settings, MONDAY + 6 * DAY, MONDAY + 8 * DAY, ["é", "B", "none"]) as row_count:
        actual = warehouse.fetch_rows(
            "select meter_id, import_t1_wh from raw.reloaded_meter_readings order by 1, 2"
        )
    assert (row_count, actual) == (4, [("B", 6), ("B", 7), ("é", 6), ("é", 7)])


@pytest.mark.parametrize(
    "reason",
    [
        "insert into raw.pending_loads (load_id, topic, events) values (7, 'meter.readings', 1)",
        "insert into live.meter_state (home_partition, checkpoint_load_id, last_load_id) values (0, 6, 7)",
        "update raw.settlement_cut set cut_at = '2025-03-16'",
    ],
    ids=["unsettled", "after the worker's checkpoint", "after the cut"],
)
def test_a_week_that_is_still_needed_is_not_archived(warehouse, settings, reason):
    required_reading = build_reading(read_at=MONDAY + 7 * DAY, load_id=7)
    insert_readings(settings, [build_reading(load_id=6), required_reading])
    warehouse.fetch_rows(reason)
    assert writer.archive_raw_rows(settings)["rows"] == 1
    assert fetch_raw_rows(warehouse) == [required_reading]


def test_rows_within_retention_are_not_archived(warehouse, settings):
    now = datetime.now(UTC)
    insert_readings(settings, [build_reading(read_at=now - index * DAY, value=index) for index in (7, 14)])
    warehouse.run_command("maintain", "--only", "archive", "--keep-days", 7)
    assert warehouse.fetch_rows("select import_t1_wh from raw.meter_readings") == [(7,)]


def patch_after(monkeypatch, owner, name, callback):
    original = getattr(owner, name)

    def call_then_notify(*arguments):
        result = original(*arguments)
        callback(*arguments)
        return result

    monkeypatch.setattr(owner, name, call_then_notify)


def test_a_reading_that_arrives_during_the_copy_is_not_lost(warehouse, settings, monkeypatch):
    insert_readings(settings, [build_reading(value=1)])
    patch_after(
        monkeypatch,
        parquet,
        "write_verified_file",
        lambda *_: insert_readings(settings, [build_reading(value=2, load_id=2)]),
    )
    assert writer.archive_raw_rows(settings)["deferred_weeks"] == 1
    assert len(fetch_raw_rows(warehouse)) == 2
    assert not list(manifest.get_archive_directory(settings).glob("*/*"))

    monkeypatch.undo()
    writer.archive_raw_rows(settings)
    insert_readings(settings, [build_reading(value=3, load_id=3)])
    writer.archive_raw_rows(settings)
    assert sorted(read_archive(settings)["import_t1_wh"]) == [1, 2, 3]


def test_a_reading_that_is_not_yet_committed_is_not_lost(warehouse, settings, monkeypatch):
    monkeypatch.setattr(writer._retry_on_lock_error, "stop", stop_after_attempt(1))
    insert_readings(settings, [build_reading(value=1)])
    with closing(open_connection(settings)) as worker, worker, worker.cursor() as cursor:
        append_readings(cursor, [build_reading(value=2)])
        assert writer.archive_raw_rows(settings)["rows"] == 0
    assert len(fetch_raw_rows(warehouse)) == 2


def test_a_copy_that_differs_deletes_no_raw_rows(warehouse, settings, monkeypatch):
    insert_readings(settings, [build_reading(value=1), build_reading(value=2)])
    write_file = parquet.write_verified_file
    monkeypatch.setattr(
        parquet,
        "write_verified_file",
        lambda path, schema, rows: write_file(path, schema, (batch[1:] for batch in rows)),
    )
    with pytest.raises(StroomlijnError, match="differs from raw"):
        writer.archive_raw_rows(settings)
    assert len(fetch_raw_rows(warehouse)) == 2


def test_a_crash_between_the_drop_and_the_rename_is_recovered(settings, monkeypatch):
    insert_readings(settings, [build_reading()])
    patch_after(monkeypatch, writer, "_drop_partition", lambda _connection, _table, copy: copy and 1 / 0)
    with pytest.raises(ZeroDivisionError):
        writer.archive_raw_rows(settings)
    with reload_archived_rows(settings, *ALL_TIME) as row_count:
        assert row_count == 1


@pytest.mark.parametrize("damage", ["deleted", "one bit flipped"])
def test_a_damaged_file_stops_a_reload(settings, damage):
    insert_readings(
        settings,
        [
            build_reading(read_at=MONDAY + timedelta(minutes=index), value=index * index)
            for index in range(500)
        ],
    )
    writer.archive_raw_rows(settings)
    [file] = manifest.get_archive_directory(settings).glob("*/*.parquet")
    content = bytearray(file.read_bytes())
    content[400] ^= 1
    file.unlink() if damage == "deleted" else file.write_bytes(content)
    with pytest.raises(StroomlijnError, match="from a backup"), reload_archived_rows(settings, *ALL_TIME):
        pass


def test_an_archive_that_cannot_be_written_is_reported(warehouse, settings, tmp_path):
    insert_readings(settings, [build_reading()])
    completed_process = warehouse.run_command(
        "maintain", check=False, STROOMLIJN_ARCHIVE_DIR=str(tmp_path / "not mounted" / "a")
    )
    assert (completed_process.returncode, len(fetch_raw_rows(warehouse))) == (1, 1)
    assert "STROOMLIJN_ARCHIVE_DIR" in completed_process.stderr
    assert "retention" in completed_process.stdout


def test_reported_usage_is_archived_and_edits_are_not(warehouse, settings):
    warehouse.fetch_rows(
        """
        insert into raw.meter_usage (load_id, load_position, meter_id, starts_at, ends_at, gas_dm3, edited_by)
        values (1, 0, 'a', '2025-01-01', '2025-02-01', 5, null),
            (1, 1, 'a', '2025-01-01', '2025-01-02', 6, 'x')
        """
    )
    writer.archive_raw_rows(settings)
    assert warehouse.fetch_rows("select gas_dm3 from raw.meter_usage") == [(6,)]
    with reload_archived_rows(settings, datetime(2025, 1, 20, tzinfo=UTC), datetime(2025, 1, 21, tzinfo=UTC)):
        assert warehouse.fetch_rows("select gas_dm3 from raw.reloaded_meter_usage") == [(5,)]


def test_erasure_deletes_only_the_meters_rows_before_the_cutoff(settings):
    only_reading_of_week = build_reading("a", MONDAY - DAY, -1)
    insert_readings(
        settings,
        [
            only_reading_of_week,
            *(build_reading(meter, MONDAY + index * DAY, index) for meter in "ab" for index in (0, 1)),
        ],
    )
    writer.archive_raw_rows(settings)

    assert [erase_meter_from_archive(settings, "a", MONDAY + DAY) for _ in range(2)] == [2, 0]
    assert read_archive(settings).select("meter_id", "import_t1_wh").rows() == [("a", 1), ("b", 0), ("b", 1)]
    with reload_archived_rows(settings, *ALL_TIME, ["a", "b"]) as row_count:
        assert row_count == 3


def test_erasure_removes_the_old_gas_reading_from_a_later_event(settings):
    insert_readings(settings, [(1, meter, MONDAY + DAY, 5, MONDAY, None, None) for meter in "ab"])
    writer.archive_raw_rows(settings)

    assert erase_meter_from_archive(settings, "a", MONDAY + DAY) == 0
    remaining_rows = read_archive(settings).select("meter_id", "import_t1_wh", "gas_read_at").rows()
    assert remaining_rows == [("a", 5, None), ("b", 5, MONDAY)]

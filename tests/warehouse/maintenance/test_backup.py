"""A backup is made while the stream runs, and restored elsewhere and in place."""

import shutil
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from producers.simulator import Fleet
from tests.support.batch_helpers import METER_TOTALS_QUERY, compute_expected_totals, compute_relation_digests
from tests.support.platform import Platform
from tests.support.raw import insert_raw_events

FLEET = Fleet(2)
END = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
START, MIDDLE = END - timedelta(days=20), END - timedelta(days=1)


@pytest.fixture
def backup(isolated_platform, tmp_path_factory):
    for readings in FLEET.generate_readings(START, MIDDLE):
        insert_raw_events(isolated_platform, readings)
    isolated_platform.run_command("batch", "--only", "meters")
    isolated_platform.run_command("maintain", "--keep-days", 7)
    user_file = isolated_platform.instance_directory / "dbt" / "models" / "notes.txt"
    user_file.parent.mkdir(parents=True, exist_ok=True)
    user_file.write_text("mine")
    backup_directory = tmp_path_factory.mktemp("backups") / "a monday"
    isolated_platform.run_command("backup", backup_directory)
    user_file.unlink()
    return backup_directory


def run_failing_command(isolated_platform, *arguments):
    completed_process = isolated_platform.run_command(*arguments, check=False)
    assert completed_process.returncode == 1
    return completed_process.stderr


@pytest.mark.slow
def test_a_new_instance_gets_every_row_and_can_rebuild_them(isolated_platform, backup, tmp_path):
    new_platform = Platform(tmp_path / "new home")
    try:
        new_platform.run_command("up", "--only", "postgres")
        new_platform.run_command("restore", backup)
        assert compute_relation_digests(new_platform) == compute_relation_digests(isolated_platform)
        assert (new_platform.instance_directory / "dbt" / "models" / "notes.txt").read_text() == "mine"
        new_platform.run_command("batch", "--only", "meters", "--rebuild")
        assert new_platform.fetch_rows(METER_TOTALS_QUERY) == compute_expected_totals(FLEET, START, MIDDLE)
        assert new_platform.fetch_rows("select title from ops.alerts") == []
    finally:
        new_platform.run_command("down")


def test_operations_that_would_lose_data_are_rejected(isolated_platform, backup, tmp_path):
    assert "already exists" in run_failing_command(isolated_platform, "backup", backup)
    assert "not a complete backup" in run_failing_command(isolated_platform, "restore", tmp_path)
    assert "down --only stream" in run_failing_command(isolated_platform, "restore", backup, "--replace")
    isolated_platform.run_command("down", "--only", "stream")
    assert "--replace" in run_failing_command(isolated_platform, "restore", backup)
    for pattern in ("*.dump", "archive/*/*.parquet"):
        damaged_backup = shutil.copytree(backup, tmp_path / str(len(pattern)))
        next(damaged_backup.glob(pattern)).write_bytes(b"cut short")
        assert "damaged" in run_failing_command(isolated_platform, "restore", damaged_backup, "--replace")
    assert isolated_platform.fetch_rows(METER_TOTALS_QUERY) == compute_expected_totals(FLEET, START, MIDDLE)


def test_after_a_restore_the_stream_ingests_later_messages_again(isolated_platform, backup):
    isolated_platform.run_command(
        "meters", "simulate", "--meters=2", "--from", MIDDLE.isoformat(), "--to", END.isoformat()
    )
    isolated_platform.run_command("wait")
    isolated_platform.run_command("down", "--only", "stream")
    shutil.rmtree(isolated_platform.instance_directory / "archive")

    isolated_platform.run_command("restore", backup, "--replace")
    assert isolated_platform.fetch_value("select max(read_at) from raw.meter_readings") == MIDDLE
    isolated_platform.run_command("up", "--only", "stream")
    isolated_platform.run_command("wait")
    isolated_platform.run_command("batch", "--only", "meters")
    assert isolated_platform.fetch_rows(METER_TOTALS_QUERY) == compute_expected_totals(FLEET, START, END)
    isolated_platform.run_command("quality", "--thorough")


@pytest.mark.slow
def test_a_restore_does_not_bring_back_a_meter_that_was_forgotten_since(isolated_platform, backup):
    erased_meter_id, other_meter_id = FLEET.meter_ids
    isolated_platform.run_command("meters", "forget", erased_meter_id, "it's \\ :odd é", "--yes")
    isolated_platform.run_command("down", "--only", "stream")

    assert erased_meter_id in isolated_platform.run_command("restore", backup, "--replace").stdout
    assert (
        isolated_platform.fetch_rows(METER_TOTALS_QUERY) == compute_expected_totals(FLEET, START, MIDDLE)[1:]
    )
    archived = pl.read_parquet(
        isolated_platform.instance_directory / "archive" / "meter_readings" / "*.parquet"
    )
    assert set(archived["meter_id"]) == {other_meter_id}
    isolated_platform.run_command("up", "--only", "stream")
    isolated_platform.run_command(
        "meters", "simulate", "--meters=2", "--from", MIDDLE.isoformat(), "--to", END.isoformat()
    )
    isolated_platform.run_command("wait")
    assert isolated_platform.fetch_rows("select distinct meter_id from raw.meter_readings") == [
        (other_meter_id,)
    ]
    assert set(isolated_platform.fetch_rows("select meter_id from raw.forgotten_meters")) == {
        (erased_meter_id,),
        ("it's \\ :odd é",),
    }

import errno
import json

import pytest
from click.testing import CliRunner

from stroomlijn.cli import main
from warehouse.maintenance import retention


@pytest.mark.parametrize(
    ("cut", "expected_ages"),
    [("now()", [2, 0]), ("now() - interval '7 days'", [5, 2, 0]), ("'-infinity'", [9, 5, 2, 0])],
)
def test_live_rows_expire_only_before_both_the_cut_and_the_live_window(warehouse, cut, expected_ages):
    warehouse.fetch_rows(
        f"""
        truncate live.area_quarter_hour;
        update raw.settlement_cut set cut_at = {cut};
        insert into live.area_quarter_hour (starts_at, import_wh, meters, municipality_code)
        select now() - age * interval '1 day', age, 1, 'GM0363' from unnest(array[9, 5, 2, 0]) as age
        """
    )
    retention.delete_expired_rows(warehouse.settings)
    assert (
        warehouse.fetch_value("select array_agg(import_wh order by starts_at) from live.area_quarter_hour")
        == expected_ages
    )


def test_history_expires_after_ninety_days_except_each_topics_last_row(warehouse):
    warehouse.fetch_rows(
        """
        create temporary table ages as
        select age, now() - age * interval '1 day' as at from unnest(array[200, 91, 89]) as age;
        insert into raw.dead_letters (received_at, topic, kafka_partition, kafka_offset, payload, reason)
        select at, 't', 0, age, '', '' from ages;
        insert into live.stream_minute select at, 'silent', age, 1, 0, 0, 0 from ages where age > 90;
        insert into ops.runs (job, started_by, status, finished_at) select 'x', age, 'failed', at from ages;
        insert into ops.alerts (key, title, message, gist, raised_at, resolved_at)
        select age, '', '', '', at, case when age < 200 then at end from ages
        """
    )
    retention.delete_expired_rows(warehouse.settings)
    assert warehouse.fetch_rows("select kafka_offset from raw.dead_letters") == [(89,)]
    assert warehouse.fetch_rows("select messages from live.stream_minute") == [(91,)]
    assert warehouse.fetch_rows("select started_by from ops.runs") == [("89",)]
    assert warehouse.fetch_rows("select key from ops.alerts order by key") == [("200",), ("89",)]


def test_partitions_are_created_two_weeks_ahead(warehouse):
    assert [retention.create_future_partitions(warehouse.settings)["made"] for _ in range(2)] == [3, 0]
    warehouse.fetch_rows(
        "insert into raw.reading_blocks values (1, date_trunc('week', now() + interval '14 days'), 0, 0)"
    )


def test_maintain_runs_the_remaining_steps_after_a_file_error(warehouse, monkeypatch):
    def raise_file_error(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("warehouse.archive.writer.archive_raw_rows", raise_file_error)
    with warehouse.use_database_copy():
        variables = {"STROOMLIJN_HOME": str(warehouse.instance_directory)}
        result = CliRunner().invoke(main, ["maintain", "--json"], env=variables, catch_exceptions=False)
    assert (result.exit_code, list(json.loads(result.stdout))) == (1, ["partitions", "retention"])
    assert "The archive step failed. OSError: [Errno 28] No space left on device" in result.stderr

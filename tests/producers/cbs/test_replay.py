"""`cbs replay`, through Kafka and the worker."""

import json
import subprocess
from itertools import repeat

from producers.cbs.synthetic_balance import write_synthetic_balance
from tests.support.platform import wait_until
from tests.support.statline import MockStatLineServer, write_yearly_table


def test_if_changed_replays_only_changed_tables_and_isolates_a_failed_one(platform, tmp_path):
    def run_check():
        completed_process = platform.run_command(
            *("cbs", "replay", "--if-changed", "--json"),
            check=False,
            STROOMLIJN_CBS_URL=server.url,
            STROOMLIJN_CBS_TABLES="11111ENG, 22222ENG",
            STROOMLIJN_CBS_BOUNDARY_URLS=f"{server.url}/absent.geojson",
            STROOMLIJN_CBS_ATTEMPTS="1",
        )
        platform.run_command("wait")
        counts = json.loads(completed_process.stdout)
        table_rows = platform.fetch_rows(
            "select modified_at, checked_at from live.cbs_tables order by table_id"
        )
        return [
            completed_process.returncode,
            *(counts[name] for name in ("replayed", "unchanged", "failed", "cells")),
        ], table_rows

    write_yearly_table(tmp_path, "11111ENG", year_count=3)
    write_yearly_table(tmp_path, "22222ENG", year_count=10)
    with MockStatLineServer(tmp_path, page_size=4) as server:
        counts, first_rows = run_check()
        assert counts == [0, 2, 0, 0, 13]

        write_yearly_table(tmp_path, "22222ENG", modified_at="2026-02-01T02:00:00")
        server.injected_errors["TypedDataSet", 2] = repeat("cut")
        counts, second_rows = run_check()
        assert counts == [1, 0, 1, 1, 0]
        assert second_rows[0][1] > first_rows[0][1]
        assert second_rows[1] == first_rows[1]

        server.injected_errors.clear()
        counts, third_rows = run_check()
        assert counts == [0, 1, 1, 0, 10]
        assert third_rows[1][0].month == 2


def test_a_throttled_replay_updates_the_live_balance_and_is_a_release_only_when_complete(platform, tmp_path):
    def fetch_years():
        return [
            year for (year,) in platform.fetch_rows("select year from live.cbs_energy_supply order by year")
        ]

    def count_releases():
        return platform.fetch_value("select count(*) from live.cbs_tables where table_id = '83140ENG'")

    write_synthetic_balance(tmp_path)
    command = platform.build_command("cbs", "replay", "--from", tmp_path, "--rate", 0.01)
    with subprocess.Popen(command, env=platform.environment) as throttled_replay:
        try:
            assert wait_until(fetch_years) == [1946]
        finally:
            throttled_replay.kill()
    assert count_releases() == 0

    platform.run_command("cbs", "replay", "--from", tmp_path, "--rate", 100, "--years", "2020-2024")
    platform.run_command("wait")
    assert fetch_years() == [2020, 2021, 2022, 2023, 2024]
    assert platform.fetch_rows(
        "select total_supply_pj, is_stand_in from live.cbs_energy_supply where year = 2024"
    ) == [(200 + 1000 + 900 + 400 + 80, True)]
    assert count_releases() == 1
    assert platform.fetch_rows(
        "select state, cells_landed = cells_expected from live.cbs_replay where table_id = '83140ENG'"
    ) == [("whole", True)]


def test_an_invalid_directory_table_id_or_year_range_is_reported(platform, tmp_path):
    def run_failing_replay(*arguments):
        completed_process = platform.run_command("cbs", "replay", *arguments, check=False)
        assert completed_process.returncode == 1
        return completed_process.stderr

    write_yearly_table(tmp_path)
    assert "contains no CBS tables" in run_failing_replay("--from", tmp_path / "12345ENG")
    assert "99999ENG: unknown table" in run_failing_replay("99999ENG", "--from", tmp_path)
    assert "no period from 1950 to 1960" in run_failing_replay("--from", tmp_path, "--years", "1950-1960")

"""`cbs download` with the real cbsodata, against a mock server on loopback."""

import json
import os
from itertools import repeat

import pytest
from click.testing import CliRunner

from stroomlijn.cli import main
from tests.support.statline import (
    MockStatLineServer,
    read_resources,
    select_rows,
    write_resources,
    write_yearly_table,
)

SECOND_PAGE = ("TypedDataSet", 2)


@pytest.fixture
def server(tmp_path):
    write_yearly_table(tmp_path / "cbs")
    with MockStatLineServer(tmp_path / "cbs", page_size=4) as server:
        yield server


@pytest.fixture
def run_download(server, tmp_path):
    def invoke_command(*table_ids, **settings):
        settings = {"cbs_url": server.url, "cbs_attempts": "2", "home": str(tmp_path)} | settings
        environment = {f"STROOMLIJN_{name.upper()}": value for name, value in settings.items()}
        return CliRunner().invoke(
            main,
            ["cbs", "download", *table_ids, "--to", str(tmp_path / "saved")],
            env=environment,
            catch_exceptions=False,
        )

    return invoke_command


def is_mirrored(server, tmp_path, table_id="12345ENG"):
    return read_resources(tmp_path / "saved" / table_id) == read_resources(server.data_directory / table_id)


def test_real_tables_and_boundaries_are_saved_unmodified(server, run_download, test_data_directory, tmp_path):
    server.data_directory, server.page_size = test_data_directory / "cbs/2026-03", 10_000
    table_ids = ["85005NED", "83765NED", "84575ENG"]
    result = run_download(
        cbs_tables=",".join(table_ids), cbs_boundary_urls=f"{server.url}/provincie_2023.geojson"
    )
    assert result.exit_code == 0
    assert server.request_counts["TypedDataSet", 3] == 1
    assert all(is_mirrored(server, tmp_path, table_id) for table_id in table_ids)
    assert len(json.loads((tmp_path / "saved/provincie_2023.geojson").read_text())["features"]) == 12


def test_a_table_is_fetched_again_only_if_changed_or_corrupt(server, run_download, tmp_path):
    run_download("12345ENG")
    assert "12345ENG: unchanged" in run_download("12345eng").stdout
    assert server.request_counts[SECOND_PAGE] == 1

    (tmp_path / "saved/12345ENG/notes.txt").write_text("mine")
    (tmp_path / "saved/12345ENG/TypedDataSet.json").write_text("[{")
    assert "downloaded" in run_download("12345ENG").stdout
    write_yearly_table(server.data_directory, value=2, modified_at="2026-02-01T02:00:00")
    assert "downloaded, release of 2026-02-01, 10 cells" in run_download("12345ENG").stdout
    assert is_mirrored(server, tmp_path)
    assert (tmp_path / "saved/12345ENG/notes.txt").read_text() == "mine"


def test_a_saved_selection_is_replaced_by_the_complete_table(server, run_download, tmp_path):
    table = read_resources(server.data_directory / "12345ENG")
    write_resources(tmp_path / "saved/12345ENG", select_rows(table, lambda row: row["Periods"] == "2004JJ00"))
    assert "12345ENG: downloaded" in run_download("12345ENG").stdout
    assert is_mirrored(server, tmp_path)


def test_a_table_with_rows_for_part_of_its_codes_is_unchanged_the_second_time(server, run_download):
    table = read_resources(server.data_directory / "12345ENG")
    write_resources(
        server.data_directory / "12345ENG", select_rows(table, lambda row: row["Periods"] < "2004")
    )
    assert "12345ENG: downloaded" in run_download("12345ENG").stdout
    assert "12345ENG: unchanged" in run_download("12345ENG").stdout


@pytest.mark.parametrize("injected_error", ["drop", "cut", "cut silently", "hang", 500, 429])
def test_a_transient_error_retries_only_the_failed_page(server, run_download, tmp_path, injected_error):
    server.injected_errors[SECOND_PAGE] = iter([injected_error])
    assert run_download("12345ENG", cbs_timeout="2" if injected_error == "hang" else "30").exit_code == 0
    assert is_mirrored(server, tmp_path)
    assert [server.request_counts["TypedDataSet", page] for page in (1, 2, 3)] == [1, 2, 1]


@pytest.mark.parametrize("injected_error", ["drop", "cut", "cut silently", "loop", 404, 503])
def test_a_persistent_page_error_preserves_the_previous_download(
    server, run_download, tmp_path, injected_error
):
    run_download("12345ENG")
    previous_resources = read_resources(tmp_path / "saved/12345ENG")
    write_yearly_table(server.data_directory, value=2, modified_at="2026-02-01T02:00:00")
    server.injected_errors[SECOND_PAGE] = repeat(injected_error)
    result = run_download("12345ENG", cbs_attempts="1")
    assert result.exit_code == 1
    assert "12345ENG" in result.stderr
    assert "TypedDataSet" in result.stderr
    assert read_resources(tmp_path / "saved/12345ENG") == previous_resources
    assert [entry.name for entry in (tmp_path / "saved").iterdir()] == ["12345ENG"]


def test_a_release_published_during_the_download_aborts_it(server, run_download, tmp_path):
    def publish_new_release():
        yield write_yearly_table(server.data_directory, value=2, modified_at="2026-02-01T02:00:00")

    server.injected_errors[SECOND_PAGE] = publish_new_release()
    assert "changed while it was being read" in run_download("12345ENG").stderr
    assert not (tmp_path / "saved").exists()


def test_a_table_over_the_row_limit_is_rejected_before_its_last_page(server, run_download, monkeypatch):
    monkeypatch.setattr("producers.cbs.table.MAX_ROWS", 5)
    (server.data_directory / "12345ENG/Periods.json").write_text("[]")
    assert "over 5 rows" in run_download("12345ENG").stderr
    assert server.request_counts["TypedDataSet", 3] == 0


def test_an_unknown_table_id_is_reported_and_other_tables_download(server, run_download, tmp_path):
    result = run_download("99999ENG", "../x", "12345ENG")
    assert result.exit_code == 1
    assert "99999ENG: unknown table" in result.stderr
    assert "../x: unknown table" in result.stderr
    assert is_mirrored(server, tmp_path)


def test_an_unreachable_service_is_not_requested_after_the_first_table(server, run_download):
    server.injected_errors["TableInfos", 1] = repeat("drop")
    result = run_download()
    assert result.stderr.count("cannot be reached") == 1
    assert server.request_counts.total() == 2


@pytest.mark.skipif(
    not os.environ.get("STROOMLIJN_TEST_LIVE_CBS"), reason="STROOMLIJN_TEST_LIVE_CBS is not set"
)
def test_download_from_the_live_service(run_download, tmp_path):
    result = run_download("85592ENG", "00000ENG", cbs_url="https://opendata.cbs.nl", cbs_attempts="5")
    assert "85592ENG: downloaded" in result.stdout
    assert "00000ENG: unknown table" in result.stderr
    assert "2021MM01" in {
        row["Periods"] for row in read_resources(tmp_path / "saved/85592ENG")["TypedDataSet"]
    }

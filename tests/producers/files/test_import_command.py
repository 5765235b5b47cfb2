"""Confirmations and counts of `meters import`, through Kafka, the worker and the batch."""

import json

import pytest

from tests.support.meter_files import build_telegram

MISTYPED_EAN = "871687120000000012"
LOSSY_USAGE = "starts_at,import_kwh\n2025-02-10,2\n2025-02-31,3\n2025-02-12,4\n"


@pytest.fixture
def run_file_command(platform, tmp_path):
    def run_command(text, *options, command="import"):
        (tmp_path / "file").write_text(text)
        return platform.run_command("meters", command, tmp_path / "file", *options, check=False)

    return run_command


def fetch_usage_wh(platform, meter_id):
    platform.run_command("wait")
    return platform.fetch_value(
        "select sum(import_t1_wh) from raw.meter_usage where meter_id = %s", [meter_id]
    )


def test_an_import_that_would_lose_energy_stops_until_it_is_confirmed(platform, run_file_command, tmp_path):
    options = ("--meter", "lossy", "--set-aside", tmp_path / "rejected.csv")
    stopped = run_file_command(LOSSY_USAGE, *options)
    assert (stopped.returncode, stopped.stdout, fetch_usage_wh(platform, "lossy")) == (1, "", None)
    assert "would lose energy: 1 value of use, 3,000 Wh, from row 3" in stopped.stderr
    assert "--yes" in stopped.stderr

    assert "2 loaded, 1 set aside" in run_file_command(LOSSY_USAGE, *options, "--yes").stdout
    assert fetch_usage_wh(platform, "lossy") == 6000
    assert (tmp_path / "rejected.csv").read_text().count("2025-02-31") == 1


def test_a_mistyped_ean_needs_confirmation_until_it_is_known(platform, run_file_command):
    usage = f"meter_id,starts_at,import_kwh\n{MISTYPED_EAN},2025-02-10,2\n"
    registry = f"meter_id,municipality_code\n{MISTYPED_EAN},GM0363\n"
    edit_options = ("--date", "2025-02-10", "--import-kwh", 1, "--by", "operator", "--reason", "test")
    for rejected in (
        run_file_command(usage),
        run_file_command(registry, command="register"),
        platform.run_command("meters", "edit", "--meter", MISTYPED_EAN, *edit_options, check=False),
        platform.run_command("meters", "p1", "-", "--meter", MISTYPED_EAN, check=False, input=""),
    ):
        assert rejected.returncode == 1
        assert f"'{MISTYPED_EAN}' has a wrong EAN check digit" in rejected.stderr
    assert fetch_usage_wh(platform, MISTYPED_EAN) is None

    assert (
        run_file_command("read_at,gas_m3\n2025-02-10,1\n", "--meter", MISTYPED_EAN, "--yes").returncode == 0
    )
    platform.run_command("wait")
    assert run_file_command(usage).returncode == 0
    assert fetch_usage_wh(platform, MISTYPED_EAN) == 2000


def test_a_live_port_needs_a_meter_id(platform):
    rejected = platform.run_command("meters", "p1", "tcp://127.0.0.1:1", check=False)
    assert (rejected.returncode, "needs --meter" in rejected.stderr) == (2, True)


def test_the_erased_period_of_a_meter_is_not_counted_as_loaded(platform, run_file_command):
    platform.fetch_rows(
        "insert into raw.forgotten_meters (meter_id, forgotten_at) values ('erased', '2025-02-11 00:00+01')"
    )
    usage = "starts_at,import_kwh\n2025-02-10,2\n2025-02-11,3\n"
    output = json.loads(run_file_command(usage, "--meter", "erased", "--json").stdout)
    assert (output["published"], output["files"][0]["loaded"], output["files"][0]["set_aside"]) == (1, 1, 1)
    assert fetch_usage_wh(platform, "erased") == 3000

    for text in ("read_at,gas_m3\n2025-02-10,1\n", build_telegram("250114120000W")):
        rejected = run_file_command(text, "--meter", "erased")
        assert (rejected.returncode, "0 loaded, 1 set aside" in rejected.stdout) == (1, True)
    edit_options = ("--date", "2025-02-10", "--import-kwh", 1, "--by", "operator", "--reason", "test")
    rejected = platform.run_command("meters", "edit", "--meter", "erased", *edit_options, check=False)
    assert (rejected.returncode, "has erased" in rejected.stderr) == (1, True)


def test_a_users_long_layout_settles_to_its_totals_from_a_file_per_direction(platform, run_file_command):
    layout_directory = platform.settings.instance_directory.ensure_directory("layouts")
    (layout_directory / "portal.yml").write_text(
        "columns: {starts_at: Uur}\ninterval: 1h\nrows:\n"
        "  - {when: {Soort: dal}, columns: {import_t1_wh: Waarde}}\n"
        "  - {when: {Soort: piek}, columns: {import_t2_wh: Waarde}}\n"
        "  - {when: {Soort: retour}, columns: {export_wh: Waarde}}\n"
    )
    for rows in ("2025-02-10 6:00,dal,400\n2025-02-10 7:00,piek,1100", "2025-02-10 7:00,retour,50"):
        assert "(portal)" in run_file_command(f"Uur,Soort,Waarde\n{rows}", "--meter", "long").stdout
    platform.run_command("wait")
    platform.run_command("batch", "--only", "meters")
    assert platform.fetch_rows(
        "select import_t1_wh, import_t2_wh, export_wh from marts.agg_meter_daily where meter_id = 'long'"
    ) == [(400, 1100, 50)]

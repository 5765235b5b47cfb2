"""The `meters` commands, through Kafka, the worker and the batch."""

import csv
import json
from datetime import date

import pytest

from tests.support.meter_files import build_mbus_lines, build_telegram

DAILY_TABLE = "marts.agg_meter_daily"
REGISTER_SUMS = "sum(import_t1_wh), sum(import_t2_wh), sum(export_t1_wh), sum(export_t2_wh), sum(gas_dm3)"
SIMULATE_ARGUMENTS = ("meters", "simulate", "--meters", 60, "--seed", 11, "--yes")


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def settled_platform(platform, input_directory):
    """Load a separate meter for each test case and settle all of them in one batch."""

    def run_file_command(command, text, *options):
        (input_directory / "file").write_text(text)
        platform.run_command("meters", command, input_directory / "file", *options)

    for _ in range(2):
        run_file_command(
            "register", "meter_id,municipality_code,valid_from\nmover,GM0599,2025-05-02\nmover,GM0363,\n"
        )
    run_file_command("import", "meter_id,read_at,import_kwh\nmover,2025-05-01,100\nmover,2025-05-03,120\n")

    usage_header = "meter_id,starts_at,import_kwh,gas_m3\n"
    for value in ("", "7.2", ""):
        run_file_command("import", f"{usage_header}unpublished,2025-05-01,{value},\n")
    source_csv = f"{usage_header}edited,2025-05-01,5,1\nedited,2025-05-02,,1\n"
    run_file_command("import", source_csv)
    edit_options = (
        "--meter",
        "edited",
        "--date",
        "2025-05-02",
        "--import-kwh",
        8,
        "--by",
        "Anna",
        "--reason",
        "Off",
    )
    platform.run_command("meters", "edit", *edit_options)
    run_file_command("import", source_csv)
    run_file_command(
        "import",
        usage_header
        + "".join(f"minutes,2025-05-01 10:{index * 5:02},0.00{index + 1},\n" for index in range(6)),
    )

    p1_log = build_telegram(
        "251026023000S",
        "000100.000",
        *build_mbus_lines(1, "251026023000S", "9.000"),
        *build_mbus_lines(2, "251026023000S", "5.000"),
    )
    p1_log += build_telegram(
        "251026023000W",
        "000101.000",
        *build_mbus_lines(1, "251026023000W", "9.000"),
        *build_mbus_lines(2, "251026023000W", "5.400"),
    )
    run_file_command("import", p1_log, "--meter", "p1")
    # Padded by a terminal, with use on tariff 3 and a gas clock that is a year ahead.
    padded_log = "".join(
        build_telegram(
            f"2505011{hour}0000S",
            f"000100.{hour}00",
            f"1-0:1.8.3(00005{hour}.000*kWh)",
            *build_mbus_lines(1, f"2605011{hour}0000S", f"5.{hour}50"),
        )
        for hour in range(3)
    )
    run_file_command("import", padded_log.replace("\r", " " * 40), "--meter", "padded")

    range_options = ("--from", "2025-03-29", "--to", "2025-03-31")
    platform.run_command(
        *SIMULATE_ARGUMENTS, *range_options, "--faults", "--truth", input_directory / "truth.csv"
    )
    platform.run_command("wait")
    platform.run_command("batch", "--only", "meters")
    return platform


def fetch_daily_rows(settled_platform, meter_id, columns="import_wh"):
    return settled_platform.fetch_rows(
        f"select {columns} from {DAILY_TABLE} where meter_id = %s order by local_date", [meter_id]
    )


def test_no_event_is_a_dead_letter(settled_platform):
    assert settled_platform.fetch_rows("select reason from raw.dead_letters") == []


def test_a_registry_loaded_twice_retains_its_history(settled_platform):
    assert fetch_daily_rows(settled_platform, "mover", "municipality_code, import_wh") == [
        ("GM0363", 10_000),
        ("GM0599", 10_000),
    ]
    history_query = (
        "select municipality_code, is_current from marts.dim_meter_history where meter_id = 'mover'"
    )
    assert sorted(settled_platform.fetch_rows(history_query)) == [("GM0363", False), ("GM0599", True)]


def test_a_blank_never_replaces_a_value(settled_platform):
    assert fetch_daily_rows(settled_platform, "unpublished") == [(7200,)]


def test_an_edit_survives_a_reload_and_does_not_change_the_other_fuel(settled_platform):
    assert fetch_daily_rows(settled_platform, "edited", "import_wh, electricity_quality, gas_dm3") == [
        (5000, "reported", 1000),
        (8000, "edited", 1000),
    ]
    assert settled_platform.fetch_rows(
        "select edited_by, reason from raw.meter_usage where reason is not null"
    ) == [("Anna", "Off")]


def test_five_minute_usage_is_summed_to_15_minute_intervals(settled_platform):
    interval_query = (
        "select import_wh from marts.fct_meter_quarter_hour where meter_id = 'minutes' order by starts_at"
    )
    assert settled_platform.fetch_rows(interval_query) == [(1 + 2 + 3,), (4 + 5 + 6,)]


def test_a_log_across_the_repeated_hour_with_an_inactive_gas_meter_is_settled(settled_platform):
    assert fetch_daily_rows(settled_platform, "p1", "local_date, import_wh, gas_dm3") == [
        (date(2025, 10, 26), 1000, 400)
    ]


def test_a_padded_log_with_a_third_tariff_and_a_wrong_gas_clock_is_settled(settled_platform):
    assert fetch_daily_rows(settled_platform, "padded", "local_date, import_wh, gas_dm3") == [
        (date(2025, 5, 1), 200 + 2000, 200)
    ]


def test_a_fleet_with_injected_faults_settles_to_its_true_totals(settled_platform, input_directory):
    with (input_directory / "truth.csv").open() as file:
        expected_totals = [
            (row[0], *(int(cell) if cell else None for cell in row[3:])) for row in list(csv.reader(file))[1:]
        ]
    assert len(expected_totals) == 60
    assert (
        settled_platform.fetch_rows(
            f"select meter_id, {REGISTER_SUMS} from {DAILY_TABLE} "
            "where meter_id ^@ 'SIM' group by 1 order by 1"
        )
        == expected_totals
    )
    assert (
        settled_platform.fetch_value("select count(*) from marts.fct_meter_finding where meter_id ^@ 'SIM'")
        > 0
    )


def test_a_live_run_continues_from_the_history(settled_platform):
    simulate_arguments = ("meters", "simulate", "--meters", 3, "--seed", 12, "--yes")
    settled_platform.run_command(*simulate_arguments, "--days", 0.1)
    settled_platform.run_command(*simulate_arguments, "--live", "--interval", 1, "--duration", 1.5)
    settled_platform.run_command("wait")
    delta_query = """
        select import_t1_wh + import_t2_wh - lag(import_t1_wh + import_t2_wh) over (order by read_at)
        from raw.meter_readings where meter_id = 'SIM-12-0000002' offset 1
    """
    assert len(deltas := settled_platform.fetch_rows(delta_query)) >= 11
    assert all(0 <= wh < 5000 for (wh,) in deltas)


def test_a_rejected_import_or_a_dry_run_publishes_nothing(settled_platform, input_directory):
    valid_path, invalid_path = input_directory / "good.csv", input_directory / "bad.csv"
    valid_path.write_text("meter_id,read_at,import_kwh\nwithheld,2025-05-01,1\nwithheld,=1+1,2\n")
    invalid_path.write_text("meter_id,read_at,import_kwh\n8.71687E+17,2025-05-01,1\n")
    rejected_run = settled_platform.run_command("meters", "import", valid_path, invalid_path, check=False)
    dry_run = settled_platform.run_command(
        "meters", "import", valid_path, "--dry-run", "--json", "--set-aside", input_directory / "rejected.csv"
    )
    settled_platform.run_command("wait")
    assert rejected_run.returncode == 1
    assert f"{invalid_path}: row 2: meter_id '8.71687E+17'" in rejected_run.stderr
    [report] = json.loads(dry_run.stdout)["files"]
    assert (report["read"], report["loaded"], report["set_aside"]) == (2, 1, 1)
    assert (
        f"{valid_path},3,,withheld | =1+1 | 2,no date or time can be read"
        in (input_directory / "rejected.csv").read_text()
    )
    assert (
        settled_platform.fetch_value("select count(*) from raw.meter_readings where meter_id = 'withheld'")
        == 0
    )


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--date 2025-05-01 --gas-m3 1,250", "decimals or thousands"),
        ("--date 2025-05-01 --gas-m3 -1", "zero or more"),
        ("--date 2025-05-01T10:05 --to 2025-05-01T11:00 --gas-m3 1", "whole quarter-hours"),
        ("--date 2025-10-26T02:30 --to 2025-10-27 --gas-m3 1", "add an offset"),
        ("--date 2025-05-03 --to 2025-05-01 --gas-m3 1", "--to must be after"),
        ("--date 2999-01-01 --gas-m3 1", "between 2005 and tomorrow"),
    ],
)
def test_an_invalid_edit_is_rejected(settled_platform, options, reason):
    completed_process = settled_platform.run_command(
        "meters", "edit", "--meter=m", "--by=A", "--reason=R", *options.split(), check=False
    )
    assert completed_process.returncode == 1
    assert reason in completed_process.stderr

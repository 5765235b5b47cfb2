from datetime import UTC, datetime, timedelta

import pytest
from dsmr_parser import telegram_specifications
from dsmr_parser.parsers import TelegramParser

from tests.support.meter_files import build_mbus_lines, build_telegram, import_file
from tests.support.p1_logs import convert_stream


def test_a_telegram_becomes_a_reading_named_after_its_serial():
    result = import_file(
        build_telegram("210701233000S", "000100.123", *build_mbus_lines(1, "210701232500S", "00012.345"))
    )
    read_at = datetime(2021, 7, 1, 21, 30, tzinfo=UTC)
    registers = (100_123, 200_000, 3000, 4000, 12_345)
    assert result.events.rows() == [
        ("E001", read_at, *registers, read_at - timedelta(minutes=5), "E001", "G001", None)
    ]


def test_the_repeated_hour_gives_two_readings_an_hour_apart():
    result = import_file(build_telegram("251026023000S") + build_telegram("251026023000W", "000101.000"))
    assert result.select_values("read_at") == ["10-26 00:30", "10-26 01:30"]


@pytest.mark.parametrize(
    "lines",
    [
        ("0-1:24.1.0(003)", "0-1:24.2.1(632525252525W)(00000.000)"),
        build_mbus_lines(1, "700101010000W", "00000.000"),
        build_mbus_lines(1, "250114120000W", "00001.000", device_type="007"),
        build_mbus_lines(1, "250114120000W", "00001.000", device_type="004"),
    ],
    ids=["impossible time", "1970", "water", "heat"],
)
def test_placeholders_water_and_heat_are_not_gas(lines):
    readings = convert_stream(build_telegram("250114120000W", "000100.000", *lines).encode())
    assert readings["import_t1_wh", "gas_dm3"].rows() == [(100_000, None)]


@pytest.mark.parametrize(
    ("value", "expected_dm3"), [("00001.000*m3", 1000), ("00001.000*GJ", None), ("00001.000", None)]
)
def test_a_channel_without_a_device_type_is_gas_if_its_own_unit_is_m3(value, expected_dm3):
    water_lines = build_mbus_lines(1, "250114120000W", "00009.000", device_type="007")
    telegram = build_telegram(
        "250114120000W", "000100.000", *water_lines, f"0-2:24.2.1(250114120000W)({value})"
    )
    assert import_file(telegram).select_values("gas_dm3") == [expected_dm3]


def test_a_water_meter_is_not_gas_in_a_telegram_that_lacks_its_device_type():
    water_lines = build_mbus_lines(1, "250114120000W", "00009.000", device_type="007")
    log = build_telegram("250114120000W", "000100.000", *water_lines)
    log += build_telegram("250114120001W", "000100.000", *water_lines[1:])
    assert import_file(log).select_values("gas_dm3") == [None, None]


def test_the_gas_channel_is_selected_among_water_channels():
    lines = (
        *build_mbus_lines(1, "250114120000W", "00009.000", device_type="007"),
        *build_mbus_lines(2, "250114120000W", "00001.000"),
    )
    assert import_file(build_telegram("250114120000W", "000100.000", *lines)).select_values("gas_dm3") == [
        1000
    ]


@pytest.mark.parametrize(
    "inactive_timestamp", ["240101120000W", "250114120000W", None], ids=["old", "fixed", "advancing"]
)
def test_an_inactive_gas_meter_on_channel_1_is_ignored(inactive_timestamp):
    text = ""
    for hour, volume_m3 in ((12, "00050.000"), (13, "00050.100"), (14, "00050.400")):
        timestamp = f"250114{hour}0000W"
        text += build_telegram(
            timestamp,
            "000100.000",
            *build_mbus_lines(1, inactive_timestamp or timestamp, "09000.000"),
            *build_mbus_lines(2, timestamp, volume_m3),
        )
    gas = {row for row in import_file(text).select_values("gas_read_at", "gas_dm3") if row[1]}
    assert gas == {("01-14 11:00", 50_000), ("01-14 12:00", 50_100), ("01-14 13:00", 50_400)}


def test_a_real_telegram_matches_the_result_of_dsmr_parser(test_data_directory):
    path = test_data_directory / "meters/p1/dsmr42-gas.txt"
    reference = TelegramParser(telegram_specifications.V4).parse(path.read_text().replace("\n", "\r\n"))
    [actual] = import_file(path).events.to_dicts()
    assert actual["read_at"] == reference.P1_MESSAGE_TIMESTAMP.value
    assert actual["export_t2_wh"] == reference.ELECTRICITY_DELIVERED_TARIFF_2.value * 1000
    assert actual["gas_dm3"] == reference.HOURLY_GAS_METER_READING.value * 1000
    assert actual["gas_read_at"] == reference.HOURLY_GAS_METER_READING.datetime


@pytest.mark.parametrize(
    ("name", "import_t1_wh", "gas_dm3"),
    [
        ("dsmr2-slash-in-message", 39_837_604, 13_032_850),
        ("dsmr3-standard-example", 12_345_678, 0),
        ("dsmr40-clock-in-2000", 1_990_002, None),
        ("dsmr5-four-channels", 123_456_789, None),
        ("emucs-placeholder-gas-time", 123_456, None),
    ],
)
def test_real_irregular_telegrams_are_parsed(test_data_directory, name, import_t1_wh, gas_dm3):
    telegram = (test_data_directory / f"meters/p1/{name}.txt").read_bytes()
    readings = convert_stream(telegram, start=datetime.now(UTC))
    assert readings["import_t1_wh", "gas_dm3"].rows() == [(import_t1_wh, gas_dm3)]


@pytest.mark.parametrize("name", ["dsmr5-gas-damaged", "dsmr5-ten-minutes"])
def test_a_real_log_that_is_cut_off_at_one_end_loses_no_energy(test_data_directory, name):
    report = import_file(test_data_directory / f"meters/p1/{name}.txt").report
    assert report.rejections_by_reason["the telegram is cut off"].rejected_count == 1
    assert report.energy_losses == []

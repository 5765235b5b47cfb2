"""Import of one small export, saved in many file formats and notations."""

import gzip
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from producers.files import csv_table, spool
from stroomlijn.core.errors import StroomlijnError
from tests.support.meter_files import build_workbook, import_file

STANDARD_CSV = "time,Import kWh,Export kWh\n2025-01-14 00:00,1234.567,0.000\n2025-01-14 00:15,1234.6,0.150\n"
DUTCH_CSV = STANDARD_CSV.replace(",", ";").replace(".", ",")
HEADER, FIRST_ROW, SECOND_ROW = STANDARD_CSV.splitlines()
EXPECTED_READINGS = [("01-13 23:00", 1_234_567, 0), ("01-13 23:15", 1_234_600, 150)]
NATIVE_HEADER = "meter_id,read_at,import_t1_wh,gas_dm3\n"


CONTENT_BY_FORMAT = {
    "clean": STANDARD_CSV,
    "semicolons and decimal commas": DUTCH_CSV,
    "thousands points": DUTCH_CSV.replace("1234", "1.234"),
    "thousands spaces": DUTCH_CSV.replace("1234", "1\xa0234"),
    "thousands commas": STANDARD_CSV.replace("1234.567", '"1,234.567"'),
    "tabs": STANDARD_CSV.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + STANDARD_CSV.replace("\n", "\r\n"),
    "CR": STANDARD_CSV.replace("\n", "\r"),
    "no last line end": STANDARD_CSV.rstrip(),
    "title, blank and total rows": f"sep=,\nMy house\n\n{HEADER}\n"
    f"{FIRST_ROW}\n \n{SECOND_ROW}\n,,\nTotaal,2469,0\n",
    "padded quotes": '"time" , "Import kWh" , "Export kWh"  \n"2025-01-14 00:00" , "1234.567" , "0"  \n'
    + SECOND_ROW,
    "inches in remarks": f'{HEADER},note\n{FIRST_ROW},5" pipe\n{SECOND_ROW},6" pipe\n',
    "an unnamed last column": f"{HEADER},\n{FIRST_ROW},7\n{SECOND_ROW},8\n",
    "units in the header": STANDARD_CSV.replace("Import kWh", "Import [kWh]"),
    "header twice": f"{HEADER}\n{FIRST_ROW}\n{HEADER}\n{SECOND_ROW}\n",
    "capitals and spaces": STANDARD_CSV.upper().replace(",", " , "),
    "units in cells": STANDARD_CSV.replace("1234.6", "1234.6 kWh"),
    "newest first": f"{HEADER}\n{SECOND_ROW}\n{FIRST_ROW}\n",
    "a remark over two lines": f'{HEADER},note\n{FIRST_ROW},"a\nb"\n{SECOND_ROW},\n',
    "Dutch dates": STANDARD_CSV.replace("2025-01-14 00", "14-1-2025 0"),
    "Dutch month names": STANDARD_CSV.replace("2025-01-14", "14 januari 2025"),
    "American dates": STANDARD_CSV.replace("2025-01-14 00:00", "1/14/25 12:00 AM").replace(
        "2025-01-14", "1/14/25"
    ),
    "offsets": STANDARD_CSV.replace("-14 00:00", "-13T23:00Z").replace("-14 00:15", "-13T19:45:00.000-03:30"),
    "24:00": STANDARD_CSV.replace("-14 00:00", "-13 24:00"),
    "serial dates": STANDARD_CSV.replace("2025-01-14 00:00", "45671").replace(
        "2025-01-14 00:15", "45671.0104167"
    ),
    "Unix time": STANDARD_CSV.replace("2025-01-14 00:00", "1736809200").replace(
        "2025-01-14 00:15", "1736810100000"
    ),
    "gzip": gzip.compress(STANDARD_CSV.encode()),
    "workbook": build_workbook(
        notes=[["notes"]],
        data=[
            [],
            [None, "time", "Import kWh", "Export kWh"],
            [None, datetime.fromisoformat("2025-01-14T00:00"), 1234.567, 0],
            [None, "14-01-2025 00:15", "1234,6", 0.15],
        ],
    ),
}


@pytest.mark.parametrize("format_name", CONTENT_BY_FORMAT)
def test_every_format_gives_the_same_readings(format_name):
    result = import_file(CONTENT_BY_FORMAT[format_name], meter_id="m")
    assert result.select_values("read_at", "import_t1_wh", "export_t1_wh") == EXPECTED_READINGS
    assert result.report.count_rows()["loaded"] == 2


GREENCHOICE_HEADER = "OpnameDatum;StandDal\n"
ERROR_BY_CONTENT = {
    "": "the file is empty",
    "a,b\n1,2\n": r"columns \('a', 'b'\) are not recognised.*--column",
    GREENCHOICE_HEADER + "2023-08-02;1.608\n": r"row 2 has '1.608'.*--decimal",
    GREENCHOICE_HEADER
    + "2023-08-02;1.5\n2023-08-03;1,7\n": "row 2 has a decimal point.*row 3 a decimal comma",
    GREENCHOICE_HEADER + "02/08/2023;1\n": "row 2 has '02/08/2023'.*--date-order",
    GREENCHOICE_HEADER + "13-08-2023;1\n08-14-2023;2\n": "row 2 has the day first.*row 3 the month",
    NATIVE_HEADER
    + "m,2025-01-14,1,\n8.71687E+17,2025-01-14,1,\n": r"row 3: meter_id '8.71687E\+17'.*spreadsheet",
    NATIVE_HEADER + "871687120000001000,2025-01-14,1,\n": "spreadsheet has rounded",
    NATIVE_HEADER + "x" * 65 + ",2025-01-14,1,\n": "row 2.*longer than 64",
    NATIVE_HEADER + "other,2025-01-14,1,\n": "row 2 has meter_id 'other'.*Omit --meter",
    NATIVE_HEADER + 'm,2025-01-14,1,"5\nm,2025-01-15,1,\n': 'row 2 has a " that is not closed',
    f'{HEADER},note\n{FIRST_ROW},"a\n{SECOND_ROW},b"\n{SECOND_ROW},\n': 'row 2 has a " that is not closed',
    "Café\n".encode("cp1252") + STANDARD_CSV.encode(): "not utf-8 text.*--encoding cp1252",
    DUTCH_CSV.replace("1234", "1\xa0234").encode("cp1252"): "not utf-8 text.*--encoding cp1252",
    "time,Import Wh\n2025-01-14,1\n": "column 'Import Wh' states the unit wh, but is mapped as import_kwh",
    "read_at,gas_m3,export_mwh\n2025-01-14,1,1\n": "column 'export_mwh' states the unit mwh",
    "read_at,import_kwh (Wh)\n2025-01-14,1\n": "states the unit wh",
    "read_at,gas_m3\n,dm³\n2025-01-14,1\n": "row 2 states the unit 'dm³', expected m3",
    "read_at,import_kwh,Eenheid\n2025-01-14,1,kWh\n2025-01-15,1,MWh\n": "row 3 states the unit 'MWh'",
    "read_at,starts_at,gas_m3\n": "has both read_at.*and starts_at or ends_at",
    "time,Import kWh,Import kWh\n": "columns 2 and 3",
    STANDARD_CSV + "time,Total gas used\n2025-01-14 00:00,5.5\n": "row 4 starts a table with other columns",
    STANDARD_CSV.encode("utf-16"): "--encoding utf-16",
    NATIVE_HEADER.encode() + "é,2025-01-14,1,\n".encode("cp1252"): "--encoding cp1252",
    gzip.compress(STANDARD_CSV.encode())[:-12]: "corrupt",
    CONTENT_BY_FORMAT["workbook"][:500]: "corrupt",
    build_workbook(
        data=[["meter_id", "read_at", "gas_m3"], [871687120000000011, "2025-01-14", 1]]
    ): "8.71687E",
    GREENCHOICE_HEADER
    + "".join(f"2023-08-{day:02};{5 + day % 2}\n" for day in range(1, 29)): "use per interval",
}


@pytest.mark.parametrize(("content", "reason"), ERROR_BY_CONTENT.items(), ids=list(ERROR_BY_CONTENT.values()))
def test_an_ambiguous_file_is_rejected_with_the_location_and_a_hint(content, reason):
    with pytest.raises(StroomlijnError, match=f"file: .*{reason}.*Nothing was published"):
        import_file(content, meter_id="m")


def test_options_resolve_ambiguous_formats():
    text = (GREENCHOICE_HEADER + "02/08/2023;1.608\n").encode("utf-16")
    options = {"decimal_mark": ",", "date_order": "day-first", "encoding": "utf-16", "time_zone": "UTC"}
    assert import_file(text, meter_id="m", **options).select_values("read_at", "import_t1_wh") == [
        ("08-02 00:00", 1_608_000)
    ]


def test_no_break_spaces_in_windows_1252_are_thousands_separators():
    text = "starts_at;import_kwh\n14-01-2025;1\xa0234,5\n15-01-2025;3001,75\n".encode("cp1252")
    assert import_file(text, meter_id="m", encoding="cp1252").sum_usage() == {"import_t1_wh": 4_236_250}


def test_a_layout_without_meter_ids_requires_the_meter_option():
    with pytest.raises(StroomlijnError, match=r"HomeWizard.*--meter"):
        import_file(STANDARD_CSV)


def test_an_ean_is_preserved_under_every_spreadsheet_escape():
    meter_id_cells = [
        "871687120000000011",
        '"=""871687120000000011"""',
        "'871687120000000011",
        " 007 ",
        "Cafe\u0301",
    ]
    result = import_file(
        NATIVE_HEADER + "".join(f"{meter_id},2025-01-14,1,\n" for meter_id in meter_id_cells)
    )
    assert result.select_values("meter_id") == [*["871687120000000011"] * 3, "007", "Café"]


def test_invalid_values_are_rejected_without_affecting_valid_ones():
    reason_by_row = {
        "m,2025-01-14,-1,7": "the value is negative",
        "m,2025-01-15,1e15,8": "the value has more than fifteen digits",
        "m,2025-01-16,#REF!,9": "the value is not a number",
        "m,2025-01-17,1.5,10": "Wh and dm3 must be whole; for decimals, end the column's name in _kwh or _m3",
        "m,2004-12-31,1,1": "the time is before 2005",
        "m,2999-01-01,1,1": "the time is over a day ahead",
        "m,2025-02-30,1,1": "no date or time can be read",
        "m,2025-03-30 02:30,1,1": "the clocks skip this time",
        ",2025-01-18,1,1": "there is no meter_id",
        "m,2025-01-19,1,5,2,5": "the row has more cells than the header",
    }
    result = import_file(NATIVE_HEADER + "\n".join([*reason_by_row, "m,2025-01-20,,n/a"]))
    assert result.select_values("import_t1_wh", "gas_dm3") == [(None, 7), (None, 8), (None, 9), (None, 10)]
    row_by_reason = {
        text: reason.examples[0]["row"] for text, reason in result.report.rejections_by_reason.items()
    }
    assert row_by_reason == {reason: row for row, reason in enumerate(reason_by_row.values(), 2)}
    assert result.report.count_rows() == {"read": 11, "loaded": 4, "blank": 1, "set_aside": 6}


def test_every_field_of_the_event_can_be_a_column():
    text = (
        "meter_id,read_at,gas_m3,gas_read_at,serial,gas_serial,clock_fault,import_kwh,import_t2_wh,remark\n"
        "m,2024-10-27T02:10+01:00,1.5,2024-10-27 02:05,E1,G1,true,9,4,x\n"
        "m,2024-10-27T03:10+01:00,0,1970-01-01 01:00,E1,G1,,9,5,x\n"
    )
    result = import_file(text)
    assert result.select_values(
        "gas_dm3", "gas_read_at", "serial", "gas_serial", "clock_fault", "import_t2_wh"
    ) == [
        (1500, "10-27 01:05", "E1", "G1", True, 4),
        (None, None, "E1", "G1", None, 5),
    ]
    assert result.report.notes == ["columns not used: 'import_kwh', 'remark'"]


@settings(max_examples=25)
@given(st.lists(st.integers(0, 10**12), min_size=1, max_size=5), st.sampled_from([".", ","]))
def test_decimals_are_exact_to_the_wh(amounts, decimal_mark):
    lines = [
        f"2025-01-{day:02};{wh // 1000}{decimal_mark}{wh % 1000:03}" for day, wh in enumerate(amounts, 1)
    ]
    assert (
        import_file("time;Import kWh\n" + "\n".join(lines), meter_id="m").select_values("import_t1_wh")
        == amounts
    )


def test_the_chunk_size_does_not_change_the_events(monkeypatch):
    rows = [
        f'm{index % 40},2024-10-27 02:{index // 40 % 60:02},{index},,"two\nlines"'
        for index in range(40 * 120)
    ]
    text = NATIVE_HEADER.replace("\n", ",note\n") + "\n".join(rows)
    single_chunk_events = import_file(text).events.sort("import_t1_wh")
    monkeypatch.setattr(csv_table, "_BLOCK_CHARACTERS", 1009)
    monkeypatch.setattr(csv_table, "CHUNK_CELLS", 3001)
    monkeypatch.setattr(spool, "MAX_GROUP_ROWS", 700)
    assert import_file(text).events.sort("import_t1_wh").equals(single_chunk_events)
    assert single_chunk_events["read_at"].n_unique() == 120

"""Files whose energy cannot all be loaded, beside files that only seem so."""

import pytest

from producers.files.import_options import ImportOptions
from producers.files.importer import FileImporter
from stroomlijn.core.errors import StroomlijnError
from tests.support.meter_files import build_workbook, import_file

USAGE = "starts_at,import_kwh\n2025-02-10,2\n2025-02-11,10\n"
SPANS = "starts_at,ends_at,import_kwh\n2025-02-10,2025-02-11,2\n2025-02-11,2025-02-12,10\n"
READINGS = "read_at,import_kwh\n2025-02-10,100\n{}\n2025-02-14,112\n"


@pytest.mark.parametrize(
    "content",
    [
        USAGE + "Totaal,12",
        USAGE + ",12",
        USAGE + "Gemiddeld,6\nSubtotal 2025,12",
        USAGE + "starts_at,import_kwh\nSource: the portal",
        USAGE + "2025-02-11,10",
        USAGE + "2025-03-30 02:15,0\n2999-01-01,",
        SPANS + "2025-02-10,2025-02-12,12",
        SPANS + "2025-01-01,2999-01-01,12.05",
        SPANS + "2025-02-01,2025-03-01,12\n2025-01-01,2026-01-01,12",
    ],
)
def test_totals_repeats_and_remarks_lose_no_use(content):
    result = import_file(content, meter_id="m")
    assert (result.sum_usage(), result.report.energy_losses) == ({"import_t1_wh": 12_000}, [])


@pytest.mark.parametrize(
    ("content", "expected_loss"),
    [
        (USAGE + "2025-02-12,#REF!", "1 value of use, from row 4: the value is not a number"),
        (USAGE + "2025-02-30,3\n,1", "2 values of use, 4,000 Wh, from row 4: no date or time can be read"),
        (USAGE + "2025-02-12,0,5", "1 value of use, from row 4: the row has more cells than the header"),
        (USAGE + "2025-03-30 02:15,3", "1 value of use, 3,000 Wh, from row 4: the clocks skip this time"),
        (USAGE + "2999-01-01,3", "1 value of use, 3,000 Wh, from row 4: the time is over a day ahead"),
        (
            SPANS + "2025-02-12,2025-02-12,3",
            "1 value of use, 3,000 Wh, from row 4: the interval does not end",
        ),
        (
            SPANS + "2025-01-01,2026-01-01,3000",
            "1 value of use, 3,000,000 Wh, from row 4: the row spans other",
        ),
        (USAGE.replace("kwh", "kwh,import_t3_kwh"), "column 'import_t3_kwh' is not a field"),
    ],
)
def test_use_that_cannot_be_loaded_is_a_loss(content, expected_loss):
    result = import_file(content, meter_id="m")
    [loss] = result.report.energy_losses
    assert loss.startswith(expected_loss)
    assert result.sum_usage() == {"import_t1_wh": 12_000}


def test_partly_overlapping_intervals_are_a_loss():
    [loss] = import_file(SPANS + "2025-02-11 12:00,2025-02-13,3", meter_id="m").report.energy_losses
    assert "row 4 overlaps row 3" in loss


def test_an_error_cell_in_a_workbook_is_not_blank():
    rows = [[], ["starts_at", "gas_m3"], ["2025-02-10", 1], ["2025-02-11", "#DIV/0!"]]
    report = import_file(build_workbook(data=rows, costs=[["day", "euro"]]), meter_id="m").report
    assert report.energy_losses == ["1 value of use, from row 4: the value is not a number"]
    assert report.notes == ["sheets without known columns: 'costs'"]


@pytest.mark.parametrize(
    "row",
    [
        "2025-02-12,#REF!",
        "2025-02-12,-1",
        "yesterday,105",
        "1970-01-01,999",
        "2025-02-12,105,5",
        "Totaal,212",
    ],
)
def test_a_reading_between_two_others_is_no_loss(row):
    report = import_file(READINGS.format(row), meter_id="m").report
    assert (report.count_rows()["set_aside"], report.energy_losses) == (1, [])


@pytest.mark.parametrize("row", ["2025-02-15,#REF!", "today,120", "2999-01-01,120", "2025-02-09,99,5"])
def test_a_first_or_last_reading_is_a_loss(row):
    [loss] = import_file(READINGS.format("") + row, meter_id="m").report.energy_losses
    assert loss.startswith("1 first or last reading, from row 5")


def test_the_readings_of_another_meter_or_register_cover_nothing():
    text = "a,2025-02-10,1,\nb,2025-02-11,x,\na,2025-02-11,2,x\na,2025-02-12,3,\n"
    [loss] = import_file("meter_id,read_at,import_kwh,gas_m3\n" + text).report.energy_losses
    assert loss.startswith("2 first or last readings, from row 3")


@pytest.mark.parametrize(
    ("content", "expected_rows"),
    [
        pytest.param("import_kwh,export_kwh\n0.5,0\n0.5,-2.5", [(500, 0), (500, 2500)], id="negative export"),
        pytest.param("import_kwh\n0.5\n-2.5", [(500, 0), (0, 2500)], id="net use"),
        pytest.param("import_kwh\n0.5\n2.5", [(500, None), (2500, None)], id="only import"),
    ],
)
def test_negative_use_is_export(content, expected_rows):
    lines = zip(["starts_at", "2025-02-10", "2025-02-11"], content.splitlines(), strict=True)
    result = import_file("\n".join(map(",".join, lines)), meter_id="m")
    assert (result.select_values("import_t1_wh", "export_t1_wh"), result.report.energy_losses) == (
        expected_rows,
        [],
    )


def test_a_sign_that_contradicts_its_column_is_a_loss():
    result = import_file("starts_at,import_wh,export_wh\n2025-02-10,-3,-50\n2025-02-11,4,7\n", meter_id="m")
    assert result.sum_usage() == {"import_t1_wh": 4, "export_t1_wh": 50}
    assert len(result.report.energy_losses) == 2


@pytest.mark.parametrize("time_field", ["starts_at", "read_at"])
def test_a_long_file_that_is_mapped_as_one_quantity_is_rejected(time_field):
    rows = [
        f"2025-02-{day:02},{kind},{base + day}"
        for day in range(1, 21)
        for kind, base in (("in", 900), ("out", 5))
    ]
    with pytest.raises(StroomlijnError, match=r"rows 2 and 3 give different import_t1_wh .* layout file"):
        import_file(
            "t,kind,value\n" + "\n".join(rows),
            column_mappings=[f"{time_field}=t", "import_kwh=value"],
            meter_id="m",
        )


@pytest.mark.parametrize(
    ("column_name", "field_name"),
    [
        ("Verbruik (Wh)", "import_kwh"),
        ("Verbruik [MWh]", "import_kwh"),
        ("verbruik_kwh", "import_wh"),
        ("UsageKwh", "gas_m3"),
        ("Gas (m³)", "gas_dm3"),
        ("Gas m3", "import_kwh"),
        ("Vermogen (kW)", "import_kwh"),
        ("Power (W)", "import_wh"),
    ],
)
def test_a_unit_in_the_header_must_fit_the_mapping(column_name, field_name):
    with pytest.raises(StroomlijnError, match=f"states the unit .* mapped as {field_name}"):
        import_file(
            f"t,{column_name}\n2025-02-10,1\n",
            column_mappings=["starts_at=t", f"{field_name}={column_name}"],
            meter_id="m",
        )


@pytest.mark.parametrize(
    "column_name", ["Verbruik (kWh)", "UsageKWh", "importkWh", "Whole house", "Kwartier"]
)
def test_a_fitting_unit_or_none_is_accepted(column_name):
    result = import_file(
        f"t,{column_name}\n2025-02-10,1\n",
        column_mappings=["starts_at=t", f"import_kwh={column_name}"],
        meter_id="m",
    )
    assert result.sum_usage() == {"import_t1_wh": 1000}


def build_register_file(times, amounts):
    return "read_at,gas_m3\n" + "".join(
        f"{time},{amount}\n" for time, amount in zip(times, amounts, strict=True)
    )


THREE_DAYS = [f"2025-02-{day} {hour}:00" for day in (10, 11, 12) for hour in (0, 12, 23)]
THREE_MONTHS = [f"2025-0{month}-{day:02}" for month in (2, 3, 4) for day in (1, 15, 28)]


@pytest.mark.parametrize(("times", "period_name"), [(THREE_DAYS, "day"), (THREE_MONTHS, "month")])
def test_a_counter_that_restarts_is_rejected(times, period_name):
    with pytest.raises(StroomlijnError, match=f"gas_dm3 of meter 'm' restarts each {period_name}"):
        import_file(build_register_file(times, [0, 2, 4, 0, 3, 5, 0.5, 1, 6]), meter_id="m")


@pytest.mark.parametrize(
    "amounts",
    [
        pytest.param([0, 102, 104, 0, 107, 109, 0, 111, 112], id="zeros at midnight"),
        pytest.param([100, 3, 104, 105, 2, 109, 110, 1, 112], id="daily outliers"),
    ],
)
def test_outliers_are_left_to_settlement(amounts):
    assert import_file(build_register_file(THREE_DAYS, amounts), meter_id="m").report.event_count == 9


@pytest.mark.parametrize("times", [THREE_DAYS, THREE_MONTHS], ids=["days", "months"])
@pytest.mark.parametrize("exchange_index", range(1, 9))
def test_one_meter_exchange_is_no_restart(times, exchange_index):
    amounts = [100 + index if index < exchange_index else index - exchange_index for index in range(9)]
    assert import_file(build_register_file(times, amounts), meter_id="m").report.event_count == 9


DAYS_SHEET = [["read_at", "import_kwh"], ["2024-12-20", 1190], ["2025-01-20", 1500], ["2025-03-20", 2090]]


def test_sheets_that_contradict_each_other_need_a_choice():
    workbook = build_workbook(days=DAYS_SHEET, years=[DAYS_SHEET[0], ["2025-01-01", 2090]])
    with pytest.raises(StroomlijnError, match=r"sheets 'days' and 'years'.*--sheet 'days'"):
        import_file(workbook, meter_id="m")
    assert import_file(workbook, meter_id="m", sheet_names=("days",)).report.event_count == 3
    with pytest.raises(StroomlijnError, match="--sheet 'weeks' is not among its sheets: 'days', 'years'"):
        import_file(workbook, meter_id="m", sheet_names=("weeks",))


def test_sheets_that_agree_are_all_loaded():
    workbook = build_workbook(days=DAYS_SHEET, years=[DAYS_SHEET[0], ["2025-01-01", 1300]])
    assert len(import_file(workbook, meter_id="m").events) == 4


def test_use_per_day_and_per_month_on_two_sheets_needs_a_choice():
    header = ["starts_at", "ends_at", "gas_m3"]
    workbook = build_workbook(
        days=[header, ["2025-02-10", "2025-02-11", 1]], months=[header, ["2025-02-01", "2025-03-01", 9]]
    )
    with pytest.raises(StroomlijnError, match="sheets 'days' and 'months'"):
        import_file(workbook, meter_id="m")


@pytest.mark.parametrize(
    ("later_amounts", "loss_count"),
    [
        pytest.param((2, 11), 0, id="completes the last row"),
        pytest.param((3, 10), 1, id="changes another row"),
    ],
)
def test_a_later_file_that_changes_use_is_a_loss(tmp_path, later_amounts, loss_count):
    importer = FileImporter(tmp_path, ImportOptions(meter_id="m"))
    for name, amounts in {"earlier": (2, 10), "later": later_amounts}.items():
        (tmp_path / name).write_text("starts_at,import_kwh\n2025-02-10,{}\n2025-02-11,{}\n".format(*amounts))
        importer.read_meter_data(tmp_path / name)
    importer.report_file_conflicts()
    assert [len(report.energy_losses) for report in importer.reports] == [loss_count, 0]

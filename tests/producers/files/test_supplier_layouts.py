"""Exports with each supplier's header and habits. The rows are invented."""

from datetime import date, datetime, time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stroomlijn.core.errors import StroomlijnError
from tests.support.meter_files import build_workbook, import_file

ELECTRICITY_EAN, GAS_EAN = "871687120000000011", "871687120000000028"
ENGIE_HEADER = '"Datum","EAN","Verbruik","Type","Piek"\n'
FLUVIUS_HEADER = (
    "\ufeffVan datum;Van tijdstip;Tot datum;Tot tijdstip;EAN-code;Meter;Metertype;Register;Volume;Eenheid;"
    "Validatiestatus\n"
)
P1_MONITOR_HEADER = [
    "TIMESTAMP",
    "VERBR_KWH_181",
    "VERBR_KWH_182",
    "GELVR_KWH_281",
    "GELVR_KWH_282",
    "VERBR_KWH_X",
    "VERBR_GAS_2421",
]


def import_without_loss(content, layout_name, meter_id="home"):
    result = import_file(content, meter_id=meter_id)
    assert {report.layout_name for report in result.reports} == {layout_name}
    assert [loss for report in result.reports for loss in report.energy_losses] == []
    return result


def build_engie_export(*rows):
    return ENGIE_HEADER + "".join(
        f'"2025-02-03T{hour:02}:00:00+01:00","{GAS_EAN if kind == "Gas" else ELECTRICITY_EAN}",'
        f'"{amount}","{kind}","{is_peak}"\n'
        for hour, amount, kind, is_peak in rows
    )


def build_fluvius_export(*rows):
    return FLUVIUS_HEADER + "".join(
        f'26-10-2025;{start}:00;26-10-2025;{end}:00;="541448800000000000";1SAG1;Digitale Meter;{cells};\n'
        for start, end, cells in rows
    )


ENGIE_EXPORT = build_engie_export(
    (6, "0.412", "Elektriciteit", "false"),
    (7, "1.100", "Elektriciteit", "true"),
    (6, "0.0", "Teruglevering", "false"),
    (7, "2.5", "Teruglevering", "true"),
    (6, "0.25", "Gas", "0"),
    (7, "0.5", "Gas", "0"),
)


def test_engie_rows_select_direction_tariff_and_fuel():
    result = import_without_loss(ENGIE_EXPORT, "ENGIE")
    assert [row[:8] for row in result.select_values(*result.events.columns)] == [
        ("home", "02-03 05:00", "02-03 06:00", 412, None, 0, None, 250),
        ("home", "02-03 06:00", "02-03 07:00", None, 1100, None, 2500, 500),
    ]
    assert result.report.count_rows() == {"read": 6, "loaded": 6, "blank": 0, "set_aside": 0}


def test_without_the_meter_option_each_ean_is_a_meter():
    result = import_without_loss(ENGIE_EXPORT, "ENGIE", meter_id=None)
    assert set(result.select_values("meter_id", "gas_dm3")) == {
        (ELECTRICITY_EAN, None),
        (GAS_EAN, 250),
        (GAS_EAN, 500),
    }


def test_the_meter_option_does_not_join_two_connections_of_one_fuel():
    second_connection = build_engie_export((8, "1", "Gas", "0")).replace(GAS_EAN, "871687120000000035")
    with pytest.raises(
        StroomlijnError, match=f"gas of two connections, '{GAS_EAN}' and '871687120000000035'"
    ):
        import_file(ENGIE_EXPORT + second_connection.removeprefix(ENGIE_HEADER), meter_id="home")


def test_a_row_of_an_unknown_kind_is_a_loss():
    result = import_file(ENGIE_EXPORT + build_engie_export((8, "3", "Warmte", "0")), meter_id="home")
    assert result.report.energy_losses == [
        "1 value of use, from row 9: the layout does not describe this kind of row"
    ]


@settings(max_examples=15)
@given(
    st.lists(st.tuples(*[st.integers(0, 5000)] * 3), min_size=1, max_size=8),
    st.randoms(use_true_random=False),
)
def test_the_totals_of_a_long_file_do_not_depend_on_the_row_order(hours, random):
    kinds = {"import_t2_wh": "Elektriciteit", "export_t2_wh": "Teruglevering", "gas_dm3": "Gas"}
    rows = [
        (hour, amount / 1000, kind, "true")
        for hour, amounts in enumerate(hours)
        for amount, kind in zip(amounts, kinds.values(), strict=True)
    ]
    random.shuffle(rows)
    expected_totals = dict(zip(kinds, map(sum, zip(*hours, strict=True)), strict=True))
    assert import_without_loss(build_engie_export(*rows), "ENGIE").sum_usage() == expected_totals


def test_fluvius_has_each_register_twice_in_the_repeated_hour():
    intervals = [("01:30", "02:00"), *[("02:00", "02:30")] * 2, ("02:30", "02:00"), ("02:30", "03:00")]
    rows = [
        (start, end, cells)
        for number, (start, end) in enumerate(intervals, 1)
        for cells in (f"Afname Nacht;{number},000;kWh", f"Injectie Nacht;{'0,250' * (number == 3)};kWh")
    ]
    result = import_without_loss(
        build_fluvius_export(*rows, ("03:00", "03:30", "Afname Dag;6,000;kWh")), "Fluvius"
    )
    assert result.select_values("starts_at", "ends_at", "import_t1_wh", "import_t2_wh", "export_t1_wh") == [
        ("10-25 23:30", "10-26 00:00", 1000, None, None),
        ("10-26 00:00", "10-26 00:30", 2000, None, None),
        ("10-26 00:30", "10-26 01:00", 4000, None, None),
        ("10-26 01:00", "10-26 01:30", 3000, None, 250),
        ("10-26 01:30", "10-26 02:00", 5000, None, None),
        ("10-26 02:00", "10-26 02:30", None, 6000, None),
    ]


def test_fluvius_gas_counts_once_in_either_order():
    export = build_fluvius_export(
        ("02:00", "02:00", "Afname;0,100;m³"),
        ("02:00", "02:00", "Afname;1,133;kWh"),
        ("02:00", "03:00", "Afname;2,266;kWh"),
        ("02:00", "03:00", "Afname;0,200;m³"),
    )
    result = import_without_loss(export, "Fluvius")
    assert result.select_values("starts_at", "gas_dm3") == [("10-26 00:00", 100), ("10-26 01:00", 200)]
    assert result.sum_usage() == {"gas_dm3": 300}


def test_fluvius_gas_without_a_volume_is_a_loss():
    result = import_file(build_fluvius_export(("05:00", "06:00", "Afname;1,133;kWh")), meter_id="home")
    assert result.report.energy_losses == [
        "1 value of use, 1,133 Wh, from row 2: gas is in kWh, without a volume in m3"
    ]


def test_the_english_fluvius_export_is_day_first():
    export = (
        "From (date);From (time);Until (date);Until (time);EAN code;Meter;Meter type;Register;Volume;"
        "Unit;Description\n"
        '03/02/2025;09:00:00;03/02/2025;09:15:00;="1";1SAG1;Digital meter;Offtake Day;1,121;kWh;;\n'
        '03/02/2025;09:00:00;03/02/2025;09:15:00;="1";1SAG1;Digital meter;Injection Day;0,005;kWh;;\n'
        '03/02/2025;09:00:00;03/02/2025;09:15:00;="1";1SAG1;Digital meter;Offtake Inductive;0,3;kVArh;;\n'
    )
    result = import_without_loss(export, "Fluvius")
    assert result.select_values("starts_at", "import_t2_wh", "export_t2_wh") == [("02-03 08:00", 1121, 5)]


def test_fluvius_saved_as_a_workbook_has_date_and_time_cells():
    day = date(2025, 2, 3)
    row = [day, time(0), day, time(0, 15), 541448800000000000, "1SAG1", "", "Afname Nacht", 0.121, "kWh"]
    result = import_without_loss(build_workbook(data=[FLUVIUS_HEADER[1:].split(";"), row]), "Fluvius")
    assert result.select_values("starts_at", "ends_at", "import_t1_wh") == [
        ("02-02 23:00", "02-02 23:15", 121)
    ]


@pytest.mark.parametrize("totals_label", [None, "Totaal"])
def test_zonneplan_has_negative_export_gas_in_m3_and_a_totals_row(totals_label):
    header = ["DateFrom", "DateTo", "ElectricityPrice", "ElectricityConsumptionUsageKwh", None]
    rows = [
        [*header, "ElectricityProductionUsageKwh", "GasUsageKwh", "GasCosts"],
        ["2025-02-03 09:00:00", "2025-02-03 10:00:00", 0.31, 0.412, 7, 0, "0,25", 0.3, 9],
        ["2025-02-03 10:00:00", "2025-02-03 11:00:00", 0.29, 1.1, 7, -2.5, "0,5", 0.6, 9],
        [],
        [totals_label, None, None, 1.512, None, -2.5, 0.75, 0.9],
    ]
    result = import_without_loss(build_workbook(data=rows), "Zonneplan")
    assert result.sum_usage() == {"import_t1_wh": 1512, "export_t1_wh": 2500, "gas_dm3": 750}


def test_slimmemeterportal_labels_the_end_of_each_interval():
    rows = [
        [
            "datum_tijd",
            "levering_normaal",
            "levering_laag",
            "teruglevering_normaal",
            "teruglevering_laag",
            "buitentemperatuur",
        ],
        ["03-02-2025 07:00:00 +0100", "", "1,250", "", "0,000", "-1,5"],
        ["03-02-2025 07:15:00 +0100", "0,075", "", "0,010", "", "-1,0"],
    ]
    result = import_without_loss(build_workbook(data=rows), "SlimmeMeterPortal")
    assert result.select_values("starts_at", "import_t1_wh", "import_t2_wh", "export_t2_wh") == [
        ("02-03 05:45", 1250, None, None),
        ("02-03 06:00", None, 75, 10),
    ]


def test_slimmemeterportal_gas_is_per_hour():
    rows = [["datum_tijd", "levering", "buitentemperatuur"], ["03-02-2025 07:00:00 +0100", "0,125", "3,0"]]
    result = import_without_loss(build_workbook(data=rows), "SlimmeMeterPortal gas")
    assert result.select_values("starts_at", "ends_at", "gas_dm3") == [("02-03 05:00", "02-03 06:00", 125)]


def test_liander_has_electricity_and_gas_registers_in_one_column():
    lines = [
        "eancodeasn,meternummer,meterreadingdate,reading1,usage1,reading2,usage2,reading3,usage3,reading4,usage4",
        f"{ELECTRICITY_EAN},E001,05-06-2023,1000.2,,2000.9,,30,,40,",
        f"{ELECTRICITY_EAN},E001,06-06-2023,1004.4,4.2,2008.4,7.5,30,0,41.5,1.5",
        f"{GAS_EAN},G002,05-06-2023,500.1,,,,,,,",
        f"{GAS_EAN},G002,06-06-2023,503.2,3.1,,,,,,",
    ]
    result = import_without_loss("".join(f"{line:300}\n" for line in lines), "Liander")
    assert result.compute_register_deltas() == {
        "import_t1_wh": 4200,
        "import_t2_wh": 7500,
        "export_t1_wh": 0,
        "export_t2_wh": 1500,
        "gas_dm3": 3100,
    }
    assert result.select_values("read_at", "serial", "gas_serial")[:2] == [
        ("06-04 22:00", "E001", None),
        ("06-04 22:00", None, "G002"),
    ]


def test_energie_manager_online_ends_with_a_row_that_spans_the_year():
    export = (
        "Vanaf;Tot;Verbruik laag tarief;Verbruik hoog tarief;Teruglevering laag tarief;"
        "Teruglevering hoog tarief;Totaal;\n"
        "2025-01-01 00:00;2025-01-02 00:00;999,50000;0,00000;-1,25000;0,00000;998,25000;\n"
        "2025-01-02 00:00;2025-01-03 00:00;0,00000;;;;0,00000;\n"
        "2025-01-03 00:00;2025-01-04 00:00;4,00000;7,00000;0,00000;-3,00000;8,00000;\n"
        "2025-01-01 00:00;2026-01-01 00:00;1.003,50000;7,00000;-1,25000;-3,00000;1.006,25000;\n"
    )
    result = import_without_loss(export, "Energie Manager Online")
    assert list(result.sum_usage().values()) == [1_003_500, 7000, 1250, 3000]
    assert result.report.count_rows() == {"read": 4, "loaded": 3, "blank": 0, "set_aside": 1}


def test_p1_monitor_sheets_extend_each_other_into_the_past():
    def build_sheet(*rows):
        return [P1_MONITOR_HEADER, *([time, kwh, 50, 0, 0, 0.1, gas_m3] for time, kwh, gas_m3 in rows)]

    workbook = build_workbook(
        e_history_jaar=build_sheet(("2024-01-01 00:00:00", 100, 0), ("2025-01-01 00:00:00", 400.5, 20)),
        e_history_maand=build_sheet(("2025-01-01 00:00:00", 300, 15), ("2025-02-01 00:00:00", 400.5, 20)),
        e_history_dag=build_sheet(("2025-02-02 00:00:00", 390, 19), ("2025-02-03 00:00:00", 400.5, 20)),
        e_history_uur=build_sheet(("2025-02-03 08:00:00", 399, 20), ("2025-02-03 09:00:00", 400.5, 20)),
        e_history_min=build_sheet(("2025-02-03 09:10:00", 400, 0), ("2025-02-03 09:11:00", 400.5, 0)),
    )
    result = import_without_loss(workbook, "P1 Monitor")
    readings = result.events.drop_nulls("import_t1_wh").sort("read_at").select("read_at", "import_t1_wh")
    assert readings.rows() == [
        (datetime.fromisoformat(f"{local_time}+01:00"), wh)
        for local_time, wh in [
            ("2025-01-01 00:00", 100_000),
            ("2025-02-01 00:00", 300_000),
            ("2025-02-03 00:00", 390_000),
            ("2025-02-03 09:00", 399_000),
            ("2025-02-03 09:11", 400_000),
            ("2025-02-03 09:12", 400_500),
        ]
    ]
    assert result.compute_register_deltas()["gas_dm3"] == 5000


def test_eneco_counts_the_use_of_its_last_day():
    rows = [
        [
            "Datum",
            "Meterstand laagtarief (El 1)",
            "Meterstand hoogtarief (El 2)",
            "Verbruik laag tarief",
            "Verbruik hoog tarief",
        ],
        [date(2025, 3, 29), 100, 200, 4, 0],
        [date(2025, 3, 30), 104, 200, 2, 15],
    ]
    result = import_without_loss(build_workbook(data=rows), "Eneco")
    assert result.select_values("read_at", "import_t1_wh", "import_t2_wh")[-1] == (
        "03-30 22:00",
        106_000,
        215_000,
    )

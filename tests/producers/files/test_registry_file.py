from datetime import date

import pytest

from stroomlijn.core.errors import StroomlijnError
from tests.support.meter_files import import_file

HEADER = "meter_id,municipality_code,valid_from,has_solar,capacity_kw\n"


def test_a_registry_from_a_dutch_spreadsheet_is_parsed():
    text = (
        "\ufeffAansluitingen\n\nEAN;Gemeentecode;Geldig vanaf;Woningtype;Zonnepanelen;Capaciteit (kW)\n"
        "871687120000000011;363;1-2-2024;Tussenwoning;JA;17,25\n;;;;;\n"
        "871687120000000028; gm0014 ;;;nee;\nTotaal;2;;;;17,25\n"
    )
    result = import_file(text, is_registry_file=True)
    assert result.events.rows() == [
        ("871687120000000028", "GM0014", None, None, False, None),
        ("871687120000000011", "GM0363", date(2024, 2, 1), "Tussenwoning", True, 17.25),
    ]
    assert result.report.count_rows() == {"read": 3, "loaded": 2, "blank": 0, "set_aside": 1}


@pytest.mark.parametrize(
    ("cell", "capacity_kw"),
    [("3x25A", 17.25), ("3 X 80 A", 55.2), ("1\N{MULTIPLICATION SIGN}35", 8.05), ("9 kW", 9)],
)
def test_a_capacity_may_be_phases_and_amperes(cell, capacity_kw):
    result = import_file(f"{HEADER}m,GM0363,,,{cell}\n", is_registry_file=True)
    assert result.select_values("capacity_kw") == [capacity_kw]


def test_an_undated_row_among_dated_rows_is_the_initial_registration():
    result = import_file(HEADER + "m,GM0599,2025-02-01,,\nm,GM0363,,,\nm,GM0363,,,\n", is_registry_file=True)
    assert result.select_values("municipality_code", "valid_from") == [
        ("GM0363", date(2005, 1, 1)),
        ("GM0599", date(2025, 2, 1)),
    ]


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ("m,Amsterdam,,,", "row 2: municipality_code 'Amsterdam' must be the CBS code"),
        ("m,GM0363,soon,,", "row 2: valid_from 'soon'"),
        ("m,GM0363,,maybe,", "row 2: has_solar 'maybe'"),
        ("m,GM0363,,,0", "row 2: capacity_kw '0'"),
        ("m,GM0363,,,2x25A", "row 2: capacity_kw '2x25A'"),
        ("m,GM9999,,,", "row 2: municipality_code 'GM9999'"),
        ("m,GM0999,,,", "row 2: municipality_code 'GM0999'"),
        ("m,0,,,", "row 2: municipality_code '0'"),
        ("m,GM0363,,,17,25", "row 2 has more cells"),
        ('"8,71687E+17",GM0363,,,', "row 2: meter_id .* spreadsheet"),
        ("m,GM0363,,,\nn,GM0363,,,\nm,GM0599,,,", "rows 2 and 4 differ on meter 'm'"),
    ],
)
def test_an_invalid_value_rejects_the_registry_file(rows, reason):
    with pytest.raises(StroomlijnError, match=reason):
        import_file(HEADER + rows, is_registry_file=True)

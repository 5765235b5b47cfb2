"""Layouts that users describe in their instance directory."""

import pytest

from producers.files.layouts import find_layout, load_layouts
from stroomlijn.core.errors import StroomlijnError
from tests.support.meter_files import import_file

LONG_LAYOUT = """
columns: {starts_at: Dag}
rows:
  - {when: {Retour: no, Eenheid: kWh}, columns: {import_kwh: Waarde}}
  - {when: {Retour: no, Eenheid: Wh}, columns: {import_wh: Waarde}}
  - {when: {Retour: yes, Eenheid: kWh}, columns: {export_kwh: Waarde}}
timezone: UTC
"""


def test_a_user_layout_is_recognised_by_its_header(tmp_path):
    (tmp_path / "portal.yml").write_text(LONG_LAYOUT)
    text = "Dag;Retour;Eenheid;Waarde\n10-02-2025;No;kWh;1,5\n11-02-2025;no;Wh;700\n10-02-2025;YES;kWh;2\n"
    result = import_file(text, meter_id="m", layouts=load_layouts(tmp_path))
    assert result.report.layout_name == "portal"
    assert result.select_values("starts_at", "import_t1_wh", "export_t1_wh") == [
        ("02-10 00:00", 1500, 2000),
        ("02-11 00:00", 700, None),
    ]


@pytest.mark.parametrize(
    "text",
    ["10-02-2025;12:00;x;1,5\n10-02-2025;13:00;y;2\n", "2025-02-10,12:00,x,1.5\n\n2025-02-10,13:00,y,2"],
)
def test_a_layout_without_a_header_numbers_its_columns(tmp_path, text):
    (tmp_path / "logger.yml").write_text("has_header: false\ncolumns: {read_at: [1, 2], gas_m3: 4}")
    result = import_file(text, meter_id="m", layouts=[find_layout("logger", tmp_path)])
    assert result.select_values("read_at", "gas_dm3") == [("02-10 11:00", 1500), ("02-10 12:00", 2000)]


def test_a_layout_is_found_by_its_name_or_path(tmp_path):
    (tmp_path / "a.yaml").write_text("name: My portal\n" + LONG_LAYOUT)
    for name in ("a", "my portal", str(tmp_path / "a.yaml")):
        assert find_layout(name, tmp_path).name == "My portal"
    with pytest.raises(StroomlijnError, match=r"'b' is neither a file nor one of 'My portal', 'Stroomlijn'"):
        find_layout("b", tmp_path)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "expected a mapping"),
        ("columns: [", "line 1"),
        ("columns: {read_at: t, gas_m3: g}\ninterfal: 1h", "unknown field `interfal`"),
        ("columns: {read_at: t, gas: g}", "got 'gas'"),
        ("columns: {gas_m3: g}", "map a quantity, such as import_kwh, and a time"),
        ("columns: {starts_at: t, gas_m3: g}\ninterval: hourly", "got 'hourly'"),
        ("columns: {starts_at: t, gas_m3: g}\ntimezone: Mars", "got 'Mars'"),
        ("columns: {starts_at: t, gas_m3: [g, h]}", "only a time field"),
    ],
)
def test_an_invalid_layout_is_named_with_its_problem(tmp_path, text, problem):
    (tmp_path / "portal.yml").write_text(text)
    with pytest.raises(StroomlijnError, match=f"portal.yml is invalid: .*{problem}"):
        load_layouts(tmp_path)

"""Small files that expand to much, and tables of unusual shape."""

import gzip

import openpyxl
import pytest

from producers.files import spool
from stroomlijn.core.errors import StroomlijnError
from tests.support.meter_files import import_file

HEADER, ROW = "read_at,gas_m3\n", "2025-02-10,1\n"


@pytest.mark.parametrize("cell_name", ["XFD1048576", "Z500000"])
def test_a_workbook_with_a_distant_cell_is_rejected(tmp_path, cell_name):
    workbook = openpyxl.Workbook()
    workbook.active.append(["read_at", "gas_m3"])
    workbook.active[cell_name] = 1
    workbook.save(tmp_path / "distant.xlsx")
    with pytest.raises(StroomlijnError, match="a sheet may span 12,000,000 cells"):
        import_file(tmp_path / "distant.xlsx", meter_id="m")


def test_a_file_of_one_repeated_line_is_rejected_at_the_compression_limit():
    content = gzip.compress((HEADER + f"{ROW.strip():1000}\n" * 40_000).encode())
    with pytest.raises(StroomlijnError, match="decompresses to over 200 times its size"):
        import_file(content, meter_id="m")


def test_blank_lines_are_skipped_and_numbered():
    report = import_file(HEADER + "\n" * 1_000_000 + "x,1\n" + ROW, meter_id="m").report
    assert report.count_rows() == {"read": 2, "loaded": 1, "blank": 0, "set_aside": 1}
    assert report.rejections_by_reason["no date or time can be read"].examples[0]["row"] == 1_000_002


def test_a_column_for_each_of_5000_meters_is_loaded():
    header = ",".join(["datetime", *(f"Klant {number}" for number in range(5000))])
    result = import_file("\n".join([header, "2025-02-10" + ",1" * 5000, "2025-02-11" + ",2" * 5000]))
    assert (result.events["meter_id"].n_unique(), result.sum_usage()) == (5000, {"import_t1_wh": 15_000})


@pytest.mark.parametrize(
    ("content", "problem"),
    [(HEADER + "," * 5_000_000, "a line is longer than"), ("," * 200_000, "over 100,000 columns")],
    ids=["line", "columns"],
)
def test_an_oversized_row_is_rejected(content, problem):
    with pytest.raises(StroomlijnError, match=problem):
        import_file(content, meter_id="m")


def test_many_short_rows_under_a_wide_header_are_rejected():
    header = ",".join(["datetime", *(f"Klant {number}" for number in range(5000))])
    with pytest.raises(StroomlijnError, match="under a tenth of the header's cells"):
        import_file(header + "\n2025-02-10,1" * 1100)


def test_a_meter_is_split_by_time_until_one_day_exceeds_the_limit(monkeypatch):
    monkeypatch.setattr(spool, "MAX_GROUP_ROWS", 30)
    rows = [
        f"2025-0{month}-1{day} {hour}:00,{month}{day}{hour:02}\n"
        for month in (1, 2)
        for day in (0, 1)
        for hour in range(24)
    ]
    amounts = import_file(HEADER + "".join(reversed(rows)), meter_id="m").select_values("gas_dm3")
    assert (len(amounts), amounts) == (96, sorted(amounts))
    with pytest.raises(StroomlijnError, match="meter 'm' has over 30 rows on one day"):
        import_file(HEADER + ROW * 31, meter_id="m")

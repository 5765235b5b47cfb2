"""A program that saves each sheet of a workbook as CSV, and prints the sheets' names as JSON.

It runs as a process with a memory limit, because calamine allocates the whole rectangle between a sheet's
outermost cells, and aborts if it cannot.
"""

import csv
import json
import resource
import sys
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, CellError

MAX_MEMORY_BYTES = 900 << 20
MAX_SHEET_CELLS = 12_000_000
_HALF_SECOND = timedelta(milliseconds=500)


def export_sheets(workbook_path: Path) -> list[str]:
    """Write the sheet at each index to INDEX.csv beside `workbook_path`, and return the sheets' names."""
    workbook = CalamineWorkbook.from_path(workbook_path)
    for index, sheet_name in enumerate(workbook.sheet_names):
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
        if sheet.height * sheet.width > MAX_SHEET_CELLS:
            raise MemoryError
        with workbook_path.with_name(f"{index}.csv").open("w", encoding="utf-8", newline="") as file:
            if sheet.start:
                rows = sheet.iter_rows(preserve_errors=True)
                csv.writer(file).writerows(map(_format_cell, row) for row in rows)
    return workbook.sheet_names


def _format_cell(cell: Any) -> str:
    match cell:
        case str():
            # A header is one line.
            return " ".join(cell.splitlines())
        case bool():
            return str(cell)
        case int() | float() if abs(cell) >= 1e15:
            return f"{cell:.5E}"
        case int() | float():
            # The exponent prevents the point from being parsed as a thousands separator.
            return str(int(cell)) if cell % 1 == 0 else f"{cell}" + "e0" * ("e" not in str(cell))
        # A workbook stores times as fractions of a day, so 00:15 may be read as 00:14:59.999.
        case datetime():
            return (cell + _HALF_SECOND).isoformat(" ", "seconds")
        case time():
            return _format_cell(datetime.combine(datetime.min, cell) - datetime.min)  # noqa: DTZ901
        case timedelta():
            minutes, seconds = divmod(round(cell.total_seconds()), 60)
            return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        case CellError():
            return cell.value
    return str(cell)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS has no effective limit on the address space, and rejects one below its own mappings.
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    print(json.dumps(export_sheets(Path(sys.argv[1]))))

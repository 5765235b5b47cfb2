"""docs/walkthroughs.md: a cooperative imports its households, and gets last month's totals and costs."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from stroomlijn.metering.ean import has_valid_check_digit
from tests.support.doc_snippets import parse_table_output, run_walkthrough

pytestmark = pytest.mark.slow

AMSTERDAM = ZoneInfo("Europe/Amsterdam")
# One number in ten has a valid check digit.
METER_IDS = list(filter(has_valid_check_digit, (f"871687120{number:09}" for number in range(10, 2010))))
SILENT_METER_ID, EXCHANGED_METER_ID, STUCK_METER_ID = METER_IDS[:3]
HOUR = timedelta(hours=1)


def write_registry(path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Leden van de coöperatie"])
    workbook.active.append(["EAN", "Gemeentecode", "Woningtype", "Zonnepanelen"])
    for index, meter_id in enumerate(METER_IDS):
        workbook.active.append([meter_id, "GM0363" if index < 150 else 362, "Tussenwoning", "ja"])
    workbook.save(path)


def write_export(path, start, hour_count, compute_delta_wh):
    """Write `hour_count` hours of 15-minute readings from `start` to `path`, in HomeWizard's layout.

    Each interval imports `compute_delta_wh(interval_index)` Wh and exports 25 Wh.
    """
    lines, import_wh = ["time,Import T1 kWh,Import T2 kWh,Export T1 kWh,Export T2 kWh"], 5_000_000
    for interval_index in range(4 * hour_count + 1):
        read_at = (start + interval_index * HOUR / 4).astimezone(AMSTERDAM)
        export_wh = 1000 + 25 * interval_index
        lines.append(f"{read_at:%Y-%m-%d %H:%M},{import_wh / 1000:.3f},7.000,{export_wh / 1000:.3f},0.000")
        import_wh += compute_delta_wh(interval_index)
    path.write_text("\n".join(lines) + "\n")


def test_a_cooperative_finds_its_defective_meters_and_the_cost_of_ending_net_metering(new_platform, tmp_path):
    now = datetime.now(UTC)
    month_start = now.astimezone(AMSTERDAM).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    start = (month_start - timedelta(days=1)).replace(day=1).astimezone(UTC)
    month_hour_count, hour_count = (month_start.astimezone(UTC) - start) // HOUR, (now - start) // HOUR
    write_registry(tmp_path / "homes.xlsx")
    (tmp_path / "exports").mkdir()
    # Alternating 60 and 40 Wh gives 200 Wh per hour. The meter exchange replaces an interval of 60 Wh.
    delta_functions = {
        STUCK_METER_ID: lambda _: 50,
        EXCHANGED_METER_ID: lambda index: -5_000_000 if index == 1000 else 60 - index % 2 * 20,
    }
    for meter_id in METER_IDS:
        compute_delta_wh = delta_functions.get(meter_id, lambda index: 60 - index % 2 * 20)
        write_export(
            tmp_path / "exports" / f"{meter_id}.csv",
            start,
            240 if meter_id == SILENT_METER_ID else hour_count,
            compute_delta_wh,
        )

    attention_rows, totals, costs = map(
        parse_table_output, run_walkthrough("A cooperative", new_platform, tmp_path)[1:]
    )

    assert {(row["meter_id"], row["issue"]) for row in attention_rows} == {
        (SILENT_METER_ID, "silent"),
        (STUCK_METER_ID, "stuck"),
        (EXCHANGED_METER_ID, "swapped"),
    }
    amsterdam_meter_hours = 149 * month_hour_count + 240
    assert [(row["municipality_code"], int(row["import_wh"]), int(row["export_wh"])) for row in totals] == [
        ("GM0362", 50 * month_hour_count * 200, 50 * month_hour_count * 100),
        ("GM0363", amsterdam_meter_hours * 200 - 60, amsterdam_meter_hours * 100),
    ]
    # An exported kWh is worth EUR 0.30 with net metering, and EUR 0.05 without.
    assert float(costs[0]["extra_cost_eur"]) == pytest.approx(50 * hour_count * 0.1 * 0.25, abs=50 * 0.01)

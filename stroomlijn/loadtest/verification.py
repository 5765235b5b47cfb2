"""Compare the warehouse's contents with the expected totals of a load test."""

from collections.abc import Mapping
from dataclasses import dataclass

from stroomlijn.events.schemas import REGISTER_FIELDS
from stroomlijn.loadtest.constant_rate_meters import ConstantRateFleet
from stroomlijn.loadtest.message_generator import ExpectedTotals
from warehouse.db.connection import Cursor, fetch_value

type UsageByArea = Mapping[str, tuple[int, ...]]
_QUANTITIES = ("import_wh", "export_wh", "gas_dm3")


@dataclass(frozen=True)
class TotalsCheck:
    """The result of one comparison. The field names are keys of the `--json` output."""

    name: str
    expected: int
    found: int
    passed: bool


def fetch_usage_by_area(cursor: Cursor, table_name: str) -> UsageByArea:
    sums = ", ".join(f"coalesce(sum({quantity}), 0)::bigint" for quantity in _QUANTITIES)
    cursor.execute(f"select municipality_code, {sums} from {table_name} group by 1")
    return {area: tuple(usage) for area, *usage in cursor.fetchall() if any(usage)}


def count_mismatched_areas(actual: UsageByArea, minimum: UsageByArea, maximum: UsageByArea) -> int:
    """Return the number of municipalities with a value in `actual` outside `minimum` to `maximum`."""
    return sum(
        not all(
            lower_bound <= value <= upper_bound
            for lower_bound, value, upper_bound in zip(
                *(usage.get(area, (0, 0, 0)) for usage in (minimum, actual, maximum)), strict=True
            )
        )
        for area in {*actual, *maximum}
    )


def check_totals(
    cursor: Cursor, fleet: ConstantRateFleet, expected_totals: ExpectedTotals
) -> list[TotalsCheck]:
    """Compare the raw and live tables with `expected_totals`, and return one check per total.

    Totals must match exactly, except that live usage may be lower for meters that sent a zero or a spike.
    """
    cursor.execute(
        f"select count(*), coalesce(sum({' + '.join(REGISTER_FIELDS)}), 0) from raw.meter_readings"
    )
    [(reading_count, register_sum)] = cursor.fetchall()
    dead_letter_count = fetch_value(cursor, "select count(*) from raw.dead_letters")
    expected_usage = fleet.compute_usage_by_area(
        expected_totals.first_read_at_us, expected_totals.last_read_at_us
    )
    minimum_usage = fleet.compute_usage_by_area(
        expected_totals.first_read_at_us, expected_totals.last_read_at_us * ~expected_totals.has_outlier
    )
    live_usage = fetch_usage_by_area(cursor, "live.area_quarter_hour")
    checks = [
        TotalsCheck(name, expected, actual, actual == expected)
        for name, expected, actual in (
            ("raw readings", expected_totals.reading_count, reading_count),
            ("sum of raw registers", expected_totals.register_sum, int(register_sum)),
            ("dead letters", expected_totals.malformed_count, dead_letter_count),
            ("wrong municipalities", 0, count_mismatched_areas(live_usage, minimum_usage, expected_usage)),
        )
    ]
    for index, quantity in enumerate(_QUANTITIES):
        lower_bound, actual, expected = (
            sum(usage[index] for usage in usage_by_area.values())
            for usage_by_area in (minimum_usage, live_usage, expected_usage)
        )
        checks.append(TotalsCheck(f"live {quantity}", expected, actual, lower_bound <= actual <= expected))
    return checks

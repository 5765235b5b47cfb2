"""Time `meters forget` and the query overhead of row security.

Run as `python -m benchmarks.access [METERS] [DAYS]`.
"""

import sys
import time
from contextlib import closing
from typing import Any

import psycopg2

from benchmarks.temporary_instance import create_temporary_instance, time_command
from stroomlijn import erasure_workflow
from warehouse.access import users
from warehouse.db.connection import fetch_value, get_connection_parameters, open_transaction

_QUERIES = {
    "one meter's quarters": "marts.fct_meter_quarter_hour where meter_id = %(meter)s",
    "a municipality's days": "marts.agg_meter_daily where municipality_code = %(area)s",
}


def _measure_min_query_ms(
    connection_parameters: dict[str, Any], from_clause: str, query_parameters: dict[str, str]
) -> float:
    with closing(psycopg2.connect(**connection_parameters)) as connection, connection.cursor() as cursor:
        durations = []
        for _ in range(5):
            started_at = time.monotonic()
            assert fetch_value(cursor, f"select sum(import_wh) from {from_clause}", query_parameters)
            durations.append(time.monotonic() - started_at)
    return min(durations) * 1000


def main(meter_count: int = 2000, day_count: int = 30) -> None:
    with create_temporary_instance() as settings:
        time_command("meters", "simulate", "--meters", meter_count, "--days", day_count)
        time_command("wait")
        time_command("batch", "--only", "meters")
        with open_transaction(settings) as cursor:
            municipality_code = fetch_value(
                cursor, "select mode() within group (order by municipality_code) from marts.dim_meter"
            )
            cursor.execute(
                "select meter_id from marts.dim_meter where municipality_code = %s limit 2",
                [municipality_code],
            )
            first_meter_id, second_meter_id = (meter_id for (meter_id,) in cursor.fetchall())
        analyst_parameters = get_connection_parameters(settings) | dict(
            zip(("user", "password"), users.create_user(settings, "a", [municipality_code]), strict=True)
        )
        for name, query in _QUERIES.items():
            for role_label, connection_parameters in (
                ("owner", get_connection_parameters(settings)),
                ("analyst", analyst_parameters),
            ):
                duration_ms = _measure_min_query_ms(
                    connection_parameters, query, {"meter": first_meter_id, "area": municipality_code}
                )
                print(f"{name}, {role_label}: {duration_ms:.1f} ms")
        seconds = time_command("meters", "forget", "--yes", first_meter_id)
        print(f"meters forget, with its batch: {seconds:.1f} s")
        started_at = time.monotonic()
        erasure_workflow.erase_meters(settings, [second_meter_id], None)
        print(f"erasure without the batch: {time.monotonic() - started_at:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

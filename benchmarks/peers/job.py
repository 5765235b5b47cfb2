"""What the peers share: their settings, and the job for those that work in Python.

The job: store each reading, compute its delta from the meter's previous one, and add that to totals per
municipality and quarter-hour. Peers validate nothing, read the municipality from the meter's id, and
keep their state in memory with no means of recovery.
"""

import io
import json
import os
from collections.abc import Iterable
from functools import cache
from types import SimpleNamespace
from typing import Any

import orjson
import psycopg2
from psycopg2.extras import execute_values

# kafka, topic, group, database (libpq parameters), packed, batch, linger_ms, parallel, process and ports.
SETTINGS = SimpleNamespace(**json.loads(os.environ["PEER_SETTINGS"]))
# librdkafka's default is to wait a whole second once its queue has been full.
LIBRDKAFKA_CONFIG = {
    "fetch.queue.backoff.ms": "5",
    "fetch.wait.max.ms": "100",
    "heartbeat.interval.ms": "1000",
}

Reading = dict[str, Any]

_COPY_SQL = """
copy peer.readings (meter_id, read_at, import_t1_wh, import_t2_wh, export_t1_wh, export_t2_wh, gas_dm3)
from stdin
"""
_UPSERT_SQL = """
insert into peer.area_totals as total values %s
on conflict (municipality_code, starts_at) do update set
    import_wh = total.import_wh + excluded.import_wh,
    export_wh = total.export_wh + excluded.export_wh,
    gas_dm3 = total.gas_dm3 + excluded.gas_dm3,
    readings = total.readings + excluded.readings
"""


def parse_readings(message: bytes) -> list[Reading]:
    return orjson.loads(b"[" + message.replace(b"\n", b",") + b"]")


class PostgresWriter:
    """Writes each batch of messages in one transaction."""

    def __init__(self) -> None:
        self._connection = psycopg2.connect(**SETTINGS.database)
        self._previous: dict[str, tuple[int, int, int]] = {}

    def write_messages(self, messages: Iterable[bytes]) -> None:
        lines: list[str] = []
        totals: dict[tuple[str, str], list[int]] = {}
        previous = self._previous
        for reading in (
            (reading for message in messages for reading in parse_readings(message))
            if SETTINGS.packed
            else map(orjson.loads, messages)
        ):
            meter_id, read_at, gas_dm3 = reading["meter_id"], reading["read_at"], reading["gas_dm3"]
            import_t1, import_t2 = reading["import_t1_wh"], reading["import_t2_wh"]
            export_t1, export_t2 = reading["export_t1_wh"], reading["export_t2_wh"]
            lines.append(
                f"{meter_id}\t{read_at}\t{import_t1}\t{import_t2}\t{export_t1}\t{export_t2}\t{gas_dm3}\n"
            )
            registers = (import_t1 + import_t2, export_t1 + export_t2, gas_dm3)
            previous_registers = previous.get(meter_id, registers)
            previous[meter_id] = registers
            key = (meter_id[4:8], _floor_to_quarter_hour(read_at[:16]))
            if (total := totals.get(key)) is None:
                total = totals[key] = [0, 0, 0, 0]
            total[0] += registers[0] - previous_registers[0]
            total[1] += registers[1] - previous_registers[1]
            total[2] += gas_dm3 - previous_registers[2]
            total[3] += 1
        # Sorted, so that two processes cannot deadlock.
        rows = [(f"GM{area}", quarter, *total) for (area, quarter), total in sorted(totals.items())]
        with self._connection, self._connection.cursor() as cursor:
            cursor.copy_expert(_COPY_SQL, io.StringIO("".join(lines)), 1 << 20)
            execute_values(cursor, _UPSERT_SQL, rows, page_size=10_000)


@cache
def _floor_to_quarter_hour(minute: str) -> str:
    return f"{minute[:14]}{int(minute[14:]) // 15 * 15:02}:00Z"

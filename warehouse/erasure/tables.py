"""Record erasure requests, and erase a meter's history from the warehouse tables."""

from collections import Counter
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import polars as pl

from stroomlijn.events.decoding import get_frame_schema
from stroomlijn.events.schemas import READINGS_TOPIC
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE
from warehouse.access.audit_log import record_audit_event
from warehouse.db import reading_blocks
from warehouse.db.connection import Cursor, fetch_value
from warehouse.db.csv_copy import read_frame
from warehouse.db.locks import AdvisoryLock
from warehouse.db.schemas import ALL_SCHEMAS
from warehouse.erasure.redaction import PayloadRedactor
from warehouse.monitoring.unknown_fields import erase_field_names

# Registrations are truncated separately. The erasure list must remain, to filter replays.
_EXCLUDED_TABLES = ("raw.meter_registrations", "raw.forgotten_meters")
# All tables with a `meter_id` column that are in Stroomlijn's schemas or built by dbt. The database may also
# contain tables of other applications.
_METER_TABLES_SQL = """
    select oid::regclass::text, relkind = 'm', access.column_names(oid), (access.days_of(oid)).first_day
    from pg_class
    where relkind in ('r', 'p', 'm') and not relispartition and relpersistence != 't'
        and 'meter_id' = any(access.column_names(oid))
        and oid::regclass::text != all(%(excluded)s) and relnamespace != 'settlement'::regnamespace
        and (
            relnamespace::regnamespace::text = any(%(schemas)s) or relowner = access.role_id('dbt')
            or oid in (select to_regclass(relation) from access.audiences)
        )
    order by relkind = 'm', oid
"""


@dataclass(frozen=True)
class ErasureRequest:
    """A row of `raw.forgotten_meters`."""

    id: int
    meter_id: str
    cutoff: datetime
    first_load_id: int


def create_erasure_request(cursor: Cursor, meter_id: str, cutoff: datetime) -> ErasureRequest:
    """Insert and return a request to erase the history of `meter_id` before `cutoff`.

    Workers cannot commit until this transaction ends. After it commits, they drop that history.
    """
    cursor.execute(f"select pg_advisory_xact_lock({AdvisoryLock.ERASURE.key_sql})")
    cursor.execute(
        "insert into raw.forgotten_meters (meter_id, forgotten_at) values (%s, %s)", [meter_id, cutoff]
    )
    record_audit_event(cursor, "forget meter", meter_id, f"all from before {cutoff:%Y-%m-%dT%H:%M:%SZ}")
    return fetch_pending_requests(cursor)[-1]


def fetch_pending_requests(cursor: Cursor) -> list[ErasureRequest]:
    cursor.execute(
        """
        select id, meter_id, forgotten_at, first_load_id from raw.forgotten_meters
        where erased_at is null order by id
        """
    )
    return [ErasureRequest(*row) for row in cursor.fetchall()]


def fetch_meter_readings(cursor: Cursor, meter_id: str) -> pl.DataFrame:
    """Return the raw readings of `meter_id` with their `load_id`, in arrival order.

    `raw` has no index by meter, so this is a full scan. The other steps reuse the result.
    """
    schema = {**get_frame_schema(READINGS_TOPIC), "load_id": pl.Int64}
    query = (
        f"select {', '.join(schema)} from raw.meter_readings where meter_id = %s order by load_id, read_at"
    )
    return read_frame(cursor, f"{query}, load_position", schema, [meter_id])


def erase_meter_from_tables(cursor: Cursor, request: ErasureRequest, readings: pl.DataFrame) -> Counter[str]:
    """Erase the history of `request` from every table, and mark the request as completed.

    `readings` is the result of `fetch_meter_readings`. Return the erased row count by table.
    """
    row_counts = Counter({"raw.meter_readings": _erase_readings(cursor, request, readings)})
    redactor = PayloadRedactor({request.meter_id: request.cutoff})
    row_counts["raw.dead_letters"] = _erase_dead_letters(cursor, redactor)
    row_counts["ops.unknown_fields"] = erase_field_names(cursor, redactor)
    row_counts["raw.meter_registrations"] = _truncate_registrations(cursor, request)
    cursor.execute(_METER_TABLES_SQL, {"excluded": list(_EXCLUDED_TABLES), "schemas": list(ALL_SCHEMAS)})
    tables = cursor.fetchall()
    for table, is_materialized_view, columns, first_day_sql in tables:
        if not is_materialized_view:
            row_counts[table] = _erase_rows(cursor, request, table, columns, first_day_sql)
    row_counts["settlement.meter_days"] = _erase_settled_data(cursor, request)
    for table in (table for table, is_materialized_view, *_ in tables if is_materialized_view):
        cursor.execute(f"refresh materialized view {table}")
    cursor.execute(
        """
        update ops.profiles set min_value = null, max_value = null
        where %(meter_id)s in (min_value, max_value);
        update raw.forgotten_meters set erased_at = now() where id = %(id)s
        """,
        asdict(request),
    )
    return +row_counts


def _erase_readings(cursor: Cursor, request: ErasureRequest, readings: pl.DataFrame) -> int:
    is_erased = pl.min_horizontal("read_at", "gas_read_at") < request.cutoff.astimezone(UTC)
    load_ids = readings.filter(is_erased)["load_id"].unique().to_list()
    reading_blocks.erase_readings(cursor, request.meter_id, request.cutoff, load_ids)
    return int((readings["read_at"] < request.cutoff.astimezone(UTC)).sum())


def _erase_dead_letters(cursor: Cursor, redactor: PayloadRedactor) -> int:
    """Redact the dead letters, delete those that become empty, and return how many were affected."""
    affected_count = 0
    with cursor.connection.cursor("dead_letters") as dead_letter_cursor:
        dead_letter_cursor.itersize = 50
        # A CBS message has numbers that could equal a short id, but an event may be on the wrong topic.
        dead_letter_cursor.execute(
            """
            select id, payload, reason, received_at from raw.dead_letters
            where topic != 'cbs.observations' or position('meter_id' in payload) > 0
            """
        )
        for dead_letter_id, payload, reason, received_at in dead_letter_cursor:
            redaction = redactor.redact_dead_letter(bytes(payload), reason, received_at)
            if redaction.payload == bytes(payload):
                continue
            affected_count += 1
            if redaction.payload.strip():
                cursor.execute(
                    "update raw.dead_letters set payload = %s, reason = %s where id = %s",
                    [redaction.payload, redaction.reason, dead_letter_id],
                )
            else:
                cursor.execute("delete from raw.dead_letters where id = %s", [dead_letter_id])
    return affected_count


def _truncate_registrations(cursor: Cursor, request: ErasureRequest) -> int:
    """Erase the registry periods before the cutoff, and return the net number of deleted rows.

    The meter's current registration is retained, so that the next occupant is aggregated in the right area.
    """
    return fetch_value(
        cursor,
        """
        with erased as (
            delete from raw.meter_registrations where meter_id = %(meter_id)s returning load_id, received_at
        ),
        retained as (
            insert into raw.meter_registrations (
                load_id, received_at, load_position, valid_from,
                meter_id, municipality_code, dwelling_type, has_solar, capacity_kw
            )
            select
                (select min(load_id) from erased), (select min(received_at) from erased), 0,
                greatest(valid_from, access.day_of(%(cutoff)s)),
                meter_id, municipality_code, dwelling_type, has_solar, capacity_kw
            from raw.meter_register_periods
            where meter_id = %(meter_id)s and valid_to > access.day_of(%(cutoff)s)
            returning 1
        )
        select (select count(*) from erased) - (select count(*) from retained)
        """,
        asdict(request),
    )


def _erase_settled_data(cursor: Cursor, request: ErasureRequest) -> int:
    """Erase the meter's settled data, and return the number of erased days.

    Also clear the work tables. These retain the rows of a failed settlement iteration, and clearing them
    aborts an iteration that runs under plain dbt.
    """
    cursor.execute(
        f"""
        select pg_advisory_xact_lock({AdvisoryLock.ROUND.key_sql});
        delete from settlement.round_steps;
        select oid::regclass::text from pg_class
        where relnamespace = to_regnamespace('intermediate') and relkind = 'r' and relpersistence = 'u'
            and oid::regclass::text not in (select relation from access.audiences)
        """
    )
    if work_tables := [table for (table,) in cursor.fetchall()]:
        cursor.execute(f"truncate {', '.join(work_tables)}")
    erased_days_sql = """
        select local_date, municipality_code from settlement.meter_days
        where meter_id = %(meter_id)s and local_date <= access.day_of(%(cutoff)s - interval '1 microsecond')
    """
    day_count = fetch_value(
        cursor, f"select count(*) from ({erased_days_sql}) as erased_days", asdict(request)
    )
    # Comparisons store earlier totals. Subtracting the current totals would reveal the erased usage.
    cursor.execute(
        f"""
        delete from settlement.live_comparisons where (local_date, municipality_code) in ({erased_days_sql});
        select settlement.forget_meter(%(meter_id)s, %(cutoff)s)
        """,
        asdict(request),
    )
    return day_count


def _erase_rows(
    cursor: Cursor, request: ErasureRequest, table: str, columns: list[str], first_day_sql: str | None
) -> int:
    """Delete the meter's rows before the cutoff from `table`, and return the row count.

    A row without a timestamp is deleted too. If it is derived, dbt rebuilds it.
    """
    start_sql: str | None = next((name for name in ("read_at", "starts_at") if name in columns), None)
    if not start_sql and first_day_sql:
        start_sql = f"{first_day_sql}::date::timestamp at time zone '{LOCAL_TIMEZONE}'"
    meter_id_sql, cutoff_sql = (
        cursor.mogrify("%s", [value]).decode() for value in (request.meter_id, request.cutoff)
    )
    condition_sql = f"coalesce({start_sql} < {cutoff_sql}, true)" if start_sql else "true"
    cursor.execute(f"delete from {table} where meter_id::text = {meter_id_sql} and {condition_sql}")
    return cursor.rowcount

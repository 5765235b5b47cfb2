"""The SQL statements that maintain the tables in `live`."""

from datetime import timedelta

import polars as pl

from stream_processors.meter_state import AggregateDeltas
from warehouse.db.connection import Cursor
from warehouse.db.locks import AdvisoryLock

# Minute rows cost 15 times as much as quarter-hour rows, and only recent ones are queried.
MINUTE_RETENTION = timedelta(hours=3)

# Serializes updates of the shared aggregates, so that workers cannot deadlock or insert the same row.
ACQUIRE_LIVE_LOCK_SQL = f"select pg_advisory_xact_lock({AdvisoryLock.LIVE.key_sql})".encode()
_ENERGY_COLUMNS = "import_wh", "export_wh", "gas_dm3"


def build_merge_statements(cursor: Cursor, aggregate_deltas: AggregateDeltas) -> list[bytes]:
    """Return statements that take the live lock and add `aggregate_deltas`; none if that is empty."""
    rows_by_table = {
        "live.area_quarter_hour": aggregate_deltas.quarter_hour_rows,
        "live.area_minute": aggregate_deltas.minute_rows,
    }
    merge_statements = [
        _build_merge_sql(cursor, table, rows) for table, rows in rows_by_table.items() if len(rows)
    ]
    return [ACQUIRE_LIVE_LOCK_SQL, *merge_statements] if merge_statements else []


def build_power_upsert_sql(cursor: Cursor, power: pl.DataFrame, partitions: list[int]) -> bytes:
    """Return SQL that replaces the power rows of `partitions`. `power` is from `compute_power`."""
    return cursor.mogrify(
        """
        insert into live.partition_power as stored
        select
            home_partition, now(), max(to_timestamp(last_read_us / 1e6)),
            coalesce(array_agg(code) filter (where meters > 0), '{}'),
            coalesce(array_agg(import_w) filter (where meters > 0), '{}'),
            coalesce(array_agg(export_w) filter (where meters > 0), '{}'),
            coalesce(array_agg(meters) filter (where meters > 0), '{}')
        from unnest(%s::integer[]) as home_partition
        left join unnest(%s::integer[], %s::text[], %s::bigint[], %s::bigint[], %s::integer[], %s::bigint[])
            as area (home_partition, code, import_w, export_w, meters, last_read_us) using (home_partition)
        group by home_partition
        order by home_partition
        on conflict (home_partition) do update set
            (updated_at, last_read_at, municipality_codes, import_w, export_w, meters_reporting) = (
                excluded.updated_at, excluded.last_read_at, excluded.municipality_codes,
                excluded.import_w, excluded.export_w, excluded.meters_reporting
            )
        """,
        [partitions, *map(_format_array_literal, power)],
    )


def build_throughput_upsert_sql(
    cursor: Cursor,
    topic_name: str,
    counts: tuple[int, int, int],
    lag_message_count: int,
    sent_at_seconds: float,
) -> bytes:
    """Return SQL that adds a batch to `live.stream_minute`.

    `counts` is its message count, event count and dead-letter count.
    """
    return cursor.mogrify(
        """
        insert into live.stream_minute as stored
        values (date_trunc('minute', now()), %s, %s, %s, %s, %s, extract(epoch from clock_timestamp()) - %s)
        on conflict (starts_at, topic) do update set
            messages = stored.messages + excluded.messages,
            events = stored.events + excluded.events,
            dead_letters = stored.dead_letters + excluded.dead_letters,
            max_lag_messages = greatest(stored.max_lag_messages, excluded.max_lag_messages),
            max_latency_seconds = greatest(stored.max_latency_seconds, excluded.max_latency_seconds)
        """,
        [topic_name, *counts, lag_message_count, sent_at_seconds],
    )


def delete_expired_minutes(cursor: Cursor) -> None:
    # The margin prevents an in-flight batch from recreating a deleted minute with a partial total.
    margin = timedelta(minutes=10)
    cursor.execute(
        b"%s; delete from live.area_minute where starts_at < now() - %%s" % ACQUIRE_LIVE_LOCK_SQL,
        [MINUTE_RETENTION + margin],
    )


def _build_merge_sql(cursor: Cursor, table: str, rows: pl.DataFrame) -> bytes:
    """Return SQL that adds `rows` to `table`. A retraction is a negative delta; totals are clamped at 0."""
    sum_columns = [name for name in (*_ENERGY_COLUMNS, "meters") if name in rows.columns]
    placeholders = ", ".join(["%s::bigint[]"] * len(sum_columns))
    update_assignments = ", ".join(
        f"{name} = case when delta.{name} is null then stored.{name}"
        f" else greatest(0, coalesce(stored.{name}, 0) + delta.{name}) end"
        for name in sum_columns
    )
    insert_values = ", ".join(f"delta.{name} * (delta.{name} > 0)::integer" for name in sum_columns)
    return cursor.mogrify(
        f"""
        merge into {table} as stored
        using unnest(%s::bigint[], %s::text[], {placeholders})
            as delta (epoch_seconds, code, {", ".join(sum_columns)})
        on (stored.starts_at, stored.municipality_code) = (to_timestamp(delta.epoch_seconds), delta.code)
            and stored.starts_at between %s and %s
        when matched then update set {update_assignments}
        when not matched then insert (starts_at, municipality_code, {", ".join(sum_columns)})
            values (to_timestamp(delta.epoch_seconds), delta.code, {insert_values})
        """,
        [
            *map(
                _format_array_literal,
                rows.select(pl.col("starts_at").dt.epoch("s"), "municipality_code", *sum_columns),
            ),
            rows["starts_at"].min(),
            rows["starts_at"].max(),
        ],
    )


def _format_array_literal(column: pl.Series) -> str:
    """Format `column`, of numbers or municipality codes, as an array literal. Neither needs quoting."""
    return "{" + column.to_physical().cast(pl.String).fill_null("null").str.join(",").item() + "}"

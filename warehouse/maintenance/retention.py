"""Create future partitions, and delete expired rows from tables that would otherwise grow unbounded."""

from datetime import timedelta

from stroomlijn.core.config import Settings
from stroomlijn.metering.thresholds import THRESHOLDS
from warehouse.db.connection import fetch_value, open_transaction

_FUTURE_WEEK_COUNT = 2
# Long enough to explain a correction on a yearly bill.
_CHANGE_LOG_RETENTION = timedelta(days=400)
_EXPIRY_CONDITIONS = {
    # Serving reads live rows from the cut on, and the stream still adds to those of its window.
    "live.area_quarter_hour": "starts_at < least(%(live)s, (select cut_at from raw.settlement_cut))",
    # Each topic's last row is retained: the watchdog uses it to detect a stale source.
    "live.stream_minute": """
        starts_at < %(history)s and (topic, starts_at) not in (
            select topic, max(starts_at) from live.stream_minute where events > 0 group by topic
        )
    """,
    "raw.dead_letters": "received_at < %(history)s",
    "raw.stream_losses": "noticed_at < %(history)s",
    "settlement.changes": "changed_at < %(changes)s",
    "ops.runs": "finished_at < %(history)s and id not in (select max(id) from ops.runs group by job)",
    "ops.alerts": "resolved_at < %(history)s",
    "ops.unknown_fields": "last_seen_at < %(history)s",
}


def create_future_partitions(settings: Settings) -> dict[str, int]:
    count_query = "select count(*) from pg_inherits where inhparent = 'raw.reading_blocks'::regclass"
    with open_transaction(settings) as cursor:
        initial_count = fetch_value(cursor, count_query)
        cursor.execute(
            "select raw.ensure_reading_partitions(array_agg(now() + week * interval '7 days')) "
            "from generate_series(0, %s) as week",
            [_FUTURE_WEEK_COUNT],
        )
        return {"made": fetch_value(cursor, count_query) - initial_count}


def delete_expired_rows(settings: Settings) -> dict[str, int]:
    """Delete expired rows, and return the deleted row count per table."""
    history = timedelta(days=settings.history_retention_days)
    deleted_counts = {}
    with open_transaction(settings) as cursor:
        now = fetch_value(cursor, "select now()")
        cutoffs = {
            "live": now - timedelta(days=THRESHOLDS.live_window_days + 1),
            "history": now - history,
            "changes": now - max(history, _CHANGE_LOG_RETENTION),
        }
        for table, condition in _EXPIRY_CONDITIONS.items():
            cursor.execute(f"delete from {table} where {condition}", cutoffs)
            deleted_counts[table] = cursor.rowcount
            cursor.connection.commit()
    return deleted_counts

"""Loads: the rows that one transaction writes to `raw`, queued for the batch run in `raw.pending_loads`."""

import polars as pl

from stroomlijn.events.schemas import Topic
from warehouse.db.connection import Cursor, fetch_value


def allocate_load(
    cursor: Cursor, topic: Topic, event_count: int, timestamps: pl.Series | None
) -> tuple[int, bytes]:
    """Return a new load id, and the statement that queues the load with the range of `timestamps`."""
    load_id = fetch_value(cursor, "select nextval('raw.load_ids')")
    time_range = (None, None) if timestamps is None else (timestamps.min(), timestamps.max())
    return load_id, cursor.mogrify(
        "insert into raw.pending_loads (load_id, topic, events, first_at, last_at) values %s",
        [(load_id, topic.name, event_count, *time_range)],
    )

"""Write events to `raw` as the stream does, for tests that run no worker."""

import polars as pl

from warehouse.db import reading_blocks
from warehouse.db.connection import fetch_value, open_transaction
from warehouse.db.csv_copy import copy_frame


def insert_raw_events(platform, readings=(), usage=(), registrations=()):
    """Insert `readings`, `usage` and `registrations` (frames or lists of dicts), each as one pending load."""
    with open_transaction(platform.settings) as cursor:
        for topic, table, timestamp_column, events in (
            ("meter.register", "raw.meter_registrations", None, registrations),
            ("meter.readings", "raw.meter_readings", "read_at", readings),
            ("meter.usage", "raw.meter_usage", "starts_at", usage),
        ):
            if not len(events):
                continue
            frame = pl.DataFrame(events, infer_schema_length=None)
            load_id = fetch_value(
                cursor,
                """insert into raw.pending_loads (topic, events, first_at, last_at) values (%s, %s, %s, %s)
                returning load_id""",
                [
                    topic,
                    frame.height,
                    *(
                        (frame[timestamp_column].min(), frame[timestamp_column].max())
                        if timestamp_column
                        else [None] * 2
                    ),
                ],
            )
            if timestamp_column == "read_at":
                reading_blocks.append_readings(cursor, load_id, frame)
            else:
                copy_frame(cursor, table, frame.with_columns(load_id=load_id).with_row_index("load_position"))

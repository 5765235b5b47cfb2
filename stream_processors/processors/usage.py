"""Store the events of `meter.usage` in `raw.meter_usage`."""

from typing import override

import polars as pl

from stream_processors.processors.stateless import StatelessProcessor
from stroomlijn.events.schemas import USAGE_TOPIC
from warehouse.db.binary_copy import encode_rows
from warehouse.db.connection import Cursor


class UsageProcessor(StatelessProcessor):
    topic = USAGE_TOPIC

    @override
    def _apply_erasure_filter(self, events: pl.DataFrame) -> pl.DataFrame:
        return self._erasure_filter.filter_events(events, "starts_at")

    @override
    def _copy_rows(self, cursor: Cursor, rows: pl.DataFrame) -> None:
        encode_rows(rows).copy_into_table(cursor, "raw.meter_usage")

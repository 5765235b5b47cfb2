"""Store the events of `meter.register` in `raw.meter_registrations`."""

from typing import override

import polars as pl

from stream_processors.processors.stateless import StatelessProcessor
from stroomlijn.events.schemas import REGISTRY_TOPIC
from warehouse.db.connection import Cursor
from warehouse.db.csv_copy import copy_frame


class RegistrationProcessor(StatelessProcessor):
    topic = REGISTRY_TOPIC

    @override
    def _apply_erasure_filter(self, events: pl.DataFrame) -> pl.DataFrame:
        return self._erasure_filter.truncate_registrations(events)

    @override
    def _copy_rows(self, cursor: Cursor, rows: pl.DataFrame) -> None:
        copy_frame(cursor, "raw.meter_registrations", rows)

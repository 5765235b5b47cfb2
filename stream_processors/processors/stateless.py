"""The base class for topics whose meter events are stored in `raw` with no per-meter state."""

from abc import ABC, abstractmethod

import polars as pl

from stream_processors.load_registry import allocate_load
from stream_processors.micro_batch import MicroBatch, WriteSet
from stroomlijn.events.decoding import decode_events
from stroomlijn.events.schemas import Topic
from warehouse.db.connection import Cursor
from warehouse.erasure.event_filter import ErasureFilter
from warehouse.monitoring.unknown_fields import build_count_statements


class StatelessProcessor(ABC):
    topic: Topic

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._erasure_filter = ErasureFilter(cursor)

    def process_batch(self, batch: MicroBatch) -> WriteSet:
        """Decode `batch`, drop erased history, and return the writes that store the rest as one load."""
        if not batch.messages:
            return WriteSet()
        decoded = decode_events(self.topic, batch.messages, batch.fetched_at)
        write_set = self.build_write_set(decoded.events)
        write_set.rejections = self._erasure_filter.redact_rejections(decoded.rejections, batch.fetched_at)
        write_set.commit_statements += build_count_statements(
            self._cursor, self.topic, decoded.unknown_field_counts, self._erasure_filter.redactor
        )
        return write_set

    def build_write_set(self, valid_events: pl.DataFrame) -> WriteSet:
        """Return the writes that store `valid_events`, without erased history, as one load."""
        events = self._apply_erasure_filter(valid_events)
        write_set = WriteSet(len(events))
        if len(events):
            start_timestamps = events.get_column("starts_at", default=None)
            load_id, pending_load_sql = allocate_load(self._cursor, self.topic, len(events), start_timestamps)
            write_set.commit_statements.append(pending_load_sql)
            events = _add_load_columns(events, load_id)

        def write_rows(cursor: Cursor) -> None:
            self._erasure_filter.acquire_erasure_lock(cursor)
            if len(events):
                self._copy_rows(cursor, events)

        write_set.write_rows = write_rows
        return write_set

    @abstractmethod
    def _apply_erasure_filter(self, events: pl.DataFrame) -> pl.DataFrame:
        """Return `events` without erased history."""

    @abstractmethod
    def _copy_rows(self, cursor: Cursor, rows: pl.DataFrame) -> None:
        """Copy `rows` into the topic's table in `raw`."""


def _add_load_columns(events: pl.DataFrame, load_id: int) -> pl.DataFrame:
    return events.with_columns(
        load_id=pl.lit(load_id, pl.Int64), load_position=pl.int_range(pl.len(), dtype=pl.Int32)
    )

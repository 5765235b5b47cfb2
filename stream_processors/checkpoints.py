"""Meter state in PostgreSQL: one checkpoint per partition, plus the later loads in `raw` to replay."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_processors.meter_state import MeterStateStore
from stroomlijn.events.arrays import Int64Array, to_int64_array
from stroomlijn.events.decoding import get_frame_schema
from stroomlijn.events.schemas import READINGS_TOPIC
from warehouse.db.binary_copy import encode_rows
from warehouse.db.connection import Cursor
from warehouse.db.csv_copy import fetch_csv, parse_csv

# A checkpoint costs as much as one reading per meter. One is written when a replay would cost several times
# that, or after an interval that grows with the meter count.
_READINGS_PER_METER = 4
_MIN_INTERVAL_READINGS = 4_000_000
_MIN_INTERVAL_SECONDS = 30
_METERS_PER_SECOND = 1000
_REPLAY_CHUNK_READINGS = 250_000
_LATEST_CHECKPOINT_SQL = """
    select {} from live.meter_checkpoints where home_partition = %(partition)s
    order by load_id desc, id desc limit 1
"""


@dataclass
class _DirtyPartition:
    """A partition with loads after its latest checkpoint."""

    last_load_id: int
    # The monotonic time and the total reading count when the first of those loads arrived.
    since_seconds: float
    since_reading_count: float


@dataclass(frozen=True)
class Checkpoint:
    partition: int
    load_id: int
    serialized_state: bytes

    def insert_row(self, cursor: Cursor) -> None:
        """Insert the checkpoint as a new row: `live.meter_state` may be locked only with the commit."""
        rows = pl.DataFrame(
            {"home_partition": [self.partition], "load_id": [self.load_id], "meters": [self.serialized_state]}
        )
        encode_rows(rows.cast({"home_partition": pl.Int32})).copy_into_table(cursor, "live.meter_checkpoints")

    def build_activation_sql(self, cursor: Cursor) -> bytes:
        """Return SQL that records this checkpoint and deletes all but the partition's latest one."""
        return cursor.mogrify(
            f"""
            update live.meter_state set checkpoint_load_id = greatest(checkpoint_load_id, %(load_id)s)
            where home_partition = %(partition)s;
            delete from live.meter_checkpoints
            where home_partition = %(partition)s and id <> ({_LATEST_CHECKPOINT_SQL.format("id")})
            """,
            {"partition": self.partition, "load_id": self.load_id},
        )


class CheckpointManager:
    def __init__(
        self,
        cursor: Cursor,
        state_store: MeterStateStore,
        assigned_partitions: list[int],
        owner_partition_count: int,
    ) -> None:
        """Restore `assigned_partitions` into `state_store`.

        `cursor` must use the snapshot from which the stored offsets were read.
        """
        self._state_store, self._reading_count = state_store, 0
        self._checkpoint_load_ids = {
            partition: self._restore_checkpoint(cursor, partition) for partition in assigned_partitions
        }
        cursor.execute(
            "select home_partition, last_load_id from live.meter_state where home_partition = any(%s)",
            [assigned_partitions],
        )
        self._dirty_partitions = {
            partition: _DirtyPartition(last_load_id, -math.inf, 0)
            for partition, last_load_id in cursor.fetchall()
            if last_load_id > self._checkpoint_load_ids[partition]
        }
        if self._dirty_partitions:
            self._replay_loads(cursor, owner_partition_count)

    def record_load(self, cursor: Cursor, load_id: int, reading_partitions: Int64Array) -> bytes:
        """Mark `reading_partitions` (one per reading) as dirty.

        Return the statement that tells a later owner to replay `load_id` for those partitions.
        """
        partitions = np.flatnonzero(np.bincount(reading_partitions)).tolist()
        for partition in partitions:
            dirty = self._dirty_partitions.setdefault(
                partition, _DirtyPartition(0, time.monotonic(), self._reading_count)
            )
            dirty.last_load_id = load_id
        self._reading_count += len(reading_partitions)
        return cursor.mogrify(
            """
            insert into live.meter_state (home_partition, last_load_id) select unnest(%s), %s
            on conflict (home_partition) do update set last_load_id = excluded.last_load_id
            """,
            [partitions, load_id],
        )

    def schedule_checkpoint(self, partitions: Int64Array) -> None:
        """Schedule a checkpoint of `partitions`, whose state was changed by something other than a load."""
        for partition in self._checkpoint_load_ids.keys() & set(partitions.tolist()):
            self._dirty_partitions.setdefault(
                partition, _DirtyPartition(self._checkpoint_load_ids[partition], -math.inf, 0)
            )

    def take_pending_checkpoint(self) -> Checkpoint | None:
        """Return one pending checkpoint, or None. One per call limits the delay of a batch."""
        meter_count = len(self._state_store.owner_partitions)
        max_age_seconds = _MIN_INTERVAL_SECONDS + meter_count / _METERS_PER_SECOND
        max_reading_count = max(_MIN_INTERVAL_READINGS, _READINGS_PER_METER * meter_count)
        for partition, dirty in self._dirty_partitions.items():
            is_expired = time.monotonic() - dirty.since_seconds > max_age_seconds
            if is_expired or self._reading_count - dirty.since_reading_count > max_reading_count:
                self._checkpoint_load_ids[partition] = self._dirty_partitions.pop(partition).last_load_id
                return Checkpoint(
                    partition,
                    self._checkpoint_load_ids[partition],
                    self._state_store.serialize_partition(partition),
                )
        return None

    def _restore_checkpoint(self, cursor: Cursor, partition: int) -> int:
        """Restore the latest checkpoint of `partition` and return its load id, or 0 if there is none."""
        cursor.execute(_LATEST_CHECKPOINT_SQL.format("load_id, meters"), {"partition": partition})
        load_id, serialized_state = cursor.fetchone() or (0, None)
        if serialized_state:
            self._state_store.restore_partition(serialized_state)
        return load_id

    def _replay_loads(self, cursor: Cursor, owner_partition_count: int) -> None:
        """Apply the raw readings of the dirty partitions that were loaded after their checkpoints."""
        checkpoint_load_ids = np.full(owner_partition_count, np.iinfo(np.int64).max)
        checkpoint_load_ids[list(self._dirty_partitions)] = [
            self._checkpoint_load_ids[partition] for partition in self._dirty_partitions
        ]
        cursor.execute(
            """
            select min(load_id), max(load_id) from (
                select load_id, sum(readings) over (order by load_id) / %s as chunk_index
                from raw.reading_blocks where load_id > %s and load_id <= %s
            ) as blocks
            group by chunk_index order by chunk_index
            """,
            [
                _REPLAY_CHUNK_READINGS,
                int(checkpoint_load_ids.min()),
                max(dirty.last_load_id for dirty in self._dirty_partitions.values()),
            ],
        )
        schema = {**get_frame_schema(READINGS_TOPIC), "load_id": pl.Int64, "load_position": pl.Int32}
        query = f"select {', '.join(schema)} from raw.meter_readings where load_id between %s and %s"

        def replay_chunk(csv_data: bytes) -> None:
            readings = parse_csv(csv_data, schema)
            slots = self._state_store.assign_slots(readings["meter_id"])
            is_after_checkpoint = (
                to_int64_array(readings["load_id"])
                > checkpoint_load_ids[self._state_store.owner_partitions[slots]]
            )
            self._state_store.replay_readings(
                readings.filter(is_after_checkpoint).sort("load_id", "read_at", "load_position")
            )

        # Each chunk is parsed and applied while the next is fetched.
        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(lambda: None)
            for load_id_range in cursor.fetchall():
                csv_data = fetch_csv(cursor, query, load_id_range)
                future.result()
                future = executor.submit(replay_chunk, csv_data)
            future.result()

"""The storage format of raw readings: blocks of column arrays, which the view `raw.meter_readings` unpacks.

Compared with one row per reading, ingestion takes under half the time, and storage a quarter of the space.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from stroomlijn.events.decoding import get_frame_schema
from stroomlijn.events.schemas import READINGS_TOPIC
from warehouse.db.binary_copy import EncodedRows, encode_array_rows
from warehouse.db.connection import Cursor

# Large enough to compress well, and close to the planner's estimate of 1,000 rows per block.
_MAX_READINGS_PER_BLOCK = 2000
_WEEK_US = 7 * 86_400_000_000
_FIRST_MONDAY_US = 4 * 86_400_000_000
_READING_SCHEMA = get_frame_schema(READINGS_TOPIC)


@dataclass(frozen=True)
class ReadingBlocks:
    week_starts: list[datetime]
    encoded_rows: EncodedRows

    def build_partition_statement(self, cursor: Cursor) -> bytes:
        """Return the statement that creates the missing partitions for these blocks."""
        return cursor.mogrify("select raw.ensure_reading_partitions(%s)", [self.week_starts])

    def write_rows(self, cursor: Cursor) -> None:
        self.encoded_rows.copy_into_table(cursor, "raw.reading_blocks")


def pack_readings(load_id: int, readings: pl.DataFrame) -> ReadingBlocks:
    """Encode `readings` as blocks of `load_id`. It is non-empty, with the types of `get_frame_schema`."""
    weeks = (readings["read_at"].to_physical().to_numpy() - _FIRST_MONDAY_US) // _WEEK_US
    if (np.diff(weeks) < 0).any():
        order = np.argsort(weeks, kind="stable")
        readings, weeks = readings[order], weeks[order]
    block_offsets = np.union1d(
        np.arange(0, len(weeks), _MAX_READINGS_PER_BLOCK), np.flatnonzero(np.diff(weeks, append=-1)) + 1
    )
    scalar_columns = pl.DataFrame(
        {
            "load_id": np.full(len(block_offsets) - 1, load_id),
            "week_at": pl.Series(weeks[block_offsets[:-1]] * _WEEK_US + _FIRST_MONDAY_US).cast(
                _READING_SCHEMA["read_at"]
            ),
            "first_position": block_offsets[:-1].astype(np.int32),
            "readings": np.diff(block_offsets).astype(np.int32),
        }
    )
    array_columns = pl.DataFrame(
        [column.alias(f"{column.name}_list") for column in readings if column.name in _READING_SCHEMA]
    )
    return ReadingBlocks(
        scalar_columns["week_at"].unique().to_list(),
        encode_array_rows(scalar_columns, array_columns, block_offsets),
    )


def append_readings(cursor: Cursor, load_id: int, readings: pl.DataFrame) -> None:
    """Store `readings`, which may have any subset of the event's fields, bypassing the stream."""
    blocks = pack_readings(load_id, readings.cast({name: _READING_SCHEMA[name] for name in readings.columns}))
    cursor.execute(blocks.build_partition_statement(cursor))
    blocks.write_rows(cursor)


def erase_readings(cursor: Cursor, meter_id: str, cutoff: datetime, load_ids: list[int]) -> None:
    """Rewrite the blocks of `load_ids` without the readings of `meter_id` from before `cutoff`."""
    array_columns_sql = ", ".join(f"{name}_list" for name in _READING_SCHEMA)
    # A reading after the cutoff can include a gas reading from before it.
    null_if_erased = "case when meter_id = %(meter_id)s and gas_read_at < %(cutoff)s then null else {} end"
    retained_values = (
        null_if_erased.format(name) if name in ("gas_dm3", "gas_read_at") else name
        for name in _READING_SCHEMA
    )
    aggregates_sql = ", ".join(f"array_agg({value} order by ordinality)" for value in retained_values)
    cursor.execute(
        f"""
        update raw.reading_blocks set (readings, {array_columns_sql}) = (
            select count(*), {aggregates_sql}
            from unnest({array_columns_sql}) with ordinality as reading ({", ".join(_READING_SCHEMA)})
            where not (meter_id = %(meter_id)s and read_at < %(cutoff)s)
        )
        where load_id = any(%(load_ids)s) and %(meter_id)s = any(meter_id_list);
        delete from raw.reading_blocks where load_id = any(%(load_ids)s) and readings = 0
        """,
        {"meter_id": meter_id, "cutoff": cutoff, "load_ids": load_ids},
    )

"""Encoding of a CBS table as the messages of one replay."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import polars as pl

from producers.cbs.table import CbsTable
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events import cbs_messages

# About half the maximum message size, at the typical length of a value or code.
_CELLS_PER_MESSAGE = 60_000
_ENTRIES_PER_MESSAGE = 5_000


@dataclass(frozen=True)
class ReplayOptions:
    periods_per_second: float | None = None
    # The first and last year to replay period by period. The other years are sent afterwards, unthrottled,
    # because a release must be complete.
    year_range: tuple[int, int] | None = None


UNTHROTTLED = ReplayOptions()


class ReplayEncoder:
    """Encodes the parts of one replay, numbered in the order in which they are consumed."""

    def __init__(self, table: CbsTable) -> None:
        self._table = table
        self._replay_id = uuid4().hex
        self._part_number = 1

    def encode_start_and_metadata(self, year_range: tuple[int, int] | None = None) -> Iterator[bytes]:
        yield cbs_messages.encode_json(cbs_messages.Start(self._replay_id, self._table.release, year_range))
        yield from self._encode_parts(cbs_messages.Measures, self._table.measures, _ENTRIES_PER_MESSAGE)
        for dimension_key, codes in self._table.codes_by_dimension.items():
            yield from self._encode_parts(
                partial(_build_codes_part, dimension_key), codes, _ENTRIES_PER_MESSAGE
            )

    def encode_rows(self, rows: pl.DataFrame) -> Iterator[bytes]:
        return self._encode_parts(_build_rows_part, rows, max(1, _CELLS_PER_MESSAGE // rows.width))

    def encode_end(self) -> bytes:
        return cbs_messages.encode_json(cbs_messages.End(self._replay_id, self._part_number))

    def _encode_parts(
        self,
        build_part: Callable[[str, int, Any], cbs_messages.CbsMessage],
        items: Any,
        items_per_message: int,
    ) -> Iterator[bytes]:
        for message in cbs_messages.encode_in_chunks(
            items, lambda chunk: build_part(self._replay_id, self._part_number, chunk), items_per_message
        ):
            self._part_number += 1
            yield message


def split_by_period(
    table: CbsTable, replay_options: ReplayOptions
) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    """Return the rows of `table` that `replay_options` selects, and the remaining rows.

    The selected rows are one frame per period, oldest first. Raise StroomlijnError if none is selected.
    """
    dimension_key = next(
        (dimension.key for dimension in table.release.dimensions if dimension.kind == "period"), None
    )
    if dimension_key is None or replay_options == UNTHROTTLED:
        return [], table.rows
    first_year, last_year = replay_options.year_range or (0, 9999)
    year = table.rows[dimension_key].str.head(4).cast(pl.Int32, strict=False)
    is_selected = year.is_between(first_year, last_year).fill_null(replay_options.year_range is None)
    if not is_selected.any():
        raise StroomlijnError(f"the table has no period from {first_year} to {last_year}. Change --years.")
    period_frames = (
        table.rows.filter(is_selected).sort(dimension_key, maintain_order=True).partition_by(dimension_key)
    )
    return period_frames, table.rows.filter(~is_selected)


def _build_codes_part(
    dimension_key: str, replay_id: str, part_number: int, codes: list[cbs_messages.Code]
) -> cbs_messages.Codes:
    return cbs_messages.Codes(replay_id, part_number, dimension_key, codes)


def _build_rows_part(replay_id: str, part_number: int, rows: pl.DataFrame) -> cbs_messages.Rows:
    return cbs_messages.Rows(replay_id, part_number, rows.to_dict(as_series=False))

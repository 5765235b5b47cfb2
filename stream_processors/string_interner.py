"""Map strings to stable integer ids, at millions of lookups per second.

Polars' categoricals do the same, but stall on a cache miss at every lookup and are several times slower.
"""

import numpy as np
import polars as pl

from stroomlijn.core.jit import jit_kernel, prefetch_array
from stroomlijn.events.arrays import Int64Array

# A hash table entry: two hashes that identify a string, and its id plus one (0 marks an empty entry). Among
# ten million strings, the probability that two share all 128 bits is below 10^-24.
_FIRST_HASH, _SECOND_HASH, _ID_PLUS_ONE = range(3)
_PREFETCH_DISTANCE = 16
_MAX_CHUNK_COUNT = 32


class StringInterner:
    """Assigns ids from 0, in order of first occurrence."""

    def __init__(self) -> None:
        self._strings = pl.Series(dtype=pl.String)
        self._table = np.zeros((1024, 3), np.int64)

    def __len__(self) -> int:
        return len(self._strings)

    def assign_ids(self, strings: pl.Series) -> Int64Array:
        """Return the id of each of `strings`, assigning the next free id to each new string."""
        hashes = [strings.hash(seed).to_numpy().view(np.int64) for seed in (1, 2)]
        string_ids, next_row, string_count = np.empty(len(strings), np.int64), 0, len(self)
        while True:
            next_row, string_count = _look_up_ids(self._table, *hashes, string_ids, next_row, string_count)
            if next_row == len(strings):
                break
            old_table, self._table = self._table, np.zeros((2 * len(self._table), 3), np.int64)
            _rehash_entries(old_table, self._table)
        if string_count > len(self):
            new_rows = np.flatnonzero(string_ids >= len(self))
            first_rows = new_rows[np.unique(string_ids[new_rows], return_index=True)[1]]
            # Concatenating "" copies the strings, so that they do not retain the batch's whole buffer.
            self._strings.append(strings.gather(first_rows) + "")
            if self._strings.n_chunks() > _MAX_CHUNK_COUNT:
                self._strings = self._strings.rechunk()
        return string_ids

    def get_strings(self, string_ids: Int64Array) -> pl.Series:
        return self._strings.gather(string_ids)


@jit_kernel
def _look_up_ids(
    table: Int64Array,
    first_hashes: Int64Array,
    second_hashes: Int64Array,
    string_ids: Int64Array,
    start_row: int,
    string_count: int,
) -> tuple[int, int]:
    """Fill `string_ids` from `start_row` on, inserting new strings until `table` is half full.

    Return the first unprocessed row and the updated `string_count`.
    """
    for row in range(start_row, len(string_ids)):
        prefetch_array(
            table[first_hashes[min(row + _PREFETCH_DISTANCE, len(string_ids) - 1)] & len(table) - 1]
        )
        entry = table[_find_entry(table, first_hashes[row], second_hashes[row])]
        if not entry[_ID_PLUS_ONE]:
            if 2 * string_count >= len(table):
                return row, string_count
            string_count += 1
            entry[_FIRST_HASH], entry[_SECOND_HASH], entry[_ID_PLUS_ONE] = (
                first_hashes[row],
                second_hashes[row],
                string_count,
            )
        string_ids[row] = entry[_ID_PLUS_ONE] - 1
    return len(string_ids), string_count


@jit_kernel
def _rehash_entries(old_table: Int64Array, table: Int64Array) -> None:
    """Insert the non-empty entries of `old_table` into `table`."""
    for row in range(len(old_table)):
        if old_table[row, _ID_PLUS_ONE]:
            index = _find_entry(table, old_table[row, _FIRST_HASH], old_table[row, _SECOND_HASH])
            for column in range(3):
                table[index, column] = old_table[row, column]


@jit_kernel
def _find_entry(table: Int64Array, first_hash: int, second_hash: int) -> int:
    """Return the index of the entry with these hashes, or of the empty entry for them (linear probing)."""
    index = first_hash & len(table) - 1
    while table[index, _ID_PLUS_ONE] and (
        table[index, _FIRST_HASH] != first_hash or table[index, _SECOND_HASH] != second_hash
    ):
        index = index + 1 & len(table) - 1
    return index

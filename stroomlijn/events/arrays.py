"""Convert Polars columns to the NumPy arrays that Numba kernels read."""

from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

type ByteArray = NDArray[np.uint8]
type Int64Array = NDArray[np.int64]


def to_int64_array(column: pl.Series, null_value: int = -1) -> Int64Array:
    """Return `column` as integers, with timestamps as epoch microseconds and nulls as `null_value`."""
    return column.to_physical().cast(pl.Int64).fill_null(null_value).to_numpy()


def get_string_buffers(column: pl.Series) -> tuple[Int64Array, ByteArray]:
    """Return the offsets and UTF-8 data of `column`.

    String n is `data[offsets[n] : offsets[n + 1]]`, which is empty for a null.
    """
    array = column.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, data = array.buffers()
    return (
        np.frombuffer(offsets, np.int64)[array.offset :][: len(column) + 1].copy(),
        np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8),
    )


def to_epoch_us(timestamp: datetime) -> int:
    return round(timestamp.timestamp() * 1_000_000)

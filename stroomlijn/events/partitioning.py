"""A meter's owner partition: the one that Kafka's default Java partitioner selects for its id."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stroomlijn.events.arrays import ByteArray

_SEED = 0x9747B28C
_MULTIPLIER = np.uint32(0x5BD1E995)


def compute_partitions(meter_ids: pl.Series, partition_count: int) -> NDArray[np.int32]:
    keys = meter_ids.cast(pl.Binary)
    key_sizes = keys.bin.size().to_numpy()
    hashes = np.empty(len(keys), np.uint32)
    for key_size in np.unique(key_sizes):
        has_size = key_sizes == key_size
        key_bytes = b"".join(keys.filter(has_size).to_list())
        hashes[has_size] = _hash_murmur2(
            np.frombuffer(key_bytes, np.uint8).reshape(int(has_size.sum()), key_size)
        )
    return ((hashes & 0x7FFFFFFF) % partition_count).astype(np.int32)


def _hash_murmur2(keys: ByteArray) -> NDArray[np.uint32]:
    """Return the MurmurHash2 of each row of `keys`, a byte matrix of keys of equal length."""
    key_count, key_size = keys.shape
    padded_keys = np.zeros((key_count, key_size // 4 * 4 + 4), np.uint8)
    padded_keys[:, :key_size] = keys
    *words, tail = padded_keys.view("<u4").T
    hashes: NDArray[np.uint32] = np.full(key_count, _SEED ^ key_size, np.uint32)
    for word in words:
        mixed_word = word * _MULTIPLIER
        hashes = (hashes * _MULTIPLIER) ^ ((mixed_word ^ (mixed_word >> 24)) * _MULTIPLIER)
    if key_size % 4:
        hashes = (hashes ^ tail) * _MULTIPLIER
    hashes = (hashes ^ (hashes >> np.uint32(13))) * _MULTIPLIER
    return hashes ^ (hashes >> np.uint32(15))

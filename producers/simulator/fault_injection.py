"""Injection of field faults, limited to those from which validation and estimation recover every Wh."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from producers.simulator.fleet import Fleet, build_timestamp_range
from producers.simulator.load_profiles import FloatArray
from stroomlijn.events.arrays import Int64Array
from stroomlijn.events.schemas import MIN_TIMESTAMP, REGISTER_FIELDS

_DAY_SECONDS = 86_400
_QUARTER_HOUR_SECONDS = 900
# Probabilities per reading.
_DUPLICATE_PROBABILITY, _REORDER_PROBABILITY, _ZERO_PROBABILITY = 0.01, 0.01, 0.002
# Probabilities per meter and three hours, and per meter and day.
_GAP_PROBABILITY, _LATE_DAY_PROBABILITY = 0.01, 0.02
# Far more frequent than in reality, so that one day of 100 meters has one or two meter exchanges.
_EXCHANGE_INTERVAL_SECONDS = 50 * _DAY_SECONDS


def generate_readings_with_anomalies(
    fleet: Fleet, start: datetime, end: datetime, interval_seconds: int = 900
) -> Iterator[pl.DataFrame]:
    """Yield the readings of `fleet` from `start` to `end`, every `interval_seconds`, with injected faults.

    The faults are duplicates, reordering, late days, gaps, zero readings and meter exchanges.
    """
    timestamps = build_timestamp_range(start, end, interval_seconds)
    injector = FaultInjector(fleet)
    yield from injector.generate_readings(timestamps, exempt_timestamps=[*timestamps[:1], *timestamps[-1:]])
    yield from injector.release_delayed_readings()


class FaultInjector:
    """The fault state of one run. The seed determines each reading's faults, so runs are consistent."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        # Delayed readings, each frame with the timestamp after which it is released.
        self._delayed_frames: list[tuple[int, pl.DataFrame]] = []
        self._last_timestamp: int | None = None

    def generate_readings(self, timestamps: range, exempt_timestamps: list[int]) -> Iterator[pl.DataFrame]:
        """Yield the readings at `timestamps`. Those at `exempt_timestamps` are never dropped or zeroed."""
        for meter_indices, block_timestamps in self._fleet.split_into_blocks(timestamps):
            start_timestamp = (
                int(block_timestamps[0]) if self._last_timestamp is None else self._last_timestamp
            )
            yield self._inject_faults(meter_indices, block_timestamps, start_timestamp, exempt_timestamps)
            if meter_indices[-1] == len(self._fleet) - 1:
                self._last_timestamp = int(block_timestamps[-1])
                yield from self.release_delayed_readings(self._last_timestamp)

    def release_delayed_readings(self, current_timestamp: float = np.inf) -> Iterator[pl.DataFrame]:
        """Yield the delayed readings that are due before `current_timestamp`; by default, all of them."""
        due_frames = [frame for release_at, frame in self._delayed_frames if release_at < current_timestamp]
        self._delayed_frames = [
            (release_at, frame)
            for release_at, frame in self._delayed_frames
            if release_at >= current_timestamp
        ]
        yield from due_frames

    def _inject_faults(
        self,
        meter_indices: Int64Array,
        block_timestamps: Int64Array,
        start_timestamp: int,
        exempt_timestamps: list[int],
    ) -> pl.DataFrame:
        row_meter_indices = np.tile(meter_indices, len(block_timestamps))
        timestamps = block_timestamps.repeat(len(meter_indices))
        frame = self._to_device_readings(
            self._fleet.compute_reading_grid(meter_indices, block_timestamps),
            row_meter_indices,
            self._compute_install_times(row_meter_indices, timestamps),
        )
        random_values = self._hash_to_uniform(1, row_meter_indices, timestamps)
        is_eligible = ~np.isin(timestamps, exempt_timestamps)
        is_zeroed = pl.Series(is_eligible & (random_values < _ZERO_PROBABILITY))
        frame = frame.with_columns(pl.col(REGISTER_FIELDS) * (~is_zeroed).cast(pl.Int64))

        is_retained = ~(
            is_eligible
            & (self._hash_to_uniform(2, row_meter_indices, timestamps // (3 * 3600)) < _GAP_PROBABILITY)
        )
        is_late = is_retained & (
            self._hash_to_uniform(3, row_meter_indices, timestamps // _DAY_SECONDS) < _LATE_DAY_PROBABILITY
        )
        is_reordered = is_retained & ~is_late & (random_values > 1 - _REORDER_PROBABILITY)
        for release_at, row_mask in (
            (int(block_timestamps[-1]) + _DAY_SECONDS, is_late),
            (int(block_timestamps[-1]), is_reordered),
        ):
            if row_mask.any():
                self._delayed_frames.append((release_at, frame.filter(row_mask)))
        is_duplicated = (
            is_retained
            & ~is_late
            & (self._hash_to_uniform(4, row_meter_indices, timestamps) < _DUPLICATE_PROBABILITY)
        )
        on_time = pl.concat(
            [
                frame.filter(is_retained & ~is_late & ~is_reordered),
                *self._generate_exchange_readings(meter_indices, start_timestamp, block_timestamps[-1]),
            ]
        )
        return pl.concat([on_time.sort("read_at", maintain_order=True), frame.filter(is_duplicated)])

    def _generate_exchange_readings(
        self, meter_indices: Int64Array, start_timestamp: int, end_timestamp: int
    ) -> Iterator[pl.DataFrame]:
        """Yield, per meter exchange, the old device's last reading and the new device's first, 1 ms later."""
        exchanged_at = self._compute_install_times(meter_indices, np.full(len(meter_indices), end_timestamp))
        while (is_in_range := exchanged_at >= start_timestamp).any():
            meter_indices, exchanged_at = meter_indices[is_in_range], exchanged_at[is_in_range]
            readings = self._fleet.compute_readings_at(meter_indices, exchanged_at)
            yield self._to_device_readings(readings, meter_indices, exchanged_at - _EXCHANGE_INTERVAL_SECONDS)
            new_device_readings = self._to_device_readings(readings, meter_indices, exchanged_at)
            yield new_device_readings.with_columns(pl.col("read_at") + timedelta(milliseconds=1))
            exchanged_at = exchanged_at - _EXCHANGE_INTERVAL_SECONDS

    def _compute_install_times(self, meter_indices: Int64Array, timestamps: Int64Array) -> Int64Array:
        """Return the last meter exchange before each of `timestamps`, just after a 15-minute reading."""
        phase = (
            self._hash_to_uniform(0, meter_indices, np.zeros_like(meter_indices)) * _EXCHANGE_INTERVAL_SECONDS
        ).astype(np.int64)
        phase -= phase % _QUARTER_HOUR_SECONDS
        return timestamps - 1 - (timestamps - 1 - phase) % _EXCHANGE_INTERVAL_SECONDS

    def _to_device_readings(
        self, frame: pl.DataFrame, meter_indices: Int64Array, installed_at: Int64Array
    ) -> pl.DataFrame:
        """Return the readings in `frame` as reported by devices that started at zero at `installed_at`."""
        baseline = self._fleet.compute_readings_at(
            meter_indices, np.maximum(installed_at, int(MIN_TIMESTAMP.timestamp()))
        )
        device_id = (
            pl.col("meter_id") + "-" + pl.Series(installed_at // _EXCHANGE_INTERVAL_SECONDS).cast(pl.String)
        )
        return frame.with_columns(
            *(pl.col(name) - baseline[name] for name in REGISTER_FIELDS),
            serial="E" + device_id,
            gas_serial=pl.when(pl.col("gas_dm3").is_not_null()).then("G" + device_id),
        )

    def _hash_to_uniform(
        self, stream_id: int, meter_indices: Int64Array, timestamps: Int64Array
    ) -> FloatArray:
        """Return a value in [0, 1) per meter and timestamp for `stream_id`, using SplitMix64's finaliser."""
        hashes: np.ndarray = ((meter_indices << 32) + timestamps).astype(np.uint64)
        hashes += np.uint64((self._fleet.seed * 8 + stream_id + 1) * 0x9E3779B97F4A7C15 % 2**64)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            hashes = (hashes ^ (hashes >> shift)) * np.uint64(factor)
        return (hashes >> 11) / 2**53

"""Simulated households whose registers are a pure function of the seed, meter index and timestamp."""

import math
from collections.abc import Iterator
from datetime import datetime

import numpy as np
import polars as pl

from producers.simulator.housing_stock import build_housing_stock
from producers.simulator.load_profiles import ANNUAL_SCALE_BITS, PROFILE_COUNT, ROUTINE_COUNT, LoadProfiles
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.arrays import Int64Array
from stroomlijn.events.schemas import MIN_TIMESTAMP, REGISTER_FIELDS
from stroomlijn.metering.simulated_meters import SIMULATED_METER_ID_PREFIX

MAX_FRAME_ROWS = 250_000
_MAX_FRAME_TIMESTAMPS = 10_000
_GAS_SHARE = 0.9
_SOLAR_SHARE = {"apartment": 0.08}
_SOLAR_SHARE_OF_HOUSES = 0.48


class Fleet:
    """`meter_count` meters drawn from `dwelling_stock`, a result of `build_housing_stock`.

    A meter index identifies the same household in a fleet of any size.
    """

    def __init__(self, meter_count: int, seed: int = 1, dwelling_stock: pl.DataFrame | None = None) -> None:
        self.seed = seed
        # Fleets with different seeds share no meter id.
        id_suffixes = pl.int_range(meter_count, eager=True).cast(pl.String).str.zfill(7)
        self.meter_ids = (f"{SIMULATED_METER_ID_PREFIX}{seed}-" + id_suffixes).alias("meter_id")
        self._profiles = LoadProfiles(seed)

        dwelling_stock = build_housing_stock() if dwelling_stock is None else dwelling_stock
        dwelling_draw, routine_draw, solar_draw, gas_draw, electricity_draw, heating_draw = (
            np.random.default_rng([seed, 2]).random((meter_count, 6)).T
        )
        cumulative_weights = dwelling_stock["weight"].cum_sum().to_numpy()
        self._dwellings = dwelling_stock[
            np.searchsorted(cumulative_weights, dwelling_draw * cumulative_weights[-1])
        ]
        solar_probability = self._dwellings["dwelling_type"].replace_strict(
            _SOLAR_SHARE, default=_SOLAR_SHARE_OF_HOUSES
        )
        solar_size = (solar_draw < solar_probability.to_numpy()).astype(np.int64) + (
            solar_draw < solar_probability.to_numpy() / 2
        )
        self._has_solar = solar_size > 0
        self._profile_indices = solar_size * ROUTINE_COUNT + (routine_draw * ROUTINE_COUNT).astype(np.int64)
        self._has_gas = gas_draw < _GAS_SHARE
        annual_import_wh = self._dwellings["import_wh"].to_numpy() * _to_usage_factors(electricity_draw)
        annual_gas_dm3 = self._dwellings["gas_dm3"].to_numpy() * _to_usage_factors(heating_draw)
        self._annual_usage = [annual_import_wh.astype(np.int64)] * 4 + [annual_gas_dm3.astype(np.int64)]

    def __len__(self) -> int:
        return len(self.meter_ids)

    def build_registrations(self) -> pl.DataFrame:
        """Return the `meter.register` events. They have a `valid_from`, so publishing them is idempotent."""
        return self._dwellings.select(
            self.meter_ids,
            "municipality_code",
            "dwelling_type",
            has_solar=pl.Series(self._has_solar),
            valid_from=pl.lit(MIN_TIMESTAMP.date()),
        )

    def generate_readings(
        self, start: datetime, end: datetime, interval_seconds: int = 900
    ) -> Iterator[pl.DataFrame]:
        """Yield all readings at `build_timestamp_range(start, end, interval_seconds)`, oldest first."""
        for meter_indices, timestamps in self.split_into_blocks(
            build_timestamp_range(start, end, interval_seconds)
        ):
            yield self.compute_reading_grid(meter_indices, timestamps)

    def compute_usage_totals(self, start: datetime, end: datetime) -> pl.DataFrame:
        """Return each meter's true usage from `start` to `end`."""
        meter_indices = np.arange(len(self))
        start_readings, end_readings = (
            self.compute_readings_at(meter_indices, np.full(len(self), int(bound.timestamp())))
            for bound in (start, end)
        )
        return (end_readings[REGISTER_FIELDS] - start_readings[REGISTER_FIELDS]).select(
            self.meter_ids,
            (pl.col("import_t1_wh") + pl.col("import_t2_wh")).alias("import_wh"),
            (pl.col("export_t1_wh") + pl.col("export_t2_wh")).alias("export_wh"),
            *REGISTER_FIELDS,
        )

    def split_into_blocks(self, timestamps: range) -> Iterator[tuple[Int64Array, Int64Array]]:
        """Yield (meter indices, timestamps) blocks covering `timestamps`, of up to MAX_FRAME_ROWS rows."""
        block_length = min(max(1, MAX_FRAME_ROWS // len(self)), _MAX_FRAME_TIMESTAMPS)
        for offset in range(0, len(timestamps), block_length):
            for first_index in range(0, len(self), MAX_FRAME_ROWS):
                meter_indices = np.arange(first_index, min(first_index + MAX_FRAME_ROWS, len(self)))
                yield meter_indices, np.array(timestamps[offset : offset + block_length])

    def compute_reading_grid(self, meter_indices: Int64Array, timestamps: Int64Array) -> pl.DataFrame:
        """Return a reading for each of `meter_indices` at each of `timestamps`, ordered by timestamp."""
        totals = self._profiles.compute_cumulative_usage(np.arange(PROFILE_COUNT), timestamps[:, None])
        registers = [
            (
                totals[:, :, register_index].take(self._profile_indices[meter_indices], axis=1)
                * annual_usage[meter_indices]
                >> ANNUAL_SCALE_BITS
            ).ravel()
            for register_index, annual_usage in enumerate(self._annual_usage)
        ]
        return self._build_frame(
            np.tile(meter_indices, len(timestamps)), timestamps.repeat(len(meter_indices)), registers
        )

    def compute_readings_at(self, meter_indices: Int64Array, timestamps: Int64Array) -> pl.DataFrame:
        """Return one reading per pair of `meter_indices` and `timestamps` (Unix seconds)."""
        totals = self._profiles.compute_cumulative_usage(self._profile_indices[meter_indices], timestamps)
        registers = [
            totals[:, register_index] * annual_usage[meter_indices] >> ANNUAL_SCALE_BITS
            for register_index, annual_usage in enumerate(self._annual_usage)
        ]
        return self._build_frame(meter_indices, timestamps, registers)

    def _build_frame(
        self, meter_indices: Int64Array, timestamps: Int64Array, registers: list[Int64Array]
    ) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "meter_id": self.meter_ids.gather(meter_indices),
                "read_at": pl.Series(timestamps * 1_000_000).cast(pl.Datetime("us", "UTC")),
                **dict(zip(REGISTER_FIELDS, registers, strict=True)),
            }
        ).with_columns(gas_dm3=pl.when(pl.Series(self._has_gas[meter_indices])).then("gas_dm3"))


def build_timestamp_range(start: datetime, end: datetime, interval_seconds: int) -> range:
    """Return the multiples of `interval_seconds` from `start` to `end` inclusive, in Unix seconds.

    Raise StroomlijnError if `start` is before MIN_TIMESTAMP.
    """
    if start < MIN_TIMESTAMP:
        raise StroomlijnError(
            f"Start time {start} is before the minimum, {MIN_TIMESTAMP:%Y-%m-%d} UTC. Specify a later start."
        )
    first_timestamp = math.ceil(start.timestamp() / interval_seconds) * interval_seconds
    return range(first_timestamp, math.floor(end.timestamp()) + 1, interval_seconds)


def _to_usage_factors(uniform_draws: np.ndarray) -> np.ndarray:
    """Map `uniform_draws` to right-skewed factors from 0.45 to 2.15 with mean 1."""
    return 0.45 + 0.9 * uniform_draws + 0.8 * uniform_draws**7

"""Household load profiles for import, export and gas, as cumulative totals since 2005.

Each day has one of a few hundred day types (season, weekend, weather), each with a table of cumulative totals
per quarter-hour. Any timestamp therefore takes two lookups, and no run depends on an earlier one.
"""

from datetime import date, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stroomlijn.events.arrays import Int64Array
from stroomlijn.events.schemas import MIN_TIMESTAMP
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE

type FloatArray = NDArray[np.float64]

ROUTINE_COUNT = 16
# Annual solar yield as a multiple of annual usage.
SOLAR_YIELD_RATIOS = (0.0, 0.6, 1.1)
PROFILE_COUNT = ROUTINE_COUNT * len(SOLAR_YIELD_RATIOS)
# Totals are integers, so rounding never decreases them. Annual import or gas is 1 << ANNUAL_SCALE_BITS.
ANNUAL_SCALE_BITS = 30

_SEASON_COUNT = 24
_QUARTERS_PER_DAY = 96
# Within a quarter-hour, power varies every ten seconds along one of _CURVE_COUNT curves.
_CURVE_COUNT, _KNOT_COUNT, _CURVE_SCALE_BITS = 64, 90, 20
_HOURS = (np.arange(_QUARTERS_PER_DAY) + 0.5) / 4
# Overcast, mixed and clear days.
_SUNSHINE_FACTORS = np.array([0.3, 0.9, 1.6])
_LATITUDE = np.radians(52.1)


class LoadProfiles:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        quarter_usage = _generate_quarter_usage(np.random.default_rng([seed, 0]))
        self._intraday_totals = np.zeros(
            (*quarter_usage.shape[:2], _QUARTERS_PER_DAY + 1, quarter_usage.shape[3]), np.int64
        )
        np.cumsum(quarter_usage, axis=2, out=self._intraday_totals[:, :, 1:])
        self._usage_curves = _generate_usage_curves(np.random.default_rng([seed, 3]))
        self._build_calendar(MIN_TIMESTAMP.date())

    def compute_cumulative_usage(self, profile_indices: Int64Array, timestamps: Int64Array) -> Int64Array:
        """Return the five registers, on a new last axis, for `profile_indices` at `timestamps`.

        `timestamps` are Unix seconds. The two arguments broadcast.
        """
        if timestamps.max() >= self._midnights[-1]:
            self._build_calendar(date(1970, 1, 1) + timedelta(days=int(timestamps.max()) // 86_400 + 400))
        day = np.searchsorted(self._midnights, timestamps, side="right") - 1
        # A DST transition day uses a normal Sunday's profile, scaled to the day's length.
        day_seconds = self._midnights[day + 1] - self._midnights[day]
        quarter, quarter_offset = np.divmod(
            (timestamps - self._midnights[day]) * _QUARTERS_PER_DAY, day_seconds
        )
        day_type, routine = self._day_types[day], self._routines[day, profile_indices]
        start_total = self._intraday_totals[day_type, routine, quarter]
        end_total = self._intraday_totals[day_type, routine, quarter + 1]
        knot, knot_offset = np.divmod(quarter_offset * _KNOT_COUNT, day_seconds)
        curve = (quarter * 7 + routine) % _CURVE_COUNT
        knot_fraction = self._usage_curves[curve, knot]
        next_knot_fraction = self._usage_curves[curve, knot + 1]
        usage_fraction = knot_fraction + (next_knot_fraction - knot_fraction) * knot_offset // day_seconds
        return (
            self._midnight_totals[day, profile_indices]
            + start_total
            + ((end_total - start_total) * usage_fraction[..., None] >> _CURVE_SCALE_BITS)
        )

    def _build_calendar(self, last_date: date) -> None:
        """Compute each day's type, routines and midnight totals, from MIN_TIMESTAMP through `last_date`."""
        days = pl.date_range(MIN_TIMESTAMP.date(), last_date, eager=True)
        self._midnights = days.cast(pl.Datetime).dt.replace_time_zone(LOCAL_TIMEZONE).dt.epoch("s").to_numpy()
        weather_draw, rotation_draw = np.random.default_rng([self._seed, 1]).random((len(days), 2)).T
        season = (days.dt.ordinal_day().to_numpy().astype(np.int64) - 1) * _SEASON_COUNT // 366
        weekend = (days.dt.weekday() > 5).to_numpy()
        self._day_types = (season * 2 + weekend) * len(_SUNSHINE_FACTORS) + (
            weather_draw * len(_SUNSHINE_FACTORS)
        ).astype(np.int64)
        # Routines rotate between households every day; a household's solar size is fixed.
        solar_size, routine = np.divmod(np.arange(PROFILE_COUNT), ROUTINE_COUNT)
        self._routines = (
            solar_size * ROUTINE_COUNT
            + (routine + (rotation_draw * ROUTINE_COUNT).astype(np.int64)[:, None]) % ROUTINE_COUNT
        )
        daily_usage = self._intraday_totals[self._day_types[:, None], self._routines, -1]
        self._midnight_totals = np.cumsum(daily_usage, axis=0) - daily_usage


def _generate_quarter_usage(rng: np.random.Generator) -> Int64Array:
    """Return usage indexed by day type, profile, quarter-hour and register."""
    # The axes below: season, weekend, weather, solar size, routine, quarter.
    year_fraction = ((np.arange(_SEASON_COUNT) + 0.5) / _SEASON_COUNT).reshape(-1, 1, 1, 1, 1, 1)
    weekend = np.arange(2).reshape(-1, 1, 1, 1, 1)
    sunshine = _SUNSHINE_FACTORS.reshape(-1, 1, 1, 1)
    winter = np.cos(2 * np.pi * (year_fraction - 0.04))
    morning_draw, evening_draw = rng.random((2, ROUTINE_COUNT, 1))
    morning = _compute_gaussian_peak(6.5 + 1.5 * morning_draw + 2 * weekend, 0.9)
    evening = _compute_gaussian_peak(17.5 + 2 * evening_draw, 1.3)
    appliances = (
        0.6
        + 0.5 * rng.random((ROUTINE_COUNT, _QUARTERS_PER_DAY))
        + 2 * rng.random((ROUTINE_COUNT, _QUARTERS_PER_DAY)) ** 12
    )

    activity = (
        0.5 * morning
        + (0.35 + 0.25 * weekend) * _compute_gaussian_peak(13, 3)
        + (1.2 + 0.3 * winter) * evening
    )
    load = (0.4 + (activity + 0.6 * _compute_gaussian_peak(21.5, 1.5)) * appliances) * (1 + 0.18 * winter)
    irradiance = _compute_solar_elevation(year_fraction) * sunshine
    net_load = (
        load / load.mean() - np.reshape(SOLAR_YIELD_RATIOS, (-1, 1, 1)) * irradiance / irradiance.mean()
    )
    imported, exported = np.maximum(net_load, 0), np.maximum(-net_load, 0)
    heating = (
        np.maximum(winter + 0.55, 0)
        * (1.2 - 0.2 * sunshine)
        * (0.25 + 1.6 * morning + _compute_gaussian_peak(18, 4))
    )
    gas = np.broadcast_to(heating + 0.3 * (morning + evening) * appliances, net_load.shape)

    is_low_tariff = (weekend == 1) | (_HOURS < 7) | (_HOURS > 23)
    annual_import, annual_gas = _compute_annual_total(imported), _compute_annual_total(gas)
    registers = [
        flow / annual_import * tariff
        for flow in (imported, exported)
        for tariff in (is_low_tariff, ~is_low_tariff)
    ]
    usage = np.stack([*registers, gas / annual_gas], axis=-1) * (1 << ANNUAL_SCALE_BITS)
    return usage.astype(np.int64).reshape(-1, PROFILE_COUNT, _QUARTERS_PER_DAY, usage.shape[-1])


def _generate_usage_curves(rng: np.random.Generator) -> Int64Array:
    """Return a quarter-hour's cumulative usage share per knot, from 0 to 1 << _CURVE_SCALE_BITS."""
    harmonics = np.arange(1, 13).reshape(-1, 1, 1)
    phases = rng.random((len(harmonics), _CURVE_COUNT, 1))
    power = np.exp(
        0.15 * np.sin(2 * np.pi * (harmonics * np.arange(_KNOT_COUNT) / _KNOT_COUNT + phases)).sum(axis=0)
    )
    usage_fraction = np.pad(power, ((0, 0), (1, 0))).cumsum(axis=1)
    return (usage_fraction / usage_fraction[:, -1:] * (1 << _CURVE_SCALE_BITS)).astype(np.int64)


def _compute_annual_total(usage: FloatArray) -> FloatArray:
    """Return the sum of `usage` over an average year, per solar size."""
    weekday, weekend = usage.mean(axis=(0, 2, 4, 5))
    return ((5 * weekday + 2 * weekend) / 7 * _QUARTERS_PER_DAY * 365.25).reshape(-1, 1, 1)


def _compute_gaussian_peak(hour: FloatArray | float, width: float) -> FloatArray:
    return np.exp(-0.5 * ((_HOURS - hour) / width) ** 2)


def _compute_solar_elevation(year_fraction: FloatArray) -> FloatArray:
    """Return the sine of the solar elevation per quarter-hour of Dutch time, or zero below the horizon."""
    declination = np.radians(-23.4) * np.cos(2 * np.pi * (year_fraction + 0.027))
    noon = 12.7 + ((year_fraction > 0.24) & (year_fraction < 0.82))
    hour_angle_cosine = np.cos(np.radians(15) * (_HOURS - noon))
    return np.maximum(
        np.sin(_LATITUDE) * np.sin(declination) + np.cos(_LATITUDE) * np.cos(declination) * hour_angle_cosine,
        0,
    )

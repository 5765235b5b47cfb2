"""The live aggregation kernels: register readings in, energy per area and time bucket out.

The delta between two readings of a register is prorated over buckets by rule 1 of docs/rules.md. A reading
that fails the plausibility check contributes nothing, so on invalid data the live totals are lower than those
of the batch run, which can use later readings. The state after a sequence of readings depends neither on how
they were batched nor on which buckets are retained.
"""

from typing import NamedTuple

import numpy as np

from stroomlijn.core.jit import jit_kernel, prefetch_array
from stroomlijn.events.arrays import ByteArray, Int64Array

# Start and end in epoch microseconds, and the sign of the delta.
type SignedInterval = tuple[int, int, int]

# A meter's state has one row for each of its five registers, and one for the meter. Zero means unset.
# Checkpoints store this layout.
STATE_SHAPE = (6, 8)
GAS_ROW, METER_ROW = 4, 5
# Columns of a register row: the reading from which the next delta starts; the reading before it, for
# retracting a delta; the latest timestamp seen; the last implausible value; the value before a negative
# delta; and the power.
(
    BASELINE_AT,
    BASELINE_VALUE,
    PREVIOUS_AT,
    PREVIOUS_VALUE,
    LAST_READ_AT,
    OUTLIER_VALUE,
    PRE_DROP_VALUE,
    POWER_MW,
) = range(8)
# Columns of the meter row: its two serial hashes, and the half-open range of quarter hours that count it.
SERIAL_HASH, GAS_SERIAL_HASH, COUNTED_START_QUARTER, COUNTED_END_QUARTER = range(4)
# Columns of a registry period. A meter's periods are adjacent rows, and its first has VALID_FROM_US 0.
# MAX_POWER_W holds the bits of a float64, so that a delta is compared with the batch run's exact value.
VALID_FROM_US, AREA_INDEX, MAX_POWER_W = range(3)
# Columns of an aggregate cell. PRESENCE_MASK has a bit for each of the first three that received a delta.
IMPORT_WH, EXPORT_WH, GAS_DM3, METER_COUNT, PRESENCE_MASK = range(5)

MINUTE_US = 60_000_000
QUARTER_HOUR_US = 15 * MINUTE_US
_HOUR_US = 60 * MINUTE_US
# At one reading per second a delta is 0 or 1 Wh, so power is smoothed with this time constant.
_POWER_SMOOTHING_US = MINUTE_US
# DSMR 5 has the shortest reporting interval. Over a shorter one, a delta is no estimate of power.
_MIN_POWER_INTERVAL_US = 1_000_000
# A sum of power saturates here, so that adding a meter of any capacity cannot overflow.
_MAX_POWER_SUM_MW = 2**62
_PREFETCH_DISTANCE = 8
_NO_INTERVAL = (0, 0, 0)


class ReadingArrays(NamedTuple):
    slots: Int64Array
    # One row per register. A missing value is negative.
    register_values: Int64Array
    # These two have one row for electricity and one for gas.
    timestamps_us: Int64Array
    serial_hashes: Int64Array


class PlausibilityLimits(NamedTuple):
    electricity_interval_us: int
    gas_interval_us: int
    max_gas_dm3_per_hour: int
    max_gap_us: int


class AggregateArrays(NamedTuple):
    """Cells by bucket and area. The two indices count buckets since the Unix epoch."""

    quarter_hour_cells: Int64Array
    first_quarter_hour_index: int
    minute_cells: Int64Array
    first_minute_index: int


@jit_kernel
def aggregate_readings(
    state: Int64Array,
    first_period_indices: Int64Array,
    registry_periods: Int64Array,
    readings: ReadingArrays,
    row_order: Int64Array,
    limits: PlausibilityLimits,
    totals: AggregateArrays,
    delta_buffer: Int64Array,
) -> None:
    """Apply `readings` to `state` in `row_order`, and add the plausible deltas to `totals`.

    `first_period_indices` has, per reading, its meter's first row in `registry_periods`. `delta_buffer` is
    working memory for five values.
    """
    for position, row in enumerate(row_order):
        # The state of all meters exceeds the CPU cache, and cache misses would dominate the run time.
        prefetch_row = row_order[min(position + _PREFETCH_DISTANCE, len(row_order) - 1)]
        for state_row in range(STATE_SHAPE[0]):
            prefetch_array(state[readings.slots[prefetch_row], state_row])
        for period_offset in range(2):
            prefetch_array(registry_periods[first_period_indices[prefetch_row] + period_offset])
        meter_state, first_period_index = state[readings.slots[row]], first_period_indices[row]
        # As in the batch run, the capacity at the later reading applies to a delta, also at midnight.
        max_power_w = _get_max_power_w(
            registry_periods,
            _find_period(registry_periods, first_period_index, readings.timestamps_us[0, row]),
        )
        # A meter's registers usually have deltas over the same interval, which are prorated together.
        interval, register_mask = _NO_INTERVAL, 0
        for register_index in range(5):
            value, commodity = readings.register_values[register_index, row], register_index // GAS_ROW
            timestamp_us = readings.timestamps_us[commodity, row]
            if value < 0 or timestamp_us <= meter_state[register_index, LAST_READ_AT]:
                continue
            serial_hash = readings.serial_hashes[commodity, row]
            if (
                serial_hash
                and serial_hash != meter_state[METER_ROW, SERIAL_HASH + commodity]
                and not _update_serial(meter_state, commodity, serial_hash, timestamp_us)
            ):
                continue
            max_rate_per_hour = limits.max_gas_dm3_per_hour if commodity else max_power_w
            min_interval_us = limits.gas_interval_us if commodity else limits.electricity_interval_us
            start_us, end_us, delta, sign = _update_register(
                meter_state[register_index], timestamp_us, value, max_rate_per_hour, min_interval_us, limits
            )
            if sign:
                if register_mask and (start_us, end_us, sign) != interval:
                    _add_deltas(
                        totals,
                        registry_periods,
                        first_period_index,
                        meter_state[METER_ROW],
                        interval,
                        delta_buffer,
                        register_mask,
                    )
                    register_mask = 0
                interval = (start_us, end_us, sign)
                register_mask |= 1 << register_index
                delta_buffer[register_index] = delta
        if register_mask:
            _add_deltas(
                totals,
                registry_periods,
                first_period_index,
                meter_state[METER_ROW],
                interval,
                delta_buffer,
                register_mask,
            )


@jit_kernel
def is_ordered_per_meter(slots: Int64Array, timestamps_us: Int64Array, latest_us_by_slot: Int64Array) -> bool:
    """Return whether each slot's `timestamps_us` never decrease. `latest_us_by_slot` must be zeroed."""
    for row, slot in enumerate(slots):
        if timestamps_us[row] < latest_us_by_slot[slot]:
            return False
        latest_us_by_slot[slot] = timestamps_us[row]
    return True


@jit_kernel
def _update_serial(meter_state: Int64Array, commodity: int, serial_hash: int, timestamp_us: int) -> bool:
    """Store `serial_hash` for `commodity`, and reset its registers if it replaces another serial.

    Return False, changing nothing, for a late reading from the replaced device.
    """
    register_indices = range(GAS_ROW, METER_ROW) if commodity else range(GAS_ROW)
    if meter_state[METER_ROW, SERIAL_HASH + commodity]:
        for register_index in register_indices:
            if timestamp_us <= meter_state[register_index, LAST_READ_AT]:
                return False
        for register_index in register_indices:
            _reset_baseline(meter_state[register_index], 0, 0)
            meter_state[register_index, PRE_DROP_VALUE] = 0
    meter_state[METER_ROW, SERIAL_HASH + commodity] = serial_hash
    return True


@jit_kernel
def _update_register(
    register: Int64Array,
    timestamp_us: int,
    value: int,
    max_rate_per_hour: float,
    min_interval_us: int,
    limits: PlausibilityLimits,
) -> tuple[int, int, int, int]:
    """Update `register` with a reading, and return (start_us, end_us, delta, sign).

    The sign is 1 to add the delta, -1 to retract an earlier delta, and 0 if there is none.
    """
    start_us, baseline, outlier = register[BASELINE_AT], register[BASELINE_VALUE], register[OUTLIER_VALUE]
    confirms_outlier = outlier and _is_plausible_delta(
        value - outlier, timestamp_us - register[LAST_READ_AT], max_rate_per_hour, min_interval_us
    )
    register[LAST_READ_AT] = timestamp_us
    if not start_us or timestamp_us - start_us > limits.max_gap_us:
        _reset_baseline(register, timestamp_us, value)
    elif confirms_outlier and not outlier < baseline <= value:
        # Two consecutive readings confirm a new level: a meter exchange, or a run of outliers.
        _reset_baseline(register, timestamp_us, value)
        register[PRE_DROP_VALUE] = (
            max(register[PRE_DROP_VALUE], baseline) if value < baseline else register[PRE_DROP_VALUE]
        )
    elif baseline < register[PRE_DROP_VALUE] <= value:
        # The value is back at its level before the drop: this delta ends a run of outliers.
        _reset_baseline(register, timestamp_us, value)
        register[PRE_DROP_VALUE] = 0
    elif _is_plausible_delta(value - baseline, timestamp_us - start_us, max_rate_per_hour, min_interval_us):
        power_mw = _smooth_power(register, value - baseline, timestamp_us - start_us, max_rate_per_hour)
        _reset_baseline(register, timestamp_us, value)
        register[PREVIOUS_AT], register[PREVIOUS_VALUE] = start_us, baseline
        register[POWER_MW] = power_mw + 0.5
        return start_us, timestamp_us, value - baseline, 1
    elif value and register[PREVIOUS_AT] and register[PREVIOUS_VALUE] <= value < baseline:
        # Either this reading or the previous one is an outlier, so discard both.
        _reset_baseline(register, register[PREVIOUS_AT], register[PREVIOUS_VALUE])
        return register[BASELINE_AT], start_us, baseline - register[BASELINE_VALUE], -1
    else:
        register[OUTLIER_VALUE] = value
    return 0, 0, 0, 0


@jit_kernel
def _smooth_power(register: Int64Array, delta: int, elapsed_us: int, max_power_w: float) -> float:
    """Return the moving average of the power of `register` after `delta`, in mW.

    A first delta initializes the average only if it is a valid estimate of power. Otherwise the average
    starts from zero, which spreads that delta over _POWER_SMOOTHING_US.
    """
    power_mw = delta * (1000.0 * _HOUR_US) / elapsed_us
    if not register[PREVIOUS_AT] and elapsed_us >= _MIN_POWER_INTERVAL_US and power_mw <= 1000 * max_power_w:
        return power_mw
    previous_mw = _clamp_power(float(register[POWER_MW]), max_power_w)
    weight = min(1.0, elapsed_us / _POWER_SMOOTHING_US)
    return _clamp_power(previous_mw + (power_mw - previous_mw) * weight, max_power_w)


@jit_kernel
def _clamp_power(power_mw: float, max_power_w: float) -> float:
    """Clamp `power_mw` to the range from 0 to `max_power_w`. A checkpoint may hold a value outside it."""
    return min(max(power_mw, 0.0), 1000 * max_power_w)


@jit_kernel
def _get_max_power_w(periods: Int64Array, period_index: int) -> float:
    return np.int64(periods[period_index, MAX_POWER_W]).view(np.float64)


@jit_kernel
def _reset_baseline(register: Int64Array, timestamp_us: int, value: int) -> None:
    register[BASELINE_AT], register[BASELINE_VALUE] = timestamp_us, value
    register[PREVIOUS_AT] = register[PREVIOUS_VALUE] = register[OUTLIER_VALUE] = register[POWER_MW] = 0


@jit_kernel
def _is_plausible_delta(delta: int, elapsed_us: int, max_rate_per_hour: float, min_interval_us: int) -> bool:
    """Return whether 0 <= `delta` <= `max_rate_per_hour` over max(`elapsed_us`, `min_interval_us`)."""
    return 0 <= float(delta) * _HOUR_US <= max_rate_per_hour * max(elapsed_us, min_interval_us)


@jit_kernel
def _add_deltas(
    totals: AggregateArrays,
    periods: Int64Array,
    period_index: int,
    meter_state: Int64Array,
    interval: SignedInterval,
    deltas: Int64Array,
    register_mask: int,
) -> None:
    """Add `deltas` over `interval` to `totals`. `register_mask` has a bit per valid entry of `deltas`."""
    _prorate_deltas(
        totals.quarter_hour_cells,
        totals.first_quarter_hour_index,
        QUARTER_HOUR_US,
        periods,
        period_index,
        interval,
        deltas,
        register_mask,
    )
    _prorate_deltas(
        totals.minute_cells,
        totals.first_minute_index,
        MINUTE_US,
        periods,
        period_index,
        interval,
        deltas,
        register_mask,
    )
    _count_meter(totals, periods, period_index, meter_state, interval[0], interval[1])


@jit_kernel
def _prorate_deltas(
    cells: Int64Array,
    first_bucket_index: int,
    bucket_us: int,
    periods: Int64Array,
    period_index: int,
    interval: SignedInterval,
    deltas: Int64Array,
    register_mask: int,
) -> None:
    """Prorate `deltas` over the buckets that `interval` overlaps, from `first_bucket_index` on."""
    start_us, end_us, sign = interval
    bucket_index = max(first_bucket_index, start_us // bucket_us)
    while bucket_index * bucket_us < end_us:
        period_index = _find_period(periods, period_index, bucket_index * bucket_us)
        cell = cells[bucket_index - first_bucket_index, periods[period_index, AREA_INDEX]]
        elapsed_us = bucket_index * bucket_us - start_us
        for register_index in range(5):
            if register_mask >> register_index & 1:
                preceding_delta = _interpolate_delta(deltas[register_index], elapsed_us, end_us - start_us)
                cell[register_index // 2] += sign * (
                    _interpolate_delta(deltas[register_index], elapsed_us + bucket_us, end_us - start_us)
                    - preceding_delta
                )
                cell[PRESENCE_MASK] |= 1 << register_index // 2
        bucket_index += 1


@jit_kernel
def _interpolate_delta(delta: int, elapsed_us: int, duration_us: int) -> int:
    """Return `delta` * `elapsed_us` // `duration_us`, with `elapsed_us` clamped to the duration.

    The result is exact even if the product exceeds 64 bits.
    """
    if elapsed_us <= 0 or elapsed_us >= duration_us:
        return 0 if elapsed_us <= 0 else delta
    estimate = int(delta * (elapsed_us / duration_us))
    # Both products wrap modulo 2^64, and their true difference is small.
    remainder = np.int64(
        np.uint64(delta) * np.uint64(elapsed_us) - np.uint64(estimate) * np.uint64(duration_us)
    )
    return estimate + int(remainder >= duration_us) - int(remainder < 0)


@jit_kernel
def _count_meter(
    totals: AggregateArrays,
    periods: Int64Array,
    period_index: int,
    meter_state: Int64Array,
    start_us: int,
    end_us: int,
) -> None:
    """Count a meter once per quarter hour from `start_us` to `end_us`, for any number of registers."""
    start_quarter, end_quarter = start_us // QUARTER_HOUR_US, -(-end_us // QUARTER_HOUR_US)
    for quarter in range(max(start_quarter, totals.first_quarter_hour_index), end_quarter):
        if not meter_state[COUNTED_START_QUARTER] <= quarter < meter_state[COUNTED_END_QUARTER]:
            period_index = _find_period(periods, period_index, quarter * QUARTER_HOUR_US)
            totals.quarter_hour_cells[
                quarter - totals.first_quarter_hour_index, periods[period_index, AREA_INDEX], METER_COUNT
            ] += 1
    meter_state[COUNTED_START_QUARTER] = min(
        start_quarter, meter_state[COUNTED_START_QUARTER] or start_quarter
    )
    meter_state[COUNTED_END_QUARTER] = max(end_quarter, meter_state[COUNTED_END_QUARTER])


@jit_kernel
def _find_period(periods: Int64Array, period_index: int, timestamp_us: int) -> int:
    """Return the index of the meter's period that contains `timestamp_us`, searching from `period_index`."""
    while periods[period_index, VALID_FROM_US] < periods[period_index + 1, VALID_FROM_US] <= timestamp_us:
        period_index += 1
    return period_index


@jit_kernel
def sum_power(
    state: Int64Array,
    first_period_indices: Int64Array,
    registry_periods: Int64Array,
    owner_partitions: Int64Array,
    since_us: int,
    power_cells: Int64Array,
) -> None:
    """Fill `power_cells`, by partition and area, with import mW, export mW, meter count and latest timestamp.

    Only readings from `since_us` on contribute to the first three. A meter adds at most its capacity.
    """
    for slot in range(len(owner_partitions)):
        meter_state, latest_us = state[slot], 0
        for register_index in range(5):
            latest_us = max(latest_us, meter_state[register_index, LAST_READ_AT])
        if not latest_us:
            continue
        period_index = _find_period(registry_periods, first_period_indices[slot], latest_us)
        cell = power_cells[owner_partitions[slot], registry_periods[period_index, AREA_INDEX]]
        for direction in range(2):
            power_mw = 0.0
            for register_index in range(2 * direction, 2 * direction + 2):
                if meter_state[register_index, BASELINE_AT] >= since_us:
                    power_mw += meter_state[register_index, POWER_MW]
            power_mw = _clamp_power(power_mw, _get_max_power_w(registry_periods, period_index))
            cell[direction] = min(cell[direction] + int(power_mw), _MAX_POWER_SUM_MW)
        cell[2] += latest_us >= since_us
        cell[3] = max(cell[3], latest_us)


@jit_kernel
def hash_strings(offsets: Int64Array, data: ByteArray, hashes: Int64Array) -> None:
    """Fill `hashes` with the hash of each string in the Arrow buffers `offsets` and `data`; 0 if it is empty.

    Checkpoints store these hashes, so the function must never change.
    """
    for row in range(len(hashes)):
        hashes[row] = 0
        for byte_index in range(offsets[row], offsets[row + 1]):
            hashes[row] = (hashes[row] ^ data[byte_index]) * 0x100000001B3 + 1

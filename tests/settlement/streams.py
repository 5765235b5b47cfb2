"""Seeded random meters with every type of data fault, whose events arrive over several batch runs."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

from stroomlijn.events.schemas import MAX_REGISTER_VALUE, REGISTER_FIELDS

# One day before each DST transition, so that even the shorter streams contain one.
_START_TIMESTAMPS = (datetime(2025, 3, 29, tzinfo=UTC), datetime(2025, 10, 25, tzinfo=UTC))
_INTERVALS_SECONDS = (40, 300, 900, 900, 900, 1000, 3600, 3600, 4 * 3600, 86_400, 3 * 86_400)
_MUNICIPALITY_CODES = ("GM0014", "GM0344", "GM0363")


@dataclass
class BatchInput:
    readings: list = field(default_factory=list)
    usage: list = field(default_factory=list)
    registrations: list = field(default_factory=list)


def generate_meter_events(seed, batch_run_count):
    """Return the events of meter `M<seed>`, as one `BatchInput` for each of `batch_run_count` runs."""
    rng = Random(seed)
    readings = _generate_valid_readings(rng)
    for _ in range(rng.choice((0, 0, 1, 1, 2, 3, 6))):
        rng.choice(_FAULT_INJECTORS)(rng, readings, rng.randrange(len(readings)))
    first_read_at = min(reading["read_at"] for reading in readings)
    last_read_at = max(reading["read_at"] for reading in readings)

    batch_inputs = [BatchInput() for _ in range(batch_run_count)]
    arrival_order = rng.choice(("chronological", "chronological", "chronological", "in blocks", "scattered"))
    split_indices = sorted(
        rng.randrange(len(readings))
        for _ in range(batch_run_count - 1 if arrival_order == "chronological" else 6)
    )
    block_run_indices = (
        list(range(batch_run_count))
        if arrival_order == "chronological"
        else rng.choices(range(batch_run_count), k=7)
    )
    reorder_probability = 1 if arrival_order == "scattered" else rng.choice((0, 0, 0.01))
    for index, reading in enumerate(readings):
        run_index = block_run_indices[sum(split_index <= index for split_index in split_indices)]
        batch_inputs[
            rng.randrange(batch_run_count) if rng.random() < reorder_probability else run_index
        ].readings.append(reading)
        if rng.random() < reorder_probability / 10:
            rng.choice(batch_inputs).readings.append(dict(reading))
    for _ in range(rng.choice((0, 0, 0, 1, 6))):
        rng.choice(batch_inputs).usage.extend(
            _generate_usage(rng, first_read_at + (last_read_at - first_read_at) * rng.uniform(-0.05, 1))
        )
    for _ in range(rng.choice((0, 1, 1, 3))):
        rng.choice(batch_inputs).registrations.append(
            {
                "valid_from": (
                    first_read_at + (last_read_at - first_read_at) * rng.choice((-9, rng.random()))
                ).date(),
                "municipality_code": rng.choice(_MUNICIPALITY_CODES),
                "capacity_kw": rng.choice((None, None, 1, 500)),
            }
        )
    for batch_input in batch_inputs:
        for event in batch_input.readings + batch_input.usage + batch_input.registrations:
            event["meter_id"] = f"M{seed}"
    return batch_inputs


def _generate_valid_readings(rng):
    interval = timedelta(seconds=rng.choice(_INTERVALS_SECONDS))
    jitter = rng.choice((0, 0, 0.3))
    read_at = rng.choice(_START_TIMESTAMPS) + rng.randrange(96) * timedelta(minutes=15)
    registers = rng.choice(
        (REGISTER_FIELDS, REGISTER_FIELDS, REGISTER_FIELDS[:4], REGISTER_FIELDS[:1], REGISTER_FIELDS[4:])
    )
    values = {register: rng.choice((0, 1000, 5_000_000, 10**14)) for register in registers}
    watts = {register: rng.choice((0, 400, 400, 3000, 3000, 3000, 90_000)) for register in registers}
    serials = rng.choice(({}, {}, {"serial": "A", "gas_serial": "G"}))
    is_gas_hourly = interval < timedelta(hours=1) and "gas_dm3" in registers and rng.random() < 0.5
    readings, gas_fields = [], {}
    for _ in range(rng.randint(2, 40 if interval > timedelta(days=1) else 150)):
        elapsed = interval * (1 + rng.uniform(-jitter, jitter))
        read_at += elapsed
        for register in registers:
            values[register] += int(watts[register] * rng.random() * elapsed.total_seconds() / 3600)
        if is_gas_hourly and (not gas_fields or read_at - gas_fields["gas_read_at"] >= timedelta(hours=1)):
            gas_fields = {"gas_read_at": read_at, "gas_dm3": values["gas_dm3"]}
        readings.append({"read_at": read_at, **values, **serials, **gas_fields})
    return readings


def _choose_registers(rng):
    return rng.choice((REGISTER_FIELDS, rng.sample(REGISTER_FIELDS, 2)))


def _transform_registers(readings, registers, transform):
    for reading in readings:
        reading |= {
            register: min(max(transform(reading[register]), 0), MAX_REGISTER_VALUE)
            for register in registers
            if reading.get(register) is not None
        }


def _choose_slice(rng, readings, index):
    """Return a random number of consecutive `readings`, starting at `index`."""
    return readings[index : index + rng.choice((1, 1, 1, 2, 3, 20, 60))]


def _inject_zeros(rng, readings, index):
    _transform_registers(_choose_slice(rng, readings, index), _choose_registers(rng), lambda _: 0)


def _inject_offset(rng, readings, index):
    offset = rng.choice((-1, 1)) * rng.choice((5, 300, 10_000, 800_000, 10**15))
    _transform_registers(
        _choose_slice(rng, readings, index), _choose_registers(rng), lambda value: value + offset
    )


def _inject_noise(rng, readings, index):
    amplitude = rng.choice((200, 10**15))
    _transform_registers(
        _choose_slice(rng, readings, index),
        REGISTER_FIELDS,
        lambda value: value + rng.randint(-amplitude, amplitude),
    )


def _inject_meter_exchange(rng, readings, index):
    last_reading, initial_value = dict(readings[index]), rng.choice((0, 0, 25_000_000))
    for register in REGISTER_FIELDS:
        _transform_registers(
            readings[index:],
            [register],
            lambda value, register=register: value - (last_reading.get(register) or 0) + initial_value,
        )
    for reading in readings[index:] if rng.random() < 0.5 else ():
        reading |= {"serial": f"B{index}", "gas_serial": f"H{index}"}
    if rng.random() < 0.3:
        readings.insert(index, last_reading)


def _inject_gap(rng, readings, index):
    duration = timedelta(hours=rng.choice((1, 5, 30, 200) if rng.random() < 0.995 else (401 * 24,)))
    for reading in readings[index:]:
        reading |= {key: reading[key] + duration for key in ("read_at", "gas_read_at") if key in reading}


def _inject_nulls(rng, readings, index):
    field_names = rng.choice((rng.sample(REGISTER_FIELDS, 2), ["serial", "gas_serial"]))
    for reading in _choose_slice(rng, readings, index):
        reading |= dict.fromkeys(field_names)


def _inject_conflicts(rng, readings, index):
    copies = [dict(reading) for reading in _choose_slice(rng, readings, index)]
    rng.choice((_inject_offset, _inject_zeros, _inject_nulls))(rng, copies, 0)
    readings.extend(copies)


def _freeze_gas_register(rng, readings, index):
    frozen_fields = {"gas_dm3": readings[index].get("gas_dm3"), "gas_read_at": readings[index]["read_at"]}
    for reading in readings[index:]:
        reading |= frozen_fields


_FAULT_INJECTORS = (
    _inject_zeros,
    _inject_offset,
    _inject_offset,
    _inject_noise,
    _inject_meter_exchange,
    _inject_gap,
    _inject_nulls,
    _inject_conflicts,
    _freeze_gas_register,
)


def _generate_usage(rng, timestamp):
    """Return one to five consecutive usage events that start in the hour of `timestamp`."""
    duration = timedelta(minutes=rng.choice((5, 15, 60, 70, 1440)))
    start = timestamp.replace(minute=rng.choice((0, 0, 7)), second=0, microsecond=0)
    registers = rng.sample(REGISTER_FIELDS, rng.randint(1, 5))
    edit_fields = rng.choice(({}, {}, {"edited_by": "analyst", "reason": "checked on site"}))
    return [
        {"starts_at": start + index * duration, "ends_at": start + (index + 1) * duration, **edit_fields}
        | {register: rng.randrange(2000) for register in registers}
        for index in range(rng.randint(1, 5))
    ]

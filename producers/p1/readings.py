"""Conversion of consecutive telegrams to readings."""

from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from producers.files.timestamp_parser import TIMESTAMP_DTYPE
from producers.p1.clock import MeterClock, SourceKind, Timing
from producers.p1.framing import TelegramFrame
from producers.p1.gas import GasSample, GasTracker
from producers.p1.losses import LossTracker
from producers.p1.tariffs import TariffMapper
from producers.p1.telegram import MbusReading, RegisterValue, Telegram, parse_telegram
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTER_FIELDS

READING_SCHEMA: dict[str, Any] = {
    "meter_id": pl.String,
    "read_at": TIMESTAMP_DTYPE,
    **dict.fromkeys(REGISTER_FIELDS, pl.Int64),
    "gas_read_at": TIMESTAMP_DTYPE,
    "serial": pl.String,
    "gas_serial": pl.String,
    "clock_fault": pl.Boolean,
}
# Values in the order of READING_SCHEMA.
type ReadingRow = tuple[Any, ...]
# The four electricity registers, in the order of REGISTER_FIELDS.
type _Registers = tuple[int | None, ...]

# The limit on meters that one input names after their serials.
MAX_METER_COUNT = 10_000
_NO_ELECTRICITY = (None,) * 4
_LIVE_ONLY_SUFFIX = "so its electricity can only be read live, with `meters p1`"


class ConversionResult(NamedTuple):
    # Each has at least one quantity.
    readings: list[ReadingRow]
    # The reasons for rejecting the telegram, or some of its registers.
    errors: list[str]
    # The reason for replacing a timestamp.
    note: str | None = None


def to_dataframe(readings: list[ReadingRow]) -> pl.DataFrame:
    return pl.DataFrame(list(zip(*readings, strict=True)) or None, READING_SCHEMA, orient="col")


class TelegramConverter:
    """Converts the telegrams of one port or log. The meter id is `meter_id`, or else each one's serial."""

    def __init__(self, meter_id: str | None, source_kind: SourceKind) -> None:
        self._meter_id, self._source_kind = meter_id, source_kind
        self._device_by_meter_id: dict[str, _DeviceState] = {}
        self._loss_tracker = LossTracker()

    @property
    def meter_ids(self) -> list[str]:
        return list(self._device_by_meter_id)

    def convert_frame(self, frame: TelegramFrame, received_at: datetime) -> ConversionResult:
        if frame.error:
            return self._reject_telegram(frame.error)
        telegram = parse_telegram(frame.text)
        meter_id = self._meter_id or telegram.serial
        if not meter_id or len(meter_id) > READINGS_TOPIC.fields[0].max_length:
            return self._reject_telegram("the telegram has no serial to name the meter after: give --meter")
        device = self._device_by_meter_id.get(meter_id)
        if not device and len(self._device_by_meter_id) >= MAX_METER_COUNT:
            return self._reject_telegram(f"the input has more than {MAX_METER_COUNT:,} serials: split it")
        if not device or (telegram.serial and device.serial and telegram.serial != device.serial):
            device = _DeviceState(meter_id, self._source_kind, self._loss_tracker)
            self._device_by_meter_id[meter_id] = device
        result = device.convert_telegram(telegram, received_at)
        self._loss_tracker.record_telegram(result.readings[-1][1] if result.readings else None)
        return result

    def flush_readings(self) -> list[ReadingRow]:
        """Return the readings that are still deferred at the end of input."""
        return [
            reading for device in self._device_by_meter_id.values() for reading in device.flush_readings()
        ]

    def describe_losses(self) -> list[str]:
        """Return a description of the energy that the readings do not cover, at the end of input."""
        return self._loss_tracker.describe_losses()

    def _reject_telegram(self, reason: str) -> ConversionResult:
        self._loss_tracker.record_telegram(None, is_damaged=True)
        return ConversionResult([], [reason])


class _DeviceState:
    """Converts the telegrams of one physical meter."""

    def __init__(self, meter_id: str, source_kind: SourceKind, loss_tracker: LossTracker) -> None:
        self._meter_id, self._source_kind, self._loss_tracker = meter_id, source_kind, loss_tracker
        self._clock, self._gas_tracker = MeterClock(source_kind), GasTracker(self._record_gas_volume)
        self._import_mapper, self._export_mapper = TariffMapper(), TariffMapper()
        self.serial: str | None = None
        # The last telegram's values, the registers that they map to, and the errors in them.
        self._values: tuple[RegisterValue, ...] = ()
        self._registers: _Registers = _NO_ELECTRICITY
        self._register_errors: list[str] = []
        # The registers and time of receipt of the last telegram that had a new, usable timestamp.
        self._last_dated: tuple[_Registers, datetime] | None = None
        self._last_loaded_registers: _Registers = _NO_ELECTRICITY
        self._last_loaded_sample: GasSample | None = None

    def convert_telegram(self, telegram: Telegram, received_at: datetime) -> ConversionResult:
        self.serial = self.serial or telegram.serial
        if telegram.register_values != self._values:
            self._map_registers(telegram.register_values)
        is_timestamped = telegram.raw_timestamp is not None
        timing = self._clock.resolve_timing(
            telegram.raw_timestamp, self._import_mapper.total_wh + self._export_mapper.total_wh, received_at
        )
        samples: list[GasSample] = []
        errors = [*self._register_errors]
        if telegram.mbus_readings:
            samples, gas_error = self._gas_tracker.select_samples(
                telegram.mbus_readings,
                timing.read_at if is_timestamped or self._source_kind is SourceKind.LIVE else None,
                received_at,
                has_clock_fault=timing.has_clock_fault,
                has_meter_clock=is_timestamped and not timing.has_clock_fault,
            )
            self._record_loaded_gas(samples)
            if gas_error:
                errors.append(gas_error)
        if not timing.read_at and self._values:
            cause = "the meter's clock is wrong" if is_timestamped else "a telegram before DSMR 4 has no time"
            errors.append(f"{cause}, {_LIVE_ONLY_SUFFIX}")
        if is_timestamped or timing.read_at:
            self._record_electricity(timing)
        is_gas_redated = bool(samples) and samples[-1].is_redated
        # Before DSMR 4, the gas timestamp is the only sign of the meter's clock.
        has_clock_fault = timing.has_clock_fault or (is_gas_redated and not is_timestamped)
        readings = self._build_readings(timing, samples, has_clock_fault, received_at)
        if not readings:
            return ConversionResult([], errors or ["the telegram has no usable registers"])
        if has_clock_fault and timing.read_at:
            return ConversionResult(
                readings, errors, "the meter's clock is wrong: the time of receipt is used"
            )
        if is_gas_redated:
            return ConversionResult(
                readings, errors, "the gas timestamp is wrong: the telegram's time is used"
            )
        return ConversionResult(readings, errors)

    def flush_readings(self) -> list[ReadingRow]:
        return list(map(self._build_gas_reading, self._gas_tracker.flush_samples()))

    def _map_registers(self, values: tuple[RegisterValue, ...]) -> None:
        import_wh_by_tariff: dict[int, int] = {}
        export_wh_by_tariff: dict[int, int] = {}
        self._register_errors, resolution_wh = [], 1
        for obis_code, is_export, tariff, energy_wh, line_resolution_wh in values:
            self._loss_tracker.record_line(obis_code, energy_wh is not None)
            if energy_wh is None:
                self._register_errors.append(f"register {obis_code} has no readable value in Wh, kWh or MWh")
            else:
                (export_wh_by_tariff if is_export else import_wh_by_tariff)[tariff] = energy_wh
                resolution_wh = max(resolution_wh, line_resolution_wh)
        self._values = values
        self._registers = (
            *self._import_mapper.map_registers(import_wh_by_tariff, resolution_wh),
            *self._export_mapper.map_registers(export_wh_by_tariff, resolution_wh),
        )

    def _build_readings(
        self, timing: Timing, samples: list[GasSample], has_clock_fault: bool, received_at: datetime
    ) -> list[ReadingRow]:
        if not timing.read_at:
            return list(map(self._build_gas_reading, samples))
        readings = [self._build_gas_reading(sample) for sample in samples[:-1]]
        registers = self._registers
        if timing.has_clock_fault:
            # The clock may have frozen at its last usable timestamp, so the use since then starts here.
            if self._last_dated and self._last_dated[0] != _NO_ELECTRICITY:
                readings.append(self._build_reading(self._last_dated[1], self._last_dated[0], None, True))
            self._last_dated = None
        elif timing.is_repeated and self._last_dated:
            # Two values for one timestamp would conflict. The next reading covers the difference.
            registers = self._last_dated[0]
        else:
            self._last_dated = registers, received_at
        if samples or registers != _NO_ELECTRICITY:
            sample = samples[-1] if samples else None
            readings.append(self._build_reading(timing.read_at, registers, sample, has_clock_fault))
        return readings

    def _build_reading(
        self, read_at: datetime, registers: _Registers, sample: GasSample | None, has_clock_fault: bool
    ) -> ReadingRow:
        _, gas_serial, gas_dm3, gas_read_at, _ = sample or (None,) * 5
        serial = None if registers is _NO_ELECTRICITY else self.serial
        return (
            self._meter_id,
            read_at,
            *registers,
            gas_dm3,
            gas_read_at,
            serial,
            gas_serial,
            has_clock_fault or None,
        )

    def _build_gas_reading(self, sample: GasSample) -> ReadingRow:
        return self._build_reading(sample.read_at, _NO_ELECTRICITY, sample, False)

    def _record_electricity(self, timing: Timing) -> None:
        is_dated = timing.read_at is not None and not timing.is_repeated
        if is_dated and self._last_loaded_registers is self._registers:
            return
        self._last_loaded_registers = self._registers if is_dated else _NO_ELECTRICITY
        for quantity, mapper, registers in (
            ("import", self._import_mapper, self._registers[:2]),
            ("export", self._export_mapper, self._registers[2:]),
        ):
            self._loss_tracker.record_value(
                (quantity, self._meter_id, self.serial),
                mapper.total_wh,
                is_dated and registers != (None, None),
            )

    def _record_gas_volume(self, reading: MbusReading) -> None:
        self._loss_tracker.record_line(f"gas channel {reading.channel}", reading.volume_dm3 is not None)
        if reading.volume_dm3 is not None:
            key = ("gas", self._meter_id, reading.channel, reading.serial)
            self._loss_tracker.record_value(key, reading.volume_dm3, is_loaded=False)

    def _record_loaded_gas(self, samples: list[GasSample]) -> None:
        for sample in samples:
            if sample is not self._last_loaded_sample:
                key = ("gas", self._meter_id, sample.channel, sample.serial)
                self._loss_tracker.record_value(key, sample.volume_dm3, is_loaded=True)
                self._last_loaded_sample = sample

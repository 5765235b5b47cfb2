"""Selection of the gas meter among a telegram's M-Bus devices, and of the time of its readings."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from producers.p1.clock import CLOCK_TOLERANCE, parse_valid_timestamp
from producers.p1.telegram import MbusReading

_GAS_DEVICE_TYPE = 3
# A gas meter that has not reported or increased for this long may have been disconnected or replaced.
_INACTIVITY_TIMEOUT = timedelta(days=1)
# The longest interval at which a gas meter reports.
_REPORT_INTERVAL = timedelta(hours=1)


class GasSample(NamedTuple):
    channel: str
    serial: str | None
    volume_dm3: int
    read_at: datetime
    # True if `read_at` is the telegram's time, because the reading's own timestamp is wrong.
    is_redated: bool = False


class _ChannelState(NamedTuple):
    reading: MbusReading
    sample: GasSample
    # The time of the first telegram with `reading`.
    first_seen_at: datetime | None
    # An old first reading is deferred until the next shows whether its clock is wrong or it was offline.
    is_deferred: bool = False


class GasTracker:
    """Follows the gas meter of one device. `on_volume` receives each new gas reading, usable or not."""

    def __init__(self, on_volume: Callable[[MbusReading], None]) -> None:
        self._on_volume = on_volume
        self._device_type_by_channel: dict[str, int] = {}
        self._state_by_channel: dict[str, _ChannelState] = {}
        self._last_sample_by_channel: dict[str, GasSample] = {}
        # The selected one of several channels, and the time of its last increase.
        self._active_channel: tuple[str, datetime] | None = None

    def select_samples(
        self,
        mbus_readings: tuple[MbusReading, ...],
        telegram_at: datetime | None,
        received_at: datetime,
        *,
        has_clock_fault: bool,
        has_meter_clock: bool,
    ) -> tuple[list[GasSample], str | None]:
        """Return the samples to load, oldest first, and the reason for rejecting a gas reading.

        `telegram_at` is the telegram's time, if it is known. It comes from the meter's working clock if
        `has_meter_clock`, and replaces a wrong one if `has_clock_fault`.
        """
        samples, released_samples, error = [], [], None
        for reading in mbus_readings:
            if not self._is_gas(reading):
                continue
            previous = self._state_by_channel.get(reading.channel)
            if previous and previous.reading == reading and not _is_refresh_due(previous, telegram_at):
                samples += [] if previous.is_deferred else [previous.sample]
                continue
            self._on_volume(reading)
            stamped_at = parse_valid_timestamp(reading.raw_timestamp, received_at)
            if reading.volume_dm3 is None:
                error = "the gas reading has no readable value in m3"
                continue
            # A placeholder for a meter that has not reported yet has no valid time, and volume zero.
            if not (stamped_at or reading.volume_dm3):
                continue
            read_at = stamped_at or telegram_at
            if not read_at or (not telegram_at and previous and _is_conflicting(reading, read_at, previous)):
                error = "the gas reading has no valid time"
                continue
            sample = GasSample(reading.channel, reading.serial, reading.volume_dm3, read_at)
            is_deferred = False
            if telegram_at and (
                has_clock_fault
                or not stamped_at
                or _is_timestamp_wrong(reading, read_at, telegram_at, previous)
            ):
                is_deferred = has_meter_clock and not previous and read_at < telegram_at
                if not is_deferred:
                    sample = sample._replace(read_at=telegram_at, is_redated=True)
            self._state_by_channel[reading.channel] = _ChannelState(reading, sample, telegram_at, is_deferred)
            samples += [] if is_deferred else [sample]
            if previous and previous.is_deferred:
                released_samples.append(_release_sample(previous, sample.is_redated))
        if len(samples) > 1 or self._last_sample_by_channel:
            self._last_sample_by_channel |= {sample.channel: sample for sample in released_samples}
            return self._select_active_channel(samples), error
        return released_samples + samples, error

    def flush_samples(self) -> list[GasSample]:
        """Return the deferred sample at the end of input, if the device has no other gas meter."""
        states = list(self._state_by_channel.values())
        return [states[0].sample] if len(states) == 1 and states[0].is_deferred else []

    def _is_gas(self, reading: MbusReading) -> bool:
        """Return whether the channel has the gas device type or, if it never had a type, the unit m3."""
        if reading.device_type is not None:
            self._device_type_by_channel[reading.channel] = reading.device_type
        device_type = self._device_type_by_channel.get(reading.channel)
        return reading.unit == "m3" if device_type is None else device_type == _GAS_DEVICE_TYPE

    def _select_active_channel(self, samples: list[GasSample]) -> list[GasSample]:
        """Return the `samples` of the active gas channel; a replaced gas meter may remain on the bus.

        The active channel is the one whose volume increases. On a switch, the new channel's last sample
        before the increase is included.
        """
        previous_samples = self._last_sample_by_channel
        self._last_sample_by_channel = previous_samples | {sample.channel: sample for sample in samples}
        increased_samples = [
            sample
            for sample in samples
            if sample.volume_dm3 > previous_samples.get(sample.channel, sample).volume_dm3
        ]
        for sample in increased_samples:
            if self._active_channel and self._active_channel[0] == sample.channel:
                self._active_channel = sample.channel, sample.read_at
        for sample in increased_samples:
            if not self._active_channel or sample.read_at - self._active_channel[1] > _INACTIVITY_TIMEOUT:
                self._active_channel = sample.channel, sample.read_at
                return [previous_samples[sample.channel], sample]
        if self._active_channel:
            return [sample for sample in samples if sample.channel == self._active_channel[0]]
        latest_read_at = max(sample.read_at for sample in self._last_sample_by_channel.values())
        recent_samples = [
            sample
            for sample in self._last_sample_by_channel.values()
            if latest_read_at - sample.read_at <= _INACTIVITY_TIMEOUT
        ]
        return [sample for sample in samples if recent_samples == [sample]]


def _is_refresh_due(state: _ChannelState, telegram_at: datetime | None) -> bool:
    """Return whether an unchanged reading with a wrong timestamp counts as a new one at `telegram_at`."""
    return bool(
        state.sample.is_redated
        and telegram_at
        and abs(telegram_at - state.sample.read_at) >= _REPORT_INTERVAL
    )


def _is_conflicting(reading: MbusReading, stamped_at: datetime, previous: _ChannelState) -> bool:
    """Return whether `reading` gives another volume for the time of the `previous` one."""
    return previous.sample.read_at == stamped_at and previous.sample.volume_dm3 != reading.volume_dm3


def _is_timestamp_wrong(
    reading: MbusReading, stamped_at: datetime, telegram_at: datetime, previous: _ChannelState | None
) -> bool:
    """Return whether `stamped_at`, the time of a new `reading`, is frozen, ahead or too old."""
    earliest_at = telegram_at - _INACTIVITY_TIMEOUT
    if previous:
        is_frozen = previous.sample.is_redated and previous.reading.raw_timestamp == reading.raw_timestamp
        if is_frozen or _is_conflicting(reading, stamped_at, previous):
            return True
        # In a log with long gaps, the meter can have reported at any time since its previous reading.
        earliest_at = min(earliest_at, (previous.first_seen_at or telegram_at) - CLOCK_TOLERANCE)
    return not earliest_at <= stamped_at <= telegram_at + CLOCK_TOLERANCE


def _release_sample(state: _ChannelState, is_clock_wrong: bool) -> GasSample:
    if is_clock_wrong and state.first_seen_at:
        return state.sample._replace(read_at=state.first_seen_at, is_redated=True)
    return state.sample

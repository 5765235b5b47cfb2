"""The choice between a telegram's own timestamp and its time of receipt."""

from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from producers.p1.telegram import parse_dsmr_timestamp
from stroomlijn.events.schemas import MAX_CLOCK_SKEW, MIN_TIMESTAMP

# The error of a working clock: drift, plus an hour for a wrong DST flag or a neighbouring time zone.
CLOCK_TOLERANCE = timedelta(hours=2)
# A narrower limit for a live clock that was behind, so that one near the tolerance does not alternate.
_MAX_LAG_AFTER_FAULT = timedelta(minutes=15)
# A clock is frozen if its timestamp does not change for this long, or for more energy than 55 kW gives in
# the second that a meter may repeat when its clock is set.
_FROZEN_CLOCK_TIMEOUT, _FROZEN_CLOCK_ENERGY_WH = timedelta(minutes=1), 20


class SourceKind(Enum):
    # A saved log, which has no times of receipt.
    FILE = auto()
    # Input that may be a saved log: the time of receipt only replaces a clock that was current.
    PIPE = auto()
    # Telegrams are read as the meter sends them.
    LIVE = auto()


class Timing(NamedTuple):
    # None if the telegram cannot be dated.
    read_at: datetime | None
    has_clock_fault: bool = False
    # True if a current source repeats its timestamp, and it is not yet known whether its clock is frozen.
    is_repeated: bool = False


def parse_valid_timestamp(raw_timestamp: str, received_at: datetime) -> datetime | None:
    """Return `raw_timestamp` in UTC, or None if an event received at `received_at` cannot have it."""
    read_at = parse_dsmr_timestamp(raw_timestamp, received_at)
    return read_at if read_at and MIN_TIMESTAMP <= read_at <= received_at + MAX_CLOCK_SKEW else None


class MeterClock:
    """Dates the consecutive telegrams of one device."""

    def __init__(self, source_kind: SourceKind) -> None:
        self._source_kind = source_kind
        self._is_current = source_kind is SourceKind.LIVE
        self._max_lag = CLOCK_TOLERANCE
        # The last timestamp, with the time of receipt and the energy at its first occurrence.
        self._last_change: tuple[str, datetime, int] | None = None

    def resolve_timing(self, raw_timestamp: str | None, energy_wh: int, received_at: datetime) -> Timing:
        """Return the timing of the next telegram, whose registers sum to `energy_wh`."""
        if raw_timestamp is None:
            return Timing(None if self._source_kind is SourceKind.FILE else received_at)
        read_at, is_repeated = parse_valid_timestamp(raw_timestamp, received_at), False
        if not self._last_change or self._last_change[0] != raw_timestamp:
            self._last_change = raw_timestamp, received_at, energy_wh
        elif received_at - self._last_change[1] > _FROZEN_CLOCK_TIMEOUT:
            read_at, self._is_current = None, True
        elif abs(energy_wh - self._last_change[2]) >= _FROZEN_CLOCK_ENERGY_WH:
            read_at = None
        else:
            is_repeated = True

        if read_at and self._source_kind is SourceKind.PIPE:
            self._is_current = received_at - read_at <= CLOCK_TOLERANCE
        elif read_at and self._source_kind is SourceKind.LIVE and received_at - read_at > self._max_lag:
            read_at, self._max_lag = None, _MAX_LAG_AFTER_FAULT
        if read_at:
            return Timing(read_at, False, is_repeated and self._is_current)
        return Timing(received_at if self._is_current else None, True)

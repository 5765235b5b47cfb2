"""Accounting of the energy in a log that no loaded reading covers."""

from collections import Counter
from datetime import datetime, timedelta

# Bounds the memory for a log in which the serials keep changing.
_MAX_TRACKED_REGISTERS = 10_000
# One damaged telegram at either end is normal for a capture, and so are a few within this time.
_MAX_DAMAGED_DURATION = timedelta(minutes=1)
_MIN_TELEGRAM_INTERVAL, _DEFAULT_TELEGRAM_INTERVAL = timedelta(seconds=1), timedelta(seconds=10)
_UNIT_BY_QUANTITY = {"import": "Wh", "export": "Wh", "gas": "dm3"}

# The quantity, followed by whatever identifies the physical register.
type RegisterKey = tuple[str, *tuple[str | None, ...]]
type _ValueRange = tuple[int, int]


class LossTracker:
    """Registers are cumulative, so only values outside the range of the loaded ones lose energy."""

    def __init__(self) -> None:
        self._seen_ranges: dict[RegisterKey, _ValueRange] = {}
        self._loaded_ranges: dict[RegisterKey, _ValueRange] = {}
        self._loss_by_quantity = Counter[str]()
        self._unreadable_names: set[str] = set()
        self._readable_names: set[str] = set()
        self._leading_damaged_count = self._trailing_damaged_count = 0
        self._telegram_count = 0
        # The number and time of the first and the last loaded telegram.
        self._first_loaded: tuple[int, datetime] | None = None
        self._last_loaded: tuple[int, datetime] | None = None

    def record_value(self, key: RegisterKey, value: int, is_loaded: bool) -> None:
        # Zero is a placeholder or a glitch, and not the start of a range.
        if not value:
            return
        ranges = self._loaded_ranges if is_loaded else self._seen_ranges
        if key not in ranges and len(ranges) >= _MAX_TRACKED_REGISTERS:
            self._close_ranges()
        low, high = ranges.get(key, (value, value))
        ranges[key] = min(low, value), max(high, value)

    def record_line(self, register_name: str, is_readable: bool) -> None:
        (self._readable_names if is_readable else self._unreadable_names).add(register_name)

    def record_telegram(self, loaded_at: datetime | None, is_damaged: bool = False) -> None:
        """Record the next telegram. `loaded_at` is the time of its reading, if it gave one."""
        self._telegram_count += 1
        self._trailing_damaged_count += is_damaged
        if loaded_at:
            self._last_loaded = self._telegram_count, loaded_at
            if not self._first_loaded:
                self._first_loaded = self._last_loaded
                self._leading_damaged_count = self._trailing_damaged_count
            self._trailing_damaged_count = 0

    def describe_losses(self) -> list[str]:
        """Return a description of each loss at the end of input; none if no telegram was loaded at all."""
        if not (self._first_loaded and self._last_loaded):
            return []
        self._close_ranges()
        descriptions = [
            f"{loss:,} {_UNIT_BY_QUANTITY[quantity]} of {quantity} is only in readings that are set aside"
            for quantity, loss in self._loss_by_quantity.items()
            if loss
        ]
        descriptions += [
            f"{name} has no readable value in any telegram"
            for name in sorted(self._unreadable_names - self._readable_names)
        ]
        interval = _DEFAULT_TELEGRAM_INTERVAL
        if interval_count := self._last_loaded[0] - self._first_loaded[0]:
            duration = abs(self._last_loaded[1] - self._first_loaded[1])
            interval = max(duration / interval_count, _MIN_TELEGRAM_INTERVAL)
        return descriptions + [
            f"the {position} {count:,} telegrams are set aside, so the use in their period is not counted"
            for position, count in (
                ("first", self._leading_damaged_count),
                ("last", self._trailing_damaged_count),
            )
            if count > max(_MAX_DAMAGED_DURATION / interval, 1)
        ]

    def _close_ranges(self) -> None:
        for key, (low, high) in self._seen_ranges.items():
            loaded_low, loaded_high = self._loaded_ranges.get(key, (low, low))
            self._loss_by_quantity[key[0]] += max(loaded_low - low, 0) + max(high - loaded_high, 0)
        self._seen_ranges.clear()
        self._loaded_ranges.clear()

"""The cumulative number of scheduled readings as a function of time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

type SecondsArray = NDArray[np.float64]

_STEP_SECONDS = 0.05


@dataclass(frozen=True)
class RateSchedule:
    """A rate in readings per second, over time in seconds from the start.

    The field names are keys of the `--json` output.
    """

    rate: float
    seconds: float
    # The final rate of a linear ramp.
    ramp_to: float | None = None
    # For the last `burst_seconds` of every `burst_every`, the rate is multiplied by this factor.
    burst: float = 1
    burst_every: float = 10
    burst_seconds: float = 1

    @property
    def reading_count(self) -> int:
        return round(self._cumulative_curve[1][-1])

    @property
    def peak_rate(self) -> float:
        return max(self.rate, self.ramp_to or 0) * self.burst

    def count_scheduled_readings(self, elapsed_seconds: Any) -> Any:
        return np.interp(elapsed_seconds, *self._cumulative_curve)

    def compute_elapsed_seconds(self, reading_counts: Any) -> SecondsArray:
        """Return the times at which the cumulative number of scheduled readings reaches `reading_counts`."""
        times, counts = self._cumulative_curve
        return np.interp(reading_counts, counts, times)

    @cached_property
    def _cumulative_curve(self) -> tuple[SecondsArray, SecondsArray]:
        times = np.linspace(0, self.seconds, max(1, round(self.seconds / _STEP_SECONDS)) + 1)
        midpoints = (times[1:] + times[:-1]) / 2
        rates = np.interp(midpoints, [0, self.seconds], [self.rate, self.ramp_to or self.rate])
        rates[midpoints % self.burst_every >= self.burst_every - self.burst_seconds] *= self.burst
        return times, np.concatenate([[0], np.cumsum(rates * np.diff(times))])

"""Publishing of a fleet's historical and live readings."""

import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from threading import Event

import polars as pl

from producers.simulator.fault_injection import FaultInjector
from producers.simulator.fleet import Fleet
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC


class SimulationRunner:
    """Publishes the readings of `fleet`. `stop_event` ends the run at a timestamp complete for all meters."""

    def __init__(
        self,
        fleet: Fleet,
        publisher: Publisher,
        events_per_message: int,
        should_inject_faults: bool,
        stop_event: Event,
    ) -> None:
        self._fleet = fleet
        self._publisher = publisher
        self._events_per_message = events_per_message
        self._fault_injector = FaultInjector(fleet) if should_inject_faults else None
        self._stop_event = stop_event
        self._first_timestamp = self._last_timestamp = 0
        self.published_count = 0

    def publish_history(self, timestamps: range, on_progress: Callable[[int], None] = lambda _: None) -> None:
        """Publish the readings at `timestamps` (Unix seconds). `on_progress` receives each chunk's length."""
        chunk_length = max(1, 1_000_000 // len(self._fleet))
        for offset in range(0, len(timestamps), chunk_length):
            if self._stop_event.is_set():
                return
            chunk = timestamps[offset : offset + chunk_length]
            self._first_timestamp, self._last_timestamp = self._first_timestamp or chunk[0], chunk[-1]
            if self._fault_injector:
                self._publish_frames(
                    self._fault_injector.generate_readings(chunk, exempt_timestamps=[self._first_timestamp])
                )
            else:
                self._publish_frames(
                    self._fleet.compute_reading_grid(*block) for block in self._fleet.split_into_blocks(chunk)
                )
            on_progress(len(chunk))

    def publish_live(self, interval_seconds: int, duration_seconds: float | None) -> None:
        """Publish readings in real time every `interval_seconds`, for `duration_seconds` or until stopped.

        Continue from the last published timestamp, or else from the current time. No timestamp is skipped.
        """
        deadline = time.time() + duration_seconds if duration_seconds else float("inf")
        next_timestamp = (
            (self._last_timestamp or int(time.time()) - interval_seconds) // interval_seconds + 1
        ) * interval_seconds
        while next_timestamp <= deadline and not self._stop_event.wait(max(0, next_timestamp - time.time())):
            timestamps = range(
                next_timestamp, max(next_timestamp, int(min(time.time(), deadline))) + 1, interval_seconds
            )
            self.publish_history(timestamps)
            next_timestamp = timestamps[-1] + interval_seconds

    def publish_final_readings(self) -> None:
        """Publish a valid last reading for every meter, and the readings that fault injection delayed."""
        if self._fault_injector and self._last_timestamp:
            self._publish_frames(
                self._fault_injector.generate_readings(
                    range(self._last_timestamp, self._last_timestamp + 1),
                    exempt_timestamps=[self._last_timestamp],
                )
            )
            self._publish_frames(self._fault_injector.release_delayed_readings())

    @property
    def published_range(self) -> tuple[datetime, datetime] | None:
        """The first and last published timestamps, or None if nothing was published."""
        if not self._last_timestamp:
            return None
        return datetime.fromtimestamp(self._first_timestamp, UTC), datetime.fromtimestamp(
            self._last_timestamp, UTC
        )

    def _publish_frames(self, frames: Iterable[pl.DataFrame]) -> None:
        for frame in frames:
            self._publisher.publish_events(READINGS_TOPIC, frame, self._events_per_message)
            self.published_count += len(frame)

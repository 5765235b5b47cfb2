"""A buffer of readings for Kafka that retains them during a broker outage."""

from collections.abc import Callable
from threading import Condition, Event, Thread

from producers.p1.readings import ReadingRow, to_dataframe
from stroomlijn.core.config import Settings
from stroomlijn.events.kafka_admin import KafkaUnavailableError
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC

# More than a day at one telegram a second, in about 40 MB.
MAX_BUFFERED_READINGS = 100_000
_READINGS_PER_PUBLISH = 10_000
_PUBLISH_TIMEOUT_SECONDS = 10


def downsample_readings(readings: list[ReadingRow]) -> list[ReadingRow]:
    """Return every second reading of each meter in `readings`, and its last.

    Registers are cumulative, so this reduces resolution and loses no usage.
    """
    last_index_by_meter = {reading[0]: index for index, reading in enumerate(readings)}
    retained, meters_to_skip = [], set[str]()
    for index, reading in enumerate(readings):
        if reading[0] not in meters_to_skip or last_index_by_meter[reading[0]] == index:
            retained.append(reading)
        meters_to_skip ^= {reading[0]}
    return retained


class Outbox:
    """Publishes readings from a background thread, and retains each until Kafka acknowledges it."""

    def __init__(self, settings: Settings, log: Callable[[str], None]) -> None:
        self._settings, self._log = settings, log
        self._pending: list[ReadingRow] = []
        self._in_flight: list[ReadingRow] = []
        self._state_changed = Condition()
        self._stop_event = Event()
        self._is_kafka_unavailable = False
        self._error: Exception | None = None
        # The readings that Kafka acknowledged, and those that downsampling removed.
        self.published_count = self.dropped_count = 0
        self._thread = Thread(target=self._run_publish_loop, daemon=True)
        self._thread.start()

    def put_readings(self, readings: list[ReadingRow]) -> None:
        """Queue `readings`. Raise the error that stopped the publishing thread, if any.

        A full buffer blocks the caller while Kafka is available, and is downsampled while it is not.
        """
        with self._state_changed:
            # Backpressure: a replayed log can be read faster than a healthy broker accepts it.
            self._state_changed.wait_for(
                lambda: (
                    len(self._pending) < MAX_BUFFERED_READINGS or self._is_kafka_unavailable or self._error
                )
            )
            if len(self._pending) >= MAX_BUFFERED_READINGS:
                retained = downsample_readings(self._pending)
                self.dropped_count += len(self._pending) - len(retained)
                self._pending = retained
            self._pending += readings
            self._state_changed.notify_all()
        if self._error:
            raise self._error

    def wait_until_drained(self, timeout_seconds: float) -> bool:
        """Return whether all readings are acknowledged, or publishing fails, within `timeout_seconds`."""
        with self._state_changed:
            return bool(
                self._state_changed.wait_for(
                    lambda: not self._in_flight + self._pending or self._error, timeout_seconds
                )
            )

    def stop_publishing(self) -> list[ReadingRow]:
        """Stop the publishing thread and return the readings that Kafka has not acknowledged."""
        self._stop_event.set()
        with self._state_changed:
            self._state_changed.notify_all()
        self._thread.join()
        return self._in_flight + self._pending

    def _run_publish_loop(self) -> None:
        while not self._stop_event.is_set():
            try:
                self._publish_until_stopped(Publisher(self._settings, _PUBLISH_TIMEOUT_SECONDS))
            except Exception as error:
                with self._state_changed:
                    if not isinstance(error, KafkaUnavailableError):
                        self._error = error
                        self._stop_event.set()
                    elif not self._is_kafka_unavailable:
                        self._log(f"{error} Readings are buffered until Kafka is available.")
                    self._is_kafka_unavailable = True
                    self._state_changed.notify_all()
                self._stop_event.wait(1)

    def _publish_until_stopped(self, publisher: Publisher) -> None:
        while True:
            with self._state_changed:
                self._state_changed.wait_for(
                    lambda: self._in_flight or self._pending or self._stop_event.is_set()
                )
                if self._stop_event.is_set():
                    return
                if not self._in_flight:
                    self._in_flight = self._pending[:_READINGS_PER_PUBLISH]
                    self._pending = self._pending[_READINGS_PER_PUBLISH:]
            publisher.publish_events(READINGS_TOPIC, to_dataframe(self._in_flight))
            publisher.flush_messages()
            with self._state_changed:
                if self._is_kafka_unavailable:
                    self._log("Kafka is available again.")
                self.published_count += len(self._in_flight)
                self._in_flight, self._is_kafka_unavailable = [], False
                self._state_changed.notify_all()

"""The service that publishes the readings of the demo's simulated fleet."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.stack.service import Service
from warehouse.db.connection import fetch_value, open_transaction

if TYPE_CHECKING:
    from producers.simulator import Fleet

METER_COUNT, _SEED = 1000, 1
# The dashboard compares today with the whole of the same weekday in the previous week.
_HISTORY_DURATION = timedelta(days=8)
_RECENT_HISTORY_DURATION = timedelta(minutes=75)
_FAST_INTERVAL_SECONDS, _FAST_PHASE_DURATION = 5, timedelta(hours=4)
# The reading interval after the fast phase, so that an unattended demo does not fill the disk.
_SLOW_INTERVAL_SECONDS = 60


class SimulatedFleet(Service):
    name = "fleet"

    def get_ports(self, process_name: str) -> list[int]:
        return []

    def run_process(self, process_name: str) -> None:
        """Publish until stopped. A service cannot prompt, so it raises if all meters are real."""
        from stroomlijn.fleet_composition import fetch_fleet_composition

        composition = fetch_fleet_composition(self.settings)
        if composition.has_real_meters and not composition.has_simulated_meters:
            raise StroomlijnError(
                "The simulated fleet was not started, because this instance has only real meters. "
                "`stroomlijn demo --yes` adds it to their totals."
            )
        self.publish_readings(is_live=True)

    def register_meters(self) -> Fleet:
        """Publish the fleet's registrations, which is idempotent, and return the fleet."""
        from producers.simulator import Fleet
        from stroomlijn.commands.simulate import get_cached_housing_stock
        from stroomlijn.events.publisher import Publisher
        from stroomlijn.events.schemas import REGISTRY_TOPIC

        fleet = Fleet(METER_COUNT, _SEED, get_cached_housing_stock(self.settings, _SEED))
        with Publisher(self.settings) as publisher:
            publisher.publish_events(REGISTRY_TOPIC, fleet.build_registrations())
        return fleet

    def publish_readings(self, is_live: bool) -> None:
        """Publish the history that is not yet ingested, then publish live readings if `is_live`.

        Overlap with earlier runs is harmless, because duplicate readings are counted once.
        """
        from producers.simulator.fleet import build_timestamp_range
        from producers.simulator.runner import SimulationRunner
        from stroomlijn.commands.signals import handle_stop_signals
        from stroomlijn.events.publisher import Publisher

        now, ingested_until = datetime.now(UTC), self._fetch_ingested_until()
        start_at = max(ingested_until or now - _HISTORY_DURATION, now - _HISTORY_DURATION)
        with Publisher(self.settings) as publisher, handle_stop_signals() as stop_event:
            runner = SimulationRunner(self.register_meters(), publisher, METER_COUNT, False, stop_event)
            runner.publish_history(build_timestamp_range(start_at, now - _RECENT_HISTORY_DURATION, 900))
            runner.publish_history(
                build_timestamp_range(
                    max(start_at, now - _RECENT_HISTORY_DURATION), now, _SLOW_INTERVAL_SECONDS
                )
            )
            if is_live:
                runner.publish_live(_FAST_INTERVAL_SECONDS, _FAST_PHASE_DURATION.total_seconds())
                runner.publish_live(_SLOW_INTERVAL_SECONDS, None)
            elif stop_event.is_set():
                raise KeyboardInterrupt

    def check_health(self) -> None:
        ingested_until = self._fetch_ingested_until()
        if (
            not ingested_until
            or (datetime.now(UTC) - ingested_until).total_seconds() > 2 * _SLOW_INTERVAL_SECONDS
        ):
            raise StroomlijnError(
                f"The simulated fleet's readings are missing or older than {2 * _SLOW_INTERVAL_SECONDS} s."
            )

    def _fetch_ingested_until(self) -> datetime | None:
        """Return the earliest of the partitions' latest reading timestamps, or None without readings."""
        with open_transaction(self.settings, "operator") as cursor:
            return fetch_value(cursor, "select min(last_read_at) from live.partition_power")

"""The service that runs the health checks, separate from Airflow so that it survives a scheduler crash."""

import logging
import time
from collections.abc import Collection
from pathlib import Path

from stroomlijn.core.config import load_settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.stack.service import Service
from warehouse.monitoring.alerts import validate_alert_urls

# One iteration of the checks may wait for Kafka, PostgreSQL and several alert receivers in sequence.
_MAX_ITERATION_SECONDS = 300


class Watchdog(Service):
    name = "watchdog"

    @property
    def _heartbeat_path(self) -> Path:
        return self.instance_directory.ensure_directory("run") / "watchdog.pulse"

    def is_selected(self, service_names: Collection[str]) -> bool:
        is_implied = "airflow" in service_names or (
            "stream" in service_names and bool(self.settings.alert_urls)
        )
        return is_implied or super().is_selected(service_names)

    def get_ports(self, process_name: str) -> list[int]:
        return []

    def check_requirements(self) -> dict[str, str]:
        validate_alert_urls(self.settings)
        return {}

    def prepare_startup(self) -> None:
        self._heartbeat_path.unlink(missing_ok=True)

    def run_process(self, process_name: str) -> None:
        from warehouse.monitoring.health_checks import HealthMonitor

        logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s", force=True)
        logging.getLogger("kafka").propagate = False
        monitor, settings = HealthMonitor(), self.settings
        while True:
            self._heartbeat_path.touch()
            time.sleep(settings.watch_seconds)
            try:
                settings = load_settings(settings.home)
            except StroomlijnError as error:
                logging.warning("Could not reload the settings; using the previous ones. %s", error)
            monitor.run_checks(settings)

    def check_health(self) -> None:
        max_age_seconds = self.settings.watch_seconds + _MAX_ITERATION_SECONDS
        if (
            not self._heartbeat_path.exists()
            or time.time() - self._heartbeat_path.stat().st_mtime > max_age_seconds
        ):
            raise StroomlijnError(
                f"Watchdog heartbeat {self._heartbeat_path} is missing or older than {max_age_seconds:g} s."
            )

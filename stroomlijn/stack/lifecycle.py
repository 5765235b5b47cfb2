"""Start and stop an instance's services in dependency order."""

import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from filelock import FileLock

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.stack.airflow import Airflow
from stroomlijn.stack.dashboard import Dashboard
from stroomlijn.stack.kafka import Kafka
from stroomlijn.stack.postgres import Postgres
from stroomlijn.stack.service import Service
from stroomlijn.stack.simulator import SimulatedFleet
from stroomlijn.stack.stream import Stream
from stroomlijn.stack.supervisor import Supervisor, require_free_port
from stroomlijn.stack.watchdog import Watchdog

# The services of a stage start concurrently, after the previous stage is healthy.
_STAGES: tuple[tuple[type[Service], ...], ...] = ((Kafka, Postgres), (Stream, Airflow, Dashboard, Watchdog))
_START_TIMEOUT_SECONDS = 300
_MAX_START_ATTEMPTS = 4


def _get_stages(settings: Settings) -> tuple[tuple[type[Service], ...], ...]:
    """Return the service classes by startup stage. A demo instance also runs the simulator."""
    return (*_STAGES, (SimulatedFleet,)) if settings.instance_directory.demo_marker_path.exists() else _STAGES


def get_services(settings: Settings) -> dict[str, Service]:
    return {
        service_class.name: service_class(settings)
        for stage in _get_stages(settings)
        for service_class in stage
    }


def start_services(
    settings: Settings,
    service_names: Collection[str] = (),
    on_ready: Callable[[Service], None] = lambda _: None,
) -> None:
    """Start `service_names` (all if empty) unless running, and return when they are healthy.

    Calls `on_ready` with each healthy service. Raises StroomlijnError if a requirement is missing, a port is
    in use, or a service or its dependency is unhealthy.
    """
    settings.instance_directory.ensure_initialized()
    stages = [
        [
            service_class(settings)
            for service_class in stage
            if service_class(settings).is_selected(service_names)
        ]
        for stage in _get_stages(settings)
    ]
    with _lock_supervisor(settings) as supervisor:
        for service in (service for stage in stages for service in stage if service.is_local):
            service.check_requirements()
        for dependency in (service_class(settings) for service_class in _STAGES[0]):
            is_required = any(stages[1]) and (
                dependency.name == "postgres" or not service_names or "stream" in service_names
            )
            if not dependency.is_local or (
                is_required and service_names and dependency.name not in service_names
            ):
                dependency.check_health()
        for stage in stages:
            _start_stage(supervisor, [service for service in stage if service.is_local])
            for service in stage:
                if service.is_local:
                    _wait_until_healthy(supervisor, service)
                service.initialise_resources()
                on_ready(service)


def stop_services(settings: Settings, service_names: Collection[str] = ()) -> None:
    """Stop `service_names` (all if empty) and retain their data.

    Also stops supervisord if no service other than the watchdog remains.
    """
    if not settings.instance_directory.state_path.exists():
        return
    with _lock_supervisor(settings) as supervisor:
        process_ids = supervisor.get_process_ids()
        for stage in reversed(_get_stages(settings)):
            stage_service_names = [
                service_class.name
                for service_class in stage
                if not service_names or service_class.name in service_names
            ]
            process_names = [name for name in process_ids if get_service_name(name) in stage_service_names]
            with ThreadPoolExecutor() as pool:
                list(pool.map(supervisor.stop_process, process_names))
            for name in stage_service_names:
                get_services(settings)[name].kill_orphan_processes()
        if not service_names or set(supervisor.get_process_ids()) <= {Watchdog.name}:
            supervisor.shut_down()


def get_service_name(process_name: str) -> str:
    return process_name.partition("-")[0]


@contextmanager
def _lock_supervisor(settings: Settings) -> Iterator[Supervisor]:
    """Yield the supervisor, holding the file lock that serialises starting and stopping."""
    with FileLock(settings.instance_directory.ensure_directory("run") / "lifecycle.lock"):
        yield Supervisor(settings.instance_directory)


def _start_stage(supervisor: Supervisor, stage: list[Service]) -> None:
    """Start the processes of `stage` that are not running, and stop those that it does not list."""
    if not (process_ids := supervisor.get_process_ids()):
        supervisor.shut_down()
    missing_by_service = {
        service: [
            process_name for process_name in service.list_process_names() if not process_ids.get(process_name)
        ]
        for service in stage
    }
    for service, missing_names in missing_by_service.items():
        for process_name in process_ids:
            if get_service_name(process_name) == service.name and (
                process_name in missing_names or process_name not in service.list_process_names()
            ):
                supervisor.stop_process(process_name)
        for port in (port for process_name in missing_names for port in service.get_ports(process_name)):
            require_free_port(service.instance_directory, port, service.name)
    with ThreadPoolExecutor() as pool:
        futures = {
            service: pool.submit(service.prepare_startup) for service in stage if missing_by_service[service]
        }
        for service, future in futures.items():
            future.result()
            for process_name in missing_by_service[service]:
                supervisor.start_process(process_name, service.stop_signal)


def _wait_until_healthy(supervisor: Supervisor, service: Service) -> None:
    """Poll `service` until it is healthy. Raise StroomlijnError on a timeout or after repeated restarts."""
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    observed_pids: set[int] = set()
    while True:
        try:
            service.check_health()
        except StroomlijnError as error:
            process_ids = supervisor.get_process_ids()
            observed_pids |= {
                process_ids.get(process_name, 0) for process_name in service.list_process_names()
            } - {0}
            if (
                time.monotonic() > deadline
                or len(observed_pids) >= len(service.list_process_names()) + _MAX_START_ATTEMPTS
            ):
                raise StroomlijnError(
                    f"Service {service.name} is not healthy; see `stroomlijn logs {service.name}`. {error}"
                ) from None
            time.sleep(0.1)
        else:
            return

"""The base class of the stack's services, and their subprocess and health check helpers."""

import os
import subprocess
import urllib.error
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError

# By default glibc returns each micro-batch's buffers to the kernel, so the next one incurs page faults.
MALLOC_TUNING_VARIABLES = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_TOP_PAD_": str(64 << 20),
}
_MAX_ERROR_BODY_BYTES = 2000


class Service(ABC):
    name: str
    # The signal that requests a graceful shutdown of its processes.
    stop_signal = "TERM"

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.instance_directory = settings.instance_directory

    @property
    def is_local(self) -> bool:
        """Whether the stack runs this service; False if the settings refer to an external server."""
        return True

    @property
    def address(self) -> str | None:
        return None

    def is_selected(self, service_names: Collection[str]) -> bool:
        """Return whether `up --only` with `service_names` starts this service. An empty value selects all."""
        return not service_names or self.name in service_names

    def list_process_names(self) -> list[str]:
        """Return the process names: the service's name, optionally with a suffix, as in `stream-0`."""
        return [self.name]

    def get_ports(self, process_name: str) -> list[int]:
        return [self.instance_directory.get_port(process_name)]

    def check_requirements(self) -> dict[str, str]:
        """Return the version of each required program. Raise StroomlijnError if one is missing."""
        return {}

    def prepare_startup(self) -> None:  # noqa: B027
        """Create what the service requires before it starts. Must be idempotent and safe to interrupt."""

    @abstractmethod
    def run_process(self, process_name: str) -> None:
        """Run `process_name` in the foreground."""

    @abstractmethod
    def check_health(self) -> None:
        """Raise a StroomlijnError with the cause if the service is unhealthy."""

    def initialise_resources(self) -> None:  # noqa: B027
        """Create resources, such as topics, in the healthy local or external service. Must be idempotent."""

    def kill_orphan_processes(self) -> None:  # noqa: B027
        """Kill the descendants that outlived this service's stopped or killed processes."""


def exec_process(command: Sequence[str | Path], extra_variables: dict[str, str] | None = None) -> NoReturn:
    """Replace this process with `command`, adding `extra_variables` to its environment.

    The pid is unchanged, so supervisord's signals reach the server directly.
    """
    os.execvpe(command[0], [str(argument) for argument in command], os.environ | (extra_variables or {}))


def run_setup_command(
    action_description: str, command: Sequence[str | Path], **subprocess_options: Any
) -> str:
    """Run `command` with `subprocess_options`, and return its combined stdout and stderr.

    On failure, raises a StroomlijnError with `action_description` and the last lines of the output.
    """
    completed_process = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **subprocess_options
    )
    if completed_process.returncode:
        output_tail = "\n".join(completed_process.stdout.strip().splitlines()[-8:])
        raise StroomlijnError(
            f"Could not {action_description}. {Path(command[0]).name} exited with code "
            f"{completed_process.returncode}:\n{output_tail}"
        )
    return completed_process.stdout


def fetch_health_endpoint(url: str) -> bytes:
    """Return the response body of the local `url`, bypassing proxies. Raise StroomlijnError on failure."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=3) as response:
            return response.read()
    except urllib.error.HTTPError as error:
        with error:
            body = error.read(_MAX_ERROR_BODY_BYTES).decode(errors="backslashreplace")
        raise StroomlijnError(f"Health check of {url} failed ({error}): {' '.join(body.split())}") from None
    except OSError as error:
        raise StroomlijnError(f"Health check of {url} failed ({error}).") from None

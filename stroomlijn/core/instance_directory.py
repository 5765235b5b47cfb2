"""The directory that contains one instance's data, logs, ports and passwords."""

import json
import os
import secrets
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stroomlijn.core.errors import StroomlijnError

# Below the ephemeral port ranges of Linux and macOS.
PORT_RANGE = range(20000, 32000)


@dataclass(frozen=True)
class InstanceDirectory:
    """Ports and passwords are generated on first use and stored in `home.json`."""

    path: Path

    @property
    def state_path(self) -> Path:
        return self.path / "home.json"

    @property
    def demo_marker_path(self) -> Path:
        """The file that marks an instance created by `stroomlijn demo`."""
        return self.path / "is-demo"

    def ensure_initialized(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.close(os.open(self.state_path, os.O_CREAT, 0o600))

    def ensure_directory(self, subdirectory_name: str) -> Path:
        directory = self.path / subdirectory_name
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        return directory

    def get_port(self, service_name: str) -> int:
        return int(self._get_or_create_value("ports", service_name, _choose_free_port))

    def get_secret(self, secret_name: str) -> str:
        return str(self._get_or_create_value("secrets", secret_name, lambda _: secrets.token_hex(16)))

    def _read_state(self) -> dict[str, dict[str, Any]]:
        try:
            return json.loads(self.state_path.read_text() or "{}")
        except FileNotFoundError:
            raise StroomlijnError(
                f"Instance directory {self.path} is not initialized: run `stroomlijn up`, "
                "or set STROOMLIJN_HOME."
            ) from None
        except ValueError as error:
            raise StroomlijnError(f"{self.state_path} is not valid JSON ({error}): correct it.") from None

    def _get_or_create_value(
        self, section: str, name: str, generate_value: Callable[[dict[str, Any]], Any]
    ) -> Any:
        """Return the stored value of `name` in `section`. If absent, generate and store it under a lock.

        `generate_value` receives the section's existing values.
        """
        if name not in (values := self._read_state().get(section, {})):
            from filelock import FileLock

            with FileLock(self.path / "home.lock"):
                state = self._read_state()
                values = state.setdefault(section, {})
                values.setdefault(name, generate_value(values))
                write_private_file(self.state_path, json.dumps(state, indent=2) + "\n")
        return values[name]


def write_private_file(path: Path, text: str) -> None:
    """Replace `path` with `text` atomically, after an fsync, with mode 0600."""
    temporary_path = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    with os.fdopen(os.open(temporary_path, os.O_CREAT | os.O_WRONLY, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    temporary_path.replace(path)


def is_port_free(port: int) -> bool:
    with socket.socket() as probe_socket:
        probe_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe_socket.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def _choose_free_port(allocated_ports: dict[str, int]) -> int:
    while True:
        port = secrets.choice(PORT_RANGE)
        if port not in allocated_ports.values() and is_port_free(port):
            return port

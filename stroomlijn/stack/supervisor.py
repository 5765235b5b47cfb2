"""Start, restart and stop an instance's processes through supervisord."""

import contextlib
import http.client
import os
import shlex
import signal
import sys
import time
import xmlrpc.client
from pathlib import Path
from typing import Any

import psutil
from tenacity import Retrying, stop_after_attempt, stop_after_delay, wait_fixed

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.core.instance_directory import InstanceDirectory, is_port_free, write_private_file
from stroomlijn.stack.service import run_setup_command

_STOP_TIMEOUT_SECONDS = 30
_RETRY_POLICY = Retrying(stop=stop_after_delay(20), wait=wait_fixed(0.05), reraise=True)


class Supervisor:
    def __init__(self, instance_directory: InstanceDirectory) -> None:
        self._instance_directory = instance_directory

    def get_log_path(self, process_name: str) -> Path:
        return self._instance_directory.ensure_directory("logs") / f"{process_name}.log"

    def get_process_ids(self) -> dict[str, int]:
        """Return the pid of each supervised process by name. The pid is 0 between restarts."""
        if not self._find_recorded_process("supervisor"):
            return {}
        with contextlib.suppress(OSError, http.client.HTTPException, xmlrpc.client.Error):
            return {
                process_info["name"]: process_info["pid"]
                for process_info in self._create_rpc_client().getAllProcessInfo()
            }
        return {}

    def start_process(self, process_name: str, stop_signal: str) -> None:
        self._start_supervisord()
        self.stop_process(process_name)
        command = shlex.join([sys.executable, "-P", "-m", "stroomlijn", "serve", process_name])
        section = {
            "command": command,
            "autorestart": "true",
            # Restart even after an immediate failure, because an unavailable dependency may recover.
            "startsecs": 2,
            "startretries": 1_000_000,
            "stopsignal": stop_signal,
            "stopwaitsecs": _STOP_TIMEOUT_SECONDS,
            "killasgroup": "true",
            "redirect_stderr": "true",
            # supervisord applies %-expansion to this value twice.
            "stdout_logfile": str(self.get_log_path(process_name)).replace("%", "%%"),
            "stdout_logfile_maxbytes": "10MB",
            "stdout_logfile_backups": 2,
        }
        write_private_file(
            self._get_run_path(process_name, "program"), _format_ini({f"program:{process_name}": section})
        )
        self._create_rpc_client().reloadConfig()
        self._create_rpc_client().addProcessGroup(process_name)

    def stop_process(self, process_name: str) -> None:
        process_tree = self._list_process_tree(process_name)
        if process_name in self.get_process_ids():
            # Pass wait=False and wait with psutil, because supervisord polls only once per second.
            self._create_rpc_client().stopProcessGroup(process_name, False)
            psutil.wait_procs(process_tree[:1], _STOP_TIMEOUT_SECONDS + 5)
            # The stop request misses a process that was just killed, and supervisord may restart it. Retry.
            for attempt in _RETRY_POLICY.copy(stop=stop_after_attempt(5)):
                with attempt:
                    self._create_rpc_client().stopProcessGroup(process_name)
                    self._create_rpc_client().removeProcessGroup(process_name)
        self._get_run_path(process_name, "program").unlink(missing_ok=True)
        terminate_processes(process_tree)
        self._get_run_path(process_name, "process").unlink(missing_ok=True)

    def shut_down(self) -> None:
        """Terminate supervisord and all recorded processes, including orphans of a killed supervisord."""
        for record_path in sorted(
            self._instance_directory.ensure_directory("run").glob("*.process"),
            key=lambda path: path.stem != "supervisor",
        ):
            terminate_processes(self._list_process_tree(record_path.stem))
            record_path.unlink()
        for program_path in self._instance_directory.ensure_directory("run").glob("*.program"):
            program_path.unlink()

    def record_process(self, process_name: str, pid: int) -> None:
        """Record `pid` as this instance's `process_name`, with its start time to detect pid reuse."""
        write_private_file(
            self._get_run_path(process_name, "process"), f"{pid} {psutil.Process(pid).create_time()}"
        )

    def _start_supervisord(self) -> None:
        if self._find_recorded_process("supervisor"):
            return
        self.shut_down()
        port = self._instance_directory.get_port("supervisor")
        require_free_port(self._instance_directory, port, "the supervisor")
        pid_path, config_path = (
            self._get_run_path("supervisor", "pid"),
            self._get_run_path("supervisor", "conf"),
        )
        sections: dict[str, dict[str, Any]] = {
            "supervisord": {
                "logfile": self.get_log_path("supervisor"),
                "logfile_maxbytes": "1MB",
                "pidfile": pid_path,
                "childlogdir": self._instance_directory.ensure_directory("logs"),
            },
            # Not a Unix socket: its path could exceed the system's length limit.
            "inet_http_server": {
                "port": f"127.0.0.1:{port}",
                "username": "stroomlijn",
                "password": self._instance_directory.get_secret("supervisor"),
            },
            "rpcinterface:supervisor": {
                "supervisor.rpcinterface_factory": "supervisor.rpcinterface:make_main_rpcinterface"
            },
            "include": {"files": "*.program"},
        }
        write_private_file(config_path, _format_ini(sections))
        run_setup_command(
            "start the supervisor",
            [sys.executable, "-P", "-m", "supervisor.supervisord", "-c", config_path],
            env=os.environ | {"STROOMLIJN_HOME": str(self._instance_directory.path)},
        )
        self.record_process("supervisor", _RETRY_POLICY(lambda: self._create_rpc_client().getPID()))

    def _create_rpc_client(self) -> Any:
        credentials = f"stroomlijn:{self._instance_directory.get_secret('supervisor')}"
        return xmlrpc.client.ServerProxy(
            f"http://{credentials}@127.0.0.1:{self._instance_directory.get_port('supervisor')}"
        ).supervisor

    def _get_run_path(self, process_name: str, suffix: str) -> Path:
        return self._instance_directory.path / "run" / f"{process_name}.{suffix}"

    def _find_recorded_process(self, process_name: str) -> psutil.Process | None:
        """Return the process recorded as `process_name`, or None if it has exited or its pid was reused."""
        with contextlib.suppress(FileNotFoundError, psutil.Error):
            pid, started_at = self._get_run_path(process_name, "process").read_text().split()
            process = psutil.Process(int(pid))
            if (
                abs(process.create_time() - float(started_at)) < 2
                and process.status() != psutil.STATUS_ZOMBIE
            ):
                return process
        return None

    def _list_process_tree(self, process_name: str) -> list[psutil.Process]:
        """Return the process recorded as `process_name` and its descendants; empty if it has exited."""
        with contextlib.suppress(psutil.Error):
            if parent := self._find_recorded_process(process_name):
                return [parent, *parent.children(recursive=True)]
        return []


def require_free_port(instance_directory: InstanceDirectory, port: int, service_name: str) -> None:
    if not is_port_free(port):
        raise StroomlijnError(
            f"Port {port} of {service_name} is already in use: stop the program that listens on it, or "
            f"choose another port in {instance_directory.state_path}."
        )


def terminate_processes(
    processes: list[psutil.Process], timeout_seconds: float = _STOP_TIMEOUT_SECONDS
) -> None:
    """Send SIGINT to `processes`, then SIGKILL to those still running after `timeout_seconds`."""
    for signal_number, wait_seconds in ((signal.SIGINT, timeout_seconds), (signal.SIGKILL, 5)):
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal_number)
        deadline = time.monotonic() + wait_seconds
        while (processes := list(filter(_is_alive, processes))) and time.monotonic() < deadline:
            time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _format_ini(sections: dict[str, dict[str, Any]]) -> str:
    """Format `sections` as a supervisord configuration file, escaping each `%`."""
    return "".join(
        f"[{name}]\n" + "".join(f"{key} = {str(value).replace('%', '%%')}\n" for key, value in values.items())
        for name, values in sections.items()
    )

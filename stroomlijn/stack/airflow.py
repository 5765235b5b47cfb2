"""Airflow: its API server, scheduler and DAG processor."""

import json
import os
from contextlib import suppress
from pathlib import Path

import psutil

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.core.paths import get_bundled_path
from stroomlijn.stack import airflow_config
from stroomlijn.stack.service import Service, exec_process, fetch_health_endpoint
from stroomlijn.stack.supervisor import terminate_processes
from warehouse.db.connection import open_transaction

_ARGUMENTS_BY_PROCESS = {
    "airflow-api": ["api-server"],
    # The scheduler's log server would listen on every interface. The API server reads the log files directly.
    "airflow-scheduler": ["scheduler", "--skip-serve-logs"],
    "airflow-dags": ["dag-processor"],
}
_RETRY_DELAY_SECONDS = 300


class Airflow(Service):
    name = "airflow"

    @property
    def address(self) -> str:
        return airflow_config.get_api_url(self.settings)

    def list_process_names(self) -> list[str]:
        return list(_ARGUMENTS_BY_PROCESS)

    def get_ports(self, process_name: str) -> list[int]:
        return [self.instance_directory.get_port(process_name)] if process_name == "airflow-api" else []

    def prepare_startup(self) -> None:
        airflow_config.migrate_metadata(self.settings)

    def run_process(self, process_name: str) -> None:
        if process_name not in _ARGUMENTS_BY_PROCESS:
            raise StroomlijnError(
                f"Unknown Airflow process {process_name!r}, "
                f"expected one of {', '.join(_ARGUMENTS_BY_PROCESS)}."
            )
        self._kill_descendants([process_name])
        # supervisord makes this process a process group leader, so its pid is the group id.
        self._get_group_id_path(process_name).write_text(str(os.getpid()))
        self.prepare_startup()
        os.environ.setdefault("AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY", str(_RETRY_DELAY_SECONDS))
        no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        variables = {
            airflow_config.PROCESS_MARKER_VARIABLE: self._build_marker(process_name),
            # Otherwise Airflow's process titles overwrite the environment, including the marker.
            "SPT_NOENV": "1",
            "no_proxy": ",".join(filter(None, [no_proxy, "127.0.0.1"])),
        }
        exec_process(
            [*airflow_config.AIRFLOW_COMMAND, *_ARGUMENTS_BY_PROCESS[process_name]],
            airflow_config.prepare_airflow(self.settings) | variables,
        )

    def check_health(self) -> None:
        health = json.loads(fetch_health_endpoint(f"{self.address}/api/v2/monitor/health"))
        for component in ("metadatabase", "scheduler", "dag_processor"):
            if (status := health[component]["status"]) != "healthy":
                raise StroomlijnError(
                    f"Airflow's {component.replace('_', ' ')} has status {status!r}, expected 'healthy'."
                )
        with open_transaction(self.settings) as cursor:
            cursor.execute("select dag_id from airflow.dag where not is_stale")
            parsed_dag_ids = {dag_id for (dag_id,) in cursor.fetchall()}
        if (
            missing_dag_ids := {
                dag_path.stem for dag_path in (get_bundled_path("airflow") / "dags").glob("*.py")
            }
            - parsed_dag_ids
        ):
            raise StroomlijnError(f"Airflow has not parsed these DAGs: {', '.join(sorted(missing_dag_ids))}.")

    def kill_orphan_processes(self) -> None:
        self._kill_descendants(self.list_process_names())

    def _build_marker(self, process_name: str) -> str:
        """Return the marker variable's value, which identifies `process_name` of this instance."""
        return f"{process_name} {self.instance_directory.path}"

    def _get_group_id_path(self, process_name: str) -> Path:
        return self.instance_directory.ensure_directory("run") / f"{process_name}.group"

    def _kill_descendants(self, process_names: list[str]) -> None:
        """Kill the executor workers and tasks of `process_names`, which outlive a killed parent.

        They are identified by the marker variable. Only root can read a worker's environment, so workers are
        also identified by their process group.
        """
        group_id_paths = [path for path in map(self._get_group_id_path, process_names) if path.exists()]
        group_ids = {path.read_text() for path in group_id_paths}
        markers = set(map(self._build_marker, process_names))
        descendants = []
        for process in psutil.process_iter(["environ", "cmdline"]):
            with suppress(psutil.Error, OSError):
                has_marker = (process.info["environ"] or {}).get(
                    airflow_config.PROCESS_MARKER_VARIABLE
                ) in markers
                is_worker = " ".join(process.info["cmdline"] or ()).startswith("airflow worker")
                if has_marker or (is_worker and str(os.getpgid(process.pid)) in group_ids):
                    descendants += [process, *process.children(recursive=True)]
        terminate_processes(descendants, timeout_seconds=0)
        for path in group_id_paths:
            path.unlink(missing_ok=True)

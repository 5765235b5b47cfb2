"""The Faust workers."""

import sys

from stroomlijn.core.instance_directory import write_private_file
from stroomlijn.stack.service import MALLOC_TUNING_VARIABLES, Service, exec_process, fetch_health_endpoint

# The worker's threads already saturate the cores; a Polars thread pool would only add contention.
_TUNING_VARIABLES = {"POLARS_MAX_THREADS": "1", **MALLOC_TUNING_VARIABLES}


class Stream(Service):
    name = "stream"

    def set_worker_count(self, worker_count: int) -> None:
        """Persist `worker_count`, which takes effect when the service is next started."""
        write_private_file(self.instance_directory.ensure_directory("run") / "workers", str(worker_count))

    def list_process_names(self) -> list[str]:
        count_path = self.instance_directory.path / "run" / "workers"
        return [
            f"stream-{index}" for index in range(int(count_path.read_text()) if count_path.exists() else 1)
        ]

    def get_ports(self, process_name: str) -> list[int]:
        if base_port := self.settings.stream_port:
            return [base_port + int(process_name.partition("-")[2] or 0)]
        return super().get_ports(process_name)

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.get_ports('stream-0')[0]}/metrics"

    def run_process(self, process_name: str) -> None:
        exec_process(
            [sys.executable, "-P", "-m", "stream_processors", str(self.get_ports(process_name)[0])],
            _TUNING_VARIABLES,
        )

    def check_health(self) -> None:
        for process_name in self.list_process_names():
            fetch_health_endpoint(f"http://127.0.0.1:{self.get_ports(process_name)[0]}/health")

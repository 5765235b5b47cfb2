"""The service that runs the built-in dashboard server."""

from dashboards.builtin.server import build_server_command
from stroomlijn.stack.service import Service, exec_process, fetch_health_endpoint


class Dashboard(Service):
    name = "dashboard"

    def get_ports(self, process_name: str) -> list[int]:
        return [self.settings.dashboard_port or self.instance_directory.get_port(process_name)]

    @property
    def address(self) -> str:
        host = self.settings.dashboard_host.replace("0.0.0.0", "127.0.0.1")
        return f"http://{host}:{self.get_ports(self.name)[0]}"

    def run_process(self, process_name: str) -> None:
        exec_process(build_server_command(self.settings.dashboard_host, self.get_ports(process_name)[0]))

    def check_health(self) -> None:
        fetch_health_endpoint(f"{self.address}/_stcore/health")

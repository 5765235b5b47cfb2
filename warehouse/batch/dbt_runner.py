"""Run dbt commands in this process, parsing the project once."""

import os
from collections.abc import Callable
from typing import Any

from dbt.cli.main import dbtRunner

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.batch.dbt_project import prepare_dbt_project


class DbtError(StroomlijnError):
    """A model or a test failed. `results` holds the result of every node that ran."""

    def __init__(self, message: str, results: list[Any]) -> None:
        super().__init__(message)
        self.results = results


class DbtRunner:
    def __init__(self, settings: Settings, on_progress: Callable[[str], None] = lambda _: None) -> None:
        """Parse the project. `on_progress` is called with the name of each model or test that starts."""

        def handle_event(event: Any) -> None:
            if event.info.name == "NodeStart":
                on_progress(event.data.node_info.node_name)

        os.environ.update(prepare_dbt_project(settings))
        self._log_path = settings.instance_directory.ensure_directory("logs") / "dbt.log"
        self._runner = dbtRunner()
        self._runner = dbtRunner(manifest=self._invoke_dbt("parse"), callbacks=[handle_event])

    def run_command(self, *arguments: str) -> list[Any]:
        """Run a command such as `build --select tag:cbs`, and return each node's result. Raises DbtError."""
        return list(getattr(self._invoke_dbt(*arguments), "results", []))

    def _invoke_dbt(self, *arguments: str) -> Any:
        invocation = self._runner.invoke([*arguments, "--log-level", "none", "--log-level-file", "info"])
        if invocation.success:
            return invocation.result
        results = list(getattr(invocation.result, "results", []))
        failures = [_describe_failure(result) for result in results if result.status in ("error", "fail")]
        cause = "; ".join(failures) or " ".join(str(invocation.exception).split())
        raise DbtError(f"dbt {arguments[0]} failed: {cause}. See the log file {self._log_path}.", results)


def _describe_failure(result: Any) -> str:
    name = result.node.name if hasattr(result, "node") else result.unique_id
    return f"{name} ({' '.join(str(result.message).split())})"

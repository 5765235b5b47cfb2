"""An instance directory, accessed only through interfaces that every version has: executables and SQL."""

import json
import os
import shlex
import subprocess
from contextlib import closing
from functools import cached_property, partial

import psycopg2

from tests.support.platform import wait_until


class Instance:
    """The instance in `directory`, operated with the executables in `bin_directory`."""

    def __init__(self, directory, bin_directory, python_path=""):
        self.directory = directory
        self._bin_directory = bin_directory
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("STROOMLIJN_", "AIRFLOW", "DBT_"))
        } | {
            "STROOMLIJN_HOME": str(directory),
            "PYTHONPATH": str(python_path),
            # Otherwise a bundled DAG would modify the data whenever the test overlaps its scheduled time.
            "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false",
        }

    @cached_property
    def exported_variables(self):
        """The variables that `stroomlijn env` prints."""
        return dict(assignment.split("=", 1) for assignment in shlex.split(self.run_command("env")))

    def run_command(self, *arguments):
        """Run `stroomlijn` with `arguments` and return its stdout. Fail on a non-zero exit code."""
        return self._run_executable("stroomlijn", arguments, self._environment)

    def run_json_command(self, *arguments):
        return json.loads(self.run_command(*arguments, "--json"))

    def run_airflow_command(self, *arguments):
        return self._run_executable("airflow", arguments, self._environment | self.exported_variables)

    def fetch_rows(self, query, parameters=None):
        """Run `query` as the database owner."""
        database_url = self.exported_variables["STROOMLIJN_DATABASE_URL"]
        with closing(psycopg2.connect(database_url)) as connection, connection.cursor() as cursor:
            cursor.execute(query, parameters)
            return cursor.fetchall()

    def fetch_value(self, query, parameters=None):
        [(value,)] = self.fetch_rows(query, parameters)
        return value

    def wait_for_query(self, query, parameters=None):
        """Poll `query` until it returns true."""
        wait_until(partial(self.fetch_value, query, parameters), timeout_seconds=600)

    def _run_executable(self, name, arguments, environment):
        command = [str(self._bin_directory / name), *map(str, arguments)]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, (
            f"{shlex.join(command)} exited with {process.returncode}:\n{process.stdout}\n{process.stderr}"
        )
        return process.stdout

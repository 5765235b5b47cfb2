"""An instance directory with real services, controlled through the command line."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg2
from psycopg2.sql import SQL, Identifier

from stroomlijn.core.config import load_settings
from stroomlijn.events.kafka_admin import KafkaAdmin
from stroomlijn.stack.supervisor import Supervisor
from warehouse.db.connection import get_connection_parameters, open_transaction

REPOSITORY_DIRECTORY = Path(__file__).parents[2]
# The services that connect to Kafka or PostgreSQL.
CLIENT_SERVICE_NAMES = "stream,airflow,dashboard,watchdog"
# What `reset_instance` retains: the state of the running servers, the logs, and dbt's parse cache.
_RETAINED_ENTRY_NAMES = {
    ".": {"home.json", "home.lock", "kafka", "postgres", "run", "logs", "dbt"},
    "dbt": {"target"},
}


class Platform:
    """Runs commands and SQL in `instance_directory`. `variables` are added to each command's environment."""

    def __init__(self, instance_directory, **variables):
        self.instance_directory = Path(instance_directory)
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("STROOMLIJN_")}
        self.environment = inherited | {
            "STROOMLIJN_HOME": str(instance_directory),
            "PYTHONPATH": str(REPOSITORY_DIRECTORY),
            **variables,
        }

    @property
    def settings(self):
        return load_settings(self.instance_directory)

    def build_command(self, *arguments):
        return [sys.executable, "-P", "-m", "stroomlijn", *map(str, arguments)]

    def run_command(self, *arguments, check=True, input=None, **variables):
        """Run `stroomlijn` with `arguments` and the environment `variables`; return the completed process.

        If `check` is true, fail on a non-zero exit code.
        """
        completed_process = subprocess.run(
            self.build_command(*arguments),
            env=self.environment | variables,
            capture_output=True,
            text=True,
            input=input,
        )
        assert not check or completed_process.returncode == 0, (
            f"stroomlijn {arguments} exited with code {completed_process.returncode}:\n"
            f"{completed_process.stdout}\n{completed_process.stderr}"
        )
        return completed_process

    def fetch_rows(self, query, parameters=None):
        """Execute `query` as the database owner, commit, and return its rows, if any."""
        with open_transaction(self.settings) as cursor:
            cursor.execute(query, parameters)
            return [] if cursor.description is None else cursor.fetchall()

    def fetch_value(self, query, parameters=None):
        """Return the result of `query`, which must be one row with one column."""
        [(value,)] = self.fetch_rows(query, parameters)
        return value

    def reset_data(self, service_names="kafka,postgres,stream"):
        """Recreate the database and the topics, then start `service_names`. Files and roles are retained."""
        self.run_command("down", "--only", CLIENT_SERVICE_NAMES)
        self._recreate_database()
        self._recreate_topics_and_start(service_names)

    def reset_instance(self, service_names):
        """Do what `reset_data` does, and also delete the files and roles that earlier tests created.

        The files include settings, dbt models, DAGs, dashboards, the archive, unsent messages and the
        simulator's housing stock. Kafka and PostgreSQL are started if a test stopped them.
        """
        self.run_command("down", "--only", CLIENT_SERVICE_NAMES)
        self._delete_test_files()
        if not {"kafka", "postgres"} <= Supervisor(self.settings.instance_directory).get_process_ids().keys():
            # The migration that `up` runs may fail on the database that is about to be dropped.
            self.run_command("up", "--only", "kafka,postgres", check=False)
        self._recreate_database()
        with self._open_admin_cursor() as cursor:
            cursor.execute("select rolname from pg_roles where starts_with(rolname, 'stroomlijn_')")
            for (role_name,) in cursor.fetchall():
                cursor.execute(SQL("drop role {}").format(Identifier(role_name)))
        self._recreate_topics_and_start(service_names)

    @contextmanager
    def use_database_copy(self):
        """Replace the database with a copy, and restore the original on exit. No client may be connected."""
        with self._open_admin_cursor() as cursor:
            cursor.execute("alter database stroomlijn rename to original")
            try:
                cursor.execute("create database stroomlijn template original")
                # A copy lacks the privileges on the database itself, which `up` grants.
                self.run_command("up", "--only", "postgres")
                yield self
            finally:
                cursor.execute("drop database if exists stroomlijn with (force)")
                cursor.execute("alter database original rename to stroomlijn")

    @contextmanager
    def _open_admin_cursor(self):
        parameters = get_connection_parameters(self.settings) | {"dbname": "postgres"}
        with closing(psycopg2.connect(**parameters)) as connection:
            connection.autocommit = True
            yield connection.cursor()

    def _recreate_database(self):
        with self._open_admin_cursor() as cursor:
            # `original` remains if pytest was killed inside `use_database_copy`.
            for database_name in ("stroomlijn", "original"):
                cursor.execute(f"drop database if exists {database_name} with (force)")
            cursor.execute("create database stroomlijn")

    def _recreate_topics_and_start(self, service_names):
        KafkaAdmin(self.settings, timeout_seconds=30).delete_topics()
        self.run_command("up", "--only", service_names, "--workers", 1)

    def _delete_test_files(self):
        for directory_name, retained_names in _RETAINED_ENTRY_NAMES.items():
            for path in list((self.instance_directory / directory_name).glob("*")):
                if path.name in retained_names:
                    continue
                if path.is_dir(follow_symlinks=False):
                    shutil.rmtree(path)
                else:
                    path.unlink()


def wait_until(predicate, timeout_seconds=120):
    """Poll `predicate` every 0.1 s and return its first truthy result. Fail after `timeout_seconds`.

    The timeout guards against a hanging test; it is not a timing assertion.
    """
    deadline = time.monotonic() + timeout_seconds
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"{predicate!r} was still false after {timeout_seconds} s"
        time.sleep(0.1)
    return result

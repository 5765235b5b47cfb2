"""A temporary instance for a load test, isolated from production data."""

import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import psycopg2
from filelock import FileLock, Timeout
from psycopg2.sql import SQL, Identifier

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.core.instance_directory import write_private_file
from stroomlijn.core.paths import get_cache_path
from stroomlijn.events.kafka_admin import KafkaAdmin
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import REGISTRY_TOPIC
from stroomlijn.loadtest.constant_rate_meters import ConstantRateFleet
from stroomlijn.stack import lifecycle
from stroomlijn.stack.service import run_setup_command
from warehouse.db.connection import Cursor, get_connection_parameters, open_connection
from warehouse.monitoring.consumer_lag import wait_until_ingested


class Sandbox:
    """An instance in `root_directory`, whose name is part of its topic and database names."""

    def __init__(self, root_directory: Path) -> None:
        self.root_directory = root_directory
        self.database_name = f"stroomlijn_loadtest_{root_directory.name}"
        self._server_settings: dict[str, Any] = json.loads((root_directory / "borrowed.json").read_text())
        self._setting_values = self._server_settings | {
            "home": root_directory,
            "topic_prefix": f"loadtest-{root_directory.name}.",
        }
        if "database_url" in self._server_settings:
            # Rebuilt from its parts, because both a URL's path and its query can name the database.
            connection_parameters = get_connection_parameters(
                Settings.model_construct(**self._setting_values)
            ) | {"dbname": self.database_name}
            self._setting_values["database_url"] = "postgresql://?" + urlencode(
                connection_parameters, quote_via=quote
            )
        # Bypass the environment, whose variables may refer to the production instance.
        self.settings = Settings.model_construct(**self._setting_values)

    def start_services(self, service_names: str = "kafka,postgres,stream", worker_count: int = 1) -> None:
        variables = {key: value for key, value in os.environ.items() if not key.startswith("STROOMLIJN_")}
        for name, value in self._setting_values.items():
            variables[f"STROOMLIJN_{name.upper()}"] = json.dumps(value) if type(value) is dict else str(value)
        command = [
            sys.executable,
            "-P",
            "-m",
            "stroomlijn",
            "up",
            "--only",
            service_names,
            "--workers",
            str(worker_count),
        ]
        run_setup_command("start the load test's services", command, env=variables)

    def register_meters(self, fleet: ConstantRateFleet) -> None:
        with Publisher(self.settings) as publisher:
            publisher.publish_events(REGISTRY_TOPIC, fleet.build_registry())
        wait_until_ingested(self.settings, timeout_seconds=600)

    @contextmanager
    def open_admin_cursor(self) -> Iterator[Cursor]:
        """Yield an autocommit cursor on the shared server, to create and drop the sandbox's database."""
        with closing(
            open_connection(Settings.model_construct(home=self.root_directory, **self._server_settings))
        ) as connection:
            connection.autocommit = True
            try:
                yield connection.cursor()
            except psycopg2.Error as error:
                raise StroomlijnError(
                    f"Could not create or drop database {self.database_name} ({str(error).strip()}): "
                    "grant the user CREATEDB, or use --scratch."
                ) from None

    def create_database(self) -> None:
        if "database_url" in self._server_settings:
            with self.open_admin_cursor() as cursor:
                cursor.execute(SQL("create database {}").format(Identifier(self.database_name)))

    def remove_resources(self) -> None:
        """Stop the services, and delete the database, roles, topics and directory. Idempotent.

        The directory is deleted last, so that a later load test can complete a failed cleanup.
        """
        lifecycle.stop_services(self.settings)
        if "database_url" in self._server_settings:
            with self.open_admin_cursor() as cursor:
                cursor.execute(
                    SQL("drop database if exists {} (force)").format(Identifier(self.database_name))
                )
                cursor.execute(
                    "select rolname from pg_roles where starts_with(rolname, %s)", [self.database_name]
                )
                for (role,) in cursor.fetchall():
                    cursor.execute(SQL("drop role {}").format(Identifier(role)))
        if "kafka" in self._server_settings:
            KafkaAdmin(self.settings, timeout_seconds=15).delete_topics()
        shutil.rmtree(self.root_directory)


def get_server_settings(
    settings: Settings, should_share_kafka: bool = True, should_share_postgres: bool = True
) -> dict[str, Any]:
    """Return the values from `settings` that a sandbox needs in order to share that instance's servers.

    Includes Kafka if `should_share_kafka` and PostgreSQL if `should_share_postgres`. Raises StroomlijnError
    if an included server is unreachable.
    """
    server_settings: dict[str, Any] = {"partitions": settings.partitions}
    if should_share_kafka:
        KafkaAdmin(settings).ping_cluster()
        server_settings["kafka"] = settings.kafka_servers
        server_settings |= settings.model_dump(include={"kafka_options", "replication_factor"})
    if should_share_postgres:
        open_connection(settings).close()
        server_settings |= {"database_url": settings.warehouse_url, "single_login": settings.single_login}
    return server_settings


@contextmanager
def open_sandbox(server_settings: dict[str, Any]) -> Iterator[Sandbox]:
    """Yield a sandbox whose services are not started, and remove it on exit.

    The sandbox runs a local server for each one that `server_settings` omits.
    """
    # Not the system's temporary directory: it may be a tmpfs, which would inflate the results.
    parent_directory = get_cache_path("loadtest")
    _remove_abandoned_sandboxes(parent_directory)
    root_directory = parent_directory / secrets.token_hex(4)
    root_directory.mkdir(mode=0o700, parents=True)
    with FileLock(root_directory / "in-use.lock"):
        write_private_file(root_directory / "borrowed.json", json.dumps(server_settings))
        sandbox = Sandbox(root_directory)
        try:
            sandbox.create_database()
            yield sandbox
        except BaseException:
            # The cleanup may fail for the same cause; report the original error.
            with suppress(StroomlijnError):
                sandbox.remove_resources()
            raise
        sandbox.remove_resources()


def _remove_abandoned_sandboxes(parent_directory: Path) -> None:
    """Remove the unlocked sandboxes in `parent_directory`, which killed load tests did not clean up."""
    for settings_path in parent_directory.glob("*/borrowed.json"):
        with suppress(Timeout, StroomlijnError, OSError), FileLock(settings_path.with_name("in-use.lock"), 0):
            Sandbox(settings_path.parent).remove_resources()

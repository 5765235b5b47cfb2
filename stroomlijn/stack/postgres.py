"""A private PostgreSQL cluster, from the server binaries on this machine."""

import os
import pwd
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.stack.service import MALLOC_TUNING_VARIABLES, Service, exec_process, run_setup_command
from warehouse.db.connection import open_connection

_MIN_POSTGRES_VERSION = 15
_SERVER_PATH_PATTERNS = (
    "usr/lib/postgresql/*/bin/postgres",
    "usr/pgsql-*/bin/postgres",
    "opt/homebrew/opt/postgresql*/bin/postgres",
    "usr/local/opt/postgresql*/bin/postgres",
)
# Users override these with ALTER SYSTEM.
SERVER_CONFIGURATION = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
timezone = 'UTC'
log_timezone = 'UTC'
shared_buffers = 512MB
work_mem = 64MB
maintenance_work_mem = 256MB
max_wal_size = 4GB
max_locks_per_transaction = 512
random_page_cost = 1.1
jit = off
# Statements can contain readings and passwords.
log_min_error_statement = panic
"""


class Postgres(Service):
    name = "postgres"
    # SIGTERM would wait for every client to disconnect.
    stop_signal = "INT"

    @property
    def is_local(self) -> bool:
        return self.settings.is_postgres_managed

    @property
    def address(self) -> str:
        return self.settings.warehouse_url.rpartition("@")[2].partition("?")[0]

    @property
    def data_directory(self) -> Path:
        return self.instance_directory.path / "postgres"

    def check_requirements(self) -> dict[str, str]:
        return {"PostgreSQL": str(self._select_installation()[0])}

    def find_executable(self, executable_name: str) -> Path:
        """Return the path of `executable_name`, such as pg_dump, in this cluster's installation."""
        return self._select_installation()[1] / executable_name

    def prepare_startup(self) -> None:
        if self.data_directory.exists():
            return
        temporary_directory = self.instance_directory.path / "postgres.new"
        shutil.rmtree(temporary_directory, ignore_errors=True)
        temporary_directory.mkdir(mode=0o700)
        data_path, options = _prepare_server_account(temporary_directory)
        with tempfile.NamedTemporaryFile("w") as password_file:
            password_file.write(self.instance_directory.get_secret("postgres"))
            password_file.flush()
            os.chown(password_file.name, options.get("user", -1), -1)
            initdb_command = [
                str(self.find_executable("initdb")),
                "-D",
                data_path,
                "-U",
                "stroomlijn",
                "--pwfile",
                password_file.name,
            ]
            initdb_command += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
            run_setup_command("initialise the PostgreSQL cluster", initdb_command, **options)
        single_user_command = [str(self.find_executable("postgres")), "--single", "-D", data_path, "postgres"]
        run_setup_command(
            "create the database", single_user_command, input="create database stroomlijn\n", **options
        )
        with (temporary_directory / "postgresql.conf").open("a") as config_file:
            config_file.write(SERVER_CONFIGURATION)
            config_file.flush()
            os.fsync(config_file.fileno())
        temporary_directory.rename(self.data_directory)

    def run_process(self, process_name: str) -> None:
        port = self.instance_directory.get_port("postgres")
        server_path = self.find_executable("postgres")
        data_path, options = _prepare_server_account(self.data_directory)
        os.chdir("/")
        if "user" in options:
            os.setgroups([])
            os.setgid(options["group"])
            os.setuid(options["user"])
        exec_process(
            [server_path, "-D", data_path, "-p", str(port)], {"LC_ALL": "C", **MALLOC_TUNING_VARIABLES}
        )

    def check_health(self) -> None:
        open_connection(self.settings).close()

    def initialise_resources(self) -> None:
        from warehouse.db.migrate import migrate_database

        migrate_database(self.settings)

    def _select_installation(self) -> tuple[int, Path]:
        """Return the major version and bin directory of the installation to use.

        That is the data directory's version, or the newest if there is no data directory. Raises
        StroomlijnError if no suitable version is installed.
        """
        bin_directories = _find_installations()
        if self.data_directory.exists():
            version = int((self.data_directory / "PG_VERSION").read_text())
            if version not in bin_directories:
                raise StroomlijnError(
                    f"Data directory {self.data_directory} requires PostgreSQL {version}, which was not "
                    "found: install that version."
                )
        else:
            version = max(bin_directories, default=0)
            if version < _MIN_POSTGRES_VERSION:
                raise StroomlijnError(
                    f"No PostgreSQL server of version {_MIN_POSTGRES_VERSION} or later was found: "
                    "install it with `apt install postgresql` or `brew install postgresql@17`."
                )
        return version, bin_directories[version]


@cache
def _find_installations() -> dict[int, Path]:
    """Return the bin directory of each installed PostgreSQL server, by major version."""
    server_paths = [
        server_path for pattern in _SERVER_PATH_PATTERNS for server_path in Path("/").glob(pattern)
    ]
    if path_executable := shutil.which("postgres"):
        server_paths.append(Path(path_executable))
    bin_directories = {}
    for server_path in (server_path.resolve() for server_path in server_paths):
        if version_match := re.search(
            r"\) (\d+)", run_setup_command("start PostgreSQL", [server_path, "--version"])
        ):
            bin_directories[int(version_match[1])] = server_path.parent
    return bin_directories


def _prepare_server_account(data_directory: Path) -> tuple[str, dict[str, Any]]:
    """Return the path by which the server opens `data_directory`, and its `subprocess` options.

    PostgreSQL does not run as root, so root transfers ownership of `data_directory` to an unprivileged
    account. That account may lack permission to traverse the parent directories, such as /root, so the path
    refers to an inherited file descriptor.
    """
    options: dict[str, Any] = {"cwd": "/", "env": os.environ | {"LC_ALL": "C"}}
    if os.geteuid() != 0:
        return str(data_directory), options
    try:
        account = pwd.getpwnam("postgres")
    except KeyError:
        account = pwd.getpwnam("nobody")
    os.chown(data_directory, account.pw_uid, account.pw_gid)
    descriptor = os.open(data_directory, os.O_RDONLY)
    os.set_inheritable(descriptor, True)
    options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": [], "pass_fds": [descriptor]}
    return f"/proc/self/fd/{descriptor}", options

"""Airflow's folder in a home, and its metadata in a schema of its own."""

import configparser
import io
import json
import os
import sys
from base64 import urlsafe_b64encode
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote, urlencode

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.core.instance_directory import write_private_file
from stroomlijn.core.paths import get_bundled_path
from stroomlijn.stack.service import run_setup_command
from warehouse.db.connection import fetch_value, get_connection_parameters, open_transaction
from warehouse.db.locks import AdvisoryLock

AIRFLOW_COMMAND = [sys.executable, "-P", "-m", "airflow"]
# Set in each process that the stack starts, and inherited by all that those start.
PROCESS_MARKER_VARIABLE = "STROOMLIJN_AIRFLOW_PROCESS"

_ASYNCPG_KEYS = ("host", "port", "dbname", "user", "password", "sslmode", "sslcert", "sslkey", "sslrootcert")
_HISTORY_TABLES = "asset_event,dag_run,deadline,job,log,revoked_token,task_instance,xcom"
_LOCAL_SETTINGS = '''"""Written by Stroomlijn: a plain `airflow` command makes missing metadata."""

import os

__all__ = []

if "{variable}" not in os.environ:
    from stroomlijn.core.config import load_settings
    from stroomlijn.stack.airflow_config import migrate_for_command

    migrate_for_command(load_settings({home!r}))
'''


def ensure_airflow_directory(settings: Settings) -> Path:
    return settings.instance_directory.ensure_directory("airflow")


def get_api_url(settings: Settings) -> str:
    return f"http://127.0.0.1:{settings.instance_directory.get_port('airflow-api')}"


def prepare_airflow(settings: Settings) -> dict[str, str]:
    """Write Airflow's configuration, and return the environment that points its commands there."""
    home = ensure_airflow_directory(settings)
    for name in ("config", "dags"):
        (home / name).mkdir(exist_ok=True)
    sections = _configuration(settings)
    parser, text = configparser.ConfigParser(interpolation=None), io.StringIO()
    parser.read_dict(sections)
    parser.write(text)
    write_private_file(home / "airflow.cfg", text.getvalue().replace("%", "%%"))
    write_private_file(
        home / "passwords.json",
        json.dumps({"admin": settings.instance_directory.get_secret("airflow")}) + "\n",
    )
    local_settings = _LOCAL_SETTINGS.format(variable=PROCESS_MARKER_VARIABLE, home=str(settings.home))
    write_private_file(home / "config" / "airflow_local_settings.py", local_settings)
    # Variables outrank the file, and those of another Airflow must not lead this one into its database.
    return {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW_CONFIG": str(home / "airflow.cfg"),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": _database_url(settings),
    }


def run_airflow(settings: Settings, action_description: str, *arguments: str) -> str:
    variables = prepare_airflow(settings) | {PROCESS_MARKER_VARIABLE: "command"}
    return run_setup_command(action_description, [*AIRFLOW_COMMAND, *arguments], env=os.environ | variables)


def get_migrated_version(settings: Settings) -> str | None:
    with open_transaction(settings) as cursor:
        return fetch_value(cursor, "select obj_description(to_regnamespace('airflow'), 'pg_namespace')")


def migrate_metadata(settings: Settings) -> None:
    """Make or upgrade the metadata. That takes seconds, so the schema's comment notes that it is done."""
    wanted = version("apache-airflow-core")
    with open_transaction(settings) as cursor:
        cursor.execute(f"select pg_advisory_lock({AdvisoryLock.AIRFLOW.key_sql})")
        cursor.connection.commit()
        if get_migrated_version(settings) != wanted:
            cursor.execute("create schema if not exists airflow")
            cursor.connection.commit()
            run_airflow(settings, "make Airflow's tables", "db", "migrate")
            cursor.execute("comment on schema airflow is %s", [wanted])


def migrate_for_command(settings: Settings) -> None:
    """As `migrate`, but only warn, since many of Airflow's commands need no database."""
    try:
        migrate_metadata(settings)
    except StroomlijnError as error:
        print(error, file=sys.stderr)


def trim_history(settings: Settings) -> dict[str, int]:
    """Delete old runs and their logs, and return how many log files went."""
    limit = datetime.now(UTC) - timedelta(days=settings.history_retention_days)
    with open_transaction(settings) as cursor:
        oldest = get_migrated_version(settings) and fetch_value(
            cursor,
            "select least(min(dttm), (select min(start_date) from airflow.dag_run)) from airflow.log",
        )
    if oldest and oldest < limit:
        options = ["--yes", "--skip-archive", "--error-on-cleanup-failure", "--tables", _HISTORY_TABLES]
        options += ["--clean-before-timestamp", limit.isoformat()]
        run_airflow(settings, "trim Airflow's history", "db", "clean", *options)
    # Deepest first, and judged before anything goes, because deleting a file makes its folder look new.
    paths = sorted((ensure_airflow_directory(settings) / "logs").rglob("*"), reverse=True)
    expired = [path for path in paths if path.lstat().st_mtime < limit.timestamp()]
    files = [path for path in expired if path.is_symlink() or not path.is_dir()]
    for path in files:
        path.unlink(missing_ok=True)
    for path in expired:
        with suppress(OSError):
            path.rmdir()
    return {"airflow_logs": len(files)}


def _database_url(settings: Settings) -> str:
    parameters = get_connection_parameters(settings)
    user, password, name = (quote(parameters.pop(key, ""), safe="") for key in ("user", "password", "dbname"))
    parameters["options"] = f"{parameters.get('options', '')} -csearch_path=airflow".strip()
    return f"postgresql+psycopg2://{user}:{password}@/{name}?{urlencode(parameters)}"


def _async_database_url(settings: Settings) -> str:
    """asyncpg reads libpq's TLS options only from a DSN, and takes any other option for a server setting."""
    parameters = {
        key: value for key, value in get_connection_parameters(settings).items() if key in _ASYNCPG_KEYS
    }
    password = quote(parameters.pop("password", ""), safe="")
    dsn = f"postgresql://?{urlencode(parameters | {'search_path': 'airflow'})}"
    return f"postgresql+asyncpg://:{password}@/?{urlencode({'dsn': dsn})}"


def _configuration(settings: Settings) -> dict[str, dict[str, object]]:
    home, secret = ensure_airflow_directory(settings), settings.instance_directory.get_secret
    bundle = "airflow.dag_processing.bundles.local.LocalDagBundle"
    bundles = [
        {"name": "stroomlijn", "classpath": bundle, "kwargs": {}},
        {"name": "own", "classpath": bundle, "kwargs": {"path": str(home / "dags")}},
    ]
    # Timeouts are generous throughout, because a batch can keep every core busy.
    return {
        "core": {
            "dags_folder": get_bundled_path("airflow") / "dags",
            "load_examples": False,
            # It would skip a DAG that imports only from stroomlijn.scheduling.
            "dag_discovery_safe_mode": False,
            "dags_are_paused_at_creation": False,
            "executor": "LocalExecutor",
            # One for each DAG, and one for the callback of a missed deadline.
            "parallelism": 5,
            "hostname_callable": "socket.gethostname",
            "fernet_key": urlsafe_b64encode(secret("airflow-fernet").encode()).decode(),
            "simple_auth_manager_users": "admin:admin",
            "simple_auth_manager_passwords_file": home / "passwords.json",
            "execution_api_server_url": f"{get_api_url(settings)}/execution/",
            "dagbag_import_timeout": 180,
            # For `airflow dags test`, at which someone waits. The service sets a longer one.
            "default_task_retry_delay": 2,
        },
        "database": {
            "sql_alchemy_conn": _database_url(settings),
            "sql_alchemy_conn_async": _async_database_url(settings),
            "sql_alchemy_pool_size": 2,
        },
        "api": {
            "host": "127.0.0.1",
            "port": settings.instance_directory.get_port("airflow-api"),
            "instance_name": "Stroomlijn",
            "secret_key": secret("airflow-session"),
            # Its page loads scripts from outside.
            "enable_swagger_ui": False,
        },
        "api_auth": {"jwt_secret": secret("airflow-token-1") + secret("airflow-token-2")},
        "scheduler": {
            "scheduler_idle_sleep_time": 2,
            "scheduler_health_check_threshold": 60,
            "orphaned_tasks_check_interval": 60,
        },
        "dag_processor": {
            "dag_bundle_config_list": json.dumps(bundles),
            "dag_bundle_storage_path": home / "bundles",
            "min_file_process_interval": 600,
            "dag_file_processor_timeout": 240,
            "health_check_threshold": 60,
            "print_stats_interval": 0,
        },
        "workers": {"execution_api_timeout": 30, "max_failed_heartbeats": 12},
        "logging": {"colored_console_log": False},
    }

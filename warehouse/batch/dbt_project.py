"""The dbt project of an instance directory, which combines bundled and user-defined models."""

import os
from pathlib import Path
from typing import Any

import yaml

from stroomlijn.core.config import Settings
from stroomlijn.core.instance_directory import write_private_file
from stroomlijn.core.paths import get_bundled_path
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE, THRESHOLDS
from warehouse.db.connection import get_connection_parameters
from warehouse.db.locks import AdvisoryLock
from warehouse.db.schemas import ANALYST_SCHEMAS

_RESOURCE_DIRECTORIES = {
    "model-paths": "models",
    "macro-paths": "macros",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
    "test-paths": "tests",
    "analysis-paths": "analyses",
}
# Constants that the bundled macros read with `var`.
_PROJECT_VARIABLES = {
    "local_timezone": LOCAL_TIMEZONE,
    "analyst_schemas": list(ANALYST_SCHEMAS),
    "advisory_lock_keys": {lock.name: lock.key_sql for lock in AdvisoryLock},
}
_PROFILE_KEYS = ("host", "user", "password", "dbname", "sslmode", "sslcert", "sslkey", "sslrootcert")


def prepare_dbt_project(settings: Settings) -> dict[str, str]:
    """Write the project to `dbt/` in the instance directory, and return dbt's environment variables."""
    project_directory = settings.instance_directory.ensure_directory("dbt")
    _replace_symlink(project_directory / "shipped", get_bundled_path("dbt"))
    project_config = yaml.safe_load((get_bundled_path("dbt") / "dbt_project.yml").read_text())
    project_config |= {key: [f"shipped/{name}", name] for key, name in _RESOURCE_DIRECTORIES.items()}
    project_config["vars"] = _PROJECT_VARIABLES
    (project_directory / "models").mkdir(exist_ok=True)
    write_private_file(project_directory / "dbt_project.yml", yaml.safe_dump(project_config))
    write_private_file(project_directory / "profiles.yml", yaml.safe_dump(_build_profile(settings)))
    return {
        "DBT_PROJECT_DIR": str(project_directory),
        "DBT_PROFILES_DIR": str(project_directory),
        "DBT_TARGET_PATH": str(project_directory / "target"),
        "DBT_LOG_PATH": str(settings.instance_directory.ensure_directory("logs")),
        "DO_NOT_TRACK": "1",
        # Snapshots store timestamps without a time zone.
        "PGTZ": "UTC",
        **THRESHOLDS.to_environment_variables(),
        **{
            f"DBT_{name.upper()}": str(price)
            for name in ("electricity_eur_per_kwh", "feed_in_eur_per_kwh")
            if (price := getattr(settings, name)) is not None
        },
    }


def _build_profile(settings: Settings) -> dict[str, Any]:
    parameters = get_connection_parameters(settings, "dbt")
    output = {"host": "localhost", "password": ""} | {
        key: parameters[key] for key in _PROFILE_KEYS if key in parameters
    }
    output |= {"type": "postgres", "port": int(parameters.get("port", 5432)), "schema": "marts", "threads": 4}
    return {"stroomlijn": {"target": "warehouse", "outputs": {"warehouse": output}}}


def _replace_symlink(link: Path, target: Path) -> None:
    # dbt names compiled files after their source's path, so a path outside the project would make it
    # write inside the installed package.
    temporary_link = link.with_name(f".{link.name}.{os.getpid()}")
    temporary_link.symlink_to(target)
    temporary_link.replace(link)

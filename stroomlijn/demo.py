"""The steps of `stroomlijn demo`. Each is idempotent, so a second run completes an interrupted one."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from stroomlijn.core.config import Settings, load_settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.core.instance_directory import InstanceDirectory, write_private_file
from stroomlijn.stack.simulator import SimulatedFleet
from warehouse.db.connection import fetch_value, open_transaction

_BALANCE_TABLE_ID = "83140ENG"
_PROBE_TIMEOUT_SECONDS = 4


def list_conflicting_variables() -> list[str]:
    """Return the names of the environment variables that could point the demo at production data.

    These are all STROOMLIJN_* variables except STROOMLIJN_CBS_* and STROOMLIJN_TEST_*.
    """
    allowed_prefixes = ("STROOMLIJN_CBS_", "STROOMLIJN_TEST_")
    return [
        name
        for name in os.environ
        if name.upper().startswith("STROOMLIJN_") and not name.startswith(allowed_prefixes)
    ]


def enter_demo_directory(demo_directory: Path) -> Settings:
    """Make `demo_directory` the instance directory of this process and its children; return its settings.

    Removes the conflicting variables from the environment. Raises StroomlijnError if `demo_directory` is not
    empty and has no demo marker.
    """
    instance_directory = InstanceDirectory(demo_directory.expanduser().resolve())
    if (
        not instance_directory.demo_marker_path.exists()
        and instance_directory.path.exists()
        and any(instance_directory.path.iterdir())
    ):
        raise StroomlijnError(
            f"{instance_directory.path} is not empty and is not a demo instance. "
            "Pass a new or empty directory as --home."
        )
    instance_directory.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    instance_directory.demo_marker_path.touch()
    instance_directory.ensure_initialized()
    if not (settings_path := instance_directory.path / "settings.env").exists():
        write_private_file(settings_path, "STROOMLIJN_SIMULATED_FLEET=true\n")
    for name in list_conflicting_variables():
        del os.environ[name]
    os.environ["STROOMLIJN_HOME"] = str(instance_directory.path)
    return load_settings()


def load_and_settle(settings: Settings, log: Callable[[str], None]) -> None:
    """Load the CBS tables, then run a batch and the quality checks. Pass progress messages to `log`.

    A failed quality check is logged, not raised.
    """
    log("Loading CBS's statistics.")
    _load_cbs(settings, log)
    run_command("wait")
    log("Settling the fleet's last week, and building the marts.")
    run_command("batch")
    try:
        run_command("quality")
    except StroomlijnError as error:
        log(str(error))


def run_demo_feed(settings: Settings, log: Callable[[str], None]) -> None:
    """Load the demo's data into running services, then publish simulated readings until stopped."""
    fleet = SimulatedFleet(settings)
    fleet.publish_readings(is_live=False)
    load_and_settle(settings, log)
    log("Ready. The fleet reports until this command is stopped.")
    fleet.publish_readings(is_live=True)


def _load_cbs(settings: Settings, log: Callable[[str], None]) -> None:
    """Replay the changed CBS tables from `settings.cbs_dir`, or else from the CBS API.

    Loads synthetic data if `settings.cbs_dir` is unset and the warehouse gets no real energy balance.
    """
    from producers.cbs.synthetic_balance import write_synthetic_balance
    from producers.cbs.synthetic_regions import write_synthetic_regions

    if settings.cbs_dir:
        run_command("cbs", "replay", "--if-changed")
        return
    try:
        _probe_cbs(settings)
        log("Downloading from CBS, which can take some minutes.")
        run_command("cbs", "replay", "--if-changed")
    except StroomlijnError as error:
        log(str(error))
    run_command("wait")
    with open_transaction(settings, "operator") as cursor:
        if fetch_value(
            cursor, "select not is_stand_in from live.cbs_tables where table_id = %s", [_BALANCE_TABLE_ID]
        ):
            return
    log("The energy balance is a stand-in, and its charts say so. --cbs-dir loads real tables from a folder.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_synthetic_balance(Path(temporary_directory))
        write_synthetic_regions(Path(temporary_directory))
        run_command("cbs", "replay", "--if-changed", "--from", temporary_directory)


def run_command(*arguments: str) -> None:
    """Run `stroomlijn` with `arguments` in a subprocess. Raise StroomlijnError if it fails.

    A subprocess can be killed on an interrupt; in this process, dbt would catch the interrupt and continue.
    """
    completed_process = subprocess.run(
        [sys.executable, "-P", "-m", "stroomlijn", *arguments],
        capture_output=True,
        text=True,
        start_new_session=True,
    )
    if completed_process.returncode:
        error_message = completed_process.stderr.rpartition("Error: ")[2].strip()
        raise StroomlijnError(f"`stroomlijn {' '.join(arguments)}` failed: {error_message}")


def _probe_cbs(settings: Settings) -> None:
    """Request one table's metadata without retries. Raise StroomlijnError if the CBS API is unreachable."""
    from producers.cbs.odata_client import ODataClient, discard_progress
    from producers.cbs.table import fetch_table_info

    probe_settings = settings.model_copy(update={"cbs_timeout": _PROBE_TIMEOUT_SECONDS, "cbs_attempts": 1})
    fetch_table_info(ODataClient(probe_settings, discard_progress), _BALANCE_TABLE_ID)

"""`stroomlijn demo`."""

import os
import shlex
import shutil
import signal
import sys
import time
from pathlib import Path

import click

from stroomlijn.commands.confirmation import yes_option
from stroomlijn.commands.fleet_confirmation import confirm_adding_simulated_meters
from stroomlijn.commands.options import get_settings

_INITIAL_SERVICE_NAMES = ("kafka", "postgres", "stream", "dashboard")
_REGISTRATION_TIMEOUT_SECONDS = 600


@click.command()
@click.option(
    "--cbs-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Read the CBS tables from this directory, as written by `cbs download`.",
)
@click.option(
    "--home",
    "demo_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="The demo's instance directory.  [default: stroomlijn-demo in your user data directory]",
)
@click.option(
    "--airflow/--no-airflow",
    "should_start_airflow",
    default=True,
    help="Start Airflow too, which uses about 1 GB of memory.",
)
@click.option("--stop", "should_stop", is_flag=True, help="Stop the demo and retain its data.")
@click.option(
    "--feed-only",
    "is_feed_only",
    is_flag=True,
    help="Start no services, and load the demo's data into the configured platform, as Compose does.",
)
@yes_option
def demo(
    cbs_dir: Path | None,
    demo_directory: Path | None,
    should_start_airflow: bool,
    should_stop: bool,
    is_feed_only: bool,
    is_confirmed: bool,
) -> None:
    """Run the whole platform on CBS's statistics and a simulated fleet, isolated from your data.

    It returns once the fleet's last week is settled. The fleet publishes readings until --stop. An instance
    that has real meters requires confirmation.

    \b
    Example:
      stroomlijn demo
    """
    import psutil
    from platformdirs import user_data_path

    from stroomlijn import demo as steps
    from stroomlijn.stack import lifecycle
    from stroomlijn.stack.simulator import METER_COUNT, SimulatedFleet
    from stroomlijn.stack.supervisor import Supervisor, terminate_processes
    from warehouse.monitoring.consumer_lag import wait_until_ingested

    started_at = time.monotonic()

    def log_progress(text: str) -> None:
        click.echo(f"{time.monotonic() - started_at:4.0f} s  {text}")

    if cbs_dir:
        os.environ["STROOMLIJN_CBS_DIR"] = str(cbs_dir.resolve())
    if is_feed_only:
        if demo_directory or should_stop:
            raise click.UsageError("--feed-only uses the configured instance: omit --home and --stop.")
        settings = get_settings()
        confirm_adding_simulated_meters(settings, is_confirmed)
        steps.run_demo_feed(settings, log_progress)
        return
    # The printed query command clears these variables, so that it connects to the demo's servers.
    cleared_variables = "".join(
        f"{name}= " for name in steps.list_conflicting_variables() if name != "STROOMLIJN_HOME"
    )
    settings = steps.enter_demo_directory(demo_directory or user_data_path("stroomlijn-demo"))
    if should_stop:
        lifecycle.stop_services(settings)
        click.echo(f"Stopped. To remove the demo's data, delete {settings.home}.")
        return
    services = lifecycle.get_services(settings)
    was_running = bool(Supervisor(settings.instance_directory).get_process_ids())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        log_progress(f"Starting Kafka, PostgreSQL, the stream and {METER_COUNT:,} simulated meters.")
        lifecycle.start_services(settings, _INITIAL_SERVICE_NAMES)
        confirm_adding_simulated_meters(settings, is_confirmed)
        # Beside real meters, the service starts only if simulated ones are stored.
        SimulatedFleet(settings).register_meters()
        wait_until_ingested(settings, _REGISTRATION_TIMEOUT_SECONDS)
        # Restart the simulator, which may have switched to its slow reading interval.
        lifecycle.stop_services(settings, ["fleet"])
        lifecycle.start_services(settings, ["fleet"])
        log_progress(f"Live figures are at {services['dashboard'].address}")
        steps.load_and_settle(settings, log_progress)
        if should_start_airflow:
            log_progress("Starting Airflow, which settles every night from now on.")
            lifecycle.start_services(settings)
    except BaseException:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        # `subprocess` does not kill a child if the interrupt arrives while that child is being spawned.
        terminate_processes(psutil.Process().children(recursive=True), timeout_seconds=0)
        if not was_running:
            log_progress("Stopping what was started. Running the demo again carries on from here.")
            lifecycle.stop_services(settings)
        raise
    log_progress("Ready. The fleet keeps reporting.")

    program = "stroomlijn" if shutil.which("stroomlijn") else _get_program_command()
    command_prefix = f"{cleared_variables}STROOMLIJN_HOME={shlex.quote(str(settings.home))} {program}"
    usage_hints = {
        "Look": services["dashboard"].address,
        "Airflow": should_start_airflow and services["airflow"].address,
        "Query": f"{command_prefix} sql 'select * from marts.mart_energy_transition order by year'",
        "Stop": f"{program} demo --stop"
        + (f" --home {shlex.quote(str(settings.home))}" if demo_directory else ""),
    }
    click.echo("".join(f"\n  {label:<8} {text}" for label, text in usage_hints.items() if text))


def _get_program_command() -> str:
    """Return the shell command that invokes this program, for when `stroomlijn` is not on PATH."""
    return shlex.join([sys.executable, "-m", "stroomlijn"] if sys.argv[0].endswith(".py") else sys.argv[:1])

"""`stroomlijn backup` and `stroomlijn restore`."""

import shutil
from pathlib import Path

import click

from stroomlijn.commands.options import get_settings, json_option
from stroomlijn.commands.output import print_json
from stroomlijn.commands.progress import show_spinner
from stroomlijn.core.errors import StroomlijnError


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@json_option
def backup(directory: Path, as_json: bool) -> None:
    """Copy the warehouse, the archive and user-defined models to a new directory, while the platform runs.

    \b
    Example:
      stroomlijn backup /mnt/backups/stroomlijn-$(date +%F)
    """
    from warehouse.maintenance.backup import create_backup

    with show_spinner("Backing up"):
        counts = create_backup(get_settings(), directory, _find_postgres_executable)
    if as_json:
        print_json(counts)
    else:
        click.echo(f"Wrote {counts['bytes'] / 1e6:,.1f} MB to {directory}.")


@click.command()
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--replace", "should_replace", is_flag=True, help="Discard the warehouse's current data.")
def restore(directory: Path, should_replace: bool) -> None:
    """Restore a backup. PostgreSQL must be running and the stream stopped.

    With --replace, meters that were forgotten since the backup are erased again.

    \b
    Example:
      stroomlijn up --only postgres && stroomlijn restore /mnt/backups/monday && stroomlijn up
    """
    from stroomlijn.erasure_workflow import reapply_erasures
    from warehouse.batch.runner import run_batch
    from warehouse.maintenance.backup import restore_backup

    settings = get_settings()
    with show_spinner("Restoring") as on_progress:
        restore_backup(settings, directory, _find_postgres_executable, should_replace)
        if erased_meter_ids := reapply_erasures(settings):
            click.echo(f"Forgotten again: {', '.join(erased_meter_ids)}")
            run_batch(settings, only_stage="meters", on_progress=on_progress).raise_for_errors()
    click.echo("Restored. After `stroomlijn up` the stream lands what Kafka has received since the backup.")


def _find_postgres_executable(executable_name: str) -> Path:
    """Return the path of PostgreSQL's `executable_name`: the local server's own, or else the one on PATH."""
    from stroomlijn.stack.postgres import Postgres

    if (server := Postgres(get_settings())).is_local:
        return server.find_executable(executable_name)
    if not (executable_path := shutil.which(executable_name)):
        raise StroomlijnError(
            f"Executable {executable_name} was not found on PATH: install PostgreSQL's client programs."
        )
    return Path(executable_path)

"""The `stroomlijn` command."""

import logging
from typing import Any, override

import click

from stroomlijn.commands import (
    alerts,
    backup,
    batch,
    catalog,
    cbs,
    dead_letters,
    demo,
    loadtest,
    maintain,
    metabase,
    meters,
    metrics,
    quality,
    sql,
    stack,
    status,
    users,
)
from stroomlijn.core.errors import StroomlijnError


class _ErrorReportingGroup(click.Group):
    """A command group that prints a StroomlijnError or a file's OSError without a traceback."""

    @override
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except StroomlijnError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if not error.filename:
                raise
            raise click.ClickException(f"Cannot access {error.filename}: {error.strerror}.") from None


@click.group(
    cls=_ErrorReportingGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="stroomlijn")
def main() -> None:
    """Dutch smart-meter readings and CBS statistics, live and settled.

    Commands exit with 0 on success, 1 on an error, which they print, and 2 on invalid usage.

    \b
    Example:
      stroomlijn demo
    """
    # Without a handler, the first call to `logging.warning` or the like enables output for every library.
    logging.getLogger().addHandler(logging.NullHandler())


for command in (
    batch.batch,
    catalog.catalog,
    cbs.cbs,
    alerts.alerts,
    backup.backup,
    backup.restore,
    loadtest.loadtest,
    maintain.maintain,
    dead_letters.dead_letters,
    demo.demo,
    meters.meters,
    metabase.metabase,
    metrics.metrics,
    quality.quality,
    sql.sql,
    stack.down,
    stack.env,
    stack.logs,
    stack.serve,
    stack.up,
    status.doctor,
    status.status,
    status.wait,
    users.users,
):
    main.add_command(command)

"""`stroomlijn metabase`."""

from dataclasses import asdict

import click

from stroomlijn.commands.options import get_settings, json_option
from stroomlijn.commands.output import print_json, print_rows
from stroomlijn.core.errors import StroomlijnError


@click.group()
def metabase() -> None:
    """Provision the dashboards in Metabase.

    \b
    Example:
      stroomlijn metabase sync
    """


@metabase.command()
@click.option(
    "--timeout",
    "timeout_seconds",
    type=click.FloatRange(0),
    default=120,
    metavar="S",
    help="Seconds to wait for Metabase to start.",
)
@json_option
def sync(timeout_seconds: float, as_json: bool) -> None:
    """Create or update the connections, cards and dashboards, run each card, and print the links.

    A new Metabase is set up first. Cards that users created there are not modified.

    \b
    Example:
      export STROOMLIJN_METABASE_URL=http://localhost:3000
      export STROOMLIJN_METABASE_EMAIL=you@example.org STROOMLIJN_METABASE_PASSWORD=...
      stroomlijn metabase sync
    """
    from dashboards.metabase import sync as provisioning

    results = provisioning.sync_dashboards(
        get_settings(), timeout_seconds, lambda text: click.echo(text, err=True)
    )
    if as_json:
        print_json([asdict(result) for result in results])
    else:
        rows = [
            (result.title, result.cards, len(result.waiting), len(result.failed), result.url)
            for result in results
        ]
        print_rows(("dashboard", "cards", "waiting", "failed", "link"), rows, "table")
        if any(result.waiting for result in results):
            click.echo(
                "Waiting cards read tables that `stroomlijn batch` has yet to build; --json names them."
            )
    if error_messages := [
        f"{result.title}, {card_title}: {error_message}"
        for result in results
        for card_title, error_message in result.failed.items()
    ]:
        raise StroomlijnError(
            "\n  ".join(["These cards failed. Correct them, then sync again.", *error_messages])
        )

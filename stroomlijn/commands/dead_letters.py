"""`stroomlijn dead-letters`."""

from typing import Any, BinaryIO

import click
from click.core import ParameterSource

from stroomlijn.commands.options import format_option, get_settings
from stroomlijn.commands.output import print_rows
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.schemas import TOPICS

_PREVIEW_BYTES = 80
_topic_option = click.option(
    "--topic", type=click.Choice([topic.name for topic in TOPICS]), help="Only this topic."
)
_limit_option = click.option(
    "--limit", type=click.IntRange(1, 10**9), default=50, help="Maximum number of rows; the newest are shown."
)


@click.group("dead-letters", invoke_without_command=True)
@_topic_option
@_limit_option
@format_option
@click.pass_context
def dead_letters(context: click.Context, **options: Any) -> None:
    """List, export and retry the messages that could not be decoded. The default subcommand is `list`.

    \b
    Example:
      stroomlijn dead-letters export > letters.jsonl
      stroomlijn dead-letters retry --file letters.jsonl
    """
    if context.invoked_subcommand is None:
        context.invoke(list_dead_letters, **options)
    elif any(context.get_parameter_source(name) != ParameterSource.DEFAULT for name in context.params):
        raise click.UsageError(f"Put the options after `{context.invoked_subcommand}`.")


@dead_letters.command("list")
@_topic_option
@_limit_option
@format_option
def list_dead_letters(topic: str | None, limit: int, output_format: str) -> None:
    """List the dead letters that have not been retried.

    \b
    Example:
      stroomlijn dead-letters list --topic meter.readings --format json
    """
    from warehouse.monitoring.dead_letters import DEAD_LETTER_COLUMNS, fetch_pending_dead_letters

    max_payload_bytes = _PREVIEW_BYTES if output_format == "table" else None
    rows = fetch_pending_dead_letters(get_settings(), topic, limit)
    print_rows(
        DEAD_LETTER_COLUMNS,
        ((*metadata, payload[:max_payload_bytes]) for *metadata, payload in rows),
        output_format,
    )


@dead_letters.command("unknown-fields")
@_topic_option
@format_option
def list_unknown_fields(topic: str | None, output_format: str) -> None:
    """List the fields that were ignored in accepted events, with the number of events that had each.

    \b
    Example:
      stroomlijn dead-letters unknown-fields --topic meter.readings
    """
    from warehouse.monitoring.unknown_fields import UNKNOWN_FIELD_COLUMNS, fetch_unknown_fields

    print_rows(UNKNOWN_FIELD_COLUMNS, fetch_unknown_fields(get_settings(), topic), output_format)


@dead_letters.command()
@_topic_option
def export(topic: str | None) -> None:
    """Print every pending dead letter as a line of JSON, with its whole payload.

    \b
    Example:
      stroomlijn dead-letters export > letters.jsonl
    """
    from warehouse.monitoring.dead_letters import fetch_pending_dead_letters, to_export_line

    for dead_letter in fetch_pending_dead_letters(get_settings(), topic):
        click.echo(to_export_line(dead_letter))


@dead_letters.command()
@click.argument("ids", nargs=-1, type=int)
@click.option("--all", "should_retry_all", is_flag=True, help="Retry every pending dead letter.")
@click.option(
    "--file", "export_file", type=click.File("rb"), help="An export whose payloads you have corrected."
)
def retry(ids: tuple[int, ...], should_retry_all: bool, export_file: BinaryIO | None) -> None:
    """Publish dead letters again. A message that is still invalid becomes a dead letter with a new id.

    \b
    Example:
      stroomlijn dead-letters retry 17 18
    """
    from stroomlijn.events.encoding import MAX_MESSAGE_BYTES
    from warehouse.monitoring.dead_letters import parse_export_lines, retry_dead_letters

    if bool(ids) + should_retry_all + (export_file is not None) != 1:
        raise click.UsageError("Specify exactly one of IDS, --all and --file.")
    corrected_payloads = parse_export_lines(export_file or ())
    published_count, oversized_ids = retry_dead_letters(
        get_settings(), None if should_retry_all else ids or list(corrected_payloads), corrected_payloads
    )
    click.echo(f"Published {published_count:,} again; `stroomlijn wait` returns once they have been read.")
    if oversized_ids:
        raise StroomlijnError(
            f"Not published, because a line exceeds {MAX_MESSAGE_BYTES:,} bytes: dead letter "
            f"{', '.join(map(str, oversized_ids))}. Export it, shorten its lines, and use --file."
        )

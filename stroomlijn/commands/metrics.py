"""`stroomlijn metrics`."""

from datetime import datetime

import click

from stroomlijn.commands.options import format_option, get_settings
from stroomlijn.commands.output import print_rows


def _parse_filters(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    """Parse each GROUP=VALUE in `texts` into a (dimension, value) pair."""
    if invalid_texts := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"expected GROUP=VALUE, such as sector=industry, got {invalid_texts[0]!r}.")
    return [(name, value) for name, _, value in (text.partition("=") for text in texts)]


@click.command()
@click.argument("names", nargs=-1, metavar="[METRIC]...")
@click.option(
    "--by", "group_by", default="year", help="Comma-separated dimensions to group by; '' for a single total."
)
@click.option(
    "--where",
    "filters",
    multiple=True,
    callback=_parse_filters,
    metavar="GROUP=VALUE",
    help="Filter on this dimension value; repeatable.",
)
@click.option("--from", "from_date", type=click.DateTime(["%Y-%m-%d"]), help="First date.")
@click.option("--to", "to_date", type=click.DateTime(["%Y-%m-%d"]), help="Last date, inclusive.")
@format_option
def metrics(
    names: tuple[str, ...],
    group_by: str,
    filters: list[tuple[str, str]],
    from_date: datetime | None,
    to_date: datetime | None,
    output_format: str,
) -> None:
    """Query metrics of the semantic layer, or list them if none is named.

    \b
    Examples:
      stroomlijn metrics total_supply_pj renewable_share_pct --from 2020-01-01
      stroomlijn metrics consumption_pj --by year,carrier__name --where sector=households
    """
    from warehouse.batch.cbs import has_synthetic_release
    from warehouse.semantic_layer import MetricQuery, SemanticLayer

    if from_date and to_date and from_date > to_date:
        raise click.UsageError(f"--from {from_date.date()} is after --to {to_date.date()}.")
    settings = get_settings()
    semantic_layer = SemanticLayer(settings)
    if not names:
        rows = [
            (name, description, ", ".join(semantic_layer.get_dimensions([name])))
            for name, description in semantic_layer.metric_descriptions.items()
        ]
        print_rows(["metric", "description", "by"], rows, output_format)
        return
    print_rows(
        *semantic_layer.execute_query(
            MetricQuery(names, group_by.replace(",", " ").split(), filters, from_date, to_date)
        ),
        output_format,
    )
    if has_synthetic_release(settings):
        click.echo("The national energy balance is a synthetic stand-in, not CBS data.", err=True)

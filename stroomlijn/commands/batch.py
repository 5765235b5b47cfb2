"""`stroomlijn batch`."""

from datetime import datetime
from typing import Literal

import click

from stroomlijn.commands.options import get_settings, json_option
from stroomlijn.commands.output import print_json
from stroomlijn.commands.progress import show_spinner

_DATE_TYPE = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.option("--only", "only_stage", type=click.Choice(["meters", "cbs"]), help="Run only this stage.")
@click.option(
    "--from", "from_date", type=_DATE_TYPE, metavar="DATE", help="First Dutch local date to settle again."
)
@click.option(
    "--to", "to_date", type=_DATE_TYPE, metavar="DATE", help="Last date to settle again, inclusive."
)
@click.option("--rebuild", "should_rebuild", is_flag=True, help="Settle all raw and archived data again.")
@json_option
def batch(
    only_stage: Literal["meters", "cbs"] | None,
    from_date: datetime | None,
    to_date: datetime | None,
    should_rebuild: bool,
    as_json: bool,
) -> None:
    """Settle all pending data, as the nightly DAG does.

    Late data needs no dates: it is settled regardless of age. A backfill does not advance the watermark.

    \b
    Example:
      stroomlijn batch
      stroomlijn batch --from 2026-05-01 --to 2026-05-31
    """
    date_range = (from_date.date(), to_date.date()) if from_date and to_date else None
    if (from_date or to_date) and not date_range:
        raise click.UsageError("A backfill needs both --from and --to.")
    if date_range and date_range[0] > date_range[1]:
        raise click.UsageError(f"--from {date_range[0]} is later than --to {date_range[1]}.")
    if date_range and (should_rebuild or only_stage == "cbs"):
        raise click.UsageError("--from and --to cannot be combined with --rebuild or --only cbs.")

    from warehouse.batch.runner import run_batch

    with show_spinner("Building") as on_progress:
        report = run_batch(get_settings(), only_stage, date_range, should_rebuild, on_progress)
    if as_json:
        print_json(report.counts)
    else:
        if meter_counts := report.counts.get("meters"):
            watermark_text = (
                f"; the cut is at {meter_counts['cut_at']:%Y-%m-%d %H:%M} UTC"
                if meter_counts["cut_at"]
                else ""
            )
            click.echo(
                f"Meters: {meter_counts['events']:,} new events, "
                f"{meter_counts['meter_days']:,} meter-days settled{watermark_text}."
            )
        if cbs_counts := report.counts.get("cbs"):
            click.echo("CBS: the marts are built." if cbs_counts["built"] else "CBS: nothing new.")
        if built_model_count := report.counts.get("models", {}).get("built"):
            click.echo(f"Other models: {built_model_count} built.")
    report.raise_for_errors()

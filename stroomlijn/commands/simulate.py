"""`stroomlijn meters simulate`."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import click

from stroomlijn.commands.confirmation import yes_option
from stroomlijn.commands.fleet_confirmation import confirm_adding_simulated_meters
from stroomlijn.commands.options import get_settings, json_option
from stroomlijn.commands.output import print_json
from stroomlijn.commands.progress import show_progress_bars
from stroomlijn.commands.signals import handle_stop_signals
from stroomlijn.core.csv_escaping import CsvWriter
from stroomlijn.core.errors import StroomlijnError

if TYPE_CHECKING:
    import polars as pl

    from stroomlijn.core.config import Settings

_HISTORY_INTERVAL_SECONDS, _LIVE_INTERVAL_SECONDS = 900, 10


@click.command()
@click.option(
    "--meters", "meter_count", type=click.IntRange(1, 10_000_000), default=1000, help="Number of meters."
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=1, help="Random seed; it determines the fleet."
)
@click.option(
    "--days",
    "day_count",
    type=click.FloatRange(0, 20_000, min_open=True),
    help="Days of history, ending now or at --to.",
)
@click.option("--from", "start", metavar="WHEN", help="Start of the history: a Dutch date or a timestamp.")
@click.option(
    "--to", "end", metavar="WHEN", help="End of the history, inclusive: a Dutch date or a timestamp."
)
@click.option(
    "--interval",
    "interval_seconds",
    type=click.IntRange(1, 86_400),
    help="Seconds between readings.  "
    f"[default: {_HISTORY_INTERVAL_SECONDS} in history, {_LIVE_INTERVAL_SECONDS} live]",
)
@click.option(
    "--live", "is_live", is_flag=True, help="Publish in real time, after any history, until stopped."
)
@click.option(
    "--duration",
    "duration_seconds",
    type=click.FloatRange(0, min_open=True),
    help="Stop --live after this many seconds.",
)
@click.option(
    "--per-message",
    "events_per_message",
    type=click.IntRange(1),
    default=1000,
    help="Readings per Kafka message.",
)
@click.option(
    "--faults",
    "should_inject_faults",
    is_flag=True,
    help="Inject duplicates, reordering, late days, gaps, zeros and meter exchanges.",
)
@click.option(
    "--truth",
    "totals_path",
    type=click.Path(dir_okay=False, readable=False, writable=True, allow_dash=True),
    help="Write each meter's true totals to this CSV.",
)
@yes_option
@json_option
def simulate(
    meter_count: int,
    seed: int,
    day_count: float | None,
    start: str | None,
    end: str | None,
    interval_seconds: int | None,
    is_live: bool,
    duration_seconds: float | None,
    events_per_message: int,
    should_inject_faults: bool,
    totals_path: str | None,
    is_confirmed: bool,
    as_json: bool,
) -> None:
    """Register a simulated fleet and publish its readings: by default, those of the last day.

    Meters are named SIM-<seed>-<number>. Runs with the same seed are consistent, whatever their time range
    or interval. Households follow CBS's averages per municipality and dwelling type, if a batch has built
    those before the seed's first run. An instance that has real meters requires confirmation.

    \b
    Example:
      stroomlijn meters simulate --meters 5000 --days 7 --live
    """
    if day_count and start:
        raise click.UsageError("Specify --days or --from, not both.")
    if is_live and end:
        raise click.UsageError("--to cannot be combined with --live. Use --duration to end a live run.")
    if duration_seconds and not is_live:
        raise click.UsageError("--duration requires --live. Use --days for history.")

    from producers.simulator import Fleet
    from producers.simulator.runner import SimulationRunner
    from stroomlijn.events.publisher import Publisher
    from stroomlijn.events.schemas import REGISTRY_TOPIC

    history_timestamps = (
        range(0)
        if is_live and not (day_count or start)
        else _build_history_timestamps(day_count, start, end, interval_seconds)
    )
    settings = get_settings()
    publisher = Publisher(settings)
    confirm_adding_simulated_meters(settings, is_confirmed)
    # Opened after the confirmation, which must change nothing, and before publishing, so that it fails early.
    totals_file = (
        click.get_current_context().with_resource(click.open_file(totals_path, "w", "utf-8"))
        if totals_path
        else None
    )
    with publisher, handle_stop_signals() as stop_event:
        fleet = Fleet(meter_count, seed, get_cached_housing_stock(settings, seed))
        publisher.publish_events(REGISTRY_TOPIC, fleet.build_registrations())
        publisher.flush_messages()
        runner = SimulationRunner(fleet, publisher, events_per_message, should_inject_faults, stop_event)
        with show_progress_bars() as progress_bars:
            task = progress_bars.add_task("Simulating", total=len(history_timestamps))
            runner.publish_history(
                history_timestamps, lambda completed_count: progress_bars.advance(task, completed_count)
            )
        if is_live:
            live_interval_seconds = interval_seconds or _LIVE_INTERVAL_SECONDS
            click.echo(
                f"{meter_count:,} meters report every {live_interval_seconds} s; Ctrl-C stops.",
                err=True,
            )
            runner.publish_live(live_interval_seconds, duration_seconds)
        runner.publish_final_readings()
    first_at, last_at = (
        (f"{timestamp:%Y-%m-%dT%H:%M:%SZ}" for timestamp in runner.published_range)
        if runner.published_range
        else (None, None)
    )
    if as_json:
        print_json(
            {
                "published": runner.published_count,
                "meters": meter_count,
                "first_at": first_at,
                "last_at": last_at,
            }
        )
    elif runner.published_range:
        click.echo(
            f"Published {runner.published_count:,} readings of {meter_count:,} meters, "
            f"from {first_at} to {last_at}."
        )
    if totals_file and runner.published_range:
        totals = fleet.compute_usage_totals(*runner.published_range)
        CsvWriter(totals_file, totals.columns).write_rows(totals.iter_rows())
    if stop_event.is_set() and not is_live:
        raise click.Abort


def _build_history_timestamps(
    day_count: float | None, start: str | None, end: str | None, interval_seconds: int | None
) -> range:
    from producers.simulator.fleet import build_timestamp_range
    from producers.time_range import parse_time_bound
    from stroomlijn.events.schemas import MIN_TIMESTAMP

    interval_seconds = interval_seconds or _HISTORY_INTERVAL_SECONDS
    now = datetime.fromtimestamp(datetime.now(UTC).timestamp() // interval_seconds * interval_seconds, UTC)
    last_at = min(parse_time_bound(end, is_end=True), now) if end else now
    if last_at < MIN_TIMESTAMP:
        raise StroomlijnError(
            f"--to {end} is before the minimum, {MIN_TIMESTAMP:%Y-%m-%d} UTC. Specify a later end."
        )
    first_at = parse_time_bound(start) if start else last_at - timedelta(days=day_count or 1)
    if not (timestamps := build_timestamp_range(first_at, last_at, interval_seconds)):
        raise click.UsageError(
            f"No reading timestamp from {first_at} to {last_at}: --from must be before --to, and in the past."
        )
    return timestamps


def get_cached_housing_stock(settings: Settings, seed: int) -> pl.DataFrame:
    """Return the housing stock for `seed`, built and cached on its first run.

    The stock must not change afterwards: other averages would make the registers discontinuous.
    """
    import polars as pl

    from producers.simulator.housing_stock import build_housing_stock
    from stroomlijn.core.instance_directory import write_private_file
    from warehouse.db.connection import DatabaseUnavailableError
    from warehouse.housing_statistics import read_housing_statistics

    cache_path = settings.instance_directory.ensure_directory("simulator") / f"seed-{seed}.csv"
    if not cache_path.exists():
        municipalities = average_usage = None
        # A host that only produces has neither a database URL nor an initialised instance directory.
        if settings.database_url or settings.instance_directory.state_path.exists():
            with suppress(DatabaseUnavailableError):
                municipalities, average_usage = read_housing_statistics(settings)
        write_private_file(cache_path, build_housing_stock(municipalities, average_usage).write_csv())
    return pl.read_csv(cache_path, infer_schema_length=None)

"""Compare one daily `stroomlijn batch` with a baseline CREATE TABLE AS with lag() over the same readings.

The fleet is quarter-hourly and passes through Kafka. The batch is timed after one day of history,
and again after `--history` days.
"""

import time
from datetime import UTC, date, datetime, timedelta

import click

from benchmarks.temporary_instance import create_temporary_instance, time_command
from producers.simulator import Fleet
from producers.time_range import parse_time_bound
from stroomlijn.core.config import Settings
from stroomlijn.events.schemas import REGISTER_FIELDS
from warehouse.db.connection import fetch_value, open_transaction


@click.command(help=__doc__)
@click.option("--meters", "meter_count", default=50_000)
@click.option(
    "--history", "history_day_count", default=10, help="Days of history before the second batch; 0 skips it."
)
@click.option(
    "--faults", "should_inject_faults", is_flag=True, help="Add duplicates, disorder, gaps, zeros and swaps."
)
def main(meter_count: int, history_day_count: int, should_inject_faults: bool) -> None:
    first_date = datetime.now(UTC).date() - timedelta(days=history_day_count + 5)
    with create_temporary_instance() as settings:
        settled_day_count = 0
        for prior_day_count in (1, history_day_count) if history_day_count > 1 else (1,):
            if prior_day_count > settled_day_count:
                _ingest_readings(
                    meter_count,
                    first_date + timedelta(settled_day_count),
                    first_date + timedelta(prior_day_count - 1),
                    should_inject_faults,
                )
                seconds = time_command("batch")
                click.echo(
                    f"{prior_day_count - settled_day_count} days of history settled in {seconds:.1f} s"
                )
            batch_date, settled_day_count = first_date + timedelta(prior_day_count), prior_day_count + 1
            _ingest_readings(meter_count, batch_date, batch_date, should_inject_faults)
            baseline_seconds, reading_count = _time_baseline_query(settings)
            batch_seconds = time_command("batch")
            _verify_totals(settings, meter_count, first_date, batch_date)
            click.echo(
                f"A batch of {reading_count:,} readings after {prior_day_count} days: "
                f"{batch_seconds:.1f} s, "
                f"{batch_seconds / baseline_seconds:.1f} times the baseline's {baseline_seconds:.1f} s"
            )


def _ingest_readings(meter_count: int, first_date: date, last_date: date, should_inject_faults: bool) -> None:
    time_command(
        "meters",
        "simulate",
        "--meters",
        meter_count,
        "--from",
        first_date,
        "--to",
        last_date,
        *["--faults"] * should_inject_faults,
    )
    time_command("wait", "--timeout", 3600)


def _time_baseline_query(settings: Settings) -> tuple[float, int]:
    """Return the seconds and row count of a lag() query over a copy of the pending readings."""
    delta_columns = ", ".join(
        f"{column} - lag({column}) over in_order as {column}" for column in REGISTER_FIELDS
    )
    with open_transaction(settings) as cursor:
        cursor.execute(
            """create unlogged table pending as select * from raw.meter_readings
            where load_id >= (select min(load_id) from raw.pending_loads); analyze pending"""
        )
    started_at = time.perf_counter()
    with open_transaction(settings) as cursor:
        cursor.execute(
            f"""create table deltas as select meter_id, read_at, {delta_columns} from pending
            window in_order as (partition by meter_id order by read_at)"""
        )
        reading_count = cursor.rowcount
    seconds = time.perf_counter() - started_at
    with open_transaction(settings) as cursor:
        cursor.execute("drop table pending, deltas")
    return seconds, reading_count


def _verify_totals(settings: Settings, meter_count: int, first_date: date, last_date: date) -> None:
    expected_totals = Fleet(meter_count).compute_usage_totals(
        parse_time_bound(str(first_date)), parse_time_bound(str(last_date), is_end=True)
    )
    with open_transaction(settings) as cursor:
        for column in ("import_wh", "export_wh", "gas_dm3"):
            for relation in ("marts.agg_meter_daily", "serving.area_quarter_hour"):
                if (
                    fetch_value(cursor, f"select sum({column}) from {relation}")
                    != expected_totals[column].sum()
                ):
                    raise click.ClickException(
                        f"{relation}.{column} differs from the fleet's expected total."
                    )


if __name__ == "__main__":
    main()

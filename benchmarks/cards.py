"""Time every card on a fleet with a month of history, and on a tenth of that fleet.

Run as `python -m benchmarks.cards --cbs-dir DIR`. Exits with 1 if a card misses a target.
"""

import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import click

from benchmarks.temporary_instance import create_temporary_instance
from dashboards.loader import load_dashboards
from dashboards.queries import QueryRunner
from stroomlijn.commands.output import print_rows
from stroomlijn.core.config import Settings
from stroomlijn.demo import run_command
from warehouse.db.connection import open_connection

_MAX_DURATION_MS, _MAX_GROWTH_FACTOR = 200, 1.5
_ITERATION_COUNT = 15
_METER_TABLES_QUERY = """
    select attrelid::regclass::text,
        string_agg(quote_ident(attname), ', ') filter (where attname <> 'meter_id')
    from pg_attribute join pg_class on attrelid = pg_class.oid
    where relnamespace::regnamespace::text in ('settlement', 'marts') and relkind = 'r'
        and attnum > 0 and not attisdropped and attgenerated = ''
    group by attrelid
    having bool_or(attname = 'meter_id') and count(*) > 1
"""

CardTimings = dict[str, tuple[float, int]]


def load_history(meter_count: int, day_count: int, cbs_directory: Path) -> None:
    """Simulate, ingest and settle `day_count` days of `meter_count` meters, 2% of them with injected faults.

    The CBS marts are built first from `cbs_directory`, so that the simulator distributes meters nationwide.
    """
    run_command("cbs", "replay", "--from", str(cbs_directory))
    run_command("wait")
    run_command("batch", "--only", "cbs")
    injected_meter_count = meter_count // 50
    run_command("meters", "simulate", f"--meters={meter_count - injected_meter_count}", f"--days={day_count}")
    run_command(
        "meters",
        "simulate",
        f"--meters={injected_meter_count}",
        f"--days={day_count}",
        "--seed=2",
        "--faults",
    )
    run_command("wait", "--timeout=3600")
    run_command("batch")
    run_command("quality")


def copy_meters(settings: Settings, scale_factor: int) -> None:
    """Multiply the per-meter tables by `scale_factor` with new meter ids. Per-area tables are unchanged."""
    with closing(open_connection(settings)) as connection, connection.cursor() as cursor:
        connection.autocommit = True
        cursor.execute(_METER_TABLES_QUERY)
        for table, other_columns in cursor.fetchall():
            cursor.execute(
                f"insert into {table} (meter_id, {other_columns}) overriding system value "
                f"select copy || '-' || meter_id, {other_columns} "
                f"from generate_series(2, {scale_factor}) as copy, {table}"
            )
            cursor.execute(f"vacuum analyze {table}")


def load_recent_readings(meter_count: int) -> None:
    run_command("meters", "simulate", f"--meters={meter_count}", "--days=0.05", "--interval=60")
    run_command("wait")
    # The stream writes current power every two seconds.
    time.sleep(3)


def time_cards(settings: Settings) -> CardTimings:
    """Return each card's median duration in ms and row count. Each iteration reconnects, as a page does."""
    iterations = [dict(_time_cards_once(settings)) for _ in range(_ITERATION_COUNT)]
    return {
        name: (statistics.median(timings[name][0] for timings in iterations), iterations[-1][name][1])
        for name in iterations[0]
    }


def _time_cards_once(settings: Settings) -> Iterator[tuple[str, tuple[float, int]]]:
    for dashboard in load_dashboards(settings.home).dashboards:
        with (
            closing(open_connection(settings, "dashboard")) as shared_connection,
            closing(open_connection(settings, "operator")) as operator_connection,
        ):
            query_runners = {
                "shared": QueryRunner(shared_connection),
                "meters": QueryRunner(operator_connection),
            }
            for section, card in dashboard.get_section_card_pairs():
                started_at = time.perf_counter()
                rows = (
                    query_runners[section.access].run_card_query(card, dashboard.default_filter_values).rows
                )
                query_runners[section.access].fetch_card_title(card)
                yield f"{dashboard.name}/{card.name}", (1000 * (time.perf_counter() - started_at), len(rows))


def report_timings(small_fleet_timings: CardTimings, large_fleet_timings: CardTimings) -> bool:
    growth_factors = {
        name: large_fleet_timings[name][0] / small_fleet_timings[name][0] for name in large_fleet_timings
    }
    failed_cards = [
        name
        for name in large_fleet_timings
        if large_fleet_timings[name][0] >= _MAX_DURATION_MS or growth_factors[name] > _MAX_GROWTH_FACTOR
    ]
    rows = [
        (
            name,
            row_count,
            round(small_fleet_timings[name][0], 1),
            round(duration_ms, 1),
            round(growth_factors[name], 2),
            "miss" * (name in failed_cards),
        )
        for name, (duration_ms, row_count) in large_fleet_timings.items()
    ]
    print_rows(("card", "rows", "a tenth (ms)", "whole (ms)", "growth", ""), rows, "table")
    click.echo(
        f"{len(rows) - len(failed_cards)} of {len(rows)} cards take under {_MAX_DURATION_MS} ms "
        f"and grow at most {_MAX_GROWTH_FACTOR}x."
    )
    return not failed_cards


@click.command(context_settings={"show_default": True})
@click.option(
    "--cbs-dir", "cbs_directory", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--meters", "max_meter_count", default=20_000)
@click.option("--days", "day_count", default=30)
@click.option(
    "--copy", "should_copy", is_flag=True, help="Copy the small fleet to build the large one (faster)."
)
def main(cbs_directory: Path, max_meter_count: int, day_count: int, should_copy: bool) -> None:
    timings = []
    with ExitStack() as instance_stack:
        for meter_count in (max_meter_count // 10, max_meter_count):
            if not (should_copy and timings):
                instance_stack.close()
                settings = instance_stack.enter_context(create_temporary_instance())
                load_history(meter_count, day_count, cbs_directory)
            else:
                copy_meters(settings, 10)
            load_recent_readings(meter_count)
            timings.append(time_cards(settings))
    raise SystemExit(not report_timings(*timings))


if __name__ == "__main__":
    main()

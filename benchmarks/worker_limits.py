"""Measure one worker's throughput with invalid messages, and its memory and recovery with a large fleet."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import click
import polars as pl
import psutil

from benchmarks.temporary_instance import create_temporary_instance
from producers.simulator import Fleet
from stroomlijn.core.config import Settings
from stroomlijn.events.encoding import encode_events
from stroomlijn.events.partitioning import compute_partitions
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTRY_TOPIC
from stroomlijn.stack import lifecycle
from stroomlijn.stack.supervisor import Supervisor
from warehouse.db.connection import fetch_value, open_transaction
from warehouse.monitoring.consumer_lag import fetch_consumer_lag, wait_until_ingested

_CORRUPTIONS = (
    lambda line: line[:-1],
    lambda line: line.replace(b'"import_t1_wh":', b'"import_t1_wh":-'),
    lambda line: line.replace(b"Z", b""),
    lambda line: b"\xff" + line,
)


@click.command(help=__doc__)
@click.option("--meters", "meter_count", default=1_000_000, help="Meters in the large fleet.")
@click.option(
    "--messages", "message_count", default=2_000_000, help="Messages per throughput run; 0 skips them."
)
def main(meter_count: int, message_count: int) -> None:
    if message_count:
        with create_temporary_instance() as settings:
            rates = [
                _measure_single_reading_rate(settings, Fleet(20_000, seed), message_count, seed == 2)
                for seed in (1, 2)
            ]
            click.echo(
                f"One reading per message: {rates[0]:,.0f} a second; with 1% invalid "
                f"{rates[1]:,.0f}, or {rates[1] / rates[0]:.0%}"
            )
    with create_temporary_instance() as settings:
        _measure_large_fleet(settings, Fleet(meter_count))


def _measure_single_reading_rate(
    settings: Settings, fleet: Fleet, message_count: int, should_corrupt: bool
) -> float:
    _register_meters(settings, fleet)
    lifecycle.stop_services(settings, ["stream"])
    partitions, corrupted_count = compute_partitions(fleet.meter_ids, settings.partitions), 0
    with Publisher(settings) as publisher:
        for frame in _generate_recent_readings(fleet, message_count // len(fleet), 60):
            for index, line in enumerate(encode_events(READINGS_TOPIC, frame, 1)):
                if should_corrupt and index % 100 == 0:
                    line, corrupted_count = (
                        _CORRUPTIONS[corrupted_count % len(_CORRUPTIONS)](line),
                        corrupted_count + 1,
                    )
                publisher.send_message(READINGS_TOPIC, line, partition=int(partitions[index % len(fleet)]))
    with open_transaction(settings) as cursor:
        cursor.execute("delete from raw.pending_loads")
    lifecycle.start_services(settings, ["stream"])
    wait_until_ingested(settings, 600)
    with open_transaction(settings) as cursor:
        if fetch_value(cursor, "select count(*) from raw.dead_letters") != corrupted_count:
            raise click.ClickException(f"raw.dead_letters does not hold the expected {corrupted_count} rows.")
        cursor.execute("select loaded_at, events from raw.pending_loads order by load_id offset 2")
        loads = cursor.fetchall()
    # Each transaction begins as the one before it ends.
    return sum(event_count for _, event_count in loads[:-1]) / (loads[-1][0] - loads[0][0]).total_seconds()


def _measure_large_fleet(settings: Settings, fleet: Fleet) -> None:
    empty_seconds, _ = _measure_restart(settings)
    _register_meters(settings, fleet)
    lifecycle.stop_services(settings, ["stream"])
    # Eight intervals end just before the second checkpoint is due, which maximises the replay.
    with Publisher(settings) as publisher:
        for frame in _generate_recent_readings(fleet, 8, 900):
            publisher.publish_events(READINGS_TOPIC, frame)
    lifecycle.start_services(settings, ["stream"])
    peak_rss_bytes = 0
    while sum(fetch_consumer_lag(settings).values()):
        peak_rss_bytes = max(peak_rss_bytes, _get_worker_rss_bytes(settings))
        time.sleep(0.1)
    seconds, restart_rss_bytes = _measure_restart(settings)
    click.echo(
        f"{len(fleet):,} meters: at most {max(peak_rss_bytes, restart_rss_bytes) / 1e9:.2f} GB; "
        f"resumed in {seconds:.1f} s, "
        f"{seconds / empty_seconds:.1f} times the {empty_seconds:.1f} s of an empty start"
    )


def _register_meters(settings: Settings, fleet: Fleet) -> None:
    with Publisher(settings) as publisher:
        publisher.publish_events(REGISTRY_TOPIC, fleet.build_registrations())
    wait_until_ingested(settings, 600)


def _generate_recent_readings(
    fleet: Fleet, interval_count: int, interval_seconds: int
) -> Iterator[pl.DataFrame]:
    now = datetime.now(UTC)
    return fleet.generate_readings(
        now - timedelta(seconds=interval_count * interval_seconds), now, interval_seconds
    )


def _measure_restart(settings: Settings) -> tuple[float, int]:
    """Return the seconds until a restarted worker is healthy, and its RSS. A stop writes no checkpoint."""
    lifecycle.stop_services(settings, ["stream"])
    started_at = time.perf_counter()
    lifecycle.start_services(settings, ["stream"])
    return time.perf_counter() - started_at, _get_worker_rss_bytes(settings)


def _get_worker_rss_bytes(settings: Settings) -> int:
    return (
        psutil.Process(Supervisor(settings.instance_directory).get_process_ids()["stream-0"])
        .memory_info()
        .rss
    )


if __name__ == "__main__":
    main()

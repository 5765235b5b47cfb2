"""One Kafka and one PostgreSQL for all engines, with topics and a database per workload."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import polars as pl

from benchmarks.comparison.environments import PEERS_DIRECTORY
from benchmarks.temporary_instance import create_temporary_instance
from stroomlijn.core.config import Settings
from stroomlijn.loadtest.constant_rate_meters import ConstantRateFleet
from stroomlijn.loadtest.message_generator import ExpectedTotals, MessageGenerator
from stroomlijn.loadtest.sandbox import Sandbox, get_server_settings, open_sandbox
from stroomlijn.loadtest.schedule import RateSchedule
from stroomlijn.loadtest.sender import MessageSender
from stroomlijn.stack import kafka, lifecycle, postgres
from warehouse.db.connection import Cursor, open_transaction
from warehouse.db.csv_copy import read_frame

# Meters report each minute, or more often where the history would not fit in the live window.
_INTERVAL_SECONDS = 60
_MAX_HISTORY_SECONDS = 86_400


@contextmanager
def start_shared_servers() -> Iterator[dict[str, Any]]:
    """Start Kafka and PostgreSQL as `stroomlijn up` does, with two overrides that the measurement needs."""
    build_default_properties = kafka.build_node_properties
    # A peer's processes must join their group together: moving a partition would lose its state.
    overrides = {"group.initial.rebalance.delay.ms": 1500}
    with (
        patch.object(
            kafka, "build_node_properties", lambda *node: build_default_properties(*node) | overrides
        ),
        patch.object(
            postgres, "SERVER_CONFIGURATION", postgres.SERVER_CONFIGURATION + "track_commit_timestamp = on\n"
        ),
        create_temporary_instance(("kafka", "postgres")) as settings,
    ):
        yield get_server_settings(settings)


@dataclass(frozen=True)
class Workload:
    sandbox: Sandbox
    fleet: ConstantRateFleet
    readings_per_message: int
    expected_totals: ExpectedTotals

    @property
    def settings(self) -> Settings:
        return self.sandbox.settings

    def send_readings(
        self, schedule: RateSchedule, start_epoch_seconds: int
    ) -> tuple[MessageGenerator, MessageSender]:
        generator = MessageGenerator(self.fleet, schedule, self.readings_per_message, start_epoch_seconds)
        sender = MessageSender(self.settings, generator, self.expected_totals)
        sender.send_messages()
        return generator, sender

    def fill_topic(self, min_reading_count: int) -> MessageGenerator:
        """Send at least `min_reading_count` readings with recent timestamps, without rate limiting."""
        min_reading_count += self.readings_per_message * len(self.fleet.partition_sizes)
        rate = max(len(self.fleet) / _INTERVAL_SECONDS, min_reading_count / _MAX_HISTORY_SECONDS)
        return self.send_readings(
            RateSchedule(rate, min_reading_count / rate), int(time.time() - min_reading_count / rate) - 2
        )[0]

    def reset_database(self) -> None:
        """Restore the database to its state after meter registration. The topics are unchanged."""
        with self.sandbox.open_admin_cursor() as cursor:
            cursor.execute(f"drop database {self.sandbox.database_name} (force)")
            cursor.execute(
                f"create database {self.sandbox.database_name} template {self.sandbox.database_name}_empty"
            )
            cursor.execute("checkpoint")


@contextmanager
def create_workload(
    server_settings: dict[str, Any], meter_count: int, readings_per_message: int
) -> Iterator[Workload]:
    with open_sandbox(server_settings) as sandbox:
        fleet = ConstantRateFleet(meter_count, sandbox.settings.partitions)
        sandbox.start_services()
        sandbox.register_meters(fleet)
        lifecycle.stop_services(sandbox.settings)
        with open_transaction(sandbox.settings) as cursor:
            cursor.execute((PEERS_DIRECTORY / "tables.sql").read_text())
        with sandbox.open_admin_cursor() as cursor:
            cursor.execute(f"create database {sandbox.database_name}_empty template {sandbox.database_name}")
        try:
            yield Workload(sandbox, fleet, readings_per_message, ExpectedTotals(meter_count))
        finally:
            with sandbox.open_admin_cursor() as cursor:
                cursor.execute(f"drop database {sandbox.database_name}_empty")


def fetch_commit_timeline(
    cursor: Cursor, transaction_ids_query: str, should_group_by_meter: bool = False
) -> pl.DataFrame:
    """Return each transaction's `committed_at` (epoch seconds, from PostgreSQL) and `reading_count`."""
    meter_column = ", meter_id" if should_group_by_meter else ""
    query = f"""
        select extract(epoch from pg_xact_commit_timestamp(writer)), count(*){meter_column}
        from ({transaction_ids_query}) as readings group by writer{meter_column}
    """
    schema = {"committed_at": pl.Float64, "reading_count": pl.Int64} | (
        {"meter_id": pl.String} if should_group_by_meter else {}
    )
    return read_frame(cursor, query, schema).sort("committed_at")

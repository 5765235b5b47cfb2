"""Baselines for the two halves of the job: consuming only, and COPY of one row per reading only."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl
from confluent_kafka import Consumer, TopicPartition

from benchmarks.comparison.infrastructure import Workload
from stream_processors.consumer import CONSUMER_TUNING
from stroomlijn.events.kafka_admin import build_client_config, get_topic_name
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTER_FIELDS
from warehouse.db.connection import open_transaction
from warehouse.db.csv_copy import COPY_CHUNK_BYTES, copy_frame

_COPY_ROW_COUNT = 50_000
_COPY_CONNECTION_COUNT = 2


def measure_consume_baseline(workload: Workload, warm_up_reading_count: int) -> dict[str, Any]:
    """Measure one consumer with the worker's configuration that fetches and discards each payload."""
    consumer_config = CONSUMER_TUNING | {"group.id": "unused", "enable.auto.commit": False}
    topic = get_topic_name(workload.settings, READINGS_TOPIC)
    remaining_count = workload.expected_totals.reading_count // workload.readings_per_message
    timed_count, started_at = 0, 0.0
    with closing(Consumer(build_client_config(workload.settings) | consumer_config)) as consumer:
        consumer.assign(
            [TopicPartition(topic, partition, 0) for partition in range(len(workload.fleet.partition_sizes))]
        )
        while remaining_count:
            batch = consumer.consume(min(remaining_count, max(1, 2000 // workload.readings_per_message)), 1)
            remaining_count -= len([message.value() for message in batch])
            if (
                not started_at
                and workload.expected_totals.reading_count - remaining_count * workload.readings_per_message
                >= warm_up_reading_count
            ):
                timed_count, started_at = remaining_count * workload.readings_per_message, time.monotonic()
        return _build_rate_result(timed_count, started_at)


def measure_copy_baseline(workload: Workload, warm_up_reading_count: int) -> dict[str, Any]:
    """Measure binary COPY of pre-encoded rows into `peer.readings`."""
    workload.reset_database()
    meter_indices = np.arange(_COPY_ROW_COUNT) % len(workload.fleet)
    read_at_us = workload.expected_totals.first_read_at_us[meter_indices].clip(
        max=workload.expected_totals.last_read_at_us.max()
    )
    read_at = pl.Series("read_at", read_at_us).cast(pl.Datetime("us", "UTC"))
    registers = map(
        pl.Series,
        REGISTER_FIELDS,
        workload.fleet.compute_register_values(meter_indices, read_at_us),
        strict=True,
    )
    frame = pl.DataFrame([workload.fleet.meter_ids.gather(meter_indices), read_at, *registers])
    target, encoded_rows = f"peer.readings ({', '.join(frame.columns)})", io.BytesIO()
    with open_transaction(workload.settings) as cursor:
        copy_frame(cursor, "peer.readings", frame)
        cursor.copy_expert(f"copy {target} to stdout (format binary)", encoded_rows)

    def copy_rows(copy_count: int) -> None:
        with open_transaction(workload.settings) as cursor:
            for _ in range(copy_count):
                statement = f"copy {target} from stdin (format binary)"
                cursor.copy_expert(statement, io.BytesIO(encoded_rows.getvalue()), COPY_CHUNK_BYTES)
                cursor.connection.commit()

    copy_rows(warm_up_reading_count // _COPY_ROW_COUNT)
    copy_count = max(
        1,
        (workload.expected_totals.reading_count - warm_up_reading_count)
        // _COPY_ROW_COUNT
        // _COPY_CONNECTION_COUNT,
    )
    started_at = time.monotonic()
    with ThreadPoolExecutor() as pool:
        list(pool.map(copy_rows, [copy_count] * _COPY_CONNECTION_COUNT))
    return _build_rate_result(copy_count * _COPY_CONNECTION_COUNT * _COPY_ROW_COUNT, started_at)


def _build_rate_result(timed_count: int, started_at: float) -> dict[str, Any]:
    elapsed_seconds = time.monotonic() - started_at
    return {
        "rate": round(timed_count / elapsed_seconds),
        "readings": timed_count,
        "seconds": round(elapsed_seconds, 2),
    }


BASELINES = {"only-consuming": measure_consume_baseline, "only-copy": measure_copy_baseline}

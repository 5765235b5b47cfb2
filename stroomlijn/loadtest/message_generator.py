"""Generate the messages of a load test and their scheduled send times.

Each partition cycles through its meters, at a fraction of the rate proportional to their number. A message is
scheduled at the time of its last reading. That time depends only on the partition and the message index, so
send times need not be logged.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stroomlijn.events.arrays import Int64Array
from stroomlijn.events.encoding import encode_events
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTER_FIELDS
from stroomlijn.loadtest.constant_rate_meters import ConstantRateFleet
from stroomlijn.loadtest.schedule import RateSchedule, SecondsArray

_CLEAN, _DUPLICATE, _LATE, _MALFORMED, _ZERO, _SPIKE = range(6)
_FAULT_TYPES = ("duplicate", "late", "garbage", "zero", "spike")
_SPIKE_DELTA = 50_000_000
_READINGS_PER_BLOCK = 24_000


@dataclass(frozen=True)
class MessageBlock:
    """Messages in scheduled order, with the per-reading data from which expected totals are computed."""

    scheduled_seconds: SecondsArray
    partitions: list[int]
    keys: list[str | None]
    payloads: list[bytes]
    # The remaining fields are per reading.
    meter_indices: Int64Array
    read_at_us: Int64Array
    reading_kinds: NDArray[Any]
    register_values: Int64Array


class ExpectedTotals:
    """Aggregates of the sent readings, which determine the expected contents of the warehouse."""

    def __init__(self, meter_count: int) -> None:
        self.first_read_at_us = np.full(meter_count, np.iinfo(np.int64).max)
        self.last_read_at_us = np.zeros(meter_count, np.int64)
        self.has_outlier = np.zeros(meter_count, bool)
        self.reading_count = self.malformed_count = self.register_sum = 0

    def add_block(self, block: MessageBlock, reading_count: int) -> None:
        """Add the first `reading_count` readings of `block` to the totals."""
        meter_indices, read_at_us, reading_kinds = (
            block.meter_indices[:reading_count],
            block.read_at_us[:reading_count],
            block.reading_kinds[:reading_count],
        )
        is_clean, is_valid = reading_kinds == _CLEAN, reading_kinds <= _LATE
        np.minimum.at(self.first_read_at_us, meter_indices[is_clean], read_at_us[is_clean])
        np.maximum.at(self.last_read_at_us, meter_indices[is_valid], read_at_us[is_valid])
        malformed_count = int((reading_kinds == _MALFORMED).sum())
        self.malformed_count += malformed_count
        self.reading_count += reading_count - malformed_count
        self.has_outlier[meter_indices[reading_kinds >= _ZERO]] = True
        self.register_sum += int(block.register_values[:, :reading_count].sum())


@dataclass(frozen=True)
class MessageGenerator:
    fleet: ConstantRateFleet
    schedule: RateSchedule
    readings_per_message: int
    # The Unix time, in whole seconds, at which the schedule starts.
    start_epoch_seconds: int
    # The fraction of readings that each fault type replaces.
    fault_fractions: Mapping[str, float] = field(default_factory=dict)

    def count_full_messages(self, reading_count: float) -> Int64Array:
        """Return each partition's full message count after the fleet's first `reading_count` readings."""
        return (
            int(reading_count) * self.fleet.partition_sizes // (len(self.fleet) * self.readings_per_message)
        )

    def compute_scheduled_seconds(self, partitions: Any, message_indices: Int64Array) -> SecondsArray:
        return self._compute_reading_seconds(
            partitions, (message_indices + 1) * self.readings_per_message - 1
        )

    def compute_read_at_us(self, partitions: Any, reading_indices: Int64Array) -> Int64Array:
        # Use whole seconds, as real meters do, unless a meter's consecutive readings could share a timestamp.
        cycle_us = len(self.fleet) / self.schedule.peak_rate * 1e6
        resolution_us = next(
            (candidate_us for candidate_us in (1_000_000, 1000) if cycle_us > 1.5 * candidate_us), 1
        )
        elapsed_us = np.rint(self._compute_reading_seconds(partitions, reading_indices) * 1e6).astype(
            np.int64
        )
        return self.start_epoch_seconds * 1_000_000 + elapsed_us // resolution_us * resolution_us

    def generate_blocks(self, previous_read_at_us: Int64Array) -> Iterator[MessageBlock]:
        """Yield the schedule's messages in blocks.

        `previous_read_at_us` holds each meter's last timestamp before this schedule. A duplicate or late
        reading in the first cycle refers to it.
        """
        reading_count = self.schedule.reading_count
        for reading_offset in range(0, reading_count, _READINGS_PER_BLOCK):
            start_indices, end_indices = (
                self.count_full_messages(reading_offset),
                self.count_full_messages(min(reading_offset + _READINGS_PER_BLOCK, reading_count)),
            )
            if (end_indices > start_indices).any():
                yield self._build_block(start_indices, end_indices, previous_read_at_us)

    def _compute_reading_seconds(self, partitions: Any, reading_indices: Int64Array) -> SecondsArray:
        """Return the seconds from the start at which `partitions` take their readings `reading_indices`."""
        return self.schedule.compute_elapsed_seconds(
            (reading_indices + 1) * len(self.fleet) / self.fleet.partition_sizes[partitions]
        )

    def _build_block(
        self, start_indices: Int64Array, end_indices: Int64Array, previous_read_at_us: Int64Array
    ) -> MessageBlock:
        """Build each partition's messages from `start_indices` up to, but excluding, `end_indices`."""
        message_partitions = np.repeat(np.arange(len(start_indices)), end_indices - start_indices)
        message_indices = np.concatenate(list(map(np.arange, start_indices, end_indices, strict=True)))
        scheduled_seconds = self.compute_scheduled_seconds(message_partitions, message_indices)
        sort_indices = np.argsort(scheduled_seconds, kind="stable")
        message_partitions, message_indices = message_partitions[sort_indices], message_indices[sort_indices]

        partitions = np.repeat(message_partitions, self.readings_per_message)
        reading_indices = (
            message_indices[:, None] * self.readings_per_message + np.arange(self.readings_per_message)
        ).ravel()
        partition_sizes = self.fleet.partition_sizes[partitions]
        meter_indices = self.fleet.partition_start_indices[partitions] + reading_indices % partition_sizes
        read_at_us = self.compute_read_at_us(partitions, reading_indices)
        reading_kinds = self._draw_reading_kinds(len(meter_indices))
        if len(backdated_indices := np.flatnonzero((reading_kinds == _DUPLICATE) | (reading_kinds == _LATE))):
            previous_indices = (reading_indices - partition_sizes)[backdated_indices]
            repeated_at_us = np.where(
                previous_indices < 0,
                previous_read_at_us[meter_indices[backdated_indices]],
                self.compute_read_at_us(partitions[backdated_indices], previous_indices),
            )
            read_at_us[backdated_indices] = repeated_at_us - (reading_kinds[backdated_indices] == _LATE)
        register_values = self.fleet.compute_register_values(meter_indices, read_at_us)
        register_values[:, reading_kinds == _SPIKE] += _SPIKE_DELTA
        register_values[:, (reading_kinds == _ZERO) | (reading_kinds == _MALFORMED)] = 0

        meter_ids = self.fleet.meter_ids.gather(meter_indices)
        keys = meter_ids.to_list() if self.readings_per_message == 1 else [None] * len(message_indices)
        malformed_indices = np.flatnonzero(reading_kinds == _MALFORMED)
        read_at = pl.Series("read_at", read_at_us).cast(pl.Datetime("us", "UTC"))
        frame = pl.DataFrame(
            [
                meter_ids.scatter(malformed_indices, "!"),
                read_at,
                *map(pl.Series, REGISTER_FIELDS, register_values, strict=True),
            ]
        )
        payloads = list(encode_events(READINGS_TOPIC, frame, self.readings_per_message))
        for payload_index in np.unique(malformed_indices // self.readings_per_message):
            # Without its closing quote the line is invalid JSON.
            payloads[payload_index] = payloads[payload_index].replace(b'"!"', b'"!')
        return MessageBlock(
            scheduled_seconds[sort_indices],
            message_partitions.tolist(),
            keys,
            payloads,
            meter_indices,
            read_at_us,
            reading_kinds,
            register_values,
        )

    def _draw_reading_kinds(self, reading_count: int) -> NDArray[Any]:
        """Return `reading_count` random reading kinds, distributed according to `fault_fractions`."""
        if not self.fault_fractions:
            return np.zeros(reading_count, np.int8)
        fractions = [self.fault_fractions.get(fault_type, 0) for fault_type in _FAULT_TYPES]
        return self.fleet.rng.choice(len(fractions) + 1, reading_count, p=[1 - sum(fractions), *fractions])

"""Latency from a message's scheduled send time until it is visible in PostgreSQL."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from stroomlijn.events.arrays import Int64Array
from stroomlijn.loadtest.message_generator import MessageGenerator
from stroomlijn.loadtest.schedule import SecondsArray

# Above this message count, latency is computed from an evenly spaced sample of at most about this size.
_MAX_SAMPLE_SIZE = 2_000_000


@dataclass(frozen=True)
class Percentiles:
    p50: float
    p95: float
    p99: float
    max: float


def compute_latencies(
    generator: MessageGenerator, observed_at_seconds: SecondsArray, committed_counts: Int64Array
) -> pl.DataFrame:
    """Return the scheduled time (`due`) and `latency`, in seconds, of `generator`'s committed messages.

    `committed_counts[i, p]` is the number of partition p's messages visible at `observed_at_seconds[i]`.
    """
    stride = 1 + int(committed_counts[-1].sum()) // _MAX_SAMPLE_SIZE
    frames = []
    for partition, partition_counts in enumerate(committed_counts.T):
        message_indices = np.arange(0, partition_counts[-1], stride)
        scheduled_seconds = generator.compute_scheduled_seconds(partition, message_indices)
        visible_at_seconds = observed_at_seconds[partition_counts.searchsorted(message_indices, "right")]
        frames.append(
            pl.DataFrame({"due": scheduled_seconds, "latency": visible_at_seconds - scheduled_seconds})
        )
    return pl.concat(frames)


def compute_percentiles(latency_seconds: pl.Series) -> Percentiles:
    quantiles = np.quantile(latency_seconds.to_numpy(), [0.5, 0.95, 0.99, 1], method="inverted_cdf")
    return Percentiles(*quantiles.round(4).tolist())

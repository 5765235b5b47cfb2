"""The worker's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

_BUCKETS_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)

_COUNTERS = (
    Counter("stroomlijn_messages", "Kafka messages committed.", ["topic"]),
    Counter("stroomlijn_events", "Events committed.", ["topic"]),
    Counter("stroomlijn_dead_letters", "Dead letters committed.", ["topic"]),
)
_LAG_GAUGE = Gauge("stroomlijn_lag_messages", "Consumer lag of this worker's partitions.", ["topic"])
_LATENCY_HISTOGRAM = Histogram(
    "stroomlijn_latency_seconds",
    "Time from the Kafka timestamp of a batch's first message to its commit.",
    ["topic"],
    buckets=_BUCKETS_SECONDS,
)
BATCH_DURATION_HISTOGRAM = Histogram(
    "stroomlijn_batch_seconds", "Time per batch.", ["topic", "stage"], buckets=_BUCKETS_SECONDS
)
RECOVERY_COUNTER = Counter("stroomlijn_recoveries", "Consumer restarts after an error.", ["topic"])


def record_batch(
    topic_name: str, counts: tuple[int, int, int], lag_message_count: int, latency_seconds: float | None
) -> None:
    """Record a committed batch. `counts` is its message count, event count and dead-letter count."""
    for counter, count in zip(_COUNTERS, counts, strict=True):
        counter.labels(topic_name).inc(count)
    _LAG_GAUGE.labels(topic_name).set(lag_message_count)
    if latency_seconds is not None:
        _LATENCY_HISTOGRAM.labels(topic_name).observe(max(0, latency_seconds))

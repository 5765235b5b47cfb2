"""Scan what a range of offsets holds in Kafka: messages, committed or not, and transaction markers.

librdkafka delivers no marker. It counts them only in the debug line that it logs for each fetch response.
"""

import re
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from stroomlijn.core.config import Settings
from stroomlijn.events.kafka_admin import KafkaUnavailableError, get_topic_name
from stroomlijn.events.schemas import Topic
from stroomlijn.events.uncommitted_reader import open_uncommitted_reader

_INACTIVITY_TIMEOUT_SECONDS = 30
_FETCH_LINE_PATTERN = re.compile(
    r"Enqueue (\d+) .* \[(\d+)\] fetch queue \(.*last_offset (\d+), (\d+) ctrl msgs"
)


class FetchResponse(NamedTuple):
    # Messages and markers.
    record_count: int
    last_offset: int
    marker_count: int


@dataclass
class LogScan:
    message_offsets: list[int] = field(default_factory=list)
    # The responses that overlap the range. The last one may extend past its end.
    responses: list[FetchResponse] = field(default_factory=list)


class _FetchLogHandler:
    """A logger for librdkafka that collects the fetch responses by partition."""

    def __init__(self) -> None:
        self.responses: dict[int, list[FetchResponse]] = defaultdict(list)

    def log(self, _level: int, template: str, *arguments: object) -> None:
        if match := _FETCH_LINE_PATTERN.search(template % arguments):
            record_count, partition, last_offset, marker_count = map(int, match.groups())
            self.responses[partition].append(FetchResponse(record_count, last_offset, marker_count))


def scan_log(
    settings: Settings, topic: Topic, offset_ranges: Mapping[int, range], fetch_bytes: int = 1_000_000
) -> dict[int, LogScan]:
    """Scan `offset_ranges` of `topic`, by partition. With `fetch_bytes` 1, a response is one record batch.

    Raise KafkaException if a range is outside the log, and KafkaUnavailableError if Kafka does not respond.
    """
    scans = {partition: LogScan() for partition in offset_ranges}
    pending_partitions, log_handler = set(offset_ranges), _FetchLogHandler()
    config: dict[str, Any] = {
        "max.partition.fetch.bytes": fetch_bytes,
        "enable.partition.eof": True,
        "debug": "msg",
        "log_level": 7,
        "logger": log_handler,
    }
    start_offsets = {partition: offsets.start for partition, offsets in offset_ranges.items()}
    topic_name, last_message_at = get_topic_name(settings, topic), time.monotonic()
    with open_uncommitted_reader(settings, topic, start_offsets, **config) as consumer:
        while pending_partitions:
            message: Any = consumer.poll(0.1)
            if message is None:
                if time.monotonic() - last_message_at > _INACTIVITY_TIMEOUT_SECONDS:
                    raise KafkaUnavailableError(
                        f"Kafka returned no message of {topic_name} within {_INACTIVITY_TIMEOUT_SECONDS} s."
                    )
                continue
            error, partition, last_message_at = message.error(), message.partition(), time.monotonic()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if error or message.offset() >= offset_ranges[partition].stop:
                pending_partitions.discard(partition)
                consumer.pause([TopicPartition(topic_name, partition)])
            else:
                scans[partition].message_offsets.append(message.offset())
    for partition, scan in scans.items():
        for response in log_handler.responses[partition]:
            scan.responses.append(response)
            if response.last_offset >= offset_ranges[partition].stop - 1:
                break
    return scans

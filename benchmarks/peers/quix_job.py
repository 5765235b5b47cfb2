"""Quix Streams: one application per process in one consumer group, with a custom sink for COPY.

The previous readings are in a dictionary. Quix's built-in state, in RocksDB, is kept per message key, and a
packed message has no meter as its key.
"""

from typing import Any

from quixstreams import Application
from quixstreams.sinks import BaseSink

from benchmarks.peers.job import LIBRDKAFKA_CONFIG, SETTINGS, PostgresWriter


class CopySink(BaseSink):
    """Unlike BatchingSink, writes all partitions in one transaction."""

    def setup(self) -> None:
        self._writer = PostgresWriter()
        self._messages: list[bytes] = []

    def add(
        self, value: bytes, key: Any, timestamp: int, headers: Any, topic: str, partition: int, offset: int
    ) -> None:
        self._messages.append(value)

    def flush(self) -> None:
        self._writer.write_messages(self._messages)
        self._messages = []


app = Application(
    broker_address=SETTINGS.kafka,
    consumer_group=SETTINGS.group,
    auto_offset_reset="earliest",
    auto_create_topics=False,
    commit_every=SETTINGS.batch,
    commit_interval=SETTINGS.linger_ms / 1000,
    consumer_poll_timeout=0.02,
    consumer_extra_config=LIBRDKAFKA_CONFIG,
    # Two processes that create the same directory concurrently would crash.
    state_dir=f"quix-{SETTINGS.process}",
    loglevel="WARNING",
)
app.dataframe(app.topic(SETTINGS.topic, value_deserializer="bytes")).sink(CopySink())
app.run()

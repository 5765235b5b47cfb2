"""Start and stop Stroomlijn or a peer, and name the tables that hold its output."""

import json
import os
import secrets
import signal
import subprocess
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import asdict

from confluent_kafka import Consumer

from benchmarks.comparison.environments import PEERS, PEERS_DIRECTORY, Tuning, ensure_peer_interpreter
from benchmarks.comparison.infrastructure import Workload
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.kafka_admin import build_client_config, get_topic_name
from stroomlijn.events.schemas import READINGS_TOPIC
from stroomlijn.stack import lifecycle
from warehouse.db.connection import Cursor, fetch_value, get_connection_parameters


class Engine(ABC):
    """A stream engine that runs for the duration of a `with` block."""

    readings_table: str
    # A query for each reading's meter_id, and the id of the transaction that wrote it (`writer`).
    transaction_ids_query: str
    totals_table: str
    jit_warm_up_seconds: float = 0
    # Whether readings and totals are committed by separate connections.
    has_separate_commits = False

    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    @abstractmethod
    def __enter__(self) -> None: ...

    @abstractmethod
    def __exit__(self, *_: object) -> None: ...

    @abstractmethod
    def count_aggregated_readings(self, cursor: Cursor) -> int:
        """Return how many readings `totals_table` includes. Cheap enough to poll."""

    def flush_outputs(self) -> None:  # noqa: B027
        """Make `totals_table` consistent with `readings_table`, if the two are committed separately."""


class StroomlijnEngine(Engine):
    readings_table = "raw.meter_readings"
    transaction_ids_query = "select xmin as writer, unnest(meter_id_list) as meter_id from raw.reading_blocks"
    totals_table = "live.area_quarter_hour"

    def __init__(self, workload: Workload, worker_count: int = 1) -> None:
        super().__init__(workload)
        self._worker_count = worker_count

    def __enter__(self) -> None:
        self.workload.sandbox.start_services("stream", self._worker_count)

    def __exit__(self, *_: object) -> None:
        lifecycle.stop_services(self.workload.settings)

    def count_aggregated_readings(self, cursor: Cursor) -> int:
        query = "select coalesce(sum(next_offset), 0) from raw.stream_offsets where topic = %s"
        return int(fetch_value(cursor, query, [READINGS_TOPIC.name])) * self.workload.readings_per_message


class PeerEngine(Engine):
    readings_table = "peer.readings"
    transaction_ids_query = "select xmin as writer, meter_id from peer.readings"
    totals_table = "peer.area_totals"

    def __init__(self, workload: Workload, peer_name: str, tuning: Tuning) -> None:
        super().__init__(workload)
        self._name, self._tuning, self._peer = peer_name, tuning, PEERS[peer_name]
        self._consumer_group = f"{peer_name}-{secrets.token_hex(4)}"
        self._displacing_consumers: list[Consumer] = []
        self._log_path = workload.sandbox.root_directory / f"{peer_name}.log"
        self.jit_warm_up_seconds = self._peer.jit_warm_up_seconds
        self.has_separate_commits = self._peer.has_native_connectors

    def __enter__(self) -> None:
        settings = self.workload.settings
        process_indices = range(1 if self._peer.has_native_connectors else self._tuning.parallel)
        peer_settings = asdict(self._tuning) | {
            "kafka": settings.kafka_servers,
            "topic": get_topic_name(settings, READINGS_TOPIC),
            "group": self._consumer_group,
            "database": get_connection_parameters(settings),
            "packed": self.workload.readings_per_message > 1,
            "ports": [settings.instance_directory.get_port(f"peer-{index}") for index in process_indices],
        }
        # A licence key would turn Pathway's telemetry on, and Quix's variables would point it at its cloud.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(("PATHWAY_", "QUIX"))
        }
        environment |= {
            "PYTHONPATH": str(PEERS_DIRECTORY.parents[1]),
            "DO_NOT_TRACK": "1",
            "JVM_ARGS": "-XX:+UseParallelGC -Xms2g -Xmx4g -Duser.timezone=UTC",
        }
        with self._log_path.open("w") as log_file:
            self._processes = [
                subprocess.Popen(
                    [ensure_peer_interpreter(self._name), "-m", f"benchmarks.peers.{self._name}_job"],
                    env=environment | {"PEER_SETTINGS": json.dumps(peer_settings | {"process": index})},
                    cwd=settings.instance_directory.ensure_directory("peers"),
                    stdin=subprocess.DEVNULL,
                    stdout=log_file,
                    stderr=log_file,
                    process_group=0,
                )
                for index in process_indices
            ]

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        for consumer in self._displacing_consumers:
            consumer.close()

    def count_aggregated_readings(self, cursor: Cursor) -> int:
        if any(process.poll() for process in self._processes):
            raise StroomlijnError(f"{self._peer.title} stopped:\n{self._log_path.read_text()[-3000:]}")
        return int(fetch_value(cursor, "select coalesce(sum(readings), 0) from peer.area_totals"))

    def flush_outputs(self) -> None:
        if self._name == "flink":
            self._processes[0].send_signal(signal.SIGUSR1)
            self._processes[0].wait(120)
        elif self._name == "pathway":
            # Pathway has no stop API, so consumers whose client ids sort first take over its partitions.
            settings = self.workload.settings
            consumer_config = build_client_config(settings) | {
                "group.id": self._consumer_group,
                "client.id": "0",
            }
            self._displacing_consumers = [Consumer(consumer_config) for _ in range(settings.partitions)]
            for consumer in self._displacing_consumers:
                consumer.subscribe([get_topic_name(settings, READINGS_TOPIC)])

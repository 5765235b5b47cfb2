"""Bytewax: its Kafka source, and a sink per worker. Workers own whole partitions, so nothing is exchanged."""

import bytewax.operators as op
from bytewax.connectors.kafka import KafkaSource, KafkaSourceMessage
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.run import cli_main

from benchmarks.peers.job import LIBRDKAFKA_CONFIG, SETTINGS, PostgresWriter


class CopyPartition(StatelessSinkPartition):
    def __init__(self) -> None:
        self._writer = PostgresWriter()

    def write_batch(self, items: list[KafkaSourceMessage]) -> None:
        self._writer.write_messages(item.value for item in items)


class CopySink(DynamicSink):
    def build(self, step_id: str, worker_index: int, worker_count: int) -> CopyPartition:
        return CopyPartition()


flow = Dataflow("readings")
source = KafkaSource(
    [SETTINGS.kafka], [SETTINGS.topic], add_config=LIBRDKAFKA_CONFIG, batch_size=SETTINGS.batch
)
op.output("store", op.input("kafka", flow, source), CopySink())
addresses = [f"127.0.0.1:{port}" for port in SETTINGS.ports]
cli_main(flow, process_id=SETTINGS.process, addresses=addresses)

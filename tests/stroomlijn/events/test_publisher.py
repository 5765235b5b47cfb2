import polars as pl
import pytest
from confluent_kafka import Producer

from stroomlijn.events.kafka_admin import KafkaUnavailableError, build_client_config
from stroomlijn.events.partitioning import compute_partitions
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC


def test_owner_partitions_match_the_murmur2_partitioner(warehouse):
    keys = [f"{'é' * (index % 3)}{index}".ljust(index % 40, "x") for index in range(300)]
    partitions_by_key = {}
    producer = Producer(build_client_config(warehouse.settings) | {"partitioner": "murmur2"})
    for key in keys:
        producer.produce(
            READINGS_TOPIC.name,
            b"",
            key,
            on_delivery=lambda _, message: partitions_by_key.update({message.key(): message.partition()}),
        )
    producer.flush(60)
    assert compute_partitions(pl.Series(keys), 12).tolist() == [
        partitions_by_key[key.encode()] for key in keys
    ]


def test_unacknowledged_message_raises_an_error(warehouse):
    with (
        pytest.raises(KafkaUnavailableError, match="did not acknowledge"),
        Publisher(warehouse.settings, 1) as publisher,
    ):
        publisher.send_message(READINGS_TOPIC, b"{}", partition=99)

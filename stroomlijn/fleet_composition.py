"""Whether an instance has real meters and simulated meters, in its warehouse or still in Kafka."""

import re
from contextlib import suppress
from dataclasses import dataclass

import psycopg2

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.kafka_admin import KafkaAdmin, KafkaUnavailableError
from stroomlijn.events.message_sampling import StoredOffsets, sample_unconsumed_messages
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTRY_TOPIC, USAGE_TOPIC
from stroomlijn.metering.simulated_meters import SIMULATED_METER_ID_PREFIX
from warehouse.db.connection import open_transaction
from warehouse.stored_meters import has_real_meters, has_simulated_meters

_METER_TOPICS = (REGISTRY_TOPIC, READINGS_TOPIC, USAGE_TOPIC)
# A search, because loading the event decoder takes longer than the whole check.
_METER_ID_PATTERN = rb'"meter_id"\s*:\s*+'
_SIMULATED_VALUE_PATTERN = b'"' + re.escape(SIMULATED_METER_ID_PREFIX.encode())
_SIMULATED_EVENT_PATTERN = re.compile(_METER_ID_PATTERN + _SIMULATED_VALUE_PATTERN)
_REAL_EVENT_PATTERN = re.compile(_METER_ID_PATTERN + b"(?!%s)" % _SIMULATED_VALUE_PATTERN)


@dataclass
class FleetComposition:
    has_real_meters: bool = False
    has_simulated_meters: bool = False
    is_warehouse_readable: bool = False


def fetch_fleet_composition(settings: Settings) -> FleetComposition:
    """Return which kinds of meters are stored or, if none is real, in the newest unconsumed messages.

    A source that cannot be read is skipped, so that a producer needs no warehouse and outlasts a Kafka
    outage. Without the warehouse's offsets, every message that Kafka retains counts as unconsumed.
    """
    composition = FleetComposition()
    stored_offsets: StoredOffsets = {}
    with suppress(StroomlijnError, psycopg2.Error), open_transaction(settings, "operator") as cursor:
        # Offsets first: a message that is committed between the queries is then seen twice, not missed.
        cursor.execute("select topic, topic_id, kafka_partition, next_offset from raw.stream_offsets")
        offset_rows = cursor.fetchall()
        composition = FleetComposition(has_real_meters(cursor), has_simulated_meters(cursor), True)
        stored_offsets = {row[:3]: row[3] for row in offset_rows}
    if composition.has_real_meters:
        return composition
    with suppress(KafkaUnavailableError):
        for value in sample_unconsumed_messages(settings, _METER_TOPICS, stored_offsets):
            composition.has_real_meters |= bool(_REAL_EVENT_PATTERN.search(value))
            composition.has_simulated_meters |= bool(_SIMULATED_EVENT_PATTERN.search(value))
    return composition


def has_deleted_messages(settings: Settings) -> bool:
    """Return whether Kafka has deleted a message from a meter topic."""
    kafka_admin = KafkaAdmin(settings)
    return any(any(kafka_admin.get_start_offsets(topic).values()) for topic in _METER_TOPICS)

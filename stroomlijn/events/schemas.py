"""The topics, and the fields of the flat JSON events on them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Literal

from stroomlijn.metering.meter_ids import MAX_METER_ID_LENGTH

REGISTER_FIELDS = ("import_t1_wh", "import_t2_wh", "export_t1_wh", "export_t2_wh", "gas_dm3")
MIN_TIMESTAMP = datetime(2005, 1, 1, tzinfo=UTC)
MAX_CLOCK_SKEW = timedelta(days=1)
# Fifteen digits: 1,000 TWh, far above any meter's value, and exact in every JSON parser.
MAX_REGISTER_VALUE = 10**15 - 1
MAX_CAPACITY_KW = 1_000_000
MAX_EVENT_BYTES = 65_536
# No event of any topic is shorter: its required fields take more.
MIN_EVENT_BYTES = 40
MAX_NESTING_DEPTH = 1000
# Per message: the invalid lines that become separate dead letters, and those after which parsing stops.
MAX_REJECTIONS = 5000
MAX_INVALID_LINES = 100_000

# The Polars types are String, Datetime("us", "UTC"), Int64, Date, Boolean and Float64.
type FieldKind = Literal["text", "timestamp", "register", "date", "flag", "capacity"]


@dataclass(frozen=True)
class EventField:
    name: str
    kind: FieldKind
    is_required: bool = False
    max_length: int = 128
    pattern: str | None = None


@dataclass(frozen=True)
class Topic:
    name: str
    fields: tuple[EventField, ...] = ()
    # If False, the topic has one partition, and thus a total order.
    is_partitioned_by_meter: bool = False

    @cached_property
    def field_names(self) -> frozenset[str]:
        return frozenset(field.name for field in self.fields)

    @cached_property
    def has_quantities(self) -> bool:
        """Whether an event must have a value for one of REGISTER_FIELDS."""
        return any(field.kind == "register" for field in self.fields)


_METER_ID_FIELD = EventField("meter_id", "text", is_required=True, max_length=MAX_METER_ID_LENGTH)
_REGISTER_EVENT_FIELDS = tuple(EventField(name, "register") for name in REGISTER_FIELDS)

READINGS_TOPIC = Topic(
    "meter.readings",
    (
        _METER_ID_FIELD,
        EventField("read_at", "timestamp", is_required=True),
        *_REGISTER_EVENT_FIELDS,
        EventField("gas_read_at", "timestamp"),
        EventField("serial", "text"),
        EventField("gas_serial", "text"),
        # True if the meter's clock was invalid, in which case `read_at` is the time of receipt.
        EventField("clock_fault", "flag"),
    ),
    is_partitioned_by_meter=True,
)

# The five quantities are the usage in [`starts_at`, `ends_at`). An event with `edited_by` is a manual edit.
USAGE_TOPIC = Topic(
    "meter.usage",
    (
        _METER_ID_FIELD,
        EventField("starts_at", "timestamp", is_required=True),
        EventField("ends_at", "timestamp", is_required=True),
        *_REGISTER_EVENT_FIELDS,
        EventField("edited_by", "text"),
        EventField("reason", "text", max_length=1000),
    ),
    is_partitioned_by_meter=True,
)

REGISTRY_TOPIC = Topic(
    "meter.register",
    (
        _METER_ID_FIELD,
        EventField("municipality_code", "text", is_required=True, pattern="GM[0-9]{4}"),
        EventField("valid_from", "date"),
        EventField("dwelling_type", "text"),
        EventField("has_solar", "flag"),
        EventField("capacity_kw", "capacity"),
    ),
)

# Its messages are nested: see `stroomlijn.events.cbs_messages`.
CBS_TOPIC = Topic("cbs.observations")

TOPICS = (READINGS_TOPIC, USAGE_TOPIC, REGISTRY_TOPIC, CBS_TOPIC)
TOPICS_BY_NAME = {topic.name: topic for topic in TOPICS}


@dataclass(frozen=True)
class Rejection:
    """An invalid message, or some lines of one, to be stored as a dead letter."""

    message_index: int
    payload: bytes
    reason: str

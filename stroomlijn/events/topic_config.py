"""The requirements on a topic's configuration: what new topics get, and what is wrong with existing ones."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from stroomlijn.core.config import Settings
from stroomlijn.events.schemas import READINGS_TOPIC, Topic

# An error destroys messages in normal operation. A warning needs a second fault, or costs throughput.
type Severity = Literal["error", "warning", "info"]

_DAY_MS = 86_400_000
_MIN_RETENTION_BYTES = 2**30
# librdkafka's default `batch.size`. The broker's limit applies to a record batch, not to a message.
_MAX_BATCH_BYTES = 1_000_000
# Three replicas, of which two acknowledge a write, remain durable and available after one broker fails.
_TARGET_REPLICATION_FACTOR, _TARGET_MIN_INSYNC_REPLICAS = 3, 2


@dataclass(frozen=True)
class TopicProblem:
    topic: str
    setting: str
    value: str
    severity: Severity
    consequence: str
    hint: str

    @property
    def message(self) -> str:
        return f"Topic {self.topic} has {self.setting}={self.value}, so {self.consequence}. {self.hint}"


@dataclass(frozen=True)
class TopicState:
    topic: Topic
    # The name in Kafka, with the prefix.
    name: str
    partition_count: int
    replication_factor: int
    # None if the cluster denies DescribeConfigs.
    config: Mapping[str, str] | None


@dataclass(frozen=True)
class _Requirement:
    setting: str
    is_satisfied: Callable[[str], bool]
    safe_value: str
    consequence: str
    severity: Severity = "warning"
    # The broker properties that supply the topic's default, by precedence, and their factors to its unit.
    # A new topic inherits that default if it is safe. Without any, it always gets `safe_value`.
    broker_factors: tuple[tuple[str, int], ...] = ()


def _list_requirements(replication_factor: int) -> list[_Requirement]:
    flush_requirement = _Requirement(
        "flush.messages",
        lambda value: int(value) <= 1,
        "1",
        "a power failure loses acknowledged messages, which have one replica",
    )
    min_insync_count = min(_TARGET_MIN_INSYNC_REPLICAS, replication_factor)
    return [
        _Requirement(
            "cleanup.policy",
            lambda value: "compact" not in value,
            "delete",
            "Kafka deletes all but the latest message of each key, whether it has been read or not",
            "error",
        ),
        _Requirement(
            "retention.ms",
            lambda value: not 0 <= int(value) < _DAY_MS,
            str(7 * _DAY_MS),
            "an outage of less than a day loses unread messages",
            broker_factors=(
                ("log.retention.ms", 1),
                ("log.retention.minutes", 60_000),
                ("log.retention.hours", 3_600_000),
            ),
        ),
        _Requirement(
            "retention.bytes",
            lambda value: not 0 <= int(value) < _MIN_RETENTION_BYTES,
            "-1",
            "a backlog of less than 1 GiB in a partition loses unread messages",
            broker_factors=(("log.retention.bytes", 1),),
        ),
        _Requirement(
            "max.message.bytes",
            lambda value: int(value) >= _MAX_BATCH_BYTES,
            "1048588",
            f"Kafka rejects large record batches; Stroomlijn sends up to {_MAX_BATCH_BYTES:,} bytes",
            broker_factors=(("message.max.bytes", 1),),
        ),
        _Requirement(
            "unclean.leader.election.enable",
            lambda value: value.lower() != "true",
            "false",
            "a replica that lacks acknowledged messages can become the leader",
        ),
        _Requirement(
            "min.insync.replicas",
            lambda value: min_insync_count <= int(value) <= replication_factor,
            str(min_insync_count),
            f"with replication factor {replication_factor} an acknowledged write either depends on one "
            "broker, or requires more replicas than exist",
            broker_factors=(("min.insync.replicas", 1),),
        ),
        *([flush_requirement] if replication_factor == 1 else []),
    ]


# Every value of `TopicProblem.setting` with severity error or warning.
CHECKED_SETTINGS = (
    *(requirement.setting for requirement in _list_requirements(1)),
    "replication.factor",
    "partitions",
)


def choose_replication_factor(settings: Settings, broker_count: int, cluster_default: int = 1) -> int:
    """Return `settings.replication_factor` if it is set, or else the one that suits the cluster.

    `cluster_default` is a lower bound, since `broker_count` excludes brokers that are down.
    """
    if settings.replication_factor > 0:
        return settings.replication_factor
    return max(cluster_default, min(_TARGET_REPLICATION_FACTOR, broker_count))


def build_topic_config(replication_factor: int, broker_config: Mapping[str, str]) -> dict[str, str]:
    """Return the configuration of a new topic. `broker_config` is empty if it cannot be read."""
    topic_config = {}
    for requirement in _list_requirements(replication_factor):
        defaults = [
            int(broker_config[name]) * factor
            for name, factor in requirement.broker_factors
            if name in broker_config
        ]
        if not defaults or not requirement.is_satisfied(str(defaults[0])):
            topic_config[requirement.setting] = requirement.safe_value
    return topic_config


def find_topic_problems(settings: Settings, state: TopicState, broker_count: int) -> list[TopicProblem]:
    return [
        *_find_config_problems(settings, state),
        *_find_replication_problems(settings, state, broker_count),
        *_find_partition_problems(settings, state),
    ]


def _find_config_problems(settings: Settings, state: TopicState) -> Iterator[TopicProblem]:
    if state.config is None:
        yield TopicProblem(
            state.name,
            "DescribeConfigs",
            "denied",
            "info",
            "its configuration is not checked",
            "Grant that operation on the topic to the user in STROOMLIJN_KAFKA_OPTIONS.",
        )
        return
    for requirement in _list_requirements(state.replication_factor):
        value = state.config.get(requirement.setting)
        if value is not None and not requirement.is_satisfied(value):
            hint = (
                f"Run `kafka-configs.sh --bootstrap-server {settings.kafka_servers.partition(',')[0]} "
                f"--alter --topic {state.name} --add-config {requirement.setting}={requirement.safe_value}`."
            )
            yield TopicProblem(
                state.name, requirement.setting, value, requirement.severity, requirement.consequence, hint
            )


def _find_replication_problems(
    settings: Settings, state: TopicState, broker_count: int
) -> Iterator[TopicProblem]:
    expected_factor = choose_replication_factor(settings, broker_count)
    if state.replication_factor < expected_factor:
        yield TopicProblem(
            state.name,
            "replication.factor",
            str(state.replication_factor),
            "warning",
            "the failure of one broker stops the topic or loses messages",
            f"Raise it to {expected_factor} with kafka-reassign-partitions.sh, or accept it with "
            f"STROOMLIJN_REPLICATION_FACTOR={state.replication_factor}.",
        )


def _find_partition_problems(settings: Settings, state: TopicState) -> Iterator[TopicProblem]:
    partition_count = state.partition_count
    if state.topic == READINGS_TOPIC and partition_count != settings.partitions:
        consequence = (
            f"at most {partition_count} workers share it, although STROOMLIJN_PARTITIONS is "
            if partition_count < settings.partitions
            else "workers must forward readings that arrive outside their owner partition, because "
            "STROOMLIJN_PARTITIONS is "
        ) + str(settings.partitions)
        hint = (
            f"Set STROOMLIJN_PARTITIONS={partition_count} in settings.env, stop the producers, and run "
            "`stroomlijn wait`, `stroomlijn down` and `stroomlijn up`."
        )
    elif not state.topic.is_partitioned_by_meter and partition_count > 1:
        consequence = "the order of messages is undefined unless every producer writes to partition 0"
        hint = "Stop the producers, run `stroomlijn wait`, delete the topic, and run `stroomlijn up`."
    else:
        return
    yield TopicProblem(state.name, "partitions", str(partition_count), "warning", consequence, hint)

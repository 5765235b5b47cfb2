"""The configuration that all Kafka clients share, and the admin client for topics and offsets."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec, ResourceType
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events import topic_config
from stroomlijn.events.schemas import TOPICS, Topic
from stroomlijn.events.topic_config import TopicProblem, TopicState

_logger = logging.getLogger("kafka")
_logger.addHandler(logging.NullHandler())

_CONFIG_DENIED_CODES = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_REQUEST,
    KafkaError.UNSUPPORTED_VERSION,
    KafkaError._UNSUPPORTED_FEATURE,
)
# Hosted clusters do not let clients set every topic property.
_CONFIG_REJECTED_CODES = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)


class KafkaUnavailableError(StroomlijnError):
    """The cluster did not respond, or rejected the request. Retrying is safe."""


class TopicMissingError(KafkaUnavailableError):
    """A topic does not exist, or is still being created."""


@dataclass(frozen=True)
class TopicMetadata:
    # A recreated topic gets a new id, and offsets into the old topic are invalid for it.
    topic_id: str
    partition_count: int


def build_client_config(settings: Settings) -> dict[str, Any]:
    return {
        "bootstrap.servers": settings.kafka_servers,
        "client.id": "stroomlijn",
        "enable.metrics.push": False,
        "reconnect.backoff.max.ms": 1000,
        # Failures are reported as errors. librdkafka's log would repeat each many times per second.
        "log_level": 2,
        "logger": _logger,
        **settings.kafka_options,
    }


def build_consumer_config(settings: Settings, topic: Topic) -> dict[str, Any]:
    # Offsets are stored only in PostgreSQL. An out-of-range offset is data loss, which must be reported.
    return build_client_config(settings) | {
        "group.id": f"{settings.topic_prefix}stroomlijn.{topic.name}",
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "auto.offset.reset": "error",
    }


def get_topic_name(settings: Settings, topic: Topic) -> str:
    return settings.topic_prefix + topic.name


class KafkaAdmin:
    def __init__(self, settings: Settings, timeout_seconds: float = 5) -> None:
        self._settings = settings
        self._timeout_seconds = timeout_seconds
        self._handshake_error = ""
        config: dict[str, Any] = {**build_client_config(settings), "error_cb": self._record_handshake_error}
        try:
            self._admin = AdminClient(config)
        except KafkaException as error:
            raise StroomlijnError(f"Invalid STROOMLIJN_KAFKA_OPTIONS: {error.args[0].str()}.") from None

    def ping_cluster(self) -> None:
        self._list_broker_ids()

    def describe_topic(self, topic: Topic) -> TopicMetadata:
        description = self._fetch_description(topic)
        return TopicMetadata(str(description.topic_id), len(description.partitions))

    def get_topic_config(self, topic: Topic) -> dict[str, str] | None:
        """Return the effective configuration of `topic`, or None if the cluster denies the request."""
        return self._fetch_config(ConfigResource(ResourceType.TOPIC, get_topic_name(self._settings, topic)))

    def find_topic_problems(self, topics: tuple[Topic, ...] = TOPICS) -> list[TopicProblem]:
        broker_count, problems = len(self._list_broker_ids()), []
        for topic in topics:
            description = self._fetch_description(topic)
            state = TopicState(
                topic,
                description.name,
                len(description.partitions),
                min(len(partition.replicas) for partition in description.partitions),
                self.get_topic_config(topic),
            )
            problems += topic_config.find_topic_problems(self._settings, state, broker_count)
        return problems

    def get_owner_partition_count(self, topic: Topic) -> int:
        """Return how many partitions of `topic` own meters. Any further partitions are unused."""
        return min(self.describe_topic(topic).partition_count, self._settings.partitions)

    def get_end_offsets(self, topic: Topic) -> dict[int, int]:
        return self._fetch_offsets(topic, OffsetSpec.latest())

    def get_last_stable_offsets(self, topic: Topic) -> dict[int, int]:
        """Return, by partition, the first offset of the oldest open transaction, or else the end offset."""
        return self._fetch_offsets(topic, OffsetSpec.latest(), IsolationLevel.READ_COMMITTED)

    def get_start_offsets(self, topic: Topic) -> dict[int, int]:
        return self._fetch_offsets(topic, OffsetSpec.earliest())

    def create_topics(self) -> None:
        """Create the missing topics with durable settings, and wait until every partition has a leader."""
        missing_topics = [topic for topic in TOPICS if not self._has_topic(topic)]
        if not missing_topics:
            return
        broker_ids = self._list_broker_ids()
        broker_config = self._fetch_config(ConfigResource(ResourceType.BROKER, str(broker_ids[0]))) or {}
        replication_factor = topic_config.choose_replication_factor(
            self._settings, len(broker_ids), int(broker_config.get("default.replication.factor", 1))
        )
        config = topic_config.build_topic_config(replication_factor, broker_config)
        with self._translate_errors():
            try:
                self._request_topics(missing_topics, replication_factor, config)
            except KafkaException as error:
                if error.args[0].code() not in _CONFIG_REJECTED_CODES:
                    raise
                # `find_topic_problems` reports what is unsafe in the cluster's defaults.
                self._request_topics(missing_topics, self._settings.replication_factor, {})
        for topic in TOPICS:
            self._wait_for_leaders(topic)

    def delete_topics(self) -> None:
        names = [get_topic_name(self._settings, topic) for topic in TOPICS if self._has_topic(topic)]
        with self._translate_errors():
            for future in self._admin.delete_topics(names, request_timeout=30).values() if names else ():
                future.result()
        while any(map(self._has_topic, TOPICS)):
            time.sleep(0.05)

    def _request_topics(self, topics: list[Topic], replication_factor: int, config: dict[str, str]) -> None:
        """Create those of `topics` that do not exist. Raise KafkaException if the cluster rejects one."""
        requests = [
            NewTopic(
                get_topic_name(self._settings, topic),
                num_partitions=self._settings.partitions if topic.is_partitioned_by_meter else 1,
                replication_factor=replication_factor,
                config=config,
            )
            for topic in topics
        ]
        for future in self._admin.create_topics(requests, request_timeout=30).values():
            if (error := future.exception()) and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise error

    def _list_broker_ids(self) -> list[int]:
        with self._translate_errors():
            cluster = self._admin.describe_cluster(request_timeout=self._timeout_seconds).result()
        return [node.id for node in cluster.nodes]

    def _fetch_description(self, topic: Topic) -> Any:
        name = get_topic_name(self._settings, topic)
        with self._translate_errors():
            futures = self._admin.describe_topics(
                TopicCollection([name]), request_timeout=self._timeout_seconds
            )
            return futures[name].result()

    def _fetch_config(self, resource: ConfigResource) -> dict[str, str] | None:
        """Return the non-null properties of `resource`, or None if the cluster denies the request."""
        with self._translate_errors():
            [future] = self._admin.describe_configs(
                [resource], request_timeout=self._timeout_seconds
            ).values()
            if (error := future.exception()) and error.args[0].code() in _CONFIG_DENIED_CODES:
                return None
            return {name: entry.value for name, entry in future.result().items() if entry.value is not None}

    def _has_topic(self, topic: Topic) -> bool:
        try:
            self.describe_topic(topic)
        except TopicMissingError:
            return False
        return True

    @retry(
        retry=retry_if_exception_type(KafkaUnavailableError),
        stop=stop_after_delay(30),
        wait=wait_fixed(0.05),
        reraise=True,
    )
    def _wait_for_leaders(self, topic: Topic) -> None:
        self.get_end_offsets(topic)

    def _fetch_offsets(
        self,
        topic: Topic,
        offset_spec: Any,
        isolation_level: IsolationLevel = IsolationLevel.READ_UNCOMMITTED,
    ) -> dict[int, int]:
        name = get_topic_name(self._settings, topic)
        requests = {
            TopicPartition(name, partition): offset_spec
            for partition in range(self.describe_topic(topic).partition_count)
        }
        with self._translate_errors():
            futures = self._admin.list_offsets(
                requests, isolation_level=isolation_level, request_timeout=self._timeout_seconds
            )
            return {
                topic_partition.partition: future.result().offset
                for topic_partition, future in futures.items()
            }

    def _record_handshake_error(self, error: KafkaError) -> None:
        if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
            self._handshake_error = error.str()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert a KafkaException to a KafkaUnavailableError with a hint."""
        try:
            yield
        except KafkaException as error:
            self._admin.poll(0)
            raise self._convert_error(error.args[0]) from None

    def _convert_error(self, error: KafkaError) -> KafkaUnavailableError:
        cluster_description = f"Kafka at {self._settings.kafka_servers}"
        if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return TopicMissingError(
                f"{cluster_description} does not have Stroomlijn's topics: "
                "run `stroomlijn up` to create them."
            )
        if self._handshake_error:
            return KafkaUnavailableError(
                f"{cluster_description} refused the connection ({self._handshake_error}): "
                "check STROOMLIJN_KAFKA_OPTIONS."
            )
        if error.code() == KafkaError.INVALID_REPLICATION_FACTOR:
            return KafkaUnavailableError(
                f"{cluster_description} cannot create the topics ({error.str()}): start its other brokers, "
                "or set STROOMLIJN_REPLICATION_FACTOR."
            )
        hint = "run `stroomlijn up`" if self._settings.is_kafka_managed else "check STROOMLIJN_KAFKA"
        return KafkaUnavailableError(f"{cluster_description} cannot be reached ({error.str()}): {hint}.")

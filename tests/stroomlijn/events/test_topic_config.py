from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stroomlijn.core.config import Settings
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTRY_TOPIC, USAGE_TOPIC
from stroomlijn.events.topic_config import (
    CHECKED_SETTINGS,
    TopicState,
    build_topic_config,
    choose_replication_factor,
    find_topic_problems,
)

SETTINGS = Settings(home=Path("unused"), kafka="127.0.0.1:9092")
SAFE_CONFIG = {
    "cleanup.policy": "delete",
    "retention.ms": "604800000",
    "retention.bytes": "-1",
    "max.message.bytes": "1048588",
    "unclean.leader.election.enable": "false",
    "min.insync.replicas": "2",
    "flush.messages": "9223372036854775807",
}


def find_problems(
    config=SAFE_CONFIG, replicas=3, brokers=3, topic=READINGS_TOPIC, partitions=12, settings=SETTINGS
):
    return find_topic_problems(settings, TopicState(topic, topic.name, partitions, replicas, config), brokers)


@pytest.mark.parametrize(
    ("setting", "value", "expected_severity"),
    [
        ("cleanup.policy", "compact", "error"),
        ("cleanup.policy", "compact,delete", "error"),
        ("cleanup.policy", "delete, compact", "error"),
        ("cleanup.policy", "", None),
        ("retention.ms", "0", "warning"),
        ("retention.ms", "86399999", "warning"),
        ("retention.ms", "86400000", None),
        ("retention.ms", "-1", None),
        ("retention.bytes", "1073741823", "warning"),
        ("retention.bytes", "1073741824", None),
        ("max.message.bytes", "999999", "warning"),
        ("max.message.bytes", "1000012", None),
        ("unclean.leader.election.enable", "true", "warning"),
        ("min.insync.replicas", "1", "warning"),
        ("min.insync.replicas", "3", None),
        ("min.insync.replicas", "4", "warning"),
    ],
)
def test_an_unsafe_value_is_named_with_a_remedy(setting, value, expected_severity):
    problems = find_problems(SAFE_CONFIG | {setting: value})
    assert [problem.severity for problem in problems] == ([expected_severity] if expected_severity else [])
    for problem in problems:
        assert problem.setting in CHECKED_SETTINGS
        assert f"Topic meter.readings has {setting}={value}," in problem.message
        assert f"--topic meter.readings --add-config {setting}={SAFE_CONFIG[setting]}`" in problem.message


@pytest.mark.parametrize(
    ("replicas", "brokers", "flush_messages", "configured_factor", "expected_settings"),
    [
        (1, 1, "1", -1, []),
        (1, 1, "10000", -1, ["flush.messages"]),
        (1, 3, "1", -1, ["replication.factor"]),
        (2, 5, "10000", -1, ["replication.factor"]),
        (2, 5, "10000", 2, []),
        (3, 2, "10000", -1, []),
    ],
)
def test_replication_is_judged_by_the_broker_count(
    replicas, brokers, flush_messages, configured_factor, expected_settings
):
    config = SAFE_CONFIG | {"min.insync.replicas": str(min(2, replicas)), "flush.messages": flush_messages}
    settings = SETTINGS.model_copy(update={"replication_factor": configured_factor})
    problems = find_problems(config, replicas, brokers, settings=settings)
    assert [problem.setting for problem in problems] == expected_settings


@pytest.mark.parametrize(
    ("topic", "partitions", "expected_count"),
    [(READINGS_TOPIC, 3, 1), (READINGS_TOPIC, 13, 1), (USAGE_TOPIC, 3, 0), (REGISTRY_TOPIC, 2, 1)],
)
def test_a_partition_count_is_named_where_it_has_an_effect(topic, partitions, expected_count):
    problems = find_problems(topic=topic, partitions=partitions)
    assert [(problem.setting, problem.value) for problem in problems] == [
        ("partitions", str(partitions))
    ] * expected_count


@pytest.mark.parametrize(
    ("brokers", "cluster_default", "expected_factor"), [(1, 1, 1), (2, 1, 2), (9, 1, 3), (9, 4, 4), (1, 3, 3)]
)
def test_the_replication_factor_of_new_topics(brokers, cluster_default, expected_factor):
    assert choose_replication_factor(SETTINGS, brokers, cluster_default) == expected_factor


@pytest.mark.parametrize(
    ("broker_config", "expected_retention_ms"),
    [
        ({}, "604800000"),
        ({"log.retention.hours": "720"}, None),
        ({"log.retention.hours": "720", "log.retention.minutes": "60"}, "604800000"),
        ({"log.retention.hours": "1", "log.retention.ms": "-1"}, None),
    ],
)
def test_a_new_topic_inherits_only_a_safe_retention(broker_config, expected_retention_ms):
    assert build_topic_config(3, broker_config).get("retention.ms") == expected_retention_ms


@given(st.integers(1, 6), st.integers(-1, 10**10), st.integers(1, 6))
def test_a_new_topic_has_no_problem_for_any_cluster_defaults(brokers, limit, min_insync_count):
    names = {
        "log.retention.ms": "retention.ms",
        "log.retention.bytes": "retention.bytes",
        "message.max.bytes": "max.message.bytes",
    }
    insync_config = {"min.insync.replicas": str(min_insync_count)}
    inherited_config = dict.fromkeys([*names.values(), "flush.messages"], str(limit)) | insync_config
    inherited_config |= {"cleanup.policy": "compact", "unclean.leader.election.enable": "true"}
    replicas = choose_replication_factor(SETTINGS, brokers)
    config = build_topic_config(replicas, dict.fromkeys(names, str(limit)) | insync_config)
    assert find_problems(inherited_config | config, replicas, brokers) == []

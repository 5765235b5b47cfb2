"""Real and simulated meters mix only after confirmation. No worker runs, so messages stay unconsumed."""

import io
import json
import secrets
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from stroomlijn.cli import main
from stroomlijn.commands.fleet_confirmation import confirm_adding_real_meters, confirm_adding_simulated_meters
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.kafka_admin import KafkaAdmin, get_topic_name
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTRY_TOPIC
from stroomlijn.stack.simulator import SimulatedFleet
from tests.support.raw import insert_raw_events

READ_AT = datetime(2025, 6, 1, tzinfo=UTC)
SIMULATE_ARGUMENTS = ("meters", "simulate", "--meters=2", "--days=0.1")
REAL_METER_ID = "871687120000000011"


@pytest.fixture
def settings(warehouse):
    """Settings for an empty warehouse and new, empty topics."""
    warehouse.fetch_rows(
        "truncate raw.meter_registrations, raw.meter_usage, raw.reading_blocks, raw.pending_loads, "
        "raw.stream_offsets, settlement.meters"
    )
    settings = warehouse.settings.model_copy(
        update={"topic_prefix": f"{secrets.token_hex(4)}.", "partitions": 1}
    )
    kafka_admin = KafkaAdmin(settings, timeout_seconds=30)
    kafka_admin.create_topics()
    yield settings
    kafka_admin.delete_topics()


@pytest.fixture
def kafka_only_settings(settings, tmp_path):
    return settings.model_copy(update={"home": tmp_path / "producer", "kafka": settings.kafka_servers})


def run_command(settings, *arguments):
    variables = {"HOME": str(settings.home), "TOPIC_PREFIX": settings.topic_prefix, "KAFKA": settings.kafka}
    return CliRunner().invoke(
        main,
        list(map(str, arguments)),
        env={f"STROOMLIJN_{name}": value for name, value in variables.items()},
        catch_exceptions=False,
    )


def publish_reading(settings, meter_id):
    with Publisher(settings) as publisher:
        event = {"meter_id": meter_id, "read_at": READ_AT.isoformat(), "import_t1_wh": 1}
        publisher.send_message(READINGS_TOPIC, json.dumps(event).encode())


def store_meter(warehouse, meter_id, source="registration"):
    event = {"meter_id": meter_id, "import_t1_wh": 1}
    if source == "registration":
        insert_raw_events(warehouse, registrations=[{"meter_id": meter_id, "municipality_code": "GM0363"}])
    elif source == "reading":
        insert_raw_events(warehouse, readings=[event | {"read_at": READ_AT}])
    elif source == "usage":
        insert_raw_events(
            warehouse, usage=[event | {"starts_at": READ_AT, "ends_at": READ_AT + timedelta(1)}]
        )
    else:
        warehouse.fetch_rows("insert into settlement.meters values (%s, now(), now())", [meter_id])


def count_registry_messages(settings):
    return sum(KafkaAdmin(settings).get_end_offsets(REGISTRY_TOPIC).values())


def assert_confirmation_required(result):
    assert result.exit_code == 1
    assert "real meters" in result.stderr
    assert "--yes" in result.stderr


@pytest.mark.parametrize("source", ["registration", "reading", "usage", "settled"])
def test_a_real_meter_is_found_beside_simulated_ones(warehouse, settings, source):
    store_meter(warehouse, "SIM-1-0000000", source)
    confirm_adding_simulated_meters(settings, is_confirmed=False)
    # The ids sort before and after the prefix.
    store_meter(warehouse, "SIM", source)
    with pytest.raises(StroomlijnError, match="has real meters"):
        confirm_adding_simulated_meters(settings, is_confirmed=False)
    warehouse.fetch_rows(
        "truncate raw.meter_registrations, raw.meter_usage, raw.reading_blocks, settlement.meters"
    )
    store_meter(warehouse, "SIM.", source)
    with pytest.raises(StroomlijnError, match="has real meters"):
        confirm_adding_simulated_meters(settings, is_confirmed=False)


def test_beside_real_meters_nothing_is_simulated_without_yes(warehouse, settings, tmp_path):
    store_meter(warehouse, REAL_METER_ID)
    (totals_path := tmp_path / "truth.csv").write_text("earlier run")
    assert_confirmation_required(run_command(settings, *SIMULATE_ARGUMENTS, "--truth", totals_path))
    assert_confirmation_required(run_command(settings, *SIMULATE_ARGUMENTS, "--live", "--duration=1"))
    assert_confirmation_required(run_command(settings, "demo", "--feed-only"))
    with pytest.raises(StroomlijnError, match="only real meters"):
        SimulatedFleet(settings).run_process("fleet")
    assert (count_registry_messages(settings), totals_path.read_text()) == (0, "earlier run")

    assert run_command(settings, *SIMULATE_ARGUMENTS, "--truth", totals_path, "--yes").exit_code == 0
    assert count_registry_messages(settings) == 1
    assert [line.partition(",")[0] for line in totals_path.read_text().splitlines()] == [
        "meter_id",
        "SIM-1-0000000",
        "SIM-1-0000001",
    ]


def test_only_unconsumed_messages_count(warehouse, settings):
    publish_reading(settings, REAL_METER_ID)
    assert_confirmation_required(run_command(settings, *SIMULATE_ARGUMENTS))
    warehouse.fetch_rows(
        "insert into raw.stream_offsets (topic, kafka_partition, topic_id, next_offset) "
        "values (%s, 0, %s, 1)",
        [READINGS_TOPIC.name, KafkaAdmin(settings).describe_topic(READINGS_TOPIC).topic_id],
    )
    result = run_command(settings, *SIMULATE_ARGUMENTS)
    assert (result.exit_code, result.stderr) == (0, "")


def test_without_a_warehouse_the_messages_in_kafka_decide(kafka_only_settings):
    for _ in range(2):
        result = run_command(kafka_only_settings, *SIMULATE_ARGUMENTS)
        assert result.exit_code == 0
        assert "only Kafka was checked" in result.stderr
    with pytest.raises(StroomlijnError, match="only simulated meters"):
        confirm_adding_real_meters(kafka_only_settings, is_confirmed=False)
    publish_reading(kafka_only_settings, REAL_METER_ID)
    assert_confirmation_required(run_command(kafka_only_settings, *SIMULATE_ARGUMENTS))


def test_without_a_warehouse_deleted_messages_require_confirmation(kafka_only_settings):
    publish_reading(kafka_only_settings, REAL_METER_ID)
    admin_client = AdminClient({"bootstrap.servers": kafka_only_settings.kafka_servers})
    partition = TopicPartition(get_topic_name(kafka_only_settings, READINGS_TOPIC), 0, 1)
    for future in admin_client.delete_records([partition]).values():
        future.result()
    assert_confirmation_required(run_command(kafka_only_settings, *SIMULATE_ARGUMENTS))


def test_only_the_first_real_meter_among_simulated_ones_requires_confirmation(
    warehouse, settings, monkeypatch
):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    confirm_adding_real_meters(settings, is_confirmed=False)
    store_meter(warehouse, "SIM-1-0000000")
    with pytest.raises(StroomlijnError, match=r"only simulated meters.*--yes"):
        confirm_adding_real_meters(settings, is_confirmed=False)
    confirm_adding_real_meters(settings, is_confirmed=True)
    store_meter(warehouse, REAL_METER_ID, "reading")
    confirm_adding_real_meters(settings, is_confirmed=False)


@pytest.mark.parametrize("options", ["--to 0001-01-02", "--to 0030-01-01 --days 20000", "--to 2004-01-01"])
def test_an_end_before_the_minimum_timestamp_is_an_error(options):
    result = CliRunner().invoke(main, ["meters", "simulate", *options.split()], catch_exceptions=False)
    assert result.exit_code == 1
    assert "is before the minimum, 2005-01-01" in result.stderr

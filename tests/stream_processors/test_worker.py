"""The worker, with a real Kafka broker and PostgreSQL database.

The tests share one platform, so each uses distinct meter ids and municipality codes.
"""

import json
import subprocess
import urllib.request
from datetime import UTC, datetime, timedelta

import polars as pl
from confluent_kafka import Producer

from stroomlijn.events.kafka_admin import build_client_config
from stroomlijn.events.partitioning import compute_partitions
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import CBS_TOPIC, READINGS_TOPIC, REGISTRY_TOPIC, TOPICS, USAGE_TOPIC
from tests.support.platform import wait_until

QUARTER = timedelta(minutes=15)
HOUR_AGO = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=1)


def encode_reading(meter_id, quarter_offset, import_wh):
    read_at = (HOUR_AGO + quarter_offset * QUARTER).isoformat()
    return json.dumps({"meter_id": meter_id, "read_at": read_at, "import_t1_wh": import_wh}).encode()


def send_messages(platform, topic, *messages):
    with Publisher(platform.settings) as publisher:
        for message in messages:
            publisher.send_message(topic, message, partition=0)


def register_meter(platform, meter_id, municipality_code):
    send_messages(
        platform,
        REGISTRY_TOPIC,
        json.dumps({"meter_id": meter_id, "municipality_code": municipality_code}).encode(),
    )


def fetch_live_imports(platform, municipality_code, table="area_quarter_hour"):
    platform.run_command("wait")
    query = f"select import_wh from live.{table} where municipality_code = %s order by starts_at"
    return [import_wh for (import_wh,) in platform.fetch_rows(query, [municipality_code])]


def test_readings_from_kcat_are_aggregated_despite_its_different_partitioner(platform):
    meter_ids = [f"kcat-{index}" for index in range(30)]
    for meter_id in meter_ids:
        register_meter(platform, meter_id, "GM0001")
    lines = [
        meter_id.encode() + b"|" + encode_reading(meter_id, index, import_wh)
        for index, import_wh in enumerate([5, 20, 50])
        for meter_id in meter_ids
    ]
    command = ["kcat", "-P", "-b", platform.settings.kafka_servers, "-t", READINGS_TOPIC.name, "-K", "|"]
    subprocess.run(command, input=b"\n".join(lines), check=True)
    assert fetch_live_imports(platform, "GM0001") == [450, 900]
    assert fetch_live_imports(platform, "GM0001", "area_minute") == [30] * 15 + [60] * 15
    assert platform.fetch_value("select count(*) from raw.meter_readings where meter_id like 'kcat-%'") == 90


def test_invalid_messages_become_dead_letters_that_can_be_corrected_and_retried(platform, tmp_path):
    register_meter(platform, "g", "GM0002")
    invalid_payload = encode_reading("g", 2, "130")
    send_messages(
        platform,
        READINGS_TOPIC,
        encode_reading("g", 0, 100),
        b"\xff\0",
        None,
        b"",
        invalid_payload + b"\n" + encode_reading("g", 1, 110),
    )
    assert fetch_live_imports(platform, "GM0002") == [10]
    dead_letters = platform.fetch_rows("select payload, reason from raw.dead_letters order by id")
    assert [bytes(payload) for payload, _ in dead_letters] == [b"\xff\0", b"", invalid_payload]
    assert "import_t1_wh must be a whole number" in platform.run_command("dead-letters").stdout

    binary_line, _, correctable_line = platform.run_command("dead-letters", "export").stdout.splitlines()
    assert json.loads(binary_line)["payload_base64"] == "/wA="
    (tmp_path / "dead_letters").write_text(correctable_line.replace(r"\"130\"", "130"))
    platform.run_command("dead-letters", "retry", "--file", tmp_path / "dead_letters")
    assert fetch_live_imports(platform, "GM0002") == [10, 20]
    assert (
        "was retried"
        in platform.run_command(
            "dead-letters", "retry", "--file", tmp_path / "dead_letters", check=False
        ).stderr
    )

    platform.run_command("dead-letters", "retry", "--all")
    platform.run_command("wait")
    assert json.loads(platform.run_command("status", "--json").stdout)["dead_letters"] == 2


def test_framed_events_with_padded_ids_and_unknown_fields_are_counted_once(platform):
    def frame_event(**fields):
        return b"\0\0\0\0\n" + json.dumps(fields, default=datetime.isoformat).encode()

    dead_letter_count = platform.fetch_value("select count(*) from raw.dead_letters")
    send_messages(platform, REGISTRY_TOPIC, frame_event(meter_id="f\xa0", municipality_code="GM0006"))
    readings = [
        frame_event(meter_id=meter_id, read_at=HOUR_AGO + index * QUARTER, import_t1_wh=7 * index, rssi=-60)
        for index, meter_id in enumerate(["f ", "f\r", "\ufefff", "f"])
    ]
    # The worker forwards these readings: partition 0 is not the owner partition of "f".
    assert compute_partitions(pl.Series(["f"]), platform.settings.partitions)[0] != 0
    send_messages(platform, READINGS_TOPIC, *readings)
    usage_fields = {"starts_at": HOUR_AGO, "ends_at": HOUR_AGO + QUARTER, "gas_dm3": 3, "a'%s\0": 1}
    send_messages(platform, USAGE_TOPIC, frame_event(meter_id=" f", **usage_fields))
    send_messages(platform, CBS_TOPIC, frame_event(type="check", table_id="framed", checked_at=HOUR_AGO))
    for topic in TOPICS:
        send_messages(platform, topic, None)

    assert fetch_live_imports(platform, "GM0006") == [7, 7, 7]
    assert platform.fetch_rows("select meter_id, gas_dm3 from raw.meter_usage") == [("f", 3)]
    assert platform.fetch_rows("select table_id from raw.cbs_checks") == [("framed",)]
    assert platform.fetch_value("select count(*) from raw.dead_letters") == dead_letter_count
    rows = json.loads(platform.run_command("dead-letters", "unknown-fields", "--json").stdout)
    assert [(row["topic"], row["field_name"], row["events"]) for row in rows] == [
        ("meter.readings", "rssi", 4),
        ("meter.usage", "(other)", 1),
    ]


def test_large_compressed_message_of_invalid_lines_loses_nothing_and_can_be_retried(platform, request):
    last_id = platform.fetch_value("select coalesce(max(id), 0) from raw.dead_letters")
    request.addfinalizer(lambda: platform.fetch_rows("delete from raw.dead_letters where id > %s", [last_id]))
    register_meter(platform, "z", "GM0007")
    invalid_line, oversized_line = b'{"x":' + b" " * 100 + b"\n", b"y" * 1_000_000
    producer = Producer(
        build_client_config(platform.settings) | {"compression.type": "gzip", "message.max.bytes": 20_000_000}
    )
    lines = [encode_reading("z", 0, 1), b"\n", invalid_line * 15_000, encode_reading("z ", 1, 9)]
    for message in (b"".join(lines), oversized_line):
        producer.produce(READINGS_TOPIC.name, message, partition=1)
        assert producer.flush(60) == 0
    assert fetch_live_imports(platform, "GM0007") == [8]
    query = "select id, payload from raw.dead_letters where kafka_partition = 1 order by id"
    *separate_rows, (excess_id, excess_payload), (oversized_id, _) = platform.fetch_rows(query)
    assert (len(separate_rows), bytes(excess_payload) + b"\n") == (5000, invalid_line * 10_000)

    completed_process = platform.run_command("dead-letters", "retry", excess_id, oversized_id, check=False)
    assert f"exceeds 900,000 bytes: dead letter {oversized_id}." in completed_process.stderr
    platform.run_command("wait")
    totals_query = """
        select sum(length(replace(encode(payload, 'escape'), E'\\n', ''))) from raw.dead_letters
        where id >= %s and retried_at is null
    """
    assert platform.fetch_value(totals_query, [excess_id]) == 105 * 10_000 + 1_000_000


def test_backlog_uses_earlier_registrations_and_state_survives_a_restart(platform):
    send_messages(platform, READINGS_TOPIC, encode_reading("b", 0, 100))
    platform.run_command("wait")
    platform.run_command("down", "--only", "stream")
    register_meter(platform, "b", "GM0003")
    send_messages(platform, READINGS_TOPIC, encode_reading("b", 0, 100), encode_reading("b", 1, 107))
    platform.run_command("up", "--only", "stream")
    assert fetch_live_imports(platform, "GM0003") == [7]


def test_current_power_is_computed_from_reporting_meters(platform):
    register_meter(platform, "p", "GM0004")
    current_offset = (datetime.now(UTC).replace(microsecond=0) - HOUR_AGO) // timedelta(minutes=3) / 5
    send_messages(
        platform,
        READINGS_TOPIC,
        encode_reading("p", current_offset - 1, 0),
        encode_reading("p", current_offset, 500),
    )
    query = "select import_w, meters_reporting from live.area_power where municipality_code = 'GM0004'"
    wait_until(lambda: platform.fetch_rows(query) == [(2000, 1)])


def test_only_committed_producer_transactions_are_aggregated(platform):
    register_meter(platform, "t", "GM0005")
    producer = Producer(
        build_client_config(platform.settings) | {"transactional.id": "t", "partitioner": "murmur2"}
    )
    producer.init_transactions(60)
    for import_wh, end_transaction in enumerate(
        [producer.commit_transaction, producer.abort_transaction] * 2
    ):
        producer.begin_transaction()
        producer.produce(READINGS_TOPIC.name, encode_reading("t", import_wh, import_wh * import_wh), "t")
        producer.flush(60)
        end_transaction(60)
    assert fetch_live_imports(platform, "GM0005") == [2, 2]
    assert platform.fetch_rows("select * from raw.stream_losses") == []


def test_metrics_include_events_lag_duration_latency_and_dead_letters(platform):
    send_messages(platform, READINGS_TOPIC, encode_reading("m", 0, 1))
    platform.run_command("wait")
    with urllib.request.urlopen(
        f"http://127.0.0.1:{platform.settings.instance_directory.get_port('stream-0')}/metrics"
    ) as response:
        text = response.read().decode()
    for name in ("events_total", "lag_messages", "latency_seconds_count", "dead_letters_total"):
        assert f'stroomlijn_{name}{{topic="meter.readings"}}' in text
    assert 'stroomlijn_batch_seconds_count{stage="commit",topic="meter.readings"}' in text

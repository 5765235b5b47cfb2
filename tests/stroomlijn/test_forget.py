"""`meters forget`, through Kafka, the worker, the batch and the archive.

Erasure is irreversible, so each test that writes starts from an empty warehouse.
"""

import json
import shutil
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from stream_processors.meter_state import MeterStateStore
from stroomlijn import erasure_workflow
from stroomlijn.events.decoding import get_frame_schema
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTRY_TOPIC, USAGE_TOPIC
from tests.support.logins import list_relations
from warehouse.erasure import tables

QUARTER = timedelta(minutes=15)
NOW = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
ARCHIVED_AT = datetime(2025, 3, 4, tzinfo=UTC)
# The next occupant of MOVED_METER moves in during the hours that `serving` reads from the live layer.
MOVE_AT = NOW - timedelta(hours=1)
ERASED_METER, MOVED_METER, RETAINED_METER = "gone-871687", "moved-871688", "gone-8716870"
WH_PER_QUARTER = {ERASED_METER: 1500, MOVED_METER: 150, RETAINED_METER: 15}
CUSTOM_DBT_FILES = {
    "models/custom_days.sql": "{{ config(materialized='incremental', schema='reports') }}"
    " select meter_id, local_date from {{ ref('agg_meter_daily') }}"
    " {% if is_incremental() %} where false {% endif %}",
    "snapshots/custom_meters.sql": "{% snapshot custom_meters %} {{ config(schema='snapshots',"
    " unique_key='meter_id', strategy='check', check_cols='all') }}"
    " select meter_id, first_read_at from {{ ref('dim_meter') }}"
    " where first_read_at is not null {% endsnapshot %}",
}


def build_readings(meter_id, start, quarter_count, first_wh):
    """Return `quarter_count` + 1 readings from `start`. Gas is read 15 minutes before it is sent."""
    return [
        {
            "meter_id": meter_id,
            "read_at": start + index * QUARTER,
            "import_t1_wh": first_wh + index * WH_PER_QUARTER[meter_id],
            "gas_dm3": 100 + index if meter_id == MOVED_METER else None,
            "gas_read_at": start + (index - 1) * QUARTER if meter_id == MOVED_METER else None,
        }
        for index in range(quarter_count + 1)
    ]


def publish_history(platform):
    def send_events(topic, *events):
        for event in events:
            text = event if isinstance(event, str) else json.dumps(event, default=datetime.isoformat)
            publisher.send_message(topic, text.encode(), partition=0)

    with Publisher(platform.settings) as publisher:
        send_events(
            REGISTRY_TOPIC,
            {"meter_id": ERASED_METER, "municipality_code": "GM0002", "valid_from": "2025-06-01"},
            {"meter_id": ERASED_METER, "municipality_code": "GM0009", "valid_from": "2020-01-01"},
            *(
                {"meter_id": meter_id, "municipality_code": "GM0001"}
                for meter_id in (MOVED_METER, RETAINED_METER)
            ),
        )
        publisher.flush_messages()
        for meter_id in WH_PER_QUARTER:
            # The gap between the two series exceeds 400 days, so it yields no usage.
            rows = build_readings(meter_id, ARCHIVED_AT, 8, 1000) + build_readings(
                meter_id, NOW - 24 * QUARTER, 24, 50_000
            )
            publisher.publish_events(READINGS_TOPIC, pl.DataFrame(rows))
        usage_fields = {"starts_at": ARCHIVED_AT - 4 * QUARTER, "ends_at": ARCHIVED_AT, "gas_dm3": 40}
        send_events(
            USAGE_TOPIC,
            {"meter_id": ERASED_METER, **usage_fields},
            {"meter_id": ERASED_METER, **usage_fields, "edited_by": "A", "reason": "B"},
        )
        send_events(
            READINGS_TOPIC,
            *({"meter_id": meter_id, "read_at": ARCHIVED_AT, "gas_dm3": -1} for meter_id in WH_PER_QUARTER),
        )
        send_events(READINGS_TOPIC, {"meter_id": MOVED_METER, "read_at": NOW, "gas_dm3": -1})
        send_events(USAGE_TOPIC, f"{ERASED_METER};2025-03-04;12")
    platform.run_command("wait")


@pytest.fixture
def empty_platform(servers):
    """Kafka, PostgreSQL and a worker, with no data and no archive."""
    servers.reset_data()
    shutil.rmtree(servers.instance_directory / "archive", ignore_errors=True)
    return servers


@pytest.fixture
def erased_platform(empty_platform):
    """A settled and archived history, erased entirely for ERASED_METER and up to MOVE_AT for MOVED_METER."""
    platform = empty_platform
    text_by_path = {
        platform.instance_directory / "dbt" / name: text for name, text in CUSTOM_DBT_FILES.items()
    }
    for path, text in text_by_path.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    try:
        platform.fetch_rows("create table public.of_another_program as select %s as meter_id", [ERASED_METER])
        publish_history(platform)
        platform.run_command("batch")
        platform.run_command("maintain")
        assert "marts.mart_area_peak" in find_relations_containing(platform, "GM0009")
        assert set(read_archived_meter_ids(platform)) == set(WH_PER_QUARTER)
        assert {
            "reports.custom_days",
            "snapshots.custom_meters",
            "raw.dead_letters",
        } <= find_relations_containing(platform, ERASED_METER)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(tables, "_erase_settled_data", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                erasure_workflow.erase_meters(platform.settings, [MOVED_METER], MOVE_AT)
        # Without --before, this resumes the interrupted request instead of creating a new one.
        platform.run_command("meters", "forget", ERASED_METER, MOVED_METER)
        yield platform
    finally:
        for path in text_by_path:
            path.unlink()


def read_archived_meter_ids(platform):
    path_pattern = platform.instance_directory / "archive" / "meter_readings" / "*.parquet"
    return pl.read_parquet(path_pattern)["meter_id"]


def find_relations_containing(platform, identifier):
    """Return the relations that contain `identifier` in any column, as text or as bytes."""
    pattern = f"{identifier}\\D|{identifier.encode().hex()}(?!3[0-9])"
    query = "select exists (select from {} as candidate where candidate::text ~ %s)"
    return {name for name in list_relations(platform) if platform.fetch_value(query.format(name), [pattern])}


def assert_erased(platform):
    assert find_relations_containing(platform, ERASED_METER) == {
        # The record of the erasure, and the meter's current registration.
        *("raw.forgotten_meters", "access.log", "access.changes"),
        *("raw.meter_registrations", "raw.meter_register_periods", "settlement.register_periods"),
        *("marts.dim_meter", "marts.dim_meter_history", "marts.mart_meter_attention"),
        "of_another_program",
    }
    attention_rows = platform.fetch_rows(
        "select detail from marts.mart_meter_attention where meter_id = %s", [ERASED_METER]
    )
    assert attention_rows == [("registered, but never read",)]
    history_query = "select municipality_code, valid_from > '2026-01-01' from marts.dim_meter_history"
    assert platform.fetch_rows(f"{history_query} where meter_id = %s", [ERASED_METER]) == [("GM0002", True)]
    assert set(read_archived_meter_ids(platform)) == {RETAINED_METER}
    # It was the only meter in its previous municipality.
    assert find_relations_containing(platform, "GM0009") == set()

    served_query = (
        "select municipality_code, starts_at, import_wh, meters from {} where starts_at > %s order by 2"
    )
    quarter_starts = [NOW - index * QUARTER for index in range(24, 0, -1)]
    expected = [
        ("GM0001", starts_at, *((165, 2) if starts_at >= MOVE_AT else (15, 1)))
        for starts_at in quarter_starts
    ]
    for table in ("serving.area_quarter_hour", "live.area_quarter_hour"):
        assert platform.fetch_rows(served_query.format(table), [NOW - timedelta(days=1)]) == expected
    totals_query = (
        "select meter_id, sum(import_wh), sum(gas_dm3) from marts.agg_meter_daily group by 1 order by 1"
    )
    assert platform.fetch_rows(totals_query) == [(RETAINED_METER, 32 * 15, None), (MOVED_METER, 4 * 150, 3)]
    areas_query = "select municipality_code, sum(import_wh) from marts.agg_municipality_daily group by 1"
    assert platform.fetch_rows(areas_query) == [("GM0001", 32 * 15 + 4 * 150)]
    dead_letters = platform.fetch_rows("select distinct payload from raw.dead_letters where payload != ''")
    assert sorted(
        (event["meter_id"], event["read_at"])
        for event in (json.loads(bytes(payload)) for (payload,) in dead_letters)
    ) == [
        (RETAINED_METER, ARCHIVED_AT.isoformat()),
        (MOVED_METER, NOW.isoformat()),
    ]


def test_history_is_erased_from_every_store_and_other_data_is_retained(erased_platform):
    assert_erased(erased_platform)
    minutes_query = (
        "select municipality_code, import_wh, starts_at >= %s from live.area_minute group by 1, 2, 3"
    )
    assert sorted(erased_platform.fetch_rows(minutes_query, [MOVE_AT])) == [
        ("GM0001", 1, False),
        ("GM0001", 11, True),
    ]
    completed_query = "select count(*) from raw.forgotten_meters where erased_at is not null"
    assert erased_platform.fetch_value(completed_query) == 2


@pytest.mark.slow
def test_replay_and_rebuild_do_not_restore_erased_history(erased_platform):
    publish_history(erased_platform)
    erased_platform.run_command("batch", "--only", "meters", "--rebuild")
    erased_platform.run_command("maintain")
    assert_erased(erased_platform)
    erased_platform.run_command("quality")


def test_usage_of_the_next_occupant_starts_at_their_first_reading(empty_platform):
    publish_history(empty_platform)
    empty_platform.run_command("meters", "forget", ERASED_METER)
    start = NOW + timedelta(hours=2)
    with Publisher(empty_platform.settings) as publisher:
        publisher.publish_events(
            READINGS_TOPIC,
            pl.DataFrame(build_readings(ERASED_METER, start, 2, 90_000)).select(pl.nth(0, 1, 2)),
        )
    empty_platform.run_command("wait")
    query = "select starts_at, import_wh from serving.area_quarter_hour where municipality_code = 'GM0002'"
    assert sorted(empty_platform.fetch_rows(query)) == [(start, 1500), (start + QUARTER, 1500)]


def test_meter_is_erased_from_the_checkpoint_of_a_stopped_worker(servers):
    servers.reset_data("kafka,postgres")
    servers.fetch_rows("insert into raw.stream_layout (home_partitions) values (12)")
    state_store, rows = MeterStateStore(1), pl.DataFrame(build_readings(RETAINED_METER, ARCHIVED_AT, 1, 5))
    empty_frame = pl.DataFrame(schema=get_frame_schema(READINGS_TOPIC))
    state_store.replay_readings(pl.concat([empty_frame, rows], how="diagonal_relaxed"))
    insert_sql = "insert into live.meter_checkpoints select id, id, 0, %s from generate_series(0, 11) as id"
    servers.fetch_rows(insert_sql, [state_store.serialize_partition(0)])
    erasure_workflow.erase_meters(servers.settings, [RETAINED_METER], None)
    checkpoints = servers.fetch_rows("select meters from live.meter_checkpoints")
    meter_counts = [pl.read_ipc(bytes(serialized_state)).height for (serialized_state,) in checkpoints]
    assert sorted(meter_counts) == [0] + [1] * 11


def test_future_cutoff_is_rejected(warehouse):
    completed_process = warehouse.run_command("meters", "forget", "X", "--before", "2999-01-01", check=False)
    assert "--before 2999-01-01 is in the future" in completed_process.stderr
    assert warehouse.fetch_value("select count(*) from raw.forgotten_meters where meter_id = 'X'") == 0

"""Analysts, shared roles and the published schema, on marts that dbt has built."""

import json
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import psycopg2
import pytest

from tests.support import raw
from tests.support.logins import (
    DENIED,
    add_user,
    execute_as_user,
    list_relations,
    parse_connection_parameters,
)
from warehouse.db.connection import get_connection_parameters

# Dutch midnight of 10 June. Every meter imports 100 Wh per quarter-hour for four days.
START = datetime(2025, 6, 9, 22, tzinfo=UTC)
AMSTERDAM, UTRECHT, NINE_METER_AREA, TEN_METER_AREA = "GM0363", "GM0344", "GM0009", "GM0010"
CUSTOM_MODELS = {
    "custom_table": "select * from {{ ref('agg_meter_daily') }}",
    "custom_renamed": "{{ config(materialized='view') }} select meter_id as ean from marts.dim_meter"
    " -- {{ ref('dim_meter') }}",
    "analyst_table": "{{ config(materialized='table', meta={'access': 'municipality'}) }}"
    " select meter_id, local_date from {{ ref('agg_meter_daily') }}",
    "analyst_range": "{{ config(materialized='table', schema='reports', meta={'access': 'municipality'}) }}"
    " select meter_id, min(local_date) as first_date, max(local_date) as last_date"
    " from {{ ref('agg_meter_daily') }} group by 1",
    "analyst_view": "{{ config(materialized='view', meta={'access': 'municipality'}) }}"
    " select sum(import_wh) from {{ ref('agg_meter_daily') }}",
    "shared_total": "{{ config(materialized='table', meta={'access': 'shared'}) }}"
    " select sum(import_wh) from {{ ref('agg_meter_daily') }}",
}


def build_readings(meter_id, has_gas=True, has_export=True):
    return [
        {
            "meter_id": meter_id,
            "read_at": START + index * timedelta(minutes=15),
            # An outlier on the first day and on the last.
            "import_t1_wh": 0 if index in (10, 370) else 5000 + 100 * index,
            "export_t1_wh": 7 + index if has_export else None,
            "gas_dm3": 900 + 10 * index if has_gas else None,
        }
        for index in range(4 * 96 + 1)
    ]


@pytest.fixture(scope="module")
def settled_warehouse(warehouse):
    registrations = [("resident", AMSTERDAM, None), ("outsider", UTRECHT, None), ("mover", AMSTERDAM, None)]
    registrations += [("mover", UTRECHT, date(2025, 6, 12))]
    registrations += [(f"nine-{index}", NINE_METER_AREA, None) for index in range(9)]
    registrations += [(f"ten-{index}", TEN_METER_AREA, None) for index in range(10)]
    meters = {meter for meter, *_ in registrations} | {"unregistered"}
    raw.insert_raw_events(
        warehouse,
        [row for meter in meters for row in build_readings(meter, meter != "ten-0", meter != "ten-1")],
        registrations=[
            dict(zip(("meter_id", "municipality_code", "valid_from"), row, strict=True))
            for row in registrations
        ],
    )
    models_directory = warehouse.instance_directory / "dbt" / "models"
    models_directory.mkdir(parents=True, exist_ok=True)
    for name, text in CUSTOM_MODELS.items():
        (models_directory / f"{name}.sql").write_text(text + "\n")
    try:
        warehouse.run_command("batch")
        yield warehouse
    finally:
        for name in CUSTOM_MODELS:
            (models_directory / f"{name}.sql").unlink()


@pytest.fixture(scope="module")
def anna(settled_warehouse):
    return add_user(settled_warehouse, "Anna", "--municipality", AMSTERDAM.lower())


def assert_only_amsterdam_is_visible(platform, anna):
    results = {
        name: execute_as_user(anna, f"select meter_id from {name}")
        for name in list_relations(platform, "meter_id")
    }
    visible_meters = {name: {meter for (meter,) in rows} for name, rows in results.items() if rows != DENIED}
    assert set().union(*visible_meters.values()) == {"resident", "mover"}
    assert {name for name in results if name.startswith("marts.")} - set(visible_meters) == {
        "marts.custom_table"
    }
    for name in ("marts.fct_meter_quarter_hour", "marts.agg_meter_daily", "marts.analyst_table"):
        days_query = f"select distinct local_date from {name} where meter_id = 'mover' order by 1"
        assert execute_as_user(anna, days_query) == [(date(2025, 6, 10),), (date(2025, 6, 11),)]
    assert execute_as_user(anna, "select meter_id, import_wh from marts.agg_meter_monthly order by 1") == [
        ("mover", 2 * 9600),
        ("resident", 4 * 9600),
    ]
    assert execute_as_user(anna, "table marts.analyst_view") == [(6 * 9600,)]
    findings_query = "select read_at from marts.fct_meter_finding where meter_id = 'mover'"
    assert execute_as_user(anna, findings_query) == [(START + timedelta(minutes=150),)]
    assert visible_meters["reports.analyst_range"] == visible_meters["marts.dim_meter"] == {"resident"}
    assert execute_as_user(anna, "select distinct municipality_code from marts.dim_meter_history") == [
        (AMSTERDAM,)
    ]


def test_an_analyst_sees_a_meter_for_the_time_it_was_in_their_municipality(settled_warehouse, anna):
    assert_only_amsterdam_is_visible(settled_warehouse, anna)


@pytest.mark.slow
def test_row_security_survives_a_rebuild(settled_warehouse, anna):
    settled_warehouse.run_command("batch", "--rebuild")
    assert_only_amsterdam_is_visible(settled_warehouse, anna)


@pytest.mark.parametrize("role", ["dashboard", "public"])
def test_shared_roles_read_no_meter_rows(settled_warehouse, role):
    private = [*list_relations(settled_warehouse, "meter_id"), "marts.custom_renamed", "marts.analyst_view"]
    assert len(private) > 25
    parameters = get_connection_parameters(settled_warehouse.settings, role)
    assert [name for name in private if execute_as_user(parameters, f"select from {name}") != DENIED] == []


def test_marts_without_meter_id_are_shared_and_operators_read_everything(settled_warehouse, anna):
    marts = {name for name in list_relations(settled_warehouse) if name.startswith("marts.")}
    shared = marts - {
        *list_relations(settled_warehouse, "meter_id"),
        "marts.custom_renamed",
        "marts.analyst_view",
    }
    assert {"marts.shared_total", "marts.agg_municipality_daily", "marts.dim_date"} <= shared
    for parameters in (anna, get_connection_parameters(settled_warehouse.settings, "dashboard")):
        assert [
            name for name in shared if execute_as_user(parameters, f"table {name} limit 1") == DENIED
        ] == []
    operator = get_connection_parameters(settled_warehouse.settings, "operator")
    denied_relations = [
        name
        for name in list_relations(settled_warehouse)
        if execute_as_user(operator, f"table {name} limit 1") == DENIED
    ]
    assert [name for name in denied_relations if "." in name] == ["access.logins"]
    assert execute_as_user(operator, "select count(distinct meter_id) from marts.analyst_table") == [(23,)]


def test_published_suppresses_each_value_from_fewer_than_ten_connections(settled_warehouse):
    settled_warehouse.fetch_rows(
        "insert into settlement.area_quarters select cut_at, 1, 1, 1, 10, 10, 10, 10, 10, %s "
        "from raw.settlement_cut",
        [TEN_METER_AREA],
    )
    query = f"""
        select municipality_code, import_wh, export_wh, gas_dm3, count(*) from published.area_quarter_hour
        where municipality_code in ('{NINE_METER_AREA}', '{TEN_METER_AREA}')
            and is_settled
        group by 1, 2, 3, 4 order by 1
    """
    rows = execute_as_user(get_connection_parameters(settled_warehouse.settings, "public"), query)
    settled_warehouse.fetch_rows("delete from settlement.area_quarters where starts_at > '2026-01-01'")
    assert rows == [(NINE_METER_AREA, None, None, None, 384), (TEN_METER_AREA, 1000, None, None, 384)]


def test_access_changes_apply_to_open_sessions_and_are_logged(settled_warehouse):
    bram = add_user(settled_warehouse, "bram", "-m", f"{NINE_METER_AREA},{TEN_METER_AREA}")
    count_query = "select count(distinct meter_id) from marts.agg_meter_daily"
    with closing(psycopg2.connect(**bram)) as session, session.cursor() as cursor:
        session.autocommit = True
        for access_option, expected_count in (("--operator", 23), (f"-m{TEN_METER_AREA}", None)):
            settled_warehouse.run_command("users", "change", "bram", access_option)
            if expected_count:
                cursor.execute(count_query)
                assert cursor.fetchall() == [(expected_count,)]
        with pytest.raises(psycopg2.OperationalError):
            cursor.execute(count_query)
    assert execute_as_user(bram, count_query) == [(10,)]
    completed_process = settled_warehouse.run_command(
        "sql", count_query, "--format", "json", STROOMLIJN_DATABASE_URL=bram["dsn"]
    )
    assert json.loads(completed_process.stdout) == [{"count": 10}]

    new_login = parse_connection_parameters(
        settled_warehouse.run_command("users", "reset-password", "bram", "--json")
    )
    assert execute_as_user(new_login, count_query) == [(10,)]
    with pytest.raises(psycopg2.OperationalError, match="password"):
        execute_as_user(bram, count_query)
    settled_warehouse.run_command("users", "remove", "bram")
    with pytest.raises(psycopg2.OperationalError):
        execute_as_user(new_login, count_query)

    log = json.loads(settled_warehouse.run_command("users", "log", "--format", "json").stdout)
    assert [(entry["action"], entry["detail"]) for entry in log if entry["subject"] == "bram"] == [
        ("add user", f"analyst of {NINE_METER_AREA} {TEN_METER_AREA}"),
        ("change user", f"operator; was analyst of {NINE_METER_AREA} {TEN_METER_AREA}"),
        ("change user", f"analyst of {TEN_METER_AREA}; was operator"),
        ("reset password", None),
        ("remove user", None),
    ]
    assert {"marts.shared_total", "22 meters"} <= {entry["subject"] for entry in log}


@pytest.mark.parametrize(
    ("arguments", "expected_hint"),
    [
        (("add", "anna", "-m", UTRECHT), "users change"),
        (("add", 'x"; drop role y', "-m", UTRECHT), "use a letter"),
        (("add", "carla", "-m", "Utrecht"), "GM0363"),
        (("add", "carla"), "--municipality"),
        (("remove", "carla"), "users list"),
    ],
)
def test_bad_input_prints_a_hint_and_changes_nothing(settled_warehouse, anna, arguments, expected_hint):
    completed_process = settled_warehouse.run_command("users", *arguments, check=False)
    assert completed_process.returncode
    assert expected_hint in completed_process.stderr
    assert settled_warehouse.fetch_rows("select user_name, municipality_codes from access.users") == [
        ("anna", [AMSTERDAM])
    ]


@pytest.mark.parametrize(("audience", "expected_hint"), [("shared", "municipality"), ("everyone", "private")])
def test_a_model_with_meters_cannot_be_declared_shared(settled_warehouse, audience, expected_hint):
    with pytest.raises(psycopg2.errors.RaiseException, match=expected_hint):
        settled_warehouse.fetch_rows("select access.declare_audience('marts.custom_table', %s)", [audience])

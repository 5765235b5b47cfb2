"""The privileges of each service role, before any batch has run."""

import pytest

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from tests.support.logins import (
    DENIED,
    add_user,
    execute_as_user,
    list_relations,
    parse_connection_parameters,
)
from warehouse.db.connection import get_connection_parameters
from warehouse.db.migrate import migrate_database

SERVICE_ROLES = ("worker", "dbt", "operator", "dashboard", "public")


@pytest.fixture(scope="module")
def logins(warehouse):
    services = {role: get_connection_parameters(warehouse.settings, role) for role in SERVICE_ROLES}
    return services | {"analyst": add_user(warehouse, "anna", "-m", "GM0363")}


@pytest.mark.parametrize(
    ("statement", "allowed_roles"),
    [
        ("select * from raw.meter_readings", "worker dbt operator"),
        ("select * from raw.reading_blocks", "worker dbt operator"),
        ("select payload, reason from raw.dead_letters", "worker dbt operator"),
        ("select count(received_at) from raw.dead_letters", "worker dbt operator dashboard analyst"),
        ("select meters from live.meter_checkpoints", "worker dbt operator"),
        ("select * from settlement.meter_days", "dbt operator analyst"),
        ("select * from serving.area_quarter_hour", "dbt operator dashboard analyst"),
        ("select * from published.area_quarter_hour", "dbt operator dashboard analyst public"),
        ("select error from ops.runs", "dbt operator"),
        ("select * from ops.profiles", "dbt operator"),
        ("select * from ops.unknown_fields", "worker dbt operator"),
        ("select * from access.changes", "operator"),
        ("select * from access.logins", ""),
        ("delete from ops.definitions", ""),
        ("select serving.local_timezone()", "dbt operator dashboard analyst"),
        ("insert into raw.reading_blocks select * from raw.reading_blocks", "worker"),
        ("update raw.reading_blocks set gas_dm3_list = null", ""),
        ("delete from raw.reading_blocks", ""),
        ("truncate raw.meter_usage", ""),
        ("update raw.dead_letters set payload = ''", ""),
        ("delete from raw.forgotten_meters", ""),
        ("update raw.settlement_cut set cut_at = now()", "dbt"),
        ("update raw.stream_offsets set next_offset = 0", "worker"),
        ("delete from live.area_quarter_hour", "worker"),
        ("delete from settlement.meter_days", "dbt"),
        ("select settlement.forget_meter('A')", "dbt"),
        ("select raw.ensure_reading_partitions('{}')", "worker"),
        ("create table marts.mine ()", "dbt"),
        ("create view published.mine as select 1", ""),
        ("update access.users set municipality_codes = null", ""),
        ("delete from access.log", ""),
        ("create role intruder", ""),
        ("set role stroomlijn", ""),
    ],
)
def test_statement_is_denied_except_to_the_allowed_roles(logins, statement, allowed_roles):
    assert {role for role in logins if execute_as_user(logins[role], statement) != DENIED} == set(
        allowed_roles.split()
    )


def test_public_role_reads_only_the_published_view(warehouse, logins):
    readable = [
        name
        for name in list_relations(warehouse)
        if execute_as_user(logins["public"], f"table {name}") != DENIED
    ]
    assert readable == ["published.area_quarter_hour"]
    public_login = parse_connection_parameters(
        warehouse.run_command("users", "show-login", "public", "--json")
    )
    assert execute_as_user(public_login, "select current_user") == [("stroomlijn_public",)]


def test_migration_revokes_a_manual_grant_and_keeps_new_tables_private(warehouse, logins):
    warehouse.fetch_rows("grant select on raw.meter_usage to stroomlijn_dashboard")
    warehouse.fetch_rows(
        "create table live.area_homes (ean text); create table marts.manual_table (meter_id text)"
    )
    migrate_database(warehouse.settings)
    for table in ("raw.meter_usage", "marts.manual_table", "live.area_homes"):
        readers = {role for role in logins if execute_as_user(logins[role], f"table {table}") != DENIED}
        assert "operator" in readers
        assert not readers & {"dashboard", "analyst", "public"}


@pytest.mark.parametrize(
    "query",
    [
        "delete from raw.settlement_cut returning 1",
        "with deleted as (delete from raw.settlement_cut returning 1) select * from deleted",
        "commit; reset role; begin read write; select lo_create(0); commit; select 1",
        "select raw.ensure_reading_partitions(array[now()])",
        "select nextval('raw.load_ids')",
        "select set_config('transaction_read_only', 'off', false)",
        "alter role current_user password 'mine'",
        "select 1 as one into temporary mine",
    ],
)
@pytest.mark.parametrize("single_login", ["false", "true"])
def test_sql_command_rejects_writes_even_as_the_owner(warehouse, query, single_login):
    completed_process = warehouse.run_command("sql", query, check=False, STROOMLIJN_SINGLE_LOGIN=single_login)
    assert completed_process.returncode == 1
    assert "Traceback" not in completed_process.stderr
    assert warehouse.fetch_value("select count(*) from raw.settlement_cut") == 1


def test_sql_command_rolls_back_writes_by_a_function(warehouse):
    warehouse.run_command("sql", "select lo_from_bytea(0, 'x')", check=False)
    assert warehouse.fetch_value("select count(*) from pg_largeobject_metadata") == 0


def test_sql_command_accepts_trailing_and_quoted_semicolons(warehouse):
    completed_process = warehouse.run_command("sql", "select '1;%' as text; -- comment", "--format", "csv")
    assert completed_process.stdout == "text\n1;%\n"


def test_host_with_an_unprivileged_url_uses_only_that_login(warehouse, logins, tmp_path):
    def build_settings(login):
        return Settings(home=tmp_path, database_url=login["dsn"])

    dashboard_settings = build_settings(
        parse_connection_parameters(warehouse.run_command("users", "show-login", "dashboard", "--json"))
    )
    assert {
        get_connection_parameters(dashboard_settings, role)["user"] for role in ("dashboard", "operator")
    } == {"stroomlijn_dashboard"}
    with pytest.raises(StroomlijnError, match="must not be shared"):
        get_connection_parameters(build_settings(logins["analyst"]), "dashboard")
    for command in (("meters", "forget", "A"), ("users", "log"), ("users", "add", "me", "--operator")):
        completed_process = warehouse.run_command(
            *command, check=False, STROOMLIJN_DATABASE_URL=logins["analyst"]["dsn"]
        )
        assert completed_process.returncode == 1
        assert "Traceback" not in completed_process.stderr

"""An external PostgreSQL server, configured by URL only, whose database owner is not a superuser."""

from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import psycopg2
import pytest

from stroomlijn.core.config import Settings
from tests.support import raw
from tests.support.logins import DENIED, add_user, execute_as_user, parse_connection_parameters
from tests.support.platform import Platform
from warehouse.db.connection import get_connection_parameters

PASSWORD = "owners-secret"


@pytest.fixture
def server(servers, tmp_path):
    superuser_parameters = get_connection_parameters(servers.settings)

    def execute_as_superuser(*statements):
        with closing(psycopg2.connect(**superuser_parameters)) as connection, connection.cursor() as cursor:
            connection.autocommit = True
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def create_database(name, role_attributes):
        """Yield a factory of hosts, which share the database URL and have separate instance directories."""
        port = superuser_parameters["port"]
        url = f"postgresql://external_owner:{PASSWORD}@127.0.0.1:{port}/{name.replace(' ', '%20')}"

        def create_host(directory_name):
            variables = {"STROOMLIJN_DATABASE_URL": url, "STROOMLIJN_KAFKA": servers.settings.kafka_servers}
            return Platform(tmp_path / directory_name, **variables)

        execute_as_superuser(f"create role external_owner login {role_attributes} password '{PASSWORD}'")
        try:
            execute_as_superuser(f'create database "{name}" owner external_owner')
            yield create_host
        finally:
            execute_as_superuser(f'drop database if exists "{name}" with (force)')
            for (role,) in execute_as_superuser("select rolname from pg_roles where rolname ~ '^External'"):
                execute_as_superuser(f'drop role "{role}"')
            execute_as_superuser("drop role external_owner")

    return SimpleNamespace(create_database=create_database, execute_as_superuser=execute_as_superuser)


def settle_quarter_hour(host):
    start = datetime(2025, 6, 1, tzinfo=UTC)
    url = host.environment["STROOMLIJN_DATABASE_URL"]
    raw.insert_raw_events(
        SimpleNamespace(settings=Settings(home=host.instance_directory, database_url=url)),
        [
            {
                "meter_id": meter,
                "read_at": start + index * timedelta(minutes=15),
                "import_t1_wh": 10 + 5 * index,
            }
            for meter in "ABC"
            for index in range(2)
        ],
        registrations=[{"meter_id": "A", "municipality_code": "GM0363"}],
    )
    host.run_command("meters", "forget", "C")
    query = "select sum(import_wh) from marts.agg_meter_daily"
    assert host.run_command("sql", query, "--format", "csv").stdout == "sum\n10\n"


def test_hosts_with_different_instance_directories_share_the_roles(server):
    with server.create_database(
        "External energy with a name that is too long for a prefix", "createrole"
    ) as create_host:
        first, second = create_host("first"), create_host("second")
        first.run_command("up", "--only", "postgres")
        dashboard = parse_connection_parameters(
            first.run_command("users", "show-login", "dashboard", "--json")
        )
        anna = add_user(first, "anna", "-m", "GM0363")
        second.run_command("up", "--only", "postgres")
        settle_quarter_hour(second)
        assert execute_as_user(anna, "select meter_id from marts.agg_meter_daily") == [("A",)]
        assert execute_as_user(dashboard, "table marts.agg_meter_daily") == DENIED
        assert execute_as_user(dashboard, "select sum(import_wh) from marts.agg_municipality_daily") == [
            (10,)
        ]
        assert (
            create_host("third")
            .run_command("sql", "select current_user")
            .stdout.strip()
            .endswith("_operator")
        )
        second.run_command("users", "remove", "anna")

        server.execute_as_superuser("alter role external_owner nocreaterole")
        assert first.run_command("up", "--only", "postgres").stderr == ""
        assert execute_as_user(dashboard, "select 1") == [(1,)]


@pytest.mark.slow
def test_owner_without_createrole_can_settle_but_exposes_no_login(server):
    with server.create_database("External", "nocreaterole") as create_host:
        host = create_host("only")
        assert "createrole" in host.run_command("up", "--only", "postgres").stderr
        settle_quarter_hour(host)
        for arguments in (
            ("add", "anna", "--operator"),
            ("show-login", "dashboard"),
            ("show-login", "worker"),
        ):
            completed_process = host.run_command("users", *arguments, check=False)
            assert completed_process.returncode == 1
            assert "createrole" in completed_process.stderr
            assert PASSWORD not in completed_process.stdout + completed_process.stderr


@pytest.mark.slow
def test_restore_under_another_database_name_keeps_access_restrictions(server, tmp_path):
    with server.create_database("External", "createrole") as create_host:
        host = create_host("before")
        host.run_command("up", "--only", "postgres")
        add_user(host, "anna", "-m", "GM0363")
        settle_quarter_hour(host)
        host.run_command("backup", tmp_path / "backup")
    with server.create_database("External restored", "createrole") as create_host:
        host = create_host("after")
        host.run_command("up", "--only", "postgres")
        host.run_command("restore", tmp_path / "backup")
        anna = parse_connection_parameters(host.run_command("users", "reset-password", "anna", "--json"))
        dashboard = parse_connection_parameters(
            host.run_command("users", "show-login", "dashboard", "--json")
        )
        assert execute_as_user(anna, "select meter_id from marts.agg_meter_daily") == [("A",)]
        assert execute_as_user(dashboard, "table marts.agg_meter_daily") == DENIED
        assert execute_as_user(dashboard, "select sum(import_wh) from marts.agg_municipality_daily") == [
            (10,)
        ]
        host.run_command("batch", "--only", "meters")


def test_unrelated_role_of_the_same_name_is_not_modified(server):
    with server.create_database("External", "createrole") as create_host:
        server.execute_as_superuser('create role "External_dbt"')
        completed_process = create_host("only").run_command("up", "--only", "postgres", check=False)
        assert "External_dbt exists and was not created by Stroomlijn" in completed_process.stderr
        assert server.execute_as_superuser(
            "select rolcanlogin from pg_roles where rolname ~ '^External'"
        ) == [(False,)]

"""A migration run keeps views and SQL functions equal to their source files."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stroomlijn.core.errors import StroomlijnError
from tests.support.logins import DENIED, execute_as_user
from tests.support.platform import REPOSITORY_DIRECTORY, wait_until
from warehouse.db import definition_sync
from warehouse.db.connection import fetch_value, get_connection_parameters, open_connection, open_transaction
from warehouse.db.migrate import migrate_database
from warehouse.db.schemas import MIGRATED_SCHEMAS

CATALOG_SQL = """
    select
        oid::regclass::text, pg_get_viewdef(oid), reloptions, relowner,
        array(select unnest(relacl)::text order by 1)
    from pg_class where relkind = 'v' and relnamespace::regnamespace::text = any(%(schemas)s)
    union all
    select
        pronamespace::regnamespace || '.' || proname, pg_get_functiondef(oid), proconfig, proowner,
        array(select unnest(proacl)::text order by 1)
    from pg_proc where pronamespace::regnamespace::text = any(%(schemas)s)
"""
ALTER_PUBLISHED_VIEW_SQL = """
    create or replace view published.area_quarter_hour with (security_barrier) as
    select municipality_code, starts_at, import_wh, export_wh, gas_dm3, meters, true as is_settled
    from settlement.area_quarters
"""


def fetch_catalog(warehouse):
    """Return the definition, options, owner and grants of each view and function, by name."""
    rows = warehouse.fetch_rows(CATALOG_SQL, {"schemas": list(MIGRATED_SCHEMAS)})
    return {name: attributes for name, *attributes in rows}


def test_every_view_and_function_has_exactly_one_source_definition(warehouse):
    names = [definition.name for definition in definition_sync.load_definitions()]
    assert sorted(names) == sorted(fetch_catalog(warehouse))
    package_directory = REPOSITORY_DIRECTORY / "warehouse"
    paths = {path for path in package_directory.rglob("*.sql") if "migrations" not in path.parts}
    assert paths == set(definition_sync.SOURCE_PATHS)


@pytest.mark.parametrize(
    "statement",
    [
        ALTER_PUBLISHED_VIEW_SQL,
        "alter view published.area_quarter_hour reset (security_barrier)",
        "alter function raw.ensure_reading_partitions security invoker",
        "alter function raw.analyze_reloaded reset search_path",
        "create or replace function serving.local_timezone() returns text language sql return 'UTC'",
        "drop view raw.cbs_whole_releases cascade",
        "drop function raw.ensure_reading_partitions",
    ],
    ids=["query", "view option", "security", "search_path", "body", "dropped view", "dropped function"],
)
def test_migration_restores_an_altered_or_dropped_definition(warehouse, statement):
    expected = fetch_catalog(warehouse)
    warehouse.fetch_rows(statement)
    assert fetch_catalog(warehouse) != expected
    migrate_database(warehouse.settings)
    assert fetch_catalog(warehouse) == expected


def test_source_files_recreate_all_definitions_with_their_security_settings(warehouse):
    expected = fetch_catalog(warehouse)
    for definition in definition_sync.load_definitions():
        object_type = re.match(r"create or replace (\w+)", definition.statement)[1]
        warehouse.fetch_rows(f"drop {object_type} if exists {definition.name} cascade")
    assert fetch_catalog(warehouse) == {}
    migrate_database(warehouse.settings)
    assert fetch_catalog(warehouse) == expected
    assert warehouse.fetch_rows(
        "select oid::regclass::text from pg_class where 'security_barrier=true' = any(reloptions) "
        "and relnamespace != 'pg_catalog'::regnamespace order by 1"
    ) == [("access.own_municipalities",), ("published.area_quarter_hour",)]
    assert warehouse.fetch_rows(
        "select proname, 'search_path=pg_catalog' = any(proconfig) from pg_proc where prosecdef order by 1"
    ) == [("analyze_reloaded", True), ("ensure_reading_partitions", True)]


def test_changed_source_is_applied_and_keeps_dependent_views_and_grants(warehouse, monkeypatch):
    public_login = get_connection_parameters(warehouse.settings, "public")
    warehouse.fetch_rows("create view marts.user_view as table published.area_quarter_hour")
    try:
        with monkeypatch.context() as patch:
            patch.setitem(definition_sync._PLACEHOLDER_VALUES, "min_connection_count", "77")
            migrate_database(warehouse.settings)
        assert ">= 77" in fetch_catalog(warehouse)["published.area_quarter_hour"][0]
        assert warehouse.fetch_rows("table marts.user_view") == []
        assert execute_as_user(public_login, "table published.area_quarter_hour") != DENIED
    finally:
        warehouse.fetch_rows("drop view if exists marts.user_view")
        migrate_database(warehouse.settings)


def test_unchanged_definitions_take_no_lock_on_views(warehouse):
    with open_transaction(warehouse.settings) as cursor:
        definition_sync.sync_definitions(cursor)
        cursor.execute(
            "select relation::regclass::text from pg_locks join pg_class on oid = relation "
            "where pid = pg_backend_pid() and relkind != 'i' and relnamespace != 'pg_catalog'::regnamespace"
        )
        assert cursor.fetchall() == [("ops.definitions",)]


def test_replacing_a_view_in_use_waits_without_blocking_other_readers(warehouse, capsys):
    expected = fetch_catalog(warehouse)
    warehouse.fetch_rows(ALTER_PUBLISHED_VIEW_SQL)
    query = "select count(*) from published.area_quarter_hour"
    with ThreadPoolExecutor() as executor, closing(open_connection(warehouse.settings)) as reader:
        fetch_value(reader.cursor(), query)
        migration = executor.submit(migrate_database, warehouse.settings)
        wait_until(lambda: "published.area_quarter_hour" in capsys.readouterr().err)
        assert warehouse.fetch_value(f"set statement_timeout = '60s'; {query}") == 0
        assert not migration.done()
    migration.result()
    assert fetch_catalog(warehouse) == expected


def test_incompatible_object_is_reported_by_name(warehouse):
    warehouse.fetch_rows("alter view live.area_power rename column import_w to power_w")
    try:
        with pytest.raises(StroomlijnError, match=r"live\.area_power cannot be replaced"):
            migrate_database(warehouse.settings)
    finally:
        warehouse.fetch_rows("drop view live.area_power")
        migrate_database(warehouse.settings)

"""The privileges of each role, as patterns over relation names. By default only operators can read.

Relations that dbt builds declare their audience instead: see dbt/macros/declare_audience.sql.
"""

from fnmatch import fnmatchcase

from psycopg2.extensions import quote_ident

from warehouse.access.roles import GROUP_ROLES, SERVICE_ROLES, get_role_name
from warehouse.db.connection import Cursor, fetch_value
from warehouse.db.locks import AdvisoryLock
from warehouse.db.schemas import ALL_SCHEMAS, ANALYST_SCHEMAS, DBT_SCHEMAS, MIGRATED_SCHEMAS

_READ, _APPEND = ("select",), ("select", "insert")
_WRITE = ("select", "insert", "update", "delete")

# For each role, the first matching pattern applies.
_PRIVILEGES: dict[str, dict[str, tuple[str, ...]]] = {
    "worker": {
        "raw.forgotten_meters": _READ,
        "raw.settlement_cut": _READ,
        "raw.reloaded_*": (),
        "raw.cbs_builds": (),
        "raw.stream_layout": (*_APPEND, "update"),
        "raw.stream_offsets": (*_APPEND, "update"),
        "raw.cbs_*": _WRITE,
        "raw.*": _APPEND,
        "live.*": _WRITE,
        "ops.unknown_fields": (*_APPEND, "update"),
    },
    "dbt": {
        "raw.pending_loads": ("select", "delete"),
        "raw.settlement_cut": ("select", "update"),
        "raw.cbs_builds": _WRITE,
        "raw.*": _READ,
        "live.*": _READ,
        "serving.*": _READ,
        "published.*": _READ,
        "ops.archive_files": _READ,
        "ops.unknown_fields": _READ,
        "ops.definitions": (),
        "ops.*": _WRITE,
        "access.audiences": _WRITE,
        "access.own_municipalities": _READ,
    },
    "public": {"published.area_quarter_hour": _READ},
}
# Owners bypass row security, and can analyze and truncate.
_OWNED_BY_DBT = ("settlement.*", "raw.reloaded_*")
_WORKER_FUNCTIONS = ("ensure_reading_partitions",)
_CREDENTIALS_TABLE = "access.logins"
_AUDIENCES = {
    "shared": (
        "live.area_minute",
        "live.area_power",
        "live.area_quarter_hour",
        "live.cbs_energy_supply",
        "live.cbs_replay",
        "live.cbs_tables",
        "live.municipalities",
        "live.partition_power",
        "live.region_boundaries",
        "live.stream_minute",
        "published.area_quarter_hour",
        "raw.pending_loads",
        "raw.settlement_cut",
        "raw.stream_losses",
        "raw.stream_offsets",
        "serving.area_quarter_hour",
        "settlement.area_days",
        "settlement.area_quarters",
        "settlement.live_comparisons",
        "access.own_municipalities",
    ),
    "municipality": (
        "settlement.changes",
        "settlement.findings",
        "settlement.meter_days",
        "settlement.meter_quarters",
        "settlement.meters",
        "settlement.register_periods",
    ),
}
# The other columns can contain a message's payload or a failing row.
_COLUMN_PRIVILEGES = (
    ("select (received_at, topic, retried_at) on raw.dead_letters", ("dashboard", "analysts")),
    (
        "select (id, job, started_by, started_at, finished_at, status, counts) on ops.runs",
        ("dashboard", "analysts"),
    ),
    (
        "select (run_id, checked_at, check_name, category, relation, status, failures) on ops.latest_checks",
        ("dashboard", "analysts"),
    ),
    ("update (retried_at) on raw.dead_letters", ("worker",)),
    ("insert (action, subject, detail) on access.log", ("dbt",)),
)
_SCHEMA_USAGE = {
    "worker": ("raw", "live", "ops"),
    "dbt": MIGRATED_SCHEMAS,
    "operators": ALL_SCHEMAS,
    "analysts": ANALYST_SCHEMAS,
    "dashboard": ANALYST_SCHEMAS,
    "public": ("published",),
}
_RELATIONS_SQL = """
    select pg_class.oid::regclass::text, relnamespace::regnamespace::text, audience,
        relowner = access.role_id('dbt')
    from pg_class
    left join access.audiences on relation = pg_class.oid::regclass::text
    where relkind in ('r', 'p', 'v', 'm') and not relispartition
        and (relnamespace::regnamespace::text = any(%s) or audience is not null)
"""


def apply_grants(cursor: Cursor) -> None:
    """Set the owners, privileges and row policies of all schemas, relations and functions.

    Safe while the stream or a batch runs: a relation is locked only to change its owner or policy.
    """
    cursor.execute("set local search_path = pg_catalog")
    roles = {
        role_suffix: quote_ident(get_role_name(cursor, role_suffix), cursor)
        for role_suffix in (*SERVICE_ROLES, *GROUP_ROLES)
    }
    cursor.execute("delete from access.audiences where to_regclass(relation) is null")
    cursor.execute(_RELATIONS_SQL, [list(ALL_SCHEMAS)])
    relations = cursor.fetchall()
    dbt_schemas = {*DBT_SCHEMAS, *(schema for _, schema, *_ in relations)} - {*MIGRATED_SCHEMAS, "public"}
    statements = _build_schema_statements(cursor, roles, dbt_schemas)
    for relation, _, declared_audience, is_owned_by_dbt in relations:
        should_be_owned_by_dbt = bool(declared_audience) or _matches_any_pattern(relation, _OWNED_BY_DBT)
        if should_be_owned_by_dbt and not is_owned_by_dbt:
            statements.append(f"alter table {relation} owner to {roles['dbt']}")
        statements += _build_relation_statements(
            cursor, relation, declared_audience, should_be_owned_by_dbt or is_owned_by_dbt
        )
    statements += [
        f"grant {privilege} to {', '.join(map(roles.__getitem__, grantees))}"
        for privilege, grantees in _COLUMN_PRIVILEGES
    ]
    cursor.execute(";".join([*statements, *_build_function_statements(cursor, roles)]))


def _build_schema_statements(cursor: Cursor, roles: dict[str, str], dbt_schemas: set[str]) -> list[str]:
    database = fetch_value(cursor, "select quote_ident(current_database())")
    dbt, operators = roles["dbt"], roles["operators"]
    return [
        # dbt also grants usage, on the schemas of users' models.
        f"select pg_advisory_xact_lock({AdvisoryLock.GRANTS.key_sql})",
        f"grant connect on database {database} to {', '.join(roles.values())}",
        f"grant create, temporary on database {database} to {dbt}",
        *(f"create schema if not exists {name}; alter schema {name} owner to {dbt}" for name in dbt_schemas),
        *(
            f"grant usage on schema {', '.join(names)} to {roles[role]}"
            for role, names in _SCHEMA_USAGE.items()
        ),
        f"grant create on schema raw, settlement, serving to {dbt}",
        f"grant usage on all sequences in schema raw, live to {roles['worker']}",
        f"grant usage on all sequences in schema settlement to {dbt}",
        # For manually created tables, and those in which dbt stores a test's failures.
        f"alter default privileges in schema {', '.join(_SCHEMA_USAGE['operators'])} "
        f"grant select on tables to {operators}",
        f"alter default privileges for role {dbt} grant select on tables to {operators}",
    ]


def _build_relation_statements(
    cursor: Cursor, relation: str, declared_audience: str | None, is_owned_by_dbt: bool
) -> list[str]:
    def build_call(function: str, *arguments: object) -> str:
        return cursor.mogrify(f"select access.{function}", [relation, *arguments]).decode()

    if relation == _CREDENTIALS_TABLE:
        return [build_call("set_privileges(%s, %s, %s)", role, []) for role in (*SERVICE_ROLES, *GROUP_ROLES)]
    matching_audiences = (
        audience for audience, patterns in _AUDIENCES.items() if _matches_any_pattern(relation, patterns)
    )
    statements = [build_call("protect(%s, %s)", declared_audience or next(matching_audiences, "private"))]
    for role, rules in _PRIVILEGES.items():
        if not (role == "dbt" and is_owned_by_dbt):
            privileges = next(
                (granted for pattern, granted in rules.items() if fnmatchcase(relation, pattern)), ()
            )
            statements.append(build_call("set_privileges(%s, %s, %s)", role, list(privileges)))
    return statements


def _build_function_statements(cursor: Cursor, roles: dict[str, str]) -> list[str]:
    """Return the statements that restrict security definer functions, which PUBLIC can call by default."""
    cursor.execute(
        """
        select oid::regprocedure::text, proname from pg_proc
        where prosecdef and pronamespace::regnamespace::text = any(%s)
        """,
        [list(MIGRATED_SCHEMAS)],
    )
    return [
        f"revoke all on routine {function} from public; "
        f"grant execute on routine {function} to {roles['worker' if name in _WORKER_FUNCTIONS else 'dbt']}"
        for function, name in cursor.fetchall()
    ]


def _matches_any_pattern(relation: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(relation, pattern) for pattern in patterns)

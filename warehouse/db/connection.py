"""Connections to the warehouse."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, Literal

import psycopg2
from psycopg2 import errors
from psycopg2.extensions import connection as Connection
from psycopg2.extensions import cursor as Cursor
from psycopg2.extensions import parse_dsn

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError

# In order, the roles for: migrations, the stream, the batch, unrestricted reads, shared dashboards, and
# the schema `published`.
DatabaseRole = Literal["owner", "worker", "dbt", "operator", "dashboard", "public"]

ROLES_REQUIRED_MESSAGE = (
    "This requires Stroomlijn's database roles and the CREATEROLE privilege. Have an administrator run "
    "`alter role NAME createrole` for the user in STROOMLIJN_DATABASE_URL, leave STROOMLIJN_SINGLE_LOGIN "
    "unset, and run `stroomlijn up`."
)
_SHARED_ROLES = ("dashboard", "public")
_STORED_LOGIN_SQL = """
    select role_name, password from access.logins join pg_roles on rolname = role_name
    where role_name = access.role_name(%s)
"""
# The last working parameters by URL and role. Looking them up takes an extra connection as the owner.
_parameter_cache: dict[tuple[str, DatabaseRole], dict[str, Any]] = {}


class DatabaseUnavailableError(StroomlijnError):
    """PostgreSQL did not respond, or rejected the login. Retrying is safe."""


class PermissionDeniedError(StroomlijnError):
    """The login lacks a privilege that the statement requires."""


def get_connection_parameters(settings: Settings, role: DatabaseRole = "owner") -> dict[str, Any]:
    """Return the libpq parameters for `role`. On an external server, they are read from the database.

    If the role does not exist, return the owner's parameters, or raise StroomlijnError if `role` is one whose
    login is shared with third parties.
    """
    url_parameters = _parse_url(settings)
    if role == "owner":
        return url_parameters
    role_parameters = None if settings.single_login else _get_role_parameters(settings, role)
    if role_parameters is None and role in _SHARED_ROLES:
        raise StroomlijnError(ROLES_REQUIRED_MESSAGE)
    return url_parameters | (role_parameters or {})


def get_local_password(settings: Settings, role: DatabaseRole) -> str | None:
    """Return the password of `role` from the instance directory, or None if the server is external.

    It is available while PostgreSQL is down.
    """
    return (
        settings.instance_directory.get_secret(f"postgres-{role}") if settings.is_postgres_managed else None
    )


def open_connection(settings: Settings, role: DatabaseRole = "owner") -> Connection:
    """Open a connection as `role`, in UTC, which the caller closes. Raises DatabaseUnavailableError."""
    key = (settings.warehouse_url, role)
    if cached_parameters := _parameter_cache.pop(key, None):
        with suppress(DatabaseUnavailableError):
            connection = _connect_with_parameters(settings, role, cached_parameters)
            _parameter_cache[key] = cached_parameters
            return connection
    parameters = get_connection_parameters(settings, role)
    connection = _connect_with_parameters(settings, role, parameters)
    if not settings.is_postgres_managed and parameters != _parse_url(settings):
        _parameter_cache[key] = parameters
    return connection


def _parse_url(settings: Settings) -> dict[str, Any]:
    url = settings.warehouse_url.replace("postgresql+psycopg2://", "postgresql://", 1)
    try:
        return parse_dsn(url)
    except psycopg2.ProgrammingError:
        # The original message includes the URL and its password.
        raise StroomlijnError(
            "STROOMLIJN_DATABASE_URL is invalid: expected postgresql://user:password@host:port/name."
        ) from None


def _get_role_parameters(settings: Settings, role: DatabaseRole) -> dict[str, str] | None:
    """Return the parameters that override the URL's for `role`, or None if the role does not exist."""
    if password := get_local_password(settings, role):
        return {"user": f"stroomlijn_{role}", "password": password}
    try:
        with open_transaction(settings) as cursor:
            cursor.execute(_STORED_LOGIN_SQL, [role])
            login_row, database = cursor.fetchone(), cursor.connection.info.dbname
    except PermissionDeniedError:
        # The URL holds a user's or a service's login, not the owner's. Its own privileges then apply.
        if role in _SHARED_ROLES and not _parse_url(settings).get("user", "").endswith(f"_{role}"):
            raise StroomlijnError(
                "The login in STROOMLIJN_DATABASE_URL must not be shared: use the owner's, or the one that "
                f"`stroomlijn users show-login {role}` shows."
            ) from None
        return {}
    except errors.UndefinedTable:
        return None
    return {"user": login_row[0], "password": login_row[1], "dbname": database} if login_row else None


def _connect_with_parameters(
    settings: Settings, role: DatabaseRole, parameters: dict[str, Any]
) -> Connection:
    defaults: dict[str, Any] = {
        "application_name": f"stroomlijn-{role}",
        "connect_timeout": 5,
        "client_encoding": "utf8",
        "keepalives_idle": 10,
    }
    try:
        connection = psycopg2.connect(**defaults | parameters)
        with connection, connection.cursor() as cursor:
            cursor.execute("set time zone 'UTC'")
    except psycopg2.OperationalError as error:
        cause = str(error).strip().partition("\n")[0]
        hint = "run `stroomlijn up`" if settings.is_postgres_managed else "check STROOMLIJN_DATABASE_URL"
        if not settings.is_postgres_managed and parameters != _parse_url(settings):
            hint = (
                f"allow password authentication for {parameters['user']} and Stroomlijn's other roles in "
                "pg_hba.conf and run `stroomlijn up`, or set STROOMLIJN_SINGLE_LOGIN=true to use no roles"
            )
        raise DatabaseUnavailableError(f"PostgreSQL cannot be reached ({cause}): {hint}.") from None
    return connection


@contextmanager
def open_transaction(settings: Settings, role: DatabaseRole = "owner") -> Iterator[Cursor]:
    """Yield a cursor on a new connection as `role`, and commit unless the block raises.

    Raises PermissionDeniedError if a statement lacks a privilege.
    """
    with closing(open_connection(settings, role)) as connection, connection, connection.cursor() as cursor:
        try:
            yield cursor
        except errors.InsufficientPrivilege as error:
            raise PermissionDeniedError(
                f"Role {connection.info.user} lacks a privilege ({error.diag.message_primary}): use the "
                "owner's login in STROOMLIJN_DATABASE_URL. `stroomlijn up` repairs grants."
            ) from None


def fetch_value(cursor: Cursor, query: str, parameters: Any = None) -> Any:
    """Execute `query` and return the first column of its first row, or None if it has no rows."""
    cursor.execute(query, parameters)
    row = cursor.fetchone()
    return row[0] if row else None

"""Users' database logins: analysts, who are restricted to some municipalities, and operators."""

import re
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from psycopg2.sql import SQL, Identifier

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.access import roles
from warehouse.access.audit_log import record_audit_event
from warehouse.db.connection import Cursor, fetch_value, open_transaction
from warehouse.db.locks import AdvisoryLock

# With the longest role prefix, 27 characters reach PostgreSQL's identifier limit of 63 bytes.
_USER_NAME_PATTERN = re.compile(r"[a-z][a-z0-9._-]{0,26}")
_MUNICIPALITY_CODE_PATTERN = re.compile(r"GM[0-9]{4}")


def resolve_login_name(settings: Settings, user_name: str) -> str:
    """Return the role name of `user_name` if `users add` created it, and otherwise `user_name` itself."""
    if not _USER_NAME_PATTERN.fullmatch(user_name.lower()):
        return user_name
    with open_transaction(settings, "dashboard") as cursor:
        query = "select rolname from pg_roles where oid = access.role_id(%s)"
        return fetch_value(cursor, query, [f"user_{user_name.lower()}"]) or user_name


def create_user(
    settings: Settings, user_name: str, municipality_codes: Collection[str] | None
) -> tuple[str, str]:
    """Create an analyst, or an operator if `municipality_codes` is None. Return its login and password."""
    codes = _validate_municipality_codes(municipality_codes)
    with _open_user_transaction(settings, user_name, should_exist=False) as (cursor, role):
        cursor.execute("insert into access.users values (%s, %s)", [user_name, codes])
        roles.enable_user_role(cursor, role, codes is None)
        record_audit_event(cursor, "add user", user_name, _describe_access(codes))
        return role, _set_random_password(cursor, role)


def update_user(settings: Settings, user_name: str, municipality_codes: Collection[str] | None) -> None:
    """Set the `municipality_codes` of `user_name` (None for an operator), effective from its next query."""
    codes = _validate_municipality_codes(municipality_codes)
    with _open_user_transaction(settings, user_name) as (cursor, role):
        previous_codes = fetch_value(
            cursor, "select municipality_codes from access.users where user_name = %s", [user_name]
        )
        cursor.execute(
            "update access.users set municipality_codes = %s where user_name = %s", [codes, user_name]
        )
        roles.enable_user_role(cursor, role, codes is None)
        record_audit_event(
            cursor,
            "change user",
            user_name,
            f"{_describe_access(codes)}; was {_describe_access(previous_codes)}",
        )
        cursor.connection.commit()
        if previous_codes is None and codes:
            # A session that has run `set role` to the operators group would retain its privileges.
            _terminate_sessions(cursor, role)


def reset_password(settings: Settings, user_name: str) -> tuple[str, str]:
    with _open_user_transaction(settings, user_name) as (cursor, role):
        password = _set_random_password(cursor, role)
        record_audit_event(cursor, "reset password", user_name)
        cursor.connection.commit()
        _terminate_sessions(cursor, role)
        return role, password


def remove_user(settings: Settings, user_name: str) -> None:
    with _open_user_transaction(settings, user_name) as (cursor, role):
        cursor.execute("delete from access.users where user_name = %s", [user_name])
        roles.disable_user_role(cursor, role)
        record_audit_event(cursor, "remove user", user_name)
        cursor.connection.commit()
        _terminate_sessions(cursor, role)
        cursor.execute(SQL("drop owned by {0}; drop role {0}").format(Identifier(role)))


@contextmanager
def _open_user_transaction(
    settings: Settings, user_name: str, should_exist: bool = True
) -> Iterator[tuple[Cursor, str]]:
    """Yield a cursor that holds the migration lock, and the role name of `user_name`.

    Raises StroomlijnError if `user_name` is invalid, or if its existence differs from `should_exist`.
    """
    if not _USER_NAME_PATTERN.fullmatch(user_name):
        raise StroomlijnError(
            f"User name {user_name[:40]!r} is invalid: use a letter, then up to 26 letters, digits, dots, "
            "dashes or underscores."
        )
    with open_transaction(settings) as cursor:
        # A migration run synchronises the roles with access.users, so it must not run concurrently.
        cursor.execute(f"select pg_advisory_lock({AdvisoryLock.MIGRATE.key_sql})")
        roles.require_roles(settings, cursor)
        query = "select %s in (select user_name from access.users)"
        if fetch_value(cursor, query, [user_name]) != should_exist:
            raise StroomlijnError(
                f"User {user_name} does not exist: `stroomlijn users list` shows the existing users."
                if should_exist
                else f"User {user_name} already exists: `stroomlijn users change` sets its access."
            )
        yield cursor, roles.get_role_name(cursor, f"user_{user_name}")


def _validate_municipality_codes(municipality_codes: Collection[str] | None) -> list[str] | None:
    if municipality_codes is None:
        return None
    for code in municipality_codes:
        if not _MUNICIPALITY_CODE_PATTERN.fullmatch(code):
            raise StroomlijnError(
                f"Municipality code {code[:40]!r} is invalid: expected GM and four digits, as in GM0363."
            )
    return sorted(set(municipality_codes))


def _describe_access(codes: list[str] | None) -> str:
    return "operator" if codes is None else f"analyst of {' '.join(codes)}"


def _set_random_password(cursor: Cursor, role: str) -> str:
    password = secrets.token_hex(16)
    roles.set_password(cursor, role, password)
    return password


def _terminate_sessions(cursor: Cursor, role: str) -> None:
    roles.grant_role_to_owner(cursor, role)
    cursor.execute("select pg_terminate_backend(pid, 5000) from pg_stat_activity where usename = %s", [role])

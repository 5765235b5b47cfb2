"""The cluster-level roles of one database. They outlive it, so every operation here is idempotent."""

import io
import secrets
from typing import get_args

from psycopg2 import errors
from psycopg2.extensions import encrypt_password
from psycopg2.sql import SQL, Identifier

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.db.connection import (
    ROLES_REQUIRED_MESSAGE,
    Cursor,
    DatabaseRole,
    fetch_value,
    get_local_password,
)

SERVICE_ROLES = tuple(role for role in get_args(DatabaseRole) if role != "owner")
# Users are members of group roles, not of a service role: a member could change that role's password.
GROUP_ROLES = ("operators", "analysts")
_WRITER_ROLES = ("worker", "dbt")
# Distinguishes Stroomlijn's roles from unrelated roles of the same name.
_ROLE_COMMENT = "Made by Stroomlijn"


def get_role_name(cursor: Cursor, role_suffix: str) -> str:
    return fetch_value(cursor, "select access.role_name(%s)", [role_suffix])


def has_service_roles(cursor: Cursor) -> bool:
    return fetch_value(
        cursor,
        """
        select count(*) = %s from access.logins join pg_roles on rolname = role_name
        where starts_with(role_name, access.role_name(''))
        """,
        [len(SERVICE_ROLES)],
    )


def can_create_roles(cursor: Cursor) -> bool:
    return fetch_value(cursor, "select rolsuper or rolcreaterole from pg_roles where rolname = current_user")


def require_roles(settings: Settings, cursor: Cursor) -> None:
    if settings.single_login or not (can_create_roles(cursor) and has_service_roles(cursor)):
        raise StroomlijnError(ROLES_REQUIRED_MESSAGE)


def ensure_roles(settings: Settings, cursor: Cursor) -> None:
    """Create or repair the group and service roles, and synchronise user roles with `access.users`."""
    try:
        for group in GROUP_ROLES:
            _ensure_role(cursor, get_role_name(cursor, group))
        _ensure_service_roles(settings, cursor)
        _sync_user_roles(cursor)
    except errors.InsufficientPrivilege as error:
        raise StroomlijnError(
            f"Stroomlijn's roles cannot be configured ({error.diag.message_primary}). If another "
            "user created them, have an administrator grant them to this one with the admin option."
        ) from None


def enable_user_role(cursor: Cursor, user_role: str, is_operator: bool) -> None:
    """Create `user_role` if it is missing, allow it to log in, and put it in the group for `is_operator`."""
    _ensure_role(cursor, user_role)
    granted_group, revoked_group = GROUP_ROLES if is_operator else reversed(GROUP_ROLES)
    set_membership(cursor, get_role_name(cursor, granted_group), user_role, True)
    set_membership(cursor, get_role_name(cursor, revoked_group), user_role, False)
    _execute_with_identifiers(
        cursor,
        "alter role {} login; alter role {} set default_transaction_read_only = on",
        user_role,
        user_role,
    )


def disable_user_role(cursor: Cursor, user_role: str) -> None:
    """Disable the login of `user_role` and revoke its groups, which also affects its open sessions."""
    _execute_with_identifiers(cursor, "alter role {} nologin password null", user_role)
    for group in GROUP_ROLES:
        set_membership(cursor, get_role_name(cursor, group), user_role, False)


def set_password(cursor: Cursor, role_name: str, password: str) -> None:
    # Hashed on the client, so that the statement log never contains the password.
    verifier = encrypt_password(password, role_name, cursor.connection, "scram-sha-256")
    cursor.execute(
        SQL("alter role {} password ").format(Identifier(role_name)).as_string(cursor) + f"'{verifier}'"
    )


def grant_role_to_owner(cursor: Cursor, role_name: str) -> None:
    """Grant `role_name` to the current user, unless it already has that role's privileges."""
    if not fetch_value(cursor, "select pg_has_role(%s, 'usage')", [role_name]):
        _execute_with_identifiers(cursor, "grant {} to current_user", role_name)


def set_membership(cursor: Cursor, group_role: str, member_role: str, is_member: bool) -> None:
    if fetch_value(cursor, "select pg_has_role(%s, %s, 'member')", [member_role, group_role]) != is_member:
        _execute_with_identifiers(
            cursor, "grant {} to {}" if is_member else "revoke {} from {}", group_role, member_role
        )


def _ensure_service_roles(settings: Settings, cursor: Cursor) -> None:
    cursor.execute("select role_name, password from access.logins")
    stored_passwords, passwords = dict(cursor.fetchall()), {}
    for service in SERVICE_ROLES:
        name = get_role_name(cursor, service)
        passwords[name] = (
            get_local_password(settings, service) or stored_passwords.get(name) or secrets.token_hex(16)
        )
        _ensure_role(cursor, name)
        _execute_with_identifiers(cursor, "alter role {} login", name)
        set_password(cursor, name, passwords[name])
        if service not in _WRITER_ROLES:
            _execute_with_identifiers(cursor, "alter role {} set default_transaction_read_only = on", name)
    set_membership(cursor, get_role_name(cursor, "operators"), get_role_name(cursor, "operator"), True)
    grant_role_to_owner(cursor, get_role_name(cursor, "dbt"))
    if passwords != stored_passwords:
        cursor.execute("delete from access.logins")
        # COPY data is not written to the server's log.
        rows = "".join(f"{name.replace('\\', '\\\\')}\t{password}\n" for name, password in passwords.items())
        cursor.copy_expert("copy access.logins from stdin", io.StringIO(rows))


def _sync_user_roles(cursor: Cursor) -> None:
    """Enable a role for each row of `access.users`, and disable all other user roles.

    After a restore on another server, this recreates the roles without their passwords.
    """
    cursor.execute(
        "select access.role_name('user_' || user_name), municipality_codes is null from access.users"
    )
    is_operator_by_role = dict(cursor.fetchall())
    for name, is_operator in is_operator_by_role.items():
        enable_user_role(cursor, name, is_operator)
    cursor.execute(
        """
        select pg_get_userbyid(member) from pg_auth_members
        where roleid in (access.role_id('operators'), access.role_id('analysts'))
            and starts_with(pg_get_userbyid(member), access.role_name('user_'))
        """
    )
    for name in {name for (name,) in cursor.fetchall()} - is_operator_by_role.keys():
        disable_user_role(cursor, name)


def _ensure_role(cursor: Cursor, name: str) -> None:
    cursor.execute("select shobj_description(oid, 'pg_authid') from pg_roles where rolname = %s", [name])
    if not (comment_row := cursor.fetchone()):
        _execute_with_identifiers(
            cursor, f"create role {{}}; comment on role {{}} is '{_ROLE_COMMENT}'", name, name
        )
    elif comment_row[0] != _ROLE_COMMENT:
        raise StroomlijnError(
            f"Role {name} exists and was not created by Stroomlijn, which requires that name: rename the "
            "role, or use a database with another name."
        )


def _execute_with_identifiers(cursor: Cursor, statement: str, *identifiers: str) -> None:
    cursor.execute(SQL(statement).format(*map(Identifier, identifiers)))

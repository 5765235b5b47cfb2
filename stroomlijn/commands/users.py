"""`stroomlijn users`."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

import click

from stroomlijn.commands.options import format_option, get_settings, json_option
from stroomlijn.commands.output import print_json, print_rows

_name_argument = click.argument("name", callback=lambda _context, _argument, name: name.lower())


def _add_scope_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = click.option(
        "--operator", "is_operator", is_flag=True, help="Grant read access to all data, including raw."
    )(command)
    return click.option(
        "--municipality",
        "-m",
        "municipality_values",
        multiple=True,
        metavar="CODE",
        help="Municipality code, such as GM0363. Repeat the option, or separate codes with commas.",
    )(command)


def _parse_scope(municipality_values: tuple[str, ...], is_operator: bool) -> list[str] | None:
    """Return the municipality codes in `municipality_values`, or None (unrestricted) if `is_operator`.

    Raises UsageError unless exactly one of the two is provided.
    """
    municipality_codes = " ".join(municipality_values).replace(",", " ").upper().split()
    if is_operator == bool(municipality_codes):
        raise click.UsageError("Specify exactly one of --municipality and --operator.")
    return None if is_operator else municipality_codes


def _print_login(role: str, password: str, as_json: bool) -> None:
    from warehouse.db.connection import get_connection_parameters

    connection_parameters = get_connection_parameters(get_settings())
    server_parameters = {
        key: connection_parameters[key]
        for key in ("host", "port", "dbname", "sslmode")
        if key in connection_parameters
    }
    login = server_parameters | {"user": role, "password": password}
    url_options = {"sslmode": server_parameters["sslmode"]} if "sslmode" in server_parameters else {}
    user, host, database_name = (quote(login.get(key, ""), safe="") for key in ("user", "host", "dbname"))
    port = login.get("port", 5432)
    url = f"postgresql://{user}:{password}@{host}:{port}/{database_name}?{urlencode(url_options)}"
    login["url"] = url.rstrip("?")
    if as_json:
        print_json(login)
    else:
        click.echo("\n".join(f"{key:<9} {value}" for key, value in login.items()))


@click.group()
def users() -> None:
    """Manage personal read-only database logins.

    \b
    Example:
      stroomlijn users add anna --municipality GM0363,GM0362
    """


@users.command()
@_name_argument
@_add_scope_options
@json_option
def add(name: str, municipality_values: tuple[str, ...], is_operator: bool, as_json: bool) -> None:
    """Add an analyst, who sees a meter for the time that it was in one of their municipalities.

    The password is printed only once.

    \b
    Example:
      stroomlijn users add anna --municipality GM0363
    """
    from warehouse.access import users

    _print_login(
        *users.create_user(get_settings(), name, _parse_scope(municipality_values, is_operator)), as_json
    )


@users.command()
@_name_argument
@_add_scope_options
def change(name: str, municipality_values: tuple[str, ...], is_operator: bool) -> None:
    """Replace a user's access scope.

    \b
    Example:
      stroomlijn users change anna --municipality GM0363,GM0344
    """
    from warehouse.access import users

    users.update_user(get_settings(), name, _parse_scope(municipality_values, is_operator))
    click.echo(f"Changed {name}.")


@users.command("reset-password")
@_name_argument
@json_option
def reset_password(name: str, as_json: bool) -> None:
    """Generate a new password, and terminate the user's sessions.

    \b
    Example:
      stroomlijn users reset-password anna
    """
    from warehouse.access import users

    _print_login(*users.reset_password(get_settings(), name), as_json)


@users.command()
@_name_argument
def remove(name: str) -> None:
    """Remove a login, and terminate its sessions.

    \b
    Example:
      stroomlijn users remove anna
    """
    from warehouse.access import users

    users.remove_user(get_settings(), name)
    click.echo(f"Removed {name}.")


@users.command("list")
@format_option
def list_users(output_format: str) -> None:
    """List the users and their access scopes.

    \b
    Example:
      stroomlijn users list
    """
    _print_query(
        """
        select
            user_name as name,
            access.role_name('user_' || user_name) as login,
            case when municipality_codes is null then 'operator' else 'analyst' end as kind,
            array_to_string(municipality_codes, ' ') as municipalities,
            date_trunc('second', added_at) as added_at
        from access.users
        order by user_name
        """,
        [],
        output_format,
    )


@users.command()
@click.option(
    "--lines",
    "-n",
    "row_limit",
    type=click.IntRange(1, 10**9),
    default=50,
    help="Number of most recent entries.",
)
@format_option
def log(row_limit: int, output_format: str) -> None:
    """Show the audit log of changes to access and data, oldest first.

    \b
    Example:
      stroomlijn users log -n 200 --format csv
    """
    latest_changes_query = "select * from access.changes order by changed_at desc limit %s"
    _print_query(
        f"select * from ({latest_changes_query}) as latest order by changed_at", [row_limit], output_format
    )


@users.command("show-login")
@click.argument("role", type=click.Choice(["public", "dashboard", "operator", "worker", "dbt"]))
@json_option
def show_login(role: Any, as_json: bool) -> None:
    """Show the credentials of a built-in role, for use by another program.

    \b
    Example:
      stroomlijn users show-login public
    """
    from stroomlijn.core.errors import StroomlijnError
    from warehouse.access.audit_log import record_audit_event
    from warehouse.db.connection import ROLES_REQUIRED_MESSAGE, get_connection_parameters, open_transaction

    settings = get_settings()
    if (connection_parameters := get_connection_parameters(settings, role)) == get_connection_parameters(
        settings
    ):
        raise StroomlijnError(ROLES_REQUIRED_MESSAGE)
    with open_transaction(settings) as cursor:
        record_audit_event(cursor, "show login", connection_parameters["user"])
    _print_login(connection_parameters["user"], connection_parameters["password"], as_json)


def _print_query(query: str, parameters: list[Any], output_format: str) -> None:
    from warehouse.db.connection import open_transaction

    with open_transaction(get_settings(), "operator") as cursor:
        cursor.execute(query, parameters)
        print_rows([column.name for column in cursor.description or ()], cursor, output_format)

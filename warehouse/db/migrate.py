"""The migration run: Alembic revisions, then views and functions, then roles and grants."""

import sys
from pathlib import Path
from typing import cast

from alembic import command, op
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import NullPool, create_engine

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.access import roles
from warehouse.access.grants import apply_grants
from warehouse.db.connection import Cursor, open_connection
from warehouse.db.definition_sync import sync_definitions
from warehouse.db.locks import AdvisoryLock


def migrate_database(settings: Settings) -> None:
    """Apply pending revisions, definitions, roles and grants, in one transaction under the migration lock.

    Raises StroomlijnError if the database is at a revision that this installation does not have.
    """
    config = Config()
    config.set_main_option("script_location", "warehouse:migrations")
    engine = create_engine(
        "postgresql+psycopg2://", creator=lambda: open_connection(settings), poolclass=NullPool
    )
    with engine.begin() as connection:
        connection.exec_driver_sql(f"select pg_advisory_xact_lock({AdvisoryLock.MIGRATE.key_sql})")
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise StroomlijnError(
                f"The warehouse was written by a newer Stroomlijn ({error}): upgrade this installation."
            ) from None
        cursor = cast(Cursor, connection.connection.cursor())
        sync_definitions(cursor)
        _configure_access(settings, cursor)
    # Fail here, and not at worker startup, if the server accepts only the owner's login.
    if not settings.is_postgres_managed:
        open_connection(settings, "worker").close()


def _configure_access(settings: Settings, cursor: Cursor) -> None:
    if not settings.single_login and roles.can_create_roles(cursor):
        roles.ensure_roles(settings, cursor)
    if roles.has_service_roles(cursor):
        apply_grants(cursor)
    elif not settings.single_login:
        print(
            "The user in STROOMLIJN_DATABASE_URL cannot create roles, so the stream and the batch run as "
            "that user, and dashboards and `stroomlijn users` are disabled. To enable them, run "
            "`alter role NAME createrole` and `stroomlijn up`.",
            file=sys.stderr,
        )


def execute_revision_sql(revision_file: str) -> None:
    """Execute the file at `revision_file` with its suffix replaced by `.sql`."""
    op.get_bind().connection.cursor().execute(Path(revision_file).with_suffix(".sql").read_text())

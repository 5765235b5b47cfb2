"""Alembic's entry point; `warehouse.db.migrate.migrate_database` supplies the connection."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="stroomlijn_version")
with context.begin_transaction():
    context.run_migrations()

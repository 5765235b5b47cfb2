"""Runs, checks, alerts and the archive's index."""

from warehouse.db.migrate import execute_revision_sql

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    execute_revision_sql(__file__)

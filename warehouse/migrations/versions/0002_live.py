"""The provisional totals that the stream maintains."""

from warehouse.db.migrate import execute_revision_sql

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    execute_revision_sql(__file__)

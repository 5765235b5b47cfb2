"""CBS releases and their cells."""

from warehouse.db.migrate import execute_revision_sql

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    execute_revision_sql(__file__)

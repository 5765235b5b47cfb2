"""The checksums of the views and SQL functions that are applied from source files."""

from warehouse.db.migrate import execute_revision_sql

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    execute_revision_sql(__file__)

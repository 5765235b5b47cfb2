"""Access control and the audit log."""

from warehouse.db.migrate import execute_revision_sql

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    execute_revision_sql(__file__)

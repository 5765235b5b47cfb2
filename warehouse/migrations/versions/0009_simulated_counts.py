"""The number of simulated meters in each settled area total."""

from warehouse.db.migrate import execute_revision_sql

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    execute_revision_sql(__file__)

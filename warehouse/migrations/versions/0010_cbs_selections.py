"""The declared measure count of a CBS release, and the coverage columns of the portfolio marts."""

from warehouse.db.migrate import execute_revision_sql

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    execute_revision_sql(__file__)

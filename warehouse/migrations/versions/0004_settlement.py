"""The state that persists between batch runs."""

from warehouse.db.migrate import execute_revision_sql

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    execute_revision_sql(__file__)
    execute_revision_sql(__file__.removesuffix(".py") + "_functions.py")

"""The append-only record of meter events, and the stream's Kafka offsets."""

from warehouse.db.migrate import execute_revision_sql

revision = "0001"
down_revision = None


def upgrade() -> None:
    execute_revision_sql(__file__)

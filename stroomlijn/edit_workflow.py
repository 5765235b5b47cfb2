"""Submit a manual edit under the id that its meter is stored with."""

import polars as pl

from stream_processors.processors.usage import UsageProcessor
from stroomlijn.core.config import Settings
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import USAGE_TOPIC
from stroomlijn.metering.meter_ids import is_normal_id
from warehouse.db.connection import open_transaction


def submit_edit(settings: Settings, event: pl.DataFrame) -> None:
    """Publish the `meter.usage` `event`, or store it directly if the stream would normalise its meter id."""
    if is_normal_id(event["meter_id"].item()):
        with Publisher(settings) as publisher:
            publisher.publish_events(USAGE_TOPIC, event)
        return
    with open_transaction(settings, "worker") as cursor:
        write_set = UsageProcessor(cursor).build_write_set(event)
        write_set.write_rows(cursor)
        for statement in write_set.commit_statements:
            cursor.execute(statement)

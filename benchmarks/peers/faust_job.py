"""Plain Faust: an agent on the topic, batching with take()."""

import faust

from benchmarks.peers.job import SETTINGS, PostgresWriter

app = faust.App(
    SETTINGS.group,
    broker=f"kafka://{SETTINGS.kafka}",
    broker_max_poll_records=SETTINGS.batch,
    stream_buffer_maxsize=2 * SETTINGS.batch,
    topic_allow_declare=False,
    topic_disable_leader=True,
    web_enabled=False,
)
writer = PostgresWriter()


@app.agent(app.topic(SETTINGS.topic, value_serializer="raw"))
async def ingest_messages(messages: faust.StreamT[bytes]) -> None:
    async for batch in messages.take(SETTINGS.batch, within=SETTINGS.linger_ms / 1000):
        writer.write_messages(batch)


faust.Worker(app, loglevel="warning").execute_from_commandline()

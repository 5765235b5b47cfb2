"""The Faust app: a consumer thread and two agents per topic, plus timers and the health and metrics pages."""

import asyncio
import faulthandler
import gc
import logging
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

import faust
import psycopg2
from prometheus_client import generate_latest

from stream_processors import live_store
from stream_processors.assignment import WorkItem
from stream_processors.consumer import TopicConsumer
from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.schemas import TOPICS, Topic
from warehouse.db.connection import open_connection


class _App(faust.App):
    class BootStrategy(faust.app.base.BootStrategy):
        # Faust's Kafka transport runs Python code per message, and acknowledges events that failed.
        enable_kafka = False


def run_worker(settings: Settings, port: int) -> None:
    """Run the worker, with its health and metrics pages on `port`, until it receives a stop signal."""
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    web_options: dict[str, Any] = {
        "web_bind": settings.stream_bind,
        "web_port": port,
        "web_host": "localhost",
    }
    app = _App(
        "stroomlijn",
        loop=loop,
        datadir=settings.instance_directory.ensure_directory("run") / "faust",
        **web_options,
    )
    consumers = [_add_agents(app, settings, topic) for topic in TOPICS]
    _add_timers(app, settings, consumers)
    _add_pages(app, settings, consumers)

    @app.task
    async def start_consumers() -> None:
        app.flow_control.resume()
        for consumer in consumers:
            consumer.start()

    @app.on_before_shutdown.connect
    async def stop_consumers(*_: Any, **__: Any) -> None:
        """Leave the consumer groups, so that other workers take over without a session timeout."""
        for consumer in consumers:
            consumer.stop_event.set()
        for consumer in filter(TopicConsumer.is_alive, consumers):
            await asyncio.to_thread(consumer.join, 5)

    # A batch allocates about 100,000 short-lived objects, none of them in a reference cycle.
    gc.freeze()
    gc.set_threshold(1_000_000)
    worker = faust.Worker(app, loop=loop, loglevel=logging.WARNING, quiet=True, redirect_stdouts=False)
    worker.spinner = None
    worker.execute_from_commandline()


def _add_agents(app: faust.App, settings: Settings, topic: Topic) -> TopicConsumer:
    """Add two agents for `topic` to `app`, and return the consumer thread that supplies them.

    One agent computes a batch's write set while the other commits the previous batch.
    """
    # Faust annotates channels as carrying events, but passes any other object through unchanged.
    fetched_channel: Any = app.channel(maxsize=2)
    processed_channel: Any = app.channel(maxsize=2)
    executor = ThreadPoolExecutor(2, topic.name)

    @app.agent(fetched_channel, name=f"{topic.name}.process")
    async def process_batches(stream: faust.StreamT[WorkItem]) -> None:
        async for work_item in stream:
            await app.loop.run_in_executor(executor, work_item.assignment.process_work_item, work_item)
            await processed_channel.put(work_item)

    @app.agent(processed_channel, name=f"{topic.name}.commit")
    async def commit_batches(stream: faust.StreamT[WorkItem]) -> None:
        async for work_item in stream:
            await app.loop.run_in_executor(executor, work_item.assignment.commit_work_item, work_item)

    return TopicConsumer(
        settings,
        topic,
        lambda work_item: asyncio.run_coroutine_threadsafe(fetched_channel.put(work_item), app.loop).result(),
    )


def _add_timers(app: faust.App, settings: Settings, consumers: list[TopicConsumer]) -> None:
    @app.timer(1)
    async def reset_hang_timer() -> None:
        """Reset the timer that logs all stacks and exits `stream_hang_seconds` after a heartbeat.

        A hung thread cannot be terminated, so the whole process exits, to be restarted.
        """
        remaining_seconds = (
            min(consumer.last_heartbeat_at for consumer in consumers)
            + settings.stream_hang_seconds
            - time.monotonic()
        )
        faulthandler.dump_traceback_later(max(remaining_seconds, 0.1), exit=True, file=sys.stderr)

    @app.timer(300)
    async def prune_minutes() -> None:
        def delete_expired_rows() -> None:
            with (
                suppress(StroomlijnError, psycopg2.Error),
                closing(open_connection(settings, "worker")) as connection,
            ):
                connection.autocommit = True
                live_store.delete_expired_minutes(connection.cursor())

        await asyncio.to_thread(delete_expired_rows)


def _add_pages(app: faust.App, settings: Settings, consumers: list[TopicConsumer]) -> None:
    @app.page("/health")
    async def serve_health(view: Any, _: Any) -> Any:
        heartbeat_threshold = time.monotonic() - settings.stream_hang_seconds / 2
        reasons = {
            consumer.name: "stuck"
            if consumer.last_heartbeat_at < heartbeat_threshold
            else consumer.unhealthy_reason
            for consumer in consumers
        }
        reasons = {name: reason for name, reason in reasons.items() if reason}
        return view.json({"healthy": not reasons, "problems": reasons}, status=503 if reasons else 200)

    @app.page("/metrics")
    async def serve_metrics(view: Any, _: Any) -> Any:
        return view.bytes(generate_latest(), content_type="text/plain; version=0.0.4")

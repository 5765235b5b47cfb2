"""List, export and retry dead letters."""

import base64
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.encoding import split_message
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import TOPICS_BY_NAME
from warehouse.db.connection import open_transaction

DEAD_LETTER_COLUMNS = ("id", "received_at", "topic", "kafka_partition", "kafka_offset", "reason", "payload")


def fetch_pending_dead_letters(
    settings: Settings, topic: str | None, limit: int | None = None
) -> Iterator[tuple[Any, ...]]:
    """Yield the newest `limit` dead letters that have not been retried, oldest first."""
    with (
        open_transaction(settings, "operator") as transaction_cursor,
        transaction_cursor.connection.cursor("dead_letters") as cursor,
    ):
        cursor.itersize = 200
        cursor.execute(
            f"""
            select * from (
                select {", ".join(DEAD_LETTER_COLUMNS)} from raw.dead_letters
                where retried_at is null and topic = coalesce(%s, topic)
                order by id desc limit %s
            ) as newest order by id
            """,
            [topic, limit],
        )
        yield from cursor


def to_export_line(dead_letter: tuple[Any, ...]) -> str:
    fields = dict(zip(DEAD_LETTER_COLUMNS, dead_letter, strict=True))
    fields["received_at"] = fields["received_at"].isoformat()
    payload = bytes(fields.pop("payload"))
    try:
        fields["payload"] = payload.decode()
    except UnicodeDecodeError:
        fields["payload_base64"] = base64.b64encode(payload).decode()
    return json.dumps(fields)


def parse_export_lines(lines: Iterable[bytes]) -> dict[int, bytes]:
    """Parse the `lines` of `dead-letters export` into payloads by dead letter id."""
    payloads = {}
    for line_number, line in enumerate(lines, 1):
        try:
            if line.strip():
                fields = json.loads(line)
                is_text = "payload" in fields
                payload = (
                    fields["payload"].encode() if is_text else base64.b64decode(fields["payload_base64"])
                )
                payloads[int(fields["id"])] = payload
        except ValueError, KeyError, TypeError, AttributeError, RecursionError:
            raise StroomlijnError(
                f"Line {line_number} is not in the format of `dead-letters export`: "
                f'{{"id": 1, "payload": "text"}}.'
            ) from None
    return payloads


def retry_dead_letters(
    settings: Settings, dead_letter_ids: Collection[int] | None, corrected_payloads: Mapping[int, bytes]
) -> tuple[int, list[int]]:
    """Republish `dead_letter_ids` (None for all). One that is still invalid is stored under a new id.

    Return the published count, and the ids that stay pending because a line does not fit in a message.
    """
    oversized_ids = []
    with open_transaction(settings, "worker") as cursor, Publisher(settings) as publisher:
        cursor.execute(
            """
            with retried as (
                update raw.dead_letters set retried_at = now()
                where retried_at is null and (%(ids)s::numeric[] is null or id = any(%(ids)s::numeric[]))
                returning id, topic, payload
            )
            select * from retried order by id
            """,
            {"ids": None if dead_letter_ids is None else list(dead_letter_ids)},
        )
        dead_letters = cursor.fetchall()
        if unknown_ids := set(dead_letter_ids or ()) - {row[0] for row in dead_letters}:
            raise StroomlijnError(
                f"Dead letter {min(unknown_ids)} does not exist or was retried; nothing was sent."
            )
        for dead_letter_id, topic, payload in dead_letters:
            if not (messages := split_message(corrected_payloads.get(dead_letter_id, bytes(payload)))):
                oversized_ids.append(dead_letter_id)
            for message in messages:
                # One partition keeps them in order; the worker forwards each reading to its owner partition.
                publisher.send_message(TOPICS_BY_NAME[topic], message, partition=0)
        cursor.execute("update raw.dead_letters set retried_at = null where id = any(%s)", [oversized_ids])
    return len(dead_letters) - len(oversized_ids), oversized_ids

"""Count the unknown fields of accepted events by name, in `ops.unknown_fields`."""

from collections import Counter
from typing import Any

from stroomlijn.core.config import Settings
from stroomlijn.events.schemas import TOPICS, Topic
from warehouse.db.connection import Cursor, open_transaction
from warehouse.db.locks import AdvisoryLock
from warehouse.erasure.redaction import PayloadRedactor

UNKNOWN_FIELD_COLUMNS = ("topic", "field_name", "events", "first_seen_at", "last_seen_at")
MAX_NAMES_PER_TOPIC = 500
MAX_NAME_LENGTH = 128
# Stands for the names that are past these limits, are unprintable, or contain the id of an erased meter.
OTHER_NAME = "(other)"

_UPSERT_SQL = f"""
    select pg_advisory_xact_lock({AdvisoryLock.UNKNOWN_FIELDS.key_sql}, %(topic_index)s);
    with stored_names as (
        select field_name from ops.unknown_fields where topic = %(topic)s and field_name != %(other)s
    ),
    ranked_names as (
        select *, count(*) filter (where is_new) over (order by ordinality) as new_name_count
        from unnest(%(names)s::text[], %(counts)s::bigint[]) with ordinality as batch (name, events),
            lateral (select name != %(other)s and name not in (table stored_names) as is_new) as flags
    )
    insert into ops.unknown_fields as stored (topic, field_name, events)
    select
        %(topic)s,
        case
            when is_new and new_name_count + (select count(*) from stored_names) > %(limit)s then %(other)s
            else name
        end,
        sum(events)
    from ranked_names
    group by 2
    on conflict (topic, field_name) do update
    set events = stored.events + excluded.events, last_seen_at = now()
"""


def limit_field_names(event_counts: Counter[str], redactor: PayloadRedactor) -> Counter[str]:
    """Return `event_counts`, most frequent first, with OTHER_NAME for the names that must not be stored."""
    limited_counts: Counter[str] = Counter()
    for rank, (name, event_count) in enumerate(event_counts.most_common()):
        is_storable = (
            rank < MAX_NAMES_PER_TOPIC
            and len(name) <= MAX_NAME_LENGTH
            and name.isprintable()
            and not redactor.contains_meter_id(name)
        )
        limited_counts[name if is_storable else OTHER_NAME] += event_count
    return limited_counts


def build_count_statements(
    cursor: Cursor, topic: Topic, event_counts: Counter[str], redactor: PayloadRedactor
) -> list[bytes]:
    """Return the statement that adds `event_counts`, by field name, to the counts of `topic`; [] if empty."""
    if not (limited_counts := limit_field_names(event_counts, redactor)):
        return []
    parameters = {
        "topic": topic.name,
        "topic_index": TOPICS.index(topic),
        "names": list(limited_counts),
        "counts": list(limited_counts.values()),
        "other": OTHER_NAME,
        "limit": MAX_NAMES_PER_TOPIC,
    }
    return [cursor.mogrify(_UPSERT_SQL, parameters)]


def erase_field_names(cursor: Cursor, redactor: PayloadRedactor) -> int:
    """Delete the names that contain the id of a meter of `redactor`, and return their count."""
    cursor.execute("select field_name from ops.unknown_fields where field_name != %s", [OTHER_NAME])
    names = [name for (name,) in cursor.fetchall() if redactor.contains_meter_id(name)]
    cursor.execute("delete from ops.unknown_fields where field_name = any(%s)", [names])
    return cursor.rowcount


def fetch_unknown_fields(settings: Settings, topic_name: str | None) -> list[tuple[Any, ...]]:
    """Return the rows of `topic_name` (None for all topics), most frequent first."""
    with open_transaction(settings, "operator") as cursor:
        cursor.execute(
            f"""
            select {", ".join(UNKNOWN_FIELD_COLUMNS)} from ops.unknown_fields
            where topic = coalesce(%s, topic) order by events desc, topic, field_name
            """,
            [topic_name],
        )
        return cursor.fetchall()

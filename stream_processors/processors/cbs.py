"""Ingest the messages of `cbs.observations`. All replay state is in the database, none in memory."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import psycopg2
from psycopg2.errors import CardinalityViolation, ProgramLimitExceeded

from stream_processors.micro_batch import MicroBatch, WriteSet
from stream_processors.processors.cbs_rows import build_raw_rows
from stroomlijn.events import cbs_messages
from stroomlijn.events.schemas import Rejection
from stroomlijn.events.validation import check_nesting_depth
from warehouse.db.connection import Cursor, fetch_value
from warehouse.db.csv_copy import copy_frame

# Errors caused by the message. Any other error is a database failure, and must abort the transaction.
_INVALID_MESSAGE_ERRORS = (
    msgspec.DecodeError,
    ValueError,
    RecursionError,
    psycopg2.DataError,
    psycopg2.IntegrityError,
    CardinalityViolation,
    ProgramLimitExceeded,
)


@dataclass(frozen=True)
class _ReplayState:
    release_id: int
    stored_part_count: int
    stored_row_count: int
    is_complete: bool
    row_count: int
    measure_count: int
    dimensions: list[dict[str, str]]


class CbsProcessor:
    def process_batch(self, batch: MicroBatch) -> WriteSet:
        """Return a write set that decodes and stores the messages of `batch` inside its transaction."""

        def write_rows(cursor: Cursor) -> list[Rejection]:
            return ingest_messages(cursor, batch.messages) if batch.messages else []

        return WriteSet(len(batch.messages), write_rows=write_rows)


def ingest_messages(cursor: Cursor, messages: Iterable[bytes]) -> list[Rejection]:
    """Apply `messages` in order, in the transaction of `cursor`, and return the rejections.

    An invalid message is rolled back to a savepoint, so it has no effect.
    """
    rejections = []
    for index, payload in enumerate(messages):
        cursor.execute("savepoint cbs_message")
        try:
            check_nesting_depth(payload)
            _apply_message(cursor, cbs_messages.decode_message(payload))
        except _INVALID_MESSAGE_ERRORS as error:
            cursor.execute("rollback to savepoint cbs_message")
            # The reason can quote the message, and PostgreSQL's text type cannot store NUL.
            reason = str(error).partition("\n")[0][:300].replace("\0", " ")
            rejections.append(Rejection(index, payload, f"not a usable CBS message: {reason}"))
        cursor.execute("release savepoint cbs_message")
    return rejections


def _apply_message(cursor: Cursor, message: cbs_messages.CbsMessage) -> None:
    match message:
        case cbs_messages.Start():
            _start_replay(cursor, message)
        case cbs_messages.Check():
            cursor.execute(
                """insert into raw.cbs_checks as stored values (%s, least(%s, now()))
                on conflict (table_id) do update
                set checked_at = greatest(stored.checked_at, excluded.checked_at)""",
                (message.table_id, message.checked_at),
            )
        case cbs_messages.Boundaries():
            _store_boundaries(cursor, message)
        case _:
            _apply_part(cursor, message)


def _start_replay(cursor: Cursor, start: cbs_messages.Start) -> None:
    """Create the release and replay rows for `start`, unless its `replay_id` is already stored."""
    if fetch_value(cursor, "select true from raw.cbs_replays where replay_id = %s", (start.replay_id,)):
        return
    dimensions = start.release.dimensions
    has_duplicate_key = len({dimension.key for dimension in dimensions}) < len(dimensions)
    if has_duplicate_key or sum(dimension.kind == "period" for dimension in dimensions) > 1:
        raise ValueError("a dimension is repeated, or more than one is the period")
    _delete_abandoned_replays(cursor)
    cursor.execute(
        """with release as (
            insert into raw.cbs_releases (
                table_id, title, modified_at, metadata_modified_at, dimensions, row_count, measure_count,
                digest, is_stand_in, declared_measure_count
            )
            select
                table_id, title, modified_at, metadata_modified_at, dimensions, row_count, measure_count,
                digest, is_stand_in, declared_measure_count
            from jsonb_populate_record(null::raw.cbs_releases, %s)
            returning release_id
        )
        insert into raw.cbs_replays (replay_id, release_id, first_year, last_year)
        select %s, release_id, %s, %s from release""",
        (_to_json(start.release), start.replay_id, *(start.years or (None, None))),
    )


def _apply_part(cursor: Cursor, part: cbs_messages.Part) -> None:
    """Store `part` if it is the next of its replay. Ignore a duplicate; raise ValueError otherwise."""
    cursor.execute(
        """select release_id, parts_landed, rows_landed, is_whole, row_count, measure_count, dimensions
        from raw.cbs_replays join raw.cbs_releases using (release_id) where replay_id = %s""",
        (part.replay_id,),
    )
    if not (replay_row := cursor.fetchone()):
        raise ValueError(f"the start of replay {part.replay_id} never arrived; replay the table again")
    replay = _ReplayState(*replay_row)
    if part.part <= replay.stored_part_count:
        return
    if replay.is_complete:
        raise ValueError(f"replay {part.replay_id} has ended")
    if part.part != replay.stored_part_count + 1:
        raise ValueError(
            f"part {replay.stored_part_count + 1} of its replay is missing; replay the table again"
        )

    release_id, row_count, period_code = replay.release_id, 0, None
    match part:
        case cbs_messages.Measures():
            _store_measures(cursor, replay, part)
        case cbs_messages.Codes():
            _store_codes(cursor, replay, part)
        case cbs_messages.Rows():
            row_count, period_code = _store_rows(cursor, replay, part)
        case cbs_messages.End():
            release_id = _finish_replay(cursor, replay)
    cursor.execute(
        """update raw.cbs_replays
        set release_id = %s, parts_landed = %s, rows_landed = rows_landed + %s, is_whole = %s,
            period_code = coalesce(%s, period_code), updated_at = now()
        where replay_id = %s""",
        (release_id, part.part, row_count, isinstance(part, cbs_messages.End), period_code, part.replay_id),
    )


def _store_measures(cursor: Cursor, replay: _ReplayState, part: cbs_messages.Measures) -> None:
    cursor.execute(
        """insert into raw.cbs_measures
        select
            %(release)s, ordinality + (select count(*) from raw.cbs_measures where release_id = %(release)s),
            key, coalesce(is_text, false), title, unit, coalesce(topic_path, '[]'), description
        from rows from (
            jsonb_to_recordset(%(measures)s)
            as (key text, is_text boolean, title text, unit text, topic_path jsonb, description text)
        ) with ordinality""",
        {"release": replay.release_id, "measures": _to_json(part.measures)},
    )


def _store_codes(cursor: Cursor, replay: _ReplayState, part: cbs_messages.Codes) -> None:
    cursor.execute(
        """insert into raw.cbs_codes
        select %s, %s, btrim(code), title, status, coalesce(group_path, '[]'), description
        from jsonb_to_recordset(%s)
            as (code text, title text, status text, group_path jsonb, description text)""",
        (replay.release_id, part.dimension_key, _to_json(part.codes)),
    )


def _store_rows(cursor: Cursor, replay: _ReplayState, part: cbs_messages.Rows) -> tuple[int, str | None]:
    """Store the rows of `part`. Return the row count and the period code of the last row."""
    cursor.execute(
        "select measure_key, is_text from raw.cbs_measures where release_id = %s order by position",
        (replay.release_id,),
    )
    is_text_by_measure = dict(cursor.fetchall())
    if len(is_text_by_measure) != replay.measure_count:
        raise ValueError(f"{len(is_text_by_measure)} of {replay.measure_count} measures came before its rows")
    rows = build_raw_rows(
        part.columns, msgspec.convert(replay.dimensions, list[cbs_messages.Dimension]), is_text_by_measure
    )
    copy_frame(cursor, "raw.cbs_rows", rows.with_columns(release_id=replay.release_id))
    return len(rows), rows["period_code"][-1]


def _finish_replay(cursor: Cursor, replay: _ReplayState) -> int:
    """Make the release of `replay` visible and return its id, or that of an identical earlier release.

    Raise ValueError if rows are missing or duplicated.
    """
    if replay.stored_row_count != replay.row_count:
        raise ValueError(f"its replay brought {replay.stored_row_count} of {replay.row_count} rows")
    release_id = fetch_value(
        cursor,
        """select earlier.release_id
        from raw.cbs_whole_releases as earlier
        join raw.cbs_releases as incoming
            using (table_id, modified_at, metadata_modified_at, digest, is_stand_in)
        where incoming.release_id = %s""",
        (replay.release_id,),
    )
    if release_id:
        _delete_releases(cursor, [replay.release_id])
    elif duplicate_key := fetch_value(
        cursor,
        """select concat_ws(' ', period_code, dimensions) from raw.cbs_rows where release_id = %s
        group by period_code, dimensions having count(*) > 1""",
        (replay.release_id,),
    ):
        raise ValueError(f"its replay has more than one row for {duplicate_key}")
    release_id = release_id or replay.release_id
    cursor.execute(
        "update raw.cbs_releases set landed_at = clock_timestamp() where release_id = %s", (release_id,)
    )
    return int(release_id)


def _delete_abandoned_replays(cursor: Cursor) -> None:
    """Delete incomplete replays that received no message for a day, and their releases."""
    cursor.execute(
        """delete from raw.cbs_replays where not is_whole and updated_at < now() - interval '1 day'
        returning release_id"""
    )
    if release_ids := [release_id for (release_id,) in cursor.fetchall()]:
        _delete_releases(cursor, release_ids)


def _delete_releases(cursor: Cursor, release_ids: list[int]) -> None:
    for table in ("cbs_rows", "cbs_codes", "cbs_measures", "cbs_releases"):
        cursor.execute(f"delete from raw.{table} where release_id = any(%s)", (release_ids,))


def _store_boundaries(cursor: Cursor, message: cbs_messages.Boundaries) -> None:
    cursor.execute(
        """delete from raw.cbs_boundaries
        where region_code <> all(%(codes)s::text[])
            and left(region_code, 2) in (select left(code, 2) from unnest(%(codes)s::text[]) as code);
        insert into raw.cbs_boundaries
        select * from jsonb_populate_recordset(null::raw.cbs_boundaries, %(boundaries)s)
        on conflict (region_code) do update
        set region_name = excluded.region_name, geometry = excluded.geometry""",
        {"codes": message.all_codes, "boundaries": _to_json(message.boundaries)},
    )


def _to_json(value: object) -> str:
    return cbs_messages.encode_json(value).decode()

"""The counts of unknown event fields, and registrations under the normal form of each meter id."""

from typing import cast

from alembic import op

from stroomlijn.metering.meter_ids import to_canonical_id
from warehouse.db.connection import Cursor
from warehouse.db.migrate import execute_revision_sql

revision = "0008"
down_revision = "0007"

_COPY_REGISTRATIONS_SQL = """
    with copied as (
        select registration.*, normal_id
        from raw.meter_registrations as registration
        join unnest(%s::text[], %s::text[]) as ids (normal_id, meter_id) using (meter_id)
        where normal_id not in (
            select meter_id from raw.meter_registrations union select meter_id from raw.forgotten_meters
        )
    ),
    new_load as (
        insert into raw.pending_loads (topic, events)
        select 'meter.register', count(*) from copied having count(*) > 0
        returning load_id
    )
    insert into raw.meter_registrations (
        load_id, load_position, meter_id,
        received_at, valid_from, capacity_kw, has_solar, municipality_code, dwelling_type
    )
    select
        new_load.load_id, row_number() over (order by copied.load_id, load_position), normal_id,
        received_at, valid_from, capacity_kw, has_solar, municipality_code, dwelling_type
    from copied, new_load
"""


def upgrade() -> None:
    execute_revision_sql(__file__)
    copy_registrations(cast(Cursor, op.get_bind().connection.cursor()))


def copy_registrations(cursor: Cursor) -> None:
    """Register the normal form of each padded id, under which the meter's later events are stored."""
    cursor.execute(
        "select distinct meter_id from raw.meter_registrations where meter_id ~ '[^!-~]' order by 1"
    )
    stored_ids = {to_canonical_id(meter_id): meter_id for (meter_id,) in cursor.fetchall()}
    cursor.execute(_COPY_REGISTRATIONS_SQL, [list(stored_ids), list(stored_ids.values())])

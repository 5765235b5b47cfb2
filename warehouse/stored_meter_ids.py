"""Look up the ids under which a meter is stored. Those that 0.1.0 took from Kafka may not be normalised."""

from collections.abc import Iterable

from stroomlijn.core.config import Settings
from stroomlijn.metering.meter_ids import to_canonical_id
from warehouse.db.connection import open_transaction

# `settlement.meters` covers the settled loads, including the archive. An id of visible ASCII is normal.
_CANDIDATE_IDS_SQL = """
    select distinct meter_id from (
        select meter_id from settlement.meters
        union all
        select meter_id from raw.meter_readings
        where load_id = any(array(select load_id from raw.pending_loads))
        union all
        select meter_id from raw.meter_usage where load_id = any(array(select load_id from raw.pending_loads))
        union all
        select meter_id from raw.meter_registrations
        union all
        select meter_id from raw.forgotten_meters
    ) as stored
    where meter_id = any(%s) or meter_id ~ '[^!-~]'
"""


def fetch_equivalent_ids(settings: Settings, meter_ids: Iterable[str]) -> set[str]:
    """Return the ids of the stored and erased meters that have the normal form of one of `meter_ids`."""
    canonical_ids = set(map(to_canonical_id, meter_ids))
    with open_transaction(settings, "operator") as cursor:
        cursor.execute(_CANDIDATE_IDS_SQL, [list(filter(str.isascii, canonical_ids))])
        return {meter_id for (meter_id,) in cursor.fetchall() if to_canonical_id(meter_id) in canonical_ids}

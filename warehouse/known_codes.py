"""Which meter ids and municipality codes the warehouse does not know."""

from warehouse.db.connection import Cursor, fetch_value

# Fewer municipalities than this are a sample, not CBS's list of the country.
_MIN_MUNICIPALITY_COUNT = 300
_UNKNOWN_METERS_SQL = """
    select candidate from unnest(%(meter_ids)s) as candidate
    where not exists (select from raw.meter_registrations where meter_id = candidate)
        and not exists (select from raw.meter_usage where meter_id = candidate)
        and not exists (select from settlement.meters where meter_id = candidate)
"""
_UNSETTLED_METERS_SQL = """
    select distinct meter_id from raw.reading_blocks, unnest(meter_id_list) as meter_id
    where load_id = any(array(select load_id from raw.pending_loads)) and meter_id = any(%(meter_ids)s)
"""


def find_unknown_meter_ids(cursor: Cursor, meter_ids: list[str]) -> set[str]:
    """Return those of `meter_ids` that have no registration, usage or readings."""
    cursor.execute(_UNKNOWN_METERS_SQL, {"meter_ids": meter_ids})
    if unknown_ids := {meter_id for (meter_id,) in cursor}:
        cursor.execute(_UNSETTLED_METERS_SQL, {"meter_ids": list(unknown_ids)})
        unknown_ids -= {meter_id for (meter_id,) in cursor}
    return unknown_ids


def find_unknown_municipality_codes(cursor: Cursor, codes: list[str]) -> set[str]:
    """Return those of `codes` that CBS's list lacks; none if no batch has built that list."""
    if not fetch_value(cursor, "select to_regclass('marts.dim_region')"):
        return set()
    cursor.execute("select region_code from marts.dim_region where region_level = 'municipality'")
    known_codes = {code for (code,) in cursor}
    return set(codes) - known_codes if len(known_codes) >= _MIN_MUNICIPALITY_COUNT else set()

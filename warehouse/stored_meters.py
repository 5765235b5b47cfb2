"""Whether the warehouse holds real meters, and whether it holds simulated ones."""

from stroomlijn.metering.simulated_meters import SIMULATED_METER_ID_PREFIX
from warehouse.db.connection import Cursor, fetch_value

# Each has an index on meter_id. settlement.meters also covers archived readings.
_INDEXED_TABLES = ("raw.meter_registrations", "raw.meter_usage", "settlement.meters")
# In the collation "C", the ids with the prefix are those in [lower, upper).
_SIMULATED_RANGE = {
    "lower": SIMULATED_METER_ID_PREFIX,
    "upper": SIMULATED_METER_ID_PREFIX[:-1] + chr(ord(SIMULATED_METER_ID_PREFIX[-1]) + 1),
}
_UNSETTLED_REAL_READING_SQL = """
    select exists (
        select from raw.reading_blocks
        where load_id = any(array(select load_id from raw.pending_loads))
            and (%(lower)s > any(meter_id_list) or %(upper)s <= any(meter_id_list))
    )
"""


def has_real_meters(cursor: Cursor) -> bool:
    """Return whether a real meter is registered, or has readings or usage.

    Scans the unsettled readings only if the indexes contain no real meter, and stops at the first match.
    """
    # `min` and `max` use the index whatever the statistics are, where `exists` may scan the table.
    query = "select min(meter_id) < %(lower)s or max(meter_id) >= %(upper)s from {}"
    return any(
        fetch_value(cursor, query.format(table), _SIMULATED_RANGE) for table in _INDEXED_TABLES
    ) or fetch_value(cursor, _UNSETTLED_REAL_READING_SQL, _SIMULATED_RANGE)


def has_simulated_meters(cursor: Cursor) -> bool:
    """Return whether there is a simulated meter. The simulator registers each, so no reading is read."""
    query = "select min(meter_id) < %(upper)s from {} where meter_id >= %(lower)s"
    return any(fetch_value(cursor, query.format(table), _SIMULATED_RANGE) for table in _INDEXED_TABLES)

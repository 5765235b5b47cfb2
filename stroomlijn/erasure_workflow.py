"""Run the erasure steps in an order that is safe to interrupt. `warehouse.erasure` lists them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime

from stream_processors import erasure
from stroomlijn.core.config import Settings
from warehouse.db.connection import open_transaction
from warehouse.db.locks import acquire_batch_lock
from warehouse.erasure import tables
from warehouse.erasure.archive import erase_meter_from_archive


def erase_meters(
    settings: Settings, meter_ids: Iterable[str], erase_before: datetime | None
) -> dict[str, Counter[str]]:
    """Erase the history of `meter_ids` before `erase_before` (default: now), and resume pending requests.

    Return the erased row counts by meter and store.
    """
    requested_at = datetime.now(UTC)
    row_counts_by_meter: dict[str, Counter[str]] = defaultdict(Counter)
    with acquire_batch_lock(settings):
        with open_transaction(settings) as cursor:
            pending_meter_ids = {request.meter_id for request in tables.fetch_pending_requests(cursor)}
        for meter_id in dict.fromkeys(meter_ids):
            # Rerunning an interrupted command reuses its cutoff, which preserves the data received since.
            if erase_before or meter_id not in pending_meter_ids:
                with open_transaction(settings) as cursor:
                    request = tables.create_erasure_request(cursor, meter_id, erase_before or requested_at)
                    erasure.erase_from_checkpoints(cursor, request)
        with open_transaction(settings) as cursor:
            requests = tables.fetch_pending_requests(cursor)
        for request in requests:
            row_counts_by_meter[request.meter_id] += _execute_request(settings, request)
    return row_counts_by_meter


def fetch_erased_meter_ids(settings: Settings) -> set[str]:
    """Return the ids of all meters with an erasure request, whether pending or completed."""
    with open_transaction(settings) as cursor:
        cursor.execute("select meter_id from raw.forgotten_meters")
        return {meter_id for (meter_id,) in cursor.fetchall()}


def reapply_erasures(settings: Settings) -> list[str]:
    """Erase the history that a restore brought back, and return the meter ids. No worker may be running."""
    with open_transaction(settings) as cursor:
        for request in tables.fetch_pending_requests(cursor):
            erasure.erase_from_checkpoints(cursor, request)
    return list(erase_meters(settings, (), None))


def _execute_request(settings: Settings, request: tables.ErasureRequest) -> Counter[str]:
    """Erase the archive, then the tables, whose transaction completes `request`. Return the row counts."""
    archive_row_count = erase_meter_from_archive(settings, request.meter_id, request.cutoff)
    with open_transaction(settings) as cursor:
        readings = tables.fetch_meter_readings(cursor, request.meter_id)
        correction_statements = erasure.build_live_correction_statements(cursor, request, readings)
        row_counts = tables.erase_meter_from_tables(cursor, request, readings)
        # Executed last, because they block every worker until the commit.
        for statement in correction_statements:
            cursor.execute(statement)
    return row_counts + Counter(archive=archive_row_count)

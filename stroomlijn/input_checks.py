"""Checks of a command's input against the warehouse, which a host that only produces cannot reach."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import psycopg2

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.metering.ean import describe_ean_error
from warehouse.db.connection import Cursor, open_transaction
from warehouse.erasure.event_filter import ErasureFilter
from warehouse.known_codes import find_unknown_meter_ids, find_unknown_municipality_codes

_MAX_EXAMPLE_COUNT = 3


def fetch_erasure_filter(settings: Settings) -> ErasureFilter | None:
    """Return the filter that the stream applies, or None if the warehouse cannot be read."""
    return _query_warehouse(settings, ErasureFilter)


def describe_mistyped_eans(settings: Settings, meter_ids: Iterable[str]) -> list[str]:
    """Return a warning if any of `meter_ids` is an invalid EAN that the warehouse is not known to have."""
    errors_by_id = {meter_id: error for meter_id in meter_ids if (error := describe_ean_error(meter_id))}
    if not errors_by_id:
        return []
    unknown_ids = _query_warehouse(settings, partial(find_unknown_meter_ids, meter_ids=list(errors_by_id)))
    errors = [
        f"{meter_id!r} {error}"
        for meter_id, error in errors_by_id.items()
        if unknown_ids is None or meter_id in unknown_ids
    ]
    return [f"A mistyped EAN would become a new meter: {_join_examples(errors)}."] if errors else []


def describe_unknown_municipalities(settings: Settings, codes: list[str]) -> list[str]:
    """Return a warning if any of `codes` is missing from CBS's municipalities in the warehouse."""
    if unknown_codes := _query_warehouse(settings, partial(find_unknown_municipality_codes, codes=codes)):
        return [f"CBS's tables have no municipality {_join_examples(sorted(unknown_codes))}."]
    return []


def _query_warehouse[Result](settings: Settings, query: Callable[[Cursor], Result]) -> Result | None:
    with suppress(StroomlijnError, psycopg2.Error), open_transaction(settings, "operator") as cursor:
        return query(cursor)
    return None


def _join_examples(texts: list[str]) -> str:
    omitted_count = len(texts) - _MAX_EXAMPLE_COUNT
    return "; ".join(texts[:_MAX_EXAMPLE_COUNT]) + (
        f"; and {omitted_count:,} more" if omitted_count > 0 else ""
    )

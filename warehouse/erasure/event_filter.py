"""Drop erased history from incoming events, so that a replay cannot restore it."""

from datetime import datetime

import polars as pl

from stroomlijn.core.errors import StaleStateError
from stroomlijn.events.schemas import Rejection
from stroomlijn.metering.meter_ids import to_canonical_id
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE
from warehouse.db.connection import Cursor, fetch_value
from warehouse.db.csv_copy import read_frame
from warehouse.db.locks import AdvisoryLock
from warehouse.erasure.redaction import PayloadRedactor

_LAST_REQUEST_ID_SQL = "select coalesce(max(id), 0) from raw.forgotten_meters"
_REDACTED_REASON = "not kept: it has no usable date, and names a meter whose past was erased"


class ErasureFilter:
    """A cached copy of `raw.forgotten_meters`, with each meter's latest erasure cutoff."""

    def __init__(self, cursor: Cursor) -> None:
        self._last_request_id = fetch_value(cursor, _LAST_REQUEST_ID_SQL)
        self.erased_meters = read_frame(
            cursor,
            "select meter_id, max(forgotten_at) from raw.forgotten_meters group by meter_id",
            {"meter_id": pl.String, "forgotten_at": pl.Datetime("us", "UTC")},
        )
        # Events arrive normalised, including a replay of a meter that was stored under a padded id.
        canonical_ids = pl.Series(map(to_canonical_id, self.erased_meters["meter_id"]), dtype=pl.String)
        self._cutoffs = (
            self.erased_meters.with_columns(meter_id=canonical_ids)
            .group_by("meter_id")
            .agg(pl.max("forgotten_at"))
        )
        self.redactor = PayloadRedactor(dict(self._cutoffs.iter_rows()))

    def filter_events(self, events: pl.DataFrame, timestamp_column: str) -> pl.DataFrame:
        """Return `events` without the rows whose `timestamp_column` precedes their meter's cutoff."""
        if self.erased_meters.is_empty():
            return events
        return drop_erased_events(events, self._cutoffs, timestamp_column)

    def truncate_registrations(self, registrations: pl.DataFrame) -> pl.DataFrame:
        """Return `registrations` with no `valid_from` before the local date of the meter's cutoff.

        Of a meter's earlier registrations only the latest is retained, and moved to that date.
        """
        if self.erased_meters.is_empty():
            return registrations
        cutoff = _build_cutoff_expression(self._cutoffs)
        cutoff_date = cutoff.dt.convert_time_zone(LOCAL_TIMEZONE).dt.date()
        is_before_cutoff = pl.col("valid_from") < cutoff_date
        erased_date = pl.when(is_before_cutoff).then("valid_from")
        is_latest = (erased_date == erased_date.max().over("meter_id")).fill_null(True)
        # Moved rows sort first, so that a registration dated `cutoff_date` overrides them.
        sorted_rows = registrations.filter(is_latest).sort(erased_date, nulls_last=True, maintain_order=True)
        return sorted_rows.with_columns(
            valid_from=pl.when(is_before_cutoff).then(cutoff_date).otherwise("valid_from")
        )

    def redact_rejections(self, rejections: list[Rejection], now: datetime) -> list[Rejection]:
        """Return `rejections` without the payload lines that may contain erased history.

        A fully redacted rejection is dropped. If it had no usable timestamp at `now`, it may belong to the
        next occupant, so it is retained with an empty payload.
        """
        if self.erased_meters.is_empty():
            return rejections
        redacted_rejections = []
        for rejection in rejections:
            redaction = self.redactor.redact_dead_letter(rejection.payload, rejection.reason, now)
            if redaction.payload == rejection.payload or redaction.payload.strip():
                redacted_rejections.append(
                    Rejection(rejection.message_index, redaction.payload, redaction.reason)
                )
            elif not redaction.is_certain:
                redacted_rejections.append(Rejection(rejection.message_index, b"", _REDACTED_REASON))
        return redacted_rejections

    def acquire_erasure_lock(self, cursor: Cursor) -> None:
        """Take the shared erasure lock, which blocks new requests until the transaction of `cursor` ends.

        Raise StaleStateError if the cached erasure list is outdated.
        """
        lock_sql = f"select pg_advisory_xact_lock_shared({AdvisoryLock.ERASURE.key_sql})"
        stored_id = fetch_value(cursor, f"{lock_sql}; {_LAST_REQUEST_ID_SQL}")
        if stored_id != self._last_request_id:
            raise StaleStateError(
                f"erasure list changed: cached id {self._last_request_id}, stored id {stored_id}"
            )


def drop_erased_events(
    events: pl.DataFrame, erased_meters: pl.DataFrame, timestamp_column: str
) -> pl.DataFrame:
    """Return `events` without the rows whose `timestamp_column` precedes their meter's cutoff.

    `erased_meters` has the columns `meter_id` and `forgotten_at`, the cutoff.
    """
    cutoff = _build_cutoff_expression(erased_meters)
    if "gas_read_at" in events.columns:
        # The first reading after the cutoff can contain a gas reading from before it.
        is_gas_erased = (pl.col("gas_read_at") < cutoff).fill_null(False)
        events = events.with_columns(pl.when(~is_gas_erased).then(pl.col("gas_dm3", "gas_read_at")))
    return events.filter((pl.col(timestamp_column) >= cutoff).fill_null(True))


def _build_cutoff_expression(erased_meters: pl.DataFrame) -> pl.Expr:
    """Map each row's `meter_id` to its cutoff in `erased_meters`, or to null if it has none."""
    return pl.col("meter_id").replace_strict(*erased_meters.get_columns(), default=None)

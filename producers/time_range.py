"""Parsing of the dates and timestamps in command-line options."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE


def parse_time_bound(text: str, *, is_end: bool = False) -> datetime:
    """Parse `text`, an ISO date or timestamp, and return it in UTC. Without an offset it is Dutch time.

    A date gives its start, or with `is_end` the start of the next day, so that the range includes it. Raise
    StroomlijnError if `text` is invalid, or is a local time that a DST transition repeats or skips.
    """
    try:
        if len(text) <= len("2025-01-31"):
            timestamp = datetime.combine(date.fromisoformat(text) + timedelta(days=is_end), time.min)
        else:
            timestamp = datetime.fromisoformat(text)
        if timestamp.tzinfo is None:
            timestamp = timestamp.replace(tzinfo=ZoneInfo(LOCAL_TIMEZONE))
            if timestamp.utcoffset() != timestamp.replace(fold=1).utcoffset():
                raise StroomlijnError(
                    f"Local time {text} is in a DST transition: add an offset, +01:00 or +02:00."
                )
        return timestamp.astimezone(UTC)
    except ValueError, OverflowError:
        raise StroomlijnError(
            f"Invalid date or timestamp {text!r}: expected a value such as 2025-01-31, 2025-01-31T18:00 or "
            "2025-01-31T17:00Z."
        ) from None

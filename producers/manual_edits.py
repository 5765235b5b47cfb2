"""Manual edits of a meter's usage."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation

import polars as pl

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.schemas import MAX_CLOCK_SKEW, MAX_REGISTER_VALUE, MIN_TIMESTAMP
from stroomlijn.metering.thresholds import THRESHOLDS


def parse_amount(text: str) -> int:
    """Convert `text`, in kWh or m3 with a decimal point or comma, to Wh or dm3.

    Raise StroomlijnError if it is ambiguous, out of range or has more than three decimals.
    """
    integer_part, comma, fraction_part = text.strip().partition(",")
    if comma and len(fraction_part) == 3 and integer_part.strip("0"):
        raise StroomlijnError(
            f"Amount {text} is ambiguous: the comma may separate decimals or thousands. Write "
            f"{integer_part}.{fraction_part} or {integer_part}{fraction_part}."
        )
    try:
        amount = Decimal(text.replace(",", ".")) * 1000
        if 0 <= amount <= MAX_REGISTER_VALUE and amount % 1 == 0:
            return int(amount)
    except InvalidOperation, ArithmeticError:
        pass
    raise StroomlijnError(
        f"Invalid amount {text!r}: expected a number, zero or more, with at most three decimals."
    )


def build_edit_event(
    meter_id: str,
    starts_at: datetime,
    ends_at: datetime,
    amounts_by_register: dict[str, int],
    edited_by: str,
    reason: str,
) -> pl.DataFrame:
    """Return the `meter.usage` event that replaces the usage of `meter_id` with `amounts_by_register`.

    Raise StroomlijnError if the range from `starts_at` to `ends_at` is empty, too long, out of bounds or not
    aligned to 15 minutes.
    """
    if not timedelta(0) < ends_at - starts_at <= timedelta(days=THRESHOLDS.max_gap_days):
        raise StroomlijnError(
            f"--to must be after --from, by at most {THRESHOLDS.max_gap_days} days; got {starts_at} to "
            f"{ends_at}."
        )
    if starts_at < MIN_TIMESTAMP or ends_at > datetime.now(UTC) + MAX_CLOCK_SKEW:
        raise StroomlijnError(
            f"The time range must be between {MIN_TIMESTAMP.year} and tomorrow; got {starts_at} to "
            f"{ends_at}. Check --from and --to."
        )
    if starts_at.timestamp() % 900 or ends_at.timestamp() % 900:
        raise StroomlijnError(
            f"An edit must cover whole quarter-hours; got {starts_at} to {ends_at}. Set --from and --to at "
            ":00, :15, :30 or :45."
        )
    event = {
        "meter_id": meter_id,
        "starts_at": starts_at,
        "ends_at": ends_at,
        "edited_by": edited_by,
        "reason": reason,
    }
    return pl.DataFrame([event | amounts_by_register])

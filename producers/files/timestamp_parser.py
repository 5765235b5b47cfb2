"""Parsing of the date and time formats of exports and spreadsheets."""

import re
from datetime import date

import polars as pl

from producers.files.report import FileRejectedError

TIMESTAMP_DTYPE = pl.Datetime("us", "UTC")

_MONTH_NAMES = "jan feb mar|mrt|maa apr may|mei jun jul aug sep oct|okt nov dec"
_MONTH_BY_NAME = {
    name: number for number, names in enumerate(_MONTH_NAMES.split(), 1) for name in names.split("|")
}
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]?)(\d\d?)\2(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_MONTH_NAMED = (
    re.compile(r"(?:[a-z]+\W+)?(?P<day>\d\d?)\W+(?P<month>[a-z]{3})[a-z]*\W+(?P<year>\d{4}|\d\d)"),
    re.compile(r"(?:[a-z]+\W+)?(?P<month>[a-z]{3})[a-z]*\W+(?P<day>\d\d?)\W+(?P<year>\d{4})"),
)
_TIME_OF_DAY = (
    r"(?i)^\s*(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?\s*"
    r"(?<half>[ap]m)?\s*(?<zone>z|utc|gmt|ces?t)?(?:(?<hours>[-+][01][0-9]):?(?<minutes>[0-5][0-9])?)?$"
)
_SECOND_US, _HOUR_US, _DAY_US = 10**6, 3600 * 10**6, 86_400 * 10**6
# The spreadsheet serial date of 1970-01-01.
_UNIX_EPOCH_SERIAL = 25_569


class TimestampParser:
    """Parses one file's timestamps. `date_order` is "day-first", "month-first" or None to infer it.

    `presumed_date_order` applies to dates that do not prove their order.
    """

    def __init__(
        self, time_zone: str, date_order: str | None, presumed_date_order: str | None = None
    ) -> None:
        self.time_zone = time_zone
        self.has_time_of_day = False
        self._date_order, self._presumed_date_order = date_order, presumed_date_order

    def parse_timestamps(self, row_numbers: pl.Series, cells: pl.Series) -> pl.DataFrame:
        """Return per cell its `local_time`, null if unparsable, and its `early` and `late` UTC timestamps.

        The two differ in the hour that repeats when DST ends, and are null in the hour skipped when it
        starts. Raise FileRejectedError, with the row from `row_numbers`, if the date order of `cells` is
        ambiguous.
        """
        distinct_cells = pl.DataFrame({"cell": cells, "row": row_numbers}).unique(
            "cell", keep="first", maintain_order=True
        )
        text = pl.col("cell").str.strip_chars(' \t\xa0"')
        time_offset = (text.str.find(":", literal=True).cast(pl.Int64) - 2).clip(0)
        parts = distinct_cells.with_columns(
            day=text.str.head(time_offset.fill_null(100)).str.strip_chars_end("Tt, "),
            time_of_day=pl.when(time_offset.is_not_null()).then(text.str.slice(time_offset.fill_null(0))),
            number=pl.when(time_offset.is_null()).then(
                text.str.replace(",", ".").cast(pl.Float64, strict=False)
            ),
        )
        parts = parts.join(self._parse_dates(parts), on="day", how="left", maintain_order="left")
        parts = parts.join(
            _parse_times_of_day(parts["time_of_day"]), on="time_of_day", how="left", maintain_order="left"
        )

        number = pl.col("number")
        seconds = (
            pl.when(number.is_between(10_000, 100_000))
            .then(((number - _UNIX_EPOCH_SERIAL) * 86_400).round())
            .when(number.is_between(1e8, 1e10))
            .then(number)
            .when(number.is_between(1e11, 1e13))
            .then(number / 1000)
        )
        text_time_us = pl.col("midnight") + pl.when(pl.col("time_of_day").is_null()).then(0).otherwise(
            "since_midnight"
        )
        times = parts.select(
            "cell",
            local_time=pl.coalesce(text_time_us, (seconds * _SECOND_US).round().cast(pl.Int64)).cast(
                pl.Datetime("us")
            ),
            offset=pl.when(number >= 1e8).then(0).otherwise("offset").cast(pl.Duration("us")),
        )
        has_time_of_day = pl.col("since_midnight").is_not_null() | (number >= 1e8) | (number % 1 != 0)
        self.has_time_of_day |= parts.select(has_time_of_day.any()).item()
        utc_from_offset = (pl.col("local_time") - pl.col("offset")).cast(TIMESTAMP_DTYPE)
        naive_time = pl.when(pl.col("offset").is_null()).then("local_time")
        times = times.select(
            "cell",
            "local_time",
            early=pl.coalesce(utc_from_offset, self.convert_to_utc(naive_time, "earliest")),
            late=pl.coalesce(utc_from_offset, self.convert_to_utc(naive_time, "latest")),
        )
        if len(times) < len(cells):
            times = cells.to_frame("cell").join(times, on="cell", how="left", maintain_order="left")
        return times.drop("cell")

    def convert_to_utc(self, local_time: pl.Expr, ambiguous_policy: str) -> pl.Expr:
        zoned_time = local_time.dt.replace_time_zone(
            self.time_zone, ambiguous=pl.lit(ambiguous_policy), non_existent="null"
        )
        return zoned_time.dt.convert_time_zone("UTC")

    def _parse_dates(self, parts: pl.DataFrame) -> pl.DataFrame:
        date_rows = parts.filter(pl.col("number").is_null() | pl.col("number").is_between(1.9e7, 1e8))
        days = date_rows.drop_nulls("day").unique("day", keep="first", maintain_order=True)
        self._date_order = self._date_order or _infer_date_order(
            days.select("row", "day").rows(), self._presumed_date_order
        )
        dates = pl.Series([_parse_date(text, self._date_order) for text in days["day"]], dtype=pl.Date)
        return pl.DataFrame({"day": days["day"], "midnight": dates.cast(pl.Int64) * _DAY_US})


def _parse_times_of_day(time_texts: pl.Series) -> pl.DataFrame:
    parts = (
        time_texts.unique()
        .drop_nulls()
        .to_frame()
        .with_columns(pl.first().str.extract_groups(_TIME_OF_DAY).alias("_"))
    )
    hour, meridiem = pl.col("hour").cast(pl.Int64), pl.col("half").str.to_lowercase()
    hour = pl.when(meridiem.is_null()).then(hour).otherwise(hour % 12 + 12 * (meridiem == "pm"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    since_midnight_us = (hour * 60 + pl.col("minute").cast(pl.Int64)) * 60 * _SECOND_US + (
        second * _SECOND_US
    ).round()
    offset_minutes = pl.col("hours").str.head(1) + pl.col("minutes").fill_null("0")
    zone_offset_us = (
        pl.col("zone").str.to_lowercase().replace_strict({"cet": 1, "cest": 2}, default=0) * _HOUR_US
    )
    return parts.unnest("_").select(
        "time_of_day",
        since_midnight=pl.when(since_midnight_us <= _DAY_US).then(since_midnight_us.cast(pl.Int64)),
        offset=pl.coalesce(
            pl.col("hours").cast(pl.Int64) * _HOUR_US + offset_minutes.cast(pl.Int64) * 60 * _SECOND_US,
            pl.when(pl.col("zone").is_not_null()).then(zone_offset_us),
        ),
    )


def _infer_date_order(days: list[tuple[int, str]], presumed_order: str | None) -> str | None:
    """Return the date order of `days`, (row number, text) pairs, or None if it matters to none of them.

    Without `presumed_order`, dates are day-first, but those with slashes may be American and need an
    unambiguous example. Raise FileRejectedError if there is none, or if both orders occur.
    """
    dates = [(row, match) for row, text in days if (match := _YEAR_LAST.fullmatch(text))]
    day_first = [(row, match[0]) for row, match in dates if int(match[1]) > 12 >= int(match[3])]
    month_first = [(row, match[0]) for row, match in dates if int(match[3]) > 12 >= int(match[1])]
    hint = "Specify --date-order day-first or --date-order month-first."
    if day_first and month_first:
        (row, text), (other_row, other_text) = day_first[0], month_first[0]
        raise FileRejectedError(
            f"row {row} has the day first ({text!r}) and row {other_row} the month ({other_text!r}), as "
            "when a spreadsheet has converted some of the dates. Export the file again."
        )
    if day_first or month_first:
        return "day-first" if day_first else "month-first"
    ambiguous_dates = [(row, match) for row, match in dates if int(match[1]) != int(match[3])]
    for row, match in ambiguous_dates:
        if match[2] == "/" and not presumed_order:
            raise FileRejectedError(f"row {row} has {match[0]!r}, which may start with day or month. {hint}")
    return (presumed_order or "day-first") if ambiguous_dates else None


def _parse_date(text: str, date_order: str | None) -> date | None:
    text = text.lower()
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = match[1], int(match[3]), int(match[4])
    elif match := _YEAR_LAST.fullmatch(text):
        year, month, day = match[4], int(match[3]), int(match[1])
        if date_order == "month-first":
            month, day = day, month
    elif match := _MONTH_NAMED[0].fullmatch(text) or _MONTH_NAMED[1].fullmatch(text):
        year, month, day = match["year"], _MONTH_BY_NAME.get(match["month"], 0), int(match["day"])
    else:
        return None
    try:
        return date(int(year) + 2000 * (len(year) == 2), month, day)
    except ValueError:
        return None

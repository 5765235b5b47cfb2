"""Checks that a column of readings is one register that keeps running."""

import polars as pl

from producers.files.overlaps import LONG_FILE_HINT
from producers.files.report import FileRejectedError
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE

_SAMPLE_ROW_COUNT = 10_000
# A register decreases only at a meter exchange or an outlier; interval usage does in about every second row.
_MAX_ANOMALY_SHARE, _MIN_DELTA_COUNT = 0.3, 20
# Readings with one timestamp may differ because it lacks seconds, but not by this many Wh or dm3.
_MAX_SIMULTANEOUS_DELTA = 50_000
# After a restart, a counter's minimum is at most this share of its last value before it.
_MAX_RESTART_SHARE = 0.25
_PERIODS_BY_NAME = {"day": "1d", "week": "1w", "month": "1mo", "year": "1y"}


def check_register(readings: pl.DataFrame, register: str, is_source_trusted: bool) -> None:
    """Raise FileRejectedError if `register` in `readings`, sorted by `timestamp`, is not a running total.

    If `is_source_trusted`, frequent decreases are left to settlement.
    """
    amount = pl.col(register)
    values = readings.select("row", "meter_id", "timestamp", register).drop_nulls(register)
    if values.is_empty():
        return
    sample = values.filter(pl.col("meter_id") == values["meter_id"][0], amount > 0).head(_SAMPLE_ROW_COUNT)
    deltas = sample.select(
        "row", previous_row=pl.col("row").shift(), delta=amount.diff(), step=pl.col("timestamp").diff()
    )
    conflicts = deltas.filter(
        pl.col("step").dt.total_microseconds() == 0, pl.col("delta").abs() > _MAX_SIMULTANEOUS_DELTA
    )
    if len(conflicts) > max(2, _MAX_ANOMALY_SHARE * len(deltas)):
        raise FileRejectedError(
            f"rows {conflicts['previous_row'][0]} and {conflicts['row'][0]} give different {register} for "
            f"one meter and time, as do many others. {LONG_FILE_HINT}"
        )
    decreases = deltas.filter(pl.col("delta") < 0)
    if (
        not is_source_trusted
        and len(deltas) > _MIN_DELTA_COUNT
        and len(decreases) > _MAX_ANOMALY_SHARE * len(deltas)
    ):
        raise FileRejectedError(
            f"{register} decreases in row {decreases['row'][0]} and in many others, so the values are not "
            "one meter's readings. If they are use per interval, map the columns with --column "
            "starts_at=NAME."
        )
    _check_restarts(values, register)


def _check_restarts(values: pl.DataFrame, register: str) -> None:
    """Raise FileRejectedError if `register` of a meter restarts near zero in most of its periods."""
    amount = pl.col(register)
    meters = values.group_by("meter_id").agg(minimum=amount.min(), maximum=amount.max())
    meters = meters.filter(pl.col("minimum") < _MAX_RESTART_SHARE * pl.col("maximum"))
    if meters.is_empty():
        return
    values = values.join(meters, on="meter_id", how="semi", maintain_order="left")
    meters = values.group_by("meter_id").agg(is_suspect=amount.diff().min() < 0)
    values = values.join(meters.filter("is_suspect"), on="meter_id", how="semi", maintain_order="left")
    local_date = pl.col("timestamp").dt.convert_time_zone(LOCAL_TIMEZONE).dt.date()
    # The median of the values above zero, so that outliers and zeros do not resemble a restart.
    positive_amount = amount.filter(amount > 0)
    for period_name, period in _PERIODS_BY_NAME.items() if len(values) else ():
        periods = values.group_by("meter_id", period=local_date.dt.truncate(period), maintain_order=True).agg(
            pl.first("row"),
            reading_count=pl.len(),
            minimum=amount.min(),
            median=positive_amount.quantile(0.5, "lower"),
            last=positive_amount.last(),
        )
        previous_last = pl.col("last").shift().over("meter_id")
        periods = periods.with_columns(
            is_restart=(pl.col("reading_count") > 1)
            & (pl.col("minimum") <= _MAX_RESTART_SHARE * previous_last)
            & (pl.col("median") < previous_last),
            starts_near_zero=pl.col("minimum") <= _MAX_RESTART_SHARE * pl.col("last"),
        )
        is_restart = pl.col("is_restart")
        # A single restart is a meter exchange, unless the file's only other period also starts near zero.
        is_periodic = (is_restart.mean() > 0.5) & (
            (is_restart.sum() > 1) | (pl.col("starts_near_zero").all() & (period_name == "day"))
        )
        for meter_id, row in (
            periods.filter(is_periodic.over("meter_id"), is_restart)["meter_id", "row"].head(1).rows()
        ):
            raise FileRejectedError(
                f"{register} of meter {meter_id!r} restarts each {period_name}, as near row {row}, so it is "
                "a counter and not the meter's register. Export the running total, or the use per interval "
                "with --column starts_at=NAME."
            )

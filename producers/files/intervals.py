"""The interval that each usage row covers. Input frames are sorted by meter or series, and time."""

from datetime import timedelta

import polars as pl

from producers.files.report import FileRejectedError
from stroomlijn.events.schemas import REGISTER_FIELDS
from stroomlijn.metering.thresholds import THRESHOLDS

MAX_INTERVAL_DURATION = timedelta(days=THRESHOLDS.max_gap_days)
# This many consecutive equal steps establish a cadence; fewer may be gaps.
_MIN_CADENCE_STEPS = 4
# A row after a gap is compared with this many rows on either side.
_NEIGHBOUR_COUNT = 48
_REGISTERS_BY_FUEL = {"electricity": REGISTER_FIELDS[:4], "gas": REGISTER_FIELDS[4:]}


def infer_interval_bounds(
    rows: pl.DataFrame,
    series_column: str,
    time_zone: str,
    interval: str | None,
    single_row_interval: str | None,
    direction: int,
) -> pl.DataFrame:
    """Add `bound` to `rows`: the interval's end if `direction` is 1, or its start if `direction` is -1.

    `timestamp` is the opposite bound. Without `interval`, the length is inferred from the cadence of the
    rows with the same `series_column`, so that a missing row remains a gap. A series with a single row gets
    `single_row_interval`; if that is None, raise FileRejectedError.
    """
    zoned_time = pl.col("timestamp").dt.convert_time_zone(time_zone)
    if interval:
        return rows.with_columns(bound=_shift_local_time(zoned_time, f"{'-' * (direction < 0)}{interval}"))
    times = rows.select(series_column, "timestamp", "row").unique(
        [series_column, "timestamp"], keep="first", maintain_order=True
    )
    times = times.with_columns(local_time=zoned_time.dt.replace_time_zone(None))
    local_time = pl.col("local_time")
    is_daily = (local_time == local_time.dt.date()).all().over(series_column)
    is_monthly = is_daily & (local_time.dt.day() == 1).all().over(series_column)
    times = times.with_columns(is_daily=is_daily, is_monthly=is_monthly).with_columns(
        ordinal=pl.when("is_monthly")
        .then(local_time.dt.year().cast(pl.Int64) * 12 + local_time.dt.month())
        .when("is_daily")
        .then(local_time.dt.epoch("d"))
        .otherwise(pl.col("timestamp").dt.epoch("us"))
    )
    ordinal, series = pl.col("ordinal"), pl.col(series_column)
    times = times.with_columns(
        step=pl.when(series == series.shift(-direction)).then((ordinal.shift(-direction) - ordinal).abs())
    )
    step = pl.col("step")
    times = times.with_columns(cadence=pl.when(pl.len().over(step.rle_id()) >= _MIN_CADENCE_STEPS).then(step))
    typical_step = pl.coalesce(pl.col("cadence").forward_fill().backward_fill(), step.min()).over(
        series_column
    )
    times = times.with_columns(length=pl.min_horizontal(typical_step, step) * direction)
    if times["length"].has_nulls() and not single_row_interval:
        row = times.filter(pl.col("length").is_null())["row"][0]
        raise FileRejectedError(
            f"row {row} is the only row of its meter, so its length is unknown. Specify --interval."
        )

    length = pl.col("length")
    bound = pl.col("timestamp") + length.cast(pl.Duration("us"))
    if times["is_daily"].any() or times["length"].has_nulls():
        unit = pl.when("is_monthly").then(pl.lit("mo")).otherwise(pl.lit("d"))
        calendar_offset = pl.when("is_daily").then(length.cast(pl.String) + unit)
        bound = pl.coalesce(
            _shift_local_time(zoned_time, calendar_offset),
            bound,
            _shift_local_time(zoned_time, f"{'-' * (direction < 0)}{single_row_interval or '1d'}"),
        )
    if len(times) == len(rows):
        return rows.with_columns(times.select(bound=bound))
    bounds = times.select(series_column, "timestamp", bound=bound)
    return rows.join(bounds, on=[series_column, "timestamp"], how="left", maintain_order="left")


def _shift_local_time(zoned_time: pl.Expr, offset: str | pl.Expr) -> pl.Expr:
    return zoned_time.dt.offset_by(offset).dt.convert_time_zone("UTC")


def redistribute_gap_usage(intervals: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Extend a fuel's interval back over the preceding gap, where its row includes that gap's usage.

    That is the case if the row's rate exceeds that of all its neighbours, and its usage is closer by ratio to
    the expected usage of gap plus row than to that of the row alone. Return the new `intervals`, and the
    `row`, `fuel` and `gap` of each extended one.
    """
    redistributed = [
        pl.DataFrame(schema={"row": intervals.schema["row"], "fuel": pl.String, "gap": pl.Duration("us")})
    ]
    for fuel, registers in _REGISTERS_BY_FUEL.items():
        if not (columns := [name for name in registers if name in intervals.columns]):
            continue
        gap_rows = _find_rows_with_gap_usage(intervals.with_row_index("row_index"), columns)
        if gap_rows.is_empty():
            continue
        other_columns = [
            name for name in REGISTER_FIELDS if name in intervals.columns and name not in columns
        ]
        widened = (
            intervals[gap_rows["row_index"]]
            .drop(other_columns)
            .with_columns(pl.col("starts_at") - gap_rows["gap"])
        )
        is_moved = pl.int_range(pl.len()).is_in(gap_rows["row_index"].cast(pl.Int64).implode())
        intervals = intervals.with_columns(pl.when(~is_moved).then(pl.col(columns)))
        intervals = pl.concat([intervals, widened], how="diagonal").sort(
            "meter_id", "ends_at", maintain_order=True
        )
        redistributed.append(gap_rows.select("row", fuel=pl.lit(fuel), gap="gap"))
    return intervals, pl.concat(redistributed)


def _find_rows_with_gap_usage(intervals: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    meter_id, length, gap = pl.col("meter_id"), pl.col("ends_at") - pl.col("starts_at"), pl.col("gap")
    rows_with_usage = intervals.filter(pl.any_horizontal(pl.col(columns).is_not_null())).with_columns(
        gap=pl.when(meter_id == meter_id.shift()).then(pl.col("starts_at") - pl.col("ends_at").shift()),
        rate=pl.sum_horizontal(columns) / length.dt.total_microseconds(),
    )
    is_after_gap = (gap > timedelta(0)).fill_null(False)
    rows_with_usage = rows_with_usage.filter(is_after_gap.any().over("meter_id"))
    normal_rate, window_size = pl.when(~is_after_gap).then("rate"), 2 * _NEIGHBOUR_COUNT + 1
    max_rate = normal_rate.rolling_max(window_size, center=True, min_samples=1).over("meter_id")
    mean_rate = normal_rate.rolling_mean(window_size, center=True, min_samples=1).over("meter_id")
    duration_ratio = (gap + length).dt.total_microseconds() / length.dt.total_microseconds()
    rate = pl.col("rate")
    return rows_with_usage.filter(
        is_after_gap,
        gap + length <= MAX_INTERVAL_DURATION,
        rate > max_rate,
        rate >= mean_rate * duration_ratio.sqrt(),
    )

"""Resolution of ambiguous local times in the hour that repeats when DST ends."""

from datetime import timedelta

import polars as pl


def resolve_ambiguous_times(rows: pl.DataFrame, series_column: str) -> pl.DataFrame:
    """Set `timestamp` to the correct one of `timestamp` and `late_timestamp`, and drop the latter.

    `rows` must be in file order. Those with the same `series_column` have each time once.
    """
    if not (rows["timestamp"] != rows["late_timestamp"]).any():
        return rows.drop("late_timestamp")
    timestamp, is_ambiguous = pl.col("timestamp"), pl.col("timestamp") != pl.col("late_timestamp")
    rows = rows.with_row_index("row_index")

    # Order each series oldest first, and split it into runs inside and outside the ambiguous hour. A
    # step within that hour may be the DST transition itself, so it has less weight in the sort direction.
    weight = pl.when(is_ambiguous & is_ambiguous.shift()).then(1).otherwise(10_000)
    direction = (timestamp.dt.epoch().diff().sign() * weight).sum().over(series_column)
    chronological_order = pl.col("row_index").cast(pl.Int64) * pl.when(direction < 0).then(-1).otherwise(1)
    ambiguous_year = pl.when(is_ambiguous).then(timestamp.dt.year())
    runs = rows.select("row_index", series_column, "timestamp", "late_timestamp").sort(
        series_column, chronological_order
    )
    is_same_series = {
        offset: pl.col(series_column) == pl.col(series_column).shift(offset) for offset in (1, -1)
    }
    runs = runs.with_columns(
        run=pl.struct(series_column, ambiguous_year.alias("hour")).rle_id(),
        has_earlier_row=(is_same_series[1] & (timestamp.shift(1) < timestamp)).fill_null(False),
        has_later_row=(is_same_series[-1] & (timestamp.shift(-1) > timestamp)).fill_null(False),
    ).filter(is_ambiguous)

    is_backward_step = (timestamp < timestamp.shift()).fill_null(False)
    is_duplicate = (timestamp == timestamp.shift()).fill_null(False)
    is_standard_time = (
        pl.when(is_backward_step.any())
        .then(is_backward_step.cum_max())
        # Sorted by a spreadsheet: 02:00, 02:00, 02:15, 02:15.
        .when(is_duplicate.sum() > 1)
        .then(is_duplicate)
        .when(is_duplicate.any())
        .then(is_duplicate.cum_max())
        .otherwise(~pl.col("has_earlier_row").first() & pl.col("has_later_row").last())
    )
    standard_time_indices = runs.filter(is_standard_time.over("run"))["row_index"]
    resolved = (
        pl.when(pl.col("row_index").is_in(standard_time_indices.implode()))
        .then("late_timestamp")
        .otherwise("timestamp")
    )
    return rows.with_columns(timestamp=resolved).drop("late_timestamp", "row_index")


def resolve_interval_ends(rows: pl.DataFrame, series_column: str, time_zone: str) -> pl.DataFrame:
    """Set `ends_at` to the correct one of `ends_at` and `late_ends_at`, and drop the latter.

    `timestamp` is the resolved start. An export may also end the first of the two repeated hours at 03:00,
    as it does the second; that end moves an hour back.
    """
    starts_at, ends_at = pl.col("timestamp"), pl.col("ends_at")
    rows = rows.with_columns(ends_at=pl.when(ends_at > starts_at).then(ends_at).otherwise("late_ends_at"))
    start_offset, end_offset = (
        time.dt.convert_time_zone(time_zone).dt.dst_offset() for time in (starts_at, ends_at)
    )
    is_candidate = ends_at - starts_at > timedelta(hours=1)
    candidates = rows.with_row_index("row_index").filter(is_candidate).filter(start_offset > end_offset)
    if candidates.is_empty():
        return rows.drop("late_ends_at")
    shift = (start_offset - end_offset).dt.cast_time_unit("us")
    repeated = candidates.with_columns(timestamp=starts_at + shift).join(
        rows, on=[series_column, "timestamp", "ends_at"], how="semi"
    )
    is_repeated = pl.int_range(pl.len(), dtype=pl.UInt32).is_in(repeated["row_index"].implode())
    return rows.with_columns(ends_at=pl.when(is_repeated).then(ends_at - shift).otherwise(ends_at)).drop(
        "late_ends_at"
    )

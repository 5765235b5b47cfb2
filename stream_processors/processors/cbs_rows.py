"""Convert the columns of a `rows` message to rows of `raw.cbs_rows`."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from stroomlijn.events.cbs_messages import Dimension


def build_raw_rows(
    columns: Mapping[str, list[Any]], dimensions: Sequence[Dimension], is_text_by_measure: Mapping[str, bool]
) -> pl.DataFrame:
    """Return `columns` as a frame with the columns `period_code`, `dimensions`, `numbers` and `texts`.

    `is_text_by_measure` lists the measures in storage order. Raise ValueError if the keys, lengths or types
    of `columns` do not match it and `dimensions`.
    """
    expected_keys = {*(dimension.key for dimension in dimensions), *is_text_by_measure}
    if mismatched_keys := columns.keys() ^ expected_keys:
        raise ValueError(f"its columns and the table's differ in {', '.join(sorted(mismatched_keys)[:5])}")
    if len(row_counts := {len(values) for values in columns.values()}) != 1 or 0 in row_counts:
        raise ValueError("its columns are empty or differ in length")
    row_count = row_counts.pop()

    period_codes, code_columns = pl.repeat(None, row_count, dtype=pl.String, eager=True), []
    for dimension in dimensions:
        trimmed_codes = _build_series(columns, dimension.key, pl.String).str.strip_chars()
        if trimmed_codes.has_nulls():
            raise ValueError(f"a row has no code for {dimension.key}")
        if dimension.kind == "period":
            period_codes = trimmed_codes
        else:
            code_columns.append(trimmed_codes)

    text_columns = [
        _build_series(columns, key, pl.String) for key, is_text in is_text_by_measure.items() if is_text
    ]
    null_column = pl.repeat(None, row_count, dtype=pl.Float64, eager=True)
    number_columns = pl.DataFrame(
        (null_column if is_text else _build_series(columns, key, pl.Float64)).alias(str(position))
        for position, (key, is_text) in enumerate(is_text_by_measure.items())
    )
    number_literals = pl.all().cast(pl.String).str.strip_suffix(".0").fill_null("NULL")
    return number_columns.select(
        period_code=period_codes,
        dimensions=_encode_json_objects(code_columns) if code_columns else pl.lit("{}"),
        numbers=pl.lit("{") + pl.concat_str(number_literals, separator=",") + pl.lit("}"),
        texts=_encode_json_objects(text_columns) if text_columns else pl.lit(None, pl.String),
    )


def _build_series(columns: Mapping[str, list[Any]], key: str, dtype: type[pl.DataType]) -> pl.Series:
    try:
        return pl.Series(key, columns[key], dtype)
    except TypeError:
        raise ValueError(f"{key} must hold {'text' if dtype is pl.String else 'numbers'}") from None


def _encode_json_objects(columns: list[pl.Series]) -> pl.Series:
    return pl.DataFrame(columns).to_struct().struct.json_encode()

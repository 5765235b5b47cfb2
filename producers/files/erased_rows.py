"""Rows of a forgotten meter, which the stream would drop."""

import polars as pl

from producers.files.import_options import ImportOptions
from producers.files.report import ImportReport


def reject_erased_rows(
    rows: pl.DataFrame, time_column: str, options: ImportOptions, report: ImportReport
) -> pl.DataFrame:
    """Return `rows` without those whose `time_column` precedes their meter's erasure; report the others."""
    indexed_rows = rows.with_row_index("row_index")
    retained_rows = options.drop_erased_events(indexed_rows, time_column)
    if len(retained_rows) < len(rows):
        report.record_rejections(
            indexed_rows.join(retained_rows, on="row_index", how="anti").select(
                "row",
                column=pl.lit(None, pl.String),
                value="meter_id",
                reason=pl.lit("`meters forget` has erased this period of the meter"),
            )
        )
    return retained_rows.drop("row_index")

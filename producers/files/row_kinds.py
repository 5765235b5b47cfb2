"""Conversion of a long file, in which columns select each row's quantity, to a column per quantity."""

import unicodedata
from fnmatch import fnmatchcase

import polars as pl

from producers.files.layout_binding import LayoutBinding


def add_field_columns(chunk: pl.DataFrame, binding: LayoutBinding) -> pl.DataFrame:
    """Add `kind`, the index of the first of `binding.row_kinds` that matches, and a column per its fields.

    `kind` is null if none matches. A field's column is null in the rows of kinds that do not map it.
    """
    kinds = [
        pl.when(
            pl.lit(True),
            *(
                _match_values(chunk[str(column_index)], accepted_values)
                for column_index, accepted_values in kind.accepted_values_by_index.items()
            ),
        ).then(pl.lit(kind_index, pl.UInt16))
        for kind_index, kind in enumerate(binding.row_kinds)
    ]
    cells_by_field: dict[str, list[pl.Expr]] = {}
    for kind_index, kind in enumerate(binding.row_kinds):
        for name, column_index in kind.column_indices.items():
            cell = pl.when(pl.col("kind") == kind_index).then(pl.col(str(column_index)))
            cells_by_field.setdefault(name, []).append(cell)
    return chunk.with_columns(kind=pl.coalesce(kinds)).with_columns(
        **{name: pl.coalesce(cells) for name, cells in cells_by_field.items()}
    )


def _match_values(cells: pl.Series, accepted_values: str) -> pl.Series:
    """Flag the `cells` that match one of the |-separated `accepted_values`, which may contain * and ?."""
    patterns = [_normalize_value(value).replace("[", "[[]") for value in accepted_values.split("|")]
    cells = cells.fill_null("")
    return cells.is_in(
        [
            cell
            for cell in cells.unique()
            if any(fnmatchcase(_normalize_value(cell), pattern) for pattern in patterns)
        ]
    )


def _normalize_value(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())

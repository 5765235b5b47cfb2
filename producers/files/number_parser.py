"""Parsing of numbers with a decimal point or a decimal comma."""

import polars as pl

from producers.files.report import FileRejectedError

_MARK_NAMES = {".": "point", ",": "comma"}
_NULL_MARKERS = [
    "",
    "-",
    "--",
    ".",
    "n/a",
    "#n/a",
    "#n/b",
    "na",
    "nan",
    "null",
    "none",
    "nvt",
    "n.v.t.",
    r"\n",
]


def _build_number_pattern(decimal_mark: str) -> str:
    thousands_separator = "," if decimal_mark == "." else "."
    return rf"^[-+]?([0-9]*|[1-9][0-9]{{0,2}}(\{thousands_separator}[0-9]{{3}})+)(\{decimal_mark}[0-9]*)?$"


def normalize_cells(cells: pl.Series, unit: str = "") -> pl.Series:
    """Return `cells` in lower case without spaces, quotes or `unit`, and with null markers as null."""
    text = pl.first().str.normalize("NFKC").str.to_lowercase().str.replace_all(r"""[\s'"]""", "")
    text = text.str.strip_suffix(unit).str.replace("\N{MINUS SIGN}", "-", literal=True)
    return cells.to_frame().select(pl.when(~text.is_in(_NULL_MARKERS)).then(text)).to_series()


class NumberParser:
    """Parses one file's numbers. Without `decimal_mark`, the first with a point or comma determine it.

    If all of those are ambiguous, like 1.234, their mark must be in `presumed_decimal_marks`.
    """

    def __init__(self, decimal_mark: str | None, presumed_decimal_marks: str) -> None:
        self._decimal_mark, self._presumed_decimal_marks = decimal_mark, presumed_decimal_marks

    def infer_decimal_mark(self, row_numbers: pl.Series, columns: list[pl.Series]) -> None:
        """Set the decimal mark from `columns`, unless it is already known.

        Raise FileRejectedError, with the row from `row_numbers`, if the marks conflict or are ambiguous.
        """
        if self._decimal_mark or all(_are_integers(cells) for cells in columns):
            return
        marked_per_column = [
            pl.DataFrame({"row": row_numbers, "cell": cells}).filter(_contains_separator(cells))
            for cells in columns
        ]
        marked_cells = pl.concat(marked_per_column).unique("cell", keep="first", maintain_order=True)
        text = normalize_cells(marked_cells["cell"]).str.replace("(k?wh?|d?m3)$", "")
        matches_by_mark = {
            decimal_mark: text.str.contains(_build_number_pattern(decimal_mark))
            for decimal_mark in _MARK_NAMES
        }
        marked_cells = marked_cells.with_columns(point=matches_by_mark["."], comma=matches_by_mark[","])
        unambiguous_by_mark = {
            ".": marked_cells.filter(pl.col("point") & ~pl.col("comma")),
            ",": marked_cells.filter(pl.col("comma") & ~pl.col("point")),
        }
        proven_marks = [decimal_mark for decimal_mark, cells in unambiguous_by_mark.items() if len(cells)]
        ambiguous_cells = marked_cells.filter("point", "comma")
        if len(proven_marks) == 2:
            (row, point_cell, *_) = unambiguous_by_mark["."].row(0)
            (comma_row, comma_cell, *_) = unambiguous_by_mark[","].row(0)
            raise FileRejectedError(
                f"row {row} has a decimal point ({point_cell!r}) and row {comma_row} a decimal comma "
                f"({comma_cell!r}). Correct one of them, or specify --decimal point or --decimal comma."
            )
        if proven_marks:
            self._decimal_mark = proven_marks[0]
        elif len(ambiguous_cells):
            used_marks = [
                decimal_mark
                for decimal_mark in _MARK_NAMES
                if ambiguous_cells["cell"].str.contains(decimal_mark, literal=True).any()
            ]
            if len(used_marks) > 1 or used_marks[0] not in self._presumed_decimal_marks:
                row, cell, *_ = ambiguous_cells.row(0)
                raise FileRejectedError(
                    f"row {row} has {cell!r}, whose mark may separate decimals or thousands. Specify "
                    "--decimal point or --decimal comma."
                )
            self._decimal_mark = used_marks[0]

    def parse_numbers(self, cells: pl.Series, unit: str = "") -> pl.Series:
        """Return `cells` as floats, ignoring a `unit` suffix: null if blank, NaN if not a number."""
        point_cells = cells
        if self._decimal_mark == ",":
            point_cells = cells.str.replace_many([",", "."], [".", ","])
        numbers = point_cells.cast(pl.Float64, strict=False).fill_nan(None)
        if numbers.null_count() == cells.null_count():
            return numbers
        unparsed_indices = (numbers.is_null() & cells.is_not_null()).arg_true()
        return numbers.scatter(
            unparsed_indices, self._parse_formatted_numbers(normalize_cells(cells[unparsed_indices], unit))
        )

    def _parse_formatted_numbers(self, cells: pl.Series) -> pl.Series:
        decimal_mark, text = self._decimal_mark or ".", pl.first()
        digits = (
            pl.when(text.str.contains(_build_number_pattern(decimal_mark)))
            .then(text.str.replace_all("," if decimal_mark == "." else ".", "", literal=True))
            .when(text.str.contains("[0-9]e[-+]?[0-9]+$"))
            .then(text)
        )
        number = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        return cells.to_frame().select(pl.when(text.is_not_null()).then(number.fill_null(float("nan"))))[:, 0]


def _are_integers(cells: pl.Series) -> bool:
    return cells.cast(pl.Int64, strict=False).null_count() == cells.null_count()


def _contains_separator(cells: pl.Series) -> pl.Series:
    return cells.str.contains(".", literal=True) | cells.str.contains(",", literal=True)

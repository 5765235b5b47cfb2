"""Meter ids and other text cells."""

import polars as pl

from producers.files.report import FileRejectedError
from stroomlijn.events.schemas import EventField
from stroomlijn.metering.ean import has_valid_check_digit
from stroomlijn.metering.meter_ids import InvalidMeterIdError, normalize_meter_id

# Matches 8.71687E+17 and 871687120000000128.0: both were converted to a floating-point number.
_FLOAT_NOTATION = r"^([0-9]([.,][0-9]+[eE]\+?|[eE]\+)[0-9]{2}|[0-9]{16,}[.,]0+)$"


def remove_spreadsheet_escapes(cells: pl.Series) -> pl.Series:
    """Return `cells` trimmed, without the escapes that keep a long number as text: ="871" and '871."""
    return cells.str.strip_chars().str.replace(r"""^(?:=?"(.*)"|['=]([0-9]+))$""", "${1}${2}")


def parse_text_cells(row_numbers: pl.Series, cells: pl.Series, field: EventField) -> pl.Series:
    """Return `cells` trimmed and normalised, with null for blank cells.

    Raise FileRejectedError, with the row from `row_numbers`, for a value that is invalid for `field` or an id
    that has lost digits.
    """

    def build_error(distinct_index: int, problem: str) -> FileRejectedError:
        cell = distinct_cells[distinct_index]
        return FileRejectedError(
            f"row {row_numbers[cells.index_of(cell) or 0]}: {field.name} {cell[:80]!r} {problem}"
        )

    distinct_cells = cells.unique().drop_nulls()
    texts = remove_spreadsheet_escapes(distinct_cells).str.normalize("NFC").replace("", None)
    if field.name == "meter_id":
        # An id of visible ASCII characters is in normal form.
        indices, meter_ids = texts.str.contains("[^!-~]").arg_true(), []
        for index, text in zip(indices, texts[indices], strict=True):
            try:
                meter_ids.append(normalize_meter_id(text))
            except InvalidMeterIdError as error:
                raise build_error(index, f"{error}.") from None
        texts = texts.scatter(indices, meter_ids) if meter_ids else texts
    conditions_by_problem = {
        f"is longer than {field.max_length} characters.": texts.str.len_chars() > field.max_length,
        "contains a control character.": texts.str.contains(r"\p{Cc}"),
    }
    if field.name in ("meter_id", "serial", "gas_serial"):
        precision_problem = (
            "is a long number, such as an EAN, that a spreadsheet has rounded: its last digits are lost. "
            "Export it again with that column as text."
        )
        conditions_by_problem[precision_problem] = texts.str.contains(_FLOAT_NOTATION) | _is_rounded_ean(
            texts
        )
    for problem, is_invalid in conditions_by_problem.items():
        if is_invalid.any():
            raise build_error(is_invalid.arg_true()[0], problem)
    return (
        cells if texts.equals(distinct_cells) else cells.replace_strict(distinct_cells, texts, default=None)
    )


def _is_rounded_ean(texts: pl.Series) -> pl.Series:
    """Flag the EANs in `texts` that end in 000 and fail the check digit: a spreadsheet keeps 15 digits."""
    candidates = texts.filter(texts.str.contains(r"^(87|54)[0-9]{13}000$"))
    return texts.is_in([text for text in candidates if not has_valid_check_digit(text)])

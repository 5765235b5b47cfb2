"""Parsing of the meter registry file: each connection's municipality, with its effective date."""

import polars as pl

from producers.files.erased_rows import reject_erased_rows
from producers.files.identifiers import parse_text_cells
from producers.files.import_options import ImportOptions
from producers.files.layout_binding import Header
from producers.files.number_parser import NumberParser, normalize_cells
from producers.files.report import FileRejectedError, ImportReport
from producers.files.row_parser import BOOLEAN_LITERALS, drop_blank_rows
from producers.files.table_reader import SourceTable
from producers.files.timestamp_parser import TimestampParser
from stroomlijn.events.schemas import MAX_CAPACITY_KW, MIN_TIMESTAMP, REGISTRY_TOPIC
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE

_FIELDS = {field.name: field for field in REGISTRY_TOPIC.fields}
# The register is validated in memory.
MAX_REGISTRY_ROWS = 2_500_000
# CBS numbers new municipalities consecutively, and reached 1992 in 2023. 997 to 999 are not municipalities.
_MAX_MUNICIPALITY_NUMBER = 2199
_PHASE_VOLTAGE = 230
_COLUMN_ALIASES = {
    "meter_id": "meter_id|ean|ean-code",
    "municipality_code": "municipality_code|gemeentecode",
    "valid_from": "valid_from|geldig vanaf|ingangsdatum",
    "dwelling_type": "dwelling_type|woningtype",
    "has_solar": "has_solar|zonnepanelen",
    "capacity_kw": "capacity_kw|capaciteit kW",
}
_EXPECTED_FORMATS = {
    "municipality_code": "the CBS code of a municipality, such as GM0363",
    "valid_from": "a date such as 2025-01-31",
    "has_solar": "true or false",
    "capacity_kw": f"a number of kW above 0 and up to {MAX_CAPACITY_KW:,}, or a connection such as 3x25A",
}


def match_registry_header(column_names: list[str]) -> dict[str, int] | None:
    """Return the index of each registry field in `column_names`, or None if a required one is missing."""
    column_indices = Header(column_names).find_indices(_COLUMN_ALIASES)
    return column_indices if {"meter_id", "municipality_code"} <= column_indices.keys() else None


def read_registry_table(
    table: SourceTable[dict[str, int]], options: ImportOptions, report: ImportReport
) -> pl.DataFrame:
    """Return the registration events in `table`, each meter's oldest first.

    Raise FileRejectedError for any invalid value, because it would register a meter incorrectly.
    """
    report.record_unused_columns(table.column_names, table.binding.values())
    used_columns = {name: str(index) for name, index in table.binding.items()}
    chunks, row_count = [], 0
    for chunk in table.read_chunks(table.binding.values(), len(table.binding)):
        chunks.append(drop_blank_rows(chunk).select("row", "is_shifted", **used_columns))
        if (row_count := row_count + len(chunks[-1])) > MAX_REGISTRY_ROWS:
            raise FileRejectedError(f"the register has over {MAX_REGISTRY_ROWS:,} rows, the limit. Split it.")
    if not chunks:
        return pl.DataFrame(schema={"row": pl.UInt32})
    cells = pl.concat(chunks)
    report.mark_read(cells["row"])
    for row in cells.filter("is_shifted")["row"][:1]:
        raise FileRejectedError(
            f"row {row} has more cells than the header. Quote any cell that contains a comma."
        )
    cells = cells.drop("is_shifted")

    required_cells = pl.col("meter_id", "municipality_code").str.strip_chars()
    # A row of totals, or a repeated header.
    is_total_or_header = pl.col("meter_id").str.contains(
        f"(?i)^\\W*((sub)?tota+l|{_COLUMN_ALIASES['meter_id']})\\W*$"
    )
    is_rejected = pl.any_horizontal(required_cells.fill_null("") == "") | is_total_or_header.fill_null(False)
    reason = pl.lit("there is no meter_id or no municipality_code")
    rejected_cells = cells.filter(is_rejected).select(
        "row", column=pl.lit(None, pl.String), value="meter_id", reason=reason
    )
    report.record_rejections(rejected_cells)

    events = _parse_registry_cells(cells.filter(~is_rejected), options, "." * table.is_comma_separated)
    history = _build_history(events)
    report.mark_loaded(events.join(history, on="row", how="anti")["row"])
    return reject_erased_rows(history, "valid_from", options, report)


def _parse_registry_cells(
    cells: pl.DataFrame, options: ImportOptions, presumed_decimal_marks: str
) -> pl.DataFrame:
    row_numbers, values = cells["row"], {}
    for name in cells.columns[1:]:
        column = cells[name]
        if name == "municipality_code":
            # A spreadsheet strips the leading zeros of an unprefixed 0363.
            digits = normalize_cells(column).str.extract("^(?:gm)?([0-9]{1,4})$").str.zfill(4)
            number = digits.cast(pl.Int64)
            is_municipality = number.is_between(1, _MAX_MUNICIPALITY_NUMBER) & ~number.is_between(997, 999)
            values[name] = ("GM" + digits).set(~is_municipality.fill_null(False), None)
        elif name == "valid_from":
            times = TimestampParser(LOCAL_TIMEZONE, options.date_order).parse_timestamps(row_numbers, column)
            values[name] = times["early"].dt.convert_time_zone(LOCAL_TIMEZONE).dt.date()
        elif name == "has_solar":
            values[name] = normalize_cells(column).replace_strict(
                BOOLEAN_LITERALS, default=None, return_dtype=pl.Boolean
            )
        elif name == "capacity_kw":
            number_parser = NumberParser(options.decimal_mark, presumed_decimal_marks)
            number_parser.infer_decimal_mark(row_numbers, [column])
            capacity_kw = _convert_fuse_ratings(column).fill_null(number_parser.parse_numbers(column, "kw"))
            values[name] = capacity_kw.set(~capacity_kw.is_between(0, MAX_CAPACITY_KW, closed="right"), None)
        else:
            values[name] = parse_text_cells(row_numbers, column, _FIELDS[name])
            continue
        is_present = normalize_cells(column).is_not_null() | _FIELDS[name].is_required
        for index in (values[name].is_null() & is_present).arg_true()[:1]:
            raise FileRejectedError(
                f"row {row_numbers[index]}: {name} {column[index][:80]!r} must be {_EXPECTED_FORMATS[name]}."
            )
    return pl.DataFrame(
        {"row": row_numbers, "valid_from": pl.Series(dtype=pl.Date).clear(len(row_numbers)), **values}
    )


def _convert_fuse_ratings(cells: pl.Series) -> pl.Series:
    """Return the kW of each of `cells` that gives phases and amperes, as 3x25A does; null for the others."""
    ratings = normalize_cells(cells).str.extract_groups("^([13])[x\N{MULTIPLICATION SIGN}*]([0-9]{1,4})a?$")
    phase_counts, amperes = (column.cast(pl.Int64) for column in ratings.struct.unnest())
    return phase_counts * amperes * _PHASE_VOLTAGE / 1000


def _build_history(events: pl.DataFrame) -> pl.DataFrame:
    """Deduplicate `events` and sort them by `valid_from`. Raise FileRejectedError if two conflict."""
    events = events.unique(pl.exclude("row"), keep="first", maintain_order=True)
    conflicts = events.filter(pl.struct("meter_id", "valid_from").is_duplicated()).sort(
        "meter_id", "valid_from", "row"
    )
    if len(conflicts):
        raise FileRejectedError(
            f"rows {conflicts['row'][0]} and {conflicts['row'][1]} differ on meter "
            f"{conflicts['meter_id'][0]!r} for the same valid_from. Remove one, or set valid_from on the "
            "later one."
        )
    # If a meter has dated rows, its undated row is the initial registration. Without a date it would
    # supersede them from the day on which the file is loaded again.
    first_valid_from = pl.col("valid_from").min().over("meter_id")
    initial_valid_from = pl.when(first_valid_from.is_not_null()).then(
        pl.min_horizontal(first_valid_from.dt.offset_by("-1d"), MIN_TIMESTAMP.date())
    )
    return events.with_columns(pl.col("valid_from").fill_null(initial_valid_from)).sort(
        "valid_from", maintain_order=True
    )

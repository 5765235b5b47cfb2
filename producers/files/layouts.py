"""File layouts: built-in, from the instance directory, or from `--column`. See docs/layouts.md."""

import re
from functools import cache
from pathlib import Path
from typing import Literal
from zoneinfo import available_timezones

import msgspec
import yaml

from producers.files.quantities import QUANTITIES
from stroomlijn.core.errors import StroomlijnError

TIME_FIELDS = ("read_at", "starts_at", "ends_at")
SERIAL_FIELDS = ("serial", "gas_serial")
MAPPABLE_FIELDS = ("meter_id", *TIME_FIELDS, *QUANTITIES, "gas_read_at", *SERIAL_FIELDS, "clock_fault")
INTERVAL_PATTERN = re.compile(r"[1-9][0-9]{0,3}(s|m|h|d|w|mo|y)")
_BUILTIN_DIRECTORY = Path(__file__).with_name("builtin_layouts")


class RowKind(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One kind of row in a long file. Without `columns`, such rows are skipped."""

    # The accepted values per column name.
    when: dict[str, str] = {}
    columns: dict[str, str] = {}


class Layout(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A file layout. Its quantities are registers with `read_at`, and usage with `starts_at` or `ends_at`.

    In column names and values, | separates alternatives.
    """

    name: str
    # The column per field; for a time field, optionally a date column and a time-of-day column. A name with *
    # matches one column per meter, named after the meter.
    columns: dict[str, str | tuple[str, str]]
    # The first kind that matches a row applies.
    rows: tuple[RowKind, ...] = ()
    optional_fields: tuple[str, ...] = ()
    # For generic column names: the header must contain one of `marker_columns` and no `excluded_columns`.
    marker_columns: tuple[str, ...] = ()
    excluded_columns: tuple[str, ...] = ()
    # Without a header, columns are named by their number, from 1.
    has_header: bool = True
    # The length of each row, and the length of a meter's only row if lengths are inferred.
    interval: str | None = None
    default_interval: str | None = None
    # Whether amounts have decimals, so that the mark in 1.234 or 1,234 is not a thousands separator.
    has_decimals: bool = False
    # Applies if no date in the file proves the order.
    date_order: Literal["day-first", "month-first"] | None = None
    timezone: str | None = None
    # Whether `meter_id` holds an EAN per fuel, which --meter replaces.
    has_ean_per_fuel: bool = False
    # With a column per meter: whether KLANT 1 and klant 1 both name the meter Klant 1.
    has_title_case_ids: bool = False
    # The quantities whose header states a wrong unit, and those in which 0 means that there is no value.
    misnamed_fields: tuple[str, ...] = ()
    zero_is_blank: tuple[str, ...] = ()
    # For registers: the column with the use from each reading to the next, per quantity.
    use_columns: dict[str, str] = {}
    # For registers: whether a row holds those at the end of the period whose start it names.
    is_read_at_period_end: bool = False
    # The period of each sheet's rows, shortest first.
    sheets: dict[str, str] = {}


NATIVE_LAYOUT = Layout(
    "Stroomlijn", {name: name for name in MAPPABLE_FIELDS}, optional_fields=MAPPABLE_FIELDS
)


def load_layouts(user_directory: Path | None = None) -> list[Layout]:
    """Return the layouts in `user_directory`, then the built-in ones: the order in which they are tried."""
    user_paths = sorted(user_directory.glob("[!.]*.y*ml")) if user_directory else []
    return [*map(read_layout_file, user_paths), NATIVE_LAYOUT, *_load_builtin_layouts()]


@cache
def _load_builtin_layouts() -> list[Layout]:
    return list(map(read_layout_file, sorted(_BUILTIN_DIRECTORY.glob("*.yml"))))


def find_layout(name_or_path: str, user_directory: Path) -> Layout:
    """Return the layout with that name or in that file. Raise StroomlijnError if there is none."""
    for path in (
        *(user_directory / f"{name_or_path}{suffix}" for suffix in (".yml", ".yaml")),
        Path(name_or_path),
    ):
        if path.is_file():
            return read_layout_file(path)
    layouts = load_layouts(user_directory)
    for layout in layouts:
        if layout.name.casefold() == name_or_path.casefold():
            return layout
    layout_names = ", ".join(repr(layout.name) for layout in layouts)
    raise StroomlijnError(f"--layout {name_or_path!r} is neither a file nor one of {layout_names}.")


def read_layout_file(path: Path) -> Layout:
    """Return the layout in `path`, by default named after the file. Raise StroomlijnError if invalid."""
    try:
        # BaseLoader keeps every scalar as text, so that values such as `no` and `007` stay as written.
        document = yaml.load(path.read_bytes(), yaml.BaseLoader)
        if not isinstance(document, dict):
            raise ValueError("expected a mapping with the key `columns`")
        layout = msgspec.convert({"name": path.stem} | document, Layout, strict=False)
        _validate_layout(layout)
    except (OSError, ValueError, RecursionError, yaml.YAMLError, msgspec.ValidationError) as error:
        raise StroomlijnError(f"Layout {path} is invalid: {' '.join(str(error).split())}.") from None
    return layout


def parse_column_mapping(column_options: list[str]) -> Layout:
    """Return the layout defined by `column_options`, each FIELD=NAME. Raise StroomlijnError if invalid."""
    columns: dict[str, str | tuple[str, str]] = {}
    for option in column_options:
        field_name, _, column_name = (part.strip() for part in option.partition("="))
        if not column_name:
            raise StroomlijnError(f"Invalid --column {option}: expected FIELD=NAME.")
        date_column = columns.get(field_name)
        if isinstance(date_column, tuple):
            raise StroomlijnError(f"--column {field_name} is given more than twice.")
        columns[field_name] = (date_column, column_name) if date_column else column_name
    layout = Layout("column mapping", columns)
    try:
        _validate_layout(layout)
    except ValueError as error:
        raise StroomlijnError(f"The --column options are invalid: {error}.") from None
    return layout


def _validate_layout(layout: Layout) -> None:
    """Raise ValueError if the fields or values of `layout` are unknown, or do not fit together."""
    row_fields = [name for kind in layout.rows for name in kind.columns]
    quantity_references = [*layout.misnamed_fields, *layout.zero_is_blank, *layout.use_columns]
    for names, allowed_names in (
        ([*layout.columns, *layout.optional_fields], MAPPABLE_FIELDS),
        (row_fields, (*QUANTITIES, *SERIAL_FIELDS)),
        (quantity_references, tuple(QUANTITIES)),
    ):
        for name in names:
            if name not in allowed_names:
                raise ValueError(f"expected one of {', '.join(allowed_names)}, got {name!r}")
    for name, column in layout.columns.items():
        if isinstance(column, tuple) and name not in TIME_FIELDS:
            raise ValueError(f"{name} has two columns, which only a time field may have")
        if name in row_fields:
            raise ValueError(f"{name} is mapped under both `columns` and `rows`")
    for interval in filter(None, (layout.interval, layout.default_interval, *layout.sheets.values())):
        if not INTERVAL_PATTERN.fullmatch(interval):
            raise ValueError(f"expected a length such as 15m, 1h, 1d or 1mo, got {interval!r}")
    if layout.timezone and layout.timezone not in available_timezones():
        raise ValueError(f"expected a time zone such as UTC or Europe/Brussels, got {layout.timezone!r}")
    _validate_quantities(layout, [name for name in (*layout.columns, *row_fields) if name in QUANTITIES])


def _validate_quantities(layout: Layout, quantity_names: list[str]) -> None:
    is_usage = "starts_at" in layout.columns or "ends_at" in layout.columns
    if not quantity_names or is_usage == ("read_at" in layout.columns):
        raise ValueError(
            "map a quantity, such as import_kwh, and a time: read_at if the file contains meter readings, "
            "or else starts_at or ends_at if it contains use per interval"
        )
    if is_usage and (layout.use_columns or layout.is_read_at_period_end or layout.sheets):
        raise ValueError("use_columns, is_read_at_period_end and sheets require read_at")
    for kind in layout.rows or [RowKind()]:
        required_names = {*layout.columns, *kind.columns} - {*layout.optional_fields}
        registers = [QUANTITIES[name].register for name in required_names if name in QUANTITIES]
        if len(set(registers)) < len(registers):
            raise ValueError("two fields map to the same register; map each tariff, or else their sum")
    if any("*" in layout.columns.get(name, "") for name in quantity_names) and (
        len(quantity_names) > 1 or "meter_id" in layout.columns
    ):
        raise ValueError("with a column per meter (*), map one quantity and no meter_id")

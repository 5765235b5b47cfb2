"""`stroomlijn meters import` and `stroomlijn meters register`."""

import codecs
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from stroomlijn.commands.confirmation import yes_option
from stroomlijn.commands.options import EventFieldType, get_settings, json_option
from stroomlijn.core.errors import StroomlijnError

if TYPE_CHECKING:
    from producers.files.importer import FileImporter
    from stroomlijn.commands.import_runner import FileReader

_INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _parse_encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
    except LookupError:
        raise click.BadParameter(
            f"expected an encoding such as utf-8, cp1252 or utf-16, got {name!r}."
        ) from None


def _parse_time_zone(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        return None if name is None else ZoneInfo(name).key
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise click.BadParameter(
            f"expected a time zone such as UTC or Europe/Brussels, got {name!r}."
        ) from None


def _validate_interval(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    from producers.files.layouts import INTERVAL_PATTERN

    if text and not INTERVAL_PATTERN.fullmatch(text):
        raise click.BadParameter(f"expected a length such as 15m, 1h, 1d or 1mo, got {text!r}.")
    return text


def _validate_new_file(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path and (path.exists() or not os.access(path.absolute().parent, os.W_OK)):
        raise click.BadParameter(f"expected a new file in a writable directory, got {str(path)!r}.")
    return path


def _add_file_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        click.option(
            "--dry-run", "is_dry_run", is_flag=True, help="Validate and report, without publishing."
        ),
        click.option(
            "--set-aside",
            "rejected_rows_path",
            type=click.Path(path_type=Path),
            metavar="FILE",
            callback=_validate_new_file,
            help="Write the rejected rows and cells to this new CSV file.",
        ),
        click.option(
            "--decimal",
            "decimal_mark_name",
            type=click.Choice(["point", "comma"]),
            help="Decimal mark, for a file in which it is ambiguous.",
        ),
        click.option(
            "--date-order",
            type=click.Choice(["day-first", "month-first"]),
            help="Date order, for a file in which it is ambiguous.",
        ),
        click.option(
            "--encoding", default="utf-8", callback=_parse_encoding, help="Encoding of a text file."
        ),
        click.option(
            "--sheet",
            "sheet_names",
            multiple=True,
            metavar="NAME",
            help="Read only this sheet of a workbook.",
        ),
        yes_option,
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command("import")
@click.argument("paths", metavar="FILES...", nargs=-1, required=True, type=_INPUT_FILE)
@click.option(
    "--meter", "meter_id", type=EventFieldType("meter_id"), help="Meter id, if the files contain none."
)
@click.option(
    "--meter-from",
    type=click.Choice(["file", "folder"]),
    help="Take each file's meter id from its name without extension, or from its directory's name.",
)
@click.option(
    "--column", "column_options", multiple=True, metavar="FIELD=NAME", help="Map a column; see above."
)
@click.option("--layout", "layout_name", metavar="NAME", help="Use only this layout: a name, or a YAML file.")
@click.option(
    "--interval", callback=_validate_interval, help="Interval length of a usage row: 15m, 1h, 1d, 1mo."
)
@click.option(
    "--timezone",
    "time_zone",
    callback=_parse_time_zone,
    help="Time zone of timestamps without an offset.  [default: Dutch time]",
)
@_add_file_options
def import_files(
    paths: tuple[Path, ...],
    column_options: tuple[str, ...],
    layout_name: str | None,
    meter_from: str | None,
    **options: Any,
) -> None:
    """Load meter readings, or use per interval, from CSV, gzipped CSV, xlsx or P1 logs.

    The recognised layouts are Stroomlijn, DSMR-reader, Eneco, Energie Manager Online, ENGIE, Fluvius,
    Greenchoice, HomeWizard, Liander, P1 Monitor, SlimmeMeterPortal, Zonnedael, Zonneplan, and your own in
    $STROOMLIJN_HOME/layouts/. All files are validated before anything is published, and loading a file
    again changes nothing. An import that would lose energy, or that has a mistyped EAN, needs confirmation.

    \b
    For any other file, map its columns with --column. The fields:
      read_at                if the values are meter readings, or else
      starts_at, ends_at     either or both, if they are use per interval
      import_kwh, import_t1_kwh, import_t2_kwh; the same for export, and in _wh
      gas_m3, gas_dm3, gas_read_at, meter_id, serial, gas_serial
    Map a time field twice for separate date and time-of-day columns. A name
    with *, as in import_wh='Home *', matches one column per meter.

    \b
    Examples:
      stroomlijn meters import P1e-*.csv P1g-*.csv --meter 871687120000000011
      stroomlijn meters import exports/*.csv --meter-from file
      stroomlijn meters import gas.xlsx --meter home --column starts_at=Dag --column gas_m3=Verbruik
    """
    if meter_from and options["meter_id"]:
        raise click.UsageError("Specify --meter or --meter-from, not both.")
    if layout_name and column_options:
        raise click.UsageError("Specify --layout or --column, not both.")
    meter_id_by_path = {path: _derive_meter_id(path, meter_from) for path in paths} if meter_from else {}

    from producers.files import layouts

    if column_options:
        candidates = [layouts.parse_column_mapping(list(column_options))]
    else:
        user_directory = get_settings().instance_directory.path / "layouts"
        candidates = (
            [layouts.find_layout(layout_name, user_directory)]
            if layout_name
            else layouts.load_layouts(user_directory)
        )

    def read_file(importer: FileImporter, path: Path, on_progress: Callable[[int], None]) -> None:
        importer.read_meter_data(path, on_progress, meter_id_by_path.get(path))

    _start_import(paths, read_file, is_registry=False, layouts=candidates, **options)


def _derive_meter_id(path: Path, meter_from: str) -> str:
    name = path.absolute().parent.name if meter_from == "folder" else Path(path.name.removesuffix(".gz")).stem
    try:
        return EventFieldType("meter_id").convert(name, None, None)
    except click.BadParameter as error:
        raise StroomlijnError(
            f"{path}: the {meter_from} name is not a valid meter id: {error.message}"
        ) from None


@click.command()
@click.argument("path", metavar="FILE", type=_INPUT_FILE)
@_add_file_options
def register(path: Path, **options: Any) -> None:
    """Register each meter's municipality, from a CSV or xlsx file.

    FILE has the columns meter_id and municipality_code (GM0363), and optionally valid_from, dwelling_type,
    has_solar and capacity_kw (17.25 or 3x25A). Without valid_from, a meter's first registration covers
    all its history, and a later one applies from today.

    \b
    Example:
      stroomlijn meters register connections.csv
    """
    from producers.files.importer import FileImporter

    _start_import((path,), FileImporter.read_registry, is_registry=True, layouts=[], **options)


def _start_import(
    paths: tuple[Path, ...],
    read_file: FileReader,
    is_registry: bool,
    is_dry_run: bool,
    is_confirmed: bool,
    as_json: bool,
    rejected_rows_path: Path | None,
    decimal_mark_name: str | None,
    **options: Any,
) -> None:
    from producers.files.import_options import ImportOptions
    from stroomlijn.commands.import_runner import RunOptions, run_import

    decimal_mark = {"point": ".", "comma": ",", None: None}[decimal_mark_name]
    run_options = RunOptions(is_dry_run, is_confirmed, as_json, rejected_rows_path, is_registry)
    run_import(
        get_settings(), paths, read_file, ImportOptions(decimal_mark=decimal_mark, **options), run_options
    )

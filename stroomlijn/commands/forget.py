"""`stroomlijn meters forget`."""

import shlex
import sys
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime

import click

from stroomlijn.commands.options import StoredMeterIdType, get_settings, json_option
from stroomlijn.commands.output import print_json, print_rows
from stroomlijn.commands.progress import show_spinner
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.metering.meter_ids import is_normal_id, to_canonical_id

_HISTORY_STORES = ("raw.meter_readings", "raw.meter_usage", "archive")
_UNESCAPED_BYTES = frozenset(range(32, 127)) - set(b"'\\")


@click.command()
@click.argument("meter_ids", metavar="METER...", nargs=-1, type=StoredMeterIdType())
@click.option(
    "--meter", "option_meter_ids", multiple=True, type=StoredMeterIdType(), help="The same as METER."
)
@click.option(
    "--before",
    metavar="WHEN",
    help="The cutoff: the next occupant's first day, or a timestamp.  [default: now]",
)
@click.option("--yes", "-y", "skip_confirmation", is_flag=True, help="Skip the confirmation prompt.")
@json_option
def forget(
    meter_ids: tuple[str, ...],
    option_meter_ids: tuple[str, ...],
    before: str | None,
    skip_confirmation: bool,
    as_json: bool,
) -> None:
    """Permanently erase a meter's history: readings, totals, marts, snapshots, dead letters and archive.

    A replay does not restore it, and later readings are still processed. The command ends with a batch.
    If it is interrupted, run it again. Kafka and backups retain their copies until those expire.

    \b
    Example:
      stroomlijn meters forget 871687120000000011 --before 2026-11-01
    """
    from producers.time_range import parse_time_bound

    if not (meter_ids := meter_ids + option_meter_ids):
        raise click.UsageError("Specify at least one METER to forget.")
    cutoff = None if before is None else parse_time_bound(before)
    if cutoff and cutoff > datetime.now(UTC):
        raise StroomlijnError(
            f"--before {before} is in the future. Specify a past date or timestamp, or omit --before."
        )
    if not skip_confirmation and sys.stdin.isatty():
        labels = ", ".join(map(_format_meter_id, meter_ids))
        prompt = f"Erase all data of {labels} before {before or 'now'}? This is irreversible."
        click.confirm(prompt, abort=True, err=True)

    from stroomlijn import erasure_workflow
    from warehouse.batch.runner import run_batch
    from warehouse.stored_meter_ids import fetch_equivalent_ids

    settings = get_settings()
    with show_spinner("Erasing"):
        previously_erased_ids = erasure_workflow.fetch_erased_meter_ids(settings)
        remaining_ids = fetch_equivalent_ids(settings, meter_ids) - previously_erased_ids - set(meter_ids)
        row_counts_by_meter = erasure_workflow.erase_meters(settings, meter_ids, cutoff)
    if as_json:
        print_json(row_counts_by_meter)
    elif rows := [
        (_format_meter_id(meter_id), *entry)
        for meter_id, row_counts in row_counts_by_meter.items()
        for entry in row_counts.items()
    ]:
        print_rows(("meter", "erased from", "rows"), rows, "table")
    has_missed_history = _report_remaining_data(row_counts_by_meter, remaining_ids)
    try:
        with show_spinner("Building") as on_progress:
            run_batch(settings, only_stage="meters", on_progress=on_progress).raise_for_errors()
    except StroomlijnError as error:
        raise StroomlijnError(
            "The history is erased, but the marts derived from it are not rebuilt until `stroomlijn batch` "
            f"succeeds. {error}"
        ) from None
    if has_missed_history:
        raise StroomlijnError(
            "No readings or usage were erased for an id that is stored in another spelling."
        )


def _report_remaining_data(row_counts_by_meter: Mapping[str, Counter[str]], remaining_ids: set[str]) -> bool:
    """Warn of meters without data, and of their other spellings in `remaining_ids`, which were not erased.

    Return whether a meter with such a spelling had no history of its own.
    """
    has_missed_history = False
    for meter_id, row_counts in row_counts_by_meter.items():
        label = _format_meter_id(meter_id)
        if not row_counts:
            click.echo(
                f"Meter {label} had no stored data before the cutoff, and none will be accepted. "
                "Check the meter id.",
                err=True,
            )
        for other_id in sorted(remaining_ids):
            if to_canonical_id(other_id) == to_canonical_id(meter_id):
                click.echo(
                    f"Meter {label} is also stored in another spelling, which was not erased. To erase that: "
                    f"stroomlijn meters forget {_format_meter_id(other_id)}",
                    err=True,
                )
                has_missed_history |= is_normal_id(meter_id) and not any(
                    row_counts[store] for store in _HISTORY_STORES
                )
    return has_missed_history


def _format_meter_id(meter_id: str) -> str:
    """Return `meter_id` as a Bash word, in which the characters that normalisation changes are visible."""
    if is_normal_id(meter_id):
        return shlex.quote(meter_id)
    characters = (chr(byte) if byte in _UNESCAPED_BYTES else f"\\x{byte:02x}" for byte in meter_id.encode())
    return f"$'{''.join(characters)}'"

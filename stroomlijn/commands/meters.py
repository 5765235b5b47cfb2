"""`stroomlijn meters`, with `p1` and `edit`."""

import click

from stroomlijn.commands.confirmation import require_confirmation, yes_option
from stroomlijn.commands.fleet_confirmation import confirm_adding_real_meters
from stroomlijn.commands.forget import forget
from stroomlijn.commands.imports import import_files, register
from stroomlijn.commands.options import EventFieldType, StoredMeterIdType, get_settings
from stroomlijn.commands.signals import handle_stop_signals
from stroomlijn.commands.simulate import simulate
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.metering.ean import describe_ean_error
from stroomlijn.metering.meter_ids import to_canonical_id
from stroomlijn.metering.simulated_meters import SIMULATED_METER_ID_PREFIX


@click.group(commands=[import_files, register, simulate, forget])
def meters() -> None:
    """Load meter data from files, a P1 port or the simulator.

    \b
    Example:
      stroomlijn meters import P1e-2025.csv --meter 871687120000000011
    """


@meters.command()
@click.argument("source")
@click.option(
    "--meter",
    "meter_id",
    type=EventFieldType("meter_id"),
    help="Meter id of the connection. For standard input, the default is the serial.",
)
@click.option(
    "--baud",
    "baud_rate",
    type=click.Choice([115_200, 9600]),
    help="Baud rate of a serial port.  [default: try both]",
)
@yes_option
def p1(source: str, meter_id: str | None, baud_rate: int | None, is_confirmed: bool) -> None:
    """Publish a meter's telegrams as they arrive: DSMR 2.2 to 5, and eMUCS.

    SOURCE is a serial port, a bridge as tcp://HOST:PORT, or - for standard input. A port or bridge that
    disconnects is reopened, and readings are buffered while Kafka is unavailable. Ctrl-C stops.

    \b
    Example:
      stroomlijn meters p1 /dev/ttyUSB0 --meter 871687120000000011
    """
    from producers.p1.forwarder import forward_telegrams
    from producers.p1.transport import P1Transport
    from stroomlijn.input_checks import fetch_erasure_filter

    def log_message(message: str) -> None:
        click.echo(message, err=True)

    settings, transport = get_settings(), P1Transport(source, baud_rate, log_message)
    if not transport.is_finite and not meter_id:
        raise click.UsageError(
            "A live port needs --meter, the connection's id: one named after the serial would end at a meter "
            "exchange."
        )
    _confirm_meter(meter_id, is_confirmed)
    erasure_filter = fetch_erasure_filter(settings) if transport.is_finite else None
    erasure_cutoffs = dict(erasure_filter.erased_meters.iter_rows()) if erasure_filter else {}
    log_message(f"Publishing to Kafka at {settings.kafka_servers}.")
    with handle_stop_signals() as stop_event:
        click.echo(forward_telegrams(settings, transport, meter_id, stop_event, log_message, erasure_cutoffs))


@meters.command()
@click.option(
    "--meter", "meter_id", required=True, type=StoredMeterIdType(), help="Meter id of the connection."
)
@click.option(
    "--from", "--date", "start", required=True, metavar="WHEN", help="Start: a Dutch date or a timestamp."
)
@click.option(
    "--to", "end", metavar="WHEN", help="End: an inclusive date or a timestamp.  [default: the --from date]"
)
@click.option("--import-kwh", metavar="KWH", help="Electricity imported, on register 1.")
@click.option("--import-t2-kwh", metavar="KWH", help="Additional import, on register 2.")
@click.option("--export-kwh", metavar="KWH", help="Electricity exported, on register 1.")
@click.option("--export-t2-kwh", metavar="KWH", help="Additional export, on register 2.")
@click.option("--gas-m3", metavar="M3", help="Gas used.")
@click.option(
    "--by", "edited_by", required=True, type=EventFieldType("edited_by"), help="Author of the edit."
)
@click.option("--reason", required=True, type=EventFieldType("reason"), help="Reason for the edit.")
@yes_option
def edit(
    meter_id: str,
    start: str,
    end: str | None,
    edited_by: str,
    reason: str,
    is_confirmed: bool,
    **amount_options: str | None,
) -> None:
    """Replace a meter's usage in a time range, and record the author and the reason.

    The amount is prorated evenly, has quality `edited` after the next batch, and survives a reload of the
    source. Omitted import, export or gas is unchanged. A later edit of the same range supersedes it.

    \b
    Example:
      stroomlijn meters edit --meter home --date 2025-03-14 --import-kwh 8 --by Anna --reason "Logger was off"
    """
    from producers.files.quantities import QUANTITIES
    from producers.manual_edits import build_edit_event, parse_amount
    from producers.time_range import parse_time_bound
    from stroomlijn.edit_workflow import submit_edit
    from stroomlijn.input_checks import fetch_erasure_filter

    amounts_by_register = {
        QUANTITIES[name].register: parse_amount(amount_text)
        for name, amount_text in amount_options.items()
        if amount_text is not None
    }
    if not amounts_by_register:
        raise click.UsageError("Specify an amount: --import-kwh, --export-kwh or --gas-m3.")
    starts_at, ends_at = parse_time_bound(start), parse_time_bound(end or start, is_end=True)
    event = build_edit_event(meter_id, starts_at, ends_at, amounts_by_register, edited_by, reason)
    erasure_filter = fetch_erasure_filter(get_settings())
    canonical_event = event.with_columns(event["meter_id"].replace(meter_id, to_canonical_id(meter_id)))
    if erasure_filter and erasure_filter.filter_events(canonical_event, "starts_at").is_empty():
        raise StroomlijnError(
            f"`meters forget` has erased meter {meter_id!r} at {start}. Specify a later --from."
        )
    _confirm_meter(meter_id, is_confirmed)
    submit_edit(get_settings(), event)
    time_range = f"from {starts_at:%Y-%m-%dT%H:%MZ} to {ends_at:%Y-%m-%dT%H:%MZ}"
    click.echo(f"Recorded an edit of {to_canonical_id(meter_id)} {time_range}. The next batch applies it.")


def _confirm_meter(meter_id: str | None, is_confirmed: bool) -> None:
    """Require confirmation if `meter_id` is a mistyped EAN, or the first real meter among simulated ones."""
    if meter_id and describe_ean_error(meter_id):
        from stroomlijn.input_checks import describe_mistyped_eans

        for warning in describe_mistyped_eans(get_settings(), [meter_id]):
            require_confirmation(warning, is_confirmed)
    if not (meter_id or "").startswith(SIMULATED_METER_ID_PREFIX):
        confirm_adding_real_meters(get_settings(), is_confirmed)

"""Commands that report the platform's health and progress."""

import math
import shutil
import time
from contextlib import suppress
from typing import Any

import click

from stroomlijn.commands.options import format_option, get_settings, json_option
from stroomlijn.commands.output import print_json, print_rows
from stroomlijn.commands.progress import show_spinner
from stroomlijn.commands.topic_problems import print_topic_warnings, require_safe_topics
from stroomlijn.core.errors import StroomlijnError

_MIN_FREE_GB = 2
# `wait` looks for open transactions once the lag has not changed for this long.
_STALL_SECONDS = 5


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show health, lag, freshness and dead letters.

    \b
    Example:
      stroomlijn status --json
    """
    from stroomlijn.stack.status import get_status

    platform_status = get_status(get_settings())
    if as_json:
        print_json(platform_status)
        return
    findings = [
        finding
        for name in ("topic_problems", "open_transactions")
        for finding in platform_status.pop(name) or ()
    ]
    rows = [
        (name, state["state"], " ".join(map(str, state["pids"])), state["problem"] or state["address"])
        for name, state in platform_status.pop("services").items()
    ]
    print_rows(("service", "state", "pids", "where, or what is wrong"), rows, "table")
    click.echo()
    print_rows(
        ("figure", "value"),
        [(name, "unknown" if value is None else value) for name, value in _flatten_metrics(platform_status)],
        "table",
    )
    for finding in findings:
        click.echo(f"\n{finding['message']}")


def _flatten_metrics(metrics: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return `metrics` as (name, value) pairs, with one pair for each key of a nested dictionary."""
    return [
        (f"{name} {key}".strip(), nested_value)
        for name, value in metrics.items()
        for key, nested_value in (value.items() if isinstance(value, dict) else [("", value)])
    ]


@click.command()
@format_option
def doctor(output_format: str) -> None:
    """Check that this machine can run the platform, and print a hint for each problem.

    \b
    Example:
      stroomlijn doctor
    """
    from stroomlijn.stack import lifecycle
    from stroomlijn.stack.supervisor import Supervisor, require_free_port

    settings = get_settings()
    process_ids = Supervisor(settings.instance_directory).get_process_ids()
    check_rows = []
    for name, service in lifecycle.get_services(settings).items():
        try:
            versions = service.check_requirements() if service.is_local else {}
            if not service.is_local or any(map(process_ids.get, service.list_process_names())):
                service.check_health()
            elif settings.instance_directory.state_path.exists():
                for port in (
                    port
                    for process_name in service.list_process_names()
                    for port in service.get_ports(process_name)
                ):
                    require_free_port(settings.instance_directory, port, name)
            check_rows.append(
                (name, "ok", ", ".join(f"{tool} {version}" for tool, version in versions.items()))
            )
        except StroomlijnError as error:
            check_rows.append((name, "problem", str(error)))
    existing_directory = next(
        directory for directory in (settings.home, *settings.home.parents) if directory.exists()
    )
    free_gb = shutil.disk_usage(existing_directory).free / 1e9
    check_rows.append(
        (
            "disk",
            "ok" if free_gb >= _MIN_FREE_GB else "problem",
            f"{free_gb:.1f} GB free in {existing_directory}",
        )
    )
    print_rows(("check", "result", "detail"), check_rows, output_format)
    if any(result == "problem" for _, result, _ in check_rows):
        raise click.exceptions.Exit(1)


@click.command()
@click.option(
    "--timeout",
    "timeout_seconds",
    type=click.FloatRange(0),
    default=600,
    metavar="S",
    help="Timeout in seconds.",
)
def wait(timeout_seconds: float) -> None:
    """Wait until every published message is committed to PostgreSQL.

    \b
    Example:
      stroomlijn meters import readings.csv && stroomlijn wait && stroomlijn batch
    """
    from stroomlijn.events.kafka_admin import KafkaAdmin, KafkaUnavailableError
    from stroomlijn.events.open_transactions import find_open_transactions
    from warehouse.db.connection import open_transaction
    from warehouse.monitoring.consumer_lag import wait_until_ingested
    from warehouse.monitoring.health_checks import check_message_loss

    settings = get_settings()
    kafka_admin = KafkaAdmin(settings)
    topic_problems = [problem for problem in kafka_admin.find_topic_problems() if problem.severity != "info"]
    print_topic_warnings(topic_problems)
    last_count, stalled_at = 0, math.inf

    def report_progress(remaining_count: int) -> None:
        nonlocal last_count, stalled_at
        show_progress(f"{remaining_count:,} messages remaining")
        if remaining_count != last_count:
            last_count, stalled_at = remaining_count, time.monotonic() + _STALL_SECONDS
        elif time.monotonic() > stalled_at:
            stalled_at = math.inf
            with suppress(KafkaUnavailableError):
                for transaction in find_open_transactions(settings, kafka_admin):
                    click.echo(transaction.message, err=True)

    with show_spinner("Waiting") as show_progress:
        wait_until_ingested(settings, timeout_seconds, report_progress)
    with open_transaction(settings, "operator") as cursor:
        if loss_alert := check_message_loss(cursor)["losses"]:
            click.echo(f"Warning: {loss_alert.title}. {loss_alert.message}", err=True)
    require_safe_topics(topic_problems)

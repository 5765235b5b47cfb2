"""Commands that start, stop and inspect the local stack."""

import os
import shlex
from typing import Any

import click

from stroomlijn.commands.options import get_settings
from stroomlijn.commands.progress import show_spinner
from stroomlijn.commands.topic_problems import print_topic_warnings, require_safe_topics
from stroomlijn.core.errors import StroomlijnError

SERVICE_NAMES = ("kafka", "postgres", "stream", "airflow", "dashboard", "watchdog", "fleet")


def _parse_service_names(_context: click.Context, _option: Any, text: str | None) -> list[str]:
    names = [name.strip().lower() for name in (text or "").split(",") if name.strip()]
    if unknown_names := [name for name in names if name not in SERVICE_NAMES]:
        raise click.BadParameter(f"{unknown_names[0]!r} is not one of {', '.join(SERVICE_NAMES)}.")
    return names


_only_option = click.option(
    "--only",
    "service_names",
    metavar="NAMES",
    callback=_parse_service_names,
    help=f"A subset of {','.join(SERVICE_NAMES)}.",
)


@click.command()
@_only_option
@click.option(
    "--workers",
    "worker_count",
    type=click.IntRange(1, 64),
    help="Number of stream workers; saved for later starts.",
)
def up(service_names: list[str], worker_count: int | None) -> None:
    """Start the platform, and return once it is healthy.

    \b
    Example:
      stroomlijn up --only kafka,postgres,stream --workers 2
    """
    from stroomlijn.events.kafka_admin import KafkaAdmin
    from stroomlijn.stack import lifecycle
    from stroomlijn.stack.stream import Stream

    settings = get_settings()
    if worker_count:
        settings.instance_directory.ensure_initialized()
        Stream(settings).set_worker_count(worker_count)
    with show_spinner("Starting"):
        lifecycle.start_services(
            settings,
            service_names,
            lambda service: click.echo(f"{service.name:<10} up  {service.address or ''}"),
        )
    is_stream_selected = Stream(settings).is_selected(service_names)
    if is_stream_selected or "kafka" in service_names:
        topic_problems = KafkaAdmin(settings, timeout_seconds=30).find_topic_problems()
        print_topic_warnings(topic_problems)
        # Workers start regardless, because compaction deletes from their backlog. For the same reason a
        # command that must succeed before they start, as in Compose, does not fail.
        if is_stream_selected:
            require_safe_topics(topic_problems)


@click.command()
@_only_option
def down(service_names: list[str]) -> None:
    """Stop the platform and retain its data.

    \b
    Example:
      stroomlijn down
    """
    from stroomlijn.stack import lifecycle

    lifecycle.stop_services(get_settings(), service_names)
    click.echo("Stopped.")


@click.command()
@click.argument("name", required=False, default="")
@click.option(
    "--lines", "-n", "line_count", type=click.IntRange(0), default=40, help="Number of lines per log."
)
@click.option("--follow", "-f", "should_follow", is_flag=True, help="Print new lines as they are appended.")
def logs(name: str, line_count: int, should_follow: bool) -> None:
    """Show the last lines of all logs, or of the logs of service NAME.

    \b
    Example:
      stroomlijn logs stream --follow
    """
    log_directory = get_settings().home / "logs"
    log_paths = sorted(str(path) for path in log_directory.glob("*.log") if path.name.startswith(name))
    if not log_paths:
        raise StroomlijnError(
            f"No {name or 'service'} log exists in {log_directory}: start the services with `stroomlijn up`."
        )
    os.execvp("tail", ["tail", "-n", str(line_count), *(["-F"] if should_follow else []), *log_paths])


@click.command()
def env() -> None:
    """Print the variables that point kcat, psql, dbt and airflow at this instance.

    \b
    Example:
      set -a; eval "$(stroomlijn env)"; set +a
    """
    from stroomlijn.stack.environment import build_environment

    for key, value in build_environment(get_settings()).items():
        click.echo(f"{key}={shlex.quote(value)}")


@click.command()
@click.argument("process")
def serve(process: str) -> None:
    """Run one process in the foreground, as the supervisor and containers do.

    \b
    Example:
      stroomlijn serve stream-0
    """
    from stroomlijn.stack import lifecycle
    from stroomlijn.stack.supervisor import Supervisor

    settings = get_settings()
    service = lifecycle.get_services(settings).get(lifecycle.get_service_name(process))
    if service is None:
        raise click.BadParameter(f"{process!r} is not a process of any service: {', '.join(SERVICE_NAMES)}.")
    settings.instance_directory.ensure_initialized()
    settings.instance_directory.ensure_directory("run")
    Supervisor(settings.instance_directory).record_process(process, os.getpid())
    service.run_process(process)

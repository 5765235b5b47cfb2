"""`stroomlijn maintain`."""

from collections.abc import Callable

import click

from stroomlijn.commands.options import get_settings, json_option
from stroomlijn.commands.output import print_json, print_rows
from stroomlijn.commands.progress import show_spinner
from stroomlijn.core.errors import StroomlijnError

_STEP_NAMES = ("partitions", "archive", "retention")


@click.command()
@click.option("--only", "only_step", type=click.Choice(_STEP_NAMES), help="Run only this step.")
@click.option(
    "--keep-days",
    "retention_days",
    type=click.IntRange(0, 100_000),
    metavar="DAYS",
    help="Archive raw readings older than this. Overrides STROOMLIJN_RAW_RETENTION_DAYS.",
)
@json_option
def maintain(only_step: str | None, retention_days: int | None, as_json: bool) -> None:
    """Create future partitions, archive old raw readings as Parquet, and delete expired rows and logs.

    Airflow runs this daily. A step that fails does not stop the others.

    \b
    Example:
      stroomlijn maintain --only archive --keep-days 7
    """
    from stroomlijn.stack import airflow_config
    from warehouse.db.locks import acquire_batch_lock
    from warehouse.maintenance import retention
    from warehouse.monitoring.job_runs import describe_error, record_job_run

    settings = get_settings()
    if retention_days is not None:
        settings = settings.model_copy(update={"raw_retention_days": retention_days})

    def archive_readings() -> dict[str, int]:
        from warehouse.archive import writer

        with show_spinner("Archiving") as on_progress:
            return writer.archive_raw_rows(settings, on_progress)

    steps: dict[str, Callable[[], dict[str, int]]] = {
        "partitions": lambda: retention.create_future_partitions(settings),
        "archive": archive_readings,
        "retention": lambda: retention.delete_expired_rows(settings) | airflow_config.trim_history(settings),
    }
    counts, error_messages = {}, []
    with acquire_batch_lock(settings):
        for name in [only_step] if only_step else _STEP_NAMES:
            try:
                with record_job_run(settings, name) as job_run:
                    job_run.counts = counts[name] = steps[name]()
            # Any type: besides OSError, Polars and PyArrow raise their own for a full disk or a damaged file.
            except Exception as error:
                error_messages.append(f"The {name} step failed. {describe_error(error).strip()}")
    if as_json:
        print_json(counts)
    else:
        rows = [
            (step, name, count) for step, step_counts in counts.items() for name, count in step_counts.items()
        ]
        print_rows(("step", "what", "count"), rows, "table")
    if error_messages:
        raise StroomlijnError("\n".join(error_messages))

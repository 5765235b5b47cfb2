"""The `loadtest` command."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

import click

from stroomlijn.commands.options import get_settings, json_option
from stroomlijn.commands.output import print_json, print_rows
from stroomlijn.commands.progress import show_progress_bars
from stroomlijn.core.errors import StroomlijnError

if TYPE_CHECKING:
    from stroomlijn.loadtest.runner import LoadTestResult

# The expansion of `--faults mixed`: the percentage of readings per fault type.
_MIXED_FAULT_PERCENTAGES = {"duplicate": 1, "late": 1, "garbage": 0.1, "zero": 0.1, "spike": 0.1}
_CHART_SUFFIXES = (".svg", ".png", ".pdf")


class _NumberRange(click.FloatRange):
    """A float range that also rejects NaN."""

    @override
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        # Every comparison with NaN is false, so it passes the range check.
        if (number := super().convert(value, param, ctx)) != number:
            self.fail(f"{value!r} is not a number.", param, ctx)
        return number


_RATE_TYPE = _NumberRange(1, 20_000_000)
_SECONDS_TYPE = _NumberRange(1, 86_400)


def _parse_fault_fractions(
    context: click.Context, option: click.Parameter, text: str | None
) -> dict[str, float]:
    """Parse `text`, the value of --faults, into the fraction of readings per fault type."""
    percentages = dict(_MIXED_FAULT_PERCENTAGES) if text == "mixed" else {}
    for pair in text.split(",") if text and not percentages else ():
        fault_type, _, percent = (word.strip() for word in pair.partition("="))
        if fault_type not in _MIXED_FAULT_PERCENTAGES or not percent:
            raise click.BadParameter(
                f"expected KIND=PERCENT with a KIND from {', '.join(_MIXED_FAULT_PERCENTAGES)}, got {pair!r}."
            )
        percentages[fault_type] = _NumberRange(0, 100).convert(percent.removesuffix("%"), option, context)
    if (total_percent := sum(percentages.values())) > 99:
        raise click.BadParameter(f"the percentages add up to {total_percent:g}, expected at most 99.")
    return {fault_type: percent / 100 for fault_type, percent in percentages.items()}


def _validate_output_path(_context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Return `path`, or raise BadParameter if writing it would fail after the load test has run."""
    if path and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"{path.parent} is not a writable directory.")
    if path and option.name == "chart_path" and path.suffix.lower() not in _CHART_SUFFIXES:
        raise click.BadParameter(f"{path.name} must end in one of {', '.join(_CHART_SUFFIXES)}.")
    return path


_OUTPUT_FILE_TYPE = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.option(
    "--meters", "meter_count", type=click.IntRange(1, 10_000_000), default=10_000, help="Number of meters."
)
@click.option(
    "--rate",
    type=_RATE_TYPE,
    default=10_000,
    help="Readings per second; the initial rate of a ramp or search.",
)
@click.option("--ramp-to", type=_RATE_TYPE, help="Ramp linearly from --rate to this rate.")
@click.option(
    "--duration",
    "duration_seconds",
    type=_SECONDS_TYPE,
    show_default="30, or 10 per rate of a search",
    help="In seconds.",
)
@click.option(
    "--per-message",
    "readings_per_message",
    type=click.IntRange(1, 4000),
    default=1,
    help="Readings in each message.",
)
@click.option(
    "--burst",
    "burst_factor",
    type=_NumberRange(1, 1000),
    default=1,
    help="Multiply the rate by this during bursts.",
)
@click.option("--burst-every", type=_SECONDS_TYPE, default=10, help="Seconds from one burst to the next.")
@click.option("--burst-seconds", type=_NumberRange(0.1, 86_400), default=1, help="Duration of a burst.")
@click.option(
    "--faults",
    "fault_fractions",
    metavar="KIND=PERCENT,...",
    is_flag=False,
    flag_value="mixed",
    callback=_parse_fault_fractions,
    help=f"Inject faults of the kinds {', '.join(_MIXED_FAULT_PERCENTAGES)}. Without a value, all kinds.",
)
@click.option(
    "--max-p99",
    "max_p99_seconds",
    type=_NumberRange(0.001, 3600),
    default=1,
    help="The latency bound, in seconds.",
)
@click.option(
    "--search", "should_search", is_flag=True, help="Find the highest rate within the latency bound."
)
@click.option(
    "--workers", "worker_count", type=click.IntRange(1, 64), default=1, help="Number of stream workers."
)
@click.option(
    "--scratch",
    "should_use_local_servers",
    is_flag=True,
    help="Run temporary local servers even if a cluster is configured.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Random seed for the meters and the faults.")
@click.option(
    "--output",
    "output_path",
    type=_OUTPUT_FILE_TYPE,
    callback=_validate_output_path,
    help="Also write the JSON to this file.",
)
@click.option(
    "--chart",
    "chart_path",
    type=_OUTPUT_FILE_TYPE,
    callback=_validate_output_path,
    help="Plot the run to this .svg, .png or .pdf file.",
)
@json_option
def loadtest(
    meter_count: int,
    rate: float,
    ramp_to: float | None,
    duration_seconds: float | None,
    readings_per_message: int,
    burst_factor: float,
    burst_every: float,
    burst_seconds: float,
    fault_fractions: dict[str, float],
    max_p99_seconds: float,
    should_search: bool,
    worker_count: int,
    should_use_local_servers: bool,
    seed: int,
    output_path: Path | None,
    chart_path: Path | None,
    as_json: bool,
) -> None:
    """Measure rate, lag, memory and latency under load, and check the totals.

    It runs on temporary local servers, or in temporary topics and a temporary database on the configured
    clusters, and removes them afterwards. Exits with 0 if the latency bound is met and the totals match,
    else with 1.

    \b
    Examples:
      stroomlijn loadtest --meters 100000 --rate 50000 --duration 60 --chart run.svg
      stroomlijn loadtest --search --per-message 1000 --rate 100000 --max-p99 0.5
    """
    duration_seconds = duration_seconds or (10 if should_search else 30)
    if should_search and ramp_to:
        raise click.UsageError("--search uses constant rates: omit --ramp-to.")
    if burst_factor > 1 and not burst_seconds < burst_every <= duration_seconds:
        raise click.UsageError(
            f"--burst requires --burst-seconds ({burst_seconds:g}) < --burst-every ({burst_every:g}) "
            f"<= --duration ({duration_seconds:g})."
        )

    from stroomlijn.loadtest import report
    from stroomlijn.loadtest.runner import LoadTestPlan, run_loadtest
    from stroomlijn.loadtest.schedule import RateSchedule
    from stroomlijn.loadtest.trial import Sample

    schedule = RateSchedule(rate, duration_seconds, ramp_to, burst_factor, burst_every, burst_seconds)
    plan = LoadTestPlan(
        meter_count,
        schedule,
        readings_per_message,
        fault_fractions,
        worker_count,
        max_p99_seconds,
        should_search,
        seed,
    )
    with _interrupt_on_termination(), show_progress_bars() as progress:
        task_id = progress.add_task("", total=None)

        def log_message(text: str) -> None:
            progress.console.print(text, markup=False, highlight=False, soft_wrap=True)

        def show_sample(schedule: RateSchedule, sample: Sample) -> None:
            line = report.format_progress_line(sample)
            progress.update(task_id, description=line, completed=sample.second, total=schedule.seconds)
            if progress.disable:
                log_message(line)

        result = run_loadtest(get_settings(), plan, should_use_local_servers, log_message, show_sample)

    if as_json:
        print_json(report.to_json(result))
    else:
        _print_result(result)
    try:
        if output_path:
            output_path.write_text(json.dumps(report.to_json(result), indent=2) + "\n")
        if chart_path:
            report.save_chart(result, chart_path)
    except OSError as error:
        raise StroomlijnError(f"Could not write the --output or --chart file: {error}.") from None
    sys.exit(0 if result.has_passed else 1)


@contextmanager
def _interrupt_on_termination() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM and SIGHUP, so that the sandbox's servers and data are removed."""
    previous_handlers = {
        signal_number: signal.signal(signal_number, signal.default_int_handler)
        for signal_number in (signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


def _print_result(result: LoadTestResult) -> None:
    from stroomlijn.loadtest import report

    if result.plan.search:
        rows = [
            (
                trial.offered_rate,
                trial.sustained_rate,
                trial.latency_seconds.p99,
                trial.generator_kept_up,
                result.plan.is_satisfied_by(trial),
            )
            for trial in result.trials
        ]
        print_rows(("offered/s", "sustained/s", "p99 (s)", "generator kept up", "held"), rows, "table")
        click.echo()
    click.echo(report.format_trial_metrics(result.best_trial) + "\n")
    checks = [(check.name, check.expected, check.found, check.passed) for check in result.checks]
    print_rows(("check", "expected", "found", "passed"), checks, "table")
    click.echo("\n" + report.format_conclusion(result))

"""Compare Stroomlijn with other stream engines on the same Kafka, PostgreSQL and input."""

import json
import math
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click

from benchmarks.comparison import measurements, summary
from benchmarks.comparison.baselines import BASELINES
from benchmarks.comparison.engines import Engine, PeerEngine, StroomlijnEngine
from benchmarks.comparison.environments import PEERS, Tuning, ensure_peer_interpreter
from benchmarks.comparison.infrastructure import Workload, create_workload, start_shared_servers
from benchmarks.comparison.verification import OutputVerifier
from stroomlijn.core.errors import StroomlijnError

BENCHMARK_NAMES = ("stroomlijn", *PEERS, *BASELINES)
RunResult = dict[str, Any]


def _parse_integers(_context: click.Context, _option: Any, text: str) -> list[int]:
    return [click.IntRange(1)(word) for word in text.split(",")]


def _parse_engine_specs(_context: click.Context, _option: Any, text: str) -> list[str]:
    engine_specs = text.split(",")
    if unknown_specs := [
        engine_spec for engine_spec in engine_specs if engine_spec.partition(":")[0] not in BENCHMARK_NAMES
    ]:
        raise click.BadParameter(f"{unknown_specs[0]!r} is not one of {', '.join(BENCHMARK_NAMES)}.")
    return engine_specs


def create_engine(engine_spec: str, workload: Workload) -> Engine:
    engine_name, *tuning = engine_spec.split(":")
    if engine_name == "stroomlijn":
        return StroomlijnEngine(workload, *map(int, tuning))
    default_tuning = (
        PEERS[engine_name].single_reading_tuning
        if workload.readings_per_message == 1
        else PEERS[engine_name].multi_reading_tuning
    )
    return PeerEngine(workload, engine_name, Tuning(*map(int, tuning)) if tuning else default_tuning)


def run_measurement(
    engine_spec: str, workload: Workload, run_benchmark: Callable[[], RunResult]
) -> RunResult:
    """Call `run_benchmark` and log its result. A StroomlijnError is recorded as a failed result."""
    started_at = time.monotonic()
    try:
        measurement = run_benchmark()
    except StroomlijnError as error:
        measurement = {"error": str(error), "passed": False}
    result = {
        "name": engine_spec,
        "meters": len(workload.fleet),
        "per_message": workload.readings_per_message,
        **measurement,
    }
    click.echo(f"{time.monotonic() - started_at:4.0f} s  {json.dumps(result)}", err=True)
    return result


def measure_all_drains(
    workload: Workload,
    engine_specs: list[str],
    run_count: int,
    reading_count: int,
    max_duration_seconds: float,
    should_skip_slow_peers: bool,
) -> list[RunResult]:
    warm_up_reading_count = reading_count // 5
    verifier = OutputVerifier(workload, [workload.fill_topic(warm_up_reading_count + reading_count)])

    def measure_drain(engine_spec: str) -> RunResult:
        if engine_spec in BASELINES:
            return BASELINES[engine_spec](workload, warm_up_reading_count)
        return measurements.measure_drain_rate(
            create_engine(engine_spec, workload), verifier, warm_up_reading_count, max_duration_seconds
        )

    # Runs are interleaved, so that a temporary slowdown of the machine does not bias one engine.
    results = []
    for _ in range(run_count):
        results += [
            run_measurement(engine_spec, workload, partial(measure_drain, engine_spec))
            for engine_spec in engine_specs
        ]
        [workload_summary] = summary.aggregate_results(results)
        if should_skip_slow_peers and workload_summary.fastest_peer:
            slow_specs = {
                entry.name
                for entry in workload_summary.engine_summaries
                if entry.kind == "peer" and entry.median_rate < workload_summary.fastest_peer.median_rate / 2
            }
            engine_specs = [engine_spec for engine_spec in engine_specs if engine_spec not in slow_specs]
    return results


def measure_all_latencies(
    server_settings: dict[str, Any], drain_results: list[RunResult], duration_seconds: float
) -> list[RunResult]:
    """Measure the latency of Stroomlijn and the fastest peer, at half of that peer's median drain rate."""
    results = []
    for workload_summary in summary.aggregate_results(drain_results):
        if workload_summary.fastest_peer and workload_summary.stroomlijn_summary:
            rate = round(workload_summary.fastest_peer.median_rate / 2)
            for engine_spec in (workload_summary.stroomlijn_summary.name, workload_summary.fastest_peer.name):
                with create_workload(
                    server_settings, workload_summary.meter_count, workload_summary.readings_per_message
                ) as workload:
                    run_benchmark = partial(
                        measurements.measure_latency,
                        create_engine(engine_spec, workload),
                        rate,
                        duration_seconds,
                    )
                    results.append(run_measurement(engine_spec, workload, run_benchmark) | {"rate": rate})
    return results


@click.command(context_settings={"show_default": True})
@click.option(
    "--only",
    "engine_specs",
    default=",".join(BENCHMARK_NAMES),
    callback=_parse_engine_specs,
    help="The engines to run.",
)
@click.option(
    "--readings",
    "reading_count",
    type=click.IntRange(1000),
    default=5_000_000,
    help="Readings to time; 20% more are sent for warm-up.",
)
@click.option(
    "--meters",
    "meter_counts",
    default="100000",
    callback=_parse_integers,
    help="Comma-separated fleet sizes.",
)
@click.option(
    "--per-message",
    "message_sizes",
    default="1,1000",
    callback=_parse_integers,
    help="Comma-separated readings per message.",
)
@click.option(
    "--runs", "run_count", type=click.IntRange(1), default=3, help="Runs per engine; the median is reported."
)
@click.option(
    "--seconds", "max_duration_seconds", default=math.inf, help="Stop an engine this long after warm-up."
)
@click.option(
    "--quick",
    "should_skip_slow_peers",
    is_flag=True,
    help="Run a peer only once if it is under half the fastest peer.",
)
@click.option("--latency-seconds", default=10.0, help="How long to measure latency; 0 skips it.")
@click.option("--json", "json_path", type=click.Path(path_type=Path), help="Write every run to this file.")
@click.option(
    "--chart",
    "chart_path",
    type=click.Path(path_type=Path),
    help="Draw the medians in this .svg or .png file.",
)
def main(
    engine_specs: list[str],
    reading_count: int,
    meter_counts: list[int],
    message_sizes: list[int],
    run_count: int,
    max_duration_seconds: float,
    should_skip_slow_peers: bool,
    latency_seconds: float,
    json_path: Path | None,
    chart_path: Path | None,
) -> None:
    """Time Stroomlijn, its peers and the two baselines, and verify each engine's totals.

    To try other tuning, name a peer as NAME:BATCH:LINGER_MS:PARALLEL, or stroomlijn:WORKERS.
    Exits with 1 if an engine failed or its totals were wrong.
    """
    drain_results: list[RunResult] = []
    try:
        for engine_name in {engine_spec.partition(":")[0] for engine_spec in engine_specs} & set(PEERS):
            ensure_peer_interpreter(engine_name)
        with start_shared_servers() as server_settings:
            for meter_count, readings_per_message in product(meter_counts, message_sizes):
                with create_workload(server_settings, meter_count, readings_per_message) as workload:
                    drain_results += measure_all_drains(
                        workload,
                        engine_specs,
                        run_count,
                        reading_count,
                        max_duration_seconds,
                        should_skip_slow_peers,
                    )
            latency_results = (
                measure_all_latencies(server_settings, drain_results, latency_seconds)
                if latency_seconds
                else []
            )
    except StroomlijnError as error:
        raise click.ClickException(str(error)) from None
    click.echo(summary.format_report(drain_results, latency_results))
    if json_path:
        report = {
            "hardware": summary.describe_hardware(),
            "drains": drain_results,
            "latencies": latency_results,
        }
        json_path.write_text(json.dumps(report, indent=2) + "\n")
    if chart_path:
        summary.build_chart(drain_results).save(chart_path)
    if not all(result.get("passed", True) for result in drain_results + latency_results):
        raise SystemExit(1)


if __name__ == "__main__":
    main()

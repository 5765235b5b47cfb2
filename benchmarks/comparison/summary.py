"""Aggregate benchmark runs into medians and ratios, as Markdown tables and as a chart."""

import os
import platform
from dataclasses import dataclass
from statistics import median
from typing import Any

import altair as alt
import psutil

from benchmarks.comparison.environments import PEERS

RunResult = dict[str, Any]
_TITLES = {
    "stroomlijn": "Stroomlijn",
    **{name: peer.title for name, peer in PEERS.items()},
    "only-consuming": "Limit: only consuming",
    "only-copy": "Limit: only COPY",
}


@dataclass(frozen=True)
class EngineSummary:
    name: str
    runs: list[RunResult]

    @property
    def kind(self) -> str:
        engine_name = self.name.partition(":")[0]
        return "peer" if engine_name in PEERS else "stroomlijn" if engine_name == "stroomlijn" else "baseline"

    @property
    def rates(self) -> list[int]:
        return [run["rate"] for run in self.runs if "rate" in run]

    @property
    def median_rate(self) -> float:
        return median(self.rates or [0])


@dataclass(frozen=True)
class WorkloadSummary:
    meter_count: int
    readings_per_message: int
    # Sorted by median rate, descending.
    engine_summaries: list[EngineSummary]

    @property
    def title(self) -> str:
        return f"{self.readings_per_message:,} per message, {self.meter_count:,} meters"

    @property
    def stroomlijn_summary(self) -> EngineSummary | None:
        return next(
            (entry for entry in self.engine_summaries if entry.kind == "stroomlijn" and entry.median_rate),
            None,
        )

    @property
    def fastest_peer(self) -> EngineSummary | None:
        return next(
            (entry for entry in self.engine_summaries if entry.kind == "peer" and entry.median_rate), None
        )


def aggregate_results(drain_results: list[RunResult]) -> list[WorkloadSummary]:
    runs: dict[tuple[int, int], dict[str, list[RunResult]]] = {}
    for run in drain_results:
        runs.setdefault((run["meters"], run["per_message"]), {}).setdefault(run["name"], []).append(run)
    return [
        WorkloadSummary(
            *workload,
            sorted(
                (EngineSummary(*entry) for entry in by_name.items()), key=lambda entry: -entry.median_rate
            ),
        )
        for workload, by_name in runs.items()
    ]


def describe_hardware() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{os.cpu_count()} cores, {platform.machine()}, {memory:.0f} GiB, Python {platform.python_version()}"
    )


def format_report(drain_results: list[RunResult], latency_results: list[RunResult]) -> str:
    workloads = aggregate_results(drain_results)
    parts = [describe_hardware(), *map(_format_workload_table, workloads)]
    for workload in workloads:
        base = next(
            other for other in workloads if other.readings_per_message == workload.readings_per_message
        )
        if workload is not base and workload.stroomlijn_summary and base.stroomlijn_summary:
            rate_ratio = workload.stroomlijn_summary.median_rate / base.stroomlijn_summary.median_rate
            parts.append(
                f"At {workload.title}, Stroomlijn keeps {rate_ratio:.0%} "
                f"of its rate at {base.meter_count:,} meters."
            )
    if latency_results:
        rows = [
            [
                _format_title(run["name"]),
                f"{run['per_message']:,}",
                f"{run['rate']:,}",
                *(
                    f"{run[percentile] * 1000:,.0f} ms" if percentile in run else ""
                    for percentile in ("p50", "p95", "p99")
                ),
                _format_verification([run]),
            ]
            for run in latency_results
        ]
        parts.append(
            _format_table(["Latency", "Per message", "Readings/s", "p50", "p95", "p99", "Totals"], rows)
        )
    return "\n\n".join(parts)


def build_chart(drain_results: list[RunResult]) -> alt.HConcatChart:
    colours = alt.Scale(domain=["stroomlijn", "peer", "baseline"], range=["#d9480f", "#4c78a8", "#c5c9cf"])
    panels = []
    for workload in aggregate_results(drain_results):
        values = [
            {"name": _format_title(entry.name), "rate": entry.median_rate, "kind": entry.kind}
            for entry in workload.engine_summaries
            if entry.median_rate
        ]
        base = alt.Chart(alt.Data(values=values), title=workload.title, width=260).encode(
            alt.X("rate:Q", title="Readings per second").axis(format="~s", tickCount=4),
            alt.Y("name:N", sort=None, title=None),
        )
        bars = base.mark_bar().encode(alt.Color("kind:N", scale=colours, legend=None))
        panels.append(bars + base.mark_text(align="left", dx=3).encode(alt.Text("rate:Q", format=".3~s")))
    return alt.hconcat(*panels).configure_view(stroke=None)


def _format_workload_table(workload: WorkloadSummary) -> str:
    rows = [
        [
            _format_title(entry.name),
            f"{entry.median_rate:,.0f}",
            f"{min(entry.rates, default=0):,} to {max(entry.rates, default=0):,}",
            f"{workload.stroomlijn_summary.median_rate / entry.median_rate:.1f}x"
            if workload.stroomlijn_summary and entry.median_rate and entry is not workload.stroomlijn_summary
            else "",
            f"{len(entry.runs)} of {median(run.get('readings', 0) for run in entry.runs):,.0f}",
            "" if entry.kind == "baseline" else _format_verification(entry.runs),
        ]
        for entry in workload.engine_summaries
    ]
    return _format_table(
        [workload.title, "Readings/s", "Range", "Stroomlijn is", "Runs timed", "Totals"], rows
    )


def _format_verification(runs: list[RunResult]) -> str:
    if any("error" in run for run in runs):
        return "FAILED TO RUN"
    if all(run["passed"] for run in runs):
        return "exact, none lost or doubled"
    lost_count, duplicate_count, wrong_area_count = (
        sum(run[key] for run in runs) for key in ("lost", "doubled", "wrong_municipalities")
    )
    return f"WRONG: {lost_count:,} lost, {duplicate_count:,} doubled, {wrong_area_count:,} municipalities off"


def _format_title(name: str) -> str:
    engine_name, _, tuning = name.partition(":")
    return f"{_TITLES[engine_name]} {tuning}".strip()


def _format_table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, cells)) for cells in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths, strict=True)) + " |" for line in lines)

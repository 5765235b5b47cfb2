"""Format a load test's result as text, JSON and a chart."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from stroomlijn.loadtest.runner import LoadTestResult
from stroomlijn.loadtest.trial import Sample, TrialResult

# Panel title -> plotted field of a sample -> series label.
_PANELS = {
    "Readings per second": {"offered_rate": "Offered", "landed_rate": "Landed"},
    "p99 latency (s)": {"p99_seconds": "Landed", "bound": "Bound"},
    "Lag (readings)": {"lag": "Lag"},
    "Memory (MB)": {"memory_mb": "Workers", "live_tables_mb": "Live tables"},
}


def to_json(result: LoadTestResult) -> dict[str, Any]:
    """Return the `--json` output for `result`. The field names of the nested dataclasses are public keys."""
    plan, best_trial = result.plan, result.best_trial
    return {
        "passed": result.has_passed,
        "bound_held": plan.is_satisfied_by(best_trial),
        "totals_right": result.has_correct_totals,
        "verdict": format_conclusion(result),
        **(
            {"highest_rate": best_trial.offered_rate if plan.is_satisfied_by(best_trial) else None}
            if plan.search
            else {}
        ),
        **{key: value for key, value in asdict(best_trial).items() if key != "timeline"},
        "checks": [asdict(check) for check in result.checks],
        "plan": asdict(plan),
        "trials": [{"bound_held": plan.is_satisfied_by(trial), **asdict(trial)} for trial in result.trials],
    }


def format_progress_line(sample: Sample) -> str:
    return (
        f"{sample.second:4.0f} s  sent {sample.sent_rate:>9,}/s  landed {sample.landed_rate:>9,}/s  "
        f"lag {sample.lag:>9,}  memory {sample.memory_mb:,} MB"
    )


def format_trial_metrics(trial: TrialResult) -> str:
    latency = ", ".join(
        f"{name} {_format_milliseconds(value)}" for name, value in asdict(trial.latency_seconds).items()
    )
    generator_state = "kept up" if trial.generator_kept_up else "did NOT keep up"
    return (
        f"Offered    {trial.offered_rate:,} readings/s\n"
        f"Sustained  {trial.sustained_rate:,} readings/s, {trial.readings:,} in all\n"
        f"Latency    {latency}\n"
        f"Lag        at most {trial.max_lag:,} readings\n"
        f"Memory     at most {trial.max_memory_mb:,} MB in the workers\n"
        f"Generator  {generator_state}: "
        f"at most {_format_milliseconds(trial.generator_behind_seconds)} behind its schedule"
    )


def format_conclusion(result: LoadTestResult) -> str:
    plan, best_trial = result.plan, result.best_trial
    bound_text = f"p99 within {_format_milliseconds(plan.max_p99_seconds)}"
    if not result.has_correct_totals:
        return "FAILED: the totals differ from what was sent."
    if not best_trial.generator_kept_up:
        return (
            "FAILED: the generator did not keep up, so this does not measure the worker. Lower --rate, "
            "raise --per-message, or give the machine less else to do."
        )
    if not best_trial.is_complete:
        return (
            f"FAILED: the run at {best_trial.offered_rate:,} readings/s fell far behind, and was cut short."
        )
    if not plan.is_satisfied_by(best_trial):
        p99_text = _format_milliseconds(best_trial.latency_seconds.p99)
        latency_text = f"p99 was {p99_text} at {best_trial.offered_rate:,} readings/s"
        return f"FAILED: {latency_text}, and the bound is {_format_milliseconds(plan.max_p99_seconds)}."
    if not plan.search:
        return f"PASSED: {bound_text}, and the totals are right."
    success_text = (
        f"PASSED: the highest rate that held {bound_text} is {best_trial.offered_rate:,} readings/s."
    )
    faster_trials = [trial for trial in result.trials if trial.offered_rate > best_trial.offered_rate]
    if not faster_trials:
        return f"{success_text} No higher rate was tried."
    if not min(faster_trials, key=lambda trial: trial.offered_rate).generator_kept_up:
        return f"{success_text} Above it the generator did not keep up, so the worker may be able to do more."
    return success_text


def save_chart(result: LoadTestResult, output_path: Path) -> None:
    """Plot every sample of `result` to `output_path`. The trials of a search are plotted consecutively."""
    import altair as alt

    records: list[dict[str, Any]] = []
    for trial_index, trial in enumerate(result.trials):
        offset_seconds, constant_fields = (
            records[-1]["second"] if records else 0,
            {"bound": result.plan.max_p99_seconds},
        )
        records += [
            asdict(sample)
            | constant_fields
            | {"second": offset_seconds + sample.second, "trial": trial_index}
            for sample in trial.timeline
        ]
    panels = []
    for title, series_labels in _PANELS.items():
        values = [
            {"second": record["second"], "trial": record["trial"], "line": label, "value": record[field]}
            for field, label in series_labels.items()
            for record in records
        ]
        panel = alt.Chart({"values": values}, title=title, width=380, height=160)
        panels.append(
            panel.mark_line(point=len(records) < 40).encode(
                x=alt.X("second:Q", title="Seconds"),
                y=alt.Y("value:Q", title=None),
                color=alt.Color("line:N", title=None, sort=None).legend(orient="bottom"),
                detail="trial:N",
            )
        )
    chart = alt.concat(
        *panels, columns=2, title=alt.Title(format_conclusion(result).split(". "), anchor="start")
    )
    chart.resolve_scale(color="independent").save(output_path, format=output_path.suffix[1:].lower())


def _format_milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"

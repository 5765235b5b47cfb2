"""The batch: meters, CBS, and then the models that build on both."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Any, Literal

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.batch.cbs import build_cbs_marts
from warehouse.batch.dbt_runner import DbtRunner
from warehouse.batch.settlement import settle_meters
from warehouse.db.connection import fetch_value, open_transaction
from warehouse.db.locks import acquire_batch_lock
from warehouse.monitoring.job_runs import record_job_run

type StageCounts = dict[str, Any]


@dataclass
class BatchReport:
    """The counts or the error message of each stage: `meters`, `cbs` or `models`."""

    counts: dict[str, StageCounts] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    def raise_for_errors(self) -> None:
        if self.errors:
            raise StroomlijnError("\n".join(f"{stage}: {error}" for stage, error in self.errors.items()))


def run_batch(
    settings: Settings,
    only_stage: Literal["meters", "cbs"] | None = None,
    date_range: tuple[date, date] | None = None,
    should_rebuild: bool = False,
    on_progress: Callable[[str], None] = lambda _: None,
) -> BatchReport:
    """Run each stage under the batch lock, even if another fails, and return their results.

    `only_stage` skips the other of `meters` and `cbs`. `date_range` is an inclusive range of local dates to
    settle again; without it, `should_rebuild` recomputes everything.
    """
    report = BatchReport()
    with acquire_batch_lock(settings):
        # Parsed lazily, so that an invalid user-defined model is recorded as the first stage's failure.
        get_dbt_runner = cache(lambda: DbtRunner(settings, on_progress))
        stages: dict[str, Callable[[], StageCounts]] = {
            "meters": lambda: settle_meters(settings, get_dbt_runner(), date_range, should_rebuild),
            "cbs": lambda: {
                "built": build_cbs_marts(settings, get_dbt_runner(), should_rebuild and not date_range)
            },
            "models": lambda: _build_other_models(
                settings, get_dbt_runner(), should_rebuild and not date_range
            ),
        }
        for name, run_stage in stages.items():
            if only_stage and name not in (only_stage, "models"):
                continue
            try:
                with record_job_run(settings, name) as run:
                    run.counts = report.counts[name] = run_stage()
            except StroomlijnError as error:
                report.errors[name] = str(error)
    return report


def _build_other_models(settings: Settings, dbt: DbtRunner, should_rebuild: bool) -> StageCounts:
    """Build the portfolio marts and the user's models, except those whose inputs were never built."""
    with open_transaction(settings, "dbt") as cursor:
        unbuilt_selectors = [
            f"tag:{tag}+"
            for tag, mart in (("meters", "marts.mart_meter_attention"), ("cbs", "marts.fct_cbs_observation"))
            if not fetch_value(cursor, "select to_regclass(%s)", [mart])
        ]
    results = dbt.run_command(
        "build",
        *(["--full-refresh"] if should_rebuild else []),
        *("--exclude", "tag:meters", "tag:cbs", *unbuilt_selectors),
    )
    return {"built": sum(result.node.resource_type != "test" for result in results)}

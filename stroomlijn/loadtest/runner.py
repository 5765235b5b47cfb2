"""Run a load test: set up a sandbox, warm up, run one trial or a rate search, and verify the totals."""

import math
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from psycopg2 import InterfaceError, OperationalError

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.core.paths import get_cache_path
from stroomlijn.loadtest.constant_rate_meters import ConstantRateFleet
from stroomlijn.loadtest.message_generator import ExpectedTotals, MessageGenerator
from stroomlijn.loadtest.sandbox import get_server_settings, open_sandbox
from stroomlijn.loadtest.schedule import RateSchedule
from stroomlijn.loadtest.trial import Sample, TrialResult, TrialRunner
from stroomlijn.loadtest.verification import TotalsCheck, check_totals
from warehouse.db.connection import open_transaction

# A meter's readings need distinct microsecond timestamps, with a gap for a late reading between them.
_MAX_RATE_PER_METER = 100_000
_DISK_BYTES_PER_READING = 200
_WARM_UP_RATE = 200_000
# A search ends when the lowest failing rate is within this factor of the highest passing rate.
_SEARCH_PRECISION = 1.1


@dataclass(frozen=True)
class LoadTestPlan:
    """The parameters of a load test. The field names are keys of the `--json` output."""

    meters: int
    schedule: RateSchedule
    per_message: int
    faults: Mapping[str, float]
    workers: int
    max_p99_seconds: float
    search: bool
    seed: int

    def is_satisfied_by(self, trial: TrialResult) -> bool:
        return (
            trial.is_complete
            and trial.generator_kept_up
            and trial.latency_seconds.p99 <= self.max_p99_seconds
        )


@dataclass(frozen=True)
class LoadTestResult:
    plan: LoadTestPlan
    trials: list[TrialResult]
    checks: list[TotalsCheck]

    @property
    def best_trial(self) -> TrialResult:
        """The trial with the highest rate that satisfies the plan, or the last trial if none does."""
        passing_trials = filter(self.plan.is_satisfied_by, self.trials)
        return max(passing_trials, key=lambda trial: trial.offered_rate, default=self.trials[-1])

    @property
    def has_correct_totals(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def has_passed(self) -> bool:
        return self.plan.is_satisfied_by(self.best_trial) and self.has_correct_totals


def choose_next_rate(highest_passing_rate: float | None, lowest_failing_rate: float | None) -> float | None:
    """Return the next rate of a search, or None if the search has converged.

    Doubles `highest_passing_rate` or halves `lowest_failing_rate` until both are known, then bisects
    geometrically.
    """
    if highest_passing_rate and lowest_failing_rate:
        has_converged = lowest_failing_rate / highest_passing_rate <= _SEARCH_PRECISION
        return None if has_converged else math.sqrt(highest_passing_rate * lowest_failing_rate)
    return (
        highest_passing_rate * 2 if highest_passing_rate else lowest_failing_rate and lowest_failing_rate / 2
    )


def run_loadtest(
    base_settings: Settings,
    plan: LoadTestPlan,
    should_use_local_servers: bool,
    log: Callable[[str], None],
    on_sample: Callable[[RateSchedule, Sample], None],
) -> LoadTestResult:
    """Run `plan` in a sandbox. Pass progress messages to `log` and each second's sample to `on_sample`.

    The sandbox uses the external clusters of `base_settings`, if any, unless `should_use_local_servers`. It
    uses none of that instance's data. Raises StroomlijnError if `plan` is infeasible or a service fails.
    """
    is_kafka_local, is_postgres_local = (
        should_use_local_servers or base_settings.is_kafka_managed,
        should_use_local_servers or base_settings.is_postgres_managed,
    )
    fleet = ConstantRateFleet(plan.meters, base_settings.partitions, plan.seed)
    find_schedule_error = partial(
        _find_schedule_error, fleet, plan.per_message, is_kafka_local or is_postgres_local
    )
    if error_message := find_schedule_error(plan.schedule):
        raise StroomlijnError(error_message)

    with open_sandbox(
        get_server_settings(base_settings, not is_kafka_local, not is_postgres_local)
    ) as sandbox:
        kafka_description = (
            "a temporary Kafka"
            if is_kafka_local
            else f"topics {sandbox.settings.topic_prefix}* on {base_settings.kafka}"
        )
        postgres_description = (
            "a temporary PostgreSQL" if is_postgres_local else f"the new database {sandbox.database_name}"
        )
        log(f"Starting on {kafka_description} and {postgres_description}.")
        sandbox.start_services(worker_count=plan.workers)
        log(f"Registering {plan.meters:,} meters and warming up.")
        sandbox.register_meters(fleet)
        expected_totals = ExpectedTotals(plan.meters)

        def create_generator(
            schedule: RateSchedule, fault_fractions: Mapping[str, float]
        ) -> MessageGenerator:
            return MessageGenerator(
                fleet, schedule, plan.per_message, math.ceil(time.time() + 0.5), fault_fractions
            )

        def run_trials() -> Iterator[TrialResult]:
            schedule = plan.schedule
            # The last passing rate (key True) and the last failing rate (key False).
            last_rates: dict[bool, float] = {}
            while True:
                log(f"Sending {schedule.reading_count:,} readings in {schedule.seconds:g} s.")
                # A search aborts a trial whose lag shows that the rate is clearly too high.
                lag_limit = schedule.peak_rate * (2 * plan.max_p99_seconds + 1) if plan.search else math.inf
                lag_limit += fleet.count_readings_per_cycle(plan.per_message) - plan.meters
                trial_runner = TrialRunner(
                    sandbox.settings,
                    create_generator(schedule, plan.faults),
                    expected_totals,
                    partial(on_sample, schedule),
                    lag_limit,
                )
                yield (trial := trial_runner.run_trial())
                last_rates[plan.is_satisfied_by(trial)] = schedule.rate
                next_rate = choose_next_rate(last_rates.get(True), last_rates.get(False))
                if not plan.search or not next_rate or next_rate < plan.schedule.rate / 64:
                    return
                if error_message := find_schedule_error(schedule := replace(schedule, rate=round(next_rate))):
                    log(f"Stopping the search. {error_message}")
                    return

        try:
            warm_up_count = fleet.count_readings_per_cycle(plan.per_message)
            warm_up_seconds = max(1, warm_up_count / _WARM_UP_RATE)
            TrialRunner(
                sandbox.settings,
                create_generator(RateSchedule(warm_up_count / warm_up_seconds, warm_up_seconds), {}),
                expected_totals,
            ).run_trial(can_overrun=True)
            trial_results = list(run_trials())
            log("Checking the totals.")
            with open_transaction(sandbox.settings, "operator") as cursor:
                return LoadTestResult(plan, trial_results, check_totals(cursor, fleet, expected_totals))
        except (OperationalError, InterfaceError) as error:
            raise StroomlijnError(
                f"PostgreSQL failed during the load test ({str(error).strip()}): check the server, and retry."
            ) from None


def _find_schedule_error(
    fleet: ConstantRateFleet, readings_per_message: int, uses_local_disk: bool, schedule: RateSchedule
) -> str | None:
    """Return an error message if `schedule` is infeasible for `fleet` or the free disk space, else None."""
    if schedule.peak_rate > len(fleet) * _MAX_RATE_PER_METER:
        return (
            f"The peak rate of {schedule.peak_rate:,.0f} readings/s exceeds {_MAX_RATE_PER_METER:,} "
            f"per meter for {len(fleet):,} meters: use more --meters."
        )
    if (
        not MessageGenerator(fleet, schedule, readings_per_message, 0)
        .count_full_messages(schedule.reading_count)
        .any()
    ):
        return (
            f"{schedule.reading_count:,} readings over {len(fleet.partition_sizes)} partitions fill no "
            f"message of {readings_per_message:,}: raise --rate or --duration, or lower --per-message."
        )
    required_bytes, free_bytes = (
        schedule.reading_count * _DISK_BYTES_PER_READING,
        shutil.disk_usage(get_cache_path("")).free,
    )
    if uses_local_disk and required_bytes > free_bytes:
        return (
            f"{schedule.reading_count:,} readings need about {required_bytes / 1e9:,.0f} GB, but "
            f"{get_cache_path('')} has {free_bytes / 1e9:,.0f} GB free: lower --rate or --duration."
        )
    return None

import pytest

from stroomlijn.loadtest.latency import Percentiles
from stroomlijn.loadtest.report import to_json
from stroomlijn.loadtest.runner import LoadTestPlan, LoadTestResult
from stroomlijn.loadtest.schedule import RateSchedule
from stroomlijn.loadtest.trial import TrialResult
from stroomlijn.loadtest.verification import TotalsCheck


def build_trial(rate, p99_seconds, generator_kept_up=True, is_complete=True):
    return TrialResult(
        rate,
        rate,
        rate,
        Percentiles(0, 0, p99_seconds, p99_seconds),
        0,
        0,
        0,
        generator_kept_up,
        is_complete,
        [],
    )


def build_report(*trials, has_correct_totals=True):
    plan = LoadTestPlan(1, RateSchedule(1, 1), 1, {}, 1, max_p99_seconds=1, search=len(trials) > 1, seed=0)
    return to_json(
        LoadTestResult(plan, list(trials), [TotalsCheck("raw readings", 1, 1, has_correct_totals)])
    )


@pytest.mark.parametrize(
    ("report", "should_pass", "expected_message"),
    [
        (build_report(build_trial(100, 1.0)), True, "PASSED"),
        (build_report(build_trial(100, 1.5)), False, "p99 was 1,500 ms"),
        (build_report(build_trial(100, 0.1), has_correct_totals=False), False, "totals differ"),
        (build_report(build_trial(100, 0.9, generator_kept_up=False)), False, "generator did not keep up"),
        (build_report(build_trial(100, 0.1, is_complete=False)), False, "cut short"),
        (
            build_report(build_trial(100, 0.1), build_trial(200, 0.1, generator_kept_up=False)),
            True,
            "may be able to do more",
        ),
    ],
)
def test_conclusion_states_the_cause(report, should_pass, expected_message):
    assert report["passed"] is should_pass
    assert expected_message in report["verdict"]


def test_search_reports_the_highest_passing_rate():
    assert (
        build_report(build_trial(100, 0.1), build_trial(200, 3), build_trial(141, 0.5), build_trial(168, 2))[
            "highest_rate"
        ]
        == 141
    )
    assert build_report(build_trial(100, 9), build_trial(50, 3))["highest_rate"] is None

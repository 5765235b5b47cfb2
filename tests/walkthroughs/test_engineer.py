"""docs/walkthroughs.md: an engineer load-tests a planned fleet and sizes its deployment."""

import json

import pytest

from tests.support.doc_snippets import run_walkthrough

pytestmark = pytest.mark.slow


def test_an_engineer_load_tests_a_fleet_and_sizes_it(new_platform, tmp_path):
    *_, sizing_output = run_walkthrough("An engineer", new_platform, tmp_path)

    plan_report, limit_report = (
        json.loads((tmp_path / name).read_text()) for name in ("plan.json", "limit.json")
    )
    # 18 s at 5,000 readings/s and 2 s at 15,000. Each of the 12 partitions rounds its share down.
    assert 120_000 - 12 < plan_report["readings"] <= 120_000
    assert plan_report["totals_right"]
    assert limit_report["totals_right"]
    assert "Readings per second" in (tmp_path / "plan.svg").read_text()
    worker_count = int(sizing_output.split()[1])
    assert (
        worker_count * limit_report["highest_rate"]
        >= 30_000
        > (worker_count - 1) * limit_report["highest_rate"]
    )
    assert not new_platform.instance_directory.exists()

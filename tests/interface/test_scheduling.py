"""The released DAG ids, and the names in `stroomlijn.scheduling` that user-defined DAGs import."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.interface.record import assert_matches_record


def test_dags_and_scheduling_names_match_the_record(tmp_path):
    output_path = tmp_path / "scheduling.json"
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    subprocess.run(
        [sys.executable, "-m", "tests.interface.describe_scheduling", output_path],
        cwd=Path(__file__).parents[2],
        env=variables | {"AIRFLOW_HOME": str(tmp_path), "DO_NOT_TRACK": "1"},
        check=True,
    )
    assert_matches_record("scheduling", json.loads(output_path.read_text()))

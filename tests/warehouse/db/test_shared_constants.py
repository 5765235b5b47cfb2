"""Constants that Python, SQL and dbt share are written as a literal in one file only."""

import re

import pytest

from tests.support.platform import REPOSITORY_DIRECTORY
from warehouse.db.locks import AdvisoryLock
from warehouse.db.schemas import ALL_SCHEMAS

SOURCE_DIRECTORIES = (
    "airflow benchmarks dashboards dbt producers scripts stream_processors stroomlijn warehouse".split()  # noqa: SIM905
)
SCHEMA_PATTERN = f"(?:{'|'.join(ALL_SCHEMAS)})"


@pytest.fixture(scope="module")
def source_texts():
    """The source files by relative path, except for migrations, which must not change."""
    return {
        str(path.relative_to(REPOSITORY_DIRECTORY)): path.read_text()
        for directory in SOURCE_DIRECTORIES
        for path in (REPOSITORY_DIRECTORY / directory).rglob("*")
        if path.suffix in (".py", ".sql", ".yml") and path.parent.name != "versions"
    }


@pytest.mark.parametrize(
    ("pattern", "expected_path"),
    [
        ("Europe/Amsterdam", "stroomlijn/metering/thresholds.py"),
        ("[\"']SIM-", "stroomlijn/metering/simulated_meters.py"),
        (r"(?i)(meters|connections?)(_count)? *(>=|<|=) *10\b", "stroomlijn/metering/thresholds.py"),
        (
            "|".join([r"hashtext\(", *(f"[\"']{re.escape(lock)}[\"']" for lock in AdvisoryLock)]),
            "warehouse/db/locks.py",
        ),
        (rf"\b{SCHEMA_PATTERN}(?:[\"', ]+{SCHEMA_PATTERN}\b){{3}}", "warehouse/db/schemas.py"),
    ],
    ids=["time zone", "simulated prefix", "minimum connection count", "advisory locks", "schema list"],
)
def test_constant_has_one_definition(source_texts, pattern, expected_path):
    assert [path for path, text in source_texts.items() if re.search(pattern, text)] == [expected_path]

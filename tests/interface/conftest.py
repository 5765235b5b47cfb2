"""Inputs for the commands. A fixture that a JSON case names returns the variables for that case, or None."""

import json
import shlex
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import Producer

from producers.cbs.synthetic_balance import write_synthetic_balance
from tests.support.cards import write_dashboard
from tests.support.metabase.server import MockMetabaseServer
from tests.support.statline import MockStatLineServer

# Each file has an unused column and an invalid row, so that its report has `notes` and `reasons`.
USAGE_CSV = """starts_at,ends_at,import_kwh,comment
2025-01-06T00:00:00Z,2025-01-06T00:15:00Z,0.25,valid
2025-01-06T00:30:00Z,2025-01-06T00:15:00Z,0.25,ends before it starts
"""
REGISTRY_CSV = """meter_id,municipality_code,comment
erased,GM0363,valid
retained,GM0363,valid
invalid,,no municipality code
"""


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    (directory / "usage.csv").write_text(USAGE_CSV)
    (directory / "registry.csv").write_text(REGISTRY_CSV)
    write_synthetic_balance(directory / "cbs")
    (directory / "cbs" / "invalid.geojson").write_text("{}")
    return directory


@pytest.fixture(scope="module")
def printed_variables(platform):
    """The output of `stroomlijn env`, with the two optional prices set."""
    prices = {"STROOMLIJN_ELECTRICITY_EUR_PER_KWH": "0.3", "STROOMLIJN_FEED_IN_EUR_PER_KWH": "0.1"}
    return dict(line.split("=", 1) for line in shlex.split(platform.run_command("env", **prices).stdout))


@pytest.fixture(scope="module")
def ingested_events(platform, input_directory, printed_variables):
    """Two days of hourly readings in January 2025, a text and a binary dead letter, and their alert."""
    platform.run_command("meters", "register", input_directory / "registry.csv")
    start = datetime(2025, 1, 6, tzinfo=UTC)
    payloads = [
        json.dumps(
            {
                "meter_id": meter_id,
                "read_at": (start + timedelta(hours=hour)).isoformat(),
                "import_t1_wh": hour,
                "rssi": -60,
            }
        )
        for meter_id in ("erased", "retained")
        for hour in range(49)
    ]
    producer = Producer({"bootstrap.servers": printed_variables["STROOMLIJN_KAFKA"]})
    for payload in (*payloads, b"not JSON", b"\xff"):
        producer.produce("meter.readings", payload, partition=0)
    assert producer.flush(60) == 0
    platform.run_command("wait")
    platform.run_command("alerts", "check")


@pytest.fixture(scope="module")
def archive_directory(input_directory):
    """An archive outside the instance directory, which other test modules share."""
    return {"STROOMLIJN_ARCHIVE_DIR": str(input_directory / "archive")}


@pytest.fixture(scope="module")
def built_marts(platform, archive_directory, ingested_events):
    """The meter marts, with the readings archived."""
    platform.run_command("batch", **archive_directory)
    platform.run_command("maintain", "--only=archive", **archive_directory)
    return archive_directory


@pytest.fixture(scope="module")
def check_results(platform, built_marts):
    platform.run_command("quality", check=False, **built_marts)


@pytest.fixture(scope="module")
def job_run(platform):
    platform.run_command("maintain", "--only=partitions")


@pytest.fixture(scope="module")
def existing_user(platform):
    platform.run_command("users", "add", "existing", "--municipality=GM0363")


@pytest.fixture
def cbs_server(input_directory):
    with MockStatLineServer(input_directory / "cbs") as server:
        yield {
            "STROOMLIJN_CBS_URL": server.url,
            "STROOMLIJN_CBS_TABLES": "83140ENG",
            "STROOMLIJN_CBS_BOUNDARY_URLS": f"{server.url}/invalid.geojson",
        }


@pytest.fixture
def metabase_server(platform, metabase_openapi_spec):
    """A mock Metabase, and a user-defined dashboard with one `waiting` and one `failed` card."""
    queries = {"unbuilt": "select * from marts.unbuilt", "invalid": "select 1 / 0 as value"}
    cards = [{"name": name, "title": name, "type": "table"} for name in queries]
    definition = {"title": "Interface", "sections": [{"title": "Errors", "cards": cards}]}
    dashboard_directory = write_dashboard(platform.instance_directory, "interface", definition, **queries)
    with MockMetabaseServer(metabase_openapi_spec) as server:
        yield {
            "STROOMLIJN_METABASE_URL": server.url,
            "STROOMLIJN_METABASE_EMAIL": "admin@example.org",
            "STROOMLIJN_METABASE_PASSWORD": "correct-horse-7",
            # Any CBS URL but the default leaves the boundary URLs empty.
            "STROOMLIJN_CBS_URL": server.url,
        }
    shutil.rmtree(dashboard_directory)


@pytest.fixture
def external_servers(printed_variables, tmp_path):
    """Another instance directory on the same servers, so that `loadtest` starts none of its own."""
    addresses = {name: printed_variables[name] for name in ("STROOMLIJN_KAFKA", "STROOMLIJN_DATABASE_URL")}
    return addresses | {"STROOMLIJN_HOME": str(tmp_path)}

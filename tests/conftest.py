import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.platform import CLIENT_SERVICE_NAMES, Platform

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# Variables exported by a developer's `stroomlijn env` must not point the tests at real data.
for name in [name for name in os.environ if name.startswith("STROOMLIJN_") and "_TEST_" not in name]:
    del os.environ[name]


@pytest.fixture(scope="session")
def test_data_directory():
    """Return the directory of public CBS releases and meter files."""
    if not (directory := os.environ.get("STROOMLIJN_TEST_DATA")):
        pytest.skip("STROOMLIJN_TEST_DATA is not set to the directory of public test data")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def metabase_openapi_spec():
    """Return Metabase's parsed OpenAPI specification."""
    if not (path := os.environ.get("STROOMLIJN_TEST_METABASE_SPEC")):
        pytest.skip("STROOMLIJN_TEST_METABASE_SPEC is not set to the path of Metabase's openapi.json")
    return json.loads(Path(path).read_bytes())


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Run Kafka and PostgreSQL for the whole session.

    If STROOMLIJN_TEST_HOME is set, that instance directory is wiped and used, and its servers keep running.
    """
    persistent_directory = os.environ.get("STROOMLIJN_TEST_HOME")
    # The space in the name tests the quoting of paths.
    platform = Platform(persistent_directory or tmp_path_factory.mktemp("stack") / "a home")
    try:
        platform.run_command("up", "--only", "kafka,postgres")
        yield platform
    finally:
        platform.run_command("down", *(["--only", CLIENT_SERVICE_NAMES] if persistent_directory else []))


@pytest.fixture(scope="module")
def platform(servers):
    """Provide Kafka, PostgreSQL and one worker, without the data, files and roles of earlier modules."""
    servers.reset_instance("kafka,postgres,stream")
    return servers


@pytest.fixture
def isolated_platform(servers):
    """Provide the same as `platform`, reset for each test: for tests whose changes cannot be undone."""
    servers.reset_instance("kafka,postgres,stream")
    return servers


@pytest.fixture(scope="module")
def warehouse(servers):
    """Provide the same as `platform` without a worker, for tests that write to `raw` directly."""
    servers.reset_instance("kafka,postgres")
    return servers

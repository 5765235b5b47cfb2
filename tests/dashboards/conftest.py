import shutil

import pytest


@pytest.fixture
def custom_dashboards_root(servers):
    """The instance directory. Dashboards written into it are removed after the test."""
    yield servers.instance_directory
    shutil.rmtree(servers.instance_directory / "dashboards", ignore_errors=True)

import pytest

from tests.support.platform import Platform


@pytest.fixture
def new_platform(tmp_path):
    """Yield a platform whose instance directory does not exist yet."""
    platform = Platform(tmp_path / "new home")
    yield platform
    platform.run_command("down")

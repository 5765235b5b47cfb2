"""Installation with pip and `uv tool`, from a wheel and from a git URL, with freshly resolved dependencies.

Neither installer reads requirements.lock or [tool.uv], so these tests run other releases of Airflow and dbt
than the rest of the suite. They need a package index.
"""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.platform import REPOSITORY_DIRECTORY, Platform
from tests.support.statline import MockStatLineServer

UV_COMMAND = (sys.executable, "-m", "uv", "--quiet")


def run_process(*arguments, cwd, environment=None):
    """Run `arguments` in `cwd` and return stdout. Fail with the output if the exit code is not 0."""
    process = subprocess.run(arguments, cwd=cwd, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, f"{arguments} failed:\n{process.stdout}\n{process.stderr}"
    return process.stdout


def get_modification_times(directory):
    """Map each file under `directory`, except bytecode, to its modification time."""
    return {
        path: path.stat().st_mtime_ns
        for path in directory.rglob("*")
        if path.suffix != ".pyc" and path.is_file()
    }


@pytest.fixture(scope="module")
def source_repository(tmp_path_factory):
    """A git repository whose only commit is the working tree, including uncommitted changes."""
    repository = tmp_path_factory.mktemp("source")
    listing = run_process(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY_DIRECTORY
    )
    for relative_path in listing.split("\0"):
        if (REPOSITORY_DIRECTORY / relative_path).is_file():
            (repository / relative_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY_DIRECTORY / relative_path, repository / relative_path)
    # The developer's configuration may require signing or run hooks.
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org")
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run_process(*git, *arguments, cwd=repository, environment=environment)
    return repository


@pytest.fixture(scope="module")
def git_url(source_repository):
    return f"git+{source_repository.as_uri()}"


@pytest.fixture(scope="module")
def wheel_path(source_repository, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("dist")
    run_process(*UV_COMMAND, "build", "--wheel", "--out-dir", output_directory, cwd=source_repository)
    [path] = output_directory.glob("*.whl")
    return path


@pytest.fixture
def install_directory(tmp_path):
    """A directory with a space in its name. It is deleted afterwards, because an installation is large."""
    directory = tmp_path / "an installation"
    directory.mkdir()
    yield directory
    shutil.rmtree(directory)


def install_with_pip(requirement, directory):
    """Install `requirement` in a virtual environment in `directory`, and return the `stroomlijn` script."""
    run_process(sys.executable, "-m", "venv", directory, cwd=directory)
    run_process(directory / "bin" / "pip", "install", "--no-compile", requirement, cwd=directory)
    return directory / "bin" / "stroomlijn"


def install_with_uv_tool(requirement, directory):
    """Install `requirement` as a uv tool in `directory`, and return the `stroomlijn` script."""
    variables = {"UV_TOOL_DIR": str(directory / "tools"), "UV_TOOL_BIN_DIR": str(directory / "bin")}
    arguments = ("tool", "install", "--python", sys.executable, requirement)
    run_process(*UV_COMMAND, *arguments, cwd=directory, environment=os.environ | variables)
    return directory / "bin" / "stroomlijn"


def test_wheel_has_no_top_level_settings_or_events_package(wheel_path):
    with zipfile.ZipFile(wheel_path) as wheel:
        top_level_names = {name.partition("/")[0] for name in wheel.namelist()}
    package_names = {name for name in top_level_names if not name.endswith(".dist-info")}
    assert package_names == {"dashboards", "producers", "stream_processors", "stroomlijn", "warehouse"}


@pytest.mark.slow
@pytest.mark.timeout(2400)
@pytest.mark.parametrize(
    ("install", "source_fixture", "should_start_airflow"),
    # An installer resolves the same dependencies from either source, so each starts Airflow once.
    [
        pytest.param(install_with_pip, "wheel_path", True, id="pip-wheel"),
        pytest.param(install_with_pip, "git_url", False, id="pip-git"),
        pytest.param(install_with_uv_tool, "wheel_path", False, id="uv-wheel"),
        pytest.param(install_with_uv_tool, "git_url", True, id="uv-git"),
    ],
)
def test_installation_runs_demo_without_modifying_site_packages(
    install, source_fixture, should_start_airflow, install_directory, tmp_path, request
):
    executable = install(request.getfixturevalue(source_fixture), install_directory)
    [site_packages] = install_directory.glob("**/lib/python*/site-packages")
    expected_modification_times = get_modification_times(site_packages)

    with MockStatLineServer(None) as cbs_server:
        cbs_server.is_unavailable = True
        # An empty PYTHONPATH keeps the checkout from shadowing the installed packages.
        # Without cached bytecode, every process would compile Airflow and dbt again.
        demo = Platform(
            tmp_path / "demo",
            PYTHONPATH="",
            PYTHONDONTWRITEBYTECODE="",
            STROOMLIJN_CBS_URL=cbs_server.url,
            no_proxy="127.0.0.1",
        )

        def run_demo(option):
            arguments = ("demo", "--home", demo.instance_directory, option)
            run_process(executable, *arguments, cwd=tmp_path, environment=demo.environment)

        try:
            run_demo("--airflow" if should_start_airflow else "--no-airflow")
            assert demo.fetch_value("select count(distinct is_settled) from serving.area_quarter_hour") == 2
            assert demo.fetch_value("select count(*) from marts.mart_energy_transition") > 70
            if should_start_airflow:
                assert demo.fetch_value("select count(*) from airflow.dag where not is_paused") == 4
        finally:
            run_demo("--stop")
    assert get_modification_times(site_packages) == expected_modification_times

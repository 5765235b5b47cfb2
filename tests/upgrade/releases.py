"""The released versions that the checkout must upgrade from, and their installation from git history."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from tests.support.platform import REPOSITORY_DIRECTORY

CHECKOUT_BIN_DIRECTORY = Path(sys.executable).parent
_UV_PATH = CHECKOUT_BIN_DIRECTORY / "uv"


@dataclass(frozen=True)
class Release:
    version: str
    commit: str
    python_version: str

    @property
    def source_directory(self):
        return user_cache_path("stroomlijn") / "releases" / self.commit

    @property
    def bin_directory(self):
        return self.source_directory / ".venv" / "bin"


# One row per released storage format.
RELEASES = [
    Release("0.1.0", "591c787f259b2b234d4d7bb6a2c292da4ad3dff4", python_version="3.11"),
]


def install_release(release):
    """Install `release` with its own requirements.lock into `release.source_directory`, unless cached."""
    directory = release.source_directory
    marker_path = directory / "is-installed"
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        # `python` is a symbolic link, which dangles once its interpreter is uninstalled.
        if marker_path.exists() and (release.bin_directory / "python").exists():
            return
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        subprocess.run(["tar", "-x"], input=_export_commit(release), cwd=directory, check=True)
        # uv runs in `directory`, so that the checkout's [tool.uv] and .python-version do not apply.
        for arguments in (
            ["venv", "--python", _find_python(release)],
            ["pip", "install", "--python", ".venv", "--no-deps", "--requirements", "requirements.lock", "."],
        ):
            subprocess.run([_UV_PATH, "--quiet", *arguments], cwd=directory, check=True)
        marker_path.touch()


def _export_commit(release):
    """Return the tree of `release.commit` as a tar archive."""
    process = subprocess.run(
        ["git", "archive", release.commit], cwd=REPOSITORY_DIRECTORY, capture_output=True
    )
    if process.returncode:
        pytest.fail(
            f"Commit {release.commit} (release {release.version}) is not in the git history of "
            f"{REPOSITORY_DIRECTORY}. In a shallow clone, run `git fetch --unshallow`. "
            f"git reported: {process.stderr.decode().strip()}",
            pytrace=False,
        )
    return process.stdout


def _find_python(release):
    """Return the path of an installed interpreter of `release.python_version`."""
    command = [_UV_PATH, "python", "find", "--system", "--no-project", release.python_version]
    process = subprocess.run(command, cwd=release.source_directory, capture_output=True, text=True)
    if process.returncode:
        pytest.fail(
            f"Release {release.version} requires Python {release.python_version}, which was not found. "
            f"Run `{_UV_PATH} python install {release.python_version}`.",
            pytrace=False,
        )
    return process.stdout.strip()

"""The locations of the bundled files and the user's cache."""

from pathlib import Path

from platformdirs import user_cache_path

_ROOT_DIRECTORY = Path(__file__).resolve().parents[2]


def get_bundled_path(directory_name: str) -> Path:
    """Return the `dbt` or `airflow` directory: under `stroomlijn/` in a wheel, at the root of a checkout."""
    wheel_path = _ROOT_DIRECTORY / "stroomlijn" / directory_name
    return wheel_path if wheel_path.is_dir() else _ROOT_DIRECTORY / directory_name


def get_cache_path(directory_name: str) -> Path:
    """Return the cache path `directory_name`, for reproducible files that all of a user's instances share."""
    return user_cache_path("stroomlijn", ensure_exists=True) / directory_name

"""Load the bundled dashboards, and the user-defined ones from `dashboards/` in the instance directory."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from dashboards.models import Dashboard
from stroomlijn.core.errors import StroomlijnError

BUNDLED_DEFINITIONS_DIRECTORY = Path(__file__).with_name("definitions")
_BUNDLED_NAMES = ("live", "energy_transition", "portfolio", "operations")


@dataclass(frozen=True)
class DashboardLibrary:
    dashboards: list[Dashboard]
    # One message per invalid definition. It is skipped, so that the other dashboards still load.
    errors: list[str]


def load_dashboards(instance_directory: Path) -> DashboardLibrary:
    """Load all dashboards. A directory named after a bundled one extends its sections and filters."""
    dashboards, errors = dict(_load_bundled_dashboards()), []
    for definition_path in sorted(instance_directory.glob("dashboards/*/dashboard.yml")):
        try:
            dashboard = _load_dashboard(definition_path, dashboards.get(definition_path.parent.name))
            if any(
                other.title == dashboard.title for name, other in dashboards.items() if name != dashboard.name
            ):
                raise StroomlijnError(
                    f"Correct {definition_path}: another dashboard has the title {dashboard.title}."
                )
            dashboards[dashboard.name] = dashboard
        except StroomlijnError as error:
            errors.append(str(error))
    return DashboardLibrary(list(dashboards.values()), errors)


@cache
def _load_bundled_dashboards() -> dict[str, Dashboard]:
    return {
        name: _load_dashboard(BUNDLED_DEFINITIONS_DIRECTORY / name / "dashboard.yml", None)
        for name in _BUNDLED_NAMES
    }


def _load_dashboard(definition_path: Path, base: Dashboard | None) -> Dashboard:
    try:
        definition = yaml.safe_load(definition_path.read_bytes())
        if not isinstance(definition, dict):
            raise StroomlijnError(
                f"{definition_path} must hold `title` and `sections`: see docs/dashboards.md."
            )
        if base:
            definition = (
                dict(base)
                | definition
                | {key: _concatenate_lists(base, definition, key) for key in ("filters", "sections")}
            )
        return Dashboard.model_validate(
            definition | {"name": definition_path.parent.name}, context={"directory": definition_path.parent}
        )
    except ValidationError as error:
        first_error = error.errors()[0]
        key_path = ".".join(part for part in first_error["loc"] if isinstance(part, str))
        cause = first_error["msg"].removeprefix("Value error, ")
        raise StroomlijnError(
            f"Correct {definition_path}: {key_path}{': ' if key_path else ''}{cause}."
        ) from None
    except (OSError, yaml.YAMLError) as error:
        raise StroomlijnError(f"Correct {definition_path}: {' '.join(str(error).split())}.") from None


def _concatenate_lists(base: Dashboard, definition: dict[str, Any], key: str) -> Any:
    added = definition.get(key, [])
    return getattr(base, key) + added if isinstance(added, list) else added

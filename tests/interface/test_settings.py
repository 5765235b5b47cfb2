"""The released `STROOMLIJN_*` variables and their defaults."""

import json
import re
from pathlib import Path

from click.testing import CliRunner

from stroomlijn.cli import main
from stroomlijn.core.config import Settings
from tests.interface.record import assert_matches_record

CHECKOUT = Path(__file__).parents[2]


def describe_settings():
    prefix = Settings.model_config["env_prefix"]
    return {
        (field.validation_alias or prefix + name).upper(): (
            [] if field.is_required() else [f"default {json.dumps(field.default)}"]
        )
        for name, field in Settings.model_fields.items()
    }


def find_variables_in_source():
    """Return each `STROOMLIJN_*` name that is a whole string literal in a package other than the tests."""
    packages = {path.parent for path in CHECKOUT.glob("*/__init__.py")} - {CHECKOUT / "tests"}
    source = "\n".join(path.read_text() for package in packages for path in package.rglob("*.py"))
    return set(re.findall(r'"(STROOMLIJN_[A-Z0-9_]*[A-Z0-9])"', source))


def test_settings_match_the_record():
    settings = describe_settings()
    other_variables = {name: [] for name in sorted(find_variables_in_source() - set(settings))}
    assert_matches_record("settings", {"settings": settings, "other variables": other_variables})


def test_stroomlijn_home_defaults_to_the_user_data_directory(tmp_path):
    variables = {"STROOMLIJN_HOME": None, "HOME": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    log_directory = tmp_path.resolve() / "stroomlijn" / "logs"
    assert str(log_directory) in CliRunner().invoke(main, ["logs"], env=variables).stderr

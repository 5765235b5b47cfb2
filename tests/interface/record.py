"""Compare a part of the public interface with its record in `records/`.

A record maps each section to its names, and each name to a list of attributes.
"""

from pathlib import Path

import pytest
import yaml

RECORD_DIRECTORY = Path(__file__).parent / "records"


def load_record(record_name):
    return yaml.safe_load((RECORD_DIRECTORY / f"{record_name}.yml").read_text())


def flatten_sections(sections):
    """Return one (section, [name, [attribute]]) tuple for each element of `sections`."""
    entries = set()
    for section, names in sections.items():
        entries.add((section,))
        for name, attributes in names.items():
            entries |= {(section, name), *((section, name, attribute) for attribute in attributes)}
    return entries


def format_entries(entries):
    """Return a line for each of `entries`, except those whose section or name has a line."""
    return [f"  {' > '.join(entry)}" for entry in sorted(entries) if entry[:-1] not in entries]


def describe_differences(record_name, expected, actual):
    """Return a message that names each difference between two mappings of sections. Empty if equal."""
    expected_entries, actual_entries = flatten_sections(expected), flatten_sections(actual)
    lines = []
    if removed := format_entries(expected_entries - actual_entries):
        lines += ["Removed, renamed or changed in the released interface. Restore:", *removed]
    if added := format_entries(actual_entries - expected_entries):
        action = "Found instead" if removed else f"Add to tests/interface/records/{record_name}.yml"
        lines += [f"Not in the record. {action}:", *added]
    return "\n".join(lines)


def assert_matches_record(record_name, actual, *, is_partial=False):
    """Fail if `actual` differs from the record. With `is_partial`, compare only the sections of `actual`."""
    expected = load_record(record_name)
    if is_partial:
        expected = {section: names for section, names in expected.items() if section in actual}
    if message := describe_differences(record_name, expected, actual):
        pytest.fail(message, pytrace=False)

"""What programs read from a running platform: JSON keys, `stroomlijn env` and Prometheus metrics."""

import json
import shlex
import urllib.request
from collections import defaultdict

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.interface.command_tree import describe_commands, list_json_options
from tests.interface.json_cases import JSON_CASES
from tests.interface.record import assert_matches_record, load_record

JSON_OPTIONS = {
    path.removeprefix("stroomlijn "): list_json_options(parameters)
    for path, parameters in describe_commands().items()
}


def select_json_options(case):
    """Return the JSON options to run `case` with: the one in its arguments, or else all of its command."""
    options = JSON_OPTIONS.get(case.command, [])
    return [option for option in options if option in case.arguments.split()] or options


def collect_keys(document, mapping_paths=(), empty_keys=()):
    """Return {JSONPath of an object: its keys}. Fail on a container that is empty in each occurrence."""
    keys, container_sizes = defaultdict(dict), defaultdict(int)

    def traverse_value(value, path):
        if isinstance(value, dict | list) and path.rpartition(".")[2] not in empty_keys:
            container_sizes[path] += len(value)
        if isinstance(value, list):
            for element in value:
                traverse_value(element, f"{path}[]")
        elif isinstance(value, dict):
            for key, child in value.items():
                recorded_key = "*" if path in mapping_paths else key
                keys[path][recorded_key] = None
                traverse_value(child, f"{path}.{recorded_key}")

    traverse_value(document, "$")
    empty_paths = [path for path, size in container_sizes.items() if size == 0]
    assert not empty_paths, f"Extend the input of this case: no elements to check in {empty_paths}"
    return {path: list(names) for path, names in keys.items()}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=case.name, marks=[pytest.mark.slow] if case.is_slow else [])
        for case in JSON_CASES
    ],
)
def test_json_keys_match_the_record(case, platform, input_directory, request):
    variables = {}
    for fixture_name in case.fixtures:
        variables |= request.getfixturevalue(fixture_name) or {}
    arguments = [argument.format(inputs=input_directory) for argument in shlex.split(case.name)]
    options = select_json_options(case)
    assert options, f"`stroomlijn {case.command}` does not exist, or has no JSON option"
    for option in options:
        process = platform.run_command(*arguments, *{option} - set(arguments), check=False, **variables)
        assert process.returncode in case.exit_codes, process.stderr
        assert process.stdout, process.stderr
        keys = collect_keys(json.loads(process.stdout), case.mapping_paths, case.empty_keys)
        assert_matches_record("json_keys", {case.name: keys}, is_partial=True)


def test_every_json_option_has_a_case():
    available = {(command, option) for command, options in JSON_OPTIONS.items() for option in options}
    covered = {(case.command, option) for case in JSON_CASES for option in select_json_options(case)}
    assert not available - covered, f"Add to tests/interface/json_cases.py: {sorted(available - covered)}"


def test_every_recorded_json_output_has_a_case():
    assert set(load_record("json_keys")) - {case.name for case in JSON_CASES} == set()


@pytest.mark.usefixtures("ingested_events")
def test_exported_dead_letter_keys_match_the_record(platform):
    lines = platform.run_command("dead-letters", "export").stdout.splitlines()
    keys = collect_keys([json.loads(line) for line in lines])
    assert_matches_record("outputs", {"dead-letters export": keys}, is_partial=True)


def test_printed_variables_match_the_record(printed_variables):
    assert_matches_record("outputs", {"env": {name: [] for name in printed_variables}}, is_partial=True)


@pytest.mark.usefixtures("job_run")
def test_stroomlijn_started_by_defaults_to_command(platform):
    platform.run_command("maintain", "--only=partitions", STROOMLIJN_STARTED_BY="cron")
    runs = json.loads(platform.run_command("quality", "--show=runs", "--format=json").stdout)
    assert {run["started_by"] for run in runs if run["job"] == "partitions"} == {"command", "cron"}


@pytest.mark.usefixtures("ingested_events")
def test_prometheus_metrics_match_the_record(platform):
    url = json.loads(platform.run_command("status", "--json").stdout)["services"]["stream"]["address"]
    with urllib.request.urlopen(url, timeout=60) as response:
        families = [
            family
            for family in text_string_to_metric_families(response.read().decode())
            if family.name.startswith("stroomlijn") and not family.name.endswith("_created")
        ]
    # Labels are pooled, because a metric has none to read until its first sample.
    labels = {label for family in families for sample in family.samples for label in sample.labels}
    metrics = {family.name: [family.type] for family in families} | {"labels": sorted(labels)}
    assert_matches_record("outputs", {"prometheus": metrics}, is_partial=True)

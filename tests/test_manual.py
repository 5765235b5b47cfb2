"""The links, commands, options and settings in the documentation exist."""

import os
import re
from unittest.mock import patch

import click
import pytest

from scripts import data_dictionary
from stroomlijn.cli import main
from stroomlijn.core.config import Settings
from tests.support.doc_snippets import DOCUMENTATION_PATHS, extract_code_blocks
from tests.support.platform import REPOSITORY_DIRECTORY

parametrize_pages = pytest.mark.parametrize("page", DOCUMENTATION_PATHS, ids=lambda page: page.name)


def extract_anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def find_unknown_arguments(line):
    """Return the subcommand or the options in `line`, a `stroomlijn` command line, that do not exist."""
    command, words = main, line.split()[1:]
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        if (name := words.pop(0)) not in command.commands:
            return [name]
        command = command.commands[name]
    known_options = {
        "--help",
        *(name for option in command.params for name in option.opts + option.secondary_opts),
    }
    return [word for word in words if word.startswith("--") and word.partition("=")[0] not in known_options]


@parametrize_pages
def test_link_targets_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in extract_anchors(target), f"{path}#{anchor}"


@parametrize_pages
def test_commands_and_their_options_exist(page):
    text = page.read_text()
    snippets = [code for language, code in extract_code_blocks(text) if language in ("sh", "console")]
    snippets += re.findall(r"(?<!`)`([^`]+)`(?!`)", text)
    lines = re.findall(
        r"(?:^|(?<!--only)[ (])(stroomlijn [^\n\"'#&;|>)]*)", "\n".join(snippets), re.MULTILINE
    )
    assert {
        line: unknown_arguments for line in lines if (unknown_arguments := find_unknown_arguments(line))
    } == {}
    targets = set(re.findall(r"^make ([a-z-]+)", "\n".join(snippets), re.MULTILINE))
    assert targets <= set(
        re.findall(r"^([a-z-]+):", (REPOSITORY_DIRECTORY / "Makefile").read_text(), re.MULTILINE)
    )


def test_unknown_options_and_subcommands_are_detected():
    assert find_unknown_arguments("stroomlijn meters import a.csv --metre home") == ["--metre"]
    assert find_unknown_arguments("stroomlijn meters export") == ["export"]


def test_the_readme_lists_every_page():
    listed_names = set(re.findall(r"\(docs/([\w-]+\.md)\)", DOCUMENTATION_PATHS[0].read_text()))
    assert listed_names == {page.name for page in (REPOSITORY_DIRECTORY / "docs").glob("*.md")}


def test_every_setting_is_listed():
    listed_names = set(
        re.findall(r"`([A-Z_]+)`", (REPOSITORY_DIRECTORY / "docs" / "settings.md").read_text())
    )
    assert {name.upper() for name in Settings.model_fields} - listed_names == set()


def test_the_data_dictionary_matches_the_dbt_project():
    with patch.dict(os.environ):
        manifest = data_dictionary.parse_bundled_project()
    assert data_dictionary.OUTPUT_PATH.read_text() == data_dictionary.render_dictionary(manifest), (
        f"{data_dictionary.OUTPUT_PATH.name} is outdated: run `make dictionary`"
    )

"""Extract and run the code blocks of the documentation."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.platform import REPOSITORY_DIRECTORY

DOCUMENTATION_PATHS = [
    REPOSITORY_DIRECTORY / "README.md",
    REPOSITORY_DIRECTORY / "CHANGELOG.md",
    *sorted((REPOSITORY_DIRECTORY / "docs").glob("*.md")),
]


def extract_code_blocks(markdown):
    """Return the (language, code) pair of each fenced block in `markdown`."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", markdown, re.MULTILINE | re.DOTALL)


def parse_table_output(output):
    """Parse the table in a command's `output` into one dict per row."""
    header, separator, *lines = output.splitlines()
    column_slices = [slice(*dashes.span()) for dashes in re.finditer("-+", separator)]
    return [
        {header[column_slice].strip(): line[column_slice].strip() for column_slice in column_slices}
        for line in lines
    ]


def create_snippet_runner(platform, working_directory, **variables):
    """Return a function of (language, code) that runs a block in `working_directory` and returns its stdout.

    The block gets the environment of `platform` plus `variables`. The function fails on a non-zero exit code.
    """
    executable = working_directory / "bin" / "stroomlijn"
    executable.parent.mkdir()
    executable.write_text(f'#!/bin/sh\nexec {shlex.join(platform.build_command())} "$@"\n')
    executable.chmod(0o755)
    environment = platform.environment | variables
    environment["PATH"] = f"{executable.parent}:{Path(sys.executable).parent}:{environment['PATH']}"
    interpreters = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"], "sql": [executable, "sql", "--"]}

    def run_snippet(language, code):
        command = [*interpreters[language], code]
        completed_process = subprocess.run(
            command, cwd=working_directory, env=environment, capture_output=True, text=True
        )
        assert completed_process.returncode == 0, (
            f"This block exited with code {completed_process.returncode}:\n{code}\n"
            f"{completed_process.stdout}\n{completed_process.stderr}"
        )
        return completed_process.stdout

    return run_snippet


def run_walkthrough(heading, platform, working_directory, **variables):
    """Run the blocks under `heading` in docs/walkthroughs.md, and return the stdout of each."""
    markdown = (REPOSITORY_DIRECTORY / "docs" / "walkthroughs.md").read_text()
    run_snippet = create_snippet_runner(platform, working_directory, **variables)
    return [
        run_snippet(*block)
        for block in extract_code_blocks(markdown.partition(f"## {heading}\n")[2].partition("\n## ")[0])
    ]

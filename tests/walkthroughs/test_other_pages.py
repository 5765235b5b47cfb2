"""The code blocks on the other documentation pages run in sequence, in one instance directory."""

import os
import re
import socket
from contextlib import ExitStack

import openpyxl
import pytest

from tests.support.batch_helpers import start_mock_services
from tests.support.doc_snippets import DOCUMENTATION_PATHS, create_snippet_runner, extract_code_blocks
from tests.support.platform import Platform

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]

# Each page depends on the data that the earlier pages create.
PAGE_ORDER = (
    "README",
    "events",
    "cbs",
    "rules",
    "portfolio",
    "access",
    "operations",
    "meters",
    "layouts",
    "p1",
    "simulator",
)
# Blocks that install, need Docker or Metabase, have separate tests, or show the content of a file.
EXCLUDED_BLOCK_PATTERN = (
    r"^make |^uv tool|^pip |^docker|^COMPOSE_|stroomlijn (demo|loadtest|metabase)"
    r"|\{\{ |^create role|^STROOMLIJN_KAFKA="
)
INPUT_FILES = {
    "P1e-2026.csv": "time,Import T1 kWh\n2026-05-04 10:00,100.5\n2026-05-04 10:15,100.75\n",
    "dsmr-hours.csv": "Hour Start,Electricity 1 (Dutch Users: Low Tariff)\n2026-05-05T10:00:00+02:00,0.5\n",
    "flats.csv": "Datum;Tijd;Flat 1;Flat 2\n4-5-2026;10:00;30;40\n4-5-2026;10:15;31;41\n",
    "telegram.txt": "/ISk5\\2ME382-1003\n\n1-0:1.8.1(00101.000*kWh)\n!\n",
}


def extract_runnable_blocks(page):
    """Yield the (language, code) pair of each block of `page` that this module runs."""
    for language, code in extract_code_blocks(page.read_text()):
        if language == "console":
            language, code = "sh", "\n".join(re.findall(r"^\$ (.*)", code, re.MULTILINE))
        if language in ("sh", "sql", "python") and not re.search(EXCLUDED_BLOCK_PATTERN, code, re.MULTILINE):
            yield language, code


def test_every_page_with_runnable_blocks_is_covered():
    assert {page.stem for page in DOCUMENTATION_PATHS if any(extract_runnable_blocks(page))} == {
        *PAGE_ORDER,
        "walkthroughs",
    }


def test_every_block_runs(new_platform, tmp_path):
    for name, text in INPUT_FILES.items():
        (tmp_path / name).write_text(text)
    workbook = openpyxl.Workbook()
    for row in (("Dag", "Verbruik"), ("2026-05-04", 2.5), ("2026-05-05", 1.5)):
        workbook.active.append(row)
    workbook.save(tmp_path / "gas.xlsx")
    new_platform.instance_directory.mkdir()
    restored_platform = Platform(tmp_path / "restored")

    with ExitStack() as stack:
        webhook, _ = stack.enter_context(start_mock_services(new_platform, tmp_path / "statline"))
        p1_socket = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        master_descriptor, serial_descriptor = os.openpty()
        stack.callback(os.close, master_descriptor)
        stack.callback(os.close, serial_descriptor)
        stack.callback(restored_platform.run_command, "down")
        # Replace external paths and addresses with local ones, and limit commands that run indefinitely.
        replacements = {
            "https://hooks.example.org/energy": webhook.url,
            ". .venv/bin/activate": "",
            "/mnt/backups/stroomlijn-$(date +%F)": "backup",
            "/mnt/backups/stroomlijn-2026-05-04": "backup",
            "~/restored": "$PWD/restored",
            '"archive/': f'"{new_platform.instance_directory}/archive/',
            "stroomlijn meters p1 /dev/ttyUSB0": (
                f"WITH_TIMEOUT stroomlijn meters p1 {os.ttyname(serial_descriptor)}"
            ),
            "stroomlijn meters p1 tcp://192.168.1.20:8088": (
                f"WITH_TIMEOUT stroomlijn meters p1 tcp://127.0.0.1:{p1_socket.getsockname()[1]}"
            ),
            "WITH_TIMEOUT": "timeout --preserve-status 10",
            "some-logger": "cat telegram.txt",
            # The earlier pages have loaded real meters.
            "meters simulate": "meters simulate --yes",
            "--days 7 --live": "--days 1 --live --duration 1",
            "--rate 2 ": "--rate 200 ",
        }
        run_snippet, outputs_by_page = create_snippet_runner(new_platform, tmp_path), {}
        for page in sorted(
            (page for page in DOCUMENTATION_PATHS if page.stem in PAGE_ORDER),
            key=lambda page: PAGE_ORDER.index(page.stem),
        ):
            for language, code in extract_runnable_blocks(page):
                for original, replacement in replacements.items():
                    code = code.replace(original, replacement)
                outputs_by_page.setdefault(page.stem, []).append(run_snippet(language, code))
        assert restored_platform.fetch_rows(
            "select import_wh from marts.agg_meter_monthly where meter_id = 'home'"
        ) == [(250,)]

    assert re.search(r"2026-05-01 +250\b", outputs_by_page["README"][0])
    assert "test" in webhook.titles

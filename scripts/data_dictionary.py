"""Write docs/data-dictionary.md from dbt's manifest. It needs no database."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from stroomlijn.core.config import Settings
from warehouse.batch.dbt_runner import DbtRunner
from warehouse.db.schemas import PUBLIC_SCHEMAS

OUTPUT_PATH = Path(__file__).parents[1] / "docs/data-dictionary.md"
PAGE_HEADER = """# Data dictionary

Every public relation, with its grain and the unit of each column. `make dictionary` writes this page from the
dbt project, and `stroomlijn catalog` shows the same with lineage and tests.
"""


def parse_bundled_project() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as directory:
        settings = Settings(home=Path(directory), database_url=None)
        settings.instance_directory.ensure_initialized()
        DbtRunner(settings)
        return json.loads(Path(os.environ["DBT_TARGET_PATH"], "manifest.json").read_text())


def render_dictionary(manifest: dict[str, Any]) -> str:
    relations = {
        f"{node['schema']}.{node['name']}": node
        for node in (*manifest["sources"].values(), *manifest["nodes"].values())
        if node["resource_type"] in ("model", "snapshot", "source") and node["schema"] in PUBLIC_SCHEMAS
    }
    sections = [PAGE_HEADER]
    for name in sorted(relations, key=lambda name: (PUBLIC_SCHEMAS.index(name.partition(".")[0]), name)):
        sections.append(f"## {name}\n\n{_collapse_whitespace(relations[name]['description'])}\n")
        if columns := relations[name]["columns"].values():
            sections.append(
                _render_table("Column", [(column["name"], column["description"]) for column in columns])
            )
    metrics = [(metric["name"], metric["description"]) for metric in manifest["metrics"].values()]
    return "\n".join([*sections, "## Metrics\n", _render_table("Metric", metrics)])


def _render_table(heading: str, rows: list[tuple[str, str]]) -> str:
    lines = [
        f"| `{name}` | " + _collapse_whitespace(text).replace("|", r"\|") + " |\n" for name, text in rows
    ]
    return f"| {heading} | Meaning |\n|---|---|\n" + "".join(lines)


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_dictionary(parse_bundled_project()))

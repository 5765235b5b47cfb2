"""docs/walkthroughs.md: an analyst loads another CBS table, and builds a model, a card and a notebook."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import find_card, open_dashboard, open_page
from tests.support.doc_snippets import parse_table_output, run_walkthrough
from tests.support.statline import MockStatLineServer, write_table

pytestmark = pytest.mark.slow

MEASURE_KEY = "GrossProductionOfElectricity_2"


def test_an_analyst_builds_a_model_and_a_card_on_another_table(new_platform, tmp_path):
    rows = [
        {"EnergySourcesTechniques": code, "Periods": f"{year}JJ00", MEASURE_KEY: base_value + year - 2020}
        for code, base_value in (("E006637 ", 900), ("E006638 ", 500))
        for year in (2020, 2021, 2022)
    ]
    dimension_types = {"EnergySourcesTechniques": "Dimension", "Periods": "TimeDimension"}
    write_table(tmp_path / "statline", "82610ENG", rows, dimension_types)

    with MockStatLineServer(tmp_path / "statline", page_size=4) as statline_server:
        _, measures_output, *_, notebook_output = run_walkthrough(
            "An analyst", new_platform, tmp_path, STROOMLIJN_CBS_URL=statline_server.url
        )

    assert [row["measure_key"] for row in parse_table_output(measures_output)] == [MEASURE_KEY]
    assert notebook_output.split() == ["year,production_gwh", "2020,500.0", "2021,501.0", "2022,502.0"]
    with open_page(
        json.loads(new_platform.run_command("status", "--json").stdout)["services"]["dashboard"]["address"]
    ) as page:
        open_dashboard(page, "Wind")
        expect(find_card(page, "offshore").locator(".role-mark path").first).to_be_attached()
        expect(find_card(page, "offshore")).to_contain_text("GWh")

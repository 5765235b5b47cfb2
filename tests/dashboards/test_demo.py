"""`stroomlijn demo`, and every page on it in a browser."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from dashboards.loader import load_dashboards
from tests.support.browser import find_card, open_dashboard, open_page, select_option
from tests.support.platform import Platform

CLOSED_ADDRESS = "127.0.0.1:1"
SYNTHETIC_CAVEAT = "stand-in data, not CBS"


class Demo:
    def __init__(self, directory):
        self.platform = Platform(directory / "the demo")
        # The user's settings, all of which the demo must ignore.
        self.user_platform = Platform(
            directory / "real",
            STROOMLIJN_KAFKA=CLOSED_ADDRESS,
            STROOMLIJN_DATABASE_URL=f"postgresql://{CLOSED_ADDRESS}/real",
            STROOMLIJN_CBS_URL=f"http://{CLOSED_ADDRESS}",
        )
        self.arguments = ("demo", "--home", self.platform.instance_directory, "--no-airflow")

    def run_demo(self, *extra_arguments):
        """Run `stroomlijn demo` and return its summary lines by label."""
        return dict(
            re.findall(
                r"^  ([A-Z]\w+) +(.+)$",
                self.user_platform.run_command(*self.arguments, *extra_arguments).stdout,
                re.MULTILINE,
            )
        )

    def list_processes(self):
        processes = psutil.process_iter(["environ"])
        return [
            process
            for process in processes
            if (process.info["environ"] or {}).get("STROOMLIJN_HOME") == str(self.platform.instance_directory)
        ]


@contextmanager
def start_demo(directory):
    instance = Demo(directory)
    try:
        instance.output = instance.run_demo()
        yield instance
    finally:
        instance.run_demo("--stop")
    assert instance.list_processes() == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A running demo on synthetic CBS data, for tests that do not modify it."""
    with start_demo(tmp_path_factory.mktemp("demo")) as instance:
        yield instance


@pytest.fixture
def private_demo(test_data_directory, tmp_path):
    """A running demo for one test. It is not started if the test data is missing."""
    with start_demo(tmp_path) as instance:
        yield instance


def assert_dashboard_rendered(page, dashboard):
    """Assert that `page` has every card of `dashboard`, every chart has marks, and there is no error."""
    for _, card in dashboard.get_section_card_pairs():
        card_element = find_card(page, card.name)
        expect(card_element).to_contain_text(card.title)
        if card.type in ("line", "bar", "map") and card_element.get_by_role("button", name="CSV").count():
            expect(card_element.locator(".role-mark path").first).to_be_attached()
    expect(page.locator("[data-testid=stAlert], [data-testid=stException]")).to_have_count(0)


def test_the_demo_uses_a_separate_instance_and_prints_a_valid_query(demo):
    completed_process = subprocess.run(
        demo.output["Query"], shell=True, env=demo.user_platform.environment, capture_output=True, text=True
    )

    assert re.search(r"^2024 ", completed_process.stdout, re.MULTILINE), completed_process.stderr
    assert not demo.user_platform.instance_directory.exists()
    assert demo.platform.fetch_value("select count(*) from marts.dim_meter") == 1000
    assert demo.platform.fetch_value("select count(distinct is_settled) from serving.area_quarter_hour") == 2
    assert json.loads(demo.platform.run_command("status", "--json").stdout)["services"]["fleet"]["healthy"]


def test_every_page_opens_a_filter_changes_it_and_the_live_value_updates(demo):
    with open_page(demo.output["Look"]) as page:
        power = find_card(page, "power_taken").get_by_test_id("stMetricValue")
        expect(power).to_contain_text("kW")
        expect(power).not_to_have_text(power.text_content())
        expect(find_card(page, "meters_reporting")).to_contain_text("1,000")
        expect(find_card(page, "provinces")).to_contain_text("Zeeland")
        expect(find_card(page, "provinces")).not_to_contain_text("Unknown")
        expect(find_card(page, "today")).to_contain_text("Last week")

        for dashboard in load_dashboards(demo.platform.instance_directory).dashboards:
            open_dashboard(page, dashboard.title)
            assert_dashboard_rendered(page, dashboard)

        open_dashboard(page, "Portfolio")
        expect(find_card(page, "meter_quarters")).to_contain_text("Measured")
        open_dashboard(page, "Energy transition")
        for name in ("total_supply", "mix", "renewable_share", "sectors", "sector_mix", "replay"):
            expect(find_card(page, name)).to_contain_text(SYNTHETIC_CAVEAT)
        expect(find_card(page, "mix")).to_contain_text("Natural gas")
        select_option(page, "Carrier", "Coal")
        expect(find_card(page, "mix")).not_to_contain_text("Natural gas")
        select_option(page, "To year", "1990")
        expect(find_card(page, "year")).to_contain_text("1990")


@pytest.mark.slow
def test_a_second_run_with_real_tables_replaces_synthetic_data_without_duplicates(
    private_demo, test_data_directory
):
    demo = private_demo
    settled_query = "select sum(import_wh) from marts.agg_meter_daily where local_date = %s"
    day = demo.platform.fetch_value("select min(local_date) + 2 from marts.agg_meter_daily")
    expected_wh = demo.platform.fetch_value(settled_query, [day])

    assert demo.run_demo("--cbs-dir", test_data_directory / "cbs" / "2026-03") == demo.output
    assert demo.platform.fetch_value(settled_query, [day]) == expected_wh
    with open_page(demo.output["Look"]) as page:
        open_dashboard(page, "Energy transition")
        select_option(page, "To year", "2024")
        expect(find_card(page, "total_supply")).to_contain_text("2,629.6")
        assert_dashboard_rendered(page, load_dashboards(demo.platform.instance_directory).dashboards[1])
        expect(page.get_by_text(SYNTHETIC_CAVEAT)).to_have_count(0)
        expect(find_card(page, "solar_map").locator(".role-mark path")).to_have_count(12)
        select_option(page, "Region", "Flevoland")
        expect(find_card(page, "gas_map").locator(".role-mark path")).to_have_count(6)


def test_the_demo_rejects_a_directory_that_is_in_use(tmp_path):
    (tmp_path / "home.json").write_text("{}")
    completed_process = Platform(tmp_path).run_command("demo", "--home", tmp_path, check=False)

    assert (
        completed_process.returncode,
        "Pass a new or empty directory as --home" in completed_process.stderr,
    ) == (1, True)
    assert [file.name for file in tmp_path.iterdir()] == ["home.json"]


@pytest.mark.slow
def test_ctrl_c_stops_everything_and_the_next_run_finishes(tmp_path):
    demo = Demo(tmp_path)
    try:
        command = demo.user_platform.build_command(*demo.arguments)
        with subprocess.Popen(
            command, env=demo.user_platform.environment, stdout=subprocess.PIPE, text=True
        ) as process:
            assert any("Settling" in line for line in process.stdout)
            process.send_signal(signal.SIGINT)
            process.communicate()
        assert (process.returncode, demo.list_processes()) == (1, [])

        demo.run_demo()
        unmeasured_query = (
            "select count(*) from marts.fct_meter_quarter_hour where electricity_quality <> 'measured'"
        )
        assert demo.platform.fetch_value(unmeasured_query) == 0
        assert demo.platform.fetch_value("select count(*) from marts.dim_meter") == 1000
    finally:
        demo.run_demo("--stop")

"""The built-in pages of an instance that is not a demo, in a browser."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import find_card, open_dashboard, open_page
from tests.support.cards import build_single_card_dashboard, write_dashboard
from warehouse.access import users

MARKUP = "![x](http://127.0.0.1:1/x.png) <b>*y*</b>"


@pytest.fixture(scope="module")
def base_url(warehouse):
    yield warehouse.run_command("up", "--only", "dashboard").stdout.split()[-1]
    warehouse.run_command("down", "--only", "dashboard")


def test_an_empty_instance_shows_hints_and_escapes_custom_cards(base_url, custom_dashboards_root):
    definition = build_single_card_dashboard("number", title=MARKUP)
    definition["sections"][0]["cards"] += [
        {"name": "rows", "title": "Rows", "type": "table"},
        {"name": "clock", "title": "Clock", "type": "line", "x": "at", "unit": "kW"},
        {"name": "wrong", "title": "Wrong", "type": "number", "query": "rows"},
    ]
    write_dashboard(
        custom_dashboards_root,
        "mine",
        definition,
        custom=f"select '{MARKUP}' as value",
        rows="select '=1+1' as text, -2 as number",
        clock="select timestamptz '2025-07-01 10:00Z' + n * interval '1 hour' as at, n as value "
        "from generate_series(0, 4) as n",
    )
    write_dashboard(custom_dashboards_root, "broken", build_single_card_dashboard())

    with open_page(base_url) as page:
        expect(find_card(page, "last_hour")).to_contain_text("stroomlijn meters simulate --live")
        expect(page.get_by_test_id("stAlert")).to_contain_text("custom.sql does not exist")
        open_dashboard(page, "Energy transition")
        expect(find_card(page, "mix")).to_contain_text("This waits for stroomlijn batch")

        open_dashboard(page, "Mine")
        expect(find_card(page, "custom").get_by_test_id("stMetricLabel")).to_have_text(MARKUP)
        expect(find_card(page, "custom").get_by_test_id("stMetricValue")).to_have_text(MARKUP)
        expect(find_card(page, "wrong")).to_contain_text("returns no column value, only text, number")
        expect(find_card(page, "clock").locator(".role-axis-label text").first).to_have_text("12:00")
        with page.expect_download() as download:
            find_card(page, "rows").get_by_role("button", name="CSV").click()
        assert Path(download.value.path()).read_text("utf-8-sig") == "text,number\n'=1+1,-2\n"


def test_meter_cards_are_queried_with_the_viewers_login(base_url, custom_dashboards_root, warehouse):
    definition = build_single_card_dashboard("number")
    definition["sections"][0]["access"] = "meters"
    write_dashboard(custom_dashboards_root, "mine", definition, custom="select current_user::text as value")
    login, valid_password = users.create_user(warehouse.settings, "anna", ["GM0363"])

    with open_page(base_url) as page:
        open_dashboard(page, "Mine")
        for password, expected_error in (
            ("", "Enter both"),
            ("wrong", "rejected this login"),
            (valid_password, None),
        ):
            expect(find_card(page, "custom")).to_have_count(0)
            page.get_by_label("User", exact=True).fill("anna")
            page.get_by_label("Password", exact=True).fill(password)
            page.get_by_role("button", name="Sign in").click()
            if expected_error:
                expect(page.get_by_test_id("stAlert")).to_contain_text(expected_error)
        expect(find_card(page, "custom").get_by_test_id("stMetricValue")).to_have_text(login)

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("button", name="Sign in")).to_be_visible()
        expect(find_card(page, "custom")).to_have_count(0)

"""A real browser, which resolves no host name and records every request and error."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

_BROWSER_EXECUTABLES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
_OFFLINE_ARGUMENTS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# A guard against hanging, which measures nothing.
_TIMEOUT_MS = 90_000


@contextmanager
def open_page(base_url):
    """Open `base_url`. On exit, assert that there was no page error and no request to another origin."""
    if not (executable := next(filter(None, map(shutil.which, _BROWSER_EXECUTABLES)), None)):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=_TIMEOUT_MS)
    requests, errors = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=Path(executable), args=_OFFLINE_ARGUMENTS)
        # Far from Dutch time, which the pages must show nonetheless.
        page = browser.new_page(viewport={"width": 1440, "height": 900}, timezone_id="America/New_York")
        page.set_default_timeout(_TIMEOUT_MS)
        page.on("request", lambda request: requests.append(request.url))
        page.on("websocket", lambda socket: requests.append(socket.url.replace("ws:", "http:")))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto(base_url)
        yield page
        browser.close()
    assert requests
    assert [url for url in requests if not url.startswith((f"{base_url}/", "data:", "blob:"))] == []
    assert errors == []


def find_card(page, card_name):
    return page.locator(f".st-key-card-{card_name}")


def open_dashboard(page, title):
    page.get_by_test_id("stHeader").get_by_role("link", name=title, exact=True).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()


def select_option(page, label, option_name):
    combobox = page.get_by_role("combobox", name=label)
    combobox.click()
    combobox.fill(option_name)
    page.get_by_role("option", name=option_name, exact=True).click()

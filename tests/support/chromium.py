"""Headless Chromium, as a fixture to import."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

DISABLED_FEATURES = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    flags = ["--no-first-run", *(f"--disable-{name}" for name in DISABLED_FEATURES.split())]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()

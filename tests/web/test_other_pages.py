"""The SQL, Runs, report, login and error pages, in headless Chromium."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from loopcast.store.manifest import MANIFEST_FILE_NAME, Manifest
from loopcast.store.store import Store
from support.chromium import click_button
from support.serving import start_server
from support.web import MARKUP


def submit_query(page, sql):
    page.locator("#sql").fill(sql)
    page.locator("#sql").press("Control+Enter")


def test_download_does_not_cancel_a_running_query(page):
    page.goto("/query")
    paused_routes = []
    page.route("**/api/query", lambda route: paused_routes.append(route), times=1)
    with page.expect_request("**/api/query"):
        page.locator("[data-sql]").first.click()
    with page.expect_download() as download:
        click_button(page, "Download CSV")
    assert "demo-pairs" in pd.read_csv(download.value.path())["run"].tolist()
    expect(page.locator("#count")).to_have_text("Running…")
    paused_routes[0].continue_()
    expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()


def test_query_shows_small_numbers_infinities_pivots_and_errors(page):
    page.goto("/query")
    submit_query(
        page, "select 0.00014::double, 'inf'::double, '-inf'::float, null::double, 1234.56789::double"
    )
    expect(page.get_by_role("cell")).to_have_text(["0.00014", "Infinity", "-Infinity", "", "1234.5679"])
    submit_query(page, "pivot (select state from runs) on state using count(*);")
    expect(page.get_by_role("columnheader")).to_have_text(["failed", "finished"])
    expect(page.locator("#count")).to_have_text("1 row")
    submit_query(page, "select nothing from runs")
    expect(page.locator("#sql-error")).to_contain_text("nothing")
    expect(page.locator("#result")).to_be_hidden()


def test_runs_page_refreshes_and_says_how_to_resume(page, tmp_path):
    page.clock.install()
    with start_server(tmp_path) as empty_client:
        page.goto(f"{empty_client.base_url}runs")
        expect(page.locator("#runs")).to_contain_text("no runs yet")
        manifest = Manifest("locus", {}, {}, updated=0)
        Store(tmp_path).locate_run("stopped").directory.write(MANIFEST_FILE_NAME, manifest.dump())
        page.clock.fast_forward(3000)
        expect(page.locator("#runs")).to_contain_text("interrupted")
        expect(page.locator("#runs")).to_contain_text("To resume it")
        page.goto("about:blank")


def test_sandboxed_report_saves_figures(page):
    page.goto("/runs")
    page.get_by_role("link", name="Report of demo", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").first.click()
    assert "<svg" in download.value.path().read_text()
    assert page.evaluate("origin") == "null"


def test_no_page_is_wider_than_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto("/?run=demo")
    click_button(page, "Example")
    page.locator("#logos figure").wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    for path in ("/runs", "/query", "/docs"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_login_returns_to_the_requested_page(page, store_path):
    with start_server(store_path, token="secret") as protected_client:
        page.goto(f"{protected_client.base_url}?run=demo-pairs")
        for token in ("wrong", "secret"):
            page.get_by_label("Token").fill(token)
            click_button(page, "Sign in")
        expect(page.get_by_label("Run", exact=True)).to_have_value("demo-pairs")
        expect(page.locator("#no-genome")).to_be_visible()


@pytest.mark.parametrize(("path", "status"), [("/report", 422), ("/no/such/page", 404)])
def test_page_errors_are_html(page, path, status):
    assert page.goto(path).status == status
    page.get_by_role("link", name="See the runs.").click()
    expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()

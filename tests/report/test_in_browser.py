"""The page's controls, with no network."""

from xml.etree import ElementTree

import pytest

from support import chromium

browser = chromium.browser


@pytest.fixture
def page(browser, locus_run):
    page = browser.new_page(offline=True)
    errors = []
    page.on("pageerror", errors.append)
    page.on("console", lambda line: errors.append(line.text))
    page.goto(f"file://{locus_run.directory.get_path('report.html')}")
    yield page
    page.close()
    assert errors == []


def test_loci_sort_in_both_directions(page, simulated):
    table = page.locator("table.sortable")
    for expected in (simulated.tasks, simulated.tasks[::-1]):
        table.get_by_role("button", name="Locus").click()
        assert table.locator("td:first-child").all_inner_texts() == expected


def test_figure_is_saved_as_svg(page):
    with page.expect_download() as download:
        page.locator("#demo_boxes").get_by_role("button", name="SVG").click()
    labels = [text.text for text in ElementTree.parse(download.value.path()).findall(".//{*}text")]
    assert download.value.suggested_filename == "demo_boxes.svg" and "AUC of the outer folds" in labels


def test_figure_prints_alone_on_one_page(page):
    page.evaluate("window.print = () => {}")
    page.locator("#demo_boxes").get_by_role("button", name="PDF").click()
    assert b"/Count 1\n" in page.pdf(prefer_css_page_size=True)
    assert page.locator(".alone").count() == 0


def test_map_images_load_without_policy_errors(page, map_run):
    page.goto(f"file://{map_run.directory.get_path('report.html')}")
    image_url = page.locator("svg image").first.get_attribute("xlink:href")
    decode_image = """async src => {
      const image = Object.assign(new Image(), { src });
      await image.decode();
      return image.width;
    }"""
    assert page.evaluate(decode_image, image_url) > 100

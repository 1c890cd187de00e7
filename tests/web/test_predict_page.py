"""The Predict page, in headless Chromium."""

import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

from loopcast.store.store import Store
from support import s3
from support.chromium import click_button
from support.serving import start_server
from support.web import MARKUP, PLANTED_WORD, format_pairs_table, make_dna

FIRST = make_dna(180, 1) + PLANTED_WORD
SECOND = make_dna(180, 2) + PLANTED_WORD


def fill_pair(page, first=FIRST, second=SECOND):
    page.get_by_label("Sequence 1", exact=True).fill(first)
    page.get_by_label("Sequence 2", exact=True).fill(second)


def upload_text(page, text, name="pairs.tsv"):
    file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    page.get_by_label("File to score").set_input_files(file)
    click_button(page, "Score the file")


def test_pair_is_scored_by_keyboard_alone(page, client):
    page.goto("/?run=bare")
    expect(page.locator("#trust")).to_contain_text("beats controls")
    page.get_by_label("Run", exact=True).focus()
    for text in ("", f">first\n{FIRST.lower()}", SECOND, ""):
        page.keyboard.press("Tab")
        page.keyboard.insert_text(text)
    page.keyboard.press("Enter")
    request = {"run": "bare", "pairs": [{"seq1": FIRST, "seq2": SECOND}]}
    (result,) = client.post("/api/predict", json=request).json()["results"]
    expect(page.locator("#answer-hint")).to_contain_text(f"{result['score']:.3f}")
    expect(page.locator("#probability")).to_have_text(f"{result['probability']:.2f}")

    logo = page.get_by_role("img", name="Logo of Sequence 1")
    assert PLANTED_WORD[:-1] in logo.get_attribute("aria-label")
    page.get_by_label("Move along Sequence 1").press("Home")
    assert f": {FIRST[:20]}" in logo.get_attribute("aria-label")
    page.get_by_label("Sequence 2", exact=True).press("A")
    expect(page.locator("#probability")).to_be_empty()


@pytest.mark.parametrize(
    ("run", "labels"), [("demo", ["Sequence of the partner"]), ("demo-pairs", ["Region 1", "Region 2"])]
)
def test_example_fills_the_fields_that_the_model_reads(page, run, labels):
    page.goto("/?run=bare")
    page.get_by_label("Run", exact=True).select_option(run)
    click_button(page, "Example")
    expect(page.locator("#logos figure")).to_have_count(len(labels))
    expect(page.get_by_role("textbox")).to_have_count(len(labels))
    assert all(page.get_by_label(label).input_value() for label in labels)
    assert float(page.locator("#probability").inner_text().lstrip("> ")) > 0.5


def test_pasted_text_can_be_restored_after_examples(page):
    page.goto("/?run=bare")
    fill_pair(page)
    first_field = page.get_by_label("Sequence 1", exact=True)
    for _ in range(2):
        previous_text = first_field.input_value()
        click_button(page, "Example")
        expect(first_field).not_to_have_value(previous_text)
    click_button(page, "Restore my text")
    expect(first_field).to_have_value(FIRST)
    expect(page.get_by_label("Sequence 2", exact=True)).to_have_value(SECOND)


def test_error_is_shown_beside_its_field_and_the_text_is_kept(page):
    page.goto("/?run=bare")
    expected_errors = {
        "MKTAYIAKQRQISFVK": "protein",
        "": "empty",
        "ACG": "too short",
        "chr2 23659 24159": "This is a region",
        f"{FIRST}\n>second\n{SECOND}": "2 FASTA records",
        f">a {FIRST} >b {SECOND}": "2 FASTA records",
    }
    second_field = page.get_by_label("Sequence 2")
    for text, expected_error in expected_errors.items():
        fill_pair(page, second=text)
        click_button(page, "Predict")
        expect(page.locator("#seq2-error")).to_contain_text(expected_error)
        expect(second_field).to_be_focused()
        expect(second_field).to_have_attribute("aria-invalid", "true")
        assert (page.get_by_label("Sequence 1").input_value(), second_field.input_value()) == (FIRST, text)
    fill_pair(page, second=f">name {SECOND}")
    click_button(page, "Predict")
    expect(page.locator("#probability")).not_to_be_empty()


def test_back_and_reload_keep_the_model_and_the_locus(page, simulated):
    page.goto("/?run=demo")
    page.get_by_label("Model").select_option("odh3-mtl")
    page.get_by_label("Locus").select_option(simulated.tasks[2])
    page.get_by_role("link", name="API").click()
    for navigate in (page.go_back, page.reload):
        navigate()
        expect(page.get_by_label("Model")).to_have_value("odh3-mtl")
        expect(page.get_by_label("Locus")).to_have_value(simulated.tasks[2])


def test_unknown_run_or_model_in_the_url_is_reported(page):
    assert page.goto("/?run=absent").status == 404
    expect(page.get_by_role("main")).to_contain_text("has no run 'absent'")
    page.goto("/?run=bare&model=absent")
    expect(page.locator("#model-error")).to_contain_text("has no model 'absent'")


def test_failed_model_load_can_be_retried(page):
    page.route("**/api/model?*", lambda route: route.abort(), times=1)
    page.goto("/?run=bare")
    expect(page.locator("#run-error")).to_contain_text("does not respond")
    click_button(page, "Try again")
    expect(page.locator("#trust")).to_contain_text("beats controls")
    expect(page.locator("#run-error")).to_be_empty()


def test_replaced_run_in_an_s3_store_shows_its_new_verdict(page, store_path, tmp_path):
    def upload_run(auc):
        run = Store(tmp_path / str(auc)).locate_run("bare")
        shutil.copytree(Store(store_path).run("bare").directory.url, run.directory.url)
        verdicts = run.verdicts.assign(auc=auc, value=auc)
        (run.directory / "tables").remove("verdicts")
        run.write_table("verdicts", verdicts)
        manifest = run.manifest
        manifest.created += auc
        manifest.file_sizes = {}
        manifest.tables = run.list_tables()
        run.directory.write("run.json", manifest.dump())
        filesystem = Store("s3://served/store").directory.fs
        filesystem.put(f"{run.directory.url}/", "served/store/runs/bare", recursive=True)

    with s3.start_moto_server("served"), start_server("s3://served/store") as s3_client:
        upload_run(0.91)
        page.goto(str(s3_client.base_url))
        expect(page.locator("#trust")).to_contain_text("AUC 0.91")
        upload_run(0.62)
        fill_pair(page)
        click_button(page, "Predict")
        expect(page.locator("#probability")).not_to_be_empty()
        assert "AUC 0.62" in page.locator("#trust").inner_text()


def test_upload_returns_a_table_and_escapes_markup(page):
    page.goto("/runs")
    page.get_by_role("link", name=f"Predict with {MARKUP}").click()
    upload_text(page, "not a table", "<i>pairs.tsv")
    expect(page.locator("#file-error")).to_contain_text("<i>pairs.tsv")
    rows = [("AC", "GT"), *[(FIRST, SECOND)] * 27, (FIRST, ""), (FIRST, SECOND[:20])]
    upload_text(page, format_pairs_table(rows).partition("\n")[2], "<i>pairs.tsv")
    expect(page.locator("#scored")).to_contain_text("30 rows from <i>pairs.tsv")
    expect(page.locator("#scored .notes")).to_contain_text("under half")
    assert "1 sequences" not in page.locator("#scored").inner_text()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the table").click()
    probabilities = pd.read_csv(download.value.path(), sep="\t")["probability"]
    assert probabilities.index[probabilities.isna()].tolist() == [0, 28]
    assert page.get_by_label("Run", exact=True).input_value() == MARKUP


def test_file_modified_after_selection_is_requested_again(page, tmp_path):
    path = tmp_path / "pairs.tsv"
    path.write_text("not a table")
    os.utime(path, (1e9, 1e9))
    page.goto("/?run=bare")
    page.get_by_label("File to score").set_input_files(path)
    click_button(page, "Score the file")
    expect(page.locator("#file-error")).to_contain_text("pairs.tsv")
    path.write_text(format_pairs_table([(FIRST, SECOND)]))
    click_button(page, "Score the file")
    expect(page.locator("#file-error")).to_contain_text("has changed since you chose it")
    page.get_by_label("File to score").set_input_files(path)
    click_button(page, "Score the file")
    expect(page.locator("#scored")).to_contain_text("1 row from pairs.tsv")

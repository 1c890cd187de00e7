import shutil

import pytest
from playwright.sync_api import expect

from loopcast.store.manifest import MANIFEST_FILE_NAME, Manifest
from loopcast.store.store import Store
from support import chromium
from support.serving import start_server
from support.web import MARKUP, train_on_pairs

TIMEOUT_MS = 60_000  # a first response may have to compile kernels

browser = chromium.browser


@pytest.fixture(scope="package")
def store_path(tmp_path_factory, locus_run, pair_run):
    """A store of the demo's runs, `bare` (of sequence pairs), its copy named MARKUP, and a failed run."""
    directory = tmp_path_factory.mktemp("served")
    bare_run = train_on_pairs(directory, "bare", ["kmer4-ridge", "odh3-svm"])
    store = Store(directory)
    for name, run in {"demo": locus_run, "demo-pairs": pair_run, MARKUP: bare_run}.items():
        shutil.copytree(run.directory.url, store.locate_run(name).directory.url)
    failed = Manifest("locus", {}, {}, state="failed", error="/secret/lab/loops.bedpe:3: <b>not</b> a number")
    store.locate_run("broken").directory.write(MANIFEST_FILE_NAME, failed.dump())
    return directory


@pytest.fixture(scope="package")
def client(store_path, simulated):
    with start_server(store_path, genome=[simulated.genome]) as client:
        yield client


@pytest.fixture(scope="package")
def limited_client(store_path):
    """The client of a server with no genome and with low limits."""
    limits = {
        "body_bytes": 50_000,
        "pair_count": 3,
        "upload_bytes": 200_000,
        "upload_row_count": 50,
        "query_row_count": 20,
        "query_result_bytes": 10_000,
    }
    with start_server(store_path, limits=limits) as client:
        yield client


@pytest.fixture
def page(browser, client):
    """A browser page that must raise no script error and request nothing from another host."""
    page = browser.new_page(base_url=str(client.base_url))
    errors = []
    requested_urls = []
    page.set_default_timeout(TIMEOUT_MS)
    expect.set_options(timeout=TIMEOUT_MS)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    page.on("request", lambda request: requested_urls.append(request.url.removeprefix("blob:")))
    yield page
    page.close()
    assert errors == []
    assert all(url.startswith("http://127.0.0.1:") for url in requested_urls)

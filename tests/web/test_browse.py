"""The Browse page and its endpoint."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import loopcast
from loopcast.core.regions import Region
from loopcast.runs.map_run import StoredMap
from loopcast.store.store import Store
from loopcast.web.browse_layers import make_band
from support.chromium import click_button
from support.cli import run_cli
from support.serving import start_server

REGION = "chrA:1000001-1400000"
RED_PIXEL_COUNT = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((red, index) => index % 4 === 0 && red > data[index + 2] + 30).length;
}"""


@pytest.fixture(scope="module")
def client(tmp_path_factory, map_run, pair_run, locus_run, simulated, simulated_map):
    """The client of a server with a map run, a loop run, and both of their genomes."""
    directory = tmp_path_factory.mktemp("browse")
    for run in (pair_run, locus_run, map_run):
        shutil.copytree(run.directory.url, Store(directory).locate_run(run.name).directory.url)
    genes = directory / "genes.bed"
    genes.write_text("chrA\t1200000\t1200500\tALPHA1\nchrB\t100\t600\t<b>beta\n")
    files = {"tracks": {"peaks": simulated_map.peaks}, "genes": str(genes)}
    with start_server(directory, genome=[simulated.genome, simulated_map.genome], **files) as client:
        yield client


def get_view(client, run, **parameters):
    response = client.get("/api/browse", params={"run": run, **parameters})
    assert response.status_code == 200, response.text
    return response.json()


def to_array(band):
    return np.array(band["values"], float)


def test_maps_match_a_scan(client, map_scan):
    view = get_view(client, "demo-map", region=REGION)
    for band, name in ((view["reference"]["map"], "predicted"), (view["observed_map"], "observed")):
        assert (band["start"], band["resolution"]) == (900_000, 5_000)
        expected = StoredMap.open(map_scan).read_band(Region("chrA", 900_000, 1_500_000), name)
        values = to_array(band)
        np.testing.assert_allclose(values, expected[:, : values.shape[1]], atol=1e-3)
    assert [gene["name"] for gene in view["genes"]] == ["ALPHA1"]
    assert sum(view["tracks"][0]["values"]) > 0
    assert any("learned from chrA" in note for note in view["notes"])


def test_contacts_option_gives_the_observed_map(client, map_run, simulated_map, tmp_path):
    expected = get_view(client, "demo-map", region=REGION)["observed_map"]
    with start_server(tmp_path, genome=[simulated_map.genome], contacts=[simulated_map.contacts]) as other:
        observed = get_view(other, [], region=REGION)["observed_map"]
    np.testing.assert_allclose(to_array(observed)[:, :40], to_array(expected)[:, :40], atol=1e-3)


def test_loops_match_a_scan(client, pair_run, simulated, store):
    job = loopcast.ScanJob(
        run=pair_run.name,
        genome=simulated.genome,
        chrom="chr2",
        name="browse-scan",
        store=store,
        engine="inline",
    )
    expected = loopcast.run(job, quiet=True).table("scores").nlargest(10, "probability")
    loops = get_view(client, "demo-pairs", region="chr2")["reference"]["loops"][:10]
    assert [(loop["start1"], loop["start2"]) for loop in loops] == list(
        zip(expected["start1"], expected["start2"], strict=False)
    )
    assert [loop["probability"] for loop in loops] == pytest.approx(
        expected["probability"].tolist(), abs=1e-5
    )


def test_deleted_anchor_loses_its_loops(client):
    best = get_view(client, "demo-pairs", region="chr2")["reference"]["loops"][0]
    variant = f"chr2:{best['start1'] - 500}-{best['end1'] + 500}:DEL"
    view = get_view(client, "demo-pairs", region="chr2", variant=variant)
    assert all(loop["start1"] != best["start1"] for loop in view["alternative"]["loops"])
    effects = {(row["loop"]["start1"], row["loop"]["start2"]): row["effect"] for row in view["loop_changes"]}
    assert effects[best["start1"], best["start2"]] == "lost"


def test_inversion_flips_sites_and_changes_only_the_nearby_map(client):
    view = get_view(client, "demo-map", region=REGION, variant="chrA:1100001-1300000:INV")
    reference, alternative = (
        {site["position"]: site["strand"] for site in view[allele]["sites"]}
        for allele in ("reference", "alternative")
    )
    flipped = {position for position, strand in reference.items() if alternative[position] != strand}
    assert flipped and flipped == {position for position in reference if 1_100_000 <= position < 1_300_000}
    assert np.nanmax(np.abs(to_array(view["alternative"]["map"]) - to_array(view["reference"]["map"]))) > 0.1
    distant = get_view(client, "demo-map", region=REGION, variant="chrB:1100001-1300000:INV")
    assert distant["alternative"] == distant["reference"]


@pytest.mark.parametrize(
    ("parameters", "field", "expected_message"),
    [
        ({"run": "demo"}, "run", "Use the Predict page"),
        ({"run": ["demo-map", "demo-map"]}, "run", "at most one map run"),
        ({"region": "ALPHA2"}, "region", "Did you mean 'ALPHA1'"),
        ({"region": "chrA:9Mb-10Mb"}, "region", "beyond the end"),
        ({"region": "chr1:1-200000"}, "region", "is empty on chr1"),
        ({"variant": "chrA:1000"}, "variant", "not a variant"),
    ],
)
def test_invalid_request_names_its_field(client, parameters, field, expected_message):
    response = client.get("/api/browse", params={"run": "demo-map"} | parameters)
    assert (response.status_code, response.json()["field"]) == (400, field)
    assert expected_message in response.json()["detail"]


def test_missing_track_and_wide_region_are_rejected(map_run, simulated_map, store):
    with start_server(store, limits={"view_bases": 100_000}, genome=[simulated_map.genome]) as other:
        assert "--track peaks=FILE" in other.get("/api/browse", params={"run": "demo-map"}).json()["detail"]
        assert "limit is 100,000" in other.get("/api/browse", params={"region": REGION}).json()["detail"]
    assert "need --genome" in run_cli("serve", "--track", f"peaks={simulated_map.peaks}").err


def test_wide_band_is_averaged_like_the_dense_matrix():
    matrix = np.random.default_rng(0).normal(size=(1_300, 1_300))
    band = np.array([matrix[row, row : row + 20] for row in range(1_200)])
    coarse = make_band(band, Region("chr2", 0, 1_200_000), 1_000, 20)
    assert coarse.resolution == 2_000
    assert coarse.values[7][3] == pytest.approx(matrix[14:16, 20:22].mean(), abs=1e-3)


def test_gene_search_pan_zoom_and_history(page):
    location = page.locator("#location")
    page.goto("/browse")
    expect(page.get_by_label("Map run")).to_have_value("demo-map")
    expect(page.locator("#trust")).to_contain_text("beats controls")
    page.get_by_label("Region or gene").fill("alpha1")
    page.keyboard.press("Enter")
    expect(location).to_have_text("chrA:200,251-2,200,250")
    assert page.locator("canvas").evaluate(RED_PIXEL_COUNT) > 1_000
    click_button(page, "Zoom in")
    expect(location).to_have_text("chrA:700,251-1,700,250")
    expect(page.locator("#browse")).to_have_attribute("aria-busy", "false")
    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 60)
    expect(page.locator("#readout")).to_contain_text("\N{MULTIPLICATION SIGN}")
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.25, box["y"] + 60)
    page.mouse.up()
    expect(location).to_have_text("chrA:1,200,251-2,200,250")
    page.reload()
    expect(location).to_have_text("chrA:1,200,251-2,200,250")
    page.go_back()
    expect(location).to_have_text("chrA:700,251-1,700,250")


def test_variant_shows_both_alleles_and_moves_the_view(page):
    page.goto(f"/browse?run=demo-map&region={REGION}")
    page.get_by_label("Variant").fill("nonsense")
    click_button(page, "Show")
    expect(page.locator("#variant-error")).to_contain_text("not a variant")
    page.get_by_label("Variant").fill("chrB\t900000\t.\tN\t<DEL>\t.\tPASS\tSVTYPE=DEL;END=1000000")
    click_button(page, "Show")
    expect(page.locator("#location")).to_contain_text("chrB:")
    reference, alternative = (canvas.bounding_box() for canvas in page.locator("canvas").all())
    assert reference["y"] == alternative["y"] and reference["x"] < alternative["x"]
    assert "variant=chrB" in page.url


def test_loop_run_lists_loops_and_fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto("/runs")
    page.get_by_role("link", name="Browse demo-pairs").click()
    expect(page.get_by_role("row")).to_have_count(11)
    assert page.evaluate("document.documentElement.scrollWidth") == 320

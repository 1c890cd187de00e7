import cooler
import numpy as np
import pandas as pd
import pyBigWig
import pytest

import loopcast
from loopcast.core.errors import InputError
from loopcast.runs.map_run import StoredMap


@pytest.fixture(scope="module")
def band(map_scan):
    stored = StoredMap.open(map_scan)
    return stored.read_band(stored.get_whole_chromosome("chrB"))


@pytest.fixture(scope="module")
def inputs(simulated_map):
    return {"genome": simulated_map.genome, "track": {"peaks": simulated_map.peaks}}


def test_cool_holds_contacts_with_the_observed_distance_decay(map_scan, band, simulated_map, tmp_path):
    pixel_count = loopcast.export(map_scan, tmp_path / "map.cool")
    exported = cooler.Cooler(str(tmp_path / "map.cool"))
    assert cooler.fileops.is_cooler(exported.uri)
    assert pixel_count == exported.info["nnz"] == 1_000 * 41 - 2 * 820
    matrix = exported.matrix().fetch("chrB")
    observed = cooler.Cooler(simulated_map.contacts).matrix().fetch("chrB")
    for diagonal in (1, 10, 40):
        log_ratios = np.log(matrix.diagonal(diagonal)) - band[:-diagonal, diagonal]
        assert np.ptp(log_ratios) < 1e-5
        assert matrix.diagonal(diagonal).mean() == pytest.approx(observed.diagonal(diagonal).mean(), rel=0.2)
    assert not matrix.diagonal(41).any()


def test_mcool_resolutions_hold_the_same_total(map_scan, tmp_path):
    path = str(tmp_path / "map.mcool")
    loopcast.export(map_scan, path)
    assert cooler.fileops.is_multires_file(path)
    maps = [cooler.Cooler(f"{path}::{group}") for group in cooler.fileops.list_coolers(path)]
    assert sorted(exported.binsize for exported in maps) == [5_000, 10_000, 20_000, 50_000]
    totals = [np.triu(exported.matrix().fetch("chrA")).sum() for exported in maps]
    assert totals == pytest.approx([totals[0]] * 4, rel=1e-5)


def test_boundaries_and_insulation_are_exported(map_scan, tmp_path):
    boundaries = map_scan.table("boundaries")
    assert loopcast.export(map_scan, tmp_path / "b.bed") == len(boundaries)
    assert pd.read_table(tmp_path / "b.bed", header=None)[1].tolist() == boundaries["start"].tolist()
    loopcast.export(map_scan, tmp_path / "i.bw")
    with pyBigWig.open(str(tmp_path / "i.bw")) as bigwig:
        values = [bigwig.values(row.chrom, row.start, row.start + 1)[0] for row in boundaries.itertuples()]
    assert values == pytest.approx(boundaries["insulation"].tolist(), abs=1e-6)


def test_export_refuses_other_formats_and_existing_files(map_scan, tmp_path):
    with pytest.raises(InputError, match="no format for a map"):
        loopcast.export(map_scan, tmp_path / "map.meme")
    (tmp_path / "map.cool").write_text("kept")
    with pytest.raises(InputError, match="exists"):
        loopcast.export(map_scan, tmp_path / "map.cool")


def test_predict_scores_the_pixels_of_the_scan(map_run, band, inputs, tmp_path):
    rows = [
        "chrB 500000 505000 chrB 551000 552000 forward",
        "chrB 551000 552000 chrB 500000 505000 swapped",
        "chrB 500000 505000 chrB 900000 905000 far",
        "chrA 500000 505000 chrB 550000 555000 trans",
        "chrZ 500000 505000 chrZ 550000 555000 absent",
    ]
    (tmp_path / "pairs.bedpe").write_text("\n".join(rows).replace(" ", "\t"))
    table = loopcast.predict(map_run, tmp_path / "pairs.bedpe", **inputs)
    assert table["score"][:2].tolist() == pytest.approx([band[100, 10]] * 2, abs=1e-5)
    assert table["score"][2:].isna().all()
    assert table["reason"][2:].tolist() == [
        "more than 200,000 bp apart",
        "on two chromosomes",
        "not on the genome",
    ]
    assert table["name"].tolist() == [row.split()[-1] for row in rows]


def test_plot_draws_stored_and_new_predictions_alike(map_run, map_scan, simulated_map, inputs, tmp_path):
    (tmp_path / "genes.bed").write_text("chrB\t600000\t640000\tGENE$1\n")
    stored = loopcast.plot(map_scan, "B:500kb-1Mb", tmp_path / "a.png", genes=tmp_path / "genes.bed")
    predicted = loopcast.plot(map_run, "chrB:500kb-1Mb", contacts=simulated_map.contacts, **inputs)
    labels = [axes.get_ylabel() for axes in stored.axes]
    assert labels == ["predicted", "observed", "motif sites", "insulation", "peaks", "genes"]
    assert stored.axes[-1].texts[0].get_text() == "GENE$1"
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    for row in (0, 1):
        np.testing.assert_allclose(
            *(f.axes[row].images[0].get_array() for f in (stored, predicted)), atol=1e-5
        )


@pytest.mark.parametrize(
    ("region", "name", "message"),
    [
        ("chrZ:1-100000", "a.png", "no chromosome 'chrZ'"),
        ("chrB:3Mb-4Mb", "a.png", "beyond the end"),
        ("chrB:1-6000", "a.png", "under 4 bins"),
        ("chrB:1-100000", "a.txt", "no figure format"),
    ],
)
def test_plot_refuses_bad_regions_and_names(map_scan, tmp_path, region, name, message):
    with pytest.raises(InputError, match=message):
        loopcast.plot(map_scan, region, tmp_path / name)


def test_the_report_shows_three_regions_and_each_track(map_run):
    page = map_run.directory.read("report.html").decode()
    expected = [
        "beats its controls",
        "The best region",
        "A typical region",
        "The worst region",
        "What it adds",
    ]
    assert [text for text in expected if text not in page] == []

"""DataFrames, Cooler objects and paths give the same results as files."""

from pathlib import Path

import bioframe
import cooler
import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.core.locations import to_location
from loopcast.core.notes import Notes
from loopcast.formats.contacts.open import open_contacts
from loopcast.formats.peaks import read_peaks
from support.contacts import SIZE, simulate_map, to_dense, write_cool


def test_predict_takes_a_data_frame(pair_run):
    spec = pair_run.manifest.spec
    loops = bioframe.read_table(spec["loops"][0], schema="bedpe", comment="#").iloc[:, :6]
    genome = Path(spec["genome"][0])
    expected = loopcast.predict(pair_run, spec["loops"][0], genome=genome)["probability"]
    actual = loopcast.predict(pair_run, loops[::-3], genome=genome)["probability"]
    np.testing.assert_allclose(actual, expected[::-3])


def test_variants_takes_data_frames(pair_run):
    spec = pair_run.manifest.spec
    loops = bioframe.read_table(spec["loops"][0], schema="bedpe", comment="#").iloc[:1, :6]
    chrom, start = loops.loc[0, ["chrom1", "start1"]]
    variant = pd.DataFrame({"chrom": [chrom], "start": start, "end": start + 400, "svtype": "DEL"})
    effects = loopcast.variants(pair_run, variant, genome=spec["genome"], loops=loops)
    assert effects["ref_probability"].notna().tolist() == [True]


def test_job_with_data_frames_resumes_by_content(tmp_path):
    loops = pd.DataFrame(
        {"chrom1": "1", "start1": [1000], "end1": 2000, "chrom2": "1", "start2": 9000, "end2": 9500}
    )
    features = bioframe.from_any([("chr1", 3000, 4000)])
    options = {"store": tmp_path, "engine": "inline"}
    run = loopcast.run(loopcast.ProfileJob(loops=loops, features=features, **options), quiet=True)
    assert len(run.table("profile"))
    rerun = loopcast.run(loopcast.ProfileJob(loops=[loops.copy()], features=features, **options), quiet=True)
    assert rerun.name == run.name
    assert to_location(features.assign(end=4001)) != to_location(features)


def test_bioframe_peaks_keep_summit_and_signal(tmp_path):
    path = tmp_path / "peaks.narrowPeak"
    path.write_text("chr1\t1000\t1100\tp\t7\t.\t5.5\t-1\t2\t10\n")
    job = loopcast.ScanJob(
        run="r", genome="g.fa", track={"ctcf": bioframe.read_table(str(path), schema="narrowPeak")}
    )
    assert read_peaks(job.track["ctcf"], Notes())[["summit", "value"]].to_numpy().tolist() == [[1010, 5.5]]


def test_named_index_becomes_columns():
    regions = bioframe.from_any([("chr1", 30, 40)]).set_index("chrom")
    assert loopcast.check(regions)[["kind", "usable"]].to_numpy().tolist() == [["regions", 1]]


@pytest.mark.parametrize("group", ["", f"::/resolutions/{SIZE}"])
def test_cooler_and_its_pixel_table(tmp_path, group):
    matrix, _ = simulate_map(30)
    contact_map = cooler.Cooler(write_cool(f"{tmp_path}/x.cool{group}", matrix))
    for contacts in (contact_map, contact_map.pixels(join=True)[:]):
        (location,) = loopcast.LocusJob(genome="g.fa", contacts=contacts).contacts
        np.testing.assert_array_equal(to_dense(open_contacts(location, Notes()), "chr1"), matrix)

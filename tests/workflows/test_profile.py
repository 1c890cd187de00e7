import numpy as np
import pandas as pd
import pytest

import loopcast
from support import cli
from support.contacts import write_rows

STARTS = np.arange(1, 200) * 1_000_000 + np.random.default_rng(0).integers(300_000, size=199)


@pytest.fixture
def files(tmp_path):
    """Two files of loops of one name, with features at the anchors of the first alone."""
    paths = []
    for directory, shift in (("on", 0), ("off", 400_000)):
        (tmp_path / directory).mkdir()
        rows = [("chr1", s, s + 100, "chr1", s + 100_000, s + 100_100) for s in STARTS + shift]
        paths += ["--loops", write_rows(tmp_path / directory / "loops.bedpe", rows)]
    return [*paths, "--store", tmp_path]


def write_features(path, chrom):
    return write_rows(path, [(chrom, s, s + 100) for s in np.append(STARTS, STARTS + 100_000)])


def test_anchor_enrichment_is_independent_of_chromosome_name_style(files, tmp_path):
    for name, chrom in (("same", "chr1"), ("other", "1")):
        result = cli.run_cli(
            "profile", *files, "--features", write_features(tmp_path / name, chrom), "--name", name
        )
    printed = result.table.set_index(["loops", "part"])
    assert printed["enrichment"][files[1], "anchors"] > 20
    assert printed["observed"][files[1], "between"] == printed["observed"][files[3], "anchors"] == 0
    assert "renamed" in result.err
    pd.testing.assert_frame_equal(
        *(loopcast.Store(tmp_path).run(run).table("profile") for run in ("same", "other"))
    )
    assert cli.run_cli("export", "same", "--out", tmp_path / "p.tsv", "--store", tmp_path).code == 0
    assert pd.read_csv(tmp_path / "p.tsv", sep="\t")["loops"].nunique() == 2


def test_files_without_a_common_chromosome_are_rejected(files, tmp_path):
    result = cli.run_cli("profile", *files, "--features", write_features(tmp_path / "f.bed", "2L"))
    assert result.code == 2 and "chr1" in result.err and "2L" in result.err

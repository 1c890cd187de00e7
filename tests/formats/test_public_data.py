"""Public files load as they are, with the row counts that their sources give."""

import hashlib

import numpy as np
import pytest

from loopcast.core.sequences import to_text
from loopcast.formats.detect import detect_file_kind
from loopcast.formats.genome import open_genome
from loopcast.formats.loops import read_layout, read_pairs
from loopcast.formats.motifs import read_motifs
from loopcast.formats.regions import read_regions
from loopcast.formats.sequences import read_sequence_pairs

HG19 = {"chr5": 180_915_260, "chr7": 159_138_663, "chr20": 63_025_520, "chr21": 48_129_895}
LOOPS = {
    "pairs/deepyy1/K562_pos_loop.csv.gz": ("YY1 loop list", 5521),
    "pairs/deepyy1/K562_neg_loop.csv.gz": ("YY1 loop list", 5530),
    "pairs/deepyy1/HCT116_pos_loop.csv.gz": ("YY1 loop list", 2994),
    "pairs/deepyy1/HCT116_neg_loop.csv.gz": ("YY1 loop list", 3000),
    "pairs/loops/K562_HiCCUPS_looplist.hg19.txt.gz": ("HiCCUPS", 6057),
    "pairs/loops/GM12878_HiCCUPS_looplist.hg19.txt.gz": ("HiCCUPS", 9448),
    "pairs/loops/K562_CTCF_ChIAPET.hg19.bedpe.gz": ("BEDPE", 24_887),
    "pairs/loops/GM12878_H3K27ac_HiChIP.hg19.bedpe.gz": ("BEDPE", 6396),
    "pairs/targetfinder/K562_ep_pairs_chr20_chr21.hg19.csv.gz": ("BEDPE", 1547),
    "pairs/formats/hichipper.filt.intra.loop_counts.bedpe.gz": ("hichipper", 300),
    "pairs/formats/mango.interactions.all.mango.gz": ("Mango", 300),
    "pairs/formats/mustache.tsv.gz": ("Mustache", 300),
    "pairs/formats/fithic.significances.txt.gz": ("Fit-Hi-C", 299),
    "pairs/formats/chicago.ibed.gz": ("ibed", 299),
    "pairs/formats/washu_longrange.txt.gz": ("washU longrange", 300),
    "pairs/formats/washu_legacy.txt.gz": ("washU text", 300),
    "pairs/formats/juicer_hiccups.merged_loops.bedpe.gz": ("HiCCUPS", 291),
    "sanyal2012_5c/GM12878.peaks.bedpe": ("BEDPE", 398),
    "sanyal2012_5c/K562.peaks.bedpe": ("BEDPE", 260),
    "sanyal2012_5c/HeLa-S3.peaks.bedpe": ("BEDPE", 399),
    "sanyal2012_5c/peaks.tsv": ("BEDPE", 1057),
    "sanyal2012_5c/peaks_all_regions.tsv": ("BEDPE", 4782),
}
REGIONS = {
    "pairs/peaks/K562_YY1.hg19.narrowPeak.gz": 24_059,
    "pairs/peaks/K562_CTCF.hg19.narrowPeak.gz": 45_603,
    "pairs/peaks/K562_RAD21.hg19.narrowPeak.gz": 34_725,
    "pairs/origins/K562_train_pos.hg19.bed.gz": 44_080,
    "pairs/origins/K562_train_neg.hg19.bed.gz": 44_780,
    "pairs/origins/K562_test_pos.hg19.bed.gz": 18_891,
    "pairs/origins/K562_test_neg.hg19.bed.gz": 19_191,
    "pairs/origins/HCT116_pos.hg19.bed.gz": 39_999,
    "pairs/origins/HCT116_neg.hg19.bed.gz": 40_000,
    "sanyal2012_5c/fragments.bed": 618,
    "sanyal2012_5c/tss_fragments.bed": 165,
    "sanyal2012_5c/fragments.tsv": 783,
    "sanyal2012_5c/fragments_all_regions.tsv": 2791,
    "sanyal2012_5c/loci.tsv": 256,
}
SEQUENCE_PAIRS = {
    "deepyy1/K562_train.tsv.gz": (7729, 3863),
    "deepyy1/K562_test.tsv.gz": (3314, 1657),
    "deepyy1/HCT116_train.tsv.gz": (4192, 2095),
    "deepyy1/HCT116_test.tsv.gz": (1797, 898),
    "deepyy1/original_excerpt.fa": (200, 200),
    "deeploop_ctcf/K562_FF_train.tsv.gz": (2228, 1114),
    "deeploop_ctcf/K562_FF_test.tsv.gz": (956, 478),
    "deeploop_ctcf/K562_FR_train.tsv.gz": (16_554, 8277),
    "deeploop_ctcf/K562_FR_test.tsv.gz": (7094, 3547),
    "deeploop_ctcf/K562_RF_train.tsv.gz": (454, 227),
    "deeploop_ctcf/K562_RF_test.tsv.gz": (194, 97),
    "deeploop_ctcf/K562_RR_train.tsv.gz": (2108, 1054),
    "deeploop_ctcf/K562_RR_test.tsv.gz": (904, 452),
}


@pytest.mark.parametrize("name", LOOPS)
def test_loops(data, notes, name):
    path = str(data / name)
    assert detect_file_kind(path) == "loops"
    assert (read_layout(path, notes).name, len(read_pairs(path, notes, resolution=10_000))) == LOOPS[name]


@pytest.mark.parametrize("name", REGIONS)
def test_regions(data, notes, name):
    path = str(data / name)
    assert (detect_file_kind(path), len(read_regions(path, notes))) == ("regions", REGIONS[name])


@pytest.mark.parametrize("name", SEQUENCE_PAIRS)
def test_sequence_pairs(data, notes, name):
    path = str(data / "pairs" / name)
    pairs = read_sequence_pairs(path, notes, labelled=True)
    assert (detect_file_kind(path), len(pairs), pairs["label"].sum()) == (
        "sequence-pairs",
        *SEQUENCE_PAIRS[name],
    )


def test_jaspar_and_meme_agree(data, notes):
    motifs = read_motifs(str(data / "pairs/motifs/YY1_CTCF.meme"), notes)
    assert [motif.width for motif in motifs] == [6, 12, 12, 8, 19, 15]
    for motif in motifs:
        (same,) = read_motifs(str(data / f"pairs/motifs/{motif.name.split()[0]}.jaspar"), notes)
        np.testing.assert_allclose(same.probabilities, motif.probabilities, atol=1e-5)


def test_genomes(data, notes):
    names = ["chr5.ENm002_only", "chr7.ENm001_only", "chr20", "chr21"]
    genome = open_genome([str(data / f"hg19/{name}.fa.gz") for name in names], notes)
    assert genome.lengths == open_genome([str(data / "hg19/encode_regions.fa.gz")], notes).lengths == HG19
    bases = to_text(genome.fetch("chr20", 0, HG19["chr20"]))
    assert hashlib.md5(bases.encode()).hexdigest() == "0dec9660ec1efaaf33281c0d5ea2560f"
    assert not list(notes)

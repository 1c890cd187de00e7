import numpy as np
import pandas as pd
import pytest

from loopcast.core.edits import Breakend, Edit, Junction
from loopcast.core.haplotypes import HaplotypeGenome
from loopcast.core.notes import Notes
from loopcast.core.rearrangements import find_compatible_variants
from loopcast.core.sequences import to_codes, to_text
from loopcast.formats.variant_alleles import make_variants
from loopcast.formats.variants import read_variants
from support.edited_genomes import (
    VARIANT_TYPES,
    draw_bases,
    reverse_complement_text,
    simulate_variant,
    write_vcf,
)
from support.genomes import MemoryGenome

CHROMOSOMES = {chrom: draw_bases(np.random.default_rng(seed), 3_000) for seed, chrom in enumerate("ab")}
GENOME = MemoryGenome({chrom: to_codes(text) for chrom, text in CHROMOSOMES.items()})


def read_contigs(genome):
    return [to_text(genome.fetch(name, 0, length)) for name, length in genome.lengths.items()]


def apply_variants(*variants):
    return HaplotypeGenome.from_variants(GENOME, variants)


def load_variants(path, records):
    return make_variants(read_variants(str(write_vcf(path, records)), GENOME, Notes()))


@pytest.mark.parametrize("variant_type", VARIANT_TYPES)
def test_contig_equals_the_edited_text(variant_type, tmp_path):
    rng = np.random.default_rng(0)
    simulated = [
        simulate_variant(variant_type, rng, CHROMOSOMES, "a", rng.integers(1, 2_000), length, mate)
        for length in (7, 49, 50, 51, 200, 900)
        for mate in (("a", 2_500), ("a", 40), ("b", 1_000))
    ]
    variants = load_variants(tmp_path / "a.vcf", [variant.record for variant in simulated])
    spelt_out = load_variants(tmp_path / "b.vcf", [variant.spelt_out_record for variant in simulated])
    for expected, variant, spelt_out_variant in zip(simulated, variants, spelt_out, strict=True):
        text = read_contigs(apply_variants(variant))[0]
        assert expected.edited_text in (text, reverse_complement_text(text))
        assert to_text(np.array(variant.codes)) == to_text(spelt_out_variant.codes)
        assert variant[:-1] == spelt_out_variant[:-1]


@pytest.mark.parametrize("seed", range(8))
def test_many_edits_are_read_and_lifted_as_the_text_is_edited(seed):
    rng = np.random.default_rng(seed)
    candidates = [
        Edit("replacement", "a", start, start + rng.integers(4), to_codes(draw_bases(rng, rng.integers(4))))
        for start in rng.integers(0, 2_990, 150)
    ]
    large = [("inversion", 300, 700), ("duplication", 900, 1_300), ("replacement", 2_000, 2_200)]
    candidates += [Edit(kind, "a", start, end) for kind, start, end in large]
    edits = [
        edit for edit, kept in zip(candidates, find_compatible_variants(candidates), strict=True) if kept
    ]
    cells = list(CHROMOSOMES["a"])  # what each reference base becomes
    for edit in sorted(edits[:-3], key=lambda edit: -edit.end):
        cells[edit.start : edit.end] = [""] * (edit.end - edit.start)
    for edit in sorted(edits[:-3], key=lambda edit: (edit.end, edit.start)):
        cells[max(edit.end - 1, 0)] += to_text(edit.codes)

    def join(start, end):
        return "".join(cells[start:end])

    expected = join(0, 300) + reverse_complement_text(join(300, 700))
    expected += join(700, 1_300) + join(900, 2_000) + join(2_200, 3_000)
    genome = apply_variants(*edits)
    assert read_contigs(genome) == [expected]
    for start in rng.integers(0, len(expected) - 40, 60):
        assert to_text(genome.fetch("a", start, start + start % 40)) == expected[start : start + start % 40]
    unedited = np.array(
        [at for at, cell in enumerate(cells) if not any(e.start <= at < e.end for e in edits[:-3])]
    )
    indices, lifted = genome.contigs["a"].lift_positions("a", unedited)
    assert (genome.contigs["a"].unlift_positions(lifted)[1] == unedited[indices]).all()


def test_inversion_applied_twice_changes_nothing():
    inversion = Edit("inversion", "a", 100, 2_345)
    once = apply_variants(inversion)
    assert read_contigs(once) != [CHROMOSOMES["a"]]
    assert read_contigs(HaplotypeGenome.from_variants(once, [inversion])) == [CHROMOSOMES["a"]]


def test_two_junctions_make_a_balanced_inversion_or_translocation():
    a, b = CHROMOSOMES.values()
    inverted = apply_variants(
        Junction(Breakend("a", 500, True), Breakend("a", 900, True)),
        Junction(Breakend("a", 500, False), Breakend("a", 900, False)),
    )
    assert read_contigs(inverted) == read_contigs(apply_variants(Edit("inversion", "a", 500, 900)))
    translocated = apply_variants(
        Junction(Breakend("a", 500, True), Breakend("b", 900, False)),
        Junction(Breakend("a", 497, False), Breakend("b", 900, True)),
    )
    assert read_contigs(translocated) == [a[:500] + b[900:], b[:900] + a[497:]]


def test_regions_are_kept_split_or_deleted():
    genome = apply_variants(Edit("replacement", "a", 100, 300), Edit("inversion", "a", 1_000, 1_500))
    regions = pd.DataFrame({"chrom": "a", "start": [10, 150, 250, 1_100], "end": [20, 200, 400, 1_200]})
    assert genome.lift_regions(regions)[["start", "end", "strand", "status"]].to_numpy().tolist() == [
        [10, 20, 1, "kept"],
        [-1, -1, -1, "deleted"],
        [100, 200, 1, "split"],
        [1_100, 1_200, -1, "kept"],
    ]


def test_overlapping_variants_give_way_to_the_larger_or_leftmost():
    base = to_codes("A")
    variants = [
        Edit("replacement", "a", 150, 151, base),
        Edit("replacement", "a", 100, 300),
        Edit("inversion", "a", 250, 600),
        Edit("replacement", "a", 700, 705),
        Edit("replacement", "a", 702, 703, base),
        Edit("inversion", "a", 800, 900),
        Edit("replacement", "a", 850, 851, base),
        Edit("replacement", "a", 898, 902),
    ]
    assert find_compatible_variants(variants).tolist() == [False, True, False, True, False, True, True, False]

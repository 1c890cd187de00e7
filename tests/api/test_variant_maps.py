"""`variants` and `plot --variant` with a map run."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.api.reference_data import open_reference
from loopcast.core.edits import Edit
from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region, parse_region
from loopcast.core.sequences import to_codes
from loopcast.core.tracks import ChromosomeSignal, SignalTrack
from loopcast.formats.variant_alleles import make_variants
from loopcast.formats.variants import parse_typed_variant, read_variants
from loopcast.interpret.map_effects import MapEffectScorer
from loopcast.motifs import selection
from loopcast.runs.map_run import load_map_model
from loopcast.workflows.variants import execution, map_scorer
from loopcast.workflows.variants.preview import open_variant_previewer
from support.edited_genomes import (
    VARIANT_TYPES,
    make_replacement,
    make_snv,
    read_chromosomes,
    reverse_complement_text,
    simulate_variant,
    write_loops,
    write_vcf,
)
from support.genomes import MemoryGenome

read_chromosomes = cache(read_chromosomes)
CHANGE_COLUMNS = ["map_mse", "map_spearman", "insulation_change"]


class UnscaledTrack(SignalTrack):
    """The intervals of one contig of a track, as a plain track of the chromosome `c`."""

    def __init__(self, track, contig, length):
        self.signal = ChromosomeSignal(
            track.read_peaks(contig, 0, length), track.read_signal(contig, 0, length)
        )

    def read_peaks(self, chrom, start, end):
        return self.signal.select_peaks(start, end)

    def read_signal(self, chrom, start, end):
        return self.signal.select_signal(start, end)


@pytest.fixture(scope="module")
def effects(map_run, simulated_map):
    reference = open_reference(simulated_map.genome, {"peaks": simulated_map.peaks}, Notes())
    return MapEffectScorer(load_map_model(map_run), reference)


@pytest.fixture(scope="module")
def site(effects):
    """The position of the strongest oriented site in the middle of chrA."""
    sites = effects.model.site_model.find_sites(effects.reference, "chrA", 1_000_000, 2_000_000, ["peaks"])
    return int(sites.positions[np.argmax(sites.signals[:, 0] * sites.occupancies)])


@pytest.fixture
def chromosomes(simulated_map):
    return read_chromosomes(simulated_map.genome)


@pytest.fixture
def score_records(map_run, simulated_map, tmp_path, monkeypatch):
    monkeypatch.setattr(map_scorer, "STRUCTURAL_BACKGROUND_SIZE", 8)
    monkeypatch.setattr(map_scorer, "SMALL_BACKGROUND_SIZE", 400)

    def score_records(records, genotypes=None, **options):
        vcf = write_vcf(tmp_path / "v.vcf", records, genotypes)
        options = {"track": {"peaks": simulated_map.peaks}} | options
        return loopcast.variants(map_run, vcf, genome=simulated_map.genome, **options)

    return score_records


@pytest.mark.parametrize("variant_type", VARIANT_TYPES)
def test_map_equals_the_prediction_on_the_edited_chromosome(
    variant_type, effects, site, chromosomes, tmp_path
):
    simulated = simulate_variant(
        variant_type, np.random.default_rng(0), chromosomes, "chrA", site - 2, 73_456, ("chrB", 900_123)
    )
    vcf = write_vcf(tmp_path / "v.vcf", [simulated.record])
    haplotype = effects.build_haplotype(
        make_variants(read_variants(str(vcf), effects.reference.genome, Notes()))
    )
    window = effects.align_edits(haplotype)[0]
    contig = window.contig
    text = simulated.edited_text
    if not np.array_equal(haplotype.genome.fetch(contig.name, 0, 99), to_codes(text[:99])):
        text = reverse_complement_text(text)
    track = UnscaledTrack(haplotype.tracks["peaks"], contig.name, contig.length)
    edited = ReferenceData(MemoryGenome({"c": to_codes(text)}), {"peaks": track})
    start = window.first_bin * effects.model.resolution
    region = Region("c", start, start + len(window.centres) * effects.model.resolution)
    expected = effects.model.predict_band(region, edited, window.alternative.shape[1])
    is_compared = np.isfinite(window.alternative)
    assert is_compared.mean() > 0.5
    np.testing.assert_allclose(window.alternative[is_compared], expected[is_compared], atol=1e-5)


def test_peaks_move_with_the_sequence_and_weaken_with_their_motif(effects, site):
    track = effects.reference.tracks["peaks"]
    peak = track.read_peaks("chrA", site - 60, site + 61)
    (summit,) = peak.summits

    def read_lifted_peaks(edit):
        haplotype = effects.build_haplotype([edit])
        (contig,) = haplotype.genome.contigs.values()
        return haplotype.tracks["peaks"].read_peaks(contig.name, site - 500, site + 2_500)

    assert read_lifted_peaks(Edit("duplication", "chrA", site - 500, site + 500)).summits[:2].tolist() == [
        summit,
        summit + 1_000,
    ]
    inverted = read_lifted_peaks(Edit("inversion", "chrA", site - 400, site + 1_001))
    assert (2 * site + 600 - summit, pytest.approx(peak.values[0])) in zip(
        inverted.summits, inverted.values, strict=True
    )
    assert summit not in read_lifted_peaks(Edit("replacement", "chrA", site - 400, site + 400)).summits
    broken = read_lifted_peaks(Edit("replacement", "chrA", site - 5, site + 5, to_codes("A" * 10)))
    assert broken.summits[0] == summit
    assert broken.values[0] < 0.2 * peak.values[0]


def test_unchanged_and_wholly_inverted_sequence_align_with_the_reference(effects, site):
    base = effects.reference.genome.fetch("chrA", site, site + 1)
    length = effects.reference.genome.lengths["chrA"]
    same = effects.build_haplotype([Edit("replacement", "chrA", site, site + 1, base)])
    assert effects.measure_change(effects.align_edits(same)) == pytest.approx((0, 1, 0), abs=1e-5)
    mirrored = effects.build_haplotype(
        [Edit("inversion", "chrA", 0, length), Edit("replacement", "chrA", site, site + 1, base)]
    )
    assert effects.measure_change(effects.align_edits(mirrored)) == pytest.approx((0, 1, 0), abs=1e-3)


def test_each_allele_has_one_row_and_site_loss_ranks_high(score_records, site, chromosomes):
    records = [
        ("chrA", site - 500, "N", "<DEL>", f"END={site + 500}"),
        make_replacement(chromosomes, "chrA", site - 500, site + 500, ""),
        ("chrA", site + 700, "N", "<DEL>", f"END={site + 1_700}"),
        make_replacement(chromosomes, "chrA", site - 5, site + 5, "A" * 10),
        make_snv(chromosomes, "chrA", site + 700),
        ("chrA", site, "N", "N[chrB:900000["),
    ]
    table = score_records(records)
    assert table["status"].tolist() == ["scored"] * 4 + ["outside", "scored"]
    assert table.loc[0, CHANGE_COLUMNS].tolist() == table.loc[1, CHANGE_COLUMNS].tolist()
    assert min(table["map_mse"][[0, 3, 5]]) > 20 * table["map_mse"][2]
    assert min(table["percentile"][[0, 3]]) >= 85
    assert table["insulation_change"][0] > 0


def test_genes_are_named_with_their_lost_and_new_partners(score_records, tmp_path):
    starts = {"GONE": 1_550_000, "FAR": 200_000} | {
        f"NEAR{start}": start for start in range(1_400_000, 1_900_000, 13_000)
    }
    genes = write_loops(
        tmp_path / "genes.bed", *(("chrA", at, at + 500, name) for name, at in starts.items())
    )
    records = [
        ("chrA", 1_530_000, "N", "<DEL>", "END=1760000"),
        ("chrA", 1_530_000, "N", "<DEL>", "END=1530060"),
    ]
    large, small = score_records(records, genes=genes).itertuples()
    assert "GONE=all" in large.lost_partners.split(";")
    assert "FAR" not in large.genes.split(",")
    for text, partner_is_deleted in ((large.lost_partners, True), (large.new_partners, False)):
        partners = [parse_region(region) for region in re.findall(r"chrA:\d+-\d+", text)]
        assert any(1_530_000 <= partner.start < 1_760_000 for partner in partners) == partner_is_deleted
        assert partners
    assert pd.isna(small.genes)


def test_haplotypes_give_a_row_for_each_edited_window(score_records, site, chromosomes):
    records = [("chrA", site - 500, "N", "<DEL>", f"END={site + 500}"), make_snv(chromosomes, "chrB", 1_000)]
    table = score_records(records, ["0|1", "1|1"], sample="S")
    assert table[["haplotype", "chrom"]].to_numpy().tolist() == [[1, "chrB"], [2, "chrA"], [2, "chrB"]]
    assert table["start"][1] < site < table["end"][1]
    assert table["map_mse"][1] > 1e-4 > table["map_mse"][0]


def test_sample_without_variants_has_no_row(score_records, chromosomes, tmp_path):
    genes = write_loops(tmp_path / "genes.bed", ("chrB", 900, 1_400, "GENE"))
    table = score_records([make_snv(chromosomes, "chrB", 1_000)], ["0|0"], sample="S", genes=genes)
    assert table.empty
    assert {"haplotype", "map_mse", "genes"} <= set(table)


def test_units_on_ray_give_the_inline_result(score_records, site, monkeypatch):
    records = [
        ("chrA", site + offset, "N", "<DEL>", f"END={site + offset + 500}") for offset in (-200, 9_000)
    ]
    expected = score_records(records).drop(columns="percentile")  # a worker has the full background size
    monkeypatch.setattr(execution, "UNIT_SECONDS", 1e-3)
    monkeypatch.setattr(execution, "MIN_RAY_SECONDS", 0)
    pd.testing.assert_frame_equal(score_records(records, cpus=1).drop(columns="percentile"), expected)


def test_invalid_requests_name_the_remedy(score_records, simulated_map, monkeypatch):
    monkeypatch.setattr(selection, "_CHECKED_PEAK_COUNT", 20)  # the simulation has few peaks
    peaks = pd.read_csv(simulated_map.peaks, sep="\t", names=["chrom", "start", "end"], usecols=range(3))
    shifted = peaks.assign(start=peaks["start"] - 900, end=peaks["end"] - 900).query("start > 0")
    for options, message in [
        ({"track": {}}, "--track peaks="),
        ({"track": {"peaks": shifted}}, "same build"),
        ({"task": "all"}, "predicts a map"),
    ]:
        with pytest.raises(InputError, match=message):
            score_records([("chrA", 5, "N", "<DEL>", "END=500")], **options)


def test_preview_has_no_contact_for_deleted_bins(map_run, effects):
    variant = parse_typed_variant("chrA:1,050,001-1,100,000:DEL", effects.reference.genome)
    preview = open_variant_previewer(map_run, effects.reference).preview(
        variant, Region("chrA", 1_000_000, 1_200_000)
    )
    assert preview.alternative_band.shape == preview.reference_band.shape
    assert np.flatnonzero(np.isnan(preview.alternative_band[:30]).all(axis=1)).tolist() == list(range(10, 20))


def test_plot_draws_both_alleles_and_their_difference(map_run, simulated_map, site, tmp_path):
    options = {"genome": simulated_map.genome, "track": {"peaks": simulated_map.peaks}}
    genes = pd.DataFrame({"chrom": ["chrA"], "start": site, "end": site + 900, "name": "GENE"})
    variant = f"chrA:{site - 50_000}-{site + 9_000}:DUP"
    figure = loopcast.plot(
        map_run, "chrA:1Mb-2Mb", tmp_path / "a.png", variant=variant, genes=genes, **options
    )
    labels = [axes.get_ylabel() for axes in figure.axes if axes.get_visible()]
    assert labels == [
        "reference",
        "motif sites",
        "genes",
        "alternative",
        "difference",
        "motif sites",
        "genes",
    ]
    with pytest.raises(InputError, match="not on chrB"):
        loopcast.plot(map_run, "chrB:1Mb-2Mb", variant=variant, **options)

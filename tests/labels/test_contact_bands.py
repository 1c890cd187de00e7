import cooler
import numpy as np
import pandas as pd
import pytest

from loopcast.core.errors import InputError
from loopcast.core.genome import UnknownSequenceGenome
from loopcast.core.notes import Notes
from loopcast.labels.contact_bands import open_observed_map

GENOME = UnknownSequenceGenome("genome", {"chr1": 300_000})
NO_REGIONS = pd.DataFrame([], columns=["chrom", "start", "end"])
WEIGHTS = np.where(np.arange(30) == 7, np.nan, np.random.default_rng(0).uniform(0.5, 1.5, 30))
COUNTS = np.triu(np.random.default_rng(0).poisson(4, (30, 30)))


def write_map(path, counts, weights):
    bins = cooler.binnify(pd.Series({"1": 300_000}), 10_000).assign(weight=weights)
    rows, columns = np.nonzero(counts)
    cooler.create_cooler(
        str(path), bins, pd.DataFrame({"bin1_id": rows, "bin2_id": columns, "count": counts[rows, columns]})
    )
    return str(path)


def read_counts(locations, excluded=NO_REGIONS):
    return open_observed_map(locations, GENOME, excluded, Notes(), resolution=None).read_counts(
        "chr1", 30, 6, Notes()
    )


def test_log_ratios_match_the_balanced_matrix(tmp_path):
    location = write_map(tmp_path / "a.cool", COUNTS, WEIGHTS)
    excluded = pd.DataFrame({"chrom": ["1", "chr9"], "start": [205_000, 0], "end": [210_000, 300_000]})
    band, expected = read_counts([location], excluded).compute_log_ratios()
    matrix = cooler.Cooler(location).matrix()[:]
    matrix[:21, 20:] = np.nan
    for diagonal in range(6):
        values = matrix.diagonal(diagonal)
        assert expected[diagonal] == pytest.approx(np.nanmean(values))
        log_ratios = np.log(values / np.nanmean(values) + 1e-30).clip(-2, 2)
        np.testing.assert_allclose(band[: 30 - diagonal, diagonal], log_ratios, atol=1e-5)
        assert np.isnan(band[30 - diagonal :, diagonal]).all()


def test_replicates_give_the_map_of_their_summed_counts(tmp_path):
    first = np.random.default_rng(1).binomial(COUNTS, 0.3)
    replicates = [
        write_map(tmp_path / "a.cool", first, WEIGHTS / 0.3**0.5),
        write_map(tmp_path / "b.cool", COUNTS - first, WEIGHTS / 0.7**0.5),
    ]
    summed = read_counts([write_map(tmp_path / "sum.cool", COUNTS, WEIGHTS)])
    np.testing.assert_allclose(read_counts(replicates), summed, rtol=1e-5)


def test_only_whole_reads_are_split(tmp_path):
    counts = read_counts([write_map(tmp_path / "a.cool", COUNTS, WEIGHTS)])
    first, second = counts.split_reads(4, seed=0)
    assert (first.counts + second.counts == counts.counts[:, :4]).all()
    assert first.counts.sum() == pytest.approx(second.counts.sum(), rel=0.25)
    assert counts._replace(counts=counts.counts / 3).split_reads(4, seed=0) is None


def test_fragment_counts_are_refused(data):
    with pytest.raises(InputError, match="not a binned map"):
        read_counts([str(data / "formats" / "K5.matrix.gz")])


def test_lengths_may_differ_by_a_few_bases_only(tmp_path):
    locations = [write_map(tmp_path / "a.cool", COUNTS, WEIGHTS)]
    strain, other_build = (UnknownSequenceGenome("g", {"chr1": 300_000 + extra}) for extra in (11, 50))
    observed = open_observed_map(locations, strain, NO_REGIONS, Notes(), resolution=None)
    assert np.isnan(observed.read_counts("chr1", 31, 6, Notes()).factors[30]).all()
    with pytest.raises(InputError, match="builds differ"):
        open_observed_map(locations, other_build, NO_REGIONS, Notes(), resolution=None)

import numpy as np
import pytest

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.contacts.balance import load_or_compute_balance
from loopcast.formats.contacts.hic import load_hictkpy
from loopcast.formats.contacts.open import open_contacts
from support.contacts import to_dense

LIVER = ["_500000.cool", ".mcool", ".hic", "_500000.matrix", "_500000.tsv"]


@pytest.mark.parametrize(
    ("name", "pixels", "total"),
    [
        ("chr20.25kb.RAWobserved.gz", 2_125_980, 29_973_866),
        ("chr20.25kb.cool", 2_125_980, 29_973_866),
        ("chr21.10kb.cool", 1_202_916, 2_433_581),
        ("chr21.10kb.cool::10000", 1_202_916, 2_433_581),
        ("HIC001.chr21.50kb.RAWobserved.gz", 119_303, 984_983),
        ("HIC001.chr21.50kb.cool", 119_303, 984_983),
        ("HIC002.chr21.50kb.RAWobserved.gz", 136_292, 1_487_082),
        ("HIC002.chr21.50kb.cool", 136_292, 1_487_082),
    ],
)
def test_published_counts(data, name, pixels, total):
    contacts = open_contacts(f"{data}/rao2014_hic/GM12878.{name}", Notes())
    [chrom] = contacts.extents
    counts = np.concatenate([stripe.value for stripe in contacts.iter_pixels(chrom)])
    assert (len(counts), counts.sum()) == (pixels, total)


def test_the_liver_map_is_the_same_in_all_formats(data):
    contact_maps = [
        open_contacts(f"{data}/formats/liver_18_10M{end}", Notes(), resolution=500_000) for end in LIVER
    ]
    matrices = [np.triu(to_dense(contacts, "18")[:20, :20]) for contacts in contact_maps]
    assert (np.count_nonzero(matrices[0]), matrices[0].sum()) == (210, 101_644)
    assert all(np.array_equal(matrix, matrices[0]) for matrix in matrices)
    weights = [load_or_compute_balance(contacts, "18", Notes()).weights for contacts in contact_maps[:3]]
    assert all(np.allclose(one, weights[0], equal_nan=True) for one in weights)


@pytest.mark.parametrize(
    ("name", "chrom", "stored", "total"),
    [("straw_test.v8.hic", "7", "KR", 2_353_230), ("hictkpy_test.v9.hic", "chr3R", "ICE", 119_208_613)],
)
def test_hic_versions_8_and_9(data, name, chrom, stored, total):
    path = str(data / "formats" / name)
    contacts = open_contacts(path, Notes())
    file = load_hictkpy().File(path)
    weights = load_or_compute_balance(contacts, chrom, Notes()).weights
    balanced = to_dense(contacts, chrom) * np.outer(weights, weights)
    assert np.allclose(balanced, file.fetch(chrom, normalization=stored).to_numpy(), equal_nan=True)
    names = list(contacts.extents)
    trans = sum(file.fetch(a, b).sum() for i, a in enumerate(names) for b in names[i + 1 :])
    assert sum(stripe.value.sum() for one in names for stripe in contacts.iter_pixels(one)) + trans == total


def test_fragment_counts(data):
    for name in ("K5", "GM"):
        five_c = open_contacts(f"{data}/formats/{name}.matrix.gz", Notes())
        assert five_c.primers["orientation"].value_counts().to_dict() == {"FOR": 113, "REV": 113}
        assert len(five_c.pairs) == 113 * 113
    for replicate, rows in ((1, 24_326), (2, 30_409)):
        assert len(open_contacts(f"{data}/formats/CD83_HindIII_{replicate}.bedGraph", Notes()).reads) == rows


def test_pairs_file_error_gives_binning_command(data):
    with pytest.raises(InputError, match="cooler cload pairs"):
        open_contacts(f"{data}/formats/test_4dn.pairs.gz", Notes())

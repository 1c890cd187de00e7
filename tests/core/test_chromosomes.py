import pandas as pd
import pytest

from loopcast.core.chromosomes import ChromNames

HUMAN = ["chr1", "chr20", "chr22", "chrX", "chrY", "chrM"]
YEAST = ["chrI", "chrIX", "chrX", "chrXVI", "chrM"]


@pytest.mark.parametrize(
    ("names", "query", "expected"),
    [
        (HUMAN, "NC_000020.10", "chr20"),
        (HUMAN, "NC_000023.11", "chrX"),
        (HUMAN, "NC_012920.1", "chrM"),
        (HUMAN, "20.0", "chr20"),
        (HUMAN, "chr01", "chr1"),
        (HUMAN, "23", "chrX"),
        (HUMAN, "24", "chrY"),
        (HUMAN, "26", "chrM"),
        (HUMAN, "I", None),
        (["chr22", "chr29", "chrX"], "23", None),
        (["chrX"], "23", None),
        (["chrX"], "10", None),
        (["NC_000020.10"], "chr20", "NC_000020.10"),
        (["NC_000020.10"], "NC_000020", "NC_000020.10"),
        (["NC_000020.10"], "NC_000020.11", None),
        (["NC_000001.11"], "NC_000067.7", None),
        (YEAST, "chrMito", "chrM"),
        (YEAST, "10", "chrX"),
        (YEAST, "chr16", "chrXVI"),
        (YEAST, "NC_001133.9", "chrI"),
        (["I", "V", "X"], "10", None),
    ],
)
def test_aliases(names, query, expected):
    assert ChromNames(names).find(query) == expected


def test_rename_table_keeps_unknown_names_and_the_index():
    pairs = pd.DataFrame({"chrom1": ["1", "Un", None], "chrom2": ["X", "chr1", "1"], "name": "1"}, [7, 3, 5])
    renamed = ChromNames(HUMAN).rename_table(pairs).fillna("")
    assert renamed.to_numpy().tolist() == [["chr1", "chrX", "1"], ["Un", "chr1", "1"], ["", "chr1", "1"]]
    assert renamed.index.tolist() == [7, 3, 5]

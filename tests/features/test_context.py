from collections import Counter

import numpy as np
import pandas as pd
import pytest

from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.sequences import reverse_complement, to_text
from loopcast.core.state import FeatureCache
from loopcast.features.context import FLANKS, TILE, ContextEncoder
from support.genomes import MemoryGenome


def compute_signature_reference(pieces):
    strands = [to_text(strand) for piece in pieces for strand in (piece, reverse_complement(piece))]
    observed = Counter(text[i : i + 2] for text in strands for i in range(len(text) - 1))
    counts = {a + b: observed[a + b] + 2 for a in "ACGT" for b in "ACGT"}
    total = sum(counts.values())
    base = {a: sum(n * word.count(a) for word, n in counts.items()) / (2 * total) for a in "ACGT"}
    ratios = {word: np.log(n / total / (base[word[0]] * base[word[1]])) for word, n in counts.items()}
    return {"GC_content": base["C"] + base["G"], **ratios}


def test_context_matches_its_definition_up_to_the_ends_of_a_chromosome():
    rng = np.random.default_rng(0)
    codes = np.concatenate([rng.choice(5, 20_750, p=rng.dirichlet([3] * 5)) for _ in range(23)]).astype(
        np.uint8
    )
    regions = [(1_234, 3_000), (470_000, len(codes))]
    pairs = pd.DataFrame([("chr1", 0, 10, "chr1", *region) for region in regions], columns=PAIR_COLUMNS)
    samples = Samples.from_regions("locus", pairs, ReferenceData(MemoryGenome({"chr1": codes})))
    encoding = ContextEncoder().fit(samples, FeatureCache())
    for (start, end), row in zip(regions, encoding.transform(samples, FeatureCache()), strict=True):
        expected = compute_signature_reference([codes[start:end]])
        for flank in FLANKS:
            tiles = range(max(start - flank, 0) // TILE * TILE, end + flank, TILE)
            flank_signature = compute_signature_reference([codes[tile : tile + TILE] for tile in tiles])
            expected |= {f"{name}_{flank // 1000}kb": value for name, value in flank_signature.items()}
        assert row == pytest.approx([expected[name] for name in encoding.names], abs=1e-5)


def test_bare_sequences_are_refused():
    with pytest.raises(InputError, match="--genome"):
        ContextEncoder().transform(Samples.from_strings(["ACGT"], ["ACGT"]), FeatureCache())

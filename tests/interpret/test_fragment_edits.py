import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.core.edits import Edit
from loopcast.core.haplotypes import HaplotypeGenome
from loopcast.core.sequences import to_codes, to_text
from loopcast.interpret.fragment_edits import lift_fragments, make_fragment_edits
from support.edited_genomes import draw_bases, reverse_complement_text
from support.genomes import MemoryGenome

TEXT = draw_bases(np.random.default_rng(0), 1_000)
GENOME = MemoryGenome({"c": to_codes(TEXT)})


def make_fragments(bounds):
    return pd.DataFrame(bounds, columns=["start", "end"]).assign(chrom="c")


def edit_fragment_reference(start, end, inserted, fragment_start, fragment_end):
    """Each inserted base belongs to a reference base: paired from the left, and the rest to the last."""
    cells = [*TEXT[:start], *[""] * (end - start), *TEXT[end:]]
    for index, base in enumerate(inserted):
        cells[min(start + index, end - 1)] += base
    return "".join(cells[fragment_start:fragment_end])


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(1, 59), st.integers(0, 25), st.text("ACGT", max_size=25)),
        min_size=1,
        max_size=12,
    )
)
def test_fragment_edits_match_reference(draws):
    bounds = [(0, 9), (10, 30), (25, 36), (30, 31), (50, 60)]
    replacements = [
        Edit("replacement", "c", start, start + length, to_codes(text)) for start, length, text in draws
    ]
    indices, edits = make_fragment_edits(replacements, make_fragments(bounds))
    texts = map(to_text, edits.apply(GENOME.read_sequences(make_fragments(bounds))))
    edited = dict(zip(zip(indices, edits.row, strict=True), texts, strict=True))
    for index, (start, length, text) in enumerate(draws):
        for row, (fragment_start, fragment_end) in enumerate(bounds):
            expected = edit_fragment_reference(start, start + length, text, fragment_start, fragment_end)
            assert edited.get((index, row), TEXT[fragment_start:fragment_end]) == expected


def test_lifted_fragment_is_its_longest_contiguous_remnant():
    edits = [
        Edit("inversion", "c", 100, 300),
        Edit("duplication", "c", 500, 600),
        Edit("replacement", "c", 800, 900),
    ]
    genome = HaplotypeGenome.from_variants(GENOME, edits)
    bounds = [(50, 350), (150, 200), (20, 120), (450, 650), (550, 650), (750, 950), (820, 880)]
    lifted = lift_fragments(genome, make_fragments(bounds)).sort_index()
    assert list(map(to_text, genome.read_sequences(lifted))) == [
        TEXT[50:100] + reverse_complement_text(TEXT[100:300]) + TEXT[300:350],
        reverse_complement_text(TEXT[150:200]),
        TEXT[20:100],
        TEXT[450:600] + TEXT[500:650],
        TEXT[550:650],
        TEXT[750:800] + TEXT[900:950],
    ]

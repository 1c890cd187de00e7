"""Inputs for the web app's tests."""

import numpy as np

import loopcast
from loopcast.core.sequences import to_text

MARKUP = '=1+1 <img src=x onerror="document.title=1"> a/b&c'  # as a run's name
PLANTED_WORD = "GATTACAGATTACA"  # in both sequences of every positive pair


def make_dna(length, seed):
    return to_text(np.random.default_rng(seed).integers(0, 4, length, np.uint8))


def format_pairs_table(pairs):
    return "seq1\tseq2\n" + "".join(f"{first}\t{second}\n" for first, second in pairs)


def train_on_pairs(store, name, models, positive=1):
    """A run on 120 bare pairs of 200 bp. Those that hold PLANTED_WORD are labelled `positive`."""
    rows = ["label\tseq1\tseq2"]
    for row in range(120):
        sides = [make_dna(200, [row, side]) for side in (0, 1)]
        sides = [text[:90] + PLANTED_WORD * 2 + text[118:] if row % 2 else text for text in sides]
        rows.append("\t".join([str(int(row % 2 == positive)), *sides]))
    table = store / "pairs.tsv"
    table.write_text("\n".join(rows))
    options = {"store": str(store), "engine": "inline", "folds": 3, "force": True}
    return loopcast.run(
        loopcast.PairsJob(sequences=str(table), name=name, model=models, **options), quiet=True
    )

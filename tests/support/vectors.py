"""Small samples for the tests of vector models."""

import io
import json

import numpy as np
import pandas as pd

from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from support.genomes import MemoryGenome

WIDTH = 120


def make_planted_samples(n=120, kind="pairs", seed=0):
    """Samples on a genome. A positive's second window is rich in G and C, and its first is ordinary."""
    rng = np.random.default_rng(seed)
    label = np.arange(n) % 2
    windows = rng.integers(0, 4, (n, 2, WIDTH), np.uint8)
    windows[label == 1, 1] = rng.choice(4, (label.sum(), WIDTH), p=[0.12, 0.38, 0.38, 0.12])
    second = (2 * np.arange(n) + 1) * WIDTH
    first = second - WIDTH if kind == "pairs" else np.zeros(n, np.int64)
    columns = {"start1": first, "end1": first + WIDTH, "start2": second, "end2": second + WIDTH}
    pairs = pd.DataFrame({"chrom1": "chr1", "chrom2": "chr1", "label": label, **columns})
    return Samples.from_regions(kind, pairs, ReferenceData(MemoryGenome({"chr1": windows.ravel()})))


def split_in_halves(samples):
    return samples.take(slice(len(samples) // 2)), samples.take(slice(len(samples) // 2, None))


def make_blobs(n, columns, seed=0):
    """Make standardised rows whose first column predicts the label, with noise."""
    rng = np.random.default_rng(seed)
    y = (np.arange(n) % 2).astype(np.int8)
    x = rng.normal(size=(n, columns))
    x[:, 0] += 2 * y
    return ((x - x.mean(axis=0)) / x.std(axis=0)).astype(np.float32), y


def save_and_load_state(state):
    """Round-trip a state through JSON and an .npz file, neither of which can hold a pickle."""
    arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    file.seek(0)
    json_text = json.dumps(
        {name: value for name, value in state.items() if name not in arrays}, allow_nan=False
    )
    return json.loads(json_text) | dict(np.load(file))

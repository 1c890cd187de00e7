"""Beside gkmsvm-lite, a gapped k-mer SVM, at its defaults (l = 11, k = 7, d = 3).

The kernels differ, so each row gives both held-out AUCs, ours first. Both sides use both strands and C = 1.
At 506 bp the labels are those of DeepYY1's HCT116 anchors, tested on anchors that training never saw.
At 5 kb they are K562 CTCF peaks against windows 50 kb away, trained on chr20 and tested on chr21.
Each variant is one substitution in a window of its own, and is scored exactly. Both sides keep their weight
tables between calls. deltaSVM, the peer's approximation, reads only the 21 bp around each variant.
Scoring and variants are timed in turns, best of three, since a shared machine's speed drifts over minutes.
"""

import os
import warnings
from dataclasses import dataclass
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pysam

import loopcast
from benchmarks.harness import Result, UnavailableError, get_data_path, measure_cpu_seconds, sample_windows
from loopcast.core.samples import PAIR_TASK, Samples
from loopcast.core.sequences import Sequences, to_text
from loopcast.evaluation.metrics import compute_auc
from loopcast.interpret.effects import UNEDITED, EditedSamples, compute_effects
from loopcast.kernels.edit_features import Edits
from loopcast.models.base import SavedFit
from loopcast.models.kernel_rules import LOCUS
from loopcast.models.predictor import Predictor
from loopcast.models.svm import KernelSVM

PEER_WORD = 11
FLANK = 50_000


def read_yy1_anchors():
    """Training and test tables of `sequence` and `label`."""
    tables = [
        pd.read_table(get_data_path(f"pairs/deepyy1/HCT116_{part}.tsv.gz")) for part in ("train", "test")
    ]
    train, test = (t.rename(columns={"seq1": "sequence"}).drop_duplicates("sequence") for t in tables)
    return train, test[~test["sequence"].isin(train["sequence"])]


def read_ctcf_windows(chrom, width=5_000):
    peaks = pd.read_table(get_data_path("pairs/peaks/K562_CTCF.hg19.narrowPeak.gz"), header=None)
    summits = (peaks[1] + peaks[9])[peaks[0] == chrom].to_numpy()
    clear = np.abs(summits[:, None] + FLANK - summits).min(axis=1) > width
    centres = pd.Series(np.concatenate([summits[clear], summits[clear] + FLANK]))
    with pysam.FastaFile(get_data_path(f"hg19/{chrom}.fa.gz")) as genome:
        sequence = centres.map(lambda at: genome.fetch(chrom, at - width // 2, at + width // 2).upper())
    table = pd.DataFrame({"sequence": sequence, "label": np.repeat([1, 0], clear.sum())})
    return table[~sequence.str.contains("N")]


@dataclass
class Problem:
    """`queries` are scored for time, and `test` for AUC. An edit puts `alts[i]` at `offsets[i]`."""

    name: str
    train: pd.DataFrame
    test: pd.DataFrame
    queries: Sequences
    offsets: np.ndarray
    alts: np.ndarray

    @classmethod
    def from_tables(cls, name, train, test, n_train, n_queries):
        width = len(train["sequence"].iloc[0])
        rng = np.random.default_rng(0)
        queries = sample_windows(n_queries, width)
        offsets = rng.integers(PEER_WORD, width - PEER_WORD, n_queries)
        refs = np.array([codes[at] for codes, at in zip(queries, offsets, strict=True)])
        alts = ((refs + rng.integers(1, 4, n_queries)) % 4).astype(np.uint8)
        return cls(name, train.sample(n_train, random_state=0), test, queries, offsets, alts)

    @property
    def compared(self):
        """The sequences whose kernel is timed: some of those trained on, to keep the run short."""
        return list(self.train["sequence"][: len(self.train) // 3])

    def make_edited_samples(self):
        """The edits as `variants` hands them on: each query is the partner in one sample."""
        rows = np.arange(len(self.queries))
        edits = Edits(rows, self.offsets, np.ones_like(rows), Sequences.from_codes(self.alts[:, None]))
        samples = Samples.from_rows("locus", self.queries, np.zeros_like(rows), rows)
        return EditedSamples(samples, edits, np.full_like(rows, UNEDITED), rows)

    def get_alleles(self, reach):
        """The queries before and after their edits, within `reach` bases of each."""
        before = np.stack(list(self.queries))
        after = before.copy()
        after[np.arange(len(after)), self.offsets] = self.alts
        spans = [slice(max(at - reach, 0), at + reach + 1) for at in self.offsets]
        return [[to_text(x[span]) for x, span in zip(xs, spans, strict=True)] for xs in (before, after)]


def measure_after_warmup(work):
    work()
    return measure_cpu_seconds(work)


def measure_alternately(ours, theirs):
    return np.min(
        [[measure_cpu_seconds(work)[0] for work in (ours, theirs)] for _ in range(3)], axis=0
    ).tolist()


def time_peer(gkmsvm, problem):
    """Seconds for the kernel and training, the calls that score, and the held-out AUC."""
    from gkmsvm.gram import compute_gram

    def train_peer(table):
        classes = (list(table["sequence"][table["label"] == label]) for label in (1, 0))
        return gkmsvm.train_gkmsvm(*classes, device="cpu")

    def encode_one_hot(texts):
        return np.stack([gkmsvm.one_hot_encode(text) for text in texts])

    warmup_table = problem.train.head(16)
    compute_gram(train_peer(warmup_table).kernel, encode_one_hot(warmup_table["sequence"]))
    seconds = {}
    seconds["training"], model = measure_cpu_seconds(partial(train_peer, problem.train))
    seconds["kernel"], _ = measure_cpu_seconds(
        partial(compute_gram, model.kernel, encode_one_hot(problem.compared))
    )
    held_out = compute_auc(problem.test["label"], model(list(problem.test["sequence"]))[:, 0])
    before, after = map(encode_one_hot, problem.get_alleles(reach=10**9))
    calls = {"scoring": partial(model, before), "variants": partial(model.score_variants, before, after)}
    shortcut = partial(
        model.to_deltasvm().score_variants, *map(encode_one_hot, problem.get_alleles(PEER_WORD - 1))
    )
    return seconds, calls | {"deltaSVM": shortcut}, held_out


def make_predictor(classifier):
    """A fitted classifier as the saved model of one locus."""
    view = classifier.view_
    tasks = (PAIR_TASK,)
    model = KernelSVM("svm", view.odh, LOCUS)
    ids = np.arange(len(view.support))
    state = {"first": ids, "second": ids, "coef": view.coefs[:, 0], "intercept": view.intercepts[0]}
    return Predictor("locus", model, tasks, model.load([SavedFit(tasks, state)], view.support.take), {})


def time_ours(k, problem):
    texts = list(problem.train["sequence"])
    model = loopcast.ODHClassifier(k=k, strand="both")
    seconds = {}
    seconds["kernel"], _ = measure_after_warmup(
        partial(loopcast.odh_kernel, problem.compared, k=k, strand="both", threads=1)
    )
    seconds["training"], _ = measure_after_warmup(partial(model.fit, texts, problem.train["label"]))
    held_out = compute_auc(problem.test["label"], model.decision_function(problem.test["sequence"]))
    before, after = problem.get_alleles(reach=10**9)
    scoring = partial(model.decision_function, before)
    variants = partial(compute_effects, make_predictor(model), problem.make_edited_samples())
    ref, alt, _ = variants()
    np.testing.assert_allclose(alt - ref, model.decision_function(after) - scoring(), rtol=0, atol=1e-5)
    return seconds, {"scoring": scoring, "variants": variants, "deltaSVM": variants}, held_out


def compare_with_peer(gkmsvm, problem):
    theirs, their_calls, their_auc = time_peer(gkmsvm, problem)
    trained = f"{len(problem.train):,} sequences"
    scored = f"{len(problem.queries):,}"
    for k in (3, 5):
        ours, our_calls, our_auc = time_ours(k, problem)
        for work, call in our_calls.items():
            ours[work], theirs[work] = measure_alternately(call, their_calls[work])
        scoring_floor = 2.5 if k == 3 else 2
        for work, title, floor in (
            ("kernel", f"kernel, {len(problem.compared):,} sequences", None),
            ("training", f"training, {trained}", 5),
            ("scoring", f"scoring, {scored} sequences", scoring_floor),
            ("variants", f"{scored} variants", scoring_floor),
            ("deltaSVM", f"{scored} variants, against deltaSVM", None),
        ):
            note = f"AUC {our_auc:.3f} and {their_auc:.3f}"
            yield Result(f"{problem.name}, K = {k}, {title}", ours[work], theirs[work], floor, note=note)


def run_benchmark():
    try:
        import gkmsvm
    except ImportError:
        raise UnavailableError("gkmsvm-lite is not installed. It is in the `bench` extra") from None
    warnings.filterwarnings("ignore", ".*LS-GKM reads only")  # of another program; the peer reads every base
    with mock.patch.dict(os.environ, LOOPCAST_CPUS="1"):
        yield from compare_with_peer(gkmsvm, Problem.from_tables("506 bp", *read_yy1_anchors(), 900, 5_000))
        yield from compare_with_peer(
            gkmsvm, Problem.from_tables("5 kb", *map(read_ctcf_windows, ("chr20", "chr21")), 300, 500)
        )

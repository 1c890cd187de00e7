import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import loopcast
from support.cli import run_cli

rng = np.random.default_rng(0)
LABELS = np.array(["loop", "none"] * 20)
SEQUENCES = [
    "".join(rng.choice(list("ACGT"), 80)) + ("GATC" * 5 if label == "loop" else "") for label in LABELS
]


def test_raw_kernel_equals_feature_product():
    features = loopcast.odh_features(SEQUENCES, k=2, odh_distance=5).astype(np.int64)
    raw = loopcast.odh_kernel(SEQUENCES[:7], SEQUENCES, k=2, odh_distance=5, normalize=False)
    assert np.array_equal(raw, (features[:7] @ features.T).toarray())
    assert loopcast.odh_kernel(["ACGTACGT"], k=2, odh_distance=3, normalize=False).tolist() == [[34]]


@pytest.mark.parametrize(
    "options", [{"seqs": "ACGT"}, {"seqs": [None]}, {"k": 7}, {"odh_distance": -1}, {"strand": "+"}]
)
def test_invalid_arguments_are_rejected(options):
    with pytest.raises(loopcast.InputError):
        loopcast.odh_kernel(**{"seqs": SEQUENCES} | options)


def test_classifier_matches_sklearn_svm():
    model = loopcast.ODHClassifier(C=3).fit([*SEQUENCES[:30], "NN"], [*LABELS[:30], "loop"])
    matrix = loopcast.odh_kernel(SEQUENCES)
    reference = SVC(kernel="precomputed", C=3, class_weight="balanced").fit(matrix[:30, :30], LABELS[:30])
    np.testing.assert_allclose(
        model.decision_function(SEQUENCES), reference.decision_function(matrix[:, :30]), atol=0.005
    )
    assert model.predict(SEQUENCES[30:]).tolist() == LABELS[30:].tolist()
    assert np.isnan(model.decision_function(["NNNN"])).all()


def test_classifier_works_in_grid_search():
    search = GridSearchCV(loopcast.ODHClassifier(odh_distance=8), {"k": [1, 3]}, scoring="roc_auc", cv=2)
    assert search.fit(SEQUENCES, LABELS).best_score_ > 0.95


def test_kernel_command_keeps_one_row_per_region(tmp_path):
    (tmp_path / "g.fa").write_text("".join(f">chr{n}\n{text}\n" for n, text in enumerate(SEQUENCES[:3])))
    (tmp_path / "r.bed").write_text("chr2\t0\t100\nchrUn\t0\t9\n1\t0\t80\n")
    assert run_cli("kernel", "--fasta", tmp_path / "g.fa", "--k", 2, "--out", tmp_path / "a.npy").code == 0
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), loopcast.odh_kernel(SEQUENCES[:3], k=2))
    run_cli(
        "kernel",
        "--genome",
        tmp_path / "g.fa",
        "--regions",
        tmp_path / "r.bed",
        "--raw",
        "--out",
        tmp_path / "b.npy",
    )
    assert np.array_equal(
        np.load(tmp_path / "b.npy"), loopcast.odh_kernel([SEQUENCES[2], "", SEQUENCES[1]], normalize=False)
    )


def test_kernel_command_does_not_overwrite_its_input(tmp_path):
    (fasta := tmp_path / "g.fa").write_text(">a\nACGT\n")
    result = run_cli("kernel", "--fasta", fasta, "--out", fasta)
    assert (result.code, fasta.read_text()) == (2, ">a\nACGT\n")

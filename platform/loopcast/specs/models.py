"""Model names, which have the form `<features>-<classifier>`."""

from difflib import get_close_matches

from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_K

EXTRUSION_MODEL = "extrusion-ridge"
FEATURES = (
    *(f"odh{k}" for k in range(1, MAX_K + 1)),
    "word2vec",
    *(f"word2vec{k}" for k in range(2, 9)),
    *("nac", "dnc", "tnc"),
    *(f"kmer{k}" for k in range(1, 7)),
    *("eiip", "nv", "motif", "context"),
)
CLASSIFIERS = ("svm", "mtl", "cnn", "mlp", "knn", "nb", "rf", "adaboost", "xgboost", "ridge")
MODELS = (
    *(f"{f}-{c}" for f in FEATURES for c in CLASSIFIERS if c != "mtl" or f.startswith("odh")),
    EXTRUSION_MODEL,
)


def format_suggestion(word: str, choices: tuple[str, ...] | list[str]) -> str:
    """Suggest the choice closest to `word`, in a sentence with a leading space; empty if none is close."""
    return "".join(f" Did you mean {close!r}?" for close in get_close_matches(word, choices, n=1))


def split_model_name(name: str) -> tuple[str, str]:
    """Split a model name into its features and classifier, or raise `InputError` if it is unknown."""
    if name not in MODELS:
        raise InputError(
            f"There is no model {name!r}.{format_suggestion(name, MODELS)} "
            "A model is <features>-<classifier>, "
            f"with features from {', '.join(FEATURES)} and a classifier from "
            f"{', '.join(CLASSIFIERS)}; mtl takes odh features only. There is also {EXTRUSION_MODEL}."
        )
    features, _, classifier = name.partition("-")
    return features, classifier

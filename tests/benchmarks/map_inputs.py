"""The options of the map jobs on the public data."""

import loopcast
from benchmarks.harness import get_data_path

_TRACK_FILES = {
    "GM12878": {
        "ctcf": "tracks/GM12878_CTCF.hg19.narrowPeak.gz",
        "rad21": "tracks/GM12878_RAD21.hg19.narrowPeak.gz",
        "h3k27ac": "tracks/GM12878_H3K27ac.hg19.broadPeak.gz",
    },
    "K562": {
        "ctcf": "pairs/peaks/K562_CTCF.hg19.narrowPeak.gz",
        "rad21": "pairs/peaks/K562_RAD21.hg19.narrowPeak.gz",
        "h3k27ac": "tracks/K562_H3K27ac.hg19.broadPeak.gz",
    },
}


def get_tracks(cell):
    return {name: get_data_path(path) for name, path in _TRACK_FILES[cell].items()}


def get_training_options():
    """Return the options that train on GM12878's chr20 with three tracks."""
    return {
        "genome": get_data_path("hg19/chr20.fa.gz"),
        "contacts": get_data_path("maps/GM12878.25kb.cool"),
        "exclude": get_data_path("maps/exclude.hg19.bed"),
        "motif": get_data_path("pairs/motifs/MA0139.1.jaspar"),
        "track": get_tracks("GM12878"),
    }


def to_arguments(options):
    """Convert job options to command-line arguments."""
    arguments = []
    for option, value in options.items():
        values = [f"{name}={path}" for name, path in value.items()] if isinstance(value, dict) else [value]
        for text in values:
            arguments += ["--" + option.replace("_", "-"), text]
    return arguments


def run_inline(job_class, store, **options):
    return loopcast.run(job_class(store=store, engine="inline", **options), quiet=True)

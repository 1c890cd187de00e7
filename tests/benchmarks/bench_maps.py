"""Map prediction, from FASTA to stored band, against Akita's convolutional trunk, in CPU seconds per Mb.

The first row is the wall time of the `map` command on two cores, against its limit of three minutes.
"""

import tempfile

import loopcast
from benchmarks.akita import INPUT_LENGTH, make_trunk_pass
from benchmarks.harness import Result, get_data_path, measure_command, measure_cpu_seconds
from benchmarks.map_inputs import get_tracks, get_training_options, run_inline, to_arguments
from loopcast.api.reference_data import open_reference
from loopcast.core.notes import Notes
from loopcast.runs.map_run import StoredMap
from loopcast.workflows.maps.scan import predict_regions

TURN_COUNT = 3


def compare_with_trunk(title, run_name, store, tracks):
    """Time the scan's own unit of work on chr20, opening its files anew in each turn."""
    inputs = {"genome": get_data_path("hg19/chr20.fa.gz"), "track": tracks}
    stored = StoredMap.open(run_inline(loopcast.ScanJob, store, run=run_name, **inputs))

    def predict():
        reference = open_reference(inputs["genome"], tracks, Notes())
        predict_regions(stored, reference, [stored.get_whole_chromosome("chr20")])

    turns = [
        (measure_cpu_seconds(predict)[0], measure_cpu_seconds(make_trunk_pass())[0])
        for _ in range(TURN_COUNT)
    ]
    prediction_seconds, trunk_seconds = map(min, zip(*turns, strict=True))
    return Result(
        title, 1e6 * prediction_seconds / stored.lengths["chr20"], 1e6 * trunk_seconds / INPUT_LENGTH, 30, 100
    )


def run_benchmark():
    options = get_training_options()
    tracks = get_tracks("GM12878")
    with tempfile.TemporaryDirectory() as store:
        usage = measure_command(
            "map", *to_arguments(options), "--name", "25kb", "--cpus", 2, "--store", store
        )
        yield Result("`map` on chr20 with three tracks, wall seconds", usage.wall, 180, 1)
        yield compare_with_trunk("prediction at 25 kb, three tracks", "25kb", store, tracks)
        options |= {
            "genome": get_data_path("hg19/chr21.fa.gz"),
            "contacts": get_data_path("rao2014_hic/GM12878.chr21.10kb.cool"),
        }
        run_inline(loopcast.MapJob, store, name="10kb", folds=2, **options)
        yield compare_with_trunk("prediction at 10 kb, three tracks", "10kb", store, tracks)

"""Construction of models from their names."""

from loopcast.core.samples import SampleKind
from loopcast.kernels.params import OdhParams
from loopcast.models.base import Model, ModelOptions
from loopcast.models.kernel_rules import LOCUS, MULTITASK, PAIRS
from loopcast.models.loops.model import ExtrusionModel
from loopcast.models.loops.training_data import LoopTrainingData
from loopcast.models.svm import KernelSVM
from loopcast.specs.models import EXTRUSION_MODEL, split_model_name


def make_model(
    name: str, kind: SampleKind, options: ModelOptions, loop_data: LoopTrainingData | None = None
) -> Model:
    """Build the model named `<features>-<classifier>` for samples of the given `kind`.

    A model that learns from all candidates needs `loop_data` to be fitted, but not to be loaded.
    """
    if name == EXTRUSION_MODEL:
        return ExtrusionModel(options.motifs, loop_data)
    features, classifier = split_model_name(name)
    if features.startswith("odh") and classifier in ("svm", "mtl"):
        odh = OdhParams(int(features.removeprefix("odh")), options.odh_distance, options.strand)
        return KernelSVM(name, odh, MULTITASK if classifier == "mtl" else LOCUS if kind == "locus" else PAIRS)
    from loopcast.models.vector.model import make_vector_model

    return make_vector_model(features, classifier, options)

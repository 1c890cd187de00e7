"""Learn from chromatin contacts which DNA sequences loop together.

Each name is imported when it is first used, so that `import loopcast` and the command line start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loopcast.core.errors import InputError as InputError
from loopcast.core.errors import LoopcastError as LoopcastError
from loopcast.core.version import __version__ as __version__

if TYPE_CHECKING:
    from loopcast.api.check import check as check
    from loopcast.api.classifier import ODHClassifier as ODHClassifier
    from loopcast.api.cluster import cancel as cancel
    from loopcast.api.cluster import logs as logs
    from loopcast.api.cluster import status as status
    from loopcast.api.cluster import submit as submit
    from loopcast.api.compare import compare as compare
    from loopcast.api.explain import explain as explain
    from loopcast.api.export import export as export
    from loopcast.api.housekeeping import clean as clean
    from loopcast.api.housekeeping import delete as delete
    from loopcast.api.jobs import dry_run as dry_run
    from loopcast.api.jobs import load_job as load_job
    from loopcast.api.jobs import run as run
    from loopcast.api.odh import odh_features as odh_features
    from loopcast.api.odh import odh_kernel as odh_kernel
    from loopcast.api.plot import plot as plot
    from loopcast.api.predict import predict as predict
    from loopcast.api.report import make_figures as make_figures
    from loopcast.api.report import make_report as make_report
    from loopcast.api.variants import variants as variants
    from loopcast.core.notes import Notes as Notes
    from loopcast.specs.analyses import ProfileJob as ProfileJob
    from loopcast.specs.analyses import ScanJob as ScanJob
    from loopcast.specs.analyses import TransferJob as TransferJob
    from loopcast.specs.maps import MapJob as MapJob
    from loopcast.specs.training import LocusJob as LocusJob
    from loopcast.specs.training import PairsJob as PairsJob
    from loopcast.store.run import Run as Run
    from loopcast.store.store import Store as Store

_HOMES = {
    "api.check": ("check",),
    "api.classifier": ("ODHClassifier",),
    "api.cluster": ("cancel", "logs", "status", "submit"),
    "api.compare": ("compare",),
    "api.explain": ("explain",),
    "api.export": ("export",),
    "api.housekeeping": ("clean", "delete"),
    "api.jobs": ("dry_run", "load_job", "run"),
    "api.odh": ("odh_features", "odh_kernel"),
    "api.plot": ("plot",),
    "api.predict": ("predict",),
    "api.report": ("make_figures", "make_report"),
    "api.variants": ("variants",),
    "core.notes": ("Notes",),
    "specs.analyses": ("ProfileJob", "ScanJob", "TransferJob"),
    "specs.maps": ("MapJob",),
    "specs.training": ("LocusJob", "PairsJob"),
    "store.run": ("Run",),
    "store.store": ("Store",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"loopcast.{module}"), name)
    raise AttributeError(f"module 'loopcast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return ["InputError", "LoopcastError", *(name for names in _HOMES.values() for name in names)]

"""The registry of job kinds. A kind's module is imported on first use, so a job loads only its own code."""

from importlib import import_module

from loopcast.workflows.plan import JobKind

# Each module defines JOB_KIND. `specs.kinds.KINDS` has the same keys.
JOB_KIND_MODULES = {
    "locus": "loopcast.workflows.locus",
    "pairs": "loopcast.workflows.pairs",
    "map": "loopcast.workflows.maps.training",
    "scan": "loopcast.workflows.scan",
    "transfer": "loopcast.workflows.transfer",
    "profile": "loopcast.workflows.profile",
}


def get_job_kind(name: str) -> JobKind:
    """Return the entry for `name`, the `kind` of a spec or a manifest."""
    job_kind: JobKind = import_module(JOB_KIND_MODULES[name]).JOB_KIND
    return job_kind

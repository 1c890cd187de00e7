"""Running a job: `prepare_job` validates it and makes a plan, which `execute_job` runs under a lease."""

from contextlib import nullcontext
from importlib import metadata
from typing import Any

import pandas as pd

from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.version import __version__
from loopcast.engine.session import EngineSession
from loopcast.formats import cache
from loopcast.formats.contacts.open import find_companion_files
from loopcast.report.canvas import import_matplotlib
from loopcast.specs.base import EXECUTION_OPTIONS, Job
from loopcast.store.cache import invalidate_damaged_entry
from loopcast.store.errors import DamagedDataError
from loopcast.store.lease import claim_run
from loopcast.store.manifest import Manifest
from loopcast.store.run import Run
from loopcast.store.store import Store
from loopcast.workflows.plan import ChecksResources, HasSourceRuns, JobContext, Plan
from loopcast.workflows.progress import ProgressDisplay
from loopcast.workflows.registry import get_job_kind

_RECORDED_LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "scikit-learn",
    "autograd",
    "gensim",
    "keras",
    "ray",
    "dask",
    "zarr",
    "cooler",
    "xgboost",
    "xgboost-cpu",
)


def prepare_job(spec: Job) -> Plan:
    """Read and check a job's inputs. All problems are raised as one error, before any engine starts."""
    return get_job_kind(spec.kind).prepare(spec)


def build_run_manifest(spec: Job, plan: Plan) -> tuple[Run, Manifest]:
    """Return the run that a job writes, and its manifest. The default name is a digest of the job."""
    store = Store(spec.store)
    sources = list(plan.sources) if isinstance(plan, HasSourceRuns) else []
    if len({source.name for source in sources}) < len(sources):
        names = ", ".join(source.name for source in sources)
        raise InputError(
            f"Two of the runs have the same name: {names}. Rename a file, or give each run once."
        )
    libraries = {
        name.removesuffix("-cpu"): distribution.version
        for name in _RECORDED_LIBRARIES
        for distribution in metadata.distributions(name=name)
    }
    options = {"kind": spec.kind, **spec.model_dump(mode="json", exclude={"store", "force"})}
    references = [_get_reference(source, store) for source in sources]
    _set_run_options(options, spec, references)
    manifest = Manifest(spec.kind, options, _compute_identity(spec, sources), libraries=libraries)
    name = spec.name or f"{spec.kind}-{manifest.compute_identity_digest()[:6]}"
    manifest.spec["name"] = name
    run = store.locate_run(name)
    if run.location in [source.location for source in sources]:
        raise InputError(f"--name {name} would replace the run that this job reads. Choose another --name.")
    return run, manifest


def execute_job(spec: Job, plan: Plan, display: ProgressDisplay, session: EngineSession | None = None) -> Run:
    """Run or resume a job, on its own engine unless a `session` is given."""
    run, manifest = build_run_manifest(spec, plan)
    if isinstance(plan, ChecksResources):
        plan.check_resources()
    lease = claim_run(run, manifest, spec.force, display.print_message)
    if lease is None:
        display.print_message(
            f"The run {run.name!r} has already finished with these inputs. Add --force to run it again."
        )
        return run
    warnings = plan.notes.select_scope("warning")
    for reason, count in warnings:
        display.print_message(f"Warning: {count:,} {reason}")
    with lease.keep_alive():
        with nullcontext(session) if session else EngineSession(spec.engine, spec.cpus) as engine:
            try:
                with engine.call_when_idle(import_matplotlib):
                    _execute_plan(plan, JobContext(Store(spec.store), lease, engine, display))
            finally:
                engine.save_log(lease.run.directory / "logs", f"ray-{manifest.driver}.log")
        lease.run.write_table("notes", pd.DataFrame(plan.notes, columns=["reason", "count"]))
        if warnings:
            lease.run.write_table("warnings", pd.DataFrame(warnings, columns=["reason", "count"]))
        _draw_report(lease.run, display)
    return run


def _execute_plan(plan: Plan, context: JobContext) -> None:
    """Execute `plan`, recomputing each damaged cache array once."""
    repaired_urls = set()
    while True:
        try:
            return plan.execute(context)
        except DamagedDataError as error:
            if error.url in repaired_urls or not invalidate_damaged_entry(context.store.directory, error.url):
                raise
            repaired_urls.add(error.url)
            context.display.print_message(f"The cache at {error.url} is damaged, and will be recomputed.")


def _draw_report(run: Run, display: ProgressDisplay) -> None:
    """Write the report. A failure to draw it is reported, and does not fail the run."""
    from loopcast.workflows.reporting import write_report

    try:
        write_report(run)
    except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
        display.print_message(f"The results are complete, but their report could not be drawn: {error!r}")


def _get_reference(source: Run, store: Store) -> str:
    """Return the name of `source` if it is in `store`, so that the store can move, and else its location."""
    return source.name if source.location == store.locate_run(source.name).location else source.location


def _set_run_options(options: dict[str, Any], spec: Job, references: list[str]) -> None:
    for field in spec.list_run_fields():
        options[field] = references if isinstance(options[field], list) else references[0]


def _compute_identity(spec: Job, sources: list[Run]) -> dict[str, Any]:
    """Return all that determines a run's results: the options, the inputs' content, and the release."""
    identity = {"kind": spec.kind, **spec.model_dump(mode="json", exclude=set(EXECUTION_OPTIONS))}
    with ErrorCollector() as errors:
        for option, locations in spec.get_input_locations().items():
            with errors.collect():
                digests = [_compute_input_digest(option, location) for location in locations]
                if isinstance(identity[option], dict):
                    identity[option] = dict(zip(identity[option], digests, strict=True))
                else:
                    identity[option] = digests
    _set_run_options(identity, spec, [source.name for source in sources])
    for source in sources:
        identity[f"the run {source.name!r}"] = source.manifest.compute_identity_digest()
    return identity | {"version": __version__}


def _compute_input_digest(option: str, location: str) -> str:
    if option != "contacts":
        return cache.compute_file_digest(location)
    digests = [cache.compute_file_digest(path) for path in find_companion_files(location)]
    hdf5_group = location.partition("::")[2]
    return " ".join([*digests, hdf5_group])

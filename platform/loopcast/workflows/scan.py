"""A scan: a finished run's models along whole chromosomes."""

import pandas as pd

from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.formats.genome import open_genome
from loopcast.formats.signal_tracks import open_tracks
from loopcast.runs.map_run import has_stored_map
from loopcast.runs.scan_scores import list_unused_columns, read_top_scores
from loopcast.runs.trained_run import TrainedRun
from loopcast.specs.analyses import ScanJob
from loopcast.store.references import open_run
from loopcast.store.run import Run
from loopcast.workflows.maps.scan import plan_map_scan
from loopcast.workflows.maps.validation import summarize_map_run
from loopcast.workflows.plan import JobKind, Plan
from loopcast.workflows.scanning.loci import plan_locus_scan
from loopcast.workflows.scanning.loops import plan_pair_scan

_HEADLINE_ROW_COUNT = 10
_VIEWPOINT_SUGGESTIONS = (
    "select name, chrom2, start2, end2, genes2, score, probability from scores where {own} "
    "qualify rank() over (partition by name order by score desc) <= 3 order by name, score desc",
    ("export {run} --out partners.tsv", "report {run}"),
)
_MAP_SUGGESTIONS = (
    "select * from boundaries where {own} order by strength desc limit 100",
    ("export {run} --out predicted.mcool", "report {run}"),
)


def summarize_scan(run: Run) -> pd.DataFrame:
    """Return the verdicts of a validated scan, or else its most probable pairs."""
    verdicts = run.verdicts
    if has_stored_map(run) and (len(verdicts) or not run.manifest.spec.get("viewpoints")):
        return summarize_map_run(run)
    if verdicts.empty:
        hidden_columns = ["task", "label", "model_score", *list_unused_columns(run)]
        return read_top_scores(run, _HEADLINE_ROW_COUNT).drop(columns=hidden_columns)
    if verdicts["metric"].iloc[0] != "average_precision":
        return verdicts
    metrics = ["n_loops", "recall", "hits_top_100", "hits_top_n"]
    table = verdicts.merge(run.table("summary", ["model", "split", *metrics]))
    return table[["model", "split", "metric", "value", *metrics, "control", "control_value", "p", "verdict"]]


def prepare_scan(spec: ScanJob) -> Plan:
    """Read and check the inputs of a scan."""
    source = open_run(spec.run, spec.store)
    trained_run = None if source.manifest.kind == "map" else TrainedRun(source)
    notes = Notes()
    genome = open_genome(spec.genome, notes)
    reference = ReferenceData(genome, open_tracks(spec.track, genome, notes))
    if trained_run is None:
        return plan_map_scan(spec, source, reference, notes)
    plan_scan = plan_locus_scan if trained_run.record.kind == "locus" else plan_pair_scan
    return plan_scan(spec, trained_run, reference, notes)


def _get_suggestions(run: Run) -> tuple[str, tuple[str, ...]] | None:
    if run.manifest.spec.get("viewpoints"):
        return _VIEWPOINT_SUGGESTIONS
    return _MAP_SUGGESTIONS if has_stored_map(run) else None


JOB_KIND = JobKind(
    prepare=prepare_scan,
    summarize=summarize_scan,
    next_query="select * from scores where {own} order by probability desc, score desc limit 100",
    next_steps=("export {run} --top 100 --out best.bedpe", "report {run}"),
    override_suggestions=_get_suggestions,
)

"""Writing a run's results for genome browsers and motif tools. A scan is read one part at a time."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import pandas as pd

from loopcast.api.arguments import Location, RunLike, open_run, to_list
from loopcast.api.map_export import export_map
from loopcast.api.sharing import export_archive
from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS, REGION_COLUMNS, get_pair_side
from loopcast.core.motif import Motif
from loopcast.core.notes import Notes
from loopcast.core.samples import PAIR_TASK
from loopcast.core.urls import is_archive_location
from loopcast.formats import files
from loopcast.formats.bedpe import to_bedpe_rows, write_tsv_parts
from loopcast.formats.motifs import write_meme
from loopcast.formats.tracks import write_bedgraph, write_bigwig
from loopcast.interpret.weights import make_top_stacks
from loopcast.labels.region_queries import ALL_TASKS, find_matching_tasks
from loopcast.runs.map_run import has_stored_map
from loopcast.runs.scan_scores import (
    is_loop_scan,
    iter_scores,
    list_scanned_models,
    list_unused_columns,
    read_top_scores,
)
from loopcast.runs.trained_run import TrainedRun
from loopcast.store.run import Run
from loopcast.store.sorting import iter_sorted_frames

_TEXT_FORMATS = {"bedpe": "bedpe", "bedgraph": "bedgraph", "bg": "bedgraph", "tsv": "tsv", "meme": "meme"}
_FORMATS_BY_SUFFIX = {
    **_TEXT_FORMATS,
    **{f"{suffix}.gz": name for suffix, name in _TEXT_FORMATS.items()},
    "bw": "bw",
    "bigwig": "bw",
}
_DEFAULT_WEIGHT_COUNT = 25


def export(
    run: RunLike,
    out: Location,
    *,
    task: str | Sequence[str] = (),
    model: str | None = None,
    top: int | None = None,
    force: bool = False,
    store: Location | None = None,
    notes: Notes | None = None,
) -> int:
    """Write a training run's labels or motifs, a scan's scores, or a predicted map.

    Parameters
    ----------
    run : a finished run, or its name in `store`
    out : the output file, whose suffix gives the format: .bedpe, .bedgraph, .bw, .tsv, .meme or .loopcast.
        For a map: .cool or .mcool (contacts), .bed or .tsv (boundaries), .bw or .bedgraph (insulation).
    task : task names or regions to keep; by default all
    model : the model to export; by default the first, or all of them in a whole .tsv
    top : keep this many of a scan's most probable pairs; for .meme, the number of weights that are stacked
    force : replace `out` if it exists
    notes : collects the counts of skipped rows

    Returns
    -------
    The number of records written
    """
    finished_run = open_run(run, store)
    location = os.fspath(out)
    if top is not None and top < 1:
        raise InputError(f"--top should be 1 or more, not {top}.")
    notes = notes or Notes()
    if is_archive_location(location):
        if task or model or top:
            raise InputError("A .loopcast file holds a whole run. Leave out --task, --model and --top.")
        export_archive(finished_run, location, force, notes)
        return 1
    files.require_new_file(location, force)
    if has_stored_map(finished_run) and not _is_partner_export(finished_run, location):
        if task or model or top:
            raise InputError("A map is exported whole. Leave out --task, --model and --top.")
        return export_map(finished_run, location)
    file_format = _get_format(location)
    tasks = to_list(task)
    if file_format == "meme":
        motifs = _build_motifs(TrainedRun(finished_run), tasks, model, top or _DEFAULT_WEIGHT_COUNT)
        write_meme(location, motifs)
        return len(motifs)
    parts = _read_parts(finished_run, file_format, tasks, model, top)
    if file_format == "tsv":
        return write_tsv_parts(location, parts)
    records = _iter_records(finished_run, parts, notes)
    first_records = next(records, None)
    if first_records is None:
        raise InputError(f"{finished_run.name!r} has no score to write. Its `notes` table says why.")
    records = chain([first_records], records)
    if file_format == "bedpe":
        rows = iter_sorted_frames(map(to_bedpe_rows, records), [*PAIR_COLUMNS, "name"])
        return write_tsv_parts(location, rows, header=False)
    track = _build_track(records)
    if file_format == "bedgraph":
        write_bedgraph(location, track)
    else:
        write_bigwig(location, track, finished_run.read_lengths())
    return len(track)


def resolve_scanned_tasks(run: Run, queries: list[str]) -> list[str]:
    """Return the tasks of `run` that names or regions stand for; all of them if `queries` is empty."""
    tasks = run.table("tasks")
    matches = {query: find_matching_tasks(query, tasks) for query in queries or [ALL_TASKS]}
    for query, names in matches.items():
        if not names:
            choices = format_name_list(tasks["task"], 10)
            raise InputError(f"{run.name!r} has no task {query!r}. Choose from {choices}.")
    return list(dict.fromkeys(chain.from_iterable(matches.values())))


def _is_partner_export(run: Run, location: str) -> bool:
    """Return whether `location` asks a map scan for the partners of its viewpoints."""
    suffix = location.lower().removesuffix(".gz").rpartition(".")[2]
    return bool(run.manifest.spec.get("viewpoints")) and suffix in ("bedpe", "tsv")


def _get_format(location: str) -> str:
    for suffix, name in _FORMATS_BY_SUFFIX.items():
        if location.lower().endswith(f".{suffix}"):
            return name
    raise InputError(
        f"The name {location} gives no format. End it in .bedpe, .bedgraph, .bw, .tsv, .meme or .loopcast."
    )


def _read_parts(
    run: Run, file_format: str, tasks: list[str], model: str | None, top: int | None
) -> Iterable[pd.DataFrame]:
    kind = run.manifest.kind
    if kind == "scan":
        models = list_scanned_models(run)
        if model and model not in models:
            raise InputError(f"{run.name!r} has no scores of {model!r}. Choose from {', '.join(models)}.")
        default_models = models if file_format == "tsv" and not top else models[0]
        filters = {"task": resolve_scanned_tasks(run, tasks), "model": model or default_models}
        parts = [read_top_scores(run, top, **filters)] if top else iter_scores(run, None, **filters)
        unused_columns = list_unused_columns(run)
        return (part.drop(columns=unused_columns) for part in parts)
    if model or top:
        raise InputError(f"--model and --top choose among a scan's scores, and {run.name!r} is a {kind} run.")
    if kind in ("locus", "pairs"):
        return [run.table("samples", task=TrainedRun(run).resolve_tasks(tasks))]
    if file_format != "tsv" or tasks:
        raise InputError(f"A {kind} run is one table, without coordinates. Export it whole, as .tsv.")
    return [run.table(kind)]


def _iter_records(run: Run, parts: Iterable[pd.DataFrame], notes: Notes) -> Iterator[pd.DataFrame]:
    """Yield non-empty tables of chrom1 ... end2, `name`, `score` and any further BEDPE columns.

    `score` is a training run's label, a locus scan's score, or a loop scan's probability.
    """
    has_loops = is_loop_scan(run)
    for part in parts:
        if part["chrom1"].isna().any():
            raise InputError(
                f"{run.name!r} learned from bare sequences, which have no coordinates. Export .tsv."
            )
        records = part[PAIR_COLUMNS].assign(name=part.get("name", part["task"]))
        if has_loops:
            records = records.assign(score=part["probability"], log_odds=part["score"])
        else:
            records["score"] = part["score" if "score" in part else "label"]
        records = records.join(part.filter(["strand1", "strand2", "genes1", "genes2"]))
        notes.add("pairs not written: they have no score", records["score"].isna().sum())
        if records["score"].notna().any():
            yield records.dropna(subset="score")


def _build_track(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return chrom, start, end, value: one locus's value at each partner, or each loop anchor's maximum."""
    names: dict[str, None] = {}
    tracks = []
    for records in parts:
        names |= dict.fromkeys(records["name"].unique())
        if len(names) > 1:
            raise InputError(
                f"A track holds one locus or viewpoint, and there are {format_name_list(names, 10)}. "
                "Choose a locus with --task, or export .bedpe."
            )
        side_numbers = (1, 2) if PAIR_TASK in names else (2,)
        anchors = [get_pair_side(records, side).assign(value=records["score"].array) for side in side_numbers]
        tracks.append(pd.concat(anchors).groupby(REGION_COLUMNS, as_index=False)["value"].max())
    return pd.concat(tracks).groupby(REGION_COLUMNS, as_index=False)["value"].max()


def _build_motifs(
    trained_run: TrainedRun, tasks: list[str], model: str | None, weight_count: int
) -> list[Motif]:
    """Return each task's TopN motifs. A motif's second name, which Tomtom prints, gives the evidence."""
    run = trained_run.run
    models = [trained_run.get_model(model).name] if model else trained_run.record.models
    weights = run.table("weights", task=trained_run.resolve_tasks(tasks), model=models)
    if weights.empty:
        raise InputError(
            f"{run.name!r} has no weights of {format_name_list(models)}. Motifs come from ODH SVMs on loci, "
            "such as odh3-svm."
        )
    model = next(name for name in models if (weights["model"] == name).any())
    summary = run.table("summary", model=model, split=trained_run.record.splits[0])
    verdicts = summary.set_index("task")["verdict"]
    motifs = []
    for task, task_weights in weights[weights["model"] == model].groupby("task", sort=False):
        top_weights = task_weights.sort_values("weight", key=abs, ascending=False, kind="stable")
        top_weights = top_weights.head(weight_count)
        for stack in make_top_stacks(top_weights, weight_count):
            has_same_sign = top_weights["weight"] * stack.weight > 0
            stacked = top_weights[(top_weights["distance"] == stack.distance) & has_same_sign]
            largest = stacked.iloc[0]
            evidence = (
                f"{verdicts[task]};folds={stacked['fold_agreement'].mean():.2f};"
                f"weight={largest['weight']:.3g};permuted={largest['null_level']:.3g}"
            )
            motif = stack.to_motif()
            motifs.append(replace(motif, name=f"{task}_{motif.name} {evidence}"))
    return motifs

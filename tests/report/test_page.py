"""The page that each kind of job leaves."""

import shutil
from collections import defaultdict

import pandas as pd
import pytest

import loopcast
from loopcast.core.intervals import format_region_names
from loopcast.report.report_data import ReportData
from loopcast.report.verdicts import build_task_blocks
from loopcast.workflows.simulation import FRAGMENT, PLANTED
from support.pages import Page, collect_run_charts, find_label_collisions, read_stored_page


@pytest.fixture(scope="module")
def runs(simulated, store, locus_run, pair_run):
    def run_job(job, name, **options):
        return loopcast.run(job(name=f"page-{name}", store=store, engine="inline", **options), quiet=True)

    genome = {"genome": simulated.genome}
    loops = {"loops": simulated.loops}
    models = ["kmer1-nb", "kmer2-nb", "kmer2-ridge", "motif-ridge"]
    pairs = genome | loops | {"motif": simulated.motif, "folds": 2, "test_chrom": "chr3"}
    many = run_job(loopcast.PairsJob, "many", model=models, **pairs)
    analysed = run_job(
        loopcast.PairsJob, "analysed", model="kmer1-nb", tsne=True, select_features=True, **pairs
    )
    unseen = {"chrom": "chr3", "max_distance": "30kb", "model": "motif-ridge"}
    return {
        "locus": locus_run,
        "pairs": pair_run,
        "many": many,
        "analysed": analysed,
        "tracks": run_job(
            loopcast.ScanJob, "tracks", run="demo", chrom="chr2", resolution=FRAGMENT, **genome
        ),
        "loops": run_job(loopcast.ScanJob, "loops", run=many.name, **unseen, **genome, **loops),
        "transfer": run_job(
            loopcast.TransferJob, "transfer", runs=[many.name, analysed.name], model="kmer1-nb"
        ),
        "profile": run_job(loopcast.ProfileJob, "profile", features=write_anchor_bed(simulated), **loops),
    }


def write_anchor_bed(simulated):
    path = f"{simulated.loops}.anchors.bed"
    pd.read_csv(simulated.loops, sep="\t", header=None)[[0, 1, 2]].to_csv(
        path, sep="\t", header=False, index=False
    )
    return path


FIGURES = {
    "locus": ["auc", "boxes", "classes", "held-out", "ampd", "topn"],
    "pairs": ["auc", "curves", "arcs"],
    "many": ["encoders", "classifiers", "k-sweep"],
    "analysed": ["tsne", "selection"],
    "tracks": ["track"],
    "loops": ["average-precision", "arcs"],
    "transfer": ["transfer"],
    "profile": ["profile"],
}


@pytest.mark.parametrize("kind", FIGURES)
def test_page_is_complete_and_self_contained(runs, kind):
    page = read_stored_page(runs[kind])
    assert [name for name in FIGURES[kind] if not page.find_figures(name)] == []
    assert (
        page.texts.index("Methods", page.texts.index("Option"))
        and f"loopcast {loopcast.__version__}" in page.text
    )
    links = [
        value
        for _, attributes in page.elements
        for name, value in attributes.items()
        if name.endswith(("href", "src"))
    ]
    assert all(link.startswith("#") for link in links)
    text = page.text.replace("None of the", "")  # the start of a headline, not a missing value
    assert not {"nan", "None", "<NA>"} & set(text.replace(",", " ").replace(".", " ").split())


@pytest.mark.parametrize("kind", FIGURES)
def test_no_labels_overlap(runs, kind):
    charts = {
        name.partition("_")[2].partition("-")[0]: chart
        for name, chart in collect_run_charts(runs[kind]).items()
    }
    assert {
        name: collisions for name, chart in charts.items() if (collisions := find_label_collisions(chart))
    } == {}


def test_locus_page_starts_with_summary(locus_run, simulated):
    page = read_stored_page(locus_run)
    best = locus_run.verdicts.nlargest(1, "auc").iloc[0]
    opening = page.text[: page.text.index("Verdicts")]
    assert "beat their controls" in opening and f"{best['auc'] - best['control_auc']:.3f} ahead" in opening
    assert all(task in opening for task in simulated.tasks) and simulated.peaks in page.texts


def test_weight_figures_show_the_planted_pairs_with_the_verdict(locus_run, simulated):
    page = read_stored_page(locus_run)
    for task, (kmer1, kmer2, distance) in zip(simulated.tasks, PLANTED, strict=True):
        name = f"{task.replace(':', '-')}-odh3-svm"
        (ampd,) = page.find_figures(f"ampd-{name}")
        (top,) = page.find_figures(f"topn-{name}")
        assert f"{kmer1}|{kmer2}" in ampd and f"{kmer1}|{kmer2} at {distance} bp" in top[-1]
        assert all({"Run demo: beats controls", "permuted labels"} <= set(texts) for texts in (ampd, top))


def test_scan_reports_state_whether_validated(runs):
    assert "were not checked against contacts" in read_stored_page(runs["tracks"]).text
    hits = runs["loops"].table("scores").nlargest(100, "probability")["label"].sum()
    assert f"Its best 100 predictions hit {hits} of them" in read_stored_page(runs["loops"]).text


@pytest.fixture
def run_copy(locus_run, tmp_path):
    """The demo's run alone in another store."""
    run = loopcast.Store(tmp_path).locate_run("copy")
    shutil.copytree(locus_run.directory.url, run.directory.url)
    return run


def replace_table(run, name, table):
    (run.directory / "tables").remove(name)
    run.write_table(name, table)


def test_failed_verdict_appears_in_summary_and_weight_figures(run_copy):
    failed_verdict = {"verdict": "not shown to beat controls", "auc": 0.45}
    replace_table(
        run_copy,
        "verdicts",
        run_copy.verdicts.assign(split="random", control_auc=0.6, value=0.45, **failed_verdict),
    )
    replace_table(run_copy, "summary", run_copy.summary.assign(split="random", **failed_verdict))
    page = Page(loopcast.make_report(run_copy))
    assert "None of the 2 models is shown to beat its controls." in page.texts
    assert "0.150 behind" in page.text and "Run again with --split blocked" in page.text
    assert all(
        "Run copy: not shown to beat controls" in texts
        for texts in page.find_figures("ampd") + page.find_figures("topn")
    )


def test_run_without_auc_has_a_page(run_copy):
    replace_table(
        run_copy, "verdicts", run_copy.verdicts[["model", "split"]].assign(verdict="too few samples")
    )
    replace_table(
        run_copy, "summary", run_copy.summary[["task", "model", "split"]].assign(verdict="too few samples")
    )
    replace_table(run_copy, "weights", run_copy.table("weights", model="odh3-svm").drop(columns="null_level"))
    page = Page(loopcast.make_report(run_copy))
    assert "There are too few samples" in page.text and "nan" not in page.text.split()


def test_page_of_1000_loci_is_small_and_shows_requested_task(run_copy, simulated):
    first = simulated.tasks[0]
    start = pd.Series(range(10**6, 6 * 10**6, 5_000))
    loci = pd.DataFrame({"chrom": "chr1", "start": start, "end": start + 5_000})
    loci["task"] = format_region_names(loci)
    for name in ("tasks", "summary", "folds", "weights"):
        task_rows = run_copy.table(name, task=first).drop(columns=loci.columns, errors="ignore")
        replace_table(run_copy, name, loci.merge(task_rows, how="cross"))
    html = loopcast.make_report(run_copy, task="1:5,000,001-5,004,000")
    page = Page(html)
    assert (
        len(html.encode()) < 3_000_000 and page.find_figures("along") and set(loci["task"]) <= set(page.texts)
    )
    assert len(page.find_figures("ampd")) == 8 and len(page.find_figures("ampd-chr1-5000001-5005000")) == 2
    with pytest.raises(loopcast.InputError, match="1,000 loci"):
        loopcast.make_report(run_copy, task="all")


def test_each_model_has_one_colour_on_a_page(runs):
    colours = defaultdict(set)
    for chart in collect_run_charts(runs["analysed"], runs["many"]).values():
        for legend in chart.draw().legends:
            for label, line in zip(legend.get_texts(), legend.legend_handles, strict=True):
                colours[label.get_text().partition(",")[0]].add(line.get_color())
    models = runs["many"].verdicts["model"].unique()
    assert all(len(colours[model]) == 1 for model in models)
    assert len(set.union(*(colours[model] for model in models))) == len(models)


@pytest.mark.parametrize(
    ("kind", "expected"), [("locus", set()), ("pairs", {"xgboost"}), ("analysed", {"scikit-learn"})]
)
def test_methods_name_only_libraries_that_the_run_used(runs, kind, expected):
    methods = next(text for text in read_stored_page(runs[kind]).texts if "The analysis used" in text)
    libraries = {"xgboost", "scikit-learn", "gensim", "keras", "cooler", "ray"}
    assert libraries & set(methods.split()) == expected


def test_loci_sort_by_chromosome_number(run_copy, simulated):
    new_names = dict(zip(simulated.tasks, ["chr20:1-10", "chr5:100-110", "chr5:20-30"], strict=True))
    for name in ("tasks", "summary"):
        replace_table(run_copy, name, run_copy.table(name).replace({"task": new_names}))
    _, table = build_task_blocks(ReportData(run_copy))
    cells = sorted((row[0] for row in table.rows), key=lambda cell: cell.key)
    assert [cell.text for cell in cells] == ["chr5:20-30", "chr5:100-110", "chr20:1-10"]

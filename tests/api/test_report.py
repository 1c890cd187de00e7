import os
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

import loopcast
from loopcast.store.manifest import MANIFEST_FILE_NAME
from support import cli
from support.pages import Page

SPECIAL_NAME = r"<b>&\frac $x^{$ 遺伝子 {{7}}"


def copy_editable_run(run, store, name):
    """Copy a run without its list of files, so that editing its tables does not mark it damaged."""
    run_copy = loopcast.Store(store).locate_run(name)
    shutil.copytree(run.directory.url, run_copy.directory.url)
    run_copy.directory.write(MANIFEST_FILE_NAME, replace(run.manifest, tables={}, file_sizes={}).dump())
    return run_copy


def test_rebuilt_page_equals_stored_page(pair_run, store, tmp_path):
    result = cli.run_cli("report", pair_run.name, "--store", store, "--out", tmp_path / "new" / "page.html")
    assert result.code == 0 and result.out == ""
    assert (tmp_path / "new" / "page.html").read_bytes() == pair_run.directory.read("report.html")


def test_figures_are_saved_as_svg_and_pdf(pair_run, tmp_path):
    page = Page(loopcast.make_report(pair_run, figures=tmp_path))
    assert sorted(os.listdir(tmp_path)) == sorted(
        f"{name}.{end}" for name in page.figures for end in ("pdf", "svg")
    )
    for name in page.figures:
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert ElementTree.parse(tmp_path / f"{name}.svg").find(".//{*}text") is not None


def test_shared_locus_is_compared_and_names_are_escaped(locus_run, simulated, tmp_path):
    runs = [copy_editable_run(locus_run, tmp_path, name) for name in (SPECIAL_NAME, "other")]
    for run in runs:  # one model is enough
        table = run.table("weights", model="odh3-svm", task=simulated.tasks[0])
        (run.directory / "tables").remove("weights")
        run.write_table("weights", table)
    page = Page(loopcast.make_report([SPECIAL_NAME, "other"], store=tmp_path, task=simulated.tasks[0]))
    compared_figures = [texts for name, texts in page.figures.items() if name.startswith("Side-by-side_ampd")]
    assert [texts[0] for texts in compared_figures] == [f"AMPD in {SPECIAL_NAME}", "AMPD in other"]
    assert f"Run {SPECIAL_NAME}: beats controls" in compared_figures[0] and all(
        "GAT|CCA" in texts for texts in compared_figures
    )
    assert "b" not in {tag for tag, _ in page.elements}
    assert all(name.replace("-", "").replace("_", "").isalnum() for name in page.figures)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing"], "has no run 'nothing'"),
        (["demo", "--task", "chr9:1-5"], "no task 'chr9:1-5' in demo. Choose from chr1:"),
        (["demo", "--out", "page.pdf"], "use --figures"),
    ],
)
def test_bad_arguments_are_explained(locus_run, store, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli.run_cli("report", *arguments, "--store", store)
    assert result.code == 2 and message in result.err and not os.listdir(tmp_path)


def test_nothing_is_written_to_the_home_directory(pair_run, store, tmp_path):
    (home := tmp_path / "home").mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MPL", "XDG_"))}
    command = [sys.executable, "-m", "loopcast", "report", pair_run.name, "--store", store]
    subprocess.run(command, env=env | {"HOME": str(home)}, cwd=tmp_path, check=True)
    assert (tmp_path / "loopcast-report.html").exists() and not os.listdir(home)


def test_figures_are_returned_as_matplotlib_objects(pair_run):
    figures = loopcast.make_figures(pair_run)
    assert list(figures) == list(Page(pair_run.directory.read("report.html").decode()).figures)
    figure = figures["demo-pairs_curves"]
    assert isinstance(figure, Figure)
    assert figure.axes[0].get_xlabel() == "False positive rate"
    assert figure._repr_png_().startswith(b"\x89PNG")

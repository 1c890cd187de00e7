"""The manual, followed as a user would follow it.

`sh` and `python` blocks are run, page by page, in one folder that holds the data, the job files and the
demo's store. `bash` blocks need a network, a cluster or the user's own files, so only their options
are checked.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import typer
from nbclient import NotebookClient

from loopcast.cli.main import app
from support.reference import render_cli_reference

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *(
        page
        for directory in ("docs", "jobs", "storage", "deploy")
        for page in sorted((ROOT / directory).glob("*.md"))
    ),
]


def extract_code_blocks(page, *languages):
    return [
        code
        for language, code in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text())
        if language in languages
    ]


def parametrize_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def test_command_reference_is_current():
    assert (ROOT / "docs/cli.md").read_text() == render_cli_reference(), "Run `make docs`."


@parametrize_pages(PAGES)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@parametrize_pages([page for page in PAGES if extract_code_blocks(page, "sh", "bash")])
def test_commands_and_options_exist(page):
    commands = typer.main.get_command(app).commands
    for line in re.findall(
        r"(?m)^loopcast (.*)", "".join(extract_code_blocks(page, "sh", "bash")).replace("\\\n", " ")
    ):
        name, *arguments = shlex.split(line.partition(" | ")[0], comments=True)
        valid_options = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in arguments if re.fullmatch(r"--[\w-]+", word)} <= valid_options | {
            "--help"
        }, line


@pytest.fixture(scope="module")
def checkout(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("checkout")
    (directory / "data").symlink_to(data)
    for name in ("jobs", "storage"):
        shutil.copytree(ROOT / name, directory / name)
    subprocess.run(["loopcast", "demo"], cwd=directory, check=True)
    return directory


@pytest.mark.docs
@parametrize_pages([page for page in PAGES if extract_code_blocks(page, "sh", "python")])
def test_examples_run(page, checkout):
    for shell, language in ((["bash", "-euo", "pipefail"], "sh"), ([sys.executable], "python")):
        process = subprocess.run(
            [*shell, "-c", "\n".join(extract_code_blocks(page, language))],
            cwd=checkout,
            capture_output=True,
            text=True,
        )
        assert process.returncode == 0, process.stderr


@pytest.mark.docs
def test_notebook_runs_and_displays_figures(checkout, tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(ROOT / "docs/notebook.ipynb", as_version=4)
    (checkout / "docs").mkdir()
    NotebookClient(notebook, resources={"metadata": {"path": checkout / "docs"}}).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output for output in outputs) == 2
    assert any("beats controls" in output.get("text/html", "") for output in outputs)

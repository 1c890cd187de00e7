import shutil
from pathlib import Path

import pytest

import loopcast
from loopcast.workflows.jobs import prepare_job

JOBS = Path(__file__).parents[1] / "jobs"
NAMES = sorted(path.stem for path in JOBS.glob("*.yaml"))
PREPARED = ["samarth-gm12878", "samarth-k562", "samarth-hela-s3", "hic-classifiers-spread", "deepyy1-hct116"]


@pytest.fixture(scope="module")
def linked(data, tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    (root / "data").symlink_to(data)
    return shutil.copytree(JOBS, root / "jobs")


@pytest.mark.parametrize("name", NAMES)
def test_a_job_file_parses_is_listed_and_names_runs_that_others_make(name):
    job = loopcast.load_job(JOBS / f"{name}.yaml")
    assert job.name == name
    assert f"`{name}.yaml`" in (JOBS / "README.md").read_text()
    assert set(getattr(job, "runs", [getattr(job, "run", name)])) <= set(NAMES)


def test_every_input_is_in_the_data(linked):
    for name in NAMES:
        inputs = loopcast.load_job(linked / f"{name}.yaml").get_input_locations().values()
        assert name.startswith("my-") or all(Path(path).is_file() for paths in inputs for path in paths), name


@pytest.mark.parametrize("name", PREPARED)
def test_a_job_is_accepted(linked, name):
    assert prepare_job(loopcast.load_job(linked / f"{name}.yaml")).estimate().samples > 1_000

import os
from pathlib import Path

import pytest
from hypothesis import settings

# Seeded, and with no deadline because a first call compiles.
settings.register_profile("loopcast", deadline=None, derandomize=True, database=None)
settings.load_profile("loopcast")


def pytest_terminal_summary(terminalreporter):
    if _skips_are_failures(terminalreporter):
        terminalreporter.write_line("A test was skipped, and LOOPCAST_NO_SKIPS is set.", red=True)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and _skips_are_failures(reporter):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _skips_are_failures(reporter):
    return os.environ.get("LOOPCAST_NO_SKIPS") and reporter.stats.get("skipped")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOPCAST_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("LOOPCAST_STORE", raising=False)
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    if not os.environ.get("LOOPCAST_TEST_DATA"):
        pytest.skip("LOOPCAST_TEST_DATA is not set")
    return Path(os.environ["LOOPCAST_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """The demo's input files."""
    from loopcast.store.directory import Directory
    from loopcast.workflows.simulation import simulate_inputs

    return simulate_inputs(Directory.from_location(str(tmp_path_factory.mktemp("simulated"))))


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """The folder of `locus_run` and `pair_run`. Tests may add runs to it, under names of their own."""
    return str(tmp_path_factory.mktemp("store"))


def _demo_run(name, simulated, store, **options):
    import loopcast
    from loopcast.api.demo import make_demo_jobs

    (job,) = (job for job in make_demo_jobs(simulated, store=store, engine="inline") if job.name == name)
    return loopcast.run(job.model_copy(update=options), quiet=True)


@pytest.fixture(scope="session")
def locus_run(simulated, store):
    """The run `demo`: odh3-svm and odh3-mtl on three loci."""
    return _demo_run("demo", simulated, store)


@pytest.fixture(scope="session")
def pair_run(simulated, store):
    """The run `demo-pairs`: motif-xgboost on loops."""
    return _demo_run("demo-pairs", simulated, store, model=["motif-xgboost"])


@pytest.fixture(scope="session")
def simulated_map(tmp_path_factory):
    """The input files of the demo's map job."""
    from loopcast.store.directory import Directory
    from loopcast.workflows.maps.simulation import simulate_map_inputs

    return simulate_map_inputs(Directory.from_location(str(tmp_path_factory.mktemp("simulated-map"))))


@pytest.fixture(scope="session")
def map_run(simulated_map, store):
    """The run `demo-map`: 5 kb bins up to 200 kb apart on chrA and chrB, with the track `peaks`."""
    import loopcast
    from loopcast.api.demo import make_demo_map_job

    return loopcast.run(make_demo_map_job(simulated_map, store=store, engine="inline"), quiet=True)


@pytest.fixture(scope="session")
def map_scan(map_run, simulated_map, store):
    """The run `demo-map-scan`: both chromosomes, predicted by `map_run` and compared with their contacts."""
    import loopcast

    inputs = {"genome": simulated_map.genome, "track": {"peaks": simulated_map.peaks}}
    options = {
        "contacts": simulated_map.contacts,
        "name": "demo-map-scan",
        "store": store,
        "engine": "inline",
    }
    return loopcast.run(loopcast.ScanJob(run=map_run.name, **inputs, **options), quiet=True)

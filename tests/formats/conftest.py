import itertools

import numpy as np
import pytest

from loopcast.core.notes import Notes
from support.genomes import MemoryGenome


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Return a function that writes text or bytes to a new directory, and returns the path."""
    root = tmp_path_factory.mktemp("inputs")
    counter = itertools.count()

    def write_file(content, name="input.txt"):
        path = root / str(next(counter)) / name
        path.parent.mkdir()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write_file


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LOOPCAST_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def small_genome():
    """chr1 of 10,000 bp, chr2 of 5,000 bp and chrM of 100 bp."""
    rng = np.random.default_rng(0)
    sizes = {"chr1": 10_000, "chr2": 5_000, "chrM": 100}
    return MemoryGenome({name: rng.integers(4, size=n, dtype=np.uint8) for name, n in sizes.items()})

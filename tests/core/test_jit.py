"""The disk cache of compiled kernels, on a two-module package."""

import importlib
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from loopcast.core import jit

HELPER_SOURCE = """from loopcast.core.jit import jit

@jit()
def get_offset():
    return {offset}
"""
CALLER_SOURCE = """from jit_example import helper
from loopcast.core.jit import jit

@jit()
def add_offset(value):
    return value + helper.get_offset()
"""


@pytest.fixture
def import_kernel(tmp_path, monkeypatch):
    """A function that writes the package with an `offset`, and imports it as a new process would."""
    package_directory = tmp_path / "jit_example"
    package_directory.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def clear_process_state():
        jit._hash_dependencies.cache_clear()
        jit._hash_cpu_type.cache_clear()
        for name in ("jit_example", "jit_example.helper", "jit_example.caller"):
            sys.modules.pop(name, None)

    def write_and_import(offset):
        clear_process_state()
        (package_directory / "helper.py").write_text(HELPER_SOURCE.format(offset=offset))
        (package_directory / "caller.py").write_text(CALLER_SOURCE)
        return importlib.import_module("jit_example.caller").add_offset

    yield write_and_import
    clear_process_state()


def test_cache_is_reused_until_an_inlined_module_changes(import_kernel):
    assert import_kernel(offset=1)(10) == 11
    unchanged = import_kernel(offset=1)
    assert unchanged(10) == 11
    assert unchanged.stats.cache_hits
    assert import_kernel(offset=2)(10) == 12


def test_a_cached_kernel_loads_without_the_modules_that_only_compilation_needs():
    script = (
        "import sys, loopcast; print(loopcast.odh_kernel(['ACGTA'], k=5, normalize=False).item());"
        "print('numba.np.polynomial' in sys.modules)"
    )
    outputs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert outputs[1].split() == ["1", "False"]


def test_cache_directory_depends_on_cpu_type(import_kernel, monkeypatch):
    host_path = import_kernel(offset=1).stats.cache_path
    monkeypatch.setattr(numba.config, "CPU_FEATURES", "+sse2")
    assert import_kernel(offset=1).stats.cache_path != host_path


def test_read_only_installation_caches_in_the_user_directory(import_kernel, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(jit, "_PACKAGE_DIRECTORY", tmp_path / "not-writable")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    assert Path(import_kernel(offset=1).stats.cache_path).is_relative_to(tmp_path / "user-cache" / "loopcast")

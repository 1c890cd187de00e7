import os
import subprocess
import sys

SCRIPT = """import sys
from threadpoolctl import threadpool_info
from loopcast.engine.base import Stage, Unit
from loopcast.engine.inline import InlineEngine
from loopcast.store.directory import Directory

def print_thread_counts():
    import scipy.linalg
    print({library["num_threads"] for library in threadpool_info()})

InlineEngine().map([Unit(Directory(sys.argv[1]), "only", print_thread_counts)], Stage("Test"), id)
"""


def test_blas_has_one_thread_even_if_a_unit_is_the_first_to_import_scipy(tmp_path):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], env=environment, text=True)
    assert output.strip() == "{1}"

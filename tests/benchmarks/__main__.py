"""`python -m benchmarks [NAME...]` runs every bench_NAME.py, or those named, and fails below a floor."""

import argparse
import importlib
import os
import sys
from pathlib import Path

# Before NumPy loads: one thread, and the BLAS kernels that suit this CPU, so that the baselines are fair.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
for setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(setting, None)


def format_result(row):
    thresholds = "".join(f"{'' if bar is None else f'{bar:g}x':>7}" for bar in (row.floor, row.goal))
    figures = f"{row.ours:>9.3f}{'':>20}{thresholds}"
    if row.baseline is not None:
        figures = (
            f"{row.ours:>9.3f}{row.baseline:>10.3f}{row.ratio:>9.{1 if row.ratio >= 1 else 3}f}x{thresholds}"
        )
    warning = "BELOW THE FLOOR  " if row.missed else ""
    return f"{row.work:<56}{figures}  {warning}{row.note}".rstrip()


def main():
    from benchmarks.harness import UnavailableError, get_chr20_path

    available_names = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(available_names)}")
    names = [name.removeprefix("bench_") for name in parser.parse_args().names] or available_names
    if unknown := set(names) - set(available_names):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    source = "hg19 chr20" if get_chr20_path() else "SIMULATED, since LOOPCAST_TEST_DATA is not set"
    print(f"Sequence: {source}. Unless a benchmark says otherwise, figures are CPU seconds on one thread,")
    print("with compilation left out. The ratio is the baseline over ours.")
    missed = False
    for name in names:
        benchmark = importlib.import_module(f"benchmarks.bench_{name}")
        print(f"\n\n== {name}: {benchmark.__doc__.strip()}\n")
        print(f"{'work':<56}{'ours':>9}{'baseline':>10}{'ratio':>10}{'floor':>7}{'goal':>7}", flush=True)
        try:
            for row in benchmark.run_benchmark():
                missed |= row.missed
                print(format_result(row), flush=True)
        except UnavailableError as reason:
            print(f"Skipped: {reason}.")
    return int(missed)


sys.exit(main())

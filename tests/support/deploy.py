"""The servers of deploy/local_cluster.py, which is a script and not a package."""

import runpy
from types import SimpleNamespace

from support.processes import ROOT

deploy = SimpleNamespace(**runpy.run_path(str(ROOT / "deploy" / "local_cluster.py")))

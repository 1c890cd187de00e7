"""Importing loopcast's modules neither forks the process nor replaces an entry of `sys.modules`."""

import ast
import subprocess
import sys
from pathlib import Path

import loopcast

IMPORT_ALL = """
import importlib, pkgutil, sys
from unittest.mock import MagicMock
import loopcast

sys.modules["tensorflow"] = MagicMock()  # it takes seconds to import
sys.addaudithook(lambda event, _: event == "os.fork" and print("forked"))
for module in pkgutil.walk_packages(loopcast.__path__, "loopcast."):
    if module.name != "loopcast.__main__":
        importlib.import_module(module.name)
print("imported")
"""


def test_no_import_forks():
    assert subprocess.check_output([sys.executable, "-c", IMPORT_ALL], text=True).split() == ["imported"]


def test_sys_modules_is_only_read():
    paths_with_other_uses = []
    for path in Path(loopcast.__file__).parent.rglob("*.py"):
        text = path.read_text()
        if "sys.modules" in text:
            nodes = [
                node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute | ast.Subscript)
            ]
            uses = [node for node in nodes if ast.unparse(node) == "sys.modules"]
            reads = [
                node
                for node in nodes
                if node.value in uses and isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load)
            ]
            if len(reads) < len(uses):
                paths_with_other_uses.append(path.name)
    assert paths_with_other_uses == []

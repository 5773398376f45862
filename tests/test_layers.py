"""Imports point down only, and to what pyproject.toml declares."""

import ast
import re
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from itertools import chain
from pathlib import Path

import pytest

FLOORS = [
    "core",
    "data",
    "models",
    "jags inference",
    "problems",
    "workflow",
    "report",
    "store",
    "api",
    "cli",
    "__init__ __main__",
]
FLOOR_OF = {part: floor for floor, parts in enumerate(FLOORS) for part in parts.split()}
ROOT = Path("src/bayescheck")


@pytest.mark.parametrize("part", sorted({p.relative_to(ROOT).parts[0] for p in ROOT.rglob("*.py")}))
def test_a_part_imports_only_lower_ones(part):
    name = part.removesuffix(".py")
    files = [ROOT / part] if part != name else (ROOT / part).rglob("*.py")
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    modules = {node.module.split(".")[1] for node in nodes if _is_ours(node)}
    assert [other for other in modules - {name} if FLOOR_OF[other] >= FLOOR_OF[name]] == []


def test_no_modules_import_each_other():
    graph = {}
    for file in ROOT.rglob("*.py"):
        name = ".".join(file.relative_to(ROOT.parent).with_suffix("").parts)
        graph[name] = {node.module for node in ast.parse(file.read_text()).body if _is_ours(node)}
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)


def test_only_the_command_line_spells_a_flag():
    files = (file for file in ROOT.rglob("*.py") if "cli" not in file.parts)
    for file in files:
        tree = ast.parse(file.read_text())
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = (n for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in docstrings)
        assert [n.value for n in texts if re.search("--[a-z]", str(n.value))] == [], file


def test_one_name_has_one_meaning():
    nodes = [node for file in ROOT.rglob("*.py") for node in ast.parse(file.read_text()).body]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    names.update(node.name.id for node in nodes if isinstance(node, ast.TypeAlias))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def _is_ours(node):
    return isinstance(node, ast.ImportFrom) and node.module.startswith("bayescheck.")


def test_all_that_we_import_is_declared_with_a_lowest_version():
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    lines = chain(project["dependencies"], *project["optional-dependencies"].values())
    declared = {line.partition(">=")[0] for line in lines if ">=" in line}
    imported = set()
    for file in ROOT.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    others = imported - sys.stdlib_module_names - {"bayescheck"}
    assert "numpy" in others
    assert {name.replace("_", "-") for name in others} - declared == set()

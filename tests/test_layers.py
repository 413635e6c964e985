"""The architecture, checked on the source."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from queuewhy.events.schedulers import SCHEDULERS

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "events": set(),
    "rules": {"events"},
    "projector": {"events", "rules"},
    "explain": {"events", "rules", "projector"},
    "service": {"events", "rules", "projector", "explain"},
    "cli": {"events", "rules", "projector", "explain", "service", "templates"},
}
REGISTRY = ROOT / "events/schedulers.py"
TREES = {path: ast.parse(path.read_text("utf-8")) for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py")}


def layer(path):
    return path.relative_to(ROOT).parts[0]


def imported(path, nodes):
    """The project's files that these statements of a file import."""
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.level:
            package = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                named = package / alias.name
                files = named.with_suffix(".py"), named / "__init__.py", package.with_suffix(".py")
                yield next((file for file in files if file in TREES), package / "__init__.py")


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    for path, tree in TREES.items():
        if layer(path) == folder:
            assert set(map(layer, imported(path, ast.walk(tree)))) - {folder} <= MAY_IMPORT[folder], path


def test_no_modules_import_each_other():
    """Imports that only the type checker runs count too."""
    imports = {path: set(imported(path, ast.walk(tree))) - {path} for path, tree in TREES.items()}
    assert len(list(TopologicalSorter(imports).static_order())) >= len(TREES)


def test_shared_code_reaches_a_scheduler_only_through_the_registry():
    def schedulers(path):
        return set(SCHEDULERS) & set(path.relative_to(ROOT).with_suffix("").parts)

    for path, tree in TREES.items():
        for other in imported(path, ast.walk(tree)):
            assert path == REGISTRY or schedulers(other) <= schedulers(path), path


def test_only_the_log_and_the_projector_hold_sql():
    sql = re.compile(r"\b(SELECT|INSERT|WHERE|ORDER BY)\b|\w = \?|\bmodel_(workloads|spans|evictions)\b")
    assert {layer(path) for path in TREES if sql.search(path.read_text("utf-8"))} == {"events", "projector"}


def test_nothing_depends_on_how_a_type_is_spelled():
    by_suffix = re.compile(r"type\w*\.(endswith|startswith)\(|type (NOT )?(LIKE|GLOB)")
    assert [path for path in TREES if by_suffix.search(path.read_text("utf-8"))] == []

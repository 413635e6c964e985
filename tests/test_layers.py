import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
KNOW_KUEUE = ("schedulers", "states", "changes", "timeline", "event")
MAY_IMPORT = {
    "events": set(),
    "rules": {"events"},
    "projector": {"events", "rules"},
    "explain": {"events", "rules", "projector"},
    "service": {"events", "rules", "projector", "explain"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_run_one_way(folder):
    for path in (ROOT / folder).rglob("*.py"):
        depth = len(path.relative_to(ROOT).parts)
        imports = (node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom))
        assert {node.module.split(".")[0] for node in imports if node.level == depth} <= MAY_IMPORT[folder], path


def test_shared_code_reaches_a_scheduler_only_through_its_registry():
    for path in (
        path for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py") if path.stem not in KNOW_KUEUE
    ):
        imports = (node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom))
        named = {part for node in imports for part in (node.module or "").split(".")} & {"kueue", "volcano"}
        assert named <= set(path.parts), path

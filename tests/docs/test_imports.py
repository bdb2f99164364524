"""No module imports itself by any route, not even late or for a type annotation."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_there_is_no_import_cycle():
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (ROOT / "uavlai").rglob("*.py")
    }
    graph = {
        module: {
            f"{node.module}.{name.name}" if f"{node.module}.{name.name}" in files else node.module
            for node in ast.walk(ast.parse(file.read_bytes()))
            if isinstance(node, ast.ImportFrom)
            for name in node.names
        }
        for module, file in files.items()
    }
    assert set(files) <= set(TopologicalSorter(graph).static_order())

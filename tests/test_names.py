import ast
from collections import defaultdict
from pathlib import Path

import voxfuse


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for file in Path(voxfuse.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(str(file))
    assert "System" in homes
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}

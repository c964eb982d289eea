"""The manual's examples run as they are written, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = {
    command
    for page in PAGES[:2]
    for command in re.findall(r"^ *(?:uv run )?voxfuse (.*examples/.*)$", page.read_text(), re.M)
}


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_commands_on_the_examples(command, cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    run = cli(*shlex.split(command))
    assert run.status == 0, run.err
    assert run.out


def test_the_python_example(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/compare.md").read_text(), re.S)
    exec(code, {})
    assert " same " in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []

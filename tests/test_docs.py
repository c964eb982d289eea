"""The manual's examples run as they are written, and its links and options lead somewhere."""

import inspect
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import voxfuse
from tests.score_tables import gaussian_trials
from tests.signals import NAMES, sample_of, speech
from voxfuse.features.condition import Condition
from voxfuse.matchers.base import Background, Pairs, Reference

ROOT = Path(__file__).parents[1]
FILES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = {str(file.relative_to(ROOT)): file.read_text("utf-8") for file in FILES}
COMMANDS = dict(runpy.run_path(str(ROOT / "docs/make_cli.py"))["commands"]())


def commands_on(page):
    return re.findall(r"^(?: {4})?(?:uv run )?voxfuse (.*)$", _code(page).replace("\\\n", ""), re.M)


def _code(page):
    blocks = re.findall(r"```sh\n(.*?)```|((?:^ {4}[^\n]*\n)+)", PAGES[page], re.S | re.M)
    return "".join(map("".join, blocks))


def python_on(page):
    return re.findall(r"```python\n(.*?)```", PAGES[page], re.S)


def runnable(page):
    """What needs only the examples, or a store that was made from them."""
    commands = [line for line in commands_on(page) if "examples/" in line or "remove john" in line]
    return commands, [code for code in python_on(page) if "examples/" in code]


def options_of(command):
    return {name for one in command.params for name in (*one.opts, *one.secondary_opts)}


@pytest.mark.parametrize("page", [page for page in PAGES if any(runnable(page))])
def test_examples_run(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    commands, programs = runnable(page)
    for command in commands:
        run = cli(*shlex.split(command))
        assert run.status == 0, run.err
        assert run.out
    for code in programs:
        exec(code, {})


def test_the_readme_shows_what_its_command_prints(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    (shown,) = re.findall(r"```text\n(.*?)```", PAGES["README.md"], re.S)
    assert cli(*shlex.split(commands_on("README.md")[0])).out.startswith(shown)


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_exists(page):
    for line in commands_on(page):
        words = tuple(line.split())
        command = COMMANDS.get(words[:2]) or COMMANDS[words[:1]]
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", line)) <= options_of(command), line


def test_the_command_reference_is_complete():
    sections = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", PAGES["docs/cli.md"], re.S | re.M))
    for words, command in COMMANDS.items():
        options = {name for name in options_of(command) if name.startswith("--")}
        assert options <= {"--json", *re.findall(r"--[a-z-]+", sections[" ".join(words)])}
        assert "--json" in options


def test_the_api_reference_gives_the_true_arguments():
    calls = dict(re.findall(r"^\| `([\w.]+)\((.*?)\)`", PAGES["docs/api.md"], re.M))
    assert {name for name in voxfuse.__all__ if name.islower()} <= calls.keys()
    for name, arguments in calls.items():
        found = voxfuse
        for part in name.split("."):
            found = getattr(found, part)
        true = [one for one in inspect.signature(found).parameters if one not in ("self", "actor")]
        assert re.findall(r"\w+", arguments) == true, name


def test_the_contributors_matcher_and_fuser_work():
    matcher, fuser = {}, {}
    for code, names in zip(python_on("docs/contributing.md"), (matcher, fuser), strict=True):
        exec(code, names)
    average = matcher["AverageMatcher"](matcher["AverageSettings"]())
    heard = [Reference(average.probe(sample_of(speech(n))), Condition(8, 8000, 40)) for n in NAMES]
    fitted = average.fit_backend(Background(heard, np.arange(6) // 2, np.arange(6)))
    scores = fitted.score(heard[::2], heard[1::2], Pairs.all(3, 3)).columns["score"]
    assert scores.reshape(3, 3).argmax(axis=1).tolist() == [0, 1, 2]
    table = gaussian_trials({"poor": 1, "good": 3}, trials=600)
    fused = fuser["BestInput"]().fit(table).transform(table.matrix())
    assert np.array_equal(fused, table.columns["good"])


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", PAGES[page]):
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in titles]

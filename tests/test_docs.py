"""The manual's examples run as they are written, and its links and options lead somewhere.

A command that needs more than `examples/` is run by a test that prepares its inputs and calls
`follow`. Every other command is run here.
"""

import ast
import pkgutil
import re
import shutil
import tomllib
from collections import defaultdict

import numpy as np
import pytest
import typer

import voxfuse
from tests.guides import ROOT, code_blocks, commands, follow
from tests.score_tables import gaussian_trials
from tests.signals import NAMES, sample_of, speech
from voxfuse.cli.app import app
from voxfuse.features.speech.condition import Condition
from voxfuse.io.corpora.catalogue import CORPORA
from voxfuse.matchers.base import Background, Pairs, Reference

FILES = [*ROOT.glob("*.md"), *ROOT.glob("*/README.md"), *ROOT.glob("docs/**/*.md")]
PAGES = {
    file.relative_to(ROOT).as_posix(): file.read_text("utf-8")
    for file in sorted(FILES)
    if not file.parent.name.startswith(".")
}
GUIDES = [page for page in PAGES if page != "default_system/README.md"]
NEEDS_A_HOST = re.compile(r"data get|systems (install|fetch)|--model|serve|--cluster|postgresql:")


def followed_by_other_tests():
    """Return, for each page, the commands that a `follow` call with a literal page selects."""
    followed = defaultdict(set)
    for file in ROOT.glob("tests/**/*.py"):
        source = file.read_text("utf-8")
        for call in ast.walk(ast.parse(source if "follow(" in source else "")):
            match call:
                case ast.Call(ast.Name("follow"), [ast.Constant(page), *_], keywords):
                    only = {word.arg: word.value for word in keywords}.get("only", "''")
                    only = ast.literal_eval(only)
                    followed[page].update(line for line in commands(page) if line.startswith(only))
    return followed


FOLLOWED = followed_by_other_tests()


def left_to_run(page):
    done = set().union(*FOLLOWED.values())
    programs = code_blocks(page, "python")
    if page in (*FOLLOWED, "docs/contributing.md"):
        programs = [code for code in programs if "examples/" in code]
    return tuple(line for line in commands(page) if line not in done), programs


def every_command(group):
    for command in group.commands.values():
        yield from every_command(command) if hasattr(command, "commands") else [command]


@pytest.mark.parametrize("page", [page for page in GUIDES if any(left_to_run(page))])
def test_examples_run(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOXFUSE_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("VOXFUSE_STORE", str(tmp_path / "speakers.db"))
    lines, programs = left_to_run(page)
    assert not list(filter(NEEDS_A_HOST.search, lines)), "follow these with a local stand-in"
    if lines:
        assert all(run.out for run in follow(page, cli, only=lines))
    names = {}
    for code in programs:
        exec(code, names)


@pytest.mark.parametrize("page", GUIDES)
def test_no_command_stands_where_it_would_not_be_run(page):
    outside = re.sub(r"^```(sh|python)\n.*?^```", "", PAGES[page], flags=re.S | re.M)
    programs = "voxfuse|uv|python|pip|curl|dask|docker|pg_dump"
    assert re.findall(rf"^(?: {{4,}}|\$ |```\w*\n)(?:{programs}) .*", outside, re.M) == []


@pytest.mark.parametrize("page", GUIDES)
def test_a_page_gets_the_corpora_that_it_uses(page):
    used = {word for line in commands(page) for word in line.split() if word in CORPORA}
    fetched = set(re.findall(r"voxfuse data get ([\w-]+)", PAGES[page]))
    assert used <= fetched or "data.md" in PAGES[page]


def test_the_readme_shows_what_its_command_prints(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    (run,) = follow("README.md", cli, only="voxfuse compare")
    assert run.out.startswith(*code_blocks("README.md", "text"))


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^uv run .*pytest$", PAGES["README.md"], re.M)
    assert command in (ROOT / ".ci/run").read_text("utf-8")


def test_every_extra_and_option_that_is_named_exists():
    text = "\n".join(PAGES[page] for page in GUIDES)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = re.findall(r"(?:\.\[|--extra )([a-z,]+)", text)
    assert set(",".join(extras).split(",")) <= project["optional-dependencies"].keys()
    options = {
        name
        for command in every_command(typer.main.get_command(app))
        for parameter in command.params
        for name in (*parameter.opts, *parameter.secondary_opts)
    }
    options |= {"--help", "--version", "--build-arg", "--compile-bytecode"}  # Docker's and uv's.
    assert set(re.findall(r"`(--[a-z-]+)", text)) - options == set()


def test_the_help_describes_every_command_and_option():
    for command in every_command(typer.main.get_command(app)):
        assert command.help, command.name
        assert [parameter.name for parameter in command.params if not parameter.help] == []
        assert ["--json"] in [parameter.opts for parameter in command.params], command.name


def test_the_api_page_lists_the_public_names():
    cells = re.findall(r"^\| (.*) \| \[[^|]*\|$", PAGES["docs/api.md"], re.M)
    names = re.findall(r"`([\w.]+)`", " ".join(cells))
    assert set(voxfuse.__all__) <= {name.partition(".")[0] for name in names}
    assert all(pkgutil.resolve_name(f"voxfuse.{name}") for name in names)


@pytest.mark.parametrize("page", PAGES)
def test_every_python_name_that_is_shown_imports(page):
    text = PAGES[page]
    paths = re.findall(r"(?<![\w/.-])voxfuse(?:\.[A-Za-z_]\w*)+", text)
    for module, names in re.findall(r"^from (voxfuse[\w.]*) import (.*)", text, re.M):
        paths += [f"{module}.{name}" for name in names.split(", ")]
    for name, module in re.findall(r"`([\w.]+)[^`]*`\s+(?:in|from)\s+`(voxfuse[\w.]*)`", text):
        paths.append(f"{module}.{name}")
    for path in paths:
        pkgutil.resolve_name(path.replace("NAME", "prosody"))


def test_the_example_recipe_loads(tmp_path):
    (tmp_path / "recipe.toml").write_text(*code_blocks("docs/training.md", "toml"))
    assert list(voxfuse.Recipe.load(tmp_path / "recipe.toml").cues) == ["spectrum", "prosody"]


def test_the_contributors_matcher_and_fuser_work():
    matcher, fuser, blocks = {}, {}, code_blocks("docs/contributing.md", "python")
    for code, names in zip(blocks, (matcher, fuser), strict=True):
        exec(code, names)
    average = matcher["AverageMatcher"](matcher["AverageSettings"]())
    known = [Reference(average.probe(sample_of(speech(n))), Condition(8, 8000, 40)) for n in NAMES]
    fitted = average.fit_backend(Background(known, np.arange(6) // 2, np.arange(6)))
    scores = fitted.score(known[::2], known[1::2], Pairs.all(3, 3)).columns["score"]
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

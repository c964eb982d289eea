"""Each study's page runs as written, from small stand-ins for the corpora that it downloads."""

import re
import shlex

import pytest

from tests.open_corpora import hosting, offer_librispeech_dev, offer_vcc2016, readers
from tests.studies.multimodal.test_study import small
from tests.test_docs import PAGES, commands_on
from voxfuse.io.corpora.catalogue import CORPORA

SMALLER = {
    "prosody": ["--no-words"],
    "multimodal": [],
    "short-term": ["--max-gaussians", 2],
    "disguise": ["--join", 1],
    "conversion": ["--sentences", 5, "--enrolment", 1],
}
QUICKER = {
    "fusion.svm.Svm.tuned": small,
    "studies.multimodal.study._TEST_BLOCKS": 2,
    "studies.multimodal.study._DEVELOPMENT_BLOCKS": 2,
    "studies.multimodal.trials.REPLICATES": 4,
    "studies.findings.REPLICATES": 4,
}


@pytest.fixture(scope="module")
def host(shared, tmp_path_factory):
    with hosting(tmp_path_factory.mktemp("data")) as host:
        offer_librispeech_dev(host, readers(shared / "data/speech/train", 8, files=2, seconds=6))
        offer_vcc2016(host, shared / "data/parallel", (6, 1))
        images = sorted(shared.glob("data/faces/s*/[12].png"))[:24]
        host.offer("orl-faces", {f"{p.parent.name}/{p.name}": p.read_bytes() for p in images})
        yield host


@pytest.mark.parametrize("study", SMALLER)
def test_a_study_runs_from_its_page(host, study, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in QUICKER.items():
        monkeypatch.setattr(f"voxfuse.{name}", value)
    lines = map(shlex.split, commands_on(f"docs/studies/{study}.md"))
    *gets, command = [words for words in lines if CORPORA.keys() & words]
    assert gets
    for words in (*gets, [*command, *SMALLER[study], "--jobs", 1]):
        run = cli(*words)
        assert run.status == 0, run.err
    assert (tmp_path / command[command.index("--out") + 1] / "report.html").is_file()


@pytest.mark.parametrize("page", PAGES)
def test_a_page_gets_the_corpora_that_it_uses(page):
    used = {word for line in commands_on(page) for word in line.split() if word in CORPORA}
    assert used <= set(re.findall(r"voxfuse data get ([\w-]+)", PAGES[page]))

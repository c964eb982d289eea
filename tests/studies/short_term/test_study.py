"""A reduced run on real speech, and the paper's recipe as a trained system."""

import csv
import json
import pickle
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import voxfuse
from tests.signals import EXAMPLES
from voxfuse.errors import TooLittleSpeechError
from voxfuse.io.corpora.corpus import Corpus, Entry, read_corpus
from voxfuse.io.score_files import read_scores
from voxfuse.io.source import Source
from voxfuse.studies import findings
from voxfuse.studies.short_term.study import study_short_term
from voxfuse.studies.short_term.sweep import CallCutter, Sweep
from voxfuse.system.recipe import DATA


@pytest.fixture(autouse=True)
def _few_replicates(monkeypatch):
    monkeypatch.setattr(findings, "REPLICATES", 20)


@pytest.fixture(scope="module")
def manifest(shared, tmp_path_factory):
    """8 men with 10 s in each of two sessions, and 12 with 10 s in one."""
    folder, sessions = shared / "data/speech/train", defaultdict(dict)
    with (folder / "manifest.csv").open() as rows:
        for row in csv.DictReader(rows):
            if float(row["seconds"]) > 10.1 and row["sex"] == "M":
                line = f"{folder / row['path']}@0-10,{row['speaker']},{row['session']},M"
                sessions[row["speaker"]].setdefault(row["session"], line)
    several = [list(own.values())[:2] for own in sessions.values() if len(own) > 1][:8]
    single = [list(own.values()) for own in sessions.values() if len(own) == 1][:12]
    lines = [line for own in several + single for line in own]
    path = tmp_path_factory.mktemp("corpus") / "manifest.csv"
    path.write_text("\n".join(["path,speaker,session,sex", *lines]))
    return path


def test_a_stopped_run_resumes_and_writes_the_papers_tables(manifest, cli, tmp_path, monkeypatch):
    def stop(stage, done, total):
        if stage == "Mixtures" and done == 3:
            raise KeyboardInterrupt

    def as_in_a_worker(sweep, *job):
        fitted.append(job)
        return run(pickle.loads(pickle.dumps(sweep)), *job)

    with pytest.raises(KeyboardInterrupt):
        study_short_term(manifest, tmp_path, max_gaussians=8, jobs=1, progress=stop)
    run, fitted = Sweep._run, []
    monkeypatch.setattr(CallCutter, "_analyse", None)
    monkeypatch.setattr(Sweep, "_run", as_in_a_worker)
    command = ["study", "short-term", manifest, "--out", tmp_path, "--max-gaussians", 8]
    found = cli(*command, "--jobs", 1, "--json").json
    assert fitted == [("prosody", 4), ("spectrum", 2), ("prosody", 2)]
    assert not (tmp_path / "checkpoints/frames").exists()
    assert cli(*command, "--json").json == found

    tables = found["tables"]
    assert [row[0] for row in tables["table-1"]["rows"]] == [2, 4, 8]
    published = [cell["published"] for cell in tables["table-1"]["rows"][0][1:]]
    assert published == pytest.approx([0.2913, 0.3547, 0.4653, 0.3527])
    gains = {title: cell["published"] for title, cell in tables["gains"]["rows"]}
    assert (gains["Fused over baseline"], gains["Baseline over prosody"]) == (0.0001, 0.2008)
    for at, (_, size, _) in enumerate(tables["fusion"]["rows"][:2], 1):
        assert size == min(tables["validation"]["rows"], key=lambda row: row[at]["value"])[0]
    assert "simulated" in tables["table-1"]["title"]
    assert (tmp_path / "figure-1-left.png").stat().st_size > 10_000

    users, validation = (read_scores(tmp_path / f"{n}-scores.csv") for n in ("user", "validation"))
    assert len(users) == len(validation) == 16
    assert not set(users.probe_speakers) & set(validation.probe_speakers)
    for scores, handsets in ((users, "detected"), (validation, "labelled")):
        columns, same = scores.columns, scores.is_target
        np.testing.assert_equal(columns["baseline_8"], columns[f"hnorm-{handsets}_8"])
        assert columns["baseline_8"][same].mean() > columns["baseline_8"][~same].mean()


def test_a_corpus_with_handset_labels_is_used_as_it_is(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr("voxfuse.studies.short_term.sweep.through_handset", None)
    entries = read_corpus(manifest).entries
    labelled = [replace(one, condition="ab"[at % 2]) for at, one in enumerate(entries[16:])]
    corpus = Corpus("mine", (*entries[:16], *labelled))
    found = study_short_term(corpus, tmp_path, max_gaussians=2, jobs=1)
    assert "simulated" not in json.dumps(found.document())
    assert "every class is detected" in found["normalisation"].notes[0]


def test_a_silent_enrolment_is_named(tmp_path):
    soundfile.write(tmp_path / "empty.wav", np.zeros(80_000), 8000)
    source = Source.parse(tmp_path / "empty.wav")
    corpus = Corpus("mine", tuple(Entry(source, str(at // 2), str(at)) for at in range(32)))
    with pytest.raises(TooLittleSpeechError, match=r"empty.wav: .* enrolment session"):
        study_short_term(corpus, tmp_path / "out", max_gaussians=2, jobs=1)


@pytest.mark.parametrize(("size", "cause"), [(1024, "needs 8 speakers"), (100, "power of two")])
def test_what_cannot_work_is_refused_before_anything_is_written(size, cause, cli, tmp_path):
    (path := tmp_path / "list.csv").write_text(f"path,speaker\n{EXAMPLES / 'john-1.flac'},john")
    run = cli("study", "short-term", path, "--out", tmp_path / "out", "--max-gaussians", size)
    assert (run.status, (tmp_path / "out").exists()) == (2, False)
    assert cause in run.err


def test_the_recipe_trains_a_system_that_survives_storage(manifest, tmp_path):
    text = (DATA / "recipes/luengo.toml").read_text()
    for full, small in (("1024", "8"), ("128", "4"), ("120", "12"), ("20000", "1000")):
        text = text.replace(f"= {full}", f"= {small}")
    (recipe := tmp_path / "small.toml").write_text(text)
    lines = manifest.read_text().replace("@0-10", "@0-4").splitlines()
    (corpus := tmp_path / "short.csv").write_text("\n".join(lines[:21]))
    system = voxfuse.train(corpus, recipe=recipe, jobs=1)
    system.save(tmp_path / "system")
    loaded = voxfuse.System.load(tmp_path / "system")
    known, same, other = (EXAMPLES / f"{name}.flac" for name in ("john-1", "john-2", "linda-1"))
    assert loaded.compare(known, same).log10_lr == system.compare(known, same).log10_lr
    scores = [loaded.compare(known, one).cues["spectrum_and_prosody"] for one in (same, other)]
    assert scores[0].contribution > scores[1].contribution

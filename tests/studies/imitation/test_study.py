"""Synthetic voices stand in for people, and equal stretches of their speech for sentences."""

import shutil
from itertools import product

import numpy as np
import pytest
import soundfile

from tests.signals import RATE, speech
from voxfuse.io.scores.tables import write_table
from voxfuse.studies.imitation import measures
from voxfuse.studies.imitation.study import study_imitation

HEADER = ["path", "speaker", "imitates", "sentence", "sex"]
VOICES = [("linda", "", "linda-1"), ("john", "", "john-1"), ("john", "linda", "linda-2")]


def lay_out(folder, voices=VOICES, keep=lambda name: True):
    rows = []
    for speaker, imitates, example in voices:
        for at, samples in enumerate(np.array_split(speech(example)[: 7 * RATE], 6)):
            rate = RATE * 3 // 4 if example == "john-1" else RATE  # deeper than any other voice
            soundfile.write(folder / f"{example}-{at}.wav", samples, rate)
            rows.append([f"{example}-{at}.wav", speaker, imitates, at, example[0]])
    rows = [row for row in rows if keep(row[0])]
    write_table(folder / "manifest.csv", HEADER, rows)
    return folder / "manifest.csv"


def test_a_perfect_imitator_is_taken_for_the_target_and_a_stopped_run_resumes(
    tmp_path, monkeypatch
):
    manifest, measure, calls = lay_out(tmp_path), measures.unit_features, []
    monkeypatch.setattr(
        measures, "unit_features", lambda *given: calls.append(1) or measure(*given)
    )

    def stop(stage, done, total):
        if (stage, done) == ("Analysing", 7):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study_imitation(manifest, tmp_path / "out", jobs=1, progress=stop)
    found = study_imitation(manifest, tmp_path / "out", jobs=1)
    assert len(calls) == 18
    for _, _, baseline, modified, _, taken in found["table-5.9"].rows:
        assert baseline.value < 0.25 < 0.45 < modified.value
        assert taken.value > 0.9
    assert found["table-5.9"].rows[0][2].published == 0.103
    target, natural, imitated = (row[2].value for row in found["evidence"].rows)
    assert natural < 0 < min(target, imitated)
    assert [row[1] for row in found["acceptance"].rows] == [1, 1, 1]
    assert "simulated" not in str(found.document())
    assert "too few to train on 10" in found.warnings[0]


def test_each_attempt_is_scored_against_its_own_target(tmp_path):
    manifest = lay_out(tmp_path, VOICES[:2])
    pairs = ["john:linda", "linda:john"]
    found = study_imitation(
        manifest, tmp_path / "out", simulate=True, pairs=pairs, floor_hz=50, jobs=1
    )
    target, natural, _ = found["evidence"].rows
    assert (target[1], natural[1]) == (2, 2)
    assert natural[2].value < 0 < target[2].value


def test_a_simulated_imitator_hits_the_pitch_and_is_labelled_everywhere(tmp_path, cli, shared):
    for speaker, at in product(("SM1", "TF1"), range(1, 7)):
        folder = tmp_path / "voices" / ("train" if at < 5 else "eval") / speaker
        folder.mkdir(parents=True, exist_ok=True)
        original = shared / f"data/parallel/train/{speaker}/10000{at}.opus"
        shutil.copy(original, folder / f"{speaker}_{at}.opus")
    out = tmp_path / "out"
    options = ["--simulate", "--pair=SM1:TF1", "--out", out, "--jobs=1", "--json"]
    run = cli("study", "imitation", tmp_path / "voices", *options)
    ((*_, target_f0, own_f0, imitated_f0, _, tempo, _, _),) = run.json["tables"]["table-5.8"][
        "rows"
    ]
    assert own_f0 < 0.7 * target_f0
    assert imitated_f0 == pytest.approx(target_f0, rel=0.05)
    assert tempo["value"] == pytest.approx(1, abs=0.05)
    rises = {row[0]: row[3]["value"] for row in run.json["tables"]["figure-5.2"]["rows"]}
    assert rises["log_mean_f0"] == pytest.approx(0.5, abs=0.05)
    assert "simulated" in run.err
    assert ["simulated" in path.read_text() for path in out.glob("*.csv")] == [True] * 5
    assert (out / "figure-5.2.png").exists()


@pytest.mark.parametrize(
    ("voices", "dropped", "options", "message"),
    [
        (VOICES, "linda-1-2", [], "linda has no natural reading of the sentence in linda-2-2.wav"),
        (VOICES, "john-1-2", [], "john has no natural reading of the sentence in linda-2-2.wav"),
        (VOICES, "linda-2-2", [], "needs 6 sentences, and has 5: linda-2-0.wav"),
        (VOICES, "none", ["--join=2"], "needs 12 sentences"),
        (VOICES[:2], "none", [], "or --simulate"),
        (VOICES, "none", ["--simulate"], "2 speakers of one sex"),
        (VOICES, "linda-1-2", ["--simulate", "--pair=john:linda"], "sentence in john-1-2.wav"),
        (VOICES, "none", ["--pair=linda:john"], "no pair linda:john, only john:linda"),
        ([*VOICES, ("john", "", "john-2")], "none", [], "john-1-0.wav and john-2-0.wav seem"),
        ([("john", "john", "john-2")], "none", [], "cannot imitate themselves"),
        (VOICES, "none", ["--floor=900"], "must lie below the ceiling"),
    ],
)
def test_unpaired_or_too_few_sentences_are_named_before_any_work(
    tmp_path, cli, voices, dropped, options, message
):
    manifest = lay_out(tmp_path, voices, keep=lambda name: dropped not in name)
    run = cli("study", "imitation", manifest, "--out", tmp_path / "out", *options)
    assert run.status == 2
    assert message in run.err
    assert not (tmp_path / "out").exists()

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import voxfuse
from tests.onnx_models import spread_model
from tests.signals import EXAMPLES
from voxfuse.features.condition import Condition
from voxfuse.io.corpus import Corpus, Entry
from voxfuse.io.source import Source
from voxfuse.system.recipe import DATA, Training
from voxfuse.system.scorer import Scorer
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.training import fit
from voxfuse.training.plan import make_plan, speaker_mark
from voxfuse.training.trials import TrialSide, draw_trials

PAIR = (EXAMPLES / "john-1.flac", EXAMPLES / "john-2.flac")


@pytest.fixture(scope="module")
def corpus(shared, tmp_path_factory):
    """14 real speakers, with 4 s from each of up to three sessions."""
    folder, sessions = shared / "data/speech/train", defaultdict(dict)
    with (folder / "manifest.csv").open() as manifest:
        for row in csv.DictReader(manifest):
            if float(row["seconds"]) > 4:
                line = f"{folder / row['path']}@0-4,{row['speaker']},{row['session']}"
                sessions[row["speaker"]].setdefault(row["session"], line)
    chosen = [list(own.values())[:3] for own in sessions.values() if len(own) > 2][:14]
    path = tmp_path_factory.mktemp("corpus") / "manifest.csv"
    path.write_text("\n".join(["path,speaker,session", *(line for own in chosen for line in own)]))
    return path


def small(name, tmp_path):
    text = (DATA / f"recipes/{name}.toml").read_text().partition("[training]")[0]
    path = tmp_path / f"{name}.toml"
    path.write_text(text.replace("gaussians = 128", "gaussians = 16") + "[training]\ntrials = 2000")
    return path


def test_a_system_with_a_pretrained_model(corpus, cli, tmp_path):
    (model := tmp_path / "wespeaker.onnx").write_bytes(
        spread_model(frames=200, framework="wespeaker")
    )
    options = ["--recipe", small("default", tmp_path), "--model", model, "--credit", "<b>Mine</b>"]
    out = tmp_path / "system"
    card = cli("train", corpus, "--out", out, *options, "--jobs", 1, "--json").json
    assert card["corpus"]["held_out_speakers"] == 10
    assert card["errors"][0]["cllr"] < 0.9
    assert card["cues"]["neural"]["cllr_gain"]["all trials"]["value"] > 0
    assert any("any sex" in note for note in card["notes"])
    assert "&lt;b&gt;Mine" in (out / "card.md").read_text()
    assert str(tmp_path) not in (out / "system.json").read_text()

    model.unlink()
    result = cli("compare", *PAIR, "--system", out, "--json").json
    assert list(result["cues"])[:2] == ["pretrained", "neural"]
    assert result["supports"] == "same"
    assert result["bounds"][1] < voxfuse.System.load().fusion.bounds[1]
    assert cli("train", corpus, "--out", out).status == 2


def test_the_thesis_recipe_and_that_no_fold_sees_its_test_speakers(corpus, tmp_path, monkeypatch):
    fit_scorer, score, fitted_on, tested = fit.fit_scorer, Scorer.score, {}, []

    def spy_fit(matchers, cohorts, items, *, seed):
        scorer = fit_scorer(matchers, cohorts, items, seed=seed)
        fitted_on[scorer] = {item.voiceprint for item in items}
        return scorer

    def spy_score(scorer, models, probes, pairs, **options):
        sides = {models[at] for at in pairs.model} | {probes[at] for at in pairs.probe}
        tested.append(sides & fitted_on[scorer])
        return score(scorer, models, probes, pairs, **options)

    with monkeypatch.context() as patch:
        patch.setattr(fit, "fit_scorer", spy_fit)
        patch.setattr(Scorer, "score", spy_score)
        system = voxfuse.train(corpus, recipe=small("thesis", tmp_path), jobs=1)
    assert len(tested) > 5
    assert not any(tested)
    assert system.card["errors"][0]["eer"] < 0.45
    system.save(tmp_path / "system")
    assert voxfuse.compare(*PAIR, system=tmp_path / "system") == system.compare(*PAIR)


def invented(speakers, sessions):
    entries = [
        Entry(Source("", Path(f"{speaker}-{session}-{n}.wav")), f"s{speaker}", f"c{session}")
        for speaker in range(speakers)
        for session in range(sessions)
        for n in range(20)
    ]
    return Corpus("mine", tuple(entries))


def test_the_plan_keeps_the_networks_speakers_out_of_the_calibration():
    corpus = invented(20, 3)
    heard = {speaker_mark(entry) for entry in corpus if entry.speaker in ("s3", "s7")}
    plan = make_plan(corpus, Training(), heard=heard)
    files = [
        utterance.source.path.name
        for utterance in plan.utterances
        if utterance.speaker in plan.held_out
    ]
    assert len(plan.held_out) == 15
    assert not any(name.startswith(("3-", "7-")) for name in files)
    assert set(
        np.unique([utterance.session for utterance in plan.utterances], return_counts=True)[1]
    ) == {8}


def test_a_corpus_that_cannot_calibrate_is_refused_with_the_numbers():
    with pytest.raises(voxfuse.InputError, match=r"mine: .*two or more sessions; it has 30 and 0"):
        make_plan(invented(30, 1), Training(), heard=())
    corpus = invented(12, 2)
    with pytest.raises(voxfuse.InputError, match="trained on 12 of those"):
        make_plan(corpus, Training(), heard=set(map(speaker_mark, corpus)))


def test_targets_cross_sessions_and_impostors_share_the_sex():
    voiceprint = Voiceprint({}, Condition(5, 8000, 30))
    items = [
        TrialSide(voiceprint, session // 3, session, session, channel, length)
        for session in range(24)
        for channel in ("original", "line")
        for length in ("whole", "excerpt", "several")
    ]
    pairs = draw_trials(items, ["F", "M"] * 4, 2000, np.random.default_rng(0))
    trials = [(items[m], items[p]) for m, p in zip(pairs.model, pairs.probe, strict=True)]
    targets = [(model, probe) for model, probe in trials if model.speaker == probe.speaker]
    assert 300 < len(targets) < len(trials) / 2
    assert all(model.speaker % 2 == probe.speaker % 2 for model, probe in trials)
    assert all((m.session == p.session) == (m.length == "several") for m, p in targets)
    assert all(probe.length != "several" for _, probe in trials)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("matchers = [", "not valid TOML"),
        ('[matchers.a]\nkind = "gmm"\n[cues]\na = "a.score"', "gmm-ubm"),
        ('[matchers.a]\nkind = "profile"\n[cues]\na = "a.score"', "prosody or voice_quality"),
        ('[matchers.a]\nkind = "gmm-ubm"\n[cues]\na = "b.score"', "no matcher 'b'"),
        ('[matchers."../a"]\nkind = "gmm-ubm"\n[cues]\na = "a.score"', "should match pattern"),
    ],
)
def test_a_bad_recipe_is_named_with_the_cause(text, cause, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(voxfuse.InputError, match=f"mine.toml.*{cause}"):
        voxfuse.Recipe.load(tmp_path / "mine.toml")


def test_the_classic_recipe_is_the_default_without_its_network():
    default, classic = voxfuse.Recipe.load(), voxfuse.Recipe.load("classic")
    assert classic.matchers == {k: v for k, v in default.matchers.items() if k != "neural"}

"""What becomes of a recording's other voices when it is extracted."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import voxfuse
from tests.conversations import converse, share_of
from tests.signals import EXAMPLES, RATE, speech
from voxfuse.diarization.constants import fitted_constants
from voxfuse.diarization.diarizer import Diarizer
from voxfuse.io.source import Source
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.simulation.channels import coded

JOHN = EXAMPLES / "john-2.flac"


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    path = tmp_path_factory.mktemp("talk") / "talk.wav"
    return path, converse(path, ["john-1@0-4", "cori-1@0-3", "john-1@4-10"])


@pytest.fixture(scope="module")
def doubter():
    """An extractor to which no mix is clear."""
    extractor = voxfuse.System.load().extractor
    constants = fitted_constants(extractor.diarizer.segmenter.name)
    constants = replace(constants, clear_log_odds=np.inf)
    return replace(extractor, diarizer=replace(extractor.diarizer, constants=constants))


def test_a_doubtful_voice_is_left_out_with_a_notice(doubter, talk):
    path, turns = talk
    heard = []
    found = doubter.extract(path, count_voices=True, on_sample=heard.append).require_voice()
    assert share_of("john", found.speech, turns) > 0.98
    assert share_of("john", [part.span for part in heard[0].recording.parts], turns) > 0.95
    (warning,) = voxfuse.compare(JOHN, found).warnings
    assert "may hold 2 voices" in warning
    assert "Only voice1 is used" in warning
    whole = doubter.extract(f"{path}@one-voice", count_voices=True)
    assert share_of("cori", whole.speech, turns) > 0.15


def test_the_cache_keeps_the_count_and_gives_the_same_voice(doubter, talk, tmp_path, monkeypatch):
    source, cache = Source.parse(talk[0]), AnalysisCache(tmp_path)
    whole = doubter.extract(source, cache=cache)
    fresh = doubter.extract(source, count_voices=True)
    doubter.extract(source, count_voices=True, cache=cache)
    monkeypatch.setattr(Diarizer, "embed", None)
    cached = doubter.extract(source, count_voices=True, cache=cache)
    assert (cached.diarization, cached.notices) == (fresh.diarization, fresh.notices)
    np.testing.assert_equal(cached.voice.to_arrays(), fresh.voice.to_arrays())
    assert cached.quality.speech_seconds < whole.quality.speech_seconds


@pytest.mark.parametrize("start", [0, 5000, 9000])
def test_one_speaker_keeps_all_their_speech(start):
    extractor, call = voxfuse.System.load().extractor, (coded(speech(), "gsm")[start:], RATE)
    counted, uncounted = (extractor.extract(call, count_voices=each) for each in (True, False))
    np.testing.assert_equal(counted.require_voice().voice.to_arrays(), uncounted.voice.to_arrays())
    assert not counted.notices


def test_a_trial_with_a_mix_has_a_status_and_no_ratio(cli, talk, tmp_path):
    path, trials, scores = talk[0], tmp_path / "trials.csv", tmp_path / "scores.csv"
    rows = [(path, JOHN), (JOHN, path), (JOHN, f"{path}@voice1"), (JOHN, f"{path}@one-voice")]
    with trials.open("w", newline="") as file:
        csv.writer(file).writerows([("enrolment", "probe"), *rows])
    run = cli("evaluate", trials, "--scores", scores, "--jobs", 1, "--json")
    assert (run.json["several_voices"], run.json["too_little_speech"]) == (2, 0)
    assert "2 of 4 trials have several voices" in run.err
    with scores.open(newline="") as file:
        found = [(row["status"], float(row["log10_lr"]) != 0) for row in csv.DictReader(file)]
    assert found == [("several_voices", False)] * 2 + [("ok", True)] * 2

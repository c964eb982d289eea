from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.io.corpora.corpus import Corpus, Entry
from voxfuse.io.source import Source
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.prosody.protocol import SessionTrials, cut_into_sides, files, make_splits
from voxfuse.studies.prosody.scores import baseline_scores


def corpus(shapes, *, labelled=True):
    """A speaker for each (sessions, files in each). The files do not exist."""
    entries = [
        Entry(Source(name, Path(name)), f"s{at}", f"{session}" * labelled, "FM"[at % 2])
        for at, (sessions, count) in enumerate(shapes)
        for session in range(sessions)
        for name in (f"{at}-{session}-{file}.wav" for file in range(count))
    ]
    return Corpus("voices", tuple(entries))


def trials(split, seconds=8.0):
    return SessionTrials.of(split, dict.fromkeys(split.measured, seconds), seed=0, source="voices")


@given(st.lists(st.tuples(st.integers(1, 11), st.integers(1, 4)), max_size=20), st.integers(0, 9))
def test_nothing_fitted_hears_a_tested_speaker_and_targets_cross_sessions(shapes, seed):
    splits = make_splits(corpus([(2, 2)] * 12 + shapes), seed=seed)
    groups = [
        {entry.speaker for entry in entries}
        for split in splits
        for entries in (
            [entry for one in split.tested for entry in files(one)],
            [*split.ubm, *(entry for one in split.cohort for entry in files(one))],
        )
    ]
    assert sum(map(len, groups)) == len(set().union(*groups))
    for one in map(trials, splits):
        table = one.table({}, source="voices")
        assert (table.is_target == (table.enrolment_speakers == table.probe_speakers)).all()
        assert not table.is_target.all()
        for model, test in zip(one.pairs.model, one.pairs.probe, strict=True):
            sides, heard = one.models[model], one.tests[test][0]
            assert len(sides) <= 8
            assert {entry.sex for side in sides for entry in side} == {heard.sex}
            assert (heard.speaker, heard.session) not in {
                (entry.speaker, entry.session) for side in sides for entry in side
            }


def test_with_nine_sessions_a_model_is_the_thesiss_eight_whole_sides():
    split, _ = make_splits(corpus([(9, 3)] * 16), seed=0)
    assert {tuple(map(len, sides)) for sides in trials(split, 60.0).models} == {(3,) * 8}


@pytest.mark.parametrize("limit_s", [5, 16, 30, 60, 1000])
def test_a_shortened_enrolment_keeps_the_trials_and_spreads_over_the_sessions(limit_s):
    split, _ = make_splits(corpus([(3, 12)] * 16), seed=0)
    whole = trials(split, 5.0)
    short = whole.shortened(limit_s, dict.fromkeys(split.measured, 5.0), seed=0)
    assert (short.tests, short.pairs, short.cohort) == (whole.tests, whole.pairs, whole.cohort)
    for before, after in zip(whole.models, short.models, strict=True):
        kept, available = files(after), files(before)
        assert set(kept) <= set(available)
        assert len(kept) == min(round(limit_s / 5), len(available))
        sessions = [{entry.session for entry in entries} for entries in (kept, available)]
        assert len(sessions[0]) == min(len(kept), len(sessions[1]))


def test_the_order_of_the_manifest_does_not_matter():
    forwards = corpus([(3, 2)] * 14 + [(1, 4)] * 3)
    backwards = Corpus("voices", forwards.entries[::-1])
    assert make_splits(forwards, seed=1) == make_splits(backwards, seed=1)
    assert make_splits(forwards, seed=1) != make_splits(forwards, seed=2)


def test_sides_have_about_equal_speech():
    sides = cut_into_sides([4, 6, 10, 3, 3, 4, 12], sessions=1)
    assert [side.tolist() for side in sides] == [[0, 1], [2], [3, 4, 5], [6]]


@given(st.lists(st.floats(0.6, 300), min_size=1, max_size=30), st.integers(1, 8))
def test_sides_hold_each_file_once_and_are_enough_for_three_neighbours(seconds, sessions):
    sides = cut_into_sides(seconds, sessions=sessions)
    assert np.concatenate(sides).tolist() == list(range(len(seconds)))
    assert all(map(len, sides))
    assert len(sides) * sessions >= min(3, len(seconds) * sessions)


@pytest.mark.parametrize(
    ("voices", "message"),
    [
        (corpus([(2, 2)] * 7 + [(1, 3)] * 9), "two or more sessions .* it has 7 and 9"),
        (corpus([(2, 2)] * 11), "it has 8 and 3"),
        (corpus([(1, 2)] * 30, labelled=False), "two or more files .* it has 30 and 0"),
    ],
)
def test_a_small_corpus_is_refused_before_any_file_is_read(voices, message, tmp_path):
    with pytest.raises(InputError, match=f"voices: too small: .*{message}"):
        baseline_scores(voices, Checkpoints.open(tmp_path))


def test_a_split_without_speech_is_refused():
    split, _ = make_splits(corpus([(2, 2)] * 12), seed=0)
    speech = {entry: 5.0 for entry in split.measured if entry.session == "0"}
    with pytest.raises(TooLittleSpeechError, match="left with 0 speakers to test"):
        SessionTrials.of(split, speech, seed=0, source="voices")

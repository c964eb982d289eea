from collections import Counter

import numpy as np
import pytest
import soundfile
from hypothesis import given, strategies as st

from tests.signals import RATE, speech
from tests.studies.listening.stimuli import VOICES, design_of, silent_design, write_stimuli
from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.io.source import Source
from voxfuse.studies.listening.design import THESIS_ACCENTS, Task, read_sounds


def test_with_the_thesis_five_voices_a_listener_meets_each_pair_of_voices_once():
    design = silent_design([5] * 5)
    items = design.draw(3)
    assert [item.task for item in items] == [1] * 15 + [2] * 15 + [3] * 15
    for test in (items[:15], items[15:30]):
        assert len({frozenset(design.voices_of(item)) for item in test}) == 15


def test_the_order_depends_on_the_seed_and_the_listener_alone():
    first = silent_design([5] * 5).draw(0)
    assert first == silent_design([5] * 5).draw(0)
    assert silent_design([5] * 5).draw(1) != first != silent_design([5] * 5, seed=1).draw(0)


@given(
    st.lists(st.integers(2, 5), min_size=2, max_size=6), st.integers(1, 30), st.integers(0, 1000)
)
def test_nothing_is_repeated_within_a_test(sizes, items, listener):
    drawn = silent_design(sizes, items=items).draw(listener)
    assert len({(item.task, frozenset(item.stimuli)) for item in drawn}) == len(drawn)
    for item in drawn:
        assert len(set(item.stimuli)) == (1 if item.task is Task.WHICH_ACCENT else 2)
    counts = Counter(item.task for item in drawn)
    assert counts.keys() == set(Task)
    assert max(counts.values()) <= items


def test_listeners_share_the_stimuli_out_evenly():
    design = silent_design([5] * 5)
    heard = Counter(item.stimuli for at in range(5) for item in design.draw(at)[30:])
    assert list(heard.values()) == [3] * 25


def test_the_choices_are_sorted_and_spelt_alike(tmp_path):
    manifest = write_stimuli(tmp_path, [("A", "irish", "john-1"), ("B", "WELSH", "john-2")])
    design = design_of(manifest)
    assert design.accents == tuple(sorted(THESIS_ACCENTS))
    assert [voice.accent for voice in design.voices] == ["Irish", "Welsh"]
    assert design_of(manifest, choices=["Manx"]).accents == ("irish", "Manx", "WELSH")
    manifest = write_stimuli(tmp_path, [("A", "Valencian", "john-1"), ("B", "Irish", "john-2")])
    assert design_of(manifest).accents == ("Irish", "Valencian")


@pytest.mark.parametrize(
    ("voices", "clips", "message"),
    [
        ([*VOICES, ("C", "", "cori-1")], 2, "no accent is given for secret-cori-1-0.flac"),
        (VOICES, 1, "no second one for secret-john-1-0.flac"),
        (VOICES[:1], 2, "of one voice"),
        ([("A", "Manx", "john-1"), ("B", "Manx", "john-2")], 2, "--choice"),
    ],
)
def test_stimuli_that_make_no_test_are_refused(tmp_path, voices, clips, message):
    with pytest.raises(InputError, match=message):
        design_of(write_stimuli(tmp_path, voices, clips))


def test_a_copy_is_refused(tmp_path):
    manifest = write_stimuli(tmp_path)
    first, second, *_ = sorted(tmp_path.glob("*.flac"))
    second.write_bytes(first.read_bytes())
    with pytest.raises(InputError, match=f"{second.name} is a copy of {first.name}"):
        design_of(manifest)


def sounds_of(folder, *signals):
    for at, samples in enumerate(signals):
        soundfile.write(folder / f"{at}.wav", samples, RATE, "FLOAT")
    return read_sounds([Source.parse(f"{at}.wav", folder) for at in range(len(signals))])


def test_level_tells_nothing_and_nothing_clips(tmp_path):
    clip = speech()[: 2 * RATE]
    clicking = np.r_[0.02 * clip, np.zeros(RATE), 1, np.zeros(RATE)]
    loud, quiet, third = sounds_of(tmp_path, clip, 0.05 * clip, clicking)
    assert loud.std() == pytest.approx(quiet.std(), rel=0.02)
    assert loud.std() == pytest.approx(third[: len(loud)].std(), rel=0.1)
    assert third.max() == 32767


def test_silence_and_long_recordings_are_refused(tmp_path):
    with pytest.raises(TooLittleSpeechError, match=r"0\.wav: no speech"):
        sounds_of(tmp_path, np.zeros(RATE))
    with pytest.raises(InputError, match=r"0\.wav: a stimulus may last 60 s"):
        sounds_of(tmp_path, np.tile(speech(), 7))

"""Recordings whose voices are hard to count."""

import numpy as np
import pytest

import voxfuse
from tests.conversations import converse, share_of
from tests.signals import EXAMPLES, RATE, noise, speech
from voxfuse.simulation.channels import random_line
from voxfuse.simulation.speaking_style import with_pitch

pytestmark = pytest.mark.usefixtures("segmentation_model")


def joined(*turns):
    pause = np.zeros(round(0.3 * RATE))
    samples = np.concatenate([part for turn in turns for part in (0.05 * turn / turn.std(), pause)])
    return samples + noise(len(samples) / RATE, 1e-3), RATE


def by_line(samples):
    return random_line(samples, np.random.default_rng(0), snr_db=35)


def test_two_people_in_five_seconds(tmp_path):
    converse(path := tmp_path / "short.wav", ["cori-1@0-2.5", "linda-1@0-2.5"], pause_s=0.2)
    assert len(voxfuse.diarize(path).voices) == 2


def test_two_callers_who_share_a_line_are_told_apart():
    turns = []
    for take in (1, 2):
        john, cori, linda = (
            speech(f"{who}-{take}")[: 5 * RATE] for who in ("john", "cori", "linda")
        )
        turns += [john, by_line(cori), by_line(linda)]
    assert len(voxfuse.diarize(joined(*turns)).voices) == 3


def test_brief_replies_stay_out_of_the_main_voice(tmp_path):
    script = ["john-1@0-6", "cori-1@0.3-1", "john-2@0-8", "cori-2@0.3-1", "john-1@6-10"]
    turns = converse(path := tmp_path / "replies.wav", script, pause_s=0.3)
    assert share_of("cori", voxfuse.diarize(path).main_voice.spans, turns) < 0.01


@pytest.mark.parametrize("change", [by_line, lambda said: with_pitch(said, factor=1.9, spread=0.2)])
def test_one_person_who_changes_line_or_starts_to_sing_is_not_surely_two(change):
    before, after = np.array_split(speech("john-1"), 2)
    changed = change(speech("john-2"))
    for turns in (before, after, changed), (before, changed, after):
        found = voxfuse.diarize(joined(*turns))
        assert len(found.voices) == 1 or not found.count_is_certain


def test_people_who_take_turns_are_surely_two(tmp_path):
    converse(path := tmp_path / "talk.wav")
    found = voxfuse.diarize(path)
    assert (len(found.voices), found.count_is_certain) == (2, True)


@pytest.mark.parametrize(
    ("name", "people"),
    [
        ("short-two", 2),
        ("two-remote", 3),
        ("two-replies", 2),
        ("line-change", 1),
        ("talk-then-sing", 1),
    ],
)
def test_real_readers_are_counted_or_one_is_not_surely_two(shared, name, people):
    found = voxfuse.diarize(shared / f"data/hard/{name}.opus")
    assert len(found.voices) == people or (people == 1 and not found.count_is_certain)


def test_a_real_dialogue_is_neither_compared_nor_enrolled(cli, shared, tmp_path):
    dialogue = shared / "data/meetings/dev00.opus"
    for command in (
        ["compare", EXAMPLES / "john-1.flac", dialogue],
        ["enroll", "anna", dialogue, "--store", tmp_path / "people.db"],
    ):
        run = cli(*command)
        assert (run.status, "holds 2 voices" in run.err) == (2, True)

import numpy as np
import pytest
import soundfile
from pyannote.database.util import load_rttm

import voxfuse
from tests.conversations import share_of
from tests.signals import EXAMPLES, RATE, noise, speech
from voxfuse.io import load_recording

TURNS = [(0, 5, "john"), (4, 9, "cori"), (9, 14, "john"), (14, 17, "cori")]


def call(leak=0.0):
    sides, said = np.zeros((2, 17 * RATE)), {"john": 0, "cori": 0}
    for start, end, who in TURNS:
        words = speech(f"{who}-1")[said[who] * RATE :][: (end - start) * RATE]
        sides[int(who == "cori"), start * RATE :][: len(words)] = words
        said[who] += end - start
    return (sides + leak * sides[::-1] + noise(17, 1e-4)).T


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    soundfile.write(path := tmp_path_factory.mktemp("stereo") / "call.wav", call(), RATE)
    return path


@pytest.mark.parametrize("leak", [0, 0.15])
def test_a_stereo_call_is_one_timeline_even_with_crosstalk(leak):
    found = voxfuse.diarize((call(leak), RATE))
    assert [(voice.speaker, voice.channel) for voice in found.voices] == [
        ("voice1", 0),
        ("voice2", 1),
    ]
    for speaker, person in zip(found.speakers, ("john", "cori"), strict=True):
        assert share_of(person, found.turns_of(speaker), TURNS) > 0.95
    assert found.turns_of("voice2")[0].start < found.turns_of("voice1")[0].end


def test_a_voice_is_selected_on_its_own_channel(cli, path, tmp_path):
    rttm = tmp_path / "who.rttm"
    assert cli("diarize", path, "--rttm", rttm).status == 0
    system, cori = voxfuse.System.load(), EXAMPLES / "cori-2.flac"
    array = system.extract((call(), RATE), voice="voice2")
    for selected in f"{path}@voice2", f"{path}@{rttm}:voice2", array:
        assert voxfuse.compare(cori, selected).supports == "same"
    part = load_recording(f"{path}@{rttm}:voice2").parts[0]
    assert part.samples == pytest.approx(
        call()[round(part.start * RATE) :][: len(part.samples), 1], abs=1e-4
    )


def test_channels_that_are_given_apart_keep_their_people_apart(cli, path, tmp_path):
    rttm = tmp_path / "who.rttm"
    assert cli("diarize", f"{path}@ch1", f"{path}@ch2", "--rttm", rttm, "--jobs", 1).status == 0
    assert load_rttm(rttm)["call"].labels() == ["voice1", "voice2"]


def test_a_count_is_shared_among_the_channels(path):
    voices = voxfuse.diarize(path, min_speakers=3).voices
    assert [voice.selector for voice in voices] == ["voice1of3", "voice2of3", "voice3of3"]
    assert {voice.channel for voice in voices} == {0, 1}

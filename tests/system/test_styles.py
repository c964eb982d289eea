"""What the default system says of whisper, shared rooms and unheard-of voices, and of its cues."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import voxfuse
from tests.signals import RATE, speech, whispered
from voxfuse.fusion.calibration import Calibrator
from voxfuse.matchers.base import Pairs
from voxfuse.simulation import channels
from voxfuse.simulation.speaking_style import with_pitch
from voxfuse.system.explanation import how_cues_counted


@pytest.fixture(scope="module")
def system():
    return voxfuse.System.load("default")


def compared(system, *voices):
    return system.compare(*(system.extract((one, RATE), voice="one-voice") for one in voices))


def codes(result):
    return [notice.code for notice in result.notices]


def test_two_people_who_whisper_are_not_taken_for_one(system):
    result = compared(system, whispered(speech("linda-1")), whispered(speech("cori-1")))
    assert (result.log10_lr < 1, "whispered" in codes(result)) == (True, True)


def test_real_whisper_is_noticed(system, shared):
    whisper = shared / "data/formats/awkward/whisper.flac"
    assert codes(system.compare(whisper, (speech(), RATE))).count("whispered") == 1


def test_women_on_one_speakerphone_stay_apart(system, shared):
    files = sorted((shared / "data/hard/speakerphone").iterdir())
    voices = [system.extractor.probe(file) for file in files]
    pairs = Pairs(*np.transpose(list(combinations(range(len(files)), 2))))
    assert system.score(voices, voices, pairs).log10_lr.max() < 1
    assert len(voxfuse.group(files, system=system, jobs=1, cache=False).groups) == 8


def test_a_voice_beyond_every_trial_gets_a_ratio_near_1_and_the_reason(system):
    shrieks = [with_pitch(speech(name), factor=2.8) for name in ("linda-1", "linda-2")]
    result = compared(system, *shrieks)
    outliers = [notice.values for notice in result.notices if notice.code == "outlier"]
    assert [("pitch" in one["measures"]) for one in outliers] == [True, True]
    assert abs(result.log10_lr) < 0.5


def test_the_spectrum_counts_against_strangers_and_less_so_by_telephone(system):
    clips = [speech("linda-1"), speech("cori-1")]
    wide = compared(system, *clips).cues
    band = channels.band(300, 3400)
    narrow = compared(system, *(channels.filtered(clip, band) for clip in clips)).cues
    assert wide["spectrum"].contribution < 0.2 * wide["neural"].contribution < 0
    assert wide["spectrum"].explanation.startswith("counted")
    assert "telephone" in narrow["spectrum"].explanation


@pytest.mark.parametrize(
    ("log_weight", "per_briefness", "phrase"),
    [
        (0, 0, "counted fully"),
        (-1, 0, "counted in part, as other cues tell the same"),
        (-9, 0, "not counted, as other cues tell the same"),
        (0, -0.8, "counted in part; it would count more with about 40 s of speech on each side"),
        (-9, -0.8, "not counted, as other cues tell the same"),
    ],
)
def test_the_words_follow_the_calibration(system, log_weight, per_briefness, phrase):
    """The second term sums both sides' seconds to the power of -1/2: 1 here, and 0.26 at 60 s."""
    voice = system.extractor.probe((speech(), RATE))
    voice = replace(voice, condition=replace(voice.condition, speech_seconds=4))
    zeros = np.zeros((len(system.cues), len(system.fusion.fused.bias)))
    log_weights = zeros.copy()
    log_weights[2, :2] = log_weight, per_briefness
    alone = dict.fromkeys(system.fusion.alone, Calibrator(zeros[:1], zeros[:1], zeros[0]))
    fused = Calibrator(zeros, log_weights, zeros[0])
    fusion = replace(system.fusion, weighted=system.cues, fused=fused, alone=alone)
    contributions = dict.fromkeys(fusion.cues, np.zeros(1))
    phrases = how_cues_counted(replace(system, fusion=fusion), voice, voice, contributions)
    assert phrases["prosody"] == phrase

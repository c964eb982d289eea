from dataclasses import replace

import numpy as np
import pytest

import voxfuse
from tests.signals import RATE, sample_of, speech
from voxfuse.diarization.segmenters import FixedWindows
from voxfuse.features.speech.detection import SpeechDetection


class Scripted:
    """Two local speakers in one chunk, who overlap from 5.5 to 6.5 s."""

    def activity(self, sample, times):
        return [np.column_stack([times < 6.5, times > 5.5])]


@pytest.fixture(scope="module")
def talk():
    return sample_of(np.r_[speech("john-1")[: 6 * RATE], speech("cori-1")[: 6 * RATE]])


def test_fixed_windows_give_the_detected_speech_to_one_local_speaker(talk):
    (active,) = FixedWindows().activity(talk, np.arange(0, 12, 0.01))
    assert active.shape == (1200, 1)
    assert active.sum() / 100 == pytest.approx(talk.derive(SpeechDetection()).seconds, abs=0.1)


def test_the_clustering_follows_another_segmenter_and_keeps_overlap_out_of_the_voices(talk):
    diarizer = replace(voxfuse.System.load("default").diarizer, segmenter=Scripted())
    first, second = diarizer.diarize(talk.recording).voices
    assert first.spans[-1].end == pytest.approx(5.5, abs=0.02)
    assert second.spans[0].start == pytest.approx(6.5, abs=0.02)


def test_a_recipe_names_its_segmenter_and_the_default_is_not_stored():
    stored = voxfuse.Recipe.load().model_dump()
    assert "segmenter" not in stored
    named = voxfuse.Recipe.checked(stored | {"segmenter": "windows"}, source="recipe")
    assert named == voxfuse.Recipe.load()
    with pytest.raises(voxfuse.InputError, match="segmenter: Input should be 'windows'"):
        voxfuse.Recipe.checked(stored | {"segmenter": "other"}, source="recipe")

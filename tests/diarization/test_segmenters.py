import pickle
from dataclasses import replace

import numpy as np
import pytest

import voxfuse
from tests.signals import RATE, sample_of, speech
from voxfuse.diarization.diarizer import only_spans
from voxfuse.diarization.segmenters import Chunk, FixedWindows, in_turn
from voxfuse.features.sample import Sample
from voxfuse.io.timeline import Span, overlap


class Scripted:
    """One chunk, in which each local speaker is active between two times."""

    name = "pyannote"

    def __init__(self, *turns):
        self.turns = turns

    def chunks(self, sample, times, run):
        activity = np.column_stack([(start < times) & (times < end) for start, end in self.turns])
        return [Chunk(np.arange(len(times)), activity.astype(float))]


def diarizer(wanted):
    return replace(voxfuse.System.load("default").diarizer, wanted=wanted)


@pytest.fixture(scope="module")
def talk():
    return sample_of(np.r_[speech("john-1")[: 6 * RATE], speech("cori-1")[: 6 * RATE]])


def test_fixed_windows_find_the_change_by_clustering_alone(talk):
    found = diarizer(FixedWindows()).diarize(talk.recording)
    assert (found.segmenter, found.notices) == ("windows", ())
    assert found.turns_of("voice2")[0].start == pytest.approx(6, abs=0.4)


def test_overlap_goes_to_both_people_but_into_neither_reference(talk):
    found = diarizer(Scripted((0, 6.5), (5.5, 12))).diarize(talk.recording)
    (both,) = overlap(found.turns_of("voice1"), found.turns_of("voice2"))
    assert (both.start, both.end) == pytest.approx((5.5, 6.5), abs=0.02)
    assert not overlap([both], [span for voice in found.voices for span in voice.spans])


def test_somebody_who_is_heard_only_in_overlap_is_a_doubtful_voice():
    found = diarizer(Scripted((0, 11), (3, 4.5))).diarize((speech("john-1"), RATE))
    assert [voice.spans != () for voice in found.voices] == [True, False]
    assert (found.count_is_certain, found.is_clear_mix) == (False, False)
    assert not overlap(found.main_voice.spans, [Span(3.05, 4.45)])


def test_a_local_speaker_makes_no_clear_mix_unless_the_embeddings_agree():
    found = diarizer(Scripted((0, 5), (5, 11))).diarize((speech("john-1"), RATE))
    assert not found.is_clear_mix


def test_what_the_detector_finds_no_speech_in_gets_no_turn():
    padded = np.r_[speech("john-1")[: 5 * RATE], np.zeros(4 * RATE)]
    found = diarizer(Scripted((0, 5), (6, 9))).diarize((padded, RATE))
    assert found.turns[-1].end < 5.2


@pytest.mark.usefixtures("segmentation_model")
def test_the_model_hears_two_people_at_once():
    john, cori = speech("john-1")[: 8 * RATE], speech("cori-1")[: 8 * RATE]
    mixed = np.pad(john / john.std(), (0, 6 * RATE)) + np.pad(cori / cori.std(), (6 * RATE, 0))
    found = voxfuse.diarize((0.05 * mixed, RATE))
    assert (found.segmenter, found.is_clear_mix) == ("pyannote", True)
    both = overlap(found.turns_of("voice1"), found.turns_of("voice2"))
    assert sum(span.seconds for span in overlap(both, [Span(5.9, 8.1)])) > 1
    assert not overlap(both, [Span(0, 5.5), Span(8.5, 14)])


@pytest.mark.usefixtures("segmentation_model")
def test_the_model_follows_speakers_across_the_parts_of_a_selection(talk):
    parts = only_spans(talk.recording, (Span(0.5, 3), Span(7, 10), Span(11, 11.05)))
    times = np.r_[np.arange(0.52, 2.98, 0.01), np.arange(7.02, 9.98, 0.01)]
    (chunk,) = diarizer("pyannote").segmenter.chunks(Sample(parts), times, in_turn)
    first, second = (chunk.activity[half].mean(axis=0) for half in (times < 5, times > 5))
    assert first.argmax() != second.argmax()


def test_a_worker_gets_the_segmenter_that_the_command_chose(monkeypatch):
    sent = pickle.dumps(ours := diarizer("pyannote"))
    monkeypatch.setenv("VOXFUSE_SEGMENTER", "nonsense")
    assert pickle.loads(sent).fingerprint == ours.fingerprint
    with pytest.raises(voxfuse.InputError, match="VOXFUSE_SEGMENTER is 'nonsense'"):
        diarizer("pyannote").diarize((speech(), RATE))


def test_a_recipe_names_its_segmenter_and_the_default_changes_no_fingerprint():
    system = voxfuse.System.load("default")
    stored = system.recipe.model_dump()
    assert stored["segmenter"] == "pyannote"
    assert system.changed().fingerprints == system.fingerprints
    other = voxfuse.Recipe.checked(stored | {"segmenter": "windows"}, source="recipe")
    assert system.changed(recipe=other).fingerprints.calibration != system.fingerprints.calibration
    with pytest.raises(voxfuse.InputError, match="segmenter: Input should be 'pyannote' or"):
        voxfuse.Recipe.checked(stored | {"segmenter": "other"}, source="recipe")

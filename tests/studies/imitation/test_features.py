from dataclasses import replace

import numpy as np
import parselmouth
import pytest

from tests.signals import EXAMPLES, RATE, noise, sample_of
from voxfuse.conversion.modification import Shift
from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.sample import Sample
from voxfuse.io.source import load_recording
from voxfuse.io.timeline import Word
from voxfuse.studies.imitation.measures import simulated, unit_features


def test_a_word_of_two_glides_around_a_hiss():
    times = np.arange(round(0.4 * RATE)) / RATE
    rise = 0.3 * np.sin(2 * np.pi * (150 * times + 50 * times**2))  # from 150 to 190 Hz
    quiet = np.zeros(RATE // 5)
    samples = np.r_[quiet, rise, noise(0.2, 0.02), rise[::-1], quiet]
    word = Sample(replace(sample_of(samples).recording, words=(Word(0.21, 1.19),)))
    found = {name: value for name, (value,) in unit_features(word, Pitch(), "words").items()}
    assert len(found) == 12
    assert found["voiced_length"] == pytest.approx(39, abs=1.5)
    assert found["unvoiced_length"] == pytest.approx(20, abs=2.5)
    assert found["f0_slope"] == pytest.approx(0, abs=3)
    assert found["absolute_f0_slope"] == pytest.approx(80, rel=0.1)

    praat = parselmouth.Sound(samples, RATE).to_pitch_cc(1 / 300).get_mean_absolute_slope()
    assert found["absolute_f0_slope"] == pytest.approx(praat, rel=0.15)


def test_simulated_words_follow_the_new_tempo_and_pitch():
    natural = load_recording(f"{EXAMPLES}/john-1.flac@1-5", words=EXAMPLES / "john-1.TextGrid")
    before, after = (
        unit_features(Sample(recording), Pitch(), "words")
        for recording in (natural, simulated(natural, Shift(pitch=1.5, tempo=1.25)))
    )
    for name, ratio in (("log_duration", 0.8), ("log_mean_f0", 1.5)):
        assert np.exp(np.nanmedian(after[name] - before[name])) == pytest.approx(ratio, rel=0.03)

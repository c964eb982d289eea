import numpy as np
import pytest

from tests.features.vowels import glide, noise, sample_in_parts, sample_of, silence, steady
from voxfuse.errors import InputError
from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.phonetics.prosody import UNIT_FEATURES, Prosody
from voxfuse.io.timeline import Word

PER_WORD = Prosody(units="words")


@pytest.mark.parametrize("pitch", [Pitch(), Pitch(floor_hz=60, step_s=0.01)])
def test_the_features_of_a_rising_word(pitch):
    sample = sample_of(glide(100, 200, 1.0), words=(Word(0.2, 0.8, "up"),))
    values = sample.derive(Prosody(pitch=pitch, units="words")).values
    expected = [60, 1.0, 150, 180, 120, 60, 100, 100]
    found = [np.exp(v[0]) if name.startswith("log") else v[0] for name, v in values.items()]
    assert tuple(values) == UNIT_FEATURES
    assert found == pytest.approx(expected, rel=0.03)


def test_the_stylised_slope_weighs_segments_equally():
    # Up by 400 Hz/s for 0.25 s, then down by 100 Hz/s for 1 s.
    sample = sample_of(glide(110, 210, 0.25), glide(210, 110, 1.0), words=(Word(0, 1.25),))
    values = sample.derive(PER_WORD).values
    assert values["f0_slope"][0] == pytest.approx(0, abs=5)
    assert values["stylised_f0_slope"][0] == pytest.approx(150, rel=0.1)
    absolute = sample.derive(Prosody(units="words", stylised_slope="absolute")).values
    assert absolute["stylised_f0_slope"][0] == pytest.approx(250, rel=0.1)


def test_a_whispered_word_has_a_duration_and_no_f0():
    words = (Word(0.3, 0.7, "half"), Word(0.7, 1.0, "whispered"))
    measures = sample_of(steady(120, 0.5), noise(0.5), words=words).derive(PER_WORD)
    assert measures.values["voiced_fraction"] == pytest.approx([0.5, 0.0], abs=0.03)
    assert measures.values["log_duration"] == pytest.approx(np.log([40, 30]))
    assert all(np.isnan(measures.values[name][1]) for name in UNIT_FEATURES[2:])
    assert measures.reasons["log_mean_f0"] == "no voiced frame"


def test_pauses_are_classed_at_their_limits():
    gaps = [0.06, 0.07, 0.15, 0.16, 0.99, 1.0, 0.0]
    starts = 1.5 + np.cumsum([0, *gaps]) + 0.1 * np.arange(8)
    words = tuple(Word(start, start + 0.1) for start in starts)
    measures = sample_of(silence(7), words=words).derive(PER_WORD)
    pauses = {kind: frames.tolist() for kind, frames in measures.pauses.items()}
    assert pauses == {"short": [7, 15], "medium": [16, 99], "long": [100]}
    assert list(measures.pause_rates.values()) == [0.4, 0.4, 0.2]
    assert measures.log_pause_durations["log_long_pause_duration"] == pytest.approx([np.log(100)])


def test_neither_a_join_nor_overlapping_words_make_a_pause():
    words = (Word(0.0, 0.9), Word(0.1, 0.2), Word(0.5, 0.6), Word(2.0, 2.5), Word(3.2, 3.6))
    sample = sample_in_parts((0.0, steady(120)), (3.0, steady(120)), words=words)
    measures = sample.derive(PER_WORD)
    assert measures.units == (*words[:3], words[4])
    assert measures.pause_counts == {"short": 0, "medium": 0, "long": 0}
    assert np.isnan(list(measures.pause_rates.values())).all()


def test_no_audio_gives_no_units():
    measures = sample_of(silence(0)).derive(Prosody())
    assert [len(column) for column in measures.values.values()] == [0] * 8


def test_words_need_timings():
    with pytest.raises(InputError, match=r"voice: .* word timings"):
        sample_of(steady(120)).derive(PER_WORD)

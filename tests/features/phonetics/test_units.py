import numpy as np
import pytest
from hypothesis import given, strategies as st

from tests.features.vowels import (
    EE,
    OO,
    A,
    noise,
    resonant,
    sample_in_parts,
    sample_of,
    silence,
    steady,
)
from voxfuse.features.phonetics.pitch import Pitch
from voxfuse.features.phonetics.units import SonorantSyllables, Syllables
from voxfuse.features.ranges import range_means


def syllables(count):
    """A vowel that swells and fades five times a second."""
    samples = steady(140, 0.2 * count)
    swell = 0.65 - 0.35 * np.cos(np.linspace(0, 2 * np.pi * count, len(samples)))
    return samples * swell.astype(np.float32)


@pytest.mark.parametrize("pitch", [Pitch(), Pitch(floor_hz=60, step_s=0.01)])
@pytest.mark.parametrize("background", [0.0, 0.005])
def test_units_are_cut_at_dips_and_silences(pitch, background):
    # 0     0.3       0.9   1.2  1.4   1.7  1.9   2.2
    # |......|la|la|la|......|sss|......|la|......|
    gap = silence(0.3)
    samples = np.concatenate([gap, syllables(3), gap, noise(0.2), gap, syllables(1), gap])
    units = sample_of(samples + noise(2.2, background)).derive(Syllables(pitch=pitch))
    assert units.starts == pytest.approx([0.3, 0.5, 0.7, 1.7], abs=0.021)
    assert units.ends == pytest.approx([0.5, 0.7, 0.9, 1.9], abs=0.021)
    assert units.gaps == pytest.approx([np.nan, 0, 0, 0.8], abs=0.021, nan_ok=True)


def test_a_consonant_joins_the_vowel_next_to_it():
    pieces = silence(0.3), noise(0.1), silence(0.04), syllables(1), silence(0.3)
    (unit,) = sample_of(*pieces).derive(Syllables()).words
    assert (unit.start, unit.end) == pytest.approx((0.3, 0.64), abs=0.021)


@pytest.mark.parametrize("f0", [65, 80, 95, 110, 450])
def test_a_sustained_vowel_is_one_unit(f0):
    (unit,) = sample_of(steady(f0, 2)).derive(Syllables(pitch=Pitch(floor_hz=55))).words
    assert unit.seconds == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize(("f0", "formants"), [(95, A), (220, A), (130, EE), (240, EE)])
def test_a_wavering_vowel_is_one_unit_of_sonority(f0, formants):
    vowel = resonant(f0, formants, 2, vibrato=0.5, tremor_db=2.5)
    sample = sample_of(silence(0.3), vowel, silence(0.3))
    assert len(sample.derive(Syllables()).words) > 4
    (unit,) = sample.derive(SonorantSyllables()).words
    assert (unit.start, unit.end) == pytest.approx((0.3, 2.3), abs=0.021)


def test_a_deep_dip_or_a_change_of_vowel_parts_syllables_of_sonority():
    swells = resonant(120, A, 2, tremor_db=9)
    assert len(sample_of(swells).derive(SonorantSyllables()).words) == 8
    shallow = (0.8 - 0.2 * np.cos(np.linspace(0, 2 * np.pi, 3200))).astype(np.float32)
    vowels = [shallow * resonant(120, formants, 0.2) for formants in (A, EE, OO)] * 2
    assert len(sample_of(*vowels).derive(SonorantSyllables()).words) == 6


@pytest.mark.parametrize("method", [Syllables(), SonorantSyllables()])
def test_units_end_at_a_join(method):
    units = sample_in_parts((1.0, steady(120)), (5.0, steady(120))).derive(method)
    assert [(word.start, word.end) for word in units.words] == [(1, 2), (5, 6)]
    assert np.isnan(units.gaps).all()


@given(st.lists(st.floats(0, 9) | st.just(np.nan)), st.integers(0, 12), st.integers(0, 12))
def test_range_means_skip_missing_values(values, first, after):
    known = [value for value in values[first:after] if not np.isnan(value)]
    (mean,) = range_means(np.array(values), np.array([first]), np.array([after]))
    assert mean == pytest.approx(np.mean(known) if known else np.nan, nan_ok=True, abs=1e-9)

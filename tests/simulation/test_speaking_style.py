import numpy as np
import parselmouth
import pytest
import soundfile
import soxr

from tests.signals import EXAMPLES
from voxfuse.features.filterbank import Filterbank
from voxfuse.simulation.speaking_style import random_whisper, with_pitch


def praat_tracks(samples):
    """Return F0 and F2 in each frame, and NaN where it is unvoiced."""
    sound = parselmouth.Sound(samples.astype(float), 16_000)
    pitch, formants = sound.to_pitch(pitch_floor=50), sound.to_formant_burg(maximum_formant=5000)
    f0 = pitch.selected_array["frequency"]
    second = [formants.get_value_at_time(2, time) for time in pitch.xs()]
    return np.where(f0 > 0, [f0, second], np.nan)


@pytest.mark.parametrize(("factor", "formant_factor"), [(0.85, 1.0), (1.6, 1.0), (1.0, 1.1)])
def test_praat_finds_the_pitch_and_the_formants_moved_apart(factor, formant_factor):
    samples = soxr.resample(*soundfile.read(EXAMPLES / "john-1.flac", dtype="float32"), 16_000)
    moved = with_pitch(samples, factor=factor, formant_factor=formant_factor)
    assert len(moved) == len(samples)
    ratios = np.nanmedian(praat_tracks(moved) / praat_tracks(samples), axis=1)
    assert ratios == pytest.approx([factor, formant_factor], rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_praat_finds_the_pitch_gone_from_a_whisper_whose_envelope_stays(seed):
    samples = soxr.resample(*soundfile.read(EXAMPLES / "john-1.flac", dtype="float32"), 16_000)
    whispered = random_whisper(samples, np.random.default_rng(seed))
    assert (len(whispered), whispered.dtype) == (len(samples), np.float32)
    # Praat may take a narrow first formant for a high pitch, as it does in a real whisper.
    before, after = praat_tracks(samples)[0], praat_tracks(whispered)[0]
    assert (np.abs(np.log2(after / before)) < 0.5)[~np.isnan(before)].mean() < 0.02
    envelopes = [Filterbank(bands=16).of(one)[:, 4:12] for one in (samples, whispered)]
    shapes = [one - one.mean(axis=0) - one.mean(axis=1, keepdims=True) for one in envelopes]
    assert np.corrcoef(*(shape.ravel() for shape in shapes))[0, 1] > 0.6

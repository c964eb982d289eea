import numpy as np
import pytest

from tests.io.audio.signals import RATE, save, speech, tone
from voxfuse.io.source import load_recording


@pytest.mark.parametrize("level", [1.0, 0.3])
@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_a_sine_cut_at_half_its_height_is_two_thirds_clipped(tmp_path, level, rate):
    clipped = level * np.clip(4 * tone(101, 5, rate), -1, 1)
    recording = load_recording(save(tmp_path / "a.wav", clipped, rate))
    assert recording.clipped_fraction == pytest.approx(2 / 3, abs=0.002)


def test_the_share_counts_blocks_before_the_first_clipped_one():
    samples = np.r_[tone(101, 9), np.clip(4 * tone(101, 3), -1, 1)]
    assert load_recording((samples, RATE)).clipped_fraction == pytest.approx(1 / 6, abs=0.002)


@pytest.mark.parametrize(
    "samples", [speech(), speech() / np.abs(speech()).max(), np.zeros(RATE), tone(200, 1)]
)
def test_touching_the_peak_is_not_clipping(samples):
    assert load_recording((samples, RATE)).clipped_fraction == 0

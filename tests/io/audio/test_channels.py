import numpy as np
import pytest
import soxr

from tests.io.audio.signals import RATE, likeness, samples_of, save, speech
from voxfuse.errors import InputError
from voxfuse.io.source import load_recording

JOHN, LINDA = speech("john-1", 6), speech("linda-1", 6)
NOISE = np.random.default_rng(0).standard_normal(len(JOHN))
TIME = np.arange(len(JOHN)) / RATE


def across_a_room(samples):
    response = 0.03 * NOISE[:4000] * np.logspace(0, -3, 4000)
    response[40] = 0.5
    return np.convolve(samples, np.float32(response))[: len(samples)]


def call(change, leak):
    first, second = JOHN * (change > TIME), LINDA * (change <= TIME)
    return first + leak * second, second + leak * first


ONE_SOURCE = {
    "copies": (JOHN, JOHN),
    "delay of 1 ms": (JOHN, np.roll(JOHN, 16)),
    "delay of 50 ms": (JOHN, np.roll(JOHN, 800)),
    "quiet left": (0.05 * JOHN, JOHN),
    "inverted": (JOHN, -JOHN),
    "silent right": (JOHN, 0 * JOHN),
    "silent left": (0 * JOHN, JOHN),
    "louder hiss on the left": (0.2 * NOISE, JOHN),
    "hum on the left": (0.3 * np.sin(2 * np.pi * 150 * TIME), JOHN),
    "a click on the left": (0.9 * (TIME == 1.016), JOHN),
    "second microphone": (JOHN, across_a_room(JOHN) + 0.003 * NOISE),
    "centre of six": (0 * JOHN, 0 * JOHN, JOHN, 0 * JOHN, 0.1 * JOHN, 0.1 * JOHN),
}
TWO_SPEAKERS = {
    "at once": (JOHN, LINDA),
    "one much quieter": (JOHN, 0.05 * LINDA),
    "in turn": call(3, 0),
    "in turn, with crosstalk": call(3, 0.2),
    "a short reply, with crosstalk": call(5, 0.1),
}


@pytest.mark.parametrize("kind", ONE_SOURCE)
def test_one_source_gives_that_source_unfiltered(kind):
    assert likeness(samples_of((np.stack(ONE_SOURCE[kind], axis=1), RATE)), JOHN) > 0.999


@pytest.mark.parametrize("kind", TWO_SPEAKERS)
def test_a_speaker_on_each_side_is_refused_with_the_cure(tmp_path, kind):
    sides = TWO_SPEAKERS[kind]
    path = save(tmp_path / "call.wav", np.stack(sides, axis=1))
    with pytest.raises(InputError, match=r"channels 1 and 2 .*call\.wav@ch1 or .*call\.wav@ch2"):
        load_recording(path)
    for number, side in enumerate(sides, 1):
        np.testing.assert_allclose(samples_of(f"{path}@ch{number}"), side, atol=1e-4)


@pytest.mark.parametrize("rate", [8000, 11_025, 44_100])
def test_the_verdict_holds_at_other_rates(rate):
    def at_rate(sides):
        return soxr.resample(np.stack(sides, axis=1), RATE, rate), rate

    assert likeness(samples_of(at_rate(ONE_SOURCE["second microphone"])), JOHN) > 0.95
    with pytest.raises(InputError, match="in mono"):
        load_recording(at_rate(TWO_SPEAKERS["at once"]))


def test_a_stretch_with_one_speaker_needs_no_channel(tmp_path):
    path = save(tmp_path / "call.wav", np.stack(call(3, 0), axis=1))
    np.testing.assert_allclose(samples_of(f"{path}@3-6"), LINDA[3 * RATE :], atol=1e-4)


@pytest.mark.parametrize("frames", [0, 3, 600, RATE])
def test_silent_or_tiny_stereo_is_read(tmp_path, frames):
    assert len(samples_of(save(tmp_path / "a.wav", np.zeros((frames, 2))))) == frames

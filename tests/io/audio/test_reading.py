import struct
import tracemalloc

import numpy as np
import pytest
import soxr

from tests.io.audio.signals import RATE, encode, likeness, samples_of, save, speech, tone
from voxfuse.errors import InputError
from voxfuse.io.audio import reading
from voxfuse.io.source import load_recording


def hollow_wav(path, seconds, rate, channels):
    """A silent 16-bit file that takes no time to write."""
    size = seconds * rate * channels * 2
    layout = struct.pack("<IHHIIHH", 16, 1, channels, rate, rate * channels * 2, channels * 2, 16)
    with path.open("wb") as file:
        file.write(b"RIFF" + struct.pack("<I", size + 36) + b"WAVEfmt " + layout)
        file.write(b"data" + struct.pack("<I", size))
        file.truncate(size + 44)
    return path


def test_resampling_in_blocks_equals_resampling_at_once():
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 5 * 44_100).astype(np.float32)
    expected = soxr.resample(noise, 44_100, RATE)
    np.testing.assert_allclose(samples_of((noise, 44_100)), expected, atol=1e-6)


def test_long_stereo_needs_little_more_memory_than_its_result(tmp_path):
    path = hollow_wav(tmp_path / "long.wav", 300, 48_000, 2)
    tracemalloc.start()
    samples = samples_of(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(samples) == 300 * RATE
    assert peak < 1.5 * samples.nbytes


def test_past_the_limit_nothing_is_decoded_but_a_part_can_be_selected(tmp_path, monkeypatch):
    path = hollow_wav(tmp_path / "long.wav", 4 * 3600 + 60, 8000, 1)
    assert load_recording(f"{path}@4:00:00-").seconds == 60
    monkeypatch.delattr(reading, "_read")
    with pytest.raises(InputError, match="limit of 4 hours"):
        load_recording(path)


def test_the_limit_holds_where_no_header_gives_the_length(tmp_path, monkeypatch):
    path = encode(tmp_path / "live.webm", speech(), "webm", "libopus", {"live": "1"})
    assert load_recording(path).seconds == pytest.approx(4, abs=0.05)
    monkeypatch.setattr(reading, "MAX_HOURS", 2 / 3600)
    with pytest.raises(InputError, match="limit"):
        load_recording(path)


def test_a_selection_decodes_nothing_outside_itself(tmp_path):
    samples = np.r_[np.full(RATE, np.nan), tone(200, 1), np.full(RATE, np.nan)]
    path = save(tmp_path / "a.wav", samples, subtype="FLOAT")
    np.testing.assert_allclose(samples_of(f"{path}@1-2"), tone(200, 1), atol=1e-6)


@pytest.mark.parametrize("options", [{"format": "FLAC"}, {"format": "MP3"}, {"subtype": "GSM610"}])
def test_a_selection_equals_that_slice_of_the_whole(tmp_path, options, capfd):
    path = save(tmp_path / "a.wav", speech(seconds=9), **options)
    np.testing.assert_allclose(
        samples_of(f"{path}@5-7.5"), samples_of(path)[80_000:120_000], 0, 1e-5
    )
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("container", "codec"), [("ipod", "aac"), ("webm", "libopus")])
def test_a_late_selection_of_media_lands_in_the_right_place(tmp_path, container, codec):
    path = encode(tmp_path / "a.bin", np.r_[np.zeros(24 * RATE), speech()], container, codec)
    selected, expected = samples_of(f"{path}@25-27"), speech()[RATE : 3 * RATE]
    assert len(selected) == 2 * RATE
    assert likeness(selected, expected) > 0.95
    assert abs(np.abs(selected).argmax() - np.abs(expected).argmax()) < RATE // 100
    with pytest.raises(InputError, match="file ends at 28"):
        load_recording(f"{path}@100-")


@pytest.mark.parametrize(("value", "shown"), [(np.nan, "NaN"), (-np.inf, "-inf"), (1e30, "1e.30")])
def test_a_sample_that_is_no_number_is_located(tmp_path, value, shown):
    samples = tone(200, 3, 48_000)
    samples[120_000] = value
    with pytest.raises(InputError, match=rf"a\.wav: the sample at 2\.500 s is {shown}"):
        load_recording(save(tmp_path / "a.wav", samples, 48_000, subtype="FLOAT"))


@pytest.mark.parametrize("frames", [0, 1, 960])
def test_a_valid_file_with_next_to_no_samples_is_a_recording(tmp_path, frames):
    assert len(samples_of(save(tmp_path / "a.wav", np.zeros(frames), 48_000))) == frames // 3


PCM = np.int16(speech() * 32768)


@pytest.mark.parametrize(
    "array",
    [
        speech(),
        np.float64(speech()),
        PCM,
        PCM.astype(">i2"),
        PCM.tolist(),
        np.float32(PCM),
        np.int32(PCM) << 16,
        np.uint16(np.int32(PCM) + 32768),
        speech()[None],
        np.stack([PCM, PCM]),
        np.stack([PCM, PCM], axis=1),
    ],
)
def test_arrays_of_any_type_and_layout_give_the_same_samples(array):
    samples = samples_of((array, RATE))
    assert np.array_equal(samples, speech())
    assert not np.shares_memory(samples, speech())


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (speech(), "pair"),
        ((RATE, speech()), "pair"),
        ((speech(), 16), "16 Hz is outside"),
        ((speech(), 16_000.5), "whole number"),
        ((speech(), None), "pair"),
        ((np.zeros((2, 2, 2)), RATE), "two axes"),
        ((np.zeros((100, 80)), RATE), "80 channels"),
        ((np.zeros(9, complex), RATE), "complex"),
    ],
)
def test_unusable_arrays_are_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        load_recording(source)

"""Test audio, and ways to save it."""

from functools import cache

import av
import numpy as np
import soundfile

from tests.conftest import ROOT
from voxfuse.io.source import load_recording

RATE = 16_000


@cache
def speech(name="john-1", seconds=4):
    return soundfile.read(ROOT / f"examples/{name}.flac", frames=seconds * RATE, dtype="float32")[0]


def tone(hertz, seconds, rate=RATE):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def save(path, samples, rate=RATE, **options):
    soundfile.write(path, samples, rate, **options)
    return path


def encode(path, samples, container, codec, options=None, codec_options=None):
    with av.open(str(path), "w", format=container, options=options or {}) as output:
        stream = output.add_stream(codec, rate=RATE, layout="mono", options=codec_options)
        stream.bit_rate = 48_000
        frame = av.AudioFrame.from_ndarray(np.float32(samples)[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
        output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def without_length(flac):
    """Clear the count of samples, which an encoder that writes to a pipe cannot give."""
    content = bytearray(flac.read_bytes())
    content[21:26] = bytes([content[21] & 0xF0, 0, 0, 0, 0])
    flac.write_bytes(content)
    return flac


def samples_of(source):
    (part,) = load_recording(source).parts
    assert part.rate == RATE
    assert part.samples.dtype == np.float32
    return part.samples


def likeness(first, second):
    """The correlation of two waveforms at the best delay of up to 0.1 s."""
    size = len(first) + len(second)
    products = np.fft.irfft(np.fft.rfft(first, size) * np.fft.rfft(second, size).conj(), size)
    best = max(products[: RATE // 10].max(), products[-RATE // 10 :].max())
    return best / np.linalg.norm(first) / np.linalg.norm(second)

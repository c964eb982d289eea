import io

import numpy as np
import pytest
import soundfile

from voxfuse.io.audio.decoder import BLOCK_FRAMES, ArrayDecoder, LimitedDecoder, TooLongError
from voxfuse.io.source import Encoded, load_recording


def flac(seconds, rate=16_000, channels=1):
    file = io.BytesIO()
    soundfile.write(file, np.zeros((round(seconds * rate), channels)), rate, format="FLAC")
    return file


def within_two_seconds(file):
    return load_recording(Encoded("a", file, max_seconds=2))


def test_the_limit_is_exact_and_shrinks_for_many_channels():
    assert within_two_seconds(flac(2)).seconds == 2
    with pytest.raises(TooLongError, match=r"a: longer than the limit of 2 s$"):
        within_two_seconds(flac(2.001))
    with pytest.raises(TooLongError, match=r"0\.25 s for 8 channels at 192000 Hz"):
        within_two_seconds(flac(0.3, 192_000, 8))


def test_without_a_length_in_the_header_decoding_stops_at_the_limit():
    endless = ArrayDecoder(np.broadcast_to(np.float32(0), 10**12), 16_000, "a")
    endless.frames, endless.expected_frames = None, 0
    decoded = []
    with pytest.raises(TooLongError):
        decoded.extend(map(len, LimitedDecoder(endless, "a", 10).blocks(0, 10**12)))
    assert 160_000 - BLOCK_FRAMES < sum(decoded) <= 160_000

import numpy as np

from voxfuse.live.pcm import PcmDecoder, PcmEncoding


def test_bytes_may_be_cut_within_a_sample():
    values = np.random.default_rng(0).integers(-(2**15), 2**15, 50).astype("<i2")
    data, decoder = values.tobytes(), PcmDecoder(PcmEncoding.PCM16)
    parts = [decoder.decode(part) for part in (data[:1], b"", data[1:8], data[8:11], data[11:])]
    np.testing.assert_array_equal(np.concatenate(parts) * 2**15, values)


def test_mulaw_is_that_of_g711():
    code = ~np.arange(256) & 0xFF
    size = (((code & 15) * 2 + 33) << (code >> 4 & 7)) - 33
    decoded = PcmDecoder(PcmEncoding.MULAW).decode(bytes(range(256)))
    np.testing.assert_array_equal(decoded * 2**13, np.where(code & 128, -size, size))

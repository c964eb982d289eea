"""Label clean speech with two larger detectors."""

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from scipy import ndimage
from silero_vad import load_silero_vad

from voxfuse.inference import open_session
from voxfuse.io.recording import ANALYSIS_RATE as RATE

SEGMENTATION = {
    "repo_id": "onnx-community/pyannote-segmentation-3.0",
    "revision": "733a93b6473d019a773298e08cefa686894b1854",
    "filename": "onnx/model.onnx",
}
LOUD_RANGE_DB = 20


class Labeller:
    """Silero marks pauses well, but misses some single words, children and acted voices.

    pyannote's segmentation model finds those, but fills pauses, so it counts only in loud frames.
    """

    def __init__(self):
        self._silero = load_silero_vad(sequence=True)
        model = Path(hf_hub_download(**SEGMENTATION)).read_bytes()
        self._segmentation = open_session(model, name="the segmentation model")

    def __call__(self, samples, times):
        """Return the probability of speech at each time, for at most 10 s of samples."""
        power = ndimage.uniform_filter1d(np.square(samples, dtype=float), RATE // 20)
        power = power[(times * RATE).astype(int)]
        is_loud = power > np.percentile(power, 95) * 10 ** (-LOUD_RANGE_DB / 10)
        return np.maximum(self.silero(samples, times), is_loud * self.segmentation(samples, times))

    def silero(self, samples, times):
        found = self._silero.audio_forward(samples)
        return np.interp(times * RATE, 256 + 512 * np.arange(len(found)), found)

    def segmentation(self, samples, times):
        (log_shares,) = self._segmentation.run(None, {"input_values": samples[None, None]})
        nobody = np.exp(log_shares[0, :, 0])
        return np.interp(times * RATE, 495 + 270 * np.arange(len(nobody)), 1 - nobody)

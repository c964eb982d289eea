"""Short-term prosody: pitch and power every 10 ms, after Luengo et al., section 2.2."""

import numpy as np
from pydantic import Field

from voxfuse.features.phonetics.cepstral_pitch import CepstralPitch, centred_frames
from voxfuse.features.ranges import runs
from voxfuse.features.sample import Sample
from voxfuse.features.spectral.cepstra import deltas
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.settings import Settings
from voxfuse.types import Floats

_POWER_WINDOW = np.hamming(round(0.03 * ANALYSIS_RATE)).astype(np.float32)
_FLOOR_DB = 70
"""Under the loudest frame, so that digital silence has a level that follows the gain."""
_F0_COLUMNS = 3


class Contours(Settings):
    """(frames, 5) of the speech: ln F0 and its two derivatives, then those of the power in dB.

    The first three are NaN where unvoiced, and F0's derivatives stay within a voiced run. The
    power itself is left out, as it tells of the channel's gain.
    """

    pitch: CepstralPitch = CepstralPitch()
    delta_span: int = Field(default=2, ge=1, le=10)

    def compute(self, sample: Sample) -> Floats:
        track = sample.derive(self.pitch)
        rows = np.full((len(track.times), 5), np.nan, np.float32)
        for part, frames in zip(sample.recording.parts, track.parts, strict=True):
            if not len(part.samples):
                continue
            rows[frames, _F0_COLUMNS:] = self._with_derivatives(_power_db(part.samples))[:, 1:]
            for start, end in frames.start + runs(track.voiced[frames]):
                rows[start:end, :_F0_COLUMNS] = self._with_derivatives(np.log(track.f0[start:end]))
        return rows[sample.derive(SpeechDetection()).covers(track.times)]

    def _with_derivatives(self, values: Floats) -> Floats:
        first = deltas(values[:, None], span=self.delta_span)
        return np.column_stack([values, first, deltas(first, span=self.delta_span)])


class Stream(Settings):
    """The voiced frames of the contours, with five features, or the unvoiced ones, with two."""

    contours: Contours
    voiced: bool

    def compute(self, sample: Sample) -> Floats:
        return self.of(sample.derive(self.contours))

    def of(self, rows: Floats) -> Floats:
        unvoiced = np.isnan(rows[:, 0])
        return rows[~unvoiced] if self.voiced else rows[unvoiced, _F0_COLUMNS:]


def _power_db(samples: Floats) -> Floats:
    frames = centred_frames(np.square(samples - samples.mean()), len(_POWER_WINDOW))
    power = np.einsum("fs,s->f", frames, _POWER_WINDOW**2)
    return 10 * np.log10(power / (power.max() + 1e-30) + 10 ** (-_FLOOR_DB / 10))

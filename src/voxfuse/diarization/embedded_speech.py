"""All that diarization keeps of the audio: about 30 MB for an hour."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from voxfuse.diarization.segmentation import UNKNOWN, OtherFrames
from voxfuse.diarization.segmenters import FRAME_S
from voxfuse.diarization.windows import LocalSpeakers, Windows
from voxfuse.types import Bools, Floats, Ints, Seconds

_MOST_MODELLED_FRAMES = 20_000
_SURE_OVERLAP = 0.7
"""A room's echo of one speaker seldom reaches this probability of overlap."""
_MINUTE_FRAMES = round(60 / FRAME_S)


@dataclass(frozen=True, eq=False)
class EmbeddedSpeech:
    vectors: Floats
    spectra: Floats
    """The embedding and the mean cepstrum of each window."""
    sizes: Ints
    """How many frames each window stands for; together they are all of the frames."""
    joined: Bools
    times: Floats
    cepstra: Floats
    """The time and the cepstrum of each frame in which somebody speaks alone."""
    local: LocalSpeakers
    others: OtherFrames
    end: Seconds

    @classmethod
    def of_pieces(cls, pieces: Sequence["EmbeddedSpeech"]) -> Self:
        heard, others, windows, chunks, frames = [], [], 0, 0, 0
        for piece in pieces:
            local, rest = piece.local, piece.others
            heard.append((local.windows + windows, local.chunks + chunks, local.seconds))
            places = (np.where(at == UNKNOWN, at, at + frames) for at in (rest.first, rest.second))
            others.append((rest.times, rest.overlap, *places))
            windows, frames = windows + len(piece.sizes), frames + len(piece.times)
            chunks += local.chunks.max(initial=-1) + 1
        return cls(
            **{
                column: np.concatenate([getattr(piece, column) for piece in pieces])
                for column in ("vectors", "spectra", "sizes", "joined", "times", "cepstra")
            },
            local=LocalSpeakers.joined(heard),
            others=OtherFrames(*map(np.concatenate, zip(*others, strict=True))),
            end=pieces[-1].end,
        )

    @property
    def overlap_s(self) -> Seconds:
        """How long people surely speak at once; in a minute, if there is more speech than that."""
        frames = np.count_nonzero(self.others.overlap > _SURE_OVERLAP)
        return frames * FRAME_S * min(1, _MINUTE_FRAMES / len(self.times))

    def windows(self, spectrum_weight: float) -> Windows:
        spectra = Gaussian(self.cepstra).whitened(self.spectra)
        windows = Windows(self.vectors, self.sizes * FRAME_S, self.joined, spectra, self.local)
        return windows.with_spectra(spectrum_weight)


class Gaussian:
    def __init__(self, frames: Floats) -> None:
        frames = frames[:: 1 + len(frames) // _MOST_MODELLED_FRAMES].astype(float)
        self._mean, covariance = frames.mean(axis=0), np.cov(frames.T, bias=True)
        covariance += np.diag(0.1 * np.diag(covariance) + 1e-4)
        self._whitening = np.linalg.inv(np.linalg.cholesky(covariance))

    def whitened(self, frames: Floats) -> Floats:
        return (frames - self._mean) @ self._whitening.T

    def score(self, frames: Floats) -> Floats:
        """Return each frame's log likelihood, but for a constant."""
        distances = np.square(self.whitened(frames)).sum(axis=1)
        return np.log(np.diag(self._whitening)).sum() - distances / 2

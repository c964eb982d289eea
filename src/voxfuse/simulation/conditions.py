"""Making a recording as narrow and noisy as the recording of a case."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech.condition import Condition
from voxfuse.features.speech.quality import QualityCheck
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.simulation import channels
from voxfuse.types import Floats

_BANK = Filterbank()
_TELEPHONE_HZ = 4500
_WIDER = 1.1
"""By this factor a recording must be wider than the case's before it is filtered."""
_SKIRT_HZ = 250
"""How far above a filter's edge the bandwidth is measured."""
_CODECS = ("gsm", "gsm", "mu-law", "a-law")
_CLOSE_DB, _ATTEMPTS = 1.0, 4


@dataclass(frozen=True)
class TargetCondition:
    """What is copied from a case's recording. Nothing of its voice or its own handset is."""

    condition: Condition
    noise_db: tuple[float, ...]
    """The spectrum of its background, at the centres of the filterbank's bands."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        frames = np.concatenate([part.values for part in sample.derive(_BANK)])
        frames = frames[frames.max(axis=1) > 0]
        quiet = frames[np.argsort(frames.mean(axis=1))[: 1 + len(frames) // 12]]
        edges = _BANK.edges_hz
        emphasis = np.abs(1 - _BANK.preemphasis * np.exp(2j * np.pi * edges / ANALYSIS_RATE)) ** 2
        density = np.exp(quiet).mean(axis=0) / (edges[2:] - edges[:-2]) / emphasis[1:-1]
        noise_db = (10 * np.log10(density / density.max())).round(1)
        return cls(Condition.of(sample.derive(QualityCheck())), tuple(noise_db.tolist()))

    def imposed_on(self, sample: Sample, random: np.random.Generator) -> Sample:
        """Narrow the band, and add the case's kind of noise until the SNR reads as the case's.

        Wideband speech that must pass for a call also gets a random handset and line codec.
        """
        measured, wanted = sample.derive(QualityCheck()), self.condition
        if not measured.speech_seconds:
            return sample
        recording, codec = sample.recording, None
        samples = np.concatenate([part.samples for part in recording.parts])
        if measured.bandwidth_hz > _WIDER * wanted.bandwidth_hz:
            low_hz = 20.0
            if wanted.bandwidth_hz < _TELEPHONE_HZ < measured.bandwidth_hz:
                low_hz, codec = random.uniform(200, 350), random.choice(_CODECS)
                samples = channels.filtered(samples, channels.microphone(random, spread_db=8))
            band = channels.band(low_hz, max(wanted.bandwidth_hz - _SKIRT_HZ, 2 * low_hz))
            samples = channels.filtered(samples, band)
        noise = channels.filtered(random.standard_normal(len(samples), np.float32), self._noise)
        allowed = 10 ** (-wanted.snr_db / 10)
        added = max(allowed - 10 ** (-measured.snr_db / 10), 1e-9)
        for _ in range(_ATTEMPTS):
            mixed = channels.with_noise(samples, noise, snr_db=-10 * np.log10(added))
            copy = _refilled(sample, channels.coded(mixed, codec) if codec else mixed)
            snr_db = copy.derive(QualityCheck()).snr_db
            corrected = max(added + allowed - 10 ** (-snr_db / 10), 1e-9)
            if not abs(snr_db - wanted.snr_db) > _CLOSE_DB or corrected == added:
                break
            added = corrected
        return copy

    def _noise(self, hertz: Floats) -> Floats:
        centres = _BANK.edges_hz[1:-1]
        return 10 ** (np.interp(hertz, centres, self.noise_db, left=-60) / 20)


def _refilled(sample: Sample, samples: Floats) -> Sample:
    recording = sample.recording
    pieces = np.split(samples, np.cumsum([len(part.samples) for part in recording.parts])[:-1])
    parts = (
        replace(part, samples=piece) for part, piece in zip(recording.parts, pieces, strict=True)
    )
    return sample.with_recording(replace(recording, parts=tuple(parts)))

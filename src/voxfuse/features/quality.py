"""How much speech a recording holds and how good it is, read from the audio alone."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from math import nan

import numpy as np

from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.settings import Settings
from voxfuse.types import Decibels, Floats, Hertz, Seconds

_BANK = Filterbank()
_MAX_FRAMES = 60_000
_BAND_RANGE_DB = 42.0
_BAND_ABOVE_NOISE_DB = 5.0
_MAX_SNR_DB = 60.0


@dataclass(frozen=True)
class Quality:
    """Bandwidth and SNR are NaN where there is no speech."""

    seconds: Seconds
    speech_seconds: Seconds
    bandwidth_hz: Hertz
    """The highest frequency at which the speech rises above the background."""
    snr_db: Decibels
    """Speech power over the power of the quietest frames, above 100 Hz, within 0 to 60."""
    clipped_fraction: float

    @staticmethod
    def joined(pieces: Sequence["Quality"]) -> "Quality":
        """The quality of a recording, from that of its pieces."""
        if len(pieces) == 1:
            return pieces[0]
        seconds, speech, bandwidth, snr, clipped = np.array(list(map(astuple, pieces))).T
        shares = speech / (speech.sum() or nan)
        means = (round(float(np.nan_to_num(one) @ shares), 3) for one in (bandwidth, snr))
        totals = seconds.sum(), speech.sum(), *means, clipped @ seconds / seconds.sum()
        return Quality(*map(float, totals))


class QualityCheck(Settings):
    def compute(self, sample: Sample) -> Quality:
        recording, speech = sample.recording, sample.derive(SpeechDetection())
        bandwidth = snr = nan
        if speech.spans:
            parts = sample.derive(_BANK)
            stride = 1 + sum(len(part.values) for part in parts) // _MAX_FRAMES
            energies = np.exp(np.concatenate([part.values[::stride] for part in parts]))
            spoken = np.exp(speech.rows(parts, every=1 + int(speech.seconds * 100) // _MAX_FRAMES))
            noise = _background(energies)
            bandwidth = min(_bandwidth(spoken, noise), recording.source_rate / 2)
            snr = _snr(spoken.mean(axis=0), noise)
        return Quality(
            recording.seconds, speech.seconds, bandwidth, snr, recording.clipped_fraction
        )


def _background(energies: Floats) -> Floats:
    """Return the mean spectrum of the quietest frames that are not digital silence."""
    level = np.log(energies).mean(axis=1)
    sounding = energies.max(axis=1) > 1
    return energies[sounding & (level <= np.percentile(level[sounding], 8))].mean(axis=0)


def _bandwidth(spoken: Floats, noise: Floats) -> Hertz:
    edges = _BANK.edges_hz
    peaks = np.percentile(spoken, 98, axis=0)
    density = peaks / (edges[2:] - edges[:-2])
    present = density > density.max() * 10 ** (-_BAND_RANGE_DB / 10)
    standing_out = present & (peaks > noise * 10 ** (_BAND_ABOVE_NOISE_DB / 10))
    highest = np.flatnonzero(standing_out if standing_out.any() else present)[-1]
    return float(round(edges[-1 if highest == _BANK.bands - 1 else highest + 1], -1))


def _snr(spoken: Floats, noise: Floats) -> Decibels:
    centres = _BANK.edges_hz[1:-1]
    emphasis = np.abs(1 - _BANK.preemphasis * np.exp(2j * np.pi * centres / ANALYSIS_RATE)) ** 2
    weights = (centres > 100) / emphasis
    ratio = (spoken @ weights) / (noise @ weights) - 1
    return round(min(float(10 * np.log10(max(ratio, 1))), _MAX_SNR_DB), 3)

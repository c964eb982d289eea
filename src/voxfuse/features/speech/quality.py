"""How much speech a recording holds and how good it is, read from the audio alone."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from math import nan

import numpy as np

from voxfuse.features.filterbank import Filterbank, Frames
from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import Speech, SpeechDetection
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.settings import Settings
from voxfuse.types import Decibels, Floats, Hertz, Seconds

_BANK = Filterbank()
_MAX_FRAMES = 60_000
_BAND_RANGE_DB = 42.0
_BAND_ABOVE_NOISE_DB = 5.0
_MAX_SNR_DB = 60.0
_QUIET_PERCENT = 8
_BESIDE_S = 0.25
"""How far to each side of the speech its noise is measured."""
_SILENCE_SHARE = 1e-9
"""Of the speech's strongest band: a frame with no band above it is digital silence."""
_MAX_CLIPPED_FRACTION = 0.005


@dataclass(frozen=True)
class Quality:
    """A recording's quality measures. Bandwidth and SNR are NaN where there is no speech."""

    seconds: Seconds
    speech_seconds: Seconds
    """Net of pauses."""
    bandwidth_hz: Hertz
    """The highest frequency at which the speech rises above the background."""
    snr_db: Decibels
    """Speech power over the power of the quietest frames, above 100 Hz, within 0 to 60."""
    clipped_fraction: float

    @property
    def is_clipped(self) -> bool:
        """Whether enough samples are clipped to warn of it."""
        return self.clipped_fraction > _MAX_CLIPPED_FRACTION

    @staticmethod
    def joined(pieces: Sequence["Quality"]) -> "Quality":
        """Return the quality of a recording, from that of its pieces."""
        if len(pieces) == 1:
            return pieces[0]
        seconds, speech, bandwidth, snr, clipped = np.array(list(map(astuple, pieces))).T
        shares = speech / (speech.sum() or nan)
        means = (round(float(np.nan_to_num(values) @ shares), 3) for values in (bandwidth, snr))
        totals = seconds.sum(), speech.sum(), *means, clipped @ seconds / seconds.sum()
        return Quality(*map(float, totals))


class QualityCheck(Settings):
    """The analysis that gives a sample's `Quality`."""

    def compute(self, sample: Sample) -> Quality:
        recording, speech = sample.recording, sample.derive(SpeechDetection())
        bandwidth = snr = nan
        if speech.spans:
            parts = sample.derive(_BANK)
            spoken = _energies(parts, speech)
            mean = spoken.mean(axis=0)
            spoken.sort(axis=0)  # Each band's centiles are then found several times as fast.
            local = speech.local_noise
            noise = _local_noise(parts, speech, spoken, mean) if local else _noise(parts)
            bandwidth = min(_bandwidth(spoken, noise), recording.source_rate / 2)
            snr = _snr(mean, noise)
        return Quality(
            recording.seconds, speech.seconds, bandwidth, snr, recording.clipped_fraction
        )


def _energies(parts: tuple[Frames, ...], speech: Speech) -> Floats:
    """Return the band energies of the speech's frames, thinned out if there are many."""
    return np.exp(speech.rows(parts, every=1 + int(speech.seconds * 100) // _MAX_FRAMES))


def _local_noise(parts: tuple[Frames, ...], speech: Speech, spoken: Floats, mean: Floats) -> Floats:
    """Return the mean spectrum of the quietest frames in and beside the speech.

    Frames are ranked by their power relative to the speech's spectrum. A beep, which leaves most
    bands empty, then counts as loud.
    """
    energies = _energies(parts, speech.widened(_BESIDE_S))
    energies = energies[energies.max(axis=1) > _SILENCE_SHARE * mean.max()]
    level = (energies / np.median(spoken, axis=0)).mean(axis=1)
    return energies[level <= np.percentile(level, _QUIET_PERCENT)].mean(axis=0)


def _noise(parts: tuple[Frames, ...]) -> Floats:
    """Return the mean spectrum of the quietest frames that are not digital silence."""
    stride = 1 + sum(len(part.values) for part in parts) // _MAX_FRAMES
    energies = np.exp(np.concatenate([part.values[::stride] for part in parts]))
    level = np.log(energies).mean(axis=1)
    sounding = energies.max(axis=1) > 1
    quiet = level <= np.percentile(level[sounding], _QUIET_PERCENT)
    return energies[sounding & quiet].mean(axis=0)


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

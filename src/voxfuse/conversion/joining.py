"""Cutting speech into units, and joining units without a break in the waveform (Eq. 5.10)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from voxfuse.conversion.model import (
    STEP,
    HarmonicSpeech,
    harmonic_counts,
    interpolated,
    phase_advances,
)
from voxfuse.conversion.modification import linear_phases, turned
from voxfuse.errors import InputError
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.types import Seconds

_SMOOTHED_FRAMES = 3


def unit(speech: HarmonicSpeech, start: Seconds, end: Seconds) -> HarmonicSpeech:
    """Return the frames from `start` up to `end`, in seconds, for `joined`."""
    rows = slice(*np.searchsorted(speech.centres / ANALYSIS_RATE, [start, end]))
    taken = HarmonicSpeech(**{name: values[rows] for name, values in vars(speech).items()})
    if not len(taken.centres):
        raise InputError(f"no frame lies between {start:g} s and {end:g} s")
    return replace(taken, centres=taken.centres - taken.centres[0])


def joined(units: Sequence[HarmonicSpeech]) -> HarmonicSpeech:
    """Put units 10 ms apart. Where both sides are voiced, phases and spectra meet.

    Examples:
        >>> from voxfuse.conversion import analyse
        >>> from voxfuse.io import load_recording
        >>> speech = analyse(load_recording("examples/john-1.flac@0-3").parts[0])
        >>> len(joined([unit(speech, 0, 1), unit(speech, 2, 2.5)]).f0)
        150
    """
    return reduce(_join, units)


def _join(first: HarmonicSpeech, second: HarmonicSpeech) -> HarmonicSpeech:
    width, seam = max(first.phases.shape[1], second.phases.shape[1]), len(first.centres)
    second = replace(second, centres=second.centres + first.centres[-1] + STEP)
    sides = [vars(_widened(side, width)) for side in (first, second)]
    both = HarmonicSpeech(**{k: np.concatenate([side[k] for side in sides]) for k in sides[0]})
    if both.voiced[seam - 1 : seam + 1].all():
        before, after = linear_phases(both)[seam - 1 : seam + 1]
        turn = before + phase_advances(both.f0, both.centres)[seam] - after
        both.phases[seam:] = turned(both.phases[seam:], np.full(len(second.f0), turn))
        _smooth(both, seam)
    return both


def _widened(speech: HarmonicSpeech, width: int) -> HarmonicSpeech:
    more = ((0, 0), (0, width - speech.phases.shape[1]))
    amplitudes, phases = np.pad(speech.amplitudes, more), np.pad(speech.phases, more)
    return replace(speech, amplitudes=amplitudes, phases=phases)


def _smooth(speech: HarmonicSpeech, seam: int) -> None:
    """Spread the jump between the two log spectra over the frames on both sides, in place."""
    edges = slice(seam - 1, seam + 1)
    levels, f0 = np.log(speech.amplitudes[edges] + 1e-9), speech.f0[edges]
    numbers = np.arange(1, levels.shape[1] + 1)
    for row in range(max(seam - _SMOOTHED_FRAMES, 0), min(seam + _SMOOTHED_FRAMES, len(speech.f0))):
        places = np.outer(speech.f0[row] / f0, numbers) - 1
        before, after = interpolated(levels, harmonic_counts(f0), places)
        share = (row - seam + _SMOOTHED_FRAMES + 1) / (2 * _SMOOTHED_FRAMES + 1) - (row >= seam)
        speech.amplitudes[row] *= np.exp(share * (after - before))

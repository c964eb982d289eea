"""The chapter's findings, each as a paired difference in EER between two groups of systems."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean

import numpy as np

from voxfuse.features.units import UnitKind
from voxfuse.studies.findings import Cell, Estimate, Table
from voxfuse.studies.prosody.published import (
    ALL_PAUSES,
    DURATION,
    F0,
    JITSHIM,
    JITTER,
    PAUSES,
    PROSODY,
    SETS,
    SHIMMER,
    SPECTRAL,
    published,
)
from voxfuse.studies.prosody.systems import DISTANCES, FUSERS, NORMALISERS, Results, System

_ALIKE = 0.02


@dataclass(frozen=True)
class Claim:
    text: str
    better: Sequence[System]
    worse: Sequence[System]
    alike: bool = False
    """Whether the claim is that the two groups hardly differ."""


def _each(
    names: Sequence[str], distances: Sequence[str] = DISTANCES[2:], k: int = 3
) -> list[System]:
    return [System((name,), distance=one, k=k) for name, one in product(names, distances)]


def _fusions(
    sets: Sequence[tuple[str, ...]],
    normalisers: Sequence[str] = NORMALISERS,
    fusers: Sequence[str] = FUSERS,
) -> list[System]:
    return [System(*one) for one in product(sets, normalisers, fusers)]


def _beats(text: str, better: tuple[str, ...], worse: tuple[str, ...]) -> Claim:
    return Claim(text, [System(better)], [System(worse)])


_ALONE, _BOTH = list(SETS.values()), PROSODY + SPECTRAL
_WITH_SPECTRUM = [inputs + SPECTRAL for inputs in _ALONE]
_WITH_PAUSES = [inputs for inputs in _WITH_SPECTRUM if PAUSES[0] in inputs]
_EUCLIDEAN, _MAHALANOBIS = _each(PROSODY, ["euclidean"]), _each(PROSODY, ["mahalanobis"])

CLAIMS = (
    Claim("Singly, F0 features beat duration features", _each(F0), _each(DURATION)),
    Claim("Singly, mean and maximum F0 beat other F0 features", _each(F0[:2]), _each(F0[2:])),
    Claim("Singly, duration features beat pause features", _each(DURATION), _each(ALL_PAUSES)),
    Claim("Kullback-Leibler beats Euclidean", _each(PROSODY), _EUCLIDEAN),
    Claim("Kullback-Leibler beats Mahalanobis", _each(PROSODY), _MAHALANOBIS),
    Claim("Euclidean and Mahalanobis are alike", _EUCLIDEAN, _MAHALANOBIS, alike=True),
    Claim("k = 3 beats k = 1", _each(PROSODY, DISTANCES), _each(PROSODY, DISTANCES, k=1)),
    _beats("Duration improves F0", PROSODY, F0),
    _beats("Pauses harm duration + F0", PROSODY, PROSODY + PAUSES),
    Claim(
        "For all 13, matcher weighting beats the sum",
        _fusions([PROSODY + PAUSES], fusers=["matcher-weighting"]),
        _fusions([PROSODY + PAUSES], fusers=["sum"]),
    ),
    Claim(
        "For prosody alone, z-score and min-max are alike",
        _fusions(_ALONE, ["z-score"]),
        _fusions(_ALONE, ["min-max"]),
        alike=True,
    ),
    _beats("The spectrum beats prosody", SPECTRAL, PROSODY),
    _beats("The spectrum improves prosody", _BOTH, PROSODY),
    _beats("Prosody improves the spectrum", _BOTH, SPECTRAL),
    _beats("Pauses harm the spectrum", SPECTRAL, PAUSES + SPECTRAL),
    Claim(
        "With the spectrum, matcher weighting beats the sum",
        _fusions(_WITH_SPECTRUM, fusers=["matcher-weighting"]),
        _fusions(_WITH_SPECTRUM, fusers=["sum"]),
    ),
    Claim(
        "With the spectrum and pauses, min-max beats z-score",
        _fusions(_WITH_PAUSES, ["min-max"]),
        _fusions(_WITH_PAUSES, ["z-score"]),
    ),
    Claim("Absolute jitter beats relative jitter", _each(JITTER[:1]), _each(JITTER[1:])),
    _beats("Absolute jitter beats the fusion of all jitter", JITTER[:1], JITTER),
    Claim("Absolute shimmer beats relative shimmer", _each(SHIMMER[:1]), _each(SHIMMER[1:])),
    _beats("The fusion of all shimmer beats absolute shimmer", SHIMMER, SHIMMER[:1]),
    Claim("JitShim beats its measures taken singly", [System(JITSHIM)], _each(JITSHIM)),
    _beats("JitShim improves prosody", PROSODY + JITSHIM, PROSODY),
    _beats("JitShim improves the spectrum", SPECTRAL + JITSHIM, SPECTRAL),
    _beats("JitShim improves prosody + spectrum", _BOTH + JITSHIM, _BOTH),
)


def claims_table(results: Results, units: Sequence[UnitKind]) -> Table:
    rows: list[list[Cell]] = []
    for claim in CLAIMS:
        gains = [_gain(claim, results, kind) for kind in units]
        gains[1:] = [replace(gain, published=math.nan) for gain in gains[1:]]
        judged = ((gain, verdict(gain, alike=claim.alike)) for gain in gains)
        rows.append([claim.text, *(cell for cells in judged for cell in cells)])
    return Table(
        "findings",
        "The chapter's findings, as gains in EER",
        ["finding", *(name for kind in units for name in (kind, f"verdict on {kind}"))],
        rows,
        [
            "A gain is a paired difference in points, averaged where several systems are meant; "
            "distances and k are compared on the 8 duration and F0 features. A finding holds if "
            f"its interval is above 0, and 'alike' if it is within {100 * _ALIKE:g} points of 0. "
            "Intervals are not widened for the number of findings."
        ],
    )


def _gain(claim: Claim, results: Results, units: UnitKind) -> Estimate:
    """Systems without an error rate are left out, also of the published gain."""
    groups = [
        [one for one in group if not np.isnan(results.rates(one, units)[0])]
        for group in (claim.worse, claim.better)
    ]
    if not all(groups):
        return Estimate(math.nan)
    worse, better = (np.mean([results.rates(one, units) for one in group], 0) for group in groups)
    theirs = fmean(map(published, groups[0])) - fmean(map(published, groups[1]))
    return Estimate.of(worse[0] - better[0], (worse - better)[1:], published=round(theirs, 3))


def verdict(gain: Estimate, *, alike: bool) -> str:
    least, most = (-_ALIKE, _ALIKE) if alike else (0.0, math.inf)
    if least < gain.low and gain.high < most:
        return "holds"
    if gain.high < least or gain.low > most:
        return "does not hold"
    smaller = not alike and gain.high < gain.published
    return "cannot be told; less than published" if smaller else "cannot be told"

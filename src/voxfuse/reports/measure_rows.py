"""Each prosodic and voice-quality measure of two voices, in a phonetician's units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from voxfuse.casework.phonetics import MEASURES
from voxfuse.tasks.comparison import Role
from voxfuse.types import Floats

_SHOWN: dict[str, dict[str, tuple[str, str, float, int]]] = {
    "Prosody": {
        "log_mean_f0": ("Mean F0 of a syllable", "Hz", 1, 0),
        "log_max_f0": ("Highest F0 of a syllable", "Hz", 1, 0),
        "log_min_f0": ("Lowest F0 of a syllable", "Hz", 1, 0),
        "log_f0_range": ("F0 range of a syllable", "Hz", 1, 1),
        "f0_slope": ("F0 slope", "Hz/s", 1, 0),
        "stylised_f0_slope": ("Stylised F0 slope", "Hz/s", 1, 0),
        "log_duration": ("Syllable duration", "ms", 10, 0),
        "voiced_fraction": ("Voiced part of a syllable", "%", 100, 0),
        "short_pause_rate": ("Short pauses, share", "%", 100, 0),
        "medium_pause_rate": ("Medium pauses, share", "%", 100, 0),
        "long_pause_rate": ("Long pauses, share", "%", 100, 0),
        "log_short_pause_duration": ("Short pauses, length", "ms", 10, 0),
        "log_medium_pause_duration": ("Medium pauses, length", "ms", 10, 0),
        "log_long_pause_duration": ("Long pauses, length", "ms", 10, 0),
    },
    "Voice quality": {
        "jitter_local": ("Jitter, local", "%", 100, 2),
        "jitter_absolute_s": ("Jitter, absolute", "µs", 1e6, 0),
        "jitter_rap": ("Jitter, RAP", "%", 100, 2),
        "jitter_ppq5": ("Jitter, PPQ5", "%", 100, 2),
        "shimmer_local": ("Shimmer, local", "%", 100, 1),
        "shimmer_db": ("Shimmer, local", "dB", 1, 2),
        "shimmer_apq3": ("Shimmer, APQ3", "%", 100, 1),
        "shimmer_apq5": ("Shimmer, APQ5", "%", 100, 1),
        "shimmer_apq11": ("Shimmer, APQ11", "%", 100, 1),
    },
}
"""Each measure's title, unit, factor to that unit, and decimals."""
_LEAST_SPEAKERS = 5
NONE = "\N{EN DASH}"


@dataclass(frozen=True)
class Lane:
    """One voice, and the population in its condition. Places run from 0 to 100."""

    value: str
    usual: str
    place: float | None
    ticks: list[float]


@dataclass(frozen=True)
class MeasureRow:
    title: str
    unit: str
    lanes: dict[Role, Lane]


def in_units(name: str, values: Floats) -> Floats:
    """Take one measure from the last axis."""
    factor = next(family[name][2] for family in _SHOWN.values() if name in family)
    column = values[..., MEASURES.index(name)]
    return factor * (np.exp(column) if name.startswith("log_") else column)


def measure_rows(
    voices: Mapping[Role, Floats], population: Mapping[Role, Floats]
) -> dict[str, list[MeasureRow]]:
    """`population` holds (speakers, measures) for each side, with no rows if there is none."""
    return {
        family: [
            MeasureRow(title, unit, _lanes(name, decimals, voices, population))
            for name, (title, unit, _, decimals) in shown.items()
        ]
        for family, shown in _SHOWN.items()
    }


def _lanes(
    name: str, decimals: int, voices: Mapping[Role, Floats], population: Mapping[Role, Floats]
) -> dict[Role, Lane]:
    def shown(value: float) -> str:
        text = f"{round(value, decimals) + 0.0:,.{decimals}f}".replace("-", "\N{MINUS SIGN}")
        return NONE if np.isnan(value) else text

    own = {role: float(in_units(name, values)) for role, values in voices.items()}
    others = {role: in_units(name, values) for role, values in population.items()}
    others = {role: values[~np.isnan(values)] for role, values in others.items()}
    every = np.concatenate([list(own.values()), *others.values()])
    every = every[~np.isnan(every)]
    low, width = (every.min(), np.ptp(every) or 1.0) if len(every) else (0.0, 1.0)
    lanes = {}
    for role, value in own.items():
        enough = len(others[role]) >= _LEAST_SPEAKERS
        placed = enough and not np.isnan(value)
        lanes[role] = Lane(
            value=shown(value),
            usual=" to ".join(map(shown, np.percentile(others[role], [5, 95]))) if enough else NONE,
            place=round(100 * float((value - low) / width), 1) if placed else None,
            ticks=(100 * (others[role] - low) / width).round(1).tolist(),
        )
    return lanes

"""The figures of a phonetic analysis in the units that people read: per unit, and in summary."""

from collections import defaultdict
from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np

from voxfuse.features.pitch import PitchTrack
from voxfuse.features.prosody import ProsodyMeasures
from voxfuse.features.units import Units
from voxfuse.features.voice_quality import VoiceQualityMeasures
from voxfuse.types import Floats

_PROSODY_COLUMNS = {
    "voiced_fraction": "voiced_fraction",
    "log_mean_f0": "mean_f0_hz",
    "log_max_f0": "max_f0_hz",
    "log_min_f0": "min_f0_hz",
    "log_f0_range": "f0_range_hz",
    "f0_slope": "f0_slope_hz_per_s",
    "stylised_f0_slope": "stylised_f0_slope_hz_per_s",
}


def unit_table(
    units: Units, prosody: ProsodyMeasures, voice: VoiceQualityMeasures
) -> dict[str, list[Any]]:
    """Columns with one value per unit. The last, `missing`, explains each NaN measure."""
    measures = {
        column: np.exp(prosody.values[name]) if name.startswith("log_") else prosody.values[name]
        for name, column in _PROSODY_COLUMNS.items()
    } | dict(voice.values)
    reasons = {column: prosody.reasons[name] for name, column in _PROSODY_COLUMNS.items()}
    reasons |= voice.reasons
    return {
        "word": [word.text for word in units.words],
        "start_s": [round(word.start, 6) for word in units.words],
        "end_s": [round(word.end, 6) for word in units.words],
        "duration_s": [round(word.seconds, 6) for word in units.words],
        "pause_before_s": units.gaps.round(6).tolist(),
        "periods": voice.periods.tolist(),
        **{column: [float(f"{v:.6g}") for v in values] for column, values in measures.items()},
        "missing": [
            _explain({name: reasons[name] for name in measures if np.isnan(measures[name][row])})
            for row in range(len(units.words))
        ],
    }


def summarise(
    track: PitchTrack, prosody: ProsodyMeasures, voice: VoiceQualityMeasures
) -> dict[str, Any]:
    """Whole-recording F0, jitter and shimmer, the 14 prosodic features, and why any is missing."""
    f0 = track.f0[track.voiced]
    contour = _statistics(f0)
    pitch = {
        "mean_f0_hz": contour["mean"],
        "median_f0_hz": float(np.median(f0)) if len(f0) else nan,
        "sd_f0_hz": contour["sd"],
    }
    counts = prosody.pause_counts.values()
    features = {
        **{name: _statistics(values) for name, values in prosody.values.items()},
        **{
            name: {"mean": rate, "sd": nan, "count": count}
            for (name, rate), count in zip(prosody.pause_rates.items(), counts, strict=True)
        },
        **{name: _statistics(values) for name, values in prosody.log_pause_durations.items()},
    }
    values = {**pitch, **voice.overall, **{name: f["mean"] for name, f in features.items()}}
    reasons = {
        **dict.fromkeys(pitch, "too few voiced frames"),
        **voice.reasons,
        **(prosody.reasons if prosody.units else dict.fromkeys(prosody.reasons, "no units")),
        **dict.fromkeys(prosody.pause_rates, "no pauses"),
        **dict.fromkeys(prosody.log_pause_durations, "no such pause"),
    }
    return {
        "voiced_fraction": len(f0) / len(track.f0),
        **pitch,
        "periods": voice.overall_periods,
        **voice.overall,
        "prosody": features,
        "missing": {name: reasons[name] for name, value in values.items() if np.isnan(value)},
    }


def _statistics(values: Floats) -> dict[str, float]:
    known = values[~np.isnan(values)]
    return {
        "mean": float(known.mean()) if len(known) else nan,
        "sd": float(known.std(ddof=1)) if len(known) > 1 else nan,
        "count": len(known),
    }


def _explain(missing: Mapping[str, str]) -> str:
    by_reason = defaultdict(list)
    for name, reason in missing.items():
        by_reason[reason].append(name)
    return "; ".join(f"{', '.join(names)}: {reason}" for reason, names in by_reason.items())

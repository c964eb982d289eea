"""Plain words for how much each cue counted in a comparison, and why."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from voxfuse.features.speech.condition import quality_measures
from voxfuse.fusion.calibration import trial_terms
from voxfuse.matchers.base import Pairs
from voxfuse.system.parts import SystemParts
from voxfuse.system.scorer import style_terms
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats

_AMOUNTS = {0.6: "counted fully", 0.2: "counted in part", 0.05: "counted a little"}
"""By the least share of its weight alone that a cue keeps beside the others."""
_REDUNDANT = ", as other cues tell the same"
_NOTABLE_FACTOR = 1.25
"""A better condition is named if it would multiply a cue's weight by this."""
_LENGTHS_S = (5, 10, 20, 40, 60)
_AMPLE_SHARE = 0.9
"""A length suffices if it gives this share of the weight at the longest."""
_BETTER_QUALITY = {
    "without a telephone's narrow band": ("bandwidth_hz", 8000),
    "with less noise": ("snr_db", 60),
}
_BETTER_STYLE = {
    "if the two were closer in pitch": ("pitch gap", "pitch gap with a high voice"),
    "with voiced speech, not whisper": ("a whisper", "two whispers"),
    "with less reverberation": ("a reverberant room", "two reverberant rooms"),
}


def how_cues_counted(
    system: SystemParts, model: Voiceprint, probe: Voiceprint, contributions: Mapping[str, Floats]
) -> dict[str, str]:
    """Return a phrase for each cue of two voices, such as "counted in part, as ...".

    The reasons are read from the calibration, by trying it on better conditions than the trial's.
    """
    fusion, trial = system.fusion, _Trial(system, model, probe)
    terms = trial.terms()
    phrases = dict.fromkeys(fusion.cues, f"not counted{_REDUNDANT}")
    phrases |= dict.fromkeys(system.recipe.unweighted, "not counted, as the recipe only shows it")
    for place, cue in enumerate(fusion.weighted):
        share, share_against = (
            fusion.fused.weights(terms, side)[0, place]
            / fusion.alone[cue].weights(terms, side).item()
            for side in (contributions[cue].item() > 0, False)
        )
        amount = next((words for least, words in _AMOUNTS.items() if share >= least), "not counted")
        best, remedy = max(trial.remedies(place))
        gain = best / fusion.fused.weights(terms)[0, place]
        if gain >= _NOTABLE_FACTOR and gain * share_against >= min(_AMOUNTS):
            reason = f"; it would count more {remedy}"
        elif share >= max(_AMOUNTS):
            reason = ""
        elif share_against >= max(_NOTABLE_FACTOR * share, min(_AMOUNTS)):
            reason = ", as a shared microphone or text can also make it alike"
        else:
            reason = _REDUNDANT
        phrases[cue] = amount + reason
    return phrases


class _Trial:
    """One pair's terms, as they are or in a better condition."""

    def __init__(self, system: SystemParts, model: Voiceprint, probe: Voiceprint) -> None:
        self._calibrator, self._conditions = system.fusion.fused, (model.condition, probe.condition)
        self._style = style_terms(system.scorer.matchers, [model], [probe], Pairs.all(1, 1))

    def terms(self, without: tuple[str, ...] = (), **at_least: float) -> Floats:
        """Leave out these terms of style, and raise these fields of both conditions."""
        sides = (
            replace(one, **{key: max(getattr(one, key), least) for key, least in at_least.items()})
            for one in self._conditions
        )
        quality = trial_terms(*(quality_measures([side]) for side in sides))
        style = (values * (name not in without) for name, values in self._style.items())
        return np.column_stack([quality, *style])

    def remedies(self, cue: int) -> Iterator[tuple[float, str]]:
        """Yield each better condition in words, after the weight that it gives a cue."""

        def weight(terms: Floats) -> float:
            return float(self._calibrator.weights(terms)[0, cue])

        by_length = {s: weight(self.terms(speech_seconds=s)) for s in _LENGTHS_S}
        most = max(by_length.values())
        ample = min(s for s, found in by_length.items() if found >= _AMPLE_SHARE * most)
        yield most, f"with about {ample} s of speech on each side"
        for words, (measure, least) in _BETTER_QUALITY.items():
            yield weight(self.terms((), **{measure: least})), words
        for words, names in _BETTER_STYLE.items():
            yield weight(self.terms(names)), words

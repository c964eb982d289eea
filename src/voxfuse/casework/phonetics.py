"""The prosodic and voice-quality measures that a case report sets against a population."""

from dataclasses import replace

import numpy as np

from voxfuse.features.pitch import Pitch
from voxfuse.features.prosody import Prosody
from voxfuse.features.voice_quality import VoiceQuality
from voxfuse.matchers.measures import AVERAGED, PAUSE_RATES, mean_and_deviation
from voxfuse.matchers.neighbours import NeighbourMatcher, NeighbourSettings
from voxfuse.system.extractor import Extractor
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats

PITCH = Pitch(floor_hz=63, ceiling_hz=600, step_s=0.01)
"""The default system's pitch settings, so that its pitch track is reused."""
MEASURES = (*AVERAGED["prosody"], *PAUSE_RATES, *AVERAGED["voice-quality"])

_PROSODY, _VOICE_QUALITY = "measured prosody", "measured voice quality"


def with_measures(extractor: Extractor) -> Extractor:
    """Return an extractor that also keeps the moments of all `MEASURES`, scored or not."""
    added = {
        _PROSODY: NeighbourMatcher(NeighbourSettings(prosody=Prosody(pitch=PITCH))),
        _VOICE_QUALITY: NeighbourMatcher(
            NeighbourSettings(voice_quality=VoiceQuality(pitch=PITCH))
        ),
    }
    return replace(extractor, matchers={**extractor.matchers, **added})


def measures(voiceprint: Voiceprint) -> Floats:
    """The mean of each of `MEASURES` in a voiceprint from `with_measures`; NaN if it has none."""
    prosody, voice = (
        voiceprint.arrays[name]["moments"].sum(axis=0) for name in (_PROSODY, _VOICE_QUALITY)
    )
    pauses = prosody[-len(PAUSE_RATES) :, 0]
    rates = pauses / (pauses.sum() or np.nan)
    return np.concatenate([mean_and_deviation(prosody)[0], rates, mean_and_deviation(voice)[0]])

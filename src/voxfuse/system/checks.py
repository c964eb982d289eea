"""The checks on recordings that the tasks and the store share. Each returns coded notices."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from voxfuse.features.spectral.audio_fingerprint import same_audio
from voxfuse.matchers.base import Pairs
from voxfuse.notices import Notice, first_of_each, notice
from voxfuse.system.extraction import Extraction
from voxfuse.system.parts import SystemParts
from voxfuse.system.scorer import style_terms
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Ints

_LOW_SNR_DB = 10
_LITTLE_SPEECH_S = 1.5
_STORED_RECORDING = "a recording that is already enrolled"


def recording_notices(system: SystemParts, extraction: Extraction) -> Iterator[Notice]:
    """Report audio unlike the calibration's, and the `quality_notices`."""
    if extraction.shortfall:
        return
    scores = system.scorer.outlier_scores([extraction.voiceprint])
    yield from system.fusion.coverage.notices("outlier", extraction.name, scores)
    alone = [extraction.voiceprint]
    style = style_terms(system.scorer.matchers, alone, alone, Pairs.all(1, 1))
    if style.get("a whisper", 0) > 0.5:
        yield notice("whispered", name=extraction.name)
    yield from quality_notices(extraction)


def quality_notices(extraction: Extraction) -> Iterator[Notice]:
    """Report what was left out in reading, voices that were taken as one, and poor quality."""
    name, quality = extraction.name, extraction.quality
    yield from extraction.notices
    if extraction.several_voices:
        yield extraction.several_voices.describe("taken_as_one_voice")
    if quality.speech_seconds < _LITTLE_SPEECH_S:
        yield notice("little_speech", name=name, speech_seconds=quality.speech_seconds)
    if quality.snr_db < _LOW_SNR_DB:
        yield notice("noisy", name=name, snr_db=quality.snr_db)
    if quality.is_clipped:
        yield notice("clipped", name=name, clipped_fraction=quality.clipped_fraction)


def without_repeats(
    new: Sequence[Extraction], stored: Sequence[Ints] = ()
) -> tuple[list[Extraction], list[Notice]]:
    """Leave out audio that repeats a longer recording, or one of the `stored` audio fingerprints.

    Counting it twice would overstate how well the speaker is known.
    """
    longest_first = sorted(new, key=lambda extraction: -extraction.quality.speech_seconds)
    kept, notices = first_of_each(
        [(each, each.name or "a recording", each.audio_fingerprint) for each in longest_first],
        [(_STORED_RECORDING, bits) for bits in stored],
        same_audio,
    )
    return sorted(kept, key=new.index), notices


def mismatched_enrolments(
    system: SystemParts,
    new: Sequence[Extraction],
    stored: Sequence[Voiceprint] = (),
    *,
    limit: float = -1.0,
) -> list[Notice]:
    """Report each new recording that most of the `stored`, or else of the new, speak against."""
    odd = mismatches(system, [extraction.voiceprint for extraction in new], stored, limit=limit)
    return [notice("mismatched_enrolment", name=one.name) for one in compress(new, odd)]


def mismatches(
    system: SystemParts, probes: Sequence[Voiceprint], stored: Sequence[Voiceprint], *, limit: float
) -> list[bool]:
    """Return whether most of the `stored`, or else of the other probes, speak against each probe.

    A recording speaks against another if their voices' log10 LR is at most `limit`.
    """
    models, others = stored or probes, len(stored) or len(probes) - 1
    if not probes or not others:
        return [False] * len(probes)
    ratios = system.score(models, probes, Pairs.all(len(models), len(probes))).voice_log10_lr
    against = ratios.reshape(len(models), -1) <= max(limit, system.fusion.bounds[0])
    if not stored:
        np.fill_diagonal(against, False)
    return (against.sum(axis=0) > others / 2).tolist()

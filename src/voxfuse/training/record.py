"""Writing down a population and its validation trials for a system's card."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from voxfuse.casework import phonetics
from voxfuse.casework.membership import voice_scores
from voxfuse.casework.validation import (
    HASH_DIGITS,
    ROLES,
    Counts,
    Estimate,
    Member,
    Validation,
    VoiceCheck,
)
from voxfuse.evaluation.metrics import DetCurve, cllr, eer, min_cllr
from voxfuse.evaluation.resampling import intervals
from voxfuse.features.condition import as_rows
from voxfuse.io.corpus import Entry
from voxfuse.io.text import content_hash
from voxfuse.matchers.base import Reference
from voxfuse.matchers.packing import nested, pack
from voxfuse.system.extractor import Extractor
from voxfuse.system.scorer import Scorer
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.training.fusion import Calibration, session_pairs
from voxfuse.training.held_out import HeldOut
from voxfuse.training.population import Population
from voxfuse.training.sides import Sides
from voxfuse.training.trials import KNOWN, TrialSide
from voxfuse.types import Arrays, Bools

_MOST_PROBES = 1000


def record(
    population: Population,
    sides: Sides,
    held_out: HeldOut,
    calibration: Calibration,
    scorer: Scorer,
    extractor: Extractor,
) -> dict[str, Any]:
    """Return the measured fields of a `Validation`."""
    ratios, is_target = calibration.fused, held_out.table.is_target
    spans = intervals(held_out.table.with_columns({"fused": ratios}), "fused")
    curve = DetCurve.of(ratios.round(2), is_target)
    arrays: Arrays = {
        "ratios/values": curve.scores,
        "ratios/targets": curve.targets.astype(np.int32),
        "ratios/nontargets": curve.nontargets.astype(np.int32),
    }
    for role, rows in zip(ROLES, (held_out.pairs.model, held_out.pairs.probe), strict=True):
        tried = [held_out.items[at] for at in np.unique(rows)]
        arrays |= nested(role, _side(tried, len(population.entries)))
    check, voices = _voices(sides, calibration, is_target, scorer, extractor)
    return {
        "has_sessions": population.has_sessions,
        "counts": _counts(held_out, sides),
        "estimates": {
            name: Estimate(value=of(ratios, is_target), low=spans[name].low, high=spans[name].high)
            for name, of in {"cllr": cllr, "min_cllr": min_cllr, "eer": eer}.items()
        },
        "voice_check": check,
        "members": list(map(_member, population.entries)),
        "data": Validation.packed(arrays | voices),
    }


def _member(own: Sequence[Entry]) -> Member:
    hashes = {content_hash(entry.source.path).hex()[:HASH_DIGITS] for entry in own}
    return Member(name=own[0].speaker, sex=own[0].sex, files=" ".join(sorted(hashes)))


def _counts(held_out: HeldOut, sides: Sides) -> Counts:
    is_target = held_out.table.is_target
    speakers = held_out.sides([item.speaker for item in held_out.items])
    tried = set(np.union1d(*speakers).tolist())
    target_pairs, nontarget_pairs = session_pairs(held_out)
    return Counts(
        speakers=len(tried),
        repeated_speakers=len(np.unique(speakers[0][is_target])),
        sessions=len({item.session for item in sides.recordings if item.speaker in tried}),
        targets=int(is_target.sum()),
        nontargets=int((~is_target).sum()),
        target_session_pairs=target_pairs,
        nontarget_session_pairs=nontarget_pairs,
    )


def _by_speaker(items: Sequence[TrialSide]) -> dict[int, list[Voiceprint]]:
    speakers = defaultdict(list)
    for item in items:
        speakers[item.speaker].append(item.voiceprint)
    return speakers


def _side(items: Sequence[TrialSide], members: int) -> Arrays:
    """A speaker's measures are those of their longest item, so that they vary as a case's do."""
    measures = np.full((members, len(phonetics.MEASURES)), np.nan, np.float32)
    for speaker, own in _by_speaker(items).items():
        measures[speaker] = phonetics.measures(max(own, key=lambda v: v.condition.speech_seconds))
    return {
        "speakers": np.array([item.speaker for item in items], np.int32),
        "conditions": as_rows([item.voiceprint.condition for item in items]).astype(np.float32),
        "measures": measures,
    }


def _voices(
    sides: Sides, calibration: Calibration, is_target: Bools, scorer: Scorer, extractor: Extractor
) -> tuple[VoiceCheck | None, Arrays]:
    """Keep a reference for each speaker, for the matcher of the best cue."""
    single = {
        cue.removesuffix(".score"): min_cllr(calibration.alone[name], is_target)
        for name, cue in calibration.fusion.cues.items()
        if isinstance(cue, str) and cue.endswith(".score")
    }
    if not single:
        return None, {}
    name = min(single, key=single.__getitem__)
    matcher = scorer.matchers[name]
    known = [item for item in sides.recordings if item.channel == KNOWN]
    speakers = _by_speaker(sides.recordings) | _by_speaker(known)
    pools = (extractor.pool(own).for_matcher(name) for own in speakers.values())
    voices = [Reference(matcher.reference(one.arrays), one.condition) for one in pools]
    highest, deviation = {}, {}
    for role, items in zip(ROLES, (sides.singles, sides.probes), strict=True):
        # The longest recordings score highest, whoever speaks.
        items = sorted(items, key=lambda item: item.voiceprint.condition.speech_seconds)
        items = items[-_MOST_PROBES:]
        scores = voice_scores(
            matcher, voices, [item.voiceprint.for_matcher(name) for item in items]
        )
        others = scores[np.array(list(speakers))[:, None] != [item.speaker for item in items]]
        highest[role], deviation[role] = float(np.nanmax(others)), float(np.nanstd(others))
    arrays = nested("voices", pack(voices)) | {"voice_speakers": np.array(list(speakers), np.int32)}
    return VoiceCheck(matcher=name, highest=highest, deviation=deviation), arrays

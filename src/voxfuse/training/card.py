"""The facts and the held-out figures on a system's card."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from voxfuse.evaluation.metrics import cllr, eer, min_cllr
from voxfuse.evaluation.resampling import Interval, find_speakers, resample
from voxfuse.features.speech.condition import as_rows
from voxfuse.matchers.base import Matcher
from voxfuse.matchers.embedding import EmbeddingMatcher
from voxfuse.training.fusion import Calibration
from voxfuse.training.held_out import HeldOut
from voxfuse.training.plan import Plan, session_hash
from voxfuse.training.trials import SHARED, STYLES, TrialSide
from voxfuse.types import Bools, Floats

_LEAST_TRIALS = 50
_REPLICATES = 400


def corpus_facts(
    plan: Plan, originals: Sequence[TrialSide], tested: Sequence[TrialSide], credit: str
) -> dict[str, Any]:
    seconds = sum(side.voiceprint.condition.speech_seconds for side in originals)
    hashes = {session_hash(entry) for corpus in plan.corpora for entry in corpus}
    return {
        "files": len(originals),
        "speakers": len({side.speaker for side in originals}),
        "held_out_speakers": len({side.speaker for side in tested}),
        "speech_hours": round(seconds / 3600, 2),
        "credit": credit,
        "sessions": " ".join(sorted(hashes)),
    }


def data_notes(plan: Plan, matchers: Mapping[str, Matcher[Any]]) -> list[str]:
    """Return what is not known about the networks' speakers and the corpus, and what follows."""
    notes = [
        f"The training speakers of `{name}` are not known. If they include this corpus's, its "
        "error rates are too low and the ratios too confident."
        for name, matcher in matchers.items()
        if isinstance(matcher, EmbeddingMatcher) and "sessions" not in matcher.network.metadata
    ]
    if not plan.has_sessions:
        notes.append(
            "The corpus has no session labels, so each file counts as a session. If files share "
            "one, the ratios are too confident for recordings made on different days."
        )
    if not all(plan.sexes):
        notes.append("The corpus does not give every speaker's sex, so impostors are of any sex.")
    return notes


def measure(plan: Plan, held_out: HeldOut, calibration: Calibration) -> dict[str, Any]:
    conditions = as_rows([side.voiceprint.condition for side in held_out.sides])
    covered = np.percentile(conditions[:, :3], [1, 99], axis=0).T.round(1).tolist()
    is_target = held_out.table.is_target
    cells = {
        (channel, length): rows
        for channel, in_channel in _channels(held_out)
        for length, in_length in _lengths(held_out)
        for rows in [in_channel & in_length]
        if (channel, length) == ("all", "any")
        or min(is_target[rows].sum(), (~is_target[rows]).sum()) >= _LEAST_TRIALS
    }
    compared = {
        "all trials": cells["all", "any"],
        **{f"{channel} channel": cells.get((channel, "any")) for channel in ("original", "line")},
        "over 15 s": cells.get(("all", "over 15 s")),
        "several enrolment files": cells.get(("all", "several files")),
    }
    return {
        "covered": dict(zip(("speech_seconds", "bandwidth_hz", "snr_db"), covered, strict=True)),
        "bounds": list(calibration.fusion.bounds),
        "errors": [
            {"channel": channel, "speech": length, **_rates(calibration.fused, is_target, rows)}
            for (channel, length), rows in cells.items()
        ],
        "corpora": list(_corpora(plan, held_out, calibration)) if plan.corpora[1:] else [],
        "cues": {
            name: {
                "alone": _rates(alone, is_target, cells["all", "any"]),
                "cllr_gain": {
                    title: _gain(held_out, calibration.fused, calibration.without[name], rows)
                    for title, rows in compared.items()
                    if rows is not None and name in calibration.without
                },
            }
            for name, alone in calibration.alone.items()
        },
    }


def _corpora(plan: Plan, held_out: HeldOut, calibration: Calibration) -> Iterator[dict[str, Any]]:
    """Yield each corpus's error rates, and how far its impostors score above the first one's."""
    is_target, first = held_out.table.is_target, held_out.corpora == 0
    scores = np.ma.masked_invalid(np.column_stack(list(calibration.scores.values())))
    gaps = scores[first & is_target].mean(axis=0) - scores[first & ~is_target].mean(axis=0)
    for number, corpus in enumerate(plan.corpora):
        rows = held_out.corpora == number
        rise = scores[rows & ~is_target].mean(axis=0) - scores[first & ~is_target].mean(axis=0)
        shifts = (rise / gaps).filled(0).round(2).tolist()
        yield {
            "name": Path(corpus.name).resolve().stem,
            "shifts": dict(zip(calibration.scores, shifts, strict=True)),
            **_rates(calibration.fused, is_target, rows),
        }


def _channels(held_out: HeldOut) -> Iterator[tuple[str, Bools]]:
    sides = np.stack(held_out.by_trial([side.channel for side in held_out.sides]))
    lines = (sides == "line").sum(axis=0)
    yield "all", np.ones(len(lines), bool)
    yield "original", (sides == "original").all(axis=0)
    yield "room", np.isin(sides, ("original", "room")).all(axis=0) & (sides == "room").any(axis=0)
    yield "another style", (lines == 0) & np.isin(sides, STYLES).any(axis=0)
    yield "two whispers", (sides == "whisper").all(axis=0)
    yield "shared set-up", sides[0] == SHARED
    yield "line", lines == 2
    yield "one side on a line", lines == 1


def _lengths(held_out: HeldOut) -> Iterator[tuple[str, Bools]]:
    seconds = held_out.speech_seconds
    single = held_out.by_trial([side.voiceprint.condition.files for side in held_out.sides])[0] == 1
    yield "any", np.ones(len(seconds), bool)
    yield "under 3 s", single & (seconds < 3)
    yield "3 to 15 s", single & (seconds >= 3) & (seconds < 15)
    yield "over 15 s", single & (seconds >= 15)
    yield "several files", ~single


def _rates(log10_lr: Floats, is_target: Bools, rows: Bools) -> dict[str, float]:
    ratios, labels = log10_lr[rows], is_target[rows]
    return {
        "targets": int(labels.sum()),
        "nontargets": int((~labels).sum()),
        "eer": round(eer(ratios, labels), 5),
        "cllr": round(cllr(ratios, labels), 4),
        "min_cllr": round(min_cllr(ratios, labels), 4),
        "nontargets_at_100": round(float((ratios[~labels] >= 2).mean()), 5),
    }


def _gain(held_out: HeldOut, fused: Floats, without: Floats, rows: Bools) -> dict[str, float]:
    """How much Cllr rises without a cue, with an interval from the same draws of speakers."""
    table = held_out.table.take(rows)
    speakers, labels = find_speakers(table), table.is_target
    worse, better = (
        resample(ratios[rows], labels, speakers, count=_REPLICATES)["cllr"]
        for ratios in (without, fused)
    )
    interval = Interval.of(worse - better)
    gain = cllr(without[rows], labels) - cllr(fused[rows], labels)
    return {"value": round(gain, 4), "low": round(interval.low, 4), "high": round(interval.high, 4)}

"""The facts and the held-out figures on a system's card."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from voxfuse.evaluation.metrics import cllr, eer, min_cllr
from voxfuse.evaluation.resampling import Interval, find_speakers, resample
from voxfuse.features.condition import as_rows
from voxfuse.io.corpus import Corpus
from voxfuse.matchers.base import Matcher
from voxfuse.matchers.embedding import EmbeddingMatcher
from voxfuse.training.fusion import Calibration
from voxfuse.training.held_out import HeldOut
from voxfuse.training.plan import speaker_mark
from voxfuse.training.trials import TrialSide
from voxfuse.types import Bools, Floats

_LEAST_TRIALS = 50
_REPLICATES = 400


def corpus_facts(
    corpus: Corpus, originals: Sequence[TrialSide], tested: Sequence[TrialSide], credit: str
) -> dict[str, Any]:
    seconds = sum(item.voiceprint.condition.speech_seconds for item in originals)
    return {
        "files": len(originals),
        "speakers": len({item.speaker for item in originals}),
        "held_out_speakers": len({item.speaker for item in tested}),
        "speech_hours": round(seconds / 3600, 2),
        "credit": credit,
        "sessions": " ".join(sorted(set(map(speaker_mark, corpus)))),
    }


def label_notes(sexes: Sequence[str], *, has_sessions: bool) -> list[str]:
    notes = []
    if not has_sessions:
        notes.append(
            "The corpus has no session labels, so each file counts as a session. If files share "
            "one, the ratios are too confident for recordings made on different days."
        )
    if not all(sexes):
        notes.append("The corpus does not give every speaker's sex, so impostors are of any sex.")
    return notes


def network_notes(matchers: Mapping[str, Matcher[Any]]) -> list[str]:
    return [
        f"The training speakers of `{name}` are not known. If they include this corpus's, its "
        "error rates are too low and the ratios too confident."
        for name, matcher in matchers.items()
        if isinstance(matcher, EmbeddingMatcher) and "sessions" not in matcher.network.metadata
    ]


def measure(held_out: HeldOut, calibration: Calibration) -> dict[str, Any]:
    conditions = as_rows([item.voiceprint.condition for item in held_out.items])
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
        "several enrolment files": cells.get(("all", "several files")),
    }
    return {
        "covered": dict(zip(("speech_seconds", "bandwidth_hz", "snr_db"), covered, strict=True)),
        "bounds": list(calibration.fusion.bounds),
        "errors": [
            {"channel": channel, "speech": length, **_rates(calibration.fused, is_target, rows)}
            for (channel, length), rows in cells.items()
        ],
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


def _channels(held_out: HeldOut) -> Iterator[tuple[str, Bools]]:
    sides = np.stack(held_out.sides([item.channel for item in held_out.items]))
    lines = (sides == "line").sum(axis=0)
    yield "all", np.ones(len(lines), bool)
    yield "original", (sides == "original").all(axis=0)
    yield "room", (lines == 0) & (sides == "room").any(axis=0)
    yield "line", lines == 2
    yield "one side on a line", lines == 1


def _lengths(held_out: HeldOut) -> Iterator[tuple[str, Bools]]:
    conditions = [item.voiceprint.condition for item in held_out.items]
    seconds = np.minimum(*held_out.sides([one.speech_seconds for one in conditions]))
    single = held_out.sides([one.files for one in conditions])[0] == 1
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

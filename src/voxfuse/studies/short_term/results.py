"""Table 1, Figure 1 and the paper's claims, from the scores of both groups."""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np

from voxfuse.fusion.node import Node
from voxfuse.fusion.tree import fit_tree
from voxfuse.io.scores import ScoreTable
from voxfuse.matchers.streams import UNVOICED, VOICED
from voxfuse.studies.findings import (
    Cell,
    DetPlot,
    Estimate,
    Findings,
    Table,
    eer_draws,
    rate_estimate,
)
from voxfuse.studies.short_term import sweep
from voxfuse.studies.short_term.protocol import BACKGROUND, USERS, VALIDATION, CallProtocol
from voxfuse.studies.short_term.sweep import BASELINE, STREAMS, column

SIZES = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
# The EERs that Luengo et al. measured on AHUMADA, in percent.
_TABLE_1 = {
    BASELINE: (29.13, 20.29, 17.18, 13.25, 10.36, 8.12, 6.75, 5.71, 5.21, 3.85),
    VOICED: (35.47, 33.21, 29.88, 28.96, 27.78, 25.32, 23.93, 24.03, 24.74, 23.93),
    UNVOICED: (46.53, 49.45, 47.86, 45.86, 44.44, 43.16, 42.74, 43.18, 43.59, 44.44),
    STREAMS: (35.27, 32.48, 29.49, 28.77, 27.33, 25.64, 23.93, 24.89, 24.53, 24.14),
}
EER = {
    column(system, size): percent / 100
    for system, row in _TABLE_1.items()
    for size, percent in zip(SIZES, row, strict=True)
}
BASELINE_SIZE = 1024
PROSODY_SIZE = 128
FUSED_EER = 0.0384


FUSED = "fused"
_TITLES = {BASELINE: "Baseline", VOICED: "Voiced", UNVOICED: "Unvoiced", STREAMS: "V+UV"}
_NORMALISATIONS = {
    sweep.RAW: "UBM only",
    sweep.Z_NORM: "Z-norm",
    sweep.LABELLED: "HNorm, labelled",
    sweep.DETECTED: "HNorm, detected",
}
_GAIN = "A gain is the fall in EER, on the same draws of speakers for both systems."


def findings(
    protocol: CallProtocol,
    validation: ScoreTable,
    users: ScoreTable,
    sizes: Sequence[int],
    fusion: Node,
    *,
    silent: int,
) -> Findings:
    """The sizes and the fusion are settled on `validation`; all else is measured on `users`."""
    tried = {
        system: {size: _eer(validation, column(system, size)) for size in sizes}
        for system in (BASELINE, STREAMS)
    }
    spectral, prosodic = (min(sizes, key=lambda size: row[size].value) for row in tried.values())
    baseline, prosody = column(BASELINE, spectral), column(STREAMS, prosodic)
    leaves = {f"{sweep.SPECTRUM}.score": baseline, f"{sweep.PROSODY}.score": prosody}
    tree = fit_tree(fusion, _picked(validation, leaves))
    users = users.with_columns({FUSED: tree.apply(_picked(users, leaves).columns), **users.columns})

    handsets = "simulated handsets" if protocol.simulated else "the corpus's handsets"
    choice = Table(
        "validation",
        "EER of the validation speakers, which chooses the sizes",
        ["Gaussians", *(_TITLES[system] for system in tried)],
        [[size, *(row[size] for row in tried.values())] for size in sizes],
    )
    tables = [
        _table_1(users, sizes, handsets),
        choice,
        _systems(users, spectral, prosodic),
        _claims(users, sizes, spectral, prosodic),
        _normalisations(users, spectral, handsets),
    ]
    left = _picked(users, {"baseline": baseline, "prosody": prosody})
    right = _picked(users, {"fused": FUSED, "baseline": baseline})
    return Findings(
        "Short-term prosody (Luengo et al.)",
        _facts(protocol, users),
        tables,
        [
            DetPlot("figure-1-left", f"Figure 1, left: before fusion, {handsets}", left),
            DetPlot("figure-1-right", f"Figure 1, right: after fusion, {handsets}", right),
        ],
        _warnings(protocol, silent),
        {"validation-scores": _scores_only(validation), "user-scores": _scores_only(users)},
    )


def _eer(table: ScoreTable, name: str, *, published: float = math.nan) -> Estimate:
    return Estimate.of(eer_draws(table, table.columns[name]), published=published)


def _gain(table: ScoreTable, name: str, *, over: str, published: float = math.nan) -> Estimate:
    before, after = (eer_draws(table, table.columns[system]) for system in (over, name))
    return Estimate.of(before - after, published=published)


def _picked(table: ScoreTable, names: dict[str, str]) -> ScoreTable:
    return table.with_columns({new: table.columns[old] for new, old in names.items()})


def _scores_only(table: ScoreTable) -> ScoreTable:
    return _picked(table, {n: n for n in table.columns if not n.startswith(sweep.RIGHT_HANDSET)})


def _table_1(users: ScoreTable, sizes: Sequence[int], handsets: str) -> Table:
    rows: list[list[Cell]] = []
    for size in sizes:
        names = [column(system, size) for system in _TITLES]
        rows.append([size, *(_eer(users, n, published=EER[n]) for n in names)])
    title = f"Table 1: EER of the users, with {handsets}"
    return Table("table-1", title, ["Gaussians", *_TITLES.values()], rows)


def _systems(users: ScoreTable, spectral: int, prosodic: int) -> Table:
    rows: list[list[Cell]] = [
        [title, size, _eer(users, column(name, size), published=EER[column(name, theirs)])]
        for title, name, size, theirs in (
            ("Baseline", BASELINE, spectral, BASELINE_SIZE),
            ("Prosody", STREAMS, prosodic, PROSODY_SIZE),
        )
    ]
    rows.append(["Fused by LDA", "", _eer(users, FUSED, published=FUSED_EER)])
    note = f"The paper chose {BASELINE_SIZE} and {PROSODY_SIZE} Gaussians."
    title = "EER of the users at the chosen sizes"
    return Table("fusion", title, ["System", "Gaussians", "EER"], rows, [note])


def _claims(users: ScoreTable, sizes: Sequence[int], spectral: int, prosodic: int) -> Table:
    def comparisons(first: int, second: int) -> dict[str, tuple[str, str]]:
        baseline, prosody = column(BASELINE, first), column(STREAMS, second)
        found = {
            "Fused over baseline": (FUSED, baseline),
            "Baseline over prosody": (baseline, prosody),
            "Voiced over unvoiced": (column(VOICED, second), column(UNVOICED, second)),
            "V+UV over voiced": (prosody, column(VOICED, second)),
        }
        middle, largest = PROSODY_SIZE, sizes[-1]
        steps = [(2, middle), (middle, largest)] if largest > middle else [(2, largest)]
        return found | {
            f"{_TITLES[name]}: {more} over {fewer}": (column(name, more), column(name, fewer))
            for name in (BASELINE, STREAMS)
            for fewer, more in steps
            if more > fewer
        }

    rates = EER | {FUSED: FUSED_EER}
    theirs = comparisons(BASELINE_SIZE, PROSODY_SIZE)
    gains = {title: round(rates[old] - rates[new], 4) for title, (new, old) in theirs.items()}
    rows: list[list[Cell]] = [
        [title, _gain(users, new, over=old, published=gains[title])]
        for title, (new, old) in comparisons(spectral, prosodic).items()
    ]
    return Table("gains", "The paper's comparisons", ["Comparison", "Gain"], rows, [_GAIN])


def _normalisations(users: ScoreTable, size: int, handsets: str) -> Table:
    rows: list[list[Cell]] = []
    for system, title in _NORMALISATIONS.items():
        name, raw = column(system, size), column(sweep.RAW, size)
        gain = "" if name == raw else _gain(users, name, over=raw)
        rows.append([title, _eer(users, name), gain])
    tests = users.take(users.is_target)
    right = tests.columns[column(sweep.RIGHT_HANDSET, size)]
    known = ~np.isnan(right)
    agreement = rate_estimate(right[known], np.array(tests.probe_speakers, str)[known])
    detector = f"The detector agrees with the label on {agreement} of the labelled tests."
    if math.isnan(agreement.value):
        detector = "No user's test has a label of a known class, so every class is detected."
    title = f"Score normalisation of the baseline with {size} Gaussians and {handsets}"
    header = ["Normalisation", "EER", "Gain over UBM only"]
    return Table("normalisation", title, header, rows, [detector])


def _facts(protocol: CallProtocol, users: ScoreTable) -> dict[str, str]:
    groups = (f"{protocol.speakers(group)} {group}" for group in (BACKGROUND, VALIDATION, USERS))
    classes = ", ".join(sorted({call.handset for call in protocol.calls} - {""}))
    targets = int(users.is_target.sum())
    return {
        "Corpus": f"{protocol.corpus} (the paper: AHUMADA, Spanish men reading over the telephone)",
        "Speakers": f"{', '.join(groups)} (the paper: 51, 26, 26)",
        "Enrolment": f"one session, a median of {median(protocol.seconds('enrolment')):.0f} s "
        "(the paper: about 130 s)",
        "Users' trials": f"{targets:,} target and {len(users) - targets:,} impostor trials on 10 s "
        "segments that overlap by half (the paper: 234 and 5,850)",
        "Handsets": f"simulated: a flat line for enrolment; {classes} for tests"
        if protocol.simulated
        else f"the corpus's conditions: {classes}",
        "Sizes": "chosen on the validation speakers",
    }


def _warnings(protocol: CallProtocol, silent: int) -> list[str]:
    causes = {
        "the corpus labels no handset classes, so the handsets are simulated": protocol.simulated,
        "the corpus has no session labels, so each file counts as a session; if files share one, "
        "the error rates are too low": not protocol.has_sessions,
        "the corpus does not give every speaker's sex, so impostors are of any sex, which flatters "
        "pitch": not protocol.calls[0].sex,
        f"test segments left out for too little speech: {silent:,}": silent > 0,
    }
    return [text for text, applies in causes.items() if applies]

"""Tables 4.2 to 4.16, DET plots of their main systems, and a test of each claim."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from statistics import fmean

import numpy as np

from voxfuse.fusion.node import Node
from voxfuse.studies.findings import Cell, DetPlot, Estimate, Table
from voxfuse.studies.multimodal import systems as trees
from voxfuse.studies.multimodal.systems import (
    EIGHT,
    EQUALISED,
    FACE,
    HE_SVM,
    METHODS,
    MIXES,
    MW,
    NINE,
    PUBLISHED,
    STEPS,
    SVM,
    System,
    Tree,
)
from voxfuse.studies.multimodal.trials import Results
from voxfuse.studies.prosody.scores import SPECTRUM

Row = Sequence[str | int | System]
Layout = tuple[str, Sequence[str], Iterable[Row]]
"""A title, a header and rows."""

_SAME_TEST = "Both development sets share one test set, so only fused systems differ between them."


def tables(results: Results) -> list[Table]:
    def filled(cell: str | int | System) -> Cell:
        if not isinstance(cell, System):
            return cell
        rates = results.rates(cell)
        return Estimate.of(rates[0], rates[1:], published=PUBLISHED[cell])

    return [
        Table(
            f"table-4.{number}",
            f"Table 4.{number}: {title}",
            header,
            [list(map(filled, row)) for row in rows],
            [_SAME_TEST] if number in (13, 14) else [],
        )
        for number, (title, header, rows) in enumerate([*_plain(), *_equalised(), *_reduced()], 2)
    ]


def _features(names: Sequence[str], *, reduced: bool) -> list[Row]:
    return [[name.removeprefix("prosody."), System(name, reduced)] for name in names]


def _unfused(*, reduced: bool) -> list[Row]:
    return [["spectrum", "", System(SPECTRUM, reduced)], ["face", "", System(FACE, reduced)]]


def _bimodal(methods: Sequence[str]) -> list[Row]:
    return [
        [name, steps, *(System(tree(method)) for method in methods)]
        for name, steps, tree in (
            ("prosody + spectrum", 1, trees.speech_in_one),
            ("prosody + spectrum", 2, trees.speech_in_two),
            ("spectrum + face", 1, trees.spectrum_and_face),
        )
    ]


def _in_steps(steps: int, methods: Sequence[str]) -> list[Row]:
    return [[method, System(trees.trimodal(steps, method))] for method in methods]


def _plain() -> Iterator[Layout]:
    yield "each prosodic feature", ["feature", "EER"], _features(NINE, reduced=False)
    fused: list[Row] = [["prosody", one, System(trees.prosody(one))] for one in (MW, SVM)]
    yield "unimodal systems", ["source", "fusion", "EER"], fused + _unfused(reduced=False)
    yield "bimodal systems", ["source", "steps", MW, SVM], _bimodal((MW, SVM))
    yield "trimodal, one step", ["fusion", "EER"], _in_steps(1, (MW, SVM))
    yield (
        "trimodal, two steps",
        ["F1", "F2", "configuration A", "configuration B"],
        [[*mix, System(trees.two_step_a(*mix)), System(trees.two_step_b(*mix))] for mix in MIXES],
    )
    yield "trimodal, three steps", ["F1, F2, F3", "EER"], _in_steps(3, (MW, SVM))


def _equalised() -> Iterator[Layout]:
    both = (SVM, HE_SVM)
    yield (
        "prosody and bimodal systems, equalised",
        ["source", "steps", *both],
        [["prosody", 1, *(System(trees.prosody(one)) for one in both)], *_bimodal(both)],
    )
    yield "trimodal, one step, equalised", ["fusion", "EER"], _in_steps(1, both)
    yield (
        "configuration B, equalised before F1",
        ["F1", "F2", "no HE", "HE"],
        [
            [f1, f2, *(System(trees.two_step_b(first, f2)) for first in (f1, EQUALISED[f1]))]
            for f2, f1 in MIXES
        ],
    )
    yield (
        "configuration B with SVMs, equalised before either step",
        ["F1", "F2", "EER"],
        [[f1, f2, System(trees.two_step_b(f1, f2))] for f2, f1 in product(both, both)],
    )
    places = [(SVM, SVM, SVM), (HE_SVM, SVM, SVM), (SVM, SVM, HE_SVM), (HE_SVM, HE_SVM, HE_SVM)]
    yield (
        "three steps with SVMs, equalised",
        ["F1", "F2", "F3", "EER"],
        [[*methods, System(trees.three_step(*methods))] for methods in places],
    )


def _reduced() -> Iterator[Layout]:
    def by_method(steps: int, features: tuple[str, ...], reduced: bool) -> list[System]:
        return [System(trees.trimodal(steps, method, features), reduced) for method in METHODS]

    yield "each prosodic feature, reduced", ["feature", "EER"], _features(EIGHT, reduced=True)
    fused: list[Row] = [
        [f"prosody {len(features)}", method, System(trees.prosody(method, features), reduced=True)]
        for features, method in product((NINE, EIGHT), METHODS)
    ]
    yield "unimodal systems, reduced", ["source", "fusion", "EER"], fused + _unfused(reduced=True)
    yield (
        "trimodal systems, reduced",
        ["steps", "prosodic features", *METHODS],
        [
            [steps, len(features), *by_method(steps, features, True)]
            for steps, features in product(STEPS, (NINE, EIGHT))
        ],
    )
    sets = [("extensive", NINE, False), ("9-reduced", NINE, True), ("8-reduced", EIGHT, True)]
    yield (
        "summary",
        ["development set", "steps", *METHODS],
        [
            [name, steps, *by_method(steps, features, reduced)]
            for (name, features, reduced), steps in product(sets, STEPS)
        ],
    )


def plots(results: Results) -> list[DetPlot]:
    def plot(name: str, title: str, curves: dict[str, str | Node]) -> DetPlot:
        return DetPlot(name, title, results.curves({k: System(v) for k, v in curves.items()}))

    modalities: dict[str, str | Node] = {
        "all three": trees.two_step_b(SVM, SVM),
        "spectrum + face": trees.spectrum_and_face(SVM),
        "prosody + spectrum": trees.speech_in_two(SVM),
        "face": FACE,
        "spectrum": SPECTRUM,
        "prosody": trees.prosody(SVM),
    }
    return [
        plot("det-modalities", "One, two and three modalities, fused by SVM", modalities),
        plot(
            "det-methods",
            "Trimodal, in two steps (configuration B)",
            {method: trees.trimodal(2, method) for method in reversed(METHODS)},
        ),
        plot(
            "det-steps",
            "Trimodal, fused by HE-SVM",
            {
                name: trees.trimodal(steps, HE_SVM)
                for name, steps in {"two steps": 2, "one step": 1, "three steps": 3}.items()
            },
        ),
    ]


_ALIKE = 0.005


def _each(found: Iterable[Tree]) -> list[System]:
    return list(map(System, found))


def _trimodal(
    steps: Sequence[int] = STEPS,
    methods: Sequence[str] = METHODS,
    features: tuple[str, ...] = NINE,
    *,
    reduced: bool = False,
) -> list[System]:
    return [System(trees.trimodal(*one, features), reduced) for one in product(steps, methods)]


def _speech(method: str) -> list[System]:
    return _each([trees.speech_in_one(method), trees.speech_in_two(method)])


_SVMS = (SVM, HE_SVM)
_SPECTRUM, _FACE = _each([SPECTRUM]), _each([FACE])
_SPEECH = [system for method in METHODS for system in _speech(method)]
_BIMODAL = _each(map(trees.spectrum_and_face, METHODS))
_B = _each(trees.two_step_b(*mix) for mix in MIXES)

BETTER = {
    "The face beats the spectrum": (_FACE, _SPECTRUM),
    "The spectrum beats prosody": (_SPECTRUM, _each(map(trees.prosody, METHODS))),
    "Prosody improves the spectrum": (_SPEECH, _SPECTRUM),
    "Spectrum + face beats the face": (_BIMODAL, _FACE),
    "Spectrum + face beats the spectrum": (_BIMODAL, _SPECTRUM),
    "All three beat prosody + spectrum": (_trimodal(), _SPEECH),
    "Prosody improves spectrum + face": (_trimodal(), _BIMODAL),
    "Prosody: SVM beats ZS-MW": (_each([trees.prosody(SVM)]), _each([trees.prosody(MW)])),
    "Bimodal: SVM beats ZS-MW": (_speech(SVM) + _BIMODAL[1:2], _speech(MW) + _BIMODAL[:1]),
    "Trimodal: SVM beats ZS-MW": (_trimodal(methods=[SVM]), _trimodal(methods=[MW])),
    "Prosody + spectrum: two steps beat one": (_SPEECH[1::2], _SPEECH[::2]),
    "Configuration B beats A": (_B, _each(trees.two_step_a(*mix) for mix in MIXES)),
    "With ZS-MW, one step is best": (_trimodal([1], [MW]), _trimodal([2, 3], [MW])),
    "With SVM, configuration B is best": (_trimodal([2], [SVM]), _trimodal([1, 3], [SVM])),
    "Prosody: HE improves SVM": (_each([trees.prosody(HE_SVM)]), _each([trees.prosody(SVM)])),
    "Prosody + spectrum: HE improves SVM": (_speech(HE_SVM), _speech(SVM)),
    "Trimodal: HE improves SVM": (_trimodal(methods=[HE_SVM]), _trimodal(methods=[SVM])),
    "Configuration B: HE before F1 helps": (
        _each(trees.two_step_b(EQUALISED[first], second) for first, second in MIXES),
        _B,
    ),
    "HE helps more before the first step than before the last": (
        _each([trees.two_step_b(HE_SVM, SVM), trees.three_step(HE_SVM, SVM, SVM)]),
        _each([trees.two_step_b(SVM, HE_SVM), trees.three_step(SVM, SVM, HE_SVM)]),
    ),
    "The extensive development set beats the reduced": (_trimodal(), _trimodal(reduced=True)),
    "Reduced: HE-SVM beats ZS-MW": (
        _trimodal(methods=[HE_SVM], reduced=True),
        _trimodal(methods=[MW], reduced=True),
    ),
    "Reduced: SVMs do better in several steps than in one": (
        _trimodal([2, 3], _SVMS, reduced=True),
        _trimodal([1], _SVMS, reduced=True),
    ),
}
"""The systems that are said to be better, and those said to be worse."""

ALIKE = {
    "Spectrum + face: HE-SVM and SVM are alike": (_BIMODAL[2:], _BIMODAL[1:2]),
    "Reduced: 8 and 9 prosodic features are alike": (
        _trimodal(features=EIGHT, reduced=True),
        _trimodal(reduced=True),
    ),
}


def claims_table(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for text, groups in (BETTER | ALIKE).items():
        better, worse = (np.mean(list(map(results.rates, group)), axis=0) for group in groups)
        printed = [fmean(PUBLISHED[system] for system in group) for group in groups]
        gains = worse - better
        gain = Estimate.of(gains[0], gains[1:], published=round(printed[1] - printed[0], 5))
        least, most = (-_ALIKE, _ALIKE) if text in ALIKE else (0.0, 1.0)
        inside, outside = least < gain.low <= gain.high < most, gain.high < least or gain.low > most
        rows.append(
            [text, gain, "holds" if inside else "does not hold" if outside else "cannot be told"]
        )
    return Table(
        "findings",
        "The chapter's findings, as gains in EER",
        ["finding", "gain", "verdict"],
        rows,
        [
            "A gain is a paired difference in points, averaged over the methods and strategies "
            "that are not named. A finding holds if its interval is above 0, and 'alike' if it is "
            f"within {100 * _ALIKE:g} points of 0. Intervals are not widened for the number of "
            "findings, nor for the chance in what the trees were fitted on."
        ],
    )

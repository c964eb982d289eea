"""Tables 4.2 to 4.16, and DET plots of their main systems."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from voxfuse.fusion.node import Node
from voxfuse.studies.findings import Cell, DetPlot, Estimate, Table
from voxfuse.studies.multimodal import systems as trees
from voxfuse.studies.multimodal.published import EQUALISED, MIXES, PUBLISHED, STEPS
from voxfuse.studies.multimodal.results import Results
from voxfuse.studies.multimodal.systems import EIGHT, FACE, HE_SVM, METHODS, MW, NINE, SVM, System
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

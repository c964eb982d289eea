"""Tables 4.2 to 4.16, DET plots of their main systems, and a test of each claim."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from voxfuse.studies.findings import Cell, DetPlot, Estimate, Table, paired_gain, verdict
from voxfuse.studies.multimodal import systems as trees
from voxfuse.studies.multimodal.systems import EIGHT, FACE, HE_SVM, METHODS, MW, NINE, SVM, Scheme
from voxfuse.studies.multimodal.trials import SchemeResults
from voxfuse.studies.prosody.scores import SPECTRUM

Row = Sequence[str | int | Scheme]
Layout = tuple[str, Sequence[str], Iterable[Row]]
"""A title, a header and rows."""

_SAME_TEST = "Both development sets share one test set, so only fused systems differ between them."


def tables(results: SchemeResults) -> Iterator[Table]:
    def filled(cell: str | int | Scheme) -> Cell:
        if isinstance(cell, Scheme):
            return Estimate.of(results.rates(cell), published=trees.PUBLISHED[cell])
        return cell

    for number, (title, header, layout) in enumerate([*_plain(), *_equalised(), *_reduced()], 2):
        rows = [list(map(filled, row)) for row in layout]
        notes = [_SAME_TEST] if number in (13, 14) else []
        yield Table(f"table-4.{number}", f"Table 4.{number}: {title}", header, rows, notes)


def _features(names: Sequence[str], *, reduced: bool) -> list[Row]:
    return [[name.removeprefix("prosody."), Scheme(name, reduced)] for name in names]


def _unfused(*, reduced: bool) -> list[Row]:
    return [["spectrum", "", Scheme(SPECTRUM, reduced)], ["face", "", Scheme(FACE, reduced)]]


def _bimodal(methods: Sequence[str]) -> list[Row]:
    return [
        [name, steps, *(Scheme(tree(method)) for method in methods)]
        for name, steps, tree in (
            ("prosody + spectrum", 1, trees.speech_in_one),
            ("prosody + spectrum", 2, trees.speech_in_two),
            ("spectrum + face", 1, trees.spectrum_and_face),
        )
    ]


def _in_steps(steps: int, methods: Sequence[str]) -> list[Row]:
    return [[method, Scheme(trees.trimodal(steps, method))] for method in methods]


def _plain() -> Iterator[Layout]:
    yield "each prosodic feature", ["feature", "EER"], _features(NINE, reduced=False)
    fused: list[Row] = [["prosody", method, Scheme(trees.prosody(method))] for method in (MW, SVM)]
    yield "unimodal systems", ["source", "fusion", "EER"], fused + _unfused(reduced=False)
    yield "bimodal systems", ["source", "steps", MW, SVM], _bimodal((MW, SVM))
    yield "trimodal, one step", ["fusion", "EER"], _in_steps(1, (MW, SVM))
    both = (trees.two_step_a, trees.two_step_b)
    rows: list[Row] = [[*mix, *(Scheme(tree(*mix)) for tree in both)] for mix in trees.MIXES]
    yield "trimodal, two steps", ["F1", "F2", "configuration A", "configuration B"], rows
    yield "trimodal, three steps", ["F1, F2, F3", "EER"], _in_steps(3, (MW, SVM))


def _equalised() -> Iterator[Layout]:
    both = (SVM, HE_SVM)
    rows: list[Row] = [["prosody", 1, *(Scheme(trees.prosody(method)) for method in both)]]
    rows += _bimodal(both)
    yield "prosody and bimodal systems, equalised", ["source", "steps", *both], rows
    yield "trimodal, one step, equalised", ["fusion", "EER"], _in_steps(1, both)
    rows = [
        [f1, f2, *(Scheme(trees.two_step_b(first, f2)) for first in (f1, trees.EQUALISED[f1]))]
        for f2, f1 in trees.MIXES
    ]
    yield "configuration B, equalised before F1", ["F1", "F2", "no HE", "HE"], rows
    rows = [[f1, f2, Scheme(trees.two_step_b(f1, f2))] for f2, f1 in product(both, both)]
    yield "configuration B with SVMs, equalised before either step", ["F1", "F2", "EER"], rows
    places = [(SVM, SVM, SVM), (HE_SVM, SVM, SVM), (SVM, SVM, HE_SVM), (HE_SVM, HE_SVM, HE_SVM)]
    rows = [[*methods, Scheme(trees.three_step(*methods))] for methods in places]
    yield "three steps with SVMs, equalised", ["F1", "F2", "F3", "EER"], rows


def _reduced() -> Iterator[Layout]:
    yield "each prosodic feature, reduced", ["feature", "EER"], _features(EIGHT, reduced=True)
    fused: list[Row] = [
        [f"prosody {len(features)}", method, Scheme(trees.prosody(method, features), reduced=True)]
        for features, method in product((NINE, EIGHT), METHODS)
    ]
    yield "unimodal systems, reduced", ["source", "fusion", "EER"], fused + _unfused(reduced=True)
    rows: list[Row] = [
        [steps, len(features), *_trimodal([steps], features=features, reduced=True)]
        for steps, features in product(trees.STEPS, (NINE, EIGHT))
    ]
    yield "trimodal systems, reduced", ["steps", "prosodic features", *METHODS], rows
    sets = [("extensive", NINE, False), ("9-reduced", NINE, True), ("8-reduced", EIGHT, True)]
    rows = [
        [name, steps, *_trimodal([steps], features=features, reduced=reduced)]
        for (name, features, reduced), steps in product(sets, trees.STEPS)
    ]
    yield "summary", ["development set", "steps", *METHODS], rows


def plots(results: SchemeResults) -> list[DetPlot]:
    def plot(name: str, title: str, curves: Mapping[str, trees.Tree]) -> DetPlot:
        return DetPlot(name, title, results.curves({k: Scheme(v) for k, v in curves.items()}))

    modalities: dict[str, trees.Tree] = {
        "all three": trees.two_step_b(SVM, SVM),
        "spectrum + face": trees.spectrum_and_face(SVM),
        "prosody + spectrum": trees.speech_in_two(SVM),
        "face": FACE,
        "spectrum": SPECTRUM,
        "prosody": trees.prosody(SVM),
    }
    methods = {method: trees.trimodal(2, method) for method in reversed(METHODS)}
    counts = {"two steps": 2, "one step": 1, "three steps": 3}
    steps = {name: trees.trimodal(count, HE_SVM) for name, count in counts.items()}
    return [
        plot("det-modalities", "One, two and three modalities, fused by SVM", modalities),
        plot("det-methods", "Trimodal, in two steps (configuration B)", methods),
        plot("det-steps", "Trimodal, fused by HE-SVM", steps),
    ]


_ALIKE = 0.005


def _each(found: Iterable[trees.Tree]) -> list[Scheme]:
    return list(map(Scheme, found))


def _trimodal(
    steps: Sequence[int] = trees.STEPS,
    methods: Sequence[str] = METHODS,
    features: tuple[str, ...] = NINE,
    *,
    reduced: bool = False,
) -> list[Scheme]:
    return [Scheme(trees.trimodal(*case, features), reduced) for case in product(steps, methods)]


def _speech(method: str) -> list[Scheme]:
    return _each([trees.speech_in_one(method), trees.speech_in_two(method)])


_SVMS = (SVM, HE_SVM)
_SPECTRUM = _each([SPECTRUM])
_FACE = _each([FACE])
_SPEECH = [system for method in METHODS for system in _speech(method)]
_BIMODAL = _each(map(trees.spectrum_and_face, METHODS))
_B = _each(trees.two_step_b(*mix) for mix in trees.MIXES)

CLAIMS = {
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
    "Configuration B beats A": (_B, _each(trees.two_step_a(*mix) for mix in trees.MIXES)),
    "With ZS-MW, one step is best": (_trimodal([1], [MW]), _trimodal([2, 3], [MW])),
    "With SVM, configuration B is best": (_trimodal([2], [SVM]), _trimodal([1, 3], [SVM])),
    "Prosody: HE improves SVM": (_each([trees.prosody(HE_SVM)]), _each([trees.prosody(SVM)])),
    "Prosody + spectrum: HE improves SVM": (_speech(HE_SVM), _speech(SVM)),
    "Trimodal: HE improves SVM": (_trimodal(methods=[HE_SVM]), _trimodal(methods=[SVM])),
    "Configuration B: HE before F1 helps": (
        _each(trees.two_step_b(trees.EQUALISED[first], second) for first, second in trees.MIXES),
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
    "Spectrum + face: HE-SVM and SVM are alike": (_BIMODAL[2:], _BIMODAL[1:2]),
    "Reduced: 8 and 9 prosodic features are alike": (
        _trimodal(features=EIGHT, reduced=True),
        _trimodal(reduced=True),
    ),
}
"""For each claim, the systems that are said to be better, and those said to be worse."""


def claims_table(results: SchemeResults) -> Table:
    rows: list[list[Cell]] = []
    for claim, groups in CLAIMS.items():
        gain = paired_gain(groups, results.rates, trees.PUBLISHED.__getitem__, decimals=5)
        rows.append([claim, gain, verdict(claim, gain, margin=_ALIKE)])
    note = (
        "A gain is a paired difference in points, averaged over the methods and strategies "
        "that are not named. A finding holds if its interval is above 0, and 'alike' if it is "
        f"within {100 * _ALIKE:g} points of 0. Intervals are not widened for the number of "
        "findings, nor for the chance in what the trees were fitted on."
    )
    header = ["finding", "gain", "verdict"]
    return Table("findings", "The chapter's findings, as gains in EER", header, rows, [note])

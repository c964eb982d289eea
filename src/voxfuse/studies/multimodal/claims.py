"""The chapter's findings, each as a paired difference in EER between two groups of systems."""

from collections.abc import Iterable, Sequence
from itertools import product
from statistics import fmean

import numpy as np

from voxfuse.studies.findings import Cell, Estimate, Table
from voxfuse.studies.multimodal import systems as trees
from voxfuse.studies.multimodal.published import EQUALISED, MIXES, PUBLISHED, STEPS
from voxfuse.studies.multimodal.results import Results
from voxfuse.studies.multimodal.systems import (
    EIGHT,
    FACE,
    HE_SVM,
    METHODS,
    MW,
    NINE,
    SVM,
    System,
    Tree,
)
from voxfuse.studies.prosody.scores import SPECTRUM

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

"""Every system that the chapter measures, with the EER that it prints."""

from collections.abc import Iterable, Sequence

from voxfuse.studies.multimodal.systems import (
    EIGHT,
    FACE,
    HE_MW,
    HE_SVM,
    METHODS,
    MW,
    NINE,
    SVM,
    System,
    Tree,
    prosody,
    spectrum_and_face,
    speech_in_one,
    speech_in_two,
    three_step,
    trimodal,
    two_step_a,
    two_step_b,
)
from voxfuse.studies.prosody.scores import SPECTRUM

STEPS = (1, 2, 3)
MIXES = tuple((first, second) for first in (MW, SVM) for second in (MW, SVM))
"""The methods of the first and the second step."""
EQUALISED = {MW: HE_MW, SVM: HE_SVM}


def _printed(
    trees: Iterable[Tree], percents: Sequence[float], *, reduced: bool = False
) -> dict[System, float]:
    pairs = zip(trees, percents, strict=True)
    return {System(tree, reduced): round(percent / 100, 5) for tree, percent in pairs}


def _strategies(features: tuple[str, ...]) -> list[Tree]:
    return [trimodal(steps, method, features) for steps in STEPS for method in METHODS]


PUBLISHED = {
    **_printed(NINE, (31.0, 30.8, 30.8, 21.1, 21.2, 22.4, 25.9, 39.0, 31.5)),
    **_printed((SPECTRUM, FACE), (11.01, 2.08)),
    **_printed(map(prosody, METHODS), (15.66, 14.65, 13.39)),
    **_printed(map(speech_in_one, METHODS), (7.44, 6.84, 6.25)),
    **_printed(map(speech_in_two, METHODS), (7.14, 6.65, 5.55)),
    **_printed(map(spectrum_and_face, METHODS), (1.83, 0.99, 1.02)),
    **_printed(_strategies(NINE), (1.320, 0.840, 0.680, 1.493, 0.647, 0.613, 1.648, 0.868, 0.624)),
    **_printed((two_step_a(*mix) for mix in MIXES), (2.054, 1.880, 1.583, 0.987)),
    **_printed((two_step_b(*mix) for mix in MIXES), (1.493, 0.785, 1.303, 0.647)),
    **_printed((two_step_b(EQUALISED[f1], f2) for f1, f2 in MIXES), (0.987, 0.774, 0.886, 0.630)),
    **_printed([two_step_b(SVM, HE_SVM)], [0.649]),
    **_printed([three_step(HE_SVM, SVM, SVM), three_step(SVM, SVM, HE_SVM)], (0.643, 0.649)),
    **_printed(EIGHT, (32.1, 29.8, 19.0, 20.9, 22.2, 27.8, 38.0, 28.6), reduced=True),
    **_printed((SPECTRUM, FACE), (9.52, 2.50), reduced=True),
    **_printed(map(prosody, METHODS), (15.66, 14.88, 13.69), reduced=True),
    **_printed((prosody(one, EIGHT) for one in METHODS), (14.88, 14.88, 14.29), reduced=True),
    **_printed(
        _strategies(NINE),
        (1.417, 1.232, 0.989, 1.673, 1.071, 0.660, 1.994, 1.185, 0.738),
        reduced=True,
    ),
    **_printed(
        _strategies(EIGHT),
        (1.428, 1.267, 0.893, 1.690, 1.226, 0.717, 2.006, 0.991, 0.673),
        reduced=True,
    ),
}

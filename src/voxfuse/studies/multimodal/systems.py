"""The chapter's systems, as fusion trees, with the EER that it prints for each."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from voxfuse.fusion.node import Node
from voxfuse.studies.prosody.scores import SPECTRUM

Tree: TypeAlias = str | Node

FACE = "face.score"
VOICED = "prosody.voiced_fraction"
UNVOICED = "prosody.unvoiced_fraction"
NINE = (
    *("prosody.log_duration", VOICED, UNVOICED),
    *("prosody.log_mean_f0", "prosody.log_max_f0", "prosody.log_min_f0", "prosody.log_f0_range"),
    *("prosody.f0_slope", "prosody.stylised_f0_slope"),
)
EIGHT = tuple(name for name in NINE if name != UNVOICED)

MW = "ZS-MW"
SVM = "SVM"
HE_SVM = "HE-SVM"
HE_MW = "HE-ZS-MW"
METHODS = (MW, SVM, HE_SVM)
_SVM = {"kind": "svm", "c": 100, "centres": 128}
_PARTS = {
    MW: ("z-score", "matcher-weighting"),
    SVM: ("none", _SVM),
    HE_SVM: ("histogram", _SVM),
    # Equalised inputs share a mean and a variance, so a z-score would change no ranking.
    HE_MW: ("histogram", "matcher-weighting"),
}


@dataclass(frozen=True)
class Scheme:
    tree: Tree
    reduced: bool = False
    """Whether it is fitted on the reduced development set."""


def title(tree: Tree) -> str:
    return tree if isinstance(tree, str) else tree.title


def fuse(method: str, *inputs: Tree) -> Node:
    normaliser, fuser = _PARTS[method]
    name = f"{method}({', '.join(map(title, inputs))})"
    values = {"name": name, "inputs": inputs, "normaliser": normaliser, "fuser": fuser}
    return Node.checked(values | {"orient": False}, source=name)


def prosody(method: str, features: tuple[str, ...] = NINE) -> Node:
    return fuse(method, *features)


def speech_in_one(method: str) -> Node:
    """Figure 4.3a."""
    return fuse(method, *NINE, SPECTRUM)


def speech_in_two(method: str) -> Node:
    """Figure 4.3b."""
    return fuse(method, prosody(method), SPECTRUM)


def spectrum_and_face(method: str) -> Node:
    """Figure 4.3c."""
    return fuse(method, SPECTRUM, FACE)


def two_step_a(first: str, second: str) -> Node:
    """Figure 4.5, configuration A."""
    return fuse(second, speech_in_one(first), FACE)


def two_step_b(first: str, second: str, features: tuple[str, ...] = NINE) -> Node:
    """Figure 4.5, configuration B."""
    return fuse(second, prosody(first, features), SPECTRUM, FACE)


def three_step(first: str, second: str, third: str, features: tuple[str, ...] = NINE) -> Node:
    """Figure 4.6."""
    return fuse(third, fuse(second, prosody(first, features), SPECTRUM), FACE)


def trimodal(steps: int, method: str, features: tuple[str, ...] = NINE) -> Node:
    """Use one method in every step: Figure 4.4 for one step, and configuration B for two."""
    if steps == 1:
        return fuse(method, *features, SPECTRUM, FACE)
    if steps == 2:
        return two_step_b(method, method, features)
    return three_step(method, method, method, features)


STEPS = (1, 2, 3)
MIXES = tuple((first, second) for first in (MW, SVM) for second in (MW, SVM))
"""The methods of the first and the second step."""
EQUALISED = {MW: HE_MW, SVM: HE_SVM}


def _printed(trees: Iterable[Tree], *percents: float, reduced: bool = False) -> dict[Scheme, float]:
    pairs = zip(trees, percents, strict=True)
    return {Scheme(tree, reduced): round(percent / 100, 5) for tree, percent in pairs}


_reduced = partial(_printed, reduced=True)
_ALL_NINE, _ALL_EIGHT = (
    [trimodal(steps, method, features) for steps in STEPS for method in METHODS]
    for features in (NINE, EIGHT)
)
PUBLISHED = {
    **_printed(NINE, 31.0, 30.8, 30.8, 21.1, 21.2, 22.4, 25.9, 39.0, 31.5),
    **_printed((SPECTRUM, FACE), 11.01, 2.08),
    **_printed(map(prosody, METHODS), 15.66, 14.65, 13.39),
    **_printed(map(speech_in_one, METHODS), 7.44, 6.84, 6.25),
    **_printed(map(speech_in_two, METHODS), 7.14, 6.65, 5.55),
    **_printed(map(spectrum_and_face, METHODS), 1.83, 0.99, 1.02),
    **_printed(_ALL_NINE, 1.320, 0.840, 0.680, 1.493, 0.647, 0.613, 1.648, 0.868, 0.624),
    **_printed((two_step_a(*mix) for mix in MIXES), 2.054, 1.880, 1.583, 0.987),
    **_printed((two_step_b(*mix) for mix in MIXES), 1.493, 0.785, 1.303, 0.647),
    **_printed((two_step_b(EQUALISED[f1], f2) for f1, f2 in MIXES), 0.987, 0.774, 0.886, 0.630),
    **_printed([two_step_b(SVM, HE_SVM)], 0.649),
    **_printed([three_step(HE_SVM, SVM, SVM), three_step(SVM, SVM, HE_SVM)], 0.643, 0.649),
    **_reduced(EIGHT, 32.1, 29.8, 19.0, 20.9, 22.2, 27.8, 38.0, 28.6),
    **_reduced((SPECTRUM, FACE), 9.52, 2.50),
    **_reduced(map(prosody, METHODS), 15.66, 14.88, 13.69),
    **_reduced((prosody(method, EIGHT) for method in METHODS), 14.88, 14.88, 14.29),
    **_reduced(_ALL_NINE, 1.417, 1.232, 0.989, 1.673, 1.071, 0.660, 1.994, 1.185, 0.738),
    **_reduced(_ALL_EIGHT, 1.428, 1.267, 0.893, 1.690, 1.226, 0.717, 2.006, 0.991, 0.673),
}

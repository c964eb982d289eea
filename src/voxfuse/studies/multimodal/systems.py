"""The chapter's step strategies, as fusion trees over the columns of a chimerical table."""

from dataclasses import dataclass
from typing import TypeAlias

from voxfuse.fusion.node import Node
from voxfuse.studies.prosody.scores import SPECTRUM

Tree: TypeAlias = str | Node

FACE = "face.score"
VOICED, UNVOICED = "prosody.voiced_fraction", "prosody.unvoiced_fraction"
NINE = (
    *("prosody.log_duration", VOICED, UNVOICED),
    *("prosody.log_mean_f0", "prosody.log_max_f0", "prosody.log_min_f0", "prosody.log_f0_range"),
    *("prosody.f0_slope", "prosody.stylised_f0_slope"),
)
EIGHT = tuple(name for name in NINE if name != UNVOICED)

MW, SVM, HE_SVM, HE_MW = "ZS-MW", "SVM", "HE-SVM", "HE-ZS-MW"
METHODS = (MW, SVM, HE_SVM)
_SVM = {"kind": "svm", "c": 100, "centres": 128}
_PARTS = {
    MW: ("z-score", "matcher-weighting"),
    SVM: ("none", _SVM),
    HE_SVM: ("histogram", _SVM),
    # Equalised inputs share a mean and a deviation, so a z-score would change no ranking.
    HE_MW: ("histogram", "matcher-weighting"),
}


@dataclass(frozen=True)
class System:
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


def one_step(method: str, features: tuple[str, ...] = NINE) -> Node:
    """Figure 4.4."""
    return fuse(method, *features, SPECTRUM, FACE)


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
    """One method in every step, with configuration B for two."""
    if steps == 1:
        return one_step(method, features)
    if steps == 2:
        return two_step_b(method, method, features)
    return three_step(method, method, method, features)

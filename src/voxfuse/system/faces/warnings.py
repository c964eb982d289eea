"""What a reader should know about the photos of a comparison."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import TypeAlias

import numpy as np

from voxfuse.matchers.base import Pairs
from voxfuse.matchers.face import outlier_scores
from voxfuse.system.faces.cue import FaceCue
from voxfuse.system.voiceprint import Voiceprint

Named: TypeAlias = Sequence[tuple[str, Voiceprint]]
"""Each photo's name, and the voiceprint that holds its face."""


def face_warnings(faces: FaceCue, known: Named, questioned: Named) -> Iterator[str]:
    if bool(known) != bool(questioned):
        yield f"{[*known, *questioned][0][0]} is not used, as the other side has no face"
        return
    for (name, one), (other_name, other) in product(known, questioned):
        if one.shares_photo(other):
            yield (
                f"{name} and {other_name} are the same photo, so the face's ratio says nothing "
                "about two separate occasions"
            )
    for (name, one), (later_name, later) in combinations(known, 2):
        if one.shares_photo(later):
            yield f"{later_name} repeats {name}: left out"
    yield from odd_faces(faces, known)
    yield from unfamiliar_faces(faces, [*known, *questioned])


def odd_faces(faces: FaceCue, known: Named) -> Iterator[str]:
    if (count := len(known)) < 2:
        return
    voiceprints = [one for _, one in known]
    ratios = faces.log10_lr(voiceprints, voiceprints, Pairs.all(count, count))
    others = ratios.reshape(count, count)[~np.eye(count, dtype=bool)].reshape(count, -1)
    for (name, _), against in zip(known, others, strict=True):
        if (against <= faces.calibration.bounds[0]).mean() > 0.5:
            yield f"{name} does not look like the other known faces"


def unfamiliar_faces(faces: FaceCue, photos: Named) -> Iterator[str]:
    coverage = faces.calibration.coverage
    for name, measures in ((name, outlier_scores([one.face])) for name, one in photos if one.face):
        if unlike := [what for what, excess in coverage.excess(measures).items() if excess[0] > 0]:
            yield (
                f"{name} is unlike the calibration faces in its {' and '.join(unlike)}, so the "
                f"face's log10 LR is cut to {coverage.shrinkage(measures)[0]:.0%} or less of "
                "what it "
                "would be"
            )

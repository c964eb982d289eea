"""The checks on photos that comparisons and the store share. Each returns coded notices."""

from collections.abc import Iterator, Sequence

import numpy as np

from voxfuse.faces.cue import FaceCue
from voxfuse.faces.matcher import Faceprint, outlier_scores
from voxfuse.matchers.base import Pairs
from voxfuse.notices import Notice, distinct, first_of_each, notice


def screen_faces(
    cue: FaceCue | None, new: Sequence[Faceprint], stored: Sequence[Faceprint] = ()
) -> tuple[list[Faceprint], list[Notice]]:
    """Return those of one person's new faces that are no repeats, and the notices on them all."""
    kept, notices = first_of_each(
        [(face, face.name, face) for face in new],
        [(face.name, face) for face in stored],
        Faceprint.shares_photo,
    )
    if cue and kept:
        notices += distinct(_mismatches(cue, [*stored, *kept]))
        for face in kept:
            scores = outlier_scores([face])
            notices += cue.calibration.coverage.notices("outlier_face", face.name, scores)
    return kept, notices


def comparison_notices(
    cue: FaceCue | None, known: Sequence[Faceprint], probe: Faceprint | None
) -> Iterator[Notice]:
    if not (known and probe):
        if unpaired := known[0] if known else probe:
            yield notice("unpaired_face", name=unpaired.name)
        return
    for face in known:
        if face.shares_photo(probe):
            yield notice("same_photo", name=face.name, other=probe.name)
    for side in (known, [probe]):
        yield from screen_faces(cue, side)[1]


def _mismatches(cue: FaceCue, faces: Sequence[Faceprint]) -> Iterator[Notice]:
    """Report each face that most of the others speak strongly against."""
    count = len(faces)
    ratios = cue.log10_lr(faces, faces, Pairs.all(count, count))[0].reshape(count, count)
    against = (ratios <= cue.calibration.bounds[0]) & ~np.eye(count, dtype=bool)
    for face, votes in zip(faces, against.sum(axis=1), strict=True):
        if votes > (count - 1) / 2:
            yield notice("mismatched_face", name=face.name)

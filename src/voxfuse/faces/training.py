"""Fitting the face matcher, and calibrating it on held-out people."""

import math
from collections.abc import Iterator

import numpy as np

from voxfuse.errors import InputError
from voxfuse.evaluation.metrics import cllr, eer
from voxfuse.evaluation.resampling import deal_speakers, intervals
from voxfuse.faces.cue import FACE, FaceCalibration, FaceCard, FaceCue
from voxfuse.faces.gallery import Gallery, read_gallery
from voxfuse.faces.matcher import outlier_scores
from voxfuse.fusion.bounds import elub
from voxfuse.fusion.coverage import Coverage
from voxfuse.fusion.fusers import Logistic
from voxfuse.io.scores import ScoreTable
from voxfuse.io.text import FilePath
from voxfuse.types import Ints, Progress

_LEAST_PEOPLE = 12
_FOLDS = 4
_WORST_EER = 0.4


def fit_face_cue(faces: FilePath, credit: str, progress: Progress) -> FaceCue:
    gallery = read_gallery(faces, least_people=_LEAST_PEOPLE, progress=progress)
    calibration = _calibrate(gallery, credit, progress)
    return FaceCue(gallery.fit(np.ones(len(gallery.photos), bool)), calibration)


def _calibrate(gallery: Gallery, credit: str, progress: Progress) -> FaceCalibration:
    table, couples, coverage = _held_out(gallery, progress)
    cosines, is_target = table.columns[FACE], table.is_target
    if (error := eer(cosines, is_target)) > _WORST_EER:
        raise InputError(
            f"{gallery.source}: held-out people cannot be told apart (EER {error:.0%}). "
            "Are the images aligned face crops, each under the right person?"
        )
    learned = Logistic().learn(table)
    slope, bias = (learned[name].item() / math.log(10) for name in ("weights", "bias"))
    ratios = slope * cosines + bias
    # All the photos of one person, or of two, count as one independent trial.
    same, different = (len(np.unique(couples[rows], axis=0)) for rows in (is_target, ~is_target))
    bounds = elub(ratios, is_target, independent=(same, different))
    interval = intervals(table, FACE, replicates=400)["eer"]
    card = FaceCard(
        credit=credit,
        people=int(gallery.people.max()) + 1,
        images=len(gallery.photos),
        targets=int(is_target.sum()),
        nontargets=int((~is_target).sum()),
        eer=round(error, 5),
        eer_interval=(round(interval.low, 5), round(interval.high, 5)),
        cllr=round(cllr(ratios.clip(*bounds), is_target), 4),
        notes=(*gallery.notes, *_cautions(gallery)),
    )
    return FaceCalibration(slope=slope, bias=bias, bounds=bounds, coverage=coverage, card=card)


def _held_out(gallery: Gallery, progress: Progress) -> tuple[ScoreTable, Ints, Coverage]:
    """Score each fold's people among themselves, with a matcher fitted on the other folds."""
    people = gallery.people
    folds = deal_speakers(np.bincount(people), groups=_FOLDS)[people]
    trials = [gallery.pairs(folds == fold) for fold in range(_FOLDS)]
    couples = people[np.concatenate([np.column_stack([one.model, one.probe]) for one in trials])]
    left, right = couples.T
    if (count := len(np.unique(left[left == right]))) < _LEAST_PEOPLE:
        raise InputError(
            f"{gallery.source}: needs {_LEAST_PEOPLE} people with images from 2 or more sessions, "
            f"but has {count}"
        )
    cosines, unseen = [], []
    for fold, pairs in enumerate(trials):
        matcher = gallery.fit(folds != fold)
        faceprints = list(map(matcher.probe, gallery.photos))
        cosines.append(matcher.score(faceprints, faceprints, pairs))
        unseen += [faceprints[at] for at in np.flatnonzero(folds == fold)]
        progress("Calibrating faces", fold + 1, _FOLDS)
    table = ScoreTable.of(
        {FACE: np.concatenate(cosines)},
        left == right,
        enrolment_speakers=left.astype(str),
        probe_speakers=right.astype(str),
    )
    return table, couples, Coverage.of(outlier_scores(unseen))


def _cautions(gallery: Gallery) -> Iterator[str]:
    if not all(entry.session for entry in gallery.entries):
        yield (
            "Sessions are not labelled, so photos of one sitting may count as target trials, "
            "which makes the error rates too good."
        )
    if not all(entry.sex for entry in gallery.entries):
        yield "Sexes are not labelled, so the face's impostors are of either sex."

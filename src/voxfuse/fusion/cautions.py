"""What a user should know before trusting a fusion of score files."""

import numpy as np

from voxfuse.fusion.score_fusion import ScoreFusion
from voxfuse.io.labels import Label
from voxfuse.io.scores.table import ScoreTable


def development_cautions(fusion: ScoreFusion, development: ScoreTable) -> list[str]:
    found = [
        f"{name} is not used: it lacks varying scores for both kinds of trial"
        for name in fusion.tree.inputs_with_sign(0)
    ]
    if unlabelled := int((development.labels == Label.UNKNOWN).sum()):
        found.append(f"trials left out for want of a label: {unlabelled:,}")
    if fusion.calibration is None:
        found.append("too few speakers to cross-validate, so the output has no log10_lr")
    return [f"{development.source}: {text}" for text in found + _gaps(fusion, development)]


def application_cautions(
    fusion: ScoreFusion, test: ScoreTable, development: ScoreTable | None
) -> list[str]:
    found = _gaps(fusion, test)
    if development is not None:
        found += _shifts(fusion, test, development)
        fitted_on = set() if development.users is None else set(development.users)
        if test.users is not None and (seen := fitted_on.intersection(test.users)):
            found.append(
                f"{len(seen):,} enrolled names are also in the development data; if they are the "
                "same people, the errors on these trials are optimistic"
            )
    return [f"{test.source}: {text}" for text in found]


def _gaps(fusion: ScoreFusion, table: ScoreTable) -> list[str]:
    gaps = {
        name: int((np.isnan(table.columns[table.find_column(name)]) & ~table.abstained).sum())
        for name in fusion.tree.node.columns
    }
    listed = ", ".join(f"{count:,} in {name}" for name, count in gaps.items() if count)
    return [f"missing scores: {listed}"] if listed else []


def _shifts(fusion: ScoreFusion, test: ScoreTable, development: ScoreTable) -> list[str]:
    found = []
    for name in fusion.tree.node.columns:
        known, new = development.columns[name], test.columns[test.find_column(name)]
        outside = (new < np.fmin.reduce(known)) | (new > np.fmax.reduce(known))
        if outside.sum() > (~np.isnan(new)).sum() / 2:
            found.append(
                f"most of {name} lies outside its development range; "
                "check that both sets of files are from the same systems, in the same order"
            )
    return found

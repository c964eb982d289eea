"""A fusion of users' score files: fitted on one set of trials, saved, and applied to another."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Json
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from voxfuse.errors import InputError
from voxfuse.fusion.node import Node
from voxfuse.fusion.tree import FusionTree
from voxfuse.io.labels import Label
from voxfuse.io.scores import LOG10_LR, SCORE, SCORED, ScoreTable
from voxfuse.io.text import FilePath, replacing
from voxfuse.settings import Settings
from voxfuse.types import Arrays

NO_SCORES = "no_scores"


class _Header(Settings):
    format: Literal[1]
    tree: Node
    systems: tuple[str, ...]
    calibration: tuple[float, float] | None
    sha256: str | None = None
    """The checksum of the arrays."""


class _Metadata(Settings):
    voxfuse_fusion: Json[_Header]


@dataclass(frozen=True, eq=False)
class ScoreFusion:
    tree: FusionTree
    systems: tuple[str, ...]
    """The names of the development files, for `read_score_set`."""
    calibration: tuple[float, float] | None
    """The slope and offset that turn a fused score into a log10 LR."""

    def apply(self, table: ScoreTable) -> ScoreTable:
        """The trials with `score` and `log10_lr`. One that cannot be fused has a log10 LR of 0."""
        inputs = {name: table.columns[table.find_column(name)] for name in self.tree.node.columns}
        fused = self.tree.apply(inputs, users=table.users)
        fused[table.abstained] = np.nan
        status = np.array([SCORED, NO_SCORES], object)[np.isnan(fused).astype(int)]
        if table.status is not None:
            status = np.where(table.abstained, table.status, status)
        return self.calibrated(replace(table, columns={SCORE: fused}, status=status))

    def calibrated(self, fused: ScoreTable) -> ScoreTable:
        if self.calibration is None:
            return fused
        (slope, offset), scores = self.calibration, fused.columns[SCORE]
        return fused.with_columns({LOG10_LR: np.nan_to_num(slope * scores + offset), SCORE: scores})

    def save(self, path: FilePath) -> None:
        """Write one safetensors file, with the settings as JSON in its header."""
        arrays = self.tree.to_arrays()
        header = _Header(
            format=1,
            tree=self.tree.node,
            systems=self.systems,
            calibration=self.calibration,
            sha256=_checksum(arrays),
        )
        with replacing(path) as draft:
            draft.write_bytes(save(arrays, {"voxfuse_fusion": header.model_dump_json()}))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        if not Path(path).is_file():
            raise InputError(f"{path}: no such file")
        try:
            with safe_open(path, "numpy") as file:
                header = _Metadata.model_validate(file.metadata()).voxfuse_fusion
                arrays = {name: file.get_tensor(name) for name in list(file.keys())}
            if header.sha256 not in (None, _checksum(arrays)):
                raise ValueError("the arrays have changed")
            tree = FusionTree.from_arrays(header.tree, arrays)
            tree.apply(dict.fromkeys(header.tree.columns, 0.0))
        except (SafetensorError, LookupError, TypeError, ValueError):
            raise InputError(
                f"{path}: not a fusion saved by this version of voxfuse, or damaged"
            ) from None
        return cls(tree, header.systems, header.calibration)


def _checksum(arrays: Arrays) -> str:
    return hashlib.sha256(save(arrays)).hexdigest()


def beside_inputs(fusion: ScoreFusion, fused: ScoreTable, test: ScoreTable) -> ScoreTable:
    """Return the fused result beside each of its inputs, with distances negated."""
    main, distances = next(iter(fused.columns)), fusion.tree.inputs_with_sign(-1)
    columns = {main: fused.columns[main]}
    for name in fusion.tree.node.columns:
        scores = test.columns[test.find_column(name)]
        title = f"-{name}" if name in distances else f"{name} (input)" if name == main else name
        columns[title] = -scores if name in distances else scores
    return fused.with_columns(columns)


def development_cautions(fusion: ScoreFusion, development: ScoreTable) -> list[str]:
    """Return the warnings about the trials that a fusion was fitted on."""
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
    """Return the warnings about the trials that a fusion is applied to."""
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

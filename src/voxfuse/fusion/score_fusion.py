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
from voxfuse.io.scores.table import LOG10_LR, SCORE, SCORED, ScoreTable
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
    """Of the arrays."""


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
        status = np.array([SCORED, NO_SCORES], object)[np.isnan(fused) * 1]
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
    """The fused result, and then each input to compare it with, turned as it was for fusing."""
    main, distances = next(iter(fused.columns)), fusion.tree.inputs_with_sign(-1)
    columns = {main: fused.columns[main]}
    for name in fusion.tree.node.columns:
        scores = test.columns[test.find_column(name)]
        title = f"-{name}" if name in distances else f"{name} (input)" if name == main else name
        columns[title] = -scores if name in distances else scores
    return fused.with_columns(columns)

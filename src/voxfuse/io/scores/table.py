"""Scores of trials, kept together with what each trial is and whose voices it holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxfuse.errors import InputError
from voxfuse.io.labels import Label
from voxfuse.io.table_layout import column_key
from voxfuse.types import Bools, Floats, Ints

Names: TypeAlias = NDArray[np.object_]
"""One `str` per trial. Trials share their strings, so a name costs 8 bytes however long it is."""

LOG10_LR = "log10_lr"
SCORE = "score"
SCORED = "ok"
NAME_FIELDS = ("enrolments", "probes", "enrolment_speakers", "probe_speakers", "status")


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """One row per trial. Build one from lists or arrays with `ScoreTable.of`."""

    columns: Mapping[str, Floats]
    """Scores by name, with NaN where one is missing."""
    labels: Ints
    """The `Label` of each trial."""
    enrolments: Names | None = None
    probes: Names | None = None
    enrolment_speakers: Names | None = None
    probe_speakers: Names | None = None
    status: Names | None = None
    """`ok`, or the reason why the system abstained."""
    source: str = "scores"
    """What messages call the table."""

    @classmethod
    def of(
        cls,
        columns: Mapping[str, ArrayLike],
        labels: ArrayLike,
        *,
        source: str = "scores",
        **names: Sequence[Any] | NDArray[Any] | None,
    ) -> "ScoreTable":
        """Check and convert. Labels are `Label`s or booleans; `names` are the optional fields."""
        codes = np.asarray(labels)
        if codes.ndim != 1 or not np.isin(codes, list(Label)).all():
            raise InputError(f"{source}: labels must be booleans or values of Label, one per trial")
        scores = {name: np.asarray(values, dtype=float) for name, values in columns.items()}
        given: dict[str, Any] = {
            field: np.asarray(values, dtype=object)
            for field, values in names.items()
            if values is not None
        }
        for name, values in (*scores.items(), *given.items()):
            if values.shape != codes.shape:
                raise InputError(
                    f"{source}: {name} needs one value for each of {len(codes)} trials"
                )
        for name, values in scores.items():
            if np.isinf(values).any():
                raise InputError(f"{source}: {name} holds an infinite score")
        return cls(scores, codes.astype(np.int8), source=source, **given)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_target(self) -> Bools:
        return self.labels == Label.TARGET

    @property
    def abstained(self) -> Bools:
        return np.zeros(len(self), bool) if self.status is None else self.status != SCORED

    @property
    def users(self) -> Names | None:
        """The identity that each trial claims."""
        return self.enrolments if self.enrolment_speakers is None else self.enrolment_speakers

    def matrix(self) -> Floats:
        """The columns side by side, with shape (trials, columns)."""
        return np.column_stack(list(self.columns.values()))

    def take(self, rows: Bools | Ints) -> "ScoreTable":
        """The trials that a mask or a list of indices picks."""
        if rows.dtype == bool and rows.all():
            return self
        names = {field: getattr(self, field) for field in NAME_FIELDS}
        return replace(
            self,
            columns={name: values[rows] for name, values in self.columns.items()},
            labels=self.labels[rows],
            **{field: values[rows] for field, values in names.items() if values is not None},
        )

    def find_column(self, name: str) -> str:
        """The column with this name, in any case and spacing."""
        similar = (found for found in self.columns if column_key(found) == column_key(name))
        found = name if name in self.columns else next(similar, None)
        if found is None:
            has = ", ".join(self.columns) or "none"
            raise InputError(f"{self.source}: no score column {name!r}; it has {has}")
        return found

    def with_columns(self, columns: Mapping[str, Floats]) -> "ScoreTable":
        """The same trials with other scores."""
        return replace(self, columns=dict(columns))


def number_names(*arrays: Names) -> tuple[list[Ints], list[str]]:
    """Number names in the order they appear: the codes for each array, and the names by code."""
    names = list(dict.fromkeys(name for array in arrays for name in dict.fromkeys(array)))
    codes = {name: code for code, name in enumerate(names)}
    return [np.fromiter(map(codes.__getitem__, a), np.int32, len(a)) for a in arrays], names

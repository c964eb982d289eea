"""Several systems' score files for one set of trials, read into one table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.score_files import read_scores
from voxfuse.io.scores.joins import join_scores
from voxfuse.io.scores.table import LOG10_LR, ScoreTable
from voxfuse.io.table_layout import column_key
from voxfuse.io.text import FilePath


@dataclass(frozen=True, eq=False)
class ScoreSet:
    table: ScoreTable
    """The joined files, with no scores from a system on a trial where it abstained."""
    systems: dict[str, str]
    """The path of each file that has scores, by the name that tells its columns from others."""
    derived: dict[str, list[str]]
    """For each `log10_lr` column, the cues in the same file, which it already counts."""


def read_score_set(
    paths: Sequence[FilePath], *, systems: Sequence[str] | None = None, failed: float | None = None
) -> ScoreSet:
    """Join score files and keys. A column name that several files use gets the file's name.

    `systems` are the names that the development files had. The files take those names in order,
    unless they are the same names in another order.
    """
    tables = [read_scores(path, failed=failed) for path in paths]
    scored = [table for table in tables if table.columns]
    if not scored:
        raise InputError(f"{tables[0].source}: holds no scores")
    names = _system_names([Path(table.source) for table in scored])
    if systems is not None and len(systems) == len(names) and set(systems) != set(names):
        names = list(systems)
    uses = Counter(column_key(column) for table in scored for column in table.columns)
    derived, renamed = {}, {}
    for system, table in zip(names, scored, strict=True):
        shared = any(uses[column_key(column)] > 1 for column in table.columns)
        titles = {
            column: column if not shared else f"{system}.{column}" if several else system
            for several in [len(table.columns) > 1]
            for column in table.columns
        }
        if LOG10_LR in titles and len(titles) > 1:
            derived[titles[LOG10_LR]] = [new for old, new in titles.items() if old != LOG10_LR]
        for scores in table.columns.values():
            scores[table.abstained] = np.nan
        renamed[table] = table.with_columns({titles[old]: x for old, x in table.columns.items()})
    joined = join_scores([renamed.get(table, table) for table in tables])
    return ScoreSet(joined, {n: t.source for n, t in zip(names, scored, strict=True)}, derived)


def _system_names(paths: list[Path]) -> list[str]:
    for at, path in enumerate(paths):
        if any(map(path.samefile, paths[:at])):
            raise InputError(f"{path}: is given twice")
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    folders = [path.absolute().parent.name for path in paths]
    numbered = [f"system{at + 1}" for at in range(len(paths))]
    return next(names for names in (stems, folders, numbered) if len(set(names)) == len(paths))

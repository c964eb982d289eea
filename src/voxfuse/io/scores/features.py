"""Tables of features, with one row per recording and a `speaker` column."""

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.scores.roles import NOT_PEOPLE, holds_numbers
from voxfuse.io.scores.table import Names
from voxfuse.io.tables import read_table
from voxfuse.io.text import FilePath
from voxfuse.types import Floats


def read_features(path: FilePath) -> tuple[dict[str, Floats], Names]:
    """The numeric columns by name, and the speaker of each row."""
    table = read_table(path, known=["speaker"])
    named = table.position("speaker")
    speakers = table.texts(named)
    if "" in speakers:
        raise table.error(speakers.index(""), "the speaker is empty")
    if speakers and speakers[-1].casefold() in NOT_PEOPLE and speakers.count(speakers[-1]) == 1:
        raise table.error(-1, f"a row named {speakers[-1]!r} is not a person; remove it")
    features = {
        title: table.numbers(at)
        for at, title in enumerate(table.titles)
        if title and at != named and holds_numbers(table.texts(at))
    }
    if not features:
        raise InputError(f"{path}: has no numeric column beside speaker")
    return features, np.array(speakers, object)

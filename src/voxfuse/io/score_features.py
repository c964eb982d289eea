"""Tables of features, with one row per recording and a `speaker` column."""

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.score_roles import holds_numbers
from voxfuse.io.scores import Names
from voxfuse.io.tables import read_table
from voxfuse.io.text import FilePath
from voxfuse.types import Floats


def read_features(path: FilePath) -> tuple[dict[str, Floats], Names]:
    """The numeric columns by name, and the speaker of each row."""
    table = read_table(path, known=["speaker"])
    speakers = table.texts("speaker")
    if "" in speakers:
        raise table.error(speakers.index(""), "the speaker is empty")
    features = {
        title: table.numbers(at)
        for at, title in enumerate(table.titles)
        if title and at != table.position("speaker") and holds_numbers(table.texts(at))
    }
    if not features:
        raise InputError(f"{path}: has no numeric column beside speaker")
    return features, np.array(speakers, object)

"""Small corpora of real speech, cut from the shared training set."""

import csv
from collections import defaultdict


def real_speakers(shared, *, sessions, seconds):
    """Return, for each speaker who has them, the start of a recording from so many sessions."""
    folder, found = shared / "data/speech/train", defaultdict(dict)
    with (folder / "manifest.csv").open() as manifest:
        for row in csv.DictReader(manifest):
            if float(row["seconds"]) > seconds:
                clip = f"{folder / row['path']}@0-{seconds}"
                found[row["speaker"]].setdefault(row["session"], clip)
    return [[*clips.values()][:sessions] for clips in found.values() if len(clips) >= sessions]

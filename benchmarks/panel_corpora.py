"""The speech of the panel, from `$VOXFUSE_SHARED` or else from the corpora of `voxfuse data get`.

`panel_utterances.csv` lists what the panel takes from the open corpora, one session on a line.
Ids that are joined by `+` make one utterance together.
"""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from peers import SHARED

from voxfuse import InputError
from voxfuse.io.corpora.corpus import read_corpus

SELECTION = Path(__file__).with_name("panel_utterances.csv")
OPEN_CORPORA = {
    "eval": "librispeech-test-clean",
    "accented": "speechocean762",
    "children": "speechocean762",
}
RATE = 16_000


@dataclass(frozen=True)
class Utterance:
    files: tuple[Path, ...]
    speaker: str
    sex: str
    session: str
    style: str = ""

    def samples(self):
        return np.concatenate([read_samples(file) for file in self.files])


def read_samples(file):
    samples, rate = soundfile.read(file, soundfile.info(file).frames)
    if (rate, samples.ndim) != (RATE, 1):
        raise InputError(f"{file}: the benchmarks need one channel at {RATE} Hz")
    return samples


def is_shared(corpus):
    """Whether the copy is here that the manual's figures were measured on."""
    return (SHARED / "data/speech" / corpus).is_dir()


def utterances_of(corpus):
    """Return the utterances of one of the panel's corpora, by its name."""
    if is_shared(corpus):
        return utterances_in(SHARED / "data/speech" / corpus)
    if corpus not in OPEN_CORPORA:
        raise InputError(f"{corpus}: is not in {SHARED / 'data/speech'}, and has no download")
    return _selected(corpus)


def utterances_in(path):
    """Return every recording of anything that `read_corpus` reads."""
    return [
        Utterance((entry.source.path,), entry.speaker, entry.sex, entry.session, entry.style)
        for entry in read_corpus(path)
    ]


def _selected(corpus):
    whole = OPEN_CORPORA[corpus]
    files = {entry.source.path.stem: entry.source.path for entry in read_corpus(whole)}
    with SELECTION.open(encoding="utf-8") as table:
        sessions = [row for row in csv.DictReader(table) if row["corpus"] == corpus]
    try:
        return [
            Utterance(
                tuple(files[name] for name in joined.split("+")),
                row["speaker"],
                row["sex"],
                row["session"],
            )
            for row in sessions
            for joined in row["utterances"].split()
        ]
    except KeyError as missing:
        raise InputError(f"{whole}: this copy lacks the utterance {missing}") from None

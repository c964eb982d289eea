"""To whom each recording is assigned."""

import math
from collections.abc import Sequence

import numpy as np

from voxfuse.studies.dialect.voices import Voice
from voxfuse.studies.estimates import rate_estimate
from voxfuse.studies.findings import Cell, Findings, Table
from voxfuse.types import Bools, Floats, Ints


def dialect_findings(
    corpus: str, voices: Sequence[Voice], scores: Floats, *, seed: int
) -> Findings:
    """`scores` has a row for each recording, voice by voice, and a column for each voice."""
    spoken = np.repeat(np.arange(len(voices)), [len(voice.sources) for voice in voices])
    disguised = np.array([bool(voice.disguise) for voice in voices])
    every = np.ones(len(voices), bool)
    among_all, among_natural = scores.argmax(1), np.where(disguised, -np.inf, scores).argmax(1)

    def confusions(number: str, title: str, found: Ints, tested: Bools, models: Bools) -> Table:
        header = ["tested", *(str(voices[at]) for at in np.flatnonzero(models).tolist())]
        rows = [
            [str(voices[at]), *np.bincount(found[spoken == at], None, len(voices))[models].tolist()]
            for at in np.flatnonzero(tested).tolist()
        ]
        return Table(f"table-{number}", f"Table {number}: {title}", header, rows)

    tables = [
        confusions("5.5", "assignments with a model of every voice", among_all, every, every),
        confusions(
            "5.6", "assignments with no model of a disguise", among_natural, disguised, ~disguised
        ),
        _rates(voices, spoken, among_all, among_natural),
    ]
    speakers = {voice.speaker for voice in voices}
    facts = {
        "Corpus": f"{corpus}: {len(spoken):,} recordings of {len(speakers)} speakers, "
        f"in {len(voices)} voices, {disguised.sum()} of them disguised",
        "Identifier": "32 Gaussians for each voice on 20 MFCC with both derivatives; "
        "each recording is left out in turn",
        "Published": 'Farrús, "Fusing prosodic and acoustic information for speaker recognition", '
        "Tables 5.5 and 5.6: one actor in 4 imitated accents and his own, and 2 other men; "
        "5 film clips of 3 to 4 s for each voice",
        "Seed": str(seed),
    }
    return Findings("Identification under disguise", facts, tables)


def _rates(voices: Sequence[Voice], spoken: Ints, among_all: Ints, among_natural: Ints) -> Table:
    speakers = np.array([voice.speaker for voice in voices])
    speaker = speakers[spoken]
    disguised = np.array([bool(voice.disguise) for voice in voices])[spoken]
    with_models, without = speakers[among_all] == speaker, speakers[among_natural] == speaker
    every = np.ones(len(spoken), bool)
    cases = [
        ("all, with every model: right voice", among_all == spoken, every, 28 / 35),
        ("all, with every model: right speaker", with_models, every, 33 / 35),
        ("disguised, with every model: right speaker", with_models, disguised, 18 / 20),
        ("disguised, with natural models only: right speaker", without, disguised, 3 / 20),
        ("natural, with natural models only: right speaker", without, ~disguised, math.nan),
    ]
    rows: list[list[Cell]] = [
        [name, int(rows.sum()), rate_estimate(right[rows], speaker[rows], published=round(rate, 3))]
        for name, right, rows, rate in cases
    ]
    note = "A rate that rests on one speaker has no interval."
    return Table("rates", "Identification rates", ["recordings", "tests", "rate"], rows, [note])

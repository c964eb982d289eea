"""Leave-one-out identification, with and without models of the disguises."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from voxfuse.errors import InputError, TooLittleSpeechError, some_names
from voxfuse.features.sample import Sample
from voxfuse.io.corpora.corpus import Corpus, distinct_digests, spelling_key
from voxfuse.io.source import Source, load_whole
from voxfuse.io.text import FilePath
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.studies import identifier
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.findings import THESIS, Cell, Findings, Table, rate_estimate
from voxfuse.tasks.diarization import read_located
from voxfuse.types import Arrays, Bools, Floats, Ints, Progress, no_progress

NATURAL = "natural"


@dataclass(frozen=True)
class DialectSpeaker:
    speaker: str
    disguise: str
    """Empty for the speaker's natural voice."""
    sources: tuple[Source, ...]

    def __str__(self) -> str:
        return f"{self.speaker}, {self.disguise or NATURAL}"


def find_voices(corpus: Corpus, natural: str = NATURAL) -> list[DialectSpeaker]:
    """Group the recordings. A style that is empty, or is `natural`, is no disguise."""
    groups: dict[tuple[str, str], list[Source]] = {}
    for entry in corpus:
        disguise = "" if spelling_key(entry.style) == spelling_key(natural) else entry.style
        groups.setdefault((entry.speaker, disguise), []).append(entry.source)
    voices = [DialectSpeaker(*labels, tuple(sources)) for labels, sources in groups.items()]
    if not any(voice.disguise for voice in voices):
        raise InputError(
            f"{corpus.name}: no recording is disguised. Give a manifest with `path,speaker,style`, "
            f"where the style is {natural!r} or the name of a disguise"
        )
    for voice in voices:
        if (voice.speaker, "") not in groups:
            raise InputError(
                f"{corpus.name}: {voice.speaker} has no recordings in the style {natural!r} to "
                f"set against {some_names(voice.sources)}; add some, or name it with --natural"
            )
    if alone := [voice.sources[0] for voice in voices if len(voice.sources) < 2]:
        raise InputError(
            f"{corpus.name}: to leave one out, each speaker needs 2 recordings or more in each "
            f"of their styles; there is no second one for {some_names(alone)}"
        )
    if len(corpus.speakers) < 2:
        raise InputError(f"{corpus.name}: identification needs 2 speakers or more; it has one")
    return voices


_LEAST_FRAMES = 250
"""2 s of speech, or about 8 frames for each Gaussian."""


def study_dialect(
    corpus: FilePath,
    out: FilePath,
    *,
    natural: str = NATURAL,
    seed: int = 0,
    jobs: Workers = None,
    progress: Progress = no_progress,
) -> Findings:
    """Return Tables 5.5 and 5.6 for a manifest with styles, of which `natural` is no disguise.

    When a voice's n-th recording is tested, every voice's model lacks its own n-th recording
    (modulo its count), so that no other has more speech. `voxfuse.studies` has the other arguments.
    """
    recordings = read_located(corpus)
    voices = find_voices(recordings, natural)
    labels = [(entry.speaker, entry.style) for entry in recordings]
    digests = distinct_digests(entry.source for entry in recordings)
    checkpoints = Checkpoints.open(out, digests, labels, natural, seed)
    sources = [source for voice in voices for source in voice.sources]
    read = map_in_workers(_frames, sources, jobs=jobs, stage="Analysing", progress=progress)
    by_source = dict(zip(sources, read, strict=True))
    frames = [[by_source[source] for source in voice.sources] for voice in voices]
    for voice, recorded in zip(voices, frames, strict=True):
        if sum(sorted(map(len, recorded))[:-1]) < _LEAST_FRAMES:
            raise TooLittleSpeechError(
                f"{some_names(voice.sources)}: with one left out, these hold under the 2 s of "
                f"speech that a model of '{voice}' needs"
            )

    models = [(index, turn) for index in range(len(voices)) for turn in range(len(frames[index]))]
    turns = np.array([turn for _, turn in models])
    scores = np.empty((len(sources), len(voices)))
    scorer = partial(_leave_one_out, frames, seed, checkpoints)
    scored = map_in_workers(scorer, models, jobs=jobs, stage="Fitting", progress=progress)
    for (index, left_out), found in zip(models, scored, strict=True):
        scores[turns % len(frames[index]) == left_out, index] = found
    return dialect_findings(recordings.name, voices, scores, seed=seed)


def _frames(source: Source) -> Floats:
    return identifier.frames(Sample(load_whole(source)))


def _leave_one_out(
    frames: Sequence[Sequence[Floats]], seed: int, checkpoints: Checkpoints, model: tuple[int, int]
) -> Floats:
    """Fit a voice without one recording, and score that turn's. `frames` is by voice and file."""
    recorded, turn = frames[model[0]], model[1]

    def score() -> Arrays:
        training = np.concatenate([*recorded[:turn], *recorded[turn + 1 :]])
        gmm = identifier.fit_model(training, seed=seed)
        tests = [test for voice in frames for test in voice[turn :: len(recorded)]]
        return {"scores": np.concatenate([identifier.log_likelihoods([gmm], x) for x in tests])}

    return checkpoints.stage(f"model {model}", score)["scores"]


def dialect_findings(
    corpus: str, voices: Sequence[DialectSpeaker], scores: Floats, *, seed: int
) -> Findings:
    """`scores` has a row for each recording, voice by voice, and a column for each voice."""
    spoken = np.repeat(np.arange(len(voices)), [len(voice.sources) for voice in voices])
    disguised = np.array([bool(voice.disguise) for voice in voices])
    every = np.ones(len(voices), bool)
    among_all, among_natural = scores.argmax(1), np.where(disguised, -np.inf, scores).argmax(1)

    def confusions(number: str, title: str, found: Ints, tested: Bools, models: Bools) -> Table:
        names, counts = np.array(list(map(str, voices))), np.zeros((len(voices),) * 2, int)
        np.add.at(counts, (spoken, found), 1)
        shown = zip(names[tested].tolist(), counts[tested][:, models].tolist(), strict=True)
        rows, header = [[name, *row] for name, row in shown], ["tested", *names[models].tolist()]
        return Table(f"table-{number}", f"Table {number}: assignments with {title}", header, rows)

    known = confusions("5.5", "a model of every voice", among_all, every, every)
    unknown = confusions("5.6", "no model of a disguise", among_natural, disguised, ~disguised)
    tables = [known, unknown, _rates(voices, spoken, among_all, among_natural)]
    speakers = {voice.speaker for voice in voices}
    facts = {
        "Corpus": f"{corpus}: {len(spoken):,} recordings of {len(speakers)} speakers, "
        f"in {len(voices)} voices, {disguised.sum()} of them disguised",
        "Identifier": "32 Gaussians for each voice on 20 MFCC with both derivatives; "
        "each recording is left out in turn",
        "Published": f"{THESIS}, Tables 5.5 and 5.6: one actor in 4 imitated accents and his own, "
        "and 2 other men; 5 film clips of 3 to 4 s for each voice",
        "Seed": str(seed),
    }
    return Findings("Identification under disguise", facts, tables)


def _rates(
    voices: Sequence[DialectSpeaker], spoken: Ints, among_all: Ints, among_natural: Ints
) -> Table:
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

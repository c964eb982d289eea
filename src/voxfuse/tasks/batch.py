"""Scoring a whole trial list."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from voxfuse.features.sample import Sample
from voxfuse.io.corpora.protocol import Protocol, read_protocol
from voxfuse.io.photo import load_photo
from voxfuse.io.scores import LOG10_LR, SCORED, ScoreTable
from voxfuse.io.source import Source, load_pieces
from voxfuse.io.text import FilePath
from voxfuse.matchers.base import Pairs
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.system.extractor import Extractor
from voxfuse.system.fusion import TrialResults
from voxfuse.system.scorer import tiles
from voxfuse.system.system import System
from voxfuse.system.voiceprint import NO_VOICE, Voiceprint
from voxfuse.tasks.shelf import Shelf, open_shelf
from voxfuse.types import Ints, Progress, no_progress

TOO_LITTLE_SPEECH = "too_little_speech"
_TRIALS_PER_BLOCK = 200_000


@dataclass(frozen=True, eq=False)
class _Listener:
    extractor: Extractor
    kept: AnalysisCache

    def __call__(self, source: Source) -> Voiceprint:
        if source.is_photo():
            return Voiceprint({}, NO_VOICE, self.extractor.probe_face(load_photo(source.path)))
        face = self.extractor.probe_face(load_photo(source.face)) if source.face else None
        voice = self.extractor.cached_probe(
            lambda: map(Sample, load_pieces(source)), source.digest(), self.kept
        )
        return replace(voice or Voiceprint({}, NO_VOICE), face=face)


def score_trials(
    trials: FilePath | Protocol,
    *,
    root: FilePath | None = None,
    system: System | FilePath | None = None,
    jobs: Workers = None,
    cache: bool = True,
    progress: Progress = no_progress,
) -> ScoreTable:
    """Return `log10_lr`, and each cue's own log10 LR, for every trial of a list.

    A trial with too little speech on either side gets a `log10_lr` of 0 and that status, unless
    both sides have a face. An enrolment of several files uses those that hold enough.
    """
    system = System.load(system)
    protocol = trials if isinstance(trials, Protocol) else read_protocol(trials, root=root)
    listener = _Listener(system.extractor, AnalysisCache.open(enabled=cache))
    columns = {LOG10_LR: np.zeros(len(protocol))}
    columns |= {name: np.full(len(protocol), np.nan) for name in system.cues}
    with open_shelf() as shelf:
        modes = np.empty((len(protocol.sources), 2), bool)
        heard = map_in_workers(
            listener, protocol.sources, jobs=jobs, stage="Analysing", progress=progress
        )
        for at, voiceprint in enumerate(heard):
            shelf.append(voiceprint)
            modes[at] = voiceprint.has_voice, voiceprint.face is not None
        enrolled = np.array([modes[list(one.sources)].any(axis=0) for one in protocol.models])
        scored = (enrolled[protocol.model] & modes[protocol.probe]).any(axis=1)
        done, total = 0, int(scored.sum())
        for rows in _blocks(protocol, np.flatnonzero(scored)):
            trial_results = _score(system, protocol, shelf, rows)
            for name, values in {LOG10_LR: trial_results.log10_lr, **trial_results.alone}.items():
                columns[name][rows] = values
            progress("Scoring", done := done + len(rows), total)
    return ScoreTable.of(
        columns,
        protocol.labels,
        source="trials" if isinstance(trials, Protocol) else str(trials),
        enrolments=np.array([one.name for one in protocol.models], object)[protocol.model],
        probes=np.array(list(map(str, protocol.sources)), object)[protocol.probe],
        enrolment_speakers=protocol.model_speakers.astype(object)[protocol.model],
        probe_speakers=protocol.source_speakers.astype(object)[protocol.probe],
        status=np.array([TOO_LITTLE_SPEECH, SCORED], object)[scored.astype(int)],
    )


def _blocks(protocol: Protocol, trials: Ints) -> Iterator[Ints]:
    for tile in tiles(Pairs(protocol.model[trials], protocol.probe[trials])) if len(trials) else ():
        in_order = trials[tile][np.argsort(protocol.model[trials[tile]], kind="stable")]
        yield from np.array_split(in_order, 1 + len(tile) // _TRIALS_PER_BLOCK)


def _score(system: System, protocol: Protocol, shelf: Shelf, rows: Ints) -> TrialResults:
    left, model = np.unique(protocol.model[rows], return_inverse=True)
    right, probe = np.unique(protocol.probe[rows], return_inverse=True)
    enrolments = (protocol.models[at].sources for at in left)
    models = [system.extractor.pool([shelf[at] for at in sources]) for sources in enrolments]
    return system.score(models, [shelf[at] for at in right], Pairs(model, probe))

"""Scoring a whole trial list."""

from dataclasses import dataclass, replace

import numpy as np

from voxfuse.features.sample import Sample
from voxfuse.io.photo import load_photo
from voxfuse.io.protocol import Protocol, read_protocol
from voxfuse.io.scores import LOG10_LR, SCORED, ScoreTable
from voxfuse.io.source import Source, load_recording
from voxfuse.io.text import FilePath
from voxfuse.matchers.base import Pairs
from voxfuse.system.cache import AnalysisCache
from voxfuse.system.extractor import Extractor
from voxfuse.system.system import System
from voxfuse.system.voiceprint import NO_VOICE, Voiceprint
from voxfuse.system.workers import Workers, map_in_workers
from voxfuse.types import Bools, Progress, no_progress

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
            lambda: Sample(load_recording(source)), source.digest(), self.kept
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
    system = system if isinstance(system, System) else System.load(system)
    protocol = trials if isinstance(trials, Protocol) else read_protocol(trials, root=root)
    listener = _Listener(system.extractor, AnalysisCache.open(enabled=cache))
    probes = list(
        map_in_workers(listener, protocol.sources, jobs=jobs, stage="Analysing", progress=progress)
    )
    models = [system.extractor.pool([probes[at] for at in one.sources]) for one in protocol.models]
    model, probe = protocol.model, protocol.probe
    scored = (_modes(models)[model] & _modes(probes)[probe]).any(axis=1)

    columns = {LOG10_LR: np.zeros(len(protocol))}
    columns |= {name: np.full(len(protocol), np.nan) for name in system.cues}
    in_order = np.flatnonzero(scored)[np.argsort(model[scored], kind="stable")]
    for start in range(0, len(in_order), _TRIALS_PER_BLOCK):
        rows = in_order[start : start + _TRIALS_PER_BLOCK]
        verdicts = system.score(models, probes, Pairs(model[rows], probe[rows]))
        for name, values in {LOG10_LR: verdicts.log10_lr, **verdicts.alone}.items():
            columns[name][rows] = values
        progress("Scoring", start + len(rows), len(in_order))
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


def _modes(voiceprints: list[Voiceprint]) -> Bools:
    """For each, whether it has a voice and whether it has a face."""
    return np.array([(one.has_voice, one.face is not None) for one in voiceprints])

"""The whole study: a corpus in, findings out."""

import shutil
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from voxfuse.errors import InputError
from voxfuse.fusion.node import Node
from voxfuse.io.corpora.corpus import Corpus
from voxfuse.io.scores import ScoreTable
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath
from voxfuse.matchers.packing import under
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.findings import Findings
from voxfuse.studies.short_term.protocol import USERS, VALIDATION, CallProtocol, make_protocol
from voxfuse.studies.short_term.results import SIZES, findings
from voxfuse.studies.short_term.sweep import CallCutter, Sweep
from voxfuse.system.recipe import Recipe
from voxfuse.tasks.diarization import read_located
from voxfuse.types import Arrays, Progress, no_progress


def study_short_term(
    corpus: FilePath | Corpus,
    out: FilePath,
    *,
    max_gaussians: int = SIZES[-1],
    seed: int = 0,
    jobs: Workers = None,
    progress: Progress = no_progress,
) -> Findings:
    """Run Luengo et al.'s experiment with mixtures of 2, 4, ... `max_gaussians` components.

    `voxfuse.studies` has the other arguments.
    """
    if max_gaussians not in SIZES:
        raise InputError(f"--max-gaussians {max_gaussians}: must be a power of two from 2 to 1024")
    sizes = [size for size in SIZES if size <= max_gaussians]
    recipe = Recipe.load("luengo")
    corpus = read_located(corpus)
    protocol = make_protocol(corpus, gaussians=max_gaussians, seed=seed)
    contents = [
        (replace(call, sources=()), protocol.channel(call), list(map(Source.digest, call.sources)))
        for call in protocol.calls
    ]
    checkpoints = Checkpoints.open(out, recipe.model_dump_json(), seed, contents)

    # Speech can be rebuilt from frames, so they stay only until every size is scored.
    frames = replace(checkpoints, folder=checkpoints.folder / "frames")
    frames.folder.mkdir(exist_ok=True)

    sweep = Sweep(recipe, CallCutter(protocol, recipe, seed, frames), checkpoints)
    trials = checkpoints.stage(f"trials {sizes}", lambda: _score(sweep, sizes, jobs, progress))
    shutil.rmtree(frames.folder)

    (fusion,) = (cue for cue in recipe.cues.values() if isinstance(cue, Node))
    validation, users = (_table(protocol, trials, group) for group in (VALIDATION, USERS))
    return findings(protocol, validation, users, sizes, fusion, silent=int(trials["silent"][0]))


def _score(sweep: Sweep, sizes: Sequence[int], jobs: Workers, progress: Progress) -> Arrays:
    calls = sweep.cutter.protocol.calls
    silent = map_in_workers(
        sweep.cutter.prepare, range(len(calls)), jobs=jobs, stage="Analysing", progress=progress
    )
    left_out = [count for count, call in zip(silent, calls, strict=True) if call.role == "test"]
    trials: Arrays = {"silent": np.array([sum(left_out)])}
    # The largest first: the small ones then fill the gaps, and a lack of frames shows early.
    work = [(name, size) for size in reversed(sizes) for name in sweep.recipe.matchers]
    for found in map_in_workers(sweep, work, jobs=jobs, stage="Mixtures", progress=progress):
        trials |= found
    return trials


def _table(protocol: CallProtocol, trials: Arrays, group: str) -> ScoreTable:
    models = [protocol.calls[index] for index in trials["model"]]
    probes = [protocol.calls[index] for index in trials["probe"]]
    table = ScoreTable.of(
        dict(sorted(under("scores", trials).items())),
        [model.speaker == probe.speaker for model, probe in zip(models, probes, strict=True)],
        source=f"{protocol.corpus} ({group})",
        enrolments=[f"{call.speaker}/{call.session}" for call in models],
        probes=[
            f"{call.speaker}/{call.session}/{start:g}s"
            for call, start in zip(probes, trials["start_s"], strict=True)
        ],
        enrolment_speakers=[call.speaker for call in models],
        probe_speakers=[call.speaker for call in probes],
    )
    return table.take(np.array([call.group == group for call in models]))

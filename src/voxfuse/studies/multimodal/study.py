"""From a speech corpus and a face corpus to the findings of `voxfuse study multimodal`."""

from collections.abc import Sequence

import numpy as np

from voxfuse.faces.gallery import read_gallery
from voxfuse.io.corpora.corpus import Corpus
from voxfuse.io.corpora.listed import check_headers
from voxfuse.io.scores import ScoreTable
from voxfuse.io.text import FilePath
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.findings import Findings
from voxfuse.studies.multimodal.systems import PUBLISHED, Scheme
from voxfuse.studies.multimodal.tables import claims_table, plots, tables
from voxfuse.studies.multimodal.trials import (
    BLOCK,
    Chimeras,
    Fitting,
    SchemeResults,
    face_halves,
    sides,
)
from voxfuse.studies.prosody.protocol import make_splits
from voxfuse.studies.prosody.scores import baseline_scores
from voxfuse.tasks.diarization import read_located
from voxfuse.types import Floats, Progress, no_progress

_LEAST_FACES = 12
_TEST_BLOCKS = 25
"""Of each half. The two test sets together are as large as the thesis's."""
_DEVELOPMENT_BLOCKS = 10


def study_multimodal(
    corpus: FilePath | Corpus,
    faces: FilePath,
    out: FilePath,
    *,
    seed: int = 0,
    jobs: Workers = None,
    progress: Progress = no_progress,
) -> Findings:
    """Run chapter 4 on people made of a voice from `corpus` and a face from the corpus `faces`.

    `voxfuse.studies` has the other arguments.
    """
    corpus = read_located(corpus)
    splits = make_splits(corpus, seed=seed)
    check_headers(entry.source for entry in corpus)
    gallery = read_gallery(faces, least_people=_LEAST_FACES, progress=progress)
    images = face_halves(gallery, seed=seed)
    checkpoints = Checkpoints.open(out)
    speech = baseline_scores(corpus, checkpoints, seed=seed, jobs=jobs, progress=progress)
    in_first = np.isin(sides([speech])[0], [entry.speaker for entry in splits[0].measured])
    voices = [speech.take(in_first), speech.take(~in_first)]

    random = np.random.default_rng(seed)
    halves = [
        Chimeras.pair(*real, blocks=_TEST_BLOCKS, random=random)
        for real in zip(voices, images, strict=True)
    ]
    results = SchemeResults(halves, _fused(halves, checkpoints, jobs, progress))
    facts = {
        "Speech": f"{corpus.name}: {_counts(voices)}; the thesis has 179 Switchboard speakers",
        "Faces": f"{gallery.source}: {_counts(images)}; the thesis has 270 people of XM2VTS",
        "Chimerical people": f"{sum(half.count for half in halves):,}, in "
        f"{2 * _TEST_BLOCKS * BLOCK:,} trials that reuse the real ones",
        "Fusion": f"each half is fused by trees fitted on {_DEVELOPMENT_BLOCKS * BLOCK:,} trials "
        f"of the other, or {BLOCK} for the reduced set; the halves share no speaker and no face",
        "Seed": str(seed),
    }
    unlabelled = {
        "recordings": not corpus.has_sessions,
        "faces": not any(entry.session for entry in gallery.entries),
    }
    warnings = [
        f"the {what} have no session labels; where they share one, the error rates are too low"
        for what, absent in unlabelled.items()
        if absent
    ]
    return Findings(
        "Voice and face (Farrús, chapter 4)",
        facts,
        [*tables(results), claims_table(results)],
        plots(results),
        [*warnings, *gallery.notes],
        {f"scores-half-{number}": half.table for number, half in enumerate(halves, 1)},
    )


def _fused(
    halves: Sequence[Chimeras], checkpoints: Checkpoints, jobs: Workers, progress: Progress
) -> dict[Scheme, list[Floats]]:
    """Each system's outputs on each half, from a tree fitted on the other."""
    plans = [(reduced, half) for reduced in (False, True) for half in (0, 1)]
    fittings = [
        Fitting(
            [system.tree for system in PUBLISHED if system.reduced == reduced],
            halves[1 - half].table.take(np.arange(BLOCK * (1 if reduced else _DEVELOPMENT_BLOCKS))),
            halves[half].table,
            checkpoints,
        )
        for reduced, half in plans
    ]
    found = map_in_workers(Fitting.run, fittings, jobs=jobs, stage="Fusing", progress=progress)
    outputs = dict(zip(plans, found, strict=True))
    return {
        system: [outputs[system.reduced, half][system.tree] for half in (0, 1)]
        for system in PUBLISHED
    }


def _counts(halves: Sequence[ScoreTable]) -> str:
    targets, trials = sum(half.is_target.sum() for half in halves), sum(map(len, halves))
    people = len(np.unique(sides(halves)))
    return f"{people} people in {targets:,} target and {trials - targets:,} impostor trials"

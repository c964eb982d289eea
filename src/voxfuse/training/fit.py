"""From a corpus and a recipe to a system."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.evaluation.metrics import eer
from voxfuse.features.speech import SpeechDetector
from voxfuse.io.corpora.listed import check_headers
from voxfuse.io.corpus import Corpus, read_corpus
from voxfuse.io.text import FilePath
from voxfuse.matchers.base import Matcher
from voxfuse.matchers.embedding import EmbeddingMatcher, EmbeddingSettings
from voxfuse.matchers.kinds import MATCHERS
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.system.extractor import Extractor
from voxfuse.system.pretrained import load_network
from voxfuse.system.recipe import Recipe
from voxfuse.system.system import System
from voxfuse.training.augmentation import COPIES, Augmenter
from voxfuse.training.card import corpus_facts, label_notes, measure, network_notes
from voxfuse.training.fusion import fit_fusion, settle_cohorts
from voxfuse.training.held_out import HeldOut, fit_scorer, score_held_out
from voxfuse.training.plan import MIN_HELD_OUT, Plan, Utterance, make_plan, network_marks
from voxfuse.training.trials import TrialSide, draw_trials, pooled_items
from voxfuse.types import Floats, Progress, no_progress

_FRONT_TAKES = 400
"""The most recordings that a background mixture is fitted on."""


def train(
    corpus: FilePath | Corpus,
    *,
    recipe: FilePath | Recipe = "default",
    credit: str = "",
    jobs: Workers = None,
    cache: bool = True,
    progress: Progress = no_progress,
) -> System:
    """Fit a recipe. `credit` is the corpus's source and licence, for the card."""
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
    corpus = corpus if isinstance(corpus, Corpus) else read_corpus(corpus)
    matchers = {name: _unfitted(settings) for name, settings in recipe.matchers.items()}
    networks = {name: one for name, one in matchers.items() if isinstance(one, EmbeddingMatcher)}
    plan = make_plan(corpus, recipe.training, heard=network_marks(matchers))
    check_headers(utterance.source for utterance in plan.utterances)
    seed, kept = recipe.training.seed, AnalysisCache.open(enabled=cache)

    detector = SpeechDetector.of(recipe.speech)
    maker = Augmenter(Extractor(matchers, recipe.min_speech_s, detector=detector), seed, kept)
    extractor = replace(maker.extractor, matchers=_fit_extractors(maker, plan, jobs, progress))
    maker = replace(maker, extractor=extractor)
    found = map_in_workers(
        maker.items, plan.utterances, jobs=jobs, stage="Analysing", progress=progress
    )
    items = [item for copies in found for item in copies]

    random, matchers = np.random.default_rng(seed), dict(extractor.matchers)
    tested = _held_out_items(items, plan, corpus)
    tested += pooled_items(tested, extractor, random)
    pairs = draw_trials(tested, plan.sexes, recipe.training.trials, random)
    fit = partial(fit_scorer, matchers, recipe.cohorts, seed=seed)
    held_out = score_held_out(fit, items, tested, pairs, seed=seed, progress=progress)
    recipe, held_out, cohort_costs = settle_cohorts(recipe, held_out)
    calibration = fit_fusion(recipe, held_out, progress=progress)
    scorer, fusion = fit_scorer(matchers, recipe.cohorts, items, seed=seed), calibration.fusion
    settings = {name: matcher.settings for name, matcher in matchers.items()}
    search = recipe.search or min(networks, key=partial(_held_out_eer, held_out), default=None)
    recipe = recipe.model_copy(update={"matchers": settings, "search": search})
    originals = [item for item in items if (item.channel, item.length) == COPIES[0]]
    card = {
        "name": recipe.name,
        "corpus": corpus_facts(corpus, originals, tested, credit),
        "networks": {name: one.settings.licence for name, one in networks.items()},
        "notes": network_notes(matchers) + label_notes(plan.sexes, has_sessions=plan.has_sessions),
        "cohorts": {n: cost | {"used": n in recipe.cohorts} for n, cost in cohort_costs.items()},
        **measure(held_out, calibration),
    }
    return System.fitted(recipe, detector, scorer, fusion, card)


def _unfitted(settings: Any) -> Matcher[Any]:
    if isinstance(settings, EmbeddingSettings):
        return load_network(settings)
    return MATCHERS[settings.kind](settings)


def _fit_extractors(
    maker: Augmenter, plan: Plan, jobs: Workers, progress: Progress
) -> dict[str, Matcher[Any]]:
    """Fit the background mixtures, on speakers who take no part in the calibration."""
    matchers = dict(maker.extractor.matchers)
    learners = {name: one for name, one in matchers.items() if one.learns_extractor}
    utterances: list[Utterance] = [
        utterance for utterance in plan.utterances if utterance.speaker not in plan.held_out
    ]
    utterances = utterances[:: 1 + len(utterances) // (_FRONT_TAKES + 1)] if learners else []
    work = replace(maker, extractor=replace(maker.extractor, matchers=learners)).extractor_material
    material: dict[str, list[Floats]] = {name: [] for name in learners}
    for found in map_in_workers(work, utterances, jobs=jobs, stage="Reading", progress=progress):
        for name, rows in found.items():
            material[name] += rows
    for name, matcher in learners.items():
        frames = np.concatenate(material.pop(name) or [np.empty((0, 0))])
        matchers[name] = matcher.fit_extractor(frames, seed=maker.seed, progress=progress)
    return matchers


def _held_out_items(items: Sequence[TrialSide], plan: Plan, corpus: Corpus) -> list[TrialSide]:
    """The items of the held-out speakers who still have speech in two sessions."""
    sessions = {(item.speaker, item.session) for item in items if item.speaker in plan.held_out}
    speakers, counts = np.unique([speaker for speaker, _ in sessions], return_counts=True)
    usable = set(speakers[counts > 1].tolist())
    if len(usable) < MIN_HELD_OUT:
        raise TooLittleSpeechError(
            f"{corpus.name}: too little speech: {len(usable)} speakers have some in two sessions, "
            f"need {MIN_HELD_OUT}"
        )
    return [item for item in items if item.speaker in usable]


def _held_out_eer(held_out: HeldOut, matcher: str) -> float:
    return eer(held_out.table.columns[f"{matcher}.score"], held_out.table.is_target)

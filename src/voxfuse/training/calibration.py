"""From a system and a relevant population to a system that is calibrated and validated on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from voxfuse.casework.case import Options, command_line
from voxfuse.casework.phonetics import with_measures
from voxfuse.casework.validation import CARD_KEY, Side, Validation
from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.sample import Sample
from voxfuse.io.corpora.listed import check_headers
from voxfuse.io.corpus import Corpus, read_corpus
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath, content_hash
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.workers import Workers
from voxfuse.system.system import System
from voxfuse.training.augmentation import fullest_piece
from voxfuse.training.card import corpus_facts, label_notes, measure, network_notes
from voxfuse.training.fusion import adapt_fusion
from voxfuse.training.held_out import adapt_scorer, score_held_out
from voxfuse.training.plan import MIN_HELD_OUT, is_marked, network_marks
from voxfuse.training.population import Population, crosses_sessions, plan_population
from voxfuse.training.record import record
from voxfuse.training.sides import SideMaker, Sides
from voxfuse.training.simulation import TargetCondition
from voxfuse.training.trials import TrialSide, cross_trials
from voxfuse.types import Progress, no_progress

_TRIALS = 40_000


def calibrate(
    corpus: FilePath | Corpus,
    *,
    system: System | FilePath | None = None,
    known: str | None = None,
    questioned: str | None = None,
    like: FilePath | None = None,
    known_like: Sequence[FilePath] = (),
    credit: str = "",
    jobs: Workers = None,
    cache: bool = True,
    progress: Progress = no_progress,
) -> System:
    """Adapt a system's back ends, cohorts and calibration to a population, and validate it.

    `known` and `questioned` name conditions of the manifest. The questioned side is cut and
    degraded to be `like` a recording, and the known side to be like those of `known_like`; each is
    a path with any `@` selectors. References that `system` made stay valid.
    """
    parent = System.load(system)
    corpus = corpus if isinstance(corpus, Corpus) else read_corpus(corpus)
    settings, seed = parent.recipe.training, parent.recipe.training.seed
    heard = network_marks(parent.scorer.matchers)
    population = plan_population(corpus, settings, known=known, questioned=questioned, heard=heard)
    check_headers(utterance.source for utterance in (*population.known, *population.questioned))
    likes = [list(map(Source.parse, names)) for names in (known_like, [like] if like else [])]
    conditions = [[_target_condition(parent, source) for source in sources] for sources in likes]

    extractor = with_measures(parent.extractor)
    maker = SideMaker(extractor, settings, AnalysisCache.open(enabled=cache), jobs, progress)
    sides = maker.sides(population, *conditions)
    tested = _tested(sides, population, corpus)
    pairs = cross_trials(tested, population.sexes, _TRIALS, np.random.default_rng(seed))
    adapt = partial(adapt_scorer, parent.scorer, seed=seed)
    held_out = score_held_out(adapt, sides.recordings, tested, pairs, seed=seed, progress=progress)
    calibration = adapt_fusion(parent.fusion, held_out, progress=progress)
    scorer, fusion = adapt(sides.recordings), calibration.fusion

    options: Options = {
        "--system": [parent.name if system is None or system is parent else system],
        "--known": [known],
        "--questioned": [questioned],
        "--like": [like],
        "--known-like": known_like,
        "--out": ["DIR"],
    }
    validation = Validation(
        corpus=corpus.name,
        command=command_line(["calibrate", corpus.name], options),
        parent=parent.name,
        parent_fingerprint=parent.fingerprints.calibration,
        sides={"known": _side(known, likes[0]), "questioned": _side(questioned, likes[1])},
        **record(population, sides, held_out, calibration, scorer, extractor),
    )
    name = f"{parent.name} on {Path(corpus.name).resolve().stem}"
    recipe = parent.recipe.model_copy(update={"name": name})
    facts = corpus_facts(corpus, sides.recordings, tested, credit)
    earlier = parent.card["corpus"].get("sessions", "").split()
    card = parent.card | {
        "name": name,
        "corpus": facts | {"sessions": " ".join([*earlier, facts["sessions"]])},
        "parents": [*parent.card.get("parents", []), _parent_facts(parent)],
        "notes": _notes(parent, population, set(earlier)),
        "cohorts": {},
        **measure(held_out, calibration),
        CARD_KEY: validation.model_dump(mode="json"),
    }
    return parent.changed(recipe=recipe, scorer=scorer, fusion=fusion, card=card)


def _target_condition(system: System, source: Source) -> TargetCondition:
    sample = Sample(
        replace(fullest_piece(source, system.detector).recording, face=None), system.detector
    )
    replace(system.extractor, matchers={}).probe(sample)  # refuses too little speech
    return TargetCondition.of(sample)


def _side(condition: str | None, likes: Sequence[Source]) -> Side:
    return Side(condition=condition, like={one.name: content_hash(one.path).hex() for one in likes})


def _tested(sides: Sides, population: Population, corpus: Corpus) -> list[TrialSide]:
    """The models and probes of the speakers that no network has heard."""
    sessions: list[tuple[set[int], set[int]]] = [(set(), set()) for _ in population.entries]
    for side, items in enumerate((sides.singles, sides.probes)):
        for item in items:
            if item.speaker not in population.heard:
                sessions[item.speaker][side].add(item.session)
    usable = sum(crosses_sessions(*own) for own in sessions)
    if usable < MIN_HELD_OUT:
        raise TooLittleSpeechError(
            f"{corpus.name}: too little speech: {usable} speakers have some on both sides in "
            f"different sessions, need {MIN_HELD_OUT}"
        )
    return [one for one in (*sides.models, *sides.probes) if one.speaker not in population.heard]


def _parent_facts(parent: System) -> dict[str, str | int]:
    corpus = parent.card["corpus"]
    return {"name": parent.name, "speakers": corpus["speakers"], "credit": corpus["credit"]}


def _notes(parent: System, population: Population, earlier: set[str]) -> list[str]:
    notes = network_notes(parent.scorer.matchers)
    notes += label_notes(population.sexes, has_sessions=population.has_sessions)
    if population.heard:
        notes.append(
            f"{len(population.heard)} of the population's speakers trained the system's network, "
            "so they are in no validation trial."
        )
    tried = (own for at, own in enumerate(population.entries) if at not in population.heard)
    if seen := sum(is_marked(own, earlier) for own in tried):
        notes.append(
            f"{seen} of the population's speakers have the same labels as speakers that "
            f"`{parent.name}` was fitted on. If they are the same people, the validation's figures "
            "are too good."
        )
    return notes

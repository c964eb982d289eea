"""From a system and a relevant population to a system that is calibrated and validated on it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from voxfuse.casework.commands import command, parse_exhibit
from voxfuse.casework.phonetics import with_measures
from voxfuse.casework.validation import CARD_KEY, Side, Validation
from voxfuse.features.sample import Sample
from voxfuse.io.corpora.corpus import Corpus
from voxfuse.io.corpora.listed import check_headers
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath, content_hash
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.runtime.workers import Workers
from voxfuse.simulation.conditions import TargetCondition
from voxfuse.system.registry import system_name
from voxfuse.system.system import System
from voxfuse.tasks.diarization import located, read_located
from voxfuse.training.augmentation import fullest_piece
from voxfuse.training.card import corpus_facts, data_notes, measure
from voxfuse.training.case_sides import CaseSideMaker
from voxfuse.training.held_out import HeldOut
from voxfuse.training.nested import adapt_and_validate
from voxfuse.training.plan import Plan, is_listed, make_plan, network_sessions
from voxfuse.training.record import record
from voxfuse.training.trials import TrialSide, case_trials, speakers_with_targets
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

    References that `system` made stay valid. The validation is nested, and the new system's card
    holds its trials; `voxfuse.reports.write_validation_tables` writes them out.

    Args:
        corpus: At least 12 speakers, 8 of them with a known and a questioned recording from
            different sessions.
        system: The system to start from.
        known, questioned: Conditions of the manifest; by default every recording serves.
        like: A recording, with any `@` selectors. The questioned side is cut and degraded to be
            like it.
        known_like: Likewise for the known side, which pools as many sessions as there are of these.
        credit: The corpus's source and licence, for the card.
        jobs: A number of processes, by default one per core.
        cache: Whether to keep and reuse the analysis of each file.

    Examples:
        >>> calibrate("examples", like="examples/john-1.flac")
        Traceback (most recent call last):
        voxfuse.errors.InputError: examples/cori-1.flac: cannot tell whose speech this is...
    """
    words = []
    if not isinstance(corpus, Corpus) and not isinstance(system, System):
        options: dict[str, Sequence[object]] = {
            "--system": [system_name(system)],
            "--known": [known],
            "--questioned": [questioned],
            "--like": [like],
            "--known-like": known_like,
            "--credit": [credit],
        }
        words = command("calibrate", [corpus], options)
    parent = System.load(system)
    corpus = read_located(corpus, parent)
    settings, seed = parent.recipe.training, parent.recipe.training.seed
    plan = make_plan(
        [corpus], settings, network_sessions(parent.scorer.matchers), (known, questioned)
    )
    check_headers(utterance.source for utterance in (*plan.known, *plan.questioned))
    likes = [list(map(parse_exhibit, names)) for names in (known_like, [like] if like else [])]
    conditions = [[_target_condition(parent, source) for source in sources] for sources in likes]

    extractor = with_measures(parent.extractor)
    maker = CaseSideMaker(extractor, settings, AnalysisCache.open(enabled=cache), jobs, progress)
    sides = maker.sides(plan, *conditions)
    speakers_with_targets(plan, _untrained(plan, sides.singles), _untrained(plan, sides.probes))
    tested = _untrained(plan, [*sides.models, *sides.probes])
    pairs = case_trials(tested, plan.sexes, _TRIALS, np.random.default_rng(seed))
    held_out = HeldOut.unscored(tested, pairs, plan, parent.scorer.matchers)
    validated = adapt_and_validate(parent, sides.recordings, held_out, seed=seed, progress=progress)

    earlier = parent.card["corpus"].get("sessions", "").split()
    in_trials, listed = {side.speaker for side in tested}, set(earlier)
    seen = sum(is_listed(plan.speakers[speaker].entries, listed) for speaker in in_trials)
    validation = Validation(
        corpus=corpus.name,
        command=shlex.join(words),
        folder=str(Path.cwd()),
        parent=parent.name,
        parent_fingerprint=parent.fingerprints.calibration,
        sides={"known": _side(known, likes[0]), "questioned": _side(questioned, likes[1])},
        seen_by_parent=seen,
        **record(plan, sides, held_out, validated, extractor),
    )
    name = f"{parent.name} on {Path(corpus.name).resolve().stem}"
    recipe = parent.recipe.model_copy(update={"name": name})
    facts = corpus_facts(plan, sides.recordings, tested, credit)
    card = parent.card | {
        "name": name,
        "corpus": facts | {"sessions": " ".join([*earlier, facts["sessions"]])},
        "parents": [*parent.card.get("parents", []), _parent_facts(parent)],
        "notes": _notes(parent, plan, seen),
        "cohorts": {},
        "panel": [],
        **measure(plan, held_out, validated.calibration),
        CARD_KEY: validation.model_dump(mode="json"),
    }
    fusion = validated.calibration.fusion
    return parent.changed(recipe=recipe, scorer=validated.scorer, fusion=fusion, card=card)


def _target_condition(system: System, source: Source) -> TargetCondition:
    piece = fullest_piece(located(source, system), system.detector)
    sample = Sample(piece.recording, system.detector)
    found = system.extractor.extract(sample, cues=(), count_voices=source.voice is None)
    replace(found, is_file=True).require_voice()
    return TargetCondition.of(sample)


def _side(condition: str | None, likes: Sequence[Source]) -> Side:
    return Side(
        condition=condition, like={like.name: content_hash(like.path).hex() for like in likes}
    )


def _untrained(plan: Plan, sides: Sequence[TrialSide]) -> list[TrialSide]:
    return [side for side in sides if not plan.speakers[side.speaker].trained_network]


def _parent_facts(parent: System) -> dict[str, str | int]:
    corpus = parent.card["corpus"]
    return {"name": parent.name, "speakers": corpus["speakers"], "credit": corpus["credit"]}


def _notes(parent: System, plan: Plan, seen: int) -> list[str]:
    notes = data_notes(plan, parent.scorer.matchers)
    if trained := sum(speaker.trained_network for speaker in plan.speakers):
        notes.append(
            f"{trained} of the population's speakers trained the system's network, so they are in "
            "no validation trial."
        )
    if seen:
        notes.append(
            f"{seen} of the population's speakers have the same labels as speakers that "
            f"`{parent.name}` was fitted on. If they are the same people, the validation's figures "
            "are too good."
        )
    return notes

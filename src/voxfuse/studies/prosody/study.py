"""From a corpus to the findings of `voxfuse study prosody`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from statistics import median

import numpy as np

from voxfuse.errors import InputError, needs_extra
from voxfuse.features.phonetics.units import UnitKind
from voxfuse.features.speech.alignment import has_aligner
from voxfuse.io.corpora.corpus import Corpus, Entry
from voxfuse.io.corpora.listed import check_headers
from voxfuse.io.scores import ScoreTable
from voxfuse.io.text import FilePath
from voxfuse.runtime.workers import Workers
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.findings import Findings
from voxfuse.studies.prosody.protocol import MIN_SIDES, SessionTrials, make_splits
from voxfuse.studies.prosody.scores import MeasuredSplit, Scoring, find_words
from voxfuse.studies.prosody.systems import VariantResults, all_matchers, best_matchers
from voxfuse.studies.prosody.tables import Chapter
from voxfuse.tasks.diarization import read_located
from voxfuse.types import Progress, Seconds, no_progress

_RARE = 0.1
"""A feature is reported if it gives no score in more than this share of the trials."""
_LIMITS_S = (15, 30, 60, 120, 240, 480, 960)
"""The shortened enrolments. Those over two thirds of a whole one are left out."""


def study_prosody(
    corpus: FilePath | Corpus,
    out: FilePath,
    *,
    words: bool = True,
    seed: int = 0,
    jobs: Workers = None,
    progress: Progress = no_progress,
) -> Findings:
    """Run chapter 3 on syllable-like units, and with `words` on words as well.

    A file's words come from its timing file, else from aligning its text, else from recognition.
    `voxfuse.studies` has the other arguments.
    """
    corpus = read_located(corpus)
    splits = make_splits(corpus, seed=seed)
    measured = [entry for split in splits for entry in split.measured]
    untimed = [entry for entry in measured if not entry.source.words] if words else []
    if untimed and not has_aligner():
        raise InputError(
            f"{corpus.name}: {len(untimed):,} files have no word timings. Give the manifest a "
            f"`words` column, pass --no-words, or have them aligned, which {needs_extra('align')}"
        )
    check_headers(entry.source for entry in corpus)
    for entry in measured:
        entry.source.digest()  # Reads the timings, so that a bad file stops the run now.
    run = Scoring(corpus.name, Checkpoints.open(out), seed, jobs, progress)
    found = run.map(partial(find_words, run.checkpoints), untimed, "Finding words")
    recognised = list(compress(untimed, [not timed["aligned"][0] for timed in found]))

    units: list[UnitKind] = ["words", "syllables"] if words else ["syllables"]
    systems, fixed_systems = all_matchers(units), best_matchers(units, adaptive=False)
    halves = [run.measure(split, [*systems.values(), *fixed_systems.values()]) for split in splits]
    whole_s = _median_enrolment(halves, [half.trials for half in halves])
    versions = [
        [half.trials.shortened(limit, half.speech, seed=seed) for half in halves]
        for limit in _LIMITS_S
        if limit <= 2 / 3 * whole_s
    ]
    scored = []
    for index, half in enumerate(halves):
        conditions = [(half.trials, systems), (half.trials, fixed_systems)]
        conditions += [(version[index], best_matchers(units)) for version in versions]
        scored.append(run.score(half, conditions))
    results, fixed, *shortened = map(VariantResults, *scored)
    seconds = [*(_median_enrolment(halves, version) for version in versions), whole_s]
    by_enrolment = list(zip(seconds, [*shortened, results], strict=True))
    chapter = Chapter(results, units, fixed, by_enrolment)
    scores = {kind: results.singly(kind) for kind in units}
    facts = {"Corpus": corpus.name, "Seed": str(seed), **_protocol_facts(halves, results.both)}
    if words:
        facts["Words"] = (
            f"from timing files for {len(measured) - len(untimed):,} files, aligned for "
            f"{len(untimed) - len(recognised):,}, recognised for {len(recognised):,}"
        )
    warnings = _protocol_warnings(corpus, halves, measured)
    if failed := [entry for entry in recognised if entry.text]:
        warnings.append(
            f"files whose text could not be aligned, so that words were recognised: {_some(failed)}"
        )
    warnings += _missing_warnings(scores)
    title = "Prosody, jitter and shimmer beside the spectrum (Farrús, chapter 3)"
    files = {f"scores-{kind}": table for kind, table in scores.items()}
    return Findings(title, facts, chapter.tables(progress), chapter.plots(), warnings, files)


def _median_enrolment(halves: Sequence[MeasuredSplit], trials: Sequence[SessionTrials]) -> Seconds:
    pairs = zip(halves, trials, strict=True)
    return median(half.seconds(*sides) for half, its_trials in pairs for sides in its_trials.models)


def _protocol_facts(halves: Sequence[MeasuredSplit], table: ScoreTable) -> dict[str, str]:
    sides = median(len(model) for half in halves for model in half.trials.models)
    model_s = _median_enrolment(halves, [half.trials for half in halves])
    test_s = median(half.seconds(test) for half in halves for test in half.trials.tests)
    tested = (len({test[0].speaker for test in half.trials.tests}) for half in halves)
    cohorts = (len(half.trials.cohort) for half in halves)
    targets = int(table.is_target.sum())
    return {
        "Speakers": "{} and {} tested in the two splits, with cohorts of {} and {} others".format(
            *tested, *cohorts
        ),
        "Trials": f"{targets:,} targets across sessions and {len(table) - targets:,} impostors; "
        "the thesis has 1,343 and 2,381",
        "Speech (medians)": f"a model has {sides:g} sides and {model_s:.0f} s, a test "
        f"{test_s:.0f} s; the thesis has 8 sides of telephone calls for a model and one for a test",
        "Pitch": "the range is fitted to each file; the thesis implies a fixed floor of 75 Hz",
        "Fusion": "each split is fused with the other's statistics and weights, and both are "
        "measured; from Table 3.3 on, the thesis measures splits 1-3 only",
    }


def _protocol_warnings(
    corpus: Corpus, halves: Sequence[MeasuredSplit], measured: Sequence[Entry]
) -> list[str]:
    warnings = []
    if not corpus.has_sessions:
        warnings.append(
            "the corpus has no session labels, so each file counts as a session; "
            "if files share one, the error rates are too low"
        )
    if not all(entry.sex in ("F", "M") for entry in measured):
        warnings.append("not every speaker's sex is given, so some impostors may be of another")
    if left := [entry for entry in measured if all(entry not in s.references for s in halves)]:
        warnings.append(f"files left out for too little speech: {_some(left)}")
    models = [sides for half in halves for sides in half.trials.models]
    if few := sum(len(sides) < MIN_SIDES for sides in models):
        warnings.append(f"{few} of {len(models)} models have under 3 files, so a smaller k than 3")
    return warnings


def _missing_warnings(scores: Mapping[UnitKind, ScoreTable]) -> Iterator[str]:
    for kind, table in scores.items():
        shares = {name: np.isnan(column).mean() for name, column in table.columns.items()}
        if rare := [f"{name} {share:.0%}" for name, share in shares.items() if share > _RARE]:
            yield (
                f"on {kind}, some features are too rare to score every trial; such trials count "
                "as rejected, or in a fusion as no evidence, and with over half there is no EER: "
                + ", ".join(rare)
            )


def _some(entries: Sequence[Entry]) -> str:
    return f"{len(entries):,}, such as {entries[0].source}"

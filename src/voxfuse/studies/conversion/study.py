"""The whole study, from a corpus to its findings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from voxfuse.conversion.mapping import LEAST_SENTENCES
from voxfuse.errors import InputError, some_lines
from voxfuse.io.corpora.corpus import distinct_digests
from voxfuse.io.scores import LOG10_LR
from voxfuse.io.source import load_whole
from voxfuse.io.text import FilePath
from voxfuse.runtime.workers import Workers, map_in_workers
from voxfuse.store.decision import verify_threshold
from voxfuse.studies.attacks import attack_tables
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.conversion import tables, trials
from voxfuse.studies.conversion.tables import AttackResults
from voxfuse.studies.conversion.trials import AttackTrials, EnrolledVoice, Reader, converted
from voxfuse.studies.findings import Findings, Table, TablePlot
from voxfuse.system.system import System
from voxfuse.types import Hertz, Progress, no_progress

SIZES = (10, 30, 80)
_FEMALE_FROM_HZ: Hertz = 160
_FEW_VOICES = 10


def study_conversion(
    corpus: FilePath,
    out: FilePath,
    *,
    system: System | FilePath | None = None,
    conversions: Sequence[FilePath] = (),
    sizes: Sequence[int] = SIZES,
    enrolment: int = 10,
    threshold: float | None = None,
    seed: int = 0,
    jobs: Workers = None,
    progress: Progress = no_progress,
) -> Findings:
    """Convert every voice into every other, with mappings trained on each of `sizes` sentences.

    `enrolment` sentences enrol a voice, `conversions` are folders of conversions made elsewhere,
    and `threshold` is the log10 LR to accept from. `voxfuse.studies` has the other arguments.
    """
    sizes = sorted(set(sizes))
    if min(sizes, default=0) < LEAST_SENTENCES or enrolment < 1:
        raise InputError(f"a mapping needs at least {LEAST_SENTENCES} sentences, and enrolment 1")
    voices = trials.read_voices(corpus, training=sizes[-1], enrolment=enrolment)
    folders = {f"Made elsewhere: {Path(folder).resolve().name}": folder for folder in conversions}
    if len(folders) < len(conversions):
        raise InputError(f"folders of conversions need different names:{some_lines(conversions)}")
    external = {kind: trials.read_conversions(path, [*voices]) for kind, path in folders.items()}
    system = System.load(system)
    threshold = verify_threshold(system, threshold=threshold)
    sources = [source for voice in voices.values() for source in voice.sources]
    others = [source for pairs in external.values() for files in pairs.values() for source in files]
    digests = distinct_digests(sources + others)[: len(sources)]
    for source in others:
        load_whole(source)  # They are scored last; a damaged one should not wait until then.
    checkpoints = Checkpoints.open(out, list(voices.values()), digests, system.fingerprints, seed)

    in_workers = partial(map_in_workers, jobs=jobs, progress=progress)
    enrol = partial(trials.enrolment_of, system, checkpoints, seed)
    found = in_workers(enrol, list(voices.values()), stage="Analysing voices")
    enrolments = dict(zip(voices, found, strict=True))
    disguises = [trials.SHIFTED, *map(converted, sizes), *external]
    kinds = (trials.GENUINE, trials.RESYNTHESISED, trials.IMPOSTOR, *disguises)
    outcomes: trials.Outcomes = {kind: {} for kind in kinds}
    attack = AttackTrials(voices, enrolments, external, sizes, system, checkpoints, seed)
    for done in in_workers(attack, list(product(voices, voices)), stage="Converting and scoring"):
        for kind, pairs in done.items():
            outcomes[kind] |= pairs

    is_high = {name: enrolments[name].f0_hz >= _FEMALE_FROM_HZ for name in voices}
    sexes = {name: voice.sex or ("F" if is_high[name] else "M") for name, voice in voices.items()}
    results = AttackResults(outcomes, sexes, sizes)
    facts = {"Corpus": str(corpus), **_facts(results, voices, enrolments), "System": system.label}
    shown, plots = _tables_and_plots(results, disguises, system, threshold)
    return Findings("Converted voices", facts, shown, plots, list(_warnings(results, voices)))


def _tables_and_plots(
    results: AttackResults, disguises: Sequence[str], system: System, threshold: float
) -> tuple[list[Table], list[TablePlot]]:
    scores = {kind: results.pooled(kind) for kind in results.outcomes}
    acceptance, evidence = attack_tables(system, scores, threshold=threshold)
    split = results.groups([trials.IMPOSTOR, *disguises], (tables.WITHIN, tables.ACROSS))
    scores = {f"{kind}, {group.lower()}": results.pooled(kind, group) for kind, group in split}
    by_sex, _ = attack_tables(system, scores, threshold=threshold)
    size = min(results.sizes, key=lambda count: abs(count - 30))
    shown = [
        tables.originals(results),
        *(tables.matrices(results, count) for count in results.sizes),
        tables.by_sex(results, disguises),
        tables.distortions(results),
        acceptance,
        replace(by_sex, name="acceptance-by-sex", title=f"{by_sex.title}, by sex", notes=()),
        evidence,
    ]
    title = f"Figure 5.3: conversions identified, {size} training sentences"
    return shown, [
        TablePlot("figure-5.3", title, tables.by_pair(results, size), "Taken for (%)"),
        TablePlot("acceptance", acceptance.title, acceptance, "Accepted (%)"),
    ]


def _facts(
    results: AttackResults, voices: Mapping[str, Reader], enrolments: Mapping[str, EnrolledVoice]
) -> dict[str, str]:
    first = next(iter(voices.values()))
    facts = {
        "Voices": "; ".join(
            f"{name} ({results.sexes[name]}{'' if voices[name].sex else ' by its pitch'}, "
            f"{enrolments[name].f0_hz:.0f} Hz)"
            for name in results.voices
        ),
        "Sentences": f"{', '.join(map(str, results.sizes))} to train a mapping, "
        f"{len(first.enrolment)} others to enrol and {len(first.tests)} others to test; the thesis "
        "has 10, 30 and 80, then 10 and 100",
    }
    if places := results.counterparts:
        beside = ", ".join(f"{tables.VOICES[at]} beside {name}" for name, at in places.items())
        facts["Published cells"] = f"are for other people, placed by sex and order: {beside}"
    return facts


def _warnings(results: AttackResults, voices: Mapping[str, Reader]) -> Iterator[str]:
    mismatched = {
        frozenset(str(voices[name].training[index]) for name in pair): None
        for pair, found in results.outcomes[converted(results.sizes[-1])].items()
        for index in np.flatnonzero(found["left_out"])
    }
    for files in mismatched:
        yield f"{' and '.join(sorted(files))} do not seem to hold the same words: left out"
    unscored = {kind: np.isnan(results.pooled(kind)[LOG10_LR]) for kind in results.outcomes}
    if short := [f"{kind} {x.sum()}/{len(x)}" for kind, x in unscored.items() if x.any()]:
        yield f"too little speech for the system, and so rejected: {'; '.join(short)}"
    if len(voices) < _FEW_VOICES:
        yield f"with only {len(voices)} voices, intervals understate how other voices may differ"

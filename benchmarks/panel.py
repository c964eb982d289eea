"""A system's error rates on the panel of eleven kinds of recordings.

    python benchmarks/panel.py WORK [--system SYSTEM] [--row CORPUS/CONDITION]... [--card]

WORK keeps the panel's audio. A row whose speech is not on this computer is left out. After a whole
run of `default` or `campplus` on `$VOXFUSE_SHARED`, the figures are written into the README and
docs/accuracy.md. `--card` also writes them into the system's card. The exit status is 1 if a row's
Cllr reaches 1 or too many of its non-target trials reach a ratio of 10 or 100.
"""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from panel_corpora import is_shared
from panel_trials import read_clips, trial_list
from tables import publish, published

import voxfuse
from voxfuse.cli.output import progress_bars
from voxfuse.evaluation.metrics import cllr, eer, min_cllr
from voxfuse.evaluation.resampling import Interval, Speakers, resample
from voxfuse.system.registry import find_system

NAMES = {
    ("eval", "clean"): "audiobooks",
    ("eval", "phone"): "simulated telephone",
    ("eval", "background"): "shared background",
    ("studio", "clean"): "one studio",
    ("german", "clean"): "strong emotions",
    ("children", "clean"): "children",
    ("accented", "clean"): "second language",
    ("eval", "long"): "30 s passages",
    ("eval", "long-phone"): "30 s by telephone",
    ("eval", "speakerphone"): "one speakerphone",
    ("eval", "whisper"): "simulated whisper",
}
MAIN_ROWS = list(NAMES)[:7]
"""The means are over these."""
MEAN = "mean (geometric for EER)"
LONG_ROWS = [("eval", "long"), ("eval", "long-phone")]
ACTED = ("studio", "german")
SAME_EMOTION = ", same emotion"
SYSTEMS = {"default": "Default", "campplus": "CAM++"}
HEADER = ["Recordings", "EER %", "Cllr", "minCllr"]
HEADER += ["Non-targets ≥10, %", "Non-targets ≥100, %", "Targets ≥10, %"]
DIGITS = (1, 2, 2, 1, 2, 0)


class Figures(NamedTuple):
    """The EER and the shares are in %."""

    eer: float
    cllr: float
    min_cllr: float
    nontargets_at_10: float
    nontargets_at_100: float
    targets_at_10: float

    @classmethod
    def of(cls, table):
        ratios, ranks = table.columns["log10_lr"], table.ranking("log10_lr")
        is_target = table.is_target
        shares = (ratios[~is_target] >= 1, ratios[~is_target] >= 2, ratios[is_target] >= 1)
        costs = cllr(ratios, is_target), min_cllr(ranks, is_target)
        return cls(100 * eer(ranks, is_target), *costs, *(100 * share.mean() for share in shares))

    @classmethod
    def mean(cls, rows):
        rates, *others = np.transpose(rows)
        return cls(np.exp(np.log(rates).mean()), *np.mean(others, axis=1))

    @property
    def misleads(self):
        return self.cllr >= 1 or self.nontargets_at_10 > 5 or self.nontargets_at_100 > 0.5

    def cells(self):
        return [f"{value:.{digits}f}" for value, digits in zip(self, DIGITS, strict=True)]


def in_the_same_emotion(table, bench):
    """Keep every target trial, and the non-target trials in which both act one emotion."""
    clips = read_clips(bench)
    enrolled, probed = (
        np.array([clips[Path(file).stem].style for file in side])
        for side in (table.enrolments, table.probes)
    )
    return table.take(table.is_target | (enrolled == probed))


def fusion_gain(tables, cue):
    """Say how far fusion lowers one cue's geometric mean EER, with an interval over speakers."""
    clips = [[Path(file).stem for file in (*one.enrolments, *one.probes)] for one in tables]
    names = [[clip.rsplit("-", 2)[0] for clip in own] for own in clips]
    everybody, rates, replicates = np.unique(np.concatenate(names)), [], []
    for table, own in zip(tables, names, strict=True):
        speakers = Speakers(*np.searchsorted(everybody, own).reshape(2, -1), "speakers")
        # A refused trial has no cue, and counts as no evidence on both sides.
        ranks = [np.nan_to_num(table.ranking(column)) for column in (cue, "log10_lr")]
        rates.append([eer(one, table.is_target) for one in ranks])
        replicates.append([resample(one, table.is_target, speakers)["eer"] for one in ranks])
    (alone, fused), (before, after) = (
        np.prod(one, axis=0) ** (1 / len(tables)) for one in (rates, replicates)
    )
    interval = Interval.of(1 - after[before > 0] / before[before > 0])
    return [
        f"{100 * alone:.1f}",
        f"{100 * fused:.1f}",
        f"{100 * (1 - fused / alone):.0f} ({100 * interval.low:.0f} to {100 * interval.high:.0f})",
    ]


def measure(work, rows, system, jobs):
    """Return figures by name, and the long rows' tables.

    The main rows come first, then their mean if all are there, and then the others.
    """
    main, others, acted, long = {}, {}, {}, []
    for row in rows:
        try:
            trials = trial_list(work, *row)
        except voxfuse.InputError as error:
            print(f"{NAMES[row]} is left out. {error}", file=sys.stderr)
            continue
        with progress_bars() as progress:
            table = voxfuse.score_trials(trials, system=system, jobs=jobs, progress=progress)
        (main if row in MAIN_ROWS else others)[NAMES[row]] = Figures.of(table)
        long += [table] if row in LONG_ROWS else []
        if row[0] in ACTED:
            acted[NAMES[row] + SAME_EMOTION] = Figures.of(in_the_same_emotion(table, trials.parent))
    if len(main) == len(MAIN_ROWS):
        main[MEAN] = Figures.mean(list(main.values()))
    return main | others | acted, long


def publish_panel(system, rows, *, standard):
    """Write EER and Cllr into the README, beside the other system's, and the rest into docs."""
    header = HEADER[:3]
    headline = [row[:3] for row in rows if not row[0].endswith(SAME_EMOTION)]
    if standard:
        header, old = published("headline")
        column, before = header.index(f"{SYSTEMS[system]}: EER %"), {row[0]: row for row in old}
        for row in headline:
            line = before.get(row[0], [row[0], *[""] * len(header[1:])])
            row[:] = *line[:column], *row[1:], *line[column + 2 :]
    publish("headline", header, headline, standard=standard)
    header, *others = ([row[0], *row[3:]] for row in (HEADER, *rows))
    publish(f"panel-{system}", header, others, standard=standard)


def main(arguments=None):
    choices = {"/".join(row): row for row in NAMES}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--system", default="default")
    parser.add_argument("--row", action="append", choices=choices)
    parser.add_argument("--card", action="store_true")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args(arguments)
    system = voxfuse.System.load(options.system)
    asked = [choices[name] for name in options.row or choices]
    measured, long = measure(options.work, asked, system, options.jobs)
    if not measured:
        sys.exit("No row could be measured.")
    rows = [[name, *figures.cells()] for name, figures in measured.items()]
    is_whole = all(name in measured and is_shared(row[0]) for row, name in NAMES.items())
    standard, facts = is_whole and options.system in SYSTEMS, {"panel": [HEADER, *rows]}
    publish_panel(options.system, rows, standard=standard)
    if len(long) == len(LONG_ROWS):
        cue = system.recipe.weighted[0]
        header = [
            "Recordings",
            f"`{cue}` alone: EER %",
            "All cues: EER %",
            "Gain, % (95% interval)",
        ]
        facts["panel_gain"] = [header, ["both rows of 30 s", *fusion_gain(long, cue)]]
        publish(f"gain-{options.system}", header, facts["panel_gain"][1:], standard=standard)
    if options.card:
        system.changed(card=system.card | facts).save(find_system(options.system)[0], replace=True)
    return any(figures.misleads for figures in measured.values())


if __name__ == "__main__":
    sys.exit(main())

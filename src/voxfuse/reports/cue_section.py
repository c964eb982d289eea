"""The table of each cue's own measures."""

from collections.abc import Mapping

from voxfuse.evaluation.cues import CueSummary
from voxfuse.reports.sections import Section, number, percent


def cue_section(cues: Mapping[str, CueSummary]) -> Section:
    rows = [
        [name, percent(c.eer), *map(number, (c.min_dcf, c.cllr, c.min_cllr)), f"{c.missing:,}"]
        for name, c in cues.items()
    ]
    return Section("Each cue alone", ["cue", "EER", "minDCF", "Cllr", "minCllr", "missing"], rows)

"""Measures as small tables of text, which the terminal and the HTML report both show."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from voxfuse.evaluation.resampling import Interval
from voxfuse.evaluation.summary import CueSummary, PairedComparison, Summary
from voxfuse.fusion.score_fusion import Ranked
from voxfuse.fusion.tree import FusionTree
from voxfuse.io.scores import LOG10_LR

_PAGE_CHARACTERS = 88
"""How many characters of a printed table fit across A4, with two between the columns."""
LONG_WORD = 20
"""A word of more characters, such as a path, may be broken between lines."""
_MOST_LABELS = 3


@dataclass(frozen=True)
class Section:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def split(self) -> Iterator[list[list[str]]]:
        """Yield tables, header first, that each fit across A4 and repeat the rows' labels."""
        columns = list(zip(self.header, *self.rows, strict=True))
        widths = [
            2 + min(max(map(len, [*title.split(), *cells]), default=0), LONG_WORD)
            for title, *cells in columns
        ]
        most = min(_MOST_LABELS, len(columns) - 1)
        identifying = (
            count
            for count in range(1, most + 1)
            if len({tuple(row[:count]) for row in self.rows}) == len(self.rows)
        )
        labels = list(range(next(identifying, 1)))
        parts = [labels]
        for column in range(len(labels), len(columns)):
            if sum(widths[place] for place in (*parts[-1], column)) > _PAGE_CHARACTERS:
                parts.append(labels)
            parts[-1] = [*parts[-1], column]
        for part in parts:
            yield [[row[place] for place in part] for row in (self.header, *self.rows)]


def percent(fraction: float) -> str:
    return "-" if math.isnan(fraction) else f"{fraction:.2%}"


def number(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.4f}"


_MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "eer": ("EER", percent),
    "min_dcf": ("minDCF", number),
    "actual_dcf": ("actual DCF", number),
    "cllr": ("Cllr", number),
    "min_cllr": ("minCllr", number),
    "sasv_eer": ("SASV-EER", percent),
}


def summary_sections(summary: Summary) -> list[Section]:
    sections = [_verification(summary), _at_threshold(summary)]
    if spoof := summary.spoof:
        interval = _span(summary.intervals.get("sasv_eer", summary.intervals["eer"]), percent)
        rows = [
            ["SV-EER", "nontargets", percent(spoof.sv_eer), ""],
            ["SPF-EER", "spoofs", percent(spoof.spf_eer), ""],
            ["SASV-EER", "both", percent(spoof.sasv_eer), interval],
        ]
        sections.append(Section("Spoofing", ["measure", "against", "value", "95% interval"], rows))
    if found := summary.identification:
        ranks = [[f"rank-{k}", percent(share)] for k, share in found.rank.items()]
        note = f"{found.probes:,} probes, with {found.mean_candidates:,.1f} candidates on average."
        rows = [["error", percent(found.error)], *ranks]
        sections.append(Section("Identification", ["measure", "value"], rows, [note]))
    if len(summary.columns) > 1:
        sections.append(_columns(summary))
    return sections


def _columns(summary: Summary) -> Section:
    header = ["column", "EER", "minCllr", "F-ratio", "missing", "SASV-EER"]
    shown = slice(None if summary.spoof else -1)
    rows = []
    for name, column in summary.columns.items():
        measures = [percent(column.eer), number(column.min_cllr), number(column.f_ratio)]
        rows.append([name, *measures, f"{column.missing:,}", percent(column.sasv_eer)][shown])
    return Section("Columns", header[shown], rows)


def _verification(summary: Summary) -> Section:
    counts, cost = summary.counts, summary.cost
    rows = [
        [title, show(getattr(summary, name)), _span(summary.intervals[name], show)]
        for name, (title, show) in _MEASURES.items()
        if name != "sasv_eer"
    ]
    impostors = f"{counts.nontargets:,} nontarget" if counts.nontargets else "the spoof"
    abstained = f" ({counts.abstentions:,} abstained)" if counts.abstentions else ""
    base = summary.log_base
    reading = {"e": "natural log", "none": "plain"}.get(base, f"base-{base} log")
    notes = [
        f"{counts.targets:,} target and {impostors} trials{abstained}. "
        f"Intervals resample {summary.resampled}.",
        f"The EER interpolates the ROC; on its convex hull it is "
        f"{percent(summary.eer_convex_hull)}. Wald interval, if trials were independent: "
        f"{_span(summary.eer_wald_interval, percent)}.",
        f"DCFs are normalised, with P(target) {cost['p_target']:g}, miss cost {cost['c_miss']:g} "
        f"and false accept cost {cost['c_false_accept']:g}.",
    ]
    if summary.eer == 0:
        notes.append("With no errors, resampling gives no interval; more speakers may show some.")
    if (summary.column, summary.log_base) != (LOG10_LR, "10"):
        notes.append(f"Cllr and the actual DCF read the scores as {reading} likelihood ratios.")
    return Section(
        f"Verification: {summary.column}", ["measure", "value", "95% interval"], rows, notes
    )


def _at_threshold(summary: Summary) -> Section:
    counts = summary.counts
    rates = [
        ("FAR", summary.far, summary.false_accepts, counts.nontargets or counts.spoofs),
        ("FRR", summary.frr, summary.false_rejects, counts.targets),
    ]
    if summary.spoof:
        rates.append(("IAPAR", summary.spoof.iapar, summary.spoof.accepted, counts.spoofs))
    rows = [[name, percent(rate), f"{errors:,} of {n:,}"] for name, rate, errors, n in rates]
    origin = "" if summary.threshold_given else ", the EER threshold of these trials"
    return Section(f"At {summary.threshold:.6g}{origin}", ["rate", "value", "errors"], rows)


def comparison_section(comparison: PairedComparison) -> Section:
    rows = []
    for name, found in comparison.differences.items():
        title, show = _MEASURES[name]
        values = map(show, (found.this, found.other, found.difference))
        p_value = "-" if math.isnan(found.interval.low) else f"{found.p_value:.3f}"
        rows.append([title, *values, _span(found.interval, show), p_value])
    header = ["measure", "this", "other", "difference", "95% interval", "p"]
    note = f"Paired on {comparison.trials:,} shared trials. A negative difference favours this one."
    return Section(f"Against {comparison.other}", header, rows, [note])


def ranking_section(ranking: Sequence[Ranked]) -> Section:
    rows = [[ranked.method, percent(ranked.eer), number(ranked.min_cllr)] for ranked in ranking]
    note = "Each trial is scored by a fold that never saw its speakers. Spoofs count as impostors."
    return Section(
        "Cross-validation on development data", ["method", "EER", "minCllr"], rows, [note]
    )


def tree_section(tree: FusionTree) -> Section:
    def rows(branch: FusionTree, name: str, indent: str) -> list[list[str]]:
        node = branch.node
        method = f"{node.fuser.kind} after {node.normaliser.kind}".removesuffix(" after none")
        found = [[indent + name, method]]
        for child, sign in zip(branch.children, branch.step.signs, strict=True):
            if isinstance(child, FusionTree):
                found += rows(child, child.node.name or "step", indent + "  ")
            else:
                role = "similarity" if sign > 0 else "distance" if sign else "not used"
                found.append([f"{indent}  {child}", role])
        return found

    return Section("Fusion", ["input", "read as"], rows(tree, tree.node.name or "fused", ""))


def feature_section(f_ratios: Mapping[str, float]) -> Section:
    rows = [[name, number(ratio)] for name, ratio in f_ratios.items()]
    note = "The variance of the speakers' means over the mean variance within a speaker."
    return Section("Features", ["feature", "F-ratio"], rows, [note])


def _span(interval: Interval, show: Callable[[float], str]) -> str:
    return "-" if math.isnan(interval.low) else f"{show(interval.low)} to {show(interval.high)}"


def cue_section(cues: Mapping[str, CueSummary]) -> Section:
    rows = [
        [name, percent(c.eer), *map(number, (c.min_dcf, c.cllr, c.min_cllr)), f"{c.missing:,}"]
        for name, c in cues.items()
    ]
    return Section("Each cue alone", ["cue", "EER", "minDCF", "Cllr", "minCllr", "missing"], rows)

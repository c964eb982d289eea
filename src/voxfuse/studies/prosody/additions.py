"""Two tables that the thesis does not have: other units, and a fusion that learns its weights."""

from collections.abc import Sequence

from voxfuse.features.units import UnitKind
from voxfuse.studies.findings import Cell, Estimate, Table
from voxfuse.studies.prosody.published import JITSHIM, PROSODY, SETS, SPECTRAL
from voxfuse.studies.prosody.systems import Results, System
from voxfuse.types import Floats

_ADDED = {"prosody": PROSODY, "JitShim": JITSHIM, "prosody + JitShim": PROSODY + JITSHIM}


def units_table(results: Results) -> Table:
    systems = {
        **SETS,
        "JitShim": JITSHIM,
        "prosody + JitShim": PROSODY + JITSHIM,
        "prosody + spectrum + JitShim": PROSODY + SPECTRAL + JITSHIM,
    }
    rows: list[list[Cell]] = []
    for name, inputs in systems.items():
        words = results.rates(System(inputs), "words")
        syllables = results.rates(System(inputs), "syllables")
        rows.append([name, *map(_estimate, (words, syllables, syllables - words))])
    header = ["system", "words", "syllables", "gain from words"]
    return Table("units", "EER on words and on transcript-free units", header, rows)


def logistic_table(results: Results, units: Sequence[UnitKind]) -> Table:
    rows: list[list[Cell]] = []
    for name, inputs in _ADDED.items():
        rows.append([name])
        for kind in units:
            fused = results.rates(System(SPECTRAL + inputs, fuser="logistic"), kind)
            rows[-1] += map(_estimate, (fused, results.rates(System(SPECTRAL), kind) - fused))
    return Table(
        "logistic",
        "EER with the spectrum, fused by logistic regression",
        ["added", *(name for kind in units for name in (kind, f"gain on {kind}"))],
        rows,
        [
            "The gain is over the spectrum alone. Matcher weighting lets many weak features "
            "outweigh one strong one; this fusion shows whether they add anything at all."
        ],
    )


def _estimate(rates: Floats) -> Estimate:
    return Estimate.of(rates[0], rates[1:])

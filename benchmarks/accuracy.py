"""Error rates of Resemblyzer and sherpa-onnx, or of voxfuse's cues, on the panel's audiobooks.

    python benchmarks/accuracy.py WORK [--system SYSTEM]... [--condition CONDITION]...

WORK is as for `panel.py`, and keeps the peers' embeddings too. The peers score by cosine, so they
have no Cllr. With `--system`, those systems are measured instead, cue by cue. The manual's table
is written when no option is given.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from panel import NAMES
from panel_trials import trial_list
from peers import resemblyzer, sherpa
from tables import publish

import voxfuse
from voxfuse.cli.output import progress_bars
from voxfuse.evaluation.metrics import cllr, eer
from voxfuse.io.corpora.protocol import read_protocol

CONDITIONS = ("clean", "short", "phone", "mismatch", "long")
PEERS = {"Resemblyzer": resemblyzer, "sherpa-onnx with CAM++": sherpa}


def peer_figures(load, protocol, kept):
    if not kept.exists():
        embed, paths = load(), [source.path for source in protocol.sources]
        np.save(kept, [embed(*soundfile.read(path, 10**7, dtype="float32")) for path in paths])
    vectors = np.load(kept)
    units = vectors / np.linalg.norm(vectors, axis=1)[:, None]
    enrolments = np.array([model.sources[0] for model in protocol.models])[protocol.model]
    cosines = (units[enrolments] * units[protocol.probe]).sum(axis=1)
    return {"EER %": f"{100 * eer(cosines, protocol.labels == 1):.1f}"}


def own_figures(system, protocol, jobs):
    with progress_bars() as progress:
        table = voxfuse.score_trials(protocol, system=system, jobs=jobs, progress=progress)
    figures = {"Cllr": f"{cllr(table.columns['log10_lr'], table.is_target):.2f}"}
    for column in table.reported:
        rate = eer(np.nan_to_num(table.ranking(column)), table.is_target)
        figures[f"EER % of {column}"] = f"{100 * rate:.1f}"
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--system", action="append")
    parser.add_argument("--condition", action="append", choices=CONDITIONS)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()

    conditions, rows = options.condition or ["clean", "phone"], defaultdict(list)
    for condition in conditions:
        protocol = read_protocol(trial_list(options.work, "eval", condition))
        for name in options.system or PEERS:
            if options.system:
                figures = own_figures(name, protocol, options.jobs)
            else:
                kept = options.work / f"{name}, {condition}.npy"
                figures = peer_figures(PEERS[name], protocol, kept)
            for measure, value in figures.items():
                rows[f"{name}: {measure}"].append(value)
    publish(
        "peers",
        ["System", *(NAMES.get(("eval", condition), condition) for condition in conditions)],
        [[name, *values] for name, values in rows.items()],
        standard=not (options.system or options.condition),
    )


if __name__ == "__main__":
    main()

"""Error rates of voxfuse systems beside Resemblyzer and sherpa-onnx, in five conditions.

    python benchmarks/accuracy.py WORK [--system SYSTEM]... [--no-peers]

WORK is as for `panel.py`, and keeps the peers' embeddings too. The peers score by cosine, so they
have no Cllr.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
from panel import trial_list
from peers import resemblyzer, sherpa

import voxfuse
from voxfuse.cli.output import print_table, progress_bars
from voxfuse.evaluation.metrics import cllr, eer
from voxfuse.io.corpora.protocol import read_protocol

CONDITIONS = ("clean", "short", "phone", "mismatch", "long")
EER = "EER %"


def peer_figures(load, protocols, kept):
    paths = sorted({source.path for protocol in protocols for source in protocol.sources})
    if not kept.exists():
        embed = load()
        np.save(kept, [embed(*soundfile.read(path, 10**7, dtype="float32")) for path in paths])
    vectors = np.load(kept)
    by_path = dict(zip(paths, vectors / np.linalg.norm(vectors, axis=1)[:, None], strict=True))
    rates = []
    for protocol in protocols:
        units = np.array([by_path[source.path] for source in protocol.sources])
        enrolments = np.array([model.sources[0] for model in protocol.models])[protocol.model]
        cosines = (units[enrolments] * units[protocol.probe]).sum(axis=1)
        rates.append(100 * eer(cosines, protocol.labels == 1))
    return {EER: rates}


def own_figures(system, protocols, jobs):
    figures = {}
    for protocol in protocols:
        with progress_bars() as progress:
            table = voxfuse.score_trials(protocol, system=system, jobs=jobs, progress=progress)
        is_target = table.is_target
        found = {
            EER: 100 * eer(table.ranking("log10_lr"), is_target),
            "Cllr": cllr(table.columns["log10_lr"], is_target),
        }
        for cue in table.reported[1:]:
            found[f"{EER}, {cue} alone"] = 100 * eer(np.nan_to_num(table.ranking(cue)), is_target)
        for name, value in found.items():
            figures.setdefault(name, []).append(value)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--system", action="append")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()

    protocols = [read_protocol(trial_list(options.work, "eval", name)) for name in CONDITIONS]
    systems = options.system or ["default"]
    results = {system: own_figures(system, protocols, options.jobs) for system in systems}
    peers = {} if options.no_peers else {"Resemblyzer": resemblyzer, "sherpa-onnx": sherpa}
    for name, load in peers.items():
        results[name] = peer_figures(load, protocols, options.work / f"{name}.npy")
    rows = [
        [f"{system}: {name}", *(f"{value:.2f}" for value in values)]
        for system, figures in results.items()
        for name, values in figures.items()
    ]
    print_table(["", *CONDITIONS], rows)


if __name__ == "__main__":
    main()

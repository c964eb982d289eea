"""Error rates of voxfuse systems beside Resemblyzer and sherpa-onnx, in five conditions.

    python benchmarks/accuracy.py WORK [--corpus eval|accented] [--campplus SYSTEM] [--no-peers]

WORK keeps the benchmark's audio, the peers' embeddings and, unless one is given, a CAM++ system
trained on the shared training speech. The peers score by cosine, so they have no Cllr. The exit
status is 1 if a target is missed.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
from peers import CAMPPLUS, SHARED, resemblyzer, sherpa

import voxfuse
from voxfuse.cli.output import print_table, progress_bars
from voxfuse.evaluation.metrics import cllr, eer, min_cllr
from voxfuse.io.corpora.protocol import read_protocol

CONDITIONS = ("clean", "short", "phone", "mismatch", "long")
EER, GAP, ACCEPTED = "EER %", "Cllr - minCllr", "impostors at LR 100, %"
EER_TARGETS = {"default": (5.0, 7.5, 12, 12, 2.0), "CAM++": (2.8, 3.2, 7.5, 6.0, 1.8)}
CALIBRATION_TARGETS = {"eval": {GAP: 0.05, ACCEPTED: 0.5}, "accented": {GAP: 0.12, ACCEPTED: 1}}


def bench_folder(work, corpus):
    bench = work / corpus
    if not (bench / "long.txt").exists():
        maker, speech = SHARED / "tools/make_bench.py", SHARED / "data/speech" / corpus
        subprocess.run([sys.executable, maker, speech, bench], check=True, stdout=sys.stderr)
    return bench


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
        ratios, is_target = table.columns["log10_lr"], table.is_target
        unbounded = table.ranking("log10_lr")
        found = {
            EER: 100 * eer(unbounded, is_target),
            "Cllr": cllr(ratios, is_target),
            GAP: cllr(ratios, is_target) - min_cllr(unbounded, is_target),
            ACCEPTED: 100 * np.mean(ratios[~is_target] >= 2),
        }
        for cue in table.reported[1:]:
            found[f"{EER}, {cue} alone"] = 100 * eer(np.nan_to_num(table.ranking(cue)), is_target)
        for name, value in found.items():
            figures.setdefault(name, []).append(value)
    return figures


def missed_targets(results, corpus, conditions):
    for system in EER_TARGETS.keys() & results.keys():
        targets = {name: [limit] * 5 for name, limit in CALIBRATION_TARGETS[corpus].items()}
        if corpus == "eval":
            targets[EER] = EER_TARGETS[system]
        for name, limits in targets.items():
            for condition, value, limit in zip(conditions, results[system][name], limits):  # noqa: B905
                if value > limit:
                    yield f"{system}, {condition}: {name} is {value:.3f}, over {limit}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--corpus", choices=CALIBRATION_TARGETS, default="eval")
    parser.add_argument("--campplus", type=Path, help="a system made with train --model")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()

    bench = bench_folder(options.work, options.corpus)
    lists = [bench / f"{name}.txt" for name in CONDITIONS]
    lists = [path for path in lists if path.read_text().startswith("1 ")]
    protocols, conditions = list(map(read_protocol, lists)), [path.stem for path in lists]
    campplus = options.campplus or options.work / "campplus"
    if not campplus.exists():
        recipe = voxfuse.Recipe.load().with_model(CAMPPLUS)
        voxfuse.train(SHARED / "data/speech/train", recipe=recipe, jobs=options.jobs).save(campplus)

    results = {
        name: own_figures(system, protocols, options.jobs)
        for name, system in {"default": "default", "CAM++": campplus}.items()
    }
    peers = {} if options.no_peers else {"Resemblyzer": resemblyzer, "sherpa-onnx": sherpa}
    for name, load in peers.items():
        results[name] = peer_figures(load, protocols, bench / f"{name}.npy")
    rows = [
        [f"{system}: {name}", *(f"{value:.{2 if '%' in name else 3}f}" for value in values)]
        for system, figures in results.items()
        for name, values in figures.items()
    ]
    print_table([options.corpus, *conditions], rows)
    missed = sorted(missed_targets(results, options.corpus, conditions))
    for line in missed:
        print("missed:", line)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())

"""Compare speaker networks by their EER on development speakers, with plain cosine scores.

python default_system/judge.py --clones DIR NETWORK.onnx...
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from development import development_corpora
from network import network_files

from voxfuse.evaluation.metrics import eer
from voxfuse.features.filterbank import Filterbank
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.models.compensation import unit_length
from voxfuse.models.onnx_network import OnnxNetwork
from voxfuse.simulation import channels
from voxfuse.simulation.speaking_style import random_whisper
from voxfuse.training.network_batches import speech_samples

FILES = 400
"""About how many are drawn from each corpus."""
LEAST_S = 1.0
MOST_S = 6.0
CHANGES = {
    "line": channels.random_line,
    "speakerphone": channels.random_speakerphone,
    "whisper": random_whisper,
}


def drawn(corpus, random):
    trained = {row["speaker"] for row in network_files() if row["corpus"] == corpus.name}
    by_speaker = defaultdict(list)
    for row in random.permutation(len(corpus)):
        if corpus[row].speaker not in trained:
            by_speaker[corpus[row].speaker].append(corpus[row])
    each = max(4, FILES // len(by_speaker))
    for entry in (entry for entries in by_speaker.values() for entry in entries[:each]):
        speech = speech_samples(entry.source)[: round(MOST_S * ANALYSIS_RATE)]
        if len(speech) >= LEAST_S * ANALYSIS_RATE:
            yield entry, speech


def test_sets(clones):
    """Yield a name, entries and their log mel energies. LibriSpeech is also tested changed."""
    bank = Filterbank()
    for name, corpus in development_corpora(clones).items():
        random = np.random.default_rng(0)
        entries, speech = zip(*drawn(corpus, random), strict=True)
        yield name, entries, [bank.of(samples) for samples in speech]
        for kind, change in CHANGES.items() if name == "librispeech" else ():
            yield f"{name}, {kind}", entries, [bank.of(change(one, random)) for one in speech]


def error_rate(network, entries, energies):
    """Targets cross sessions where there are any, and impostors have the target's sex."""
    vectors = unit_length(np.array([network.embed(one) for one in energies]))
    left, right = np.triu_indices(len(entries), 1)
    labels = np.array([(one.speaker, one.sex, one.session or one.source.name) for one in entries])
    same_speaker, same_sex, same_session = (labels[left] == labels[right]).T
    rows = same_sex & ~same_session
    return 100 * eer((vectors @ vectors.T)[left, right][rows], same_speaker[rows])


def print_table(paths, sets):
    networks, rows = [OnnxNetwork(path.read_bytes(), name=path) for path in paths], {}
    for name, entries, energies in sets:
        rows[name] = [error_rate(network, entries, energies) for network in networks]
    rows["geometric mean"] = np.exp(np.log(list(rows.values())).mean(axis=0))
    print("| EER, % |", " | ".join(path.stem for path in paths), "|")
    print("|---" * (1 + len(paths)) + "|")
    for name, rates in rows.items():
        print(f"| {name} |", " | ".join(f"{rate:.1f}" for rate in rates), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("networks", type=Path, nargs="+")
    parser.add_argument("--clones", type=Path, required=True)
    options = parser.parse_args()
    print_table(options.networks, test_sets(options.clones))

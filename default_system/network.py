"""Train one stage of the default system's speaker network. README.md describes the inputs.

python default_system/network.py STAGE --clones DIR --sounds DIR... --start-from F [--teacher F]
"""

import argparse
import csv
import gzip
import tempfile
from pathlib import Path

from credit import AN4, ESC_10, LIBRISPEECH, SPEECHOCEAN

from voxfuse.cli.output import progress_bars
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.training.network import NetworkTraining, train_network

STAGES = {
    3: {"steps": 24_000},
    4: {"steps": 3000, "batch_size": 32, "excerpt_s": 3.0, "learning_rate": 0.0008},
}
WEIGHTS = {
    "librispeech": 2,
    "common-voice": 1,
    "common-voice-clips": 0.7,
    "speechocean": 1.5,
    "malayalam": 1.2,
    "speech-commands": 0.8,
    "arabic-commands": 1,
    "spoken-digits": 0.7,
    "picovoice": 0.5,
}
NAMED = ("librispeech", "speechocean")
"""The corpora that users may calibrate on, so that the network records their sessions."""
CREDIT = (
    f"{LIBRISPEECH}; Mozilla Common Voice (Ardila et al. 2020, CC0; its terms ask users not to "
    "try to identify its speakers, and this system holds no voiceprint or hash of any of them); "
    f"{SPEECHOCEAN}; Malayalam Speech Corpus (Swathanthra Malayalam Computing, CC BY-SA 3.0); "
    "Speech Commands (Warden 2018, CC BY 4.0); Arabic Speech Commands (Ghandoura et al. 2021, "
    "CC BY 4.0); Free Spoken Digit Dataset (CC BY-SA 4.0); Picovoice's benchmarks (Apache-2.0); "
    f"in the first stage only, {AN4}. Teacher: Resemblyzer (Apache-2.0). Backgrounds: {ESC_10}; "
    "music and sounds from Debian's asterisk-moh-opsound-wav, singularity-music, hyperrogue-music "
    "and minetest-data (CC BY-SA 3.0) and sonic-pi-samples (CC0)"
)


def network_files():
    with gzip.open(Path(__file__).with_name("network-files.csv.gz"), "rt", newline="") as file:
        return list(csv.DictReader(file))


def corpus(name, clones):
    rows = [
        (clones.resolve() / row["path"], row["speaker"], row["session"])
        for row in network_files()
        if row["corpus"] == name
    ]
    with tempfile.TemporaryDirectory() as work:
        with (manifest := Path(work, f"{name}.csv")).open("w", newline="") as file:
            csv.writer(file).writerows([("path", "speaker", "session"), *rows])
        return read_corpus(manifest)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stage", type=int, choices=STAGES)
    parser.add_argument("--clones", type=Path, required=True)
    parser.add_argument("--sounds", type=Path, nargs="+", required=True)
    parser.add_argument("--start-from", required=True)
    parser.add_argument("--teacher", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("network.onnx"))
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    corpora = {name: corpus(name, options.clones) for name in WEIGHTS}
    inputs = {name: getattr(options, name) for name in ("sounds", "teacher", "start_from")}
    with progress_bars() as progress:
        summary = train_network(
            [(corpora[name], weight) for name, weight in WEIGHTS.items()],
            options.out,
            settings=NetworkTraining(seed=options.stage, **STAGES[options.stage], **inputs),
            anonymous={
                speaker for name in WEIGHTS.keys() - NAMED for speaker in corpora[name].speakers
            },
            credit=CREDIT,
            jobs=options.jobs,
            progress=progress,
        )
    print(summary)


if __name__ == "__main__":
    main()

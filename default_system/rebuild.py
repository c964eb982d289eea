"""Rebuild the default system, or the network in it. docs/training.md describes the inputs.

python default_system/rebuild.py system --sounds DIR...
python default_system/rebuild.py network --sounds DIR... --clones DIR --teacher F --start-from F
"""

import argparse
import csv
import gzip
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import voxfuse
from voxfuse.cli.output import progress_bars
from voxfuse.io.corpora.corpus import Corpus, read_corpus
from voxfuse.system.pretrained import OWN_NETWORK
from voxfuse.system.recipe import TrainingSettings

WEIGHTS = {
    "librispeech": 2.5,
    "common-voice": 1,
    "speechocean": 1.5,
    "speech-commands": 1,
    "arabic-commands": 1,
    "picovoice": 0.7,
    "common-voice-clips": 0.7,
}
ANONYMOUS = WEIGHTS.keys() - {"librispeech", "speechocean"}
# The speakers of speechocean762 who are neither in the network nor in the benchmark.
ADULTS = """0461 0482 1033 1037 1407 2112 2168 2208 2242 2430 2488 2538 2799 2897 9610 9612 9617
9618 9635 9643"""
CHILDREN = """0005 0026 0053 0056 0075 0104 0145 1044 1197 1418 1435 1447 2179 3020 3046 3068 3088
3423 3837 5218 5408 5418 5551 6048 6401 6912 8057 9034 9556"""

LIBRISPEECH = "LibriSpeech (Panayotov et al. 2015, CC BY 4.0)"
SPEECHOCEAN = (
    "speechocean762 (Zhang et al. 2021; CC BY 4.0 at OpenSLR; its makers offer it free of charge "
    "for commercial and non-commercial purposes)"
)
AN4 = (
    "AN4 (copyright 1991-2005 Carnegie Mellon University; free for any purpose, commercial or "
    "otherwise, if a redistribution keeps its copyright notice, conditions and disclaimer)"
)
ESC_10 = "ESC-10 (Piczak 2015, CC BY 3.0) and music by Kevin MacLeod (CC BY)"
SYSTEM_CREDIT = f"{LIBRISPEECH}; {AN4}; {SPEECHOCEAN}; backgrounds from {ESC_10}"
NETWORK_CREDIT = (
    f"{LIBRISPEECH}; Mozilla Common Voice (Ardila et al. 2020, CC0; its terms ask users not to "
    "try to identify its speakers, and this system holds no voiceprint or hash of any of them); "
    f"{SPEECHOCEAN}; Speech Commands (Warden 2018, CC BY 4.0); Arabic Speech Commands (Ghandoura "
    "et al. 2021, CC BY 4.0); Picovoice's benchmarks (Apache-2.0); in the first stage only, "
    f"{AN4}. Teacher: Resemblyzer (Apache-2.0). Backgrounds: {ESC_10}; music and sounds from "
    "Debian's asterisk-moh-opsound-wav, singularity-music, hyperrogue-music and minetest-data "
    "(CC BY-SA 3.0) and sonic-pi-samples (CC0)"
)


def network_files():
    with gzip.open(Path(__file__).with_name("network-files.csv.gz"), "rt", newline="") as file:
        return list(csv.DictReader(file))


def corpus(name):
    voxfuse.get_data(name)
    return read_corpus(name)


def rebuild_system(options):
    single = {Path(row["path"]).stem for row in network_files() if "Resemblyzer" in row["path"]}
    readers = [e for e in corpus("librispeech-train-clean-100") if e.source.path.stem in single]
    learners = corpus("speechocean762")
    corpora = [
        Corpus("librispeech", (*corpus("librispeech-dev"), *readers)),
        replace(corpus("an4"), name="an4"),
        *(
            Corpus(f"speechocean762-{name}", tuple(e for e in learners if e.speaker in ids.split()))
            for name, ids in {"adults": ADULTS, "children": CHILDREN}.items()
        ),
    ]
    recipe = voxfuse.Recipe.load().model_copy(
        update={"training": TrainingSettings(max_files=6, trials=80_000)}
    )
    with progress_bars() as progress:
        system = voxfuse.train(
            *corpora, recipe=recipe, sounds=options.sounds, credit=SYSTEM_CREDIT, progress=progress
        )
    # `calibrate` would otherwise keep to these few files of each speaker.
    system.changed(recipe=system.recipe.model_copy(update={"training": TrainingSettings()})).save(
        options.out, replace=True
    )


def rebuild_network(options):
    import onnx

    with tempfile.TemporaryDirectory() as work:
        first_stage = onnx.load(options.start_from)
        # Its session hashes cover Common Voice, and would be handed on.
        onnx.helper.set_model_props(first_stage, {"sessions": ""})
        onnx.save(first_stage, start := f"{work}/first-stage.onnx")
        command = ["--out", OWN_NETWORK, "--force", "--steps", 2400, "--seed", 1]
        command += ["--start-from", start, "--teacher", options.teacher, "--credit", NETWORK_CREDIT]
        command += [f"--sounds={folder}" for folder in options.sounds]
        for name, weight in WEIGHTS.items():
            with Path(manifest := f"{work}/{name}.csv").open("w", newline="") as file:
                rows = [
                    (options.clones.resolve() / row["path"], row["speaker"], row["session"])
                    for row in network_files()
                    if row["corpus"] == name
                ]
                csv.writer(file).writerows([("path", "speaker", "session"), *rows])
            command += [manifest, f"--weight={weight}"]
            command += [f"--anonymous={manifest}"] if name in ANONYMOUS else []
        train = [sys.executable, "-m", "voxfuse", "train-network", *map(str, command)]
        subprocess.run(train, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    stages = parser.add_subparsers(required=True)
    system, network = stages.add_parser("system"), stages.add_parser("network")
    for stage, run in ((system, rebuild_system), (network, rebuild_network)):
        stage.add_argument("--sounds", type=Path, nargs="+", required=True)
        stage.set_defaults(run=run)
    system.add_argument("--out", type=Path, default=OWN_NETWORK.parent)
    for option in ("--clones", "--teacher", "--start-from"):
        network.add_argument(option, type=Path, required=True)
    arguments = parser.parse_args()
    arguments.run(arguments)

"""Rebuild the default system around its network. README.md describes the inputs.

python default_system/rebuild.py --sounds DIR...
"""

import argparse
from dataclasses import replace
from pathlib import Path

from credit import AN4, ESC_10, LIBRISPEECH, SPEECHOCEAN
from development import ADULTS, CHILDREN
from network import network_files

import voxfuse
from voxfuse.cli.output import progress_bars
from voxfuse.io.corpora.corpus import Corpus, read_corpus
from voxfuse.system.pretrained import OWN_NETWORK
from voxfuse.system.recipe import TrainingSettings

SYSTEM_CREDIT = f"{LIBRISPEECH}; {AN4}; {SPEECHOCEAN}; backgrounds from {ESC_10}"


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sounds", type=Path, nargs="+", required=True)
    parser.add_argument("--out", type=Path, default=OWN_NETWORK.parent)
    rebuild_system(parser.parse_args())

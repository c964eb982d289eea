"""Installing a named system: fetch its network and some speech, fit, and make it the default."""

from dataclasses import replace

from voxfuse.errors import InputError
from voxfuse.io.corpora.catalogue import CORPORA
from voxfuse.io.text import FilePath
from voxfuse.runtime.workers import Workers
from voxfuse.system.pretrained import find_model
from voxfuse.system.recipe import PRETRAINED, TrainingSettings
from voxfuse.system.registry import INDEX, INSTALLABLE, installed_folder, use_system
from voxfuse.system.scorer import Scorer
from voxfuse.system.storage import check_destination
from voxfuse.system.system import System
from voxfuse.tasks.data import get_data
from voxfuse.training.fit import train
from voxfuse.types import Progress, no_progress

CORPUS = "librispeech-dev"
_TRAINING = TrainingSettings(max_speakers=80, max_files=4, trials=40_000, unfamiliar_share=0.65)
"""The default has 40% of its trials from unfamiliar corpora, and shifts 40% of the rest too."""
_RECIPE_PARTS = ("matchers", "cohorts", "cues")


def install_system(
    name: str,
    *,
    model: FilePath | None = None,
    corpus: FilePath | None = None,
    force: bool = False,
    jobs: Workers = None,
    progress: Progress = no_progress,
) -> System:
    """Download a pretrained network, fit a system around it, and make that the user's default.

    `model` is an ONNX file to use instead of downloading the network, and `corpus` replaces the
    open corpus that it is fitted on. A system that is installed is fitted again only with `force`.
    `jobs` is a number of processes, by default one per core.

    >>> install_system("campplus").cues[0]  # doctest: +SKIP
    'pretrained'
    >>> install_system("default")
    Traceback (most recent call last):
    voxfuse.errors.InputError: default: cannot be installed; choose from campplus
    """
    folder = installed_folder(name)
    if needs_fitting(name, force=force):
        check_destination(folder, replace=True)
        find_model(network := str(model or name))  # It is small, so it fails before the corpus.
        corpus = corpus or CORPUS
        credit = ""
        if str(corpus) in CORPORA:
            fetched = get_data(str(corpus), progress=progress)
            credit = f"{fetched.credit}, {fetched.licence}"
        _with_network(network, corpus, credit, jobs, progress).save(folder, replace=True)
    elif model or corpus:
        raise InputError(f"{name}: is already installed; --force fits it again")
    use_system(folder)
    return System.load(folder)


def _with_network(
    model: str, corpus: FilePath, credit: str, jobs: Workers, progress: Progress
) -> System:
    """Fit a network by itself, and join it to the default system.

    The ratio then rests on that network. The default's cues keep their own ratios, with no weight.
    """
    parent = System.load("default")
    joined = parent.recipe.with_model(model)
    parts = {part: {PRETRAINED: getattr(joined, part)[PRETRAINED]} for part in _RECIPE_PARTS}
    alone = joined.model_copy(update=parts | {"search": PRETRAINED, "training": _TRAINING})
    new = train(corpus, recipe=alone, credit=credit, jobs=jobs, progress=progress)
    parts = {
        part: getattr(new.recipe, part) | getattr(parent.recipe, part) for part in _RECIPE_PARTS
    }
    scorer = Scorer(
        {**new.scorer.matchers, **parent.scorer.matchers},
        {**new.scorer.cohorts, **parent.scorer.cohorts},
    )
    fusion = replace(
        new.fusion,
        cues={**new.fusion.cues, **parent.fusion.cues},
        alone={**new.fusion.alone, **parent.fusion.alone},
        coverage=parent.fusion.coverage,
    )
    note = (
        f"The ratio rests on `{PRETRAINED}`. The other cues are the default system's, unweighted."
    )
    card = new.card | {"networks": new.card["networks"] | parent.card["networks"], "scope": note}
    shown = {"unweighted": tuple(parent.recipe.cues), "search": PRETRAINED}
    recipe = joined.model_copy(update=parts | shown)
    return System.fitted(recipe, parent.detector, scorer, fusion, card)


def needs_fitting(name: str, *, force: bool) -> bool:
    if name not in INSTALLABLE:
        raise InputError(f"{name}: cannot be installed; choose from {', '.join(INSTALLABLE)}")
    return force or not (installed_folder(name) / INDEX).is_file()

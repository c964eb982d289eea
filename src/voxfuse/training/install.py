"""Installing a named system: fetch its network and some speech, fit, and make it the default."""

from voxfuse.errors import InputError
from voxfuse.io.corpora.catalogue import CORPORA
from voxfuse.io.text import FilePath
from voxfuse.runtime.workers import Workers
from voxfuse.system.pretrained import find_model
from voxfuse.system.recipe import PRETRAINED, Recipe, TrainingSettings
from voxfuse.system.registry import INDEX, INSTALLABLE, installed_folder, use_system
from voxfuse.system.storage import check_destination
from voxfuse.system.system import System
from voxfuse.tasks.data import get_data
from voxfuse.training.fit import train
from voxfuse.types import Progress, no_progress

CORPUS = "librispeech-dev"
_TRAINING = TrainingSettings(max_speakers=100, max_files=16, trials=60_000)
_LEAST_BOUND_LOG10 = 1.5
"""A little above what `verify` asks for by default."""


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
    """Train the default system's recipe with the network as one more cue, or refuse the corpus."""
    recipe = Recipe.load("default").with_model(model)
    recipe = recipe.model_copy(update={"search": PRETRAINED, "training": _TRAINING})
    system = train(corpus, recipe=recipe, credit=credit, jobs=jobs, progress=progress)
    if (highest := system.fusion.bounds[1]) < _LEAST_BOUND_LOG10:
        raise InputError(
            f"{corpus}: is too small: it supports no ratio above {10**highest:.0f}, and a default "
            f"system must reach {10**_LEAST_BOUND_LOG10:.0f}. Nothing was installed. Give more "
            "speakers with several sessions each, or leave out --corpus"
        )
    return system


def needs_fitting(name: str, *, force: bool) -> bool:
    if name not in INSTALLABLE:
        raise InputError(f"{name}: cannot be installed; choose from {', '.join(INSTALLABLE)}")
    return force or not (installed_folder(name) / INDEX).is_file()

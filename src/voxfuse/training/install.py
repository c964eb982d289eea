"""Installing a named system: fetch its network and some speech, fit, and make it the default."""

from voxfuse.errors import InputError
from voxfuse.io.corpora.catalogue import CORPORA
from voxfuse.io.text import FilePath
from voxfuse.runtime.workers import Workers
from voxfuse.system.pretrained import read_model
from voxfuse.system.recipe import Recipe
from voxfuse.system.registry import INDEX, INSTALLABLE, installed_folder, use_system
from voxfuse.system.storage import check_destination
from voxfuse.system.system import System
from voxfuse.tasks.data import get_data
from voxfuse.training.fit import train
from voxfuse.types import Progress, no_progress

CORPUS = "librispeech-dev"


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
    """
    folder = installed_folder(name)
    if needs_fitting(name, force=force):
        check_destination(folder, replace=True)
        read_model(network := str(model or name))  # It is small, so it fails before the corpus.
        corpus = corpus or CORPUS
        credit = ""
        if str(corpus) in CORPORA:
            fetched = get_data(str(corpus), progress=progress)
            credit = f"{fetched.credit}, {fetched.licence}"
        recipe = Recipe.load().with_model(network)
        system = train(corpus, recipe=recipe, credit=credit, jobs=jobs, progress=progress)
        system.save(folder, replace=True)
    elif model or corpus:
        raise InputError(f"{name}: is already installed; --force fits it again")
    use_system(folder)
    return System.load(folder)


def needs_fitting(name: str, *, force: bool) -> bool:
    if name not in INSTALLABLE:
        raise InputError(f"{name}: cannot be installed; choose from {', '.join(INSTALLABLE)}")
    return force or not (installed_folder(name) / INDEX).is_file()

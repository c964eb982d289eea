"""Speaker comparison with a calibrated likelihood ratio and the cues it rests on.

The names below are imported on first use, so that `voxfuse --help` loads no numeric library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from voxfuse.errors import InputError, TooLittleSpeechError, VoxfuseError

if TYPE_CHECKING:
    from voxfuse.store.store import Store
    from voxfuse.system.analysis import analyze
    from voxfuse.system.batch import score_trials
    from voxfuse.system.comparison import Comparison, compare
    from voxfuse.system.faces.training import add_faces
    from voxfuse.system.recipe import Recipe
    from voxfuse.system.system import System
    from voxfuse.system.training.adapt import calibrate
    from voxfuse.system.training.fit import train

_MODULES = {
    "Comparison": "system.comparison",
    "Recipe": "system.recipe",
    "Store": "store.store",
    "System": "system.system",
    "analyze": "system.analysis",
    "add_faces": "system.faces.training",
    "calibrate": "system.training.adapt",
    "compare": "system.comparison",
    "score_trials": "system.batch",
    "train": "system.training.fit",
}

__all__ = [
    "Comparison",
    "InputError",
    "Recipe",
    "Store",
    "System",
    "TooLittleSpeechError",
    "VoxfuseError",
    "add_faces",
    "analyze",
    "calibrate",
    "compare",
    "score_trials",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'voxfuse' has no attribute {name!r}")
    return getattr(import_module(f"voxfuse.{_MODULES[name]}"), name)

"""Adding faces to a system."""

from voxfuse.errors import InputError
from voxfuse.faces import FACE, fit_face_cue
from voxfuse.io.text import FilePath
from voxfuse.system.system import System
from voxfuse.types import Progress, no_progress


def add_faces(
    faces: FilePath,
    *,
    system: System | FilePath | None = None,
    credit: str = "",
    progress: Progress = no_progress,
) -> System:
    """Return a copy of a system with a `face` cue fitted on `faces`, in place of any it had.

    `faces` is a folder of person folders, or a manifest with `path,person`.
    """
    system = System.load(system)
    if FACE in system.recipe.cues:
        raise InputError(f"{system.name}: a cue of the voice is called {FACE!r}; rename it")
    return system.changed(faces=fit_face_cue(faces, credit, progress))

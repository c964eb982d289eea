"""A quick look at every file of a corpus, so that a bad one does not stop a run hours in."""

from collections.abc import Iterable

from voxfuse.errors import InputError
from voxfuse.io.audio.formats import open_decoder
from voxfuse.io.photo import is_photo
from voxfuse.io.source import Source

_SHOWN = 5


def check_headers(sources: Iterable[Source]) -> None:
    """Name together the files that are not audio, or are cut short by their own account."""
    faults = []
    for path, source in {source.path: source for source in sources}.items():
        try:
            if not is_photo(path):
                with path.open("rb") as file, open_decoder(file, source.name):
                    pass
        except InputError as error:
            faults.append(str(error))
        except OSError as error:
            faults.append(f"{source}: {error.strerror}")
    if faults:
        more = [f"and {len(faults) - _SHOWN:,} more"] if len(faults) > _SHOWN else []
        raise InputError("\n  ".join(faults[:_SHOWN] + more))

"""References that are scored again and again, such as a cohort's."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from voxfuse.matchers.base import Reference
from voxfuse.types import Floats


class Roster(tuple[Reference, ...]):
    """It remembers what each matcher has made of its references."""

    def __init__(self, references: Iterable[Reference]) -> None:
        self.prepared: dict[Hashable, Floats] = {}


def prepared_once(
    references: Sequence[Reference],
    matcher: Hashable,
    prepare: Callable[[Sequence[Reference]], Floats],
) -> Floats:
    if not isinstance(references, Roster):
        return prepare(references)
    if matcher not in references.prepared:
        references.prepared[matcher] = prepare(references)
    return references.prepared[matcher]

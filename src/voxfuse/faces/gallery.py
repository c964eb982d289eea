"""A face corpus, decoded and checked for fitting."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from voxfuse.errors import InputError
from voxfuse.faces.corpus import FaceEntry, read_face_corpus
from voxfuse.faces.matcher import FaceMatcher, image_hash, same_hashes, thumbnail, working_shape
from voxfuse.io.photo import Photo, load_photo
from voxfuse.io.text import FilePath
from voxfuse.matchers.base import Pairs
from voxfuse.types import Bools, Ints, Progress

_MOST_PEOPLE = 400
_MOST_IMAGES = 12


@dataclass(frozen=True, eq=False)
class Gallery:
    """Distinct photos, with each one's labels."""

    source: str
    entries: Sequence[FaceEntry]
    photos: Sequence[Photo]
    notes: tuple[str, ...]

    @property
    def people(self) -> Ints:
        return np.unique([entry.person for entry in self.entries], return_inverse=True)[1]

    def fit(self, rows: Bools) -> FaceMatcher:
        return FaceMatcher.fit(list(compress(self.photos, rows)), self.people[rows])

    def pairs(self, rows: Bools) -> Pairs:
        """Each pair of these photos once, except within a session and across the sexes."""
        left, right = np.flatnonzero(rows)[np.stack(np.triu_indices(rows.sum(), 1))]
        people = self.people
        sessions, sexes = np.array([(entry.session, entry.sex) for entry in self.entries]).T
        same = people[left] == people[right]
        one_session = (sessions[left] == sessions[right]) & (sessions[left] != "")
        two_sexes = (sexes[left] != sexes[right]) & (sexes[left] != "") & (sexes[right] != "")
        fair = np.where(same, ~one_session, ~two_sexes)
        return Pairs(left[fair], right[fair])


def read_gallery(faces: FilePath, *, least_people: int, progress: Progress) -> Gallery:
    """Decode a face corpus, without repeated photos and without people who have only one."""

    def check(entries: Sequence[FaceEntry]) -> set[str]:
        counts = Counter(entry.person for entry in entries)
        if len(usable := {person for person, count in counts.items() if count > 1}) < least_people:
            raise InputError(
                f"{faces}: needs {least_people} people with 2 or more different images each, "
                f"but has {len(usable)} such people among {len(counts)}"
            )
        return usable

    listed = read_face_corpus(faces)
    entries = list(_limited(listed, check(listed)))
    photos = []
    for entry in entries:
        photos.append(load_photo(entry.path))
        progress("Reading faces", len(photos), len(entries))
    new = _first_sightings(entries, photos)
    usable = check([entry for entry, first in zip(entries, new, strict=True) if first])
    rows = [at for at in np.flatnonzero(new) if entries[at].person in usable]
    note = (
        f"{len(listed) - len(rows):,} of {len(listed):,} images were left out: repeats, a person's "
        f"only image, or those past {_MOST_IMAGES} a person or {_MOST_PEOPLE} people."
    )
    notes = (note,) if len(rows) < len(listed) else ()
    return Gallery(str(faces), [entries[at] for at in rows], [photos[at] for at in rows], notes)


def _limited(entries: Sequence[FaceEntry], people: set[str]) -> Iterator[FaceEntry]:
    own: dict[str, list[FaceEntry]] = {}
    for entry in sorted(entries, key=lambda entry: (entry.person, entry.session, entry.path)):
        own.setdefault(entry.person, []).append(entry)
    for person in sorted(people)[:_MOST_PEOPLE]:
        count = len(own[person])
        yield from (
            own[person][at] for at in np.linspace(0, count - 1, min(count, _MOST_IMAGES), dtype=int)
        )


def _first_sightings(entries: Sequence[FaceEntry], photos: Sequence[Photo]) -> Bools:
    shape = working_shape(photos)
    hashes = np.stack([image_hash(thumbnail(photo, shape)) for photo in photos])
    repeats = np.tril(same_hashes(hashes, hashes), -1)
    for later, earlier in zip(*np.nonzero(repeats), strict=True):
        if entries[later].person != entries[earlier].person:
            raise InputError(
                f"{entries[earlier].path} and {entries[later].path} are one photo, "
                "but are given to two people"
            )
    return repeats.sum(axis=1) == 0

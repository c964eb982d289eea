"""The face matcher: aligned crops in, the cosine of their NMF-faces vectors out."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.photo import Photo
from voxfuse.matchers.base import Pairs
from voxfuse.matchers.packing import nested, under
from voxfuse.models.nmf_faces import STRANGENESS, NmfFaces
from voxfuse.types import Arrays, Bools, Floats, Ints

_PIXELS = 28 * 23
_ASPECT_TOLERANCE = 1.15
_MARK_SIZE, _SAME_MARK = 32, 0.98
_OTHER_MATCHER = (
    "a face was enrolled with another face matcher than this system's; "
    "use the system that enrolled it, or enrol the person again"
)


@dataclass(frozen=True, eq=False)
class Faceprint:
    """What is kept of one or more photos of a person: a row for each, and no pixels."""

    vectors: Floats
    marks: Floats
    """They recognise the same photo again, scaled, mirrored or coded anew."""
    strangeness: Floats
    maker: Ints
    """The fingerprint of the matcher, since its vectors mean nothing to another."""

    @classmethod
    def pooled(cls, faceprints: Sequence["Faceprint"]) -> Self:
        """Join photos of one person. One that is there already is not counted again."""
        _check_maker(faceprints, faceprints[0].maker)
        rows = [(one.vectors, one.marks, one.strangeness) for one in faceprints]
        vectors, marks, strangeness = map(np.concatenate, zip(*rows, strict=True))
        new = ~np.tril(same_marks(marks, marks), -1).any(axis=1)
        return cls(vectors[new], marks[new], strangeness[new], faceprints[0].maker)

    def shares_photo(self, other: "Faceprint") -> bool:
        return bool(same_marks(self.marks, other.marks).any())


@dataclass(frozen=True, eq=False)
class FaceMatcher:
    model: NmfFaces
    shape: Ints
    """The height and width to which crops are scaled."""

    @classmethod
    def fit(cls, photos: Sequence[Photo], people: Ints) -> Self:
        shape = working_shape(photos)
        images = np.stack([thumbnail(photo, shape) for photo in photos])
        return cls(NmfFaces.fit(images, people), shape)

    def probe(self, photo: Photo) -> Faceprint:
        image = thumbnail(photo, self.shape)
        vector, strangeness = self.model.project(image)
        return Faceprint(_unit(vector)[None], mark(image)[None], strangeness[None], self.maker)

    def score(
        self, models: Sequence[Faceprint], probes: Sequence[Faceprint], pairs: Pairs
    ) -> Floats:
        """The mean cosine between the photos of the two sides."""
        _check_maker([*models, *probes], self.maker)
        left, right = (
            np.stack([one.vectors.mean(axis=0) for one in side]) for side in (models, probes)
        )
        return (left[pairs.model] * right[pairs.probe]).sum(axis=1)

    @cached_property
    def maker(self) -> Ints:
        content = b"".join(array.tobytes() for array in self.to_arrays().values())
        return np.frombuffer(hashlib.sha256(content).digest()[:8], np.uint8)

    def to_arrays(self) -> Arrays:
        return nested("model", asdict(self.model)) | {"shape": self.shape}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(NmfFaces(**under("model", arrays)), arrays["shape"])


def outlier_scores(faceprints: Sequence[Faceprint]) -> dict[str, Floats]:
    """Measures that grow as the strangest of each one's photos gets less like the fitted faces."""
    worst = np.stack([one.strangeness.max(axis=0) for one in faceprints])
    return dict(zip(STRANGENESS, worst.T, strict=True))


def working_shape(photos: Sequence[Photo]) -> Ints:
    """A small height and width in the usual proportions of these crops."""
    aspect = np.clip(np.median([photo.aspect for photo in photos]), 0.5, 2)
    return np.sqrt([_PIXELS / aspect, _PIXELS * aspect]).round().astype(np.int64)


def thumbnail(photo: Photo, shape: Ints) -> Floats:
    height, width = shape.tolist()
    if abs(math.log(photo.aspect * height / width)) > math.log(_ASPECT_TOLERANCE):
        raise InputError(
            f"{photo.name}: its width is {photo.aspect:.2f} times its height, but the face "
            f"matcher takes crops of about {width / height:.2f}. Crop it to the face, upright "
            "and framed like the images that the matcher is fitted on"
        )
    return photo.resized(height, width)


def mark(image: Floats) -> Floats:
    """A few fixed random projections of a thumbnail's fine detail."""
    roots = np.sqrt(image.astype(float))
    detail = np.diff(roots + roots[:, ::-1], 2, axis=0).ravel()
    # Unlike a seeded generator, a hash gives the same signs with every version of NumPy.
    noise = np.frombuffer(hashlib.shake_128(b"mark").digest(_MARK_SIZE * detail.size), np.uint8)
    return _unit((noise.reshape(_MARK_SIZE, -1) % 2 - 0.5) @ detail)


def same_marks(first: Floats, second: Floats) -> Bools:
    """For each row of `first` and each of `second`, whether they come from one photo."""
    return first @ second.T > _SAME_MARK


def _unit(vector: Floats) -> Floats:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


def _check_maker(faceprints: Sequence[Faceprint], maker: Ints) -> None:
    if any(one.maker.tobytes() != maker.tobytes() for one in faceprints):
        raise InputError(_OTHER_MATCHER)

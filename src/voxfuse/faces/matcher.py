"""The face matcher: aligned crops in, the cosine of their NMF-faces vectors out."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

import numpy as np

from voxfuse.errors import InputError
from voxfuse.faces.nmf import OUTLIER_MEASURES, NmfFaces
from voxfuse.io.photo import Photo
from voxfuse.matchers.base import Pairs
from voxfuse.matchers.packing import nested, under
from voxfuse.types import Arrays, Bools, Floats, Ints

_PIXELS = 28 * 23
_ASPECT_TOLERANCE = 1.15
_HASH_SIZE = 32
_SAME_HASH_COSINE = 0.98
_OTHER_MATCHER = (
    "a face was enrolled with another face matcher than this system's; "
    "use the system that enrolled it, or enrol the person again"
)
_STORED_NAMES = ("vectors", "marks", "strangeness", "maker")
"""The names under which stores keep a faceprint's fields."""


@dataclass(frozen=True, eq=False)
class Faceprint:
    """What is kept of one or more photos of a person: a row for each, and no pixels."""

    vectors: Floats
    hashes: Floats
    """Perceptual hashes, which recognise the same photo scaled, mirrored or coded anew."""
    outlier_scores: Floats
    maker: Ints
    """The fingerprint of the matcher, since its vectors mean nothing to another."""
    name: str = "a photo that is already enrolled"
    """For notices. It is not stored."""

    @classmethod
    def pooled(cls, faceprints: Sequence["Faceprint"]) -> Self:
        """Join photos of one person. One that is there already is not counted again."""
        _check_maker(faceprints, faceprints[0].maker)
        rows = [(one.vectors, one.hashes, one.outlier_scores) for one in faceprints]
        vectors, hashes, outliers = map(np.concatenate, zip(*rows, strict=True))
        new = ~np.tril(same_hashes(hashes, hashes), -1).any(axis=1)
        return cls(vectors[new], hashes[new], outliers[new], faceprints[0].maker)

    def to_arrays(self) -> Arrays:
        arrays = self.vectors, self.hashes, self.outlier_scores, self.maker
        return dict(zip(_STORED_NAMES, arrays, strict=True))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        vectors, hashes, outliers, maker = (arrays[name] for name in _STORED_NAMES)
        return cls(vectors, hashes, outliers, maker)

    def shares_photo(self, other: "Faceprint") -> bool:
        return bool(same_hashes(self.hashes, other.hashes).any())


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
        vector, outliers = self.model.project(image)
        return Faceprint(
            _unit(vector)[None], image_hash(image)[None], outliers[None], self.maker, photo.name
        )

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
    """Return, by measure, how unlike the fitted faces each faceprint's least typical photo is."""
    worst = np.stack([one.outlier_scores.max(axis=0) for one in faceprints])
    return dict(zip(OUTLIER_MEASURES, worst.T, strict=True))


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


def image_hash(image: Floats) -> Floats:
    """Return a perceptual hash: fixed random projections of a thumbnail's fine detail."""
    roots = np.sqrt(image.astype(float))
    detail = np.diff(roots + roots[:, ::-1], 2, axis=0).ravel()
    # Unlike a seeded generator, a hash gives the same signs with every version of NumPy.
    noise = np.frombuffer(hashlib.shake_128(b"mark").digest(_HASH_SIZE * detail.size), np.uint8)
    return _unit((noise.reshape(_HASH_SIZE, -1) % 2 - 0.5) @ detail)


def same_hashes(first: Floats, second: Floats) -> Bools:
    """For each row of `first` and each of `second`, whether they come from one photo."""
    return first @ second.T > _SAME_HASH_COSINE


def _unit(vector: Floats) -> Floats:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


def _check_maker(faceprints: Sequence[Faceprint], maker: Ints) -> None:
    if any(one.maker.tobytes() != maker.tobytes() for one in faceprints):
        raise InputError(_OTHER_MATCHER)

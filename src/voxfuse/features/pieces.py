"""Joining what was measured on the pieces of a long recording, as if they were its parts."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from voxfuse.features.pitch import PitchTrack
from voxfuse.features.pulses import PulseTrain
from voxfuse.features.units import Units
from voxfuse.types import Floats


def joined_track(tracks: Sequence[PitchTrack]) -> PitchTrack:
    offsets = accumulate((len(track.times) for track in tracks), initial=0)
    parts = tuple(
        slice(offset + part.start, offset + part.stop)
        for track, offset in zip(tracks, offsets, strict=False)
        for part in track.parts
    )
    locally_voiced = np.concatenate([track.locally_voiced for track in tracks])
    times, f0, strength = _columns(tracks, "times", "f0", "strength")
    return PitchTrack(times, f0, strength, locally_voiced, parts)


def joined_pulses(trains: Sequence[PulseTrain]) -> PulseTrain:
    return PulseTrain(*_columns(trains, "times", "periods", "rms", "peak_to_peak"))


def joined_units(units: Sequence[Units]) -> Units:
    words = tuple(word for some in units for word in some.words)
    return Units(words, *_columns(units, "starts", "ends", "gaps"))


def _columns(pieces: Sequence[object], *names: str) -> list[Floats]:
    return [np.concatenate([getattr(piece, name) for piece in pieces]) for name in names]

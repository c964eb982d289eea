"""A simulated imitator, who matches the target's pitch and tempo and keeps their own timbre."""

from dataclasses import replace

import numpy as np

from voxfuse.conversion.shift import Shift, shifted
from voxfuse.io.recording import Recording
from voxfuse.types import Arrays


def shift_between(natural: Arrays, target: Arrays) -> Shift:
    """One ratio of pitch and one of tempo for all of a casting's sentences."""
    return Shift(
        pitch=float(np.median(target["f0"]) / np.median(natural["f0"])),
        tempo=float(natural["speech_s"].sum() / target["speech_s"].sum()),
    )


def simulated(recording: Recording, shift: Shift) -> Recording:
    tempo = shift.tempo
    parts = tuple(
        replace(shifted(part, pitch=shift.pitch, tempo=tempo), start=part.start / tempo)
        for part in recording.parts
    )
    words = recording.words and tuple(
        replace(word, start=word.start / tempo, end=word.end / tempo) for word in recording.words
    )
    return replace(recording, name=f"{recording.name} (simulated)", parts=parts, words=words)

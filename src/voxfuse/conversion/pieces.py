"""Remaking audio of any length a piece at a time, which bounds the memory."""

from collections.abc import Callable, Iterator

import numpy as np

from voxfuse.conversion.analysis import analyse
from voxfuse.conversion.model import HarmonicSpeech
from voxfuse.conversion.synthesis import synthesise
from voxfuse.io.recording import ANALYSIS_RATE, Audio
from voxfuse.io.source import RecordingLike, load_pieces
from voxfuse.types import Floats, Seconds

Change = Callable[[HarmonicSpeech], HarmonicSpeech]

_PIECE_S: Seconds = 10
_FADE = ANALYSIS_RATE // 500


def remade(source: RecordingLike, change: Change) -> Iterator[Floats]:
    """Yield the samples of the changed speech. Pieces fade over 2 ms, so that no seam clicks."""
    for piece in load_pieces(source, piece_s=_PIECE_S):
        for part in piece.parts:
            samples = synthesise(change(analyse(part))).samples
            ramp = np.linspace(0, 1, min(_FADE, len(samples)), endpoint=False)
            samples[: len(ramp)] *= ramp
            samples[::-1][: len(ramp)] *= ramp
            yield samples


def remade_audio(audio: Audio, change: Change) -> Audio:
    return Audio(np.concatenate(list(remade((audio.samples, audio.rate), change))), ANALYSIS_RATE)

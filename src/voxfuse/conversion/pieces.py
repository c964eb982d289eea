"""Remaking audio of any length a piece at a time, which bounds the memory."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from voxfuse.conversion.analysis import analyse
from voxfuse.conversion.model import STEP, HarmonicSpeech
from voxfuse.conversion.synthesis import synthesise
from voxfuse.io.recording import ANALYSIS_RATE, Audio
from voxfuse.types import Floats

Change = Callable[[HarmonicSpeech], HarmonicSpeech]

_LONGEST, _SHORTEST = 30 * ANALYSIS_RATE, 10 * ANALYSIS_RATE
_QUIET = 4 * STEP
_FADE = ANALYSIS_RATE // 500


def remade(parts: Iterable[Audio], change: Change) -> Iterator[Floats]:
    """Yield the samples of the changed speech. Pieces fade over 2 ms, so that no seam clicks."""
    for part in parts:
        for piece in _pieces(part.samples):
            samples = synthesise(change(analyse(Audio(piece, part.rate)))).samples
            ramp = np.linspace(0, 1, min(_FADE, len(samples)), endpoint=False)
            samples[: len(ramp)] *= ramp
            samples[::-1][: len(ramp)] *= ramp
            yield samples


def remade_audio(audio: Audio, change: Change) -> Audio:
    return Audio(np.concatenate(list(remade([audio], change))), audio.rate)


def _pieces(samples: Floats) -> Iterator[Floats]:
    """Cut in the middle of the quietest 40 ms."""
    while len(samples) > _LONGEST:
        blocks = samples[_SHORTEST:_LONGEST].reshape(-1, _QUIET)
        cut = _SHORTEST + _QUIET * int(np.vecdot(blocks, blocks).argmin()) + _QUIET // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples

"""The stimuli as listeners get them: all in one format, at one level, and without metadata."""

import io
import wave
from collections.abc import Sequence

import numpy as np

from voxfuse.errors import TooLittleSpeechError
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.source import Source, load_whole
from voxfuse.types import Floats, Ints, Seconds

LONGEST_S: Seconds = 60
_GAP_S, _FADE_S = 1.0, 0.005
_LEVEL = 10 ** (-26 / 20)


def read_sounds(sources: Sequence[Source]) -> list[Ints]:
    """Return 16-bit samples with the speech at -26 dBFS, or all lower if one would then clip."""
    sounds = list(map(_levelled, sources))
    scale = 32767 / max(1.0, *(float(np.abs(sound).max()) for sound in sounds))
    return [np.round(sound * scale).astype("<i2") for sound in sounds]


def wav_bytes(sounds: Sequence[Ints]) -> bytes:
    """One WAV file that holds the sounds with a pause between them."""
    content, pause = io.BytesIO(), bytes(2 * round(_GAP_S * ANALYSIS_RATE))
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, ANALYSIS_RATE, 0, "NONE", ""))
        file.writeframes(pause.join(sound.tobytes() for sound in sounds))
    return content.getvalue()


def _levelled(source: Source) -> Floats:
    recording = load_whole(source, longest_s=LONGEST_S, what="a stimulus")
    speech = Sample(recording).derive(SpeechDetection())
    if not speech.spans:
        raise TooLittleSpeechError(f"{source}: no speech in {recording.seconds:.2f} s of audio")
    spoken = [
        part.samples[speech.covers(part.start + np.arange(len(part.samples)) / part.rate)]
        for part in recording.parts
    ]
    samples = np.concatenate([_faded(part.samples) for part in recording.parts])
    return samples * (_LEVEL / np.concatenate(spoken).std())


def _faded(samples: Floats) -> Floats:
    """Without the click of a cut."""
    rising = np.minimum(np.arange(len(samples), dtype=np.float32) / (_FADE_S * ANALYSIS_RATE), 1)
    return samples * rising * rising[::-1]

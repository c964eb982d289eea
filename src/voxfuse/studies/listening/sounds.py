"""The stimuli as listeners get them: all in one format, at one level, and without metadata."""

import io
import wave
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.selectors import Turns
from voxfuse.io.source import Source, load_recording
from voxfuse.io.timeline import Span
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
    if not any(isinstance(selector, Span | Turns) for selector in source.selectors):
        # Enough to tell that a file is too long, without decoding hours of it.
        source = replace(source, selectors=(*source.selectors, Span(0, LONGEST_S + 1)))
    recording = load_recording(source)
    if recording.seconds > LONGEST_S:
        raise InputError(
            f"{source}: a stimulus may last {LONGEST_S:g} s at most; "
            "select a part, as in call.wav@12.5-16"
        )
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

"""Embedding a trained network's own speakers, to travel with it as a varied cohort."""

from collections.abc import Sequence

import numpy as np

from voxfuse.features import channels
from voxfuse.features.condition import Condition
from voxfuse.features.quality import QualityCheck
from voxfuse.features.sample import Sample
from voxfuse.io.recording import ANALYSIS_RATE, Audio, Recording
from voxfuse.matchers.base import Reference
from voxfuse.matchers.embedding import NETWORK, EmbeddingMatcher, EmbeddingSettings
from voxfuse.training.network_batches import Voice

_MOST_VOICES = 1500
_SECONDS = 6


def embed_voices(model: bytes, voices: Sequence[Voice], *, seed: int) -> list[Reference]:
    """Return a reference for a few seconds of each voice, as it is and through a line."""
    matcher = EmbeddingMatcher(EmbeddingSettings(), {NETWORK: np.frombuffer(model, np.uint8)})
    random, references = np.random.default_rng(seed), []
    for at in random.permutation(len(voices))[:_MOST_VOICES]:
        speech = voices[at].speech[: _SECONDS * ANALYSIS_RATE]
        for samples in (speech, channels.random_line(speech, random)):
            sample = Sample(Recording("voice", (Audio(samples, ANALYSIS_RATE),)))
            quality = sample.derive(QualityCheck())
            if quality.speech_seconds >= 1:
                arrays = matcher.cohort_probe(matcher.probe(sample))
                references.append(Reference(arrays, Condition.of(quality)))
    return references

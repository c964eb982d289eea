"""A cohort that travels with a network, and that holds no training speaker's voiceprint."""

from collections.abc import Sequence

import numpy as np

from voxfuse.features.sample import Sample
from voxfuse.features.speech.condition import Condition, as_rows
from voxfuse.features.speech.quality import QualityCheck
from voxfuse.io.recording import ANALYSIS_RATE, Audio, Recording
from voxfuse.matchers.base import Reference
from voxfuse.matchers.embedding import EmbeddingMatcher
from voxfuse.models.compensation import unit_length
from voxfuse.simulation import channels
from voxfuse.training.network_batches import TrainingVoice
from voxfuse.types import Floats

MIXED_SPEAKERS = 16
_MOST_VOICES, _SECONDS = 1500, 6


def synthetic_voices(
    network: EmbeddingMatcher, voices: Sequence[TrainingVoice], *, seed: int
) -> list[Reference]:
    """Return as many wideband and telephone references as there are voices; none for too few."""
    random = np.random.default_rng(seed)
    rows = random.permutation(len(voices))[:_MOST_VOICES]
    wideband = [voices[row].speech[: _SECONDS * ANALYSIS_RATE] for row in rows]
    references: list[Reference] = []
    for copies in (wideband, (channels.random_line(speech, random) for speech in wideband)):
        vectors, conditions = [], []
        for speech in copies:
            sample = Sample(Recording("voice", (Audio(speech, ANALYSIS_RATE),)))
            if (quality := sample.derive(QualityCheck())).speech_seconds >= 1:
                vectors.append(network.probe(sample)["embedding"])
                conditions.append(Condition.of(quality))
        if len(vectors) >= MIXED_SPEAKERS:
            references += mixed(np.array(vectors), as_rows(conditions), random)
    return references


def mixed(vectors: Floats, conditions: Floats, random: np.random.Generator) -> list[Reference]:
    """Return a vector with the mean and spread of each neighbourhood, and near none of its members.

    A random half of the members' deviations is added to their mean, and the rest subtracted.
    """
    centred = unit_length(vectors - vectors.mean(axis=0))
    references = []
    for rows in np.argsort(-centred @ centred.T, axis=1)[:, :MIXED_SPEAKERS]:
        mean = vectors[rows].mean(axis=0)
        signs = random.permutation(np.resize([-1, 1], len(rows)))
        drawn = mean + signs @ vectors[rows] / len(rows) ** 0.5
        condition = Condition(*conditions[rows].mean(axis=0).tolist())
        references.append(Reference({"embedding": drawn.astype(np.float16)}, condition))
    return references

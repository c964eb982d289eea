"""A reference that was stored earlier must still match the probes that today's code makes."""

from pathlib import Path

import numpy as np
import safetensors.numpy

import voxfuse
from tests.signals import sample_of, speech
from voxfuse.matchers.base import Pairs
from voxfuse.system.voiceprint import Voiceprint


def test_features_have_not_moved_under_an_unchanged_fingerprint():
    system = voxfuse.System.load("default")
    file = Path(__file__).parent / f"data/linda-1.{system.fingerprints.references}.safetensors"
    stored = Voiceprint.from_arrays(safetensors.numpy.load_file(file))
    fresh, *probes = (
        system.extractor.probe(sample_of(speech(name))) for name in ("linda-1", "linda-2", "cori-1")
    )
    for scores in system.score([stored, fresh], probes, Pairs.all(2, 2)).alone.values():
        np.testing.assert_allclose(scores[:2], scores[2:], atol=0.02)

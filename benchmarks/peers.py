"""Other tools' embeddings. As a script, it compares two files as sherpa-onnx's users do."""

import os
import sys
from pathlib import Path

import numpy as np
import soundfile

SHARED = Path(os.environ.get("VOXFUSE_SHARED", Path(__file__).parents[2] / "shared"))
CAMPPLUS = SHARED / "models/campplus-test-copy.onnx"
MENDED = Path(__file__).parents[1] / "build/campplus-mended.onnx"


def mended_campplus():
    """sherpa-onnx's runtime pools wrongly too. The copy is kept, so a timed run only reads it."""
    if not MENDED.exists():
        from voxfuse.inference import with_portable_pooling

        MENDED.parent.mkdir(exist_ok=True)
        MENDED.write_bytes(with_portable_pooling(CAMPPLUS.read_bytes()))
    return MENDED


def resemblyzer():
    from resemblyzer import VoiceEncoder, preprocess_wav

    encoder = VoiceEncoder("cpu", verbose=False)
    return lambda samples, rate: encoder.embed_utterance(preprocess_wav(samples, rate))


def sherpa():
    import sherpa_onnx

    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(
        model=str(mended_campplus()), num_threads=1
    )
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embed(samples, rate):
        stream = extractor.create_stream()
        stream.accept_waveform(rate, samples)
        stream.input_finished()
        return np.array(extractor.compute(stream))

    return embed


if __name__ == "__main__":
    embed = sherpa()
    first, second = (embed(*soundfile.read(path, dtype="float32")) for path in sys.argv[1:])
    print(first @ second / np.linalg.norm(first) / np.linalg.norm(second))

"""The jobs that `speed.py` times, each in a process of its own so that its memory is its own.

python benchmarks/speed_jobs.py JOB FILE...

It prints the processor seconds of one pass over the files, after a pass over the first one.
"""

import sys
import time
from functools import partial

import numpy as np
import soundfile

GAUSSIANS, FRAMES, FEATURES = 256, 100_000, 40


def voxfuse_references(system):
    import voxfuse
    from voxfuse.features.sample import Sample
    from voxfuse.io.source import load_recording

    extractor = voxfuse.System.load(system).extractor
    return lambda path: extractor.reference(extractor.probe(Sample(load_recording(path))))


def sherpa_embedding():
    import peers

    embed = peers.sherpa()
    return lambda path: embed(*soundfile.read(path, dtype="float32"))


def voice_quality(side):
    import praat

    from voxfuse.features.phonetics.pitch import Pitch
    from voxfuse.io.source import load_recording

    recordings = {path: load_recording(path) for path in sys.argv[2:]}
    return lambda path: getattr(praat, side)(recordings[path], Pitch())


def frames():
    random = np.random.default_rng(0)
    centres = random.standard_normal((GAUSSIANS, FEATURES), np.float32)
    noise = random.standard_normal((FRAMES, FEATURES), np.float32)
    return centres, noise + centres[random.integers(GAUSSIANS, size=FRAMES)]


def voxfuse_em():
    from voxfuse.models.gmm import Gmm

    centres, data = frames()
    gmm = Gmm(np.full(GAUSSIANS, 1 / GAUSSIANS), centres.astype(float), np.ones(centres.shape))
    return lambda _: gmm.em_step(data)


def scikit_learn_em():
    """The two steps alone, in float32: `fit` would add an initialisation and a last E step."""
    from sklearn.mixture import GaussianMixture

    centres, data = frames()
    mixture = GaussianMixture(GAUSSIANS, covariance_type="diag", means_init=centres, tol=1e9)
    mixture.fit(data[: 20 * GAUSSIANS])
    return lambda _: mixture._m_step(data, mixture._e_step(data)[1])


JOBS = {
    "default": partial(voxfuse_references, "default"),
    "campplus": partial(voxfuse_references, "campplus"),
    "sherpa-onnx": sherpa_embedding,
    "voice quality": partial(voice_quality, "with_voxfuse"),
    "Praat": partial(voice_quality, "with_praat"),
    "EM": voxfuse_em,
    "scikit-learn": scikit_learn_em,
}

if __name__ == "__main__":
    job, paths = JOBS[sys.argv[1]](), sys.argv[2:]
    job(paths[0])
    start = time.process_time()
    for path in paths:
        job(path)
    print(time.process_time() - start)

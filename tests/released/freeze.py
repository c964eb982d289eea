"""Write `files/`: what the first release stores, and the results that it gives for those files.

This script runs on the source of commit 05bf7f9, not on today's, and `files/` is never made again:

    cd RELEASE && PYTHONPATH=src:. python PATH/freeze.py OUT EMPTY_POSTGRES_URL

Every voice is one of the synthetic examples, played faster or slower, and every face is drawn.
"""

# ruff: noqa: I001 (the modules are the release's)
import gzip
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import soundfile
import soxr
from freezing import must, results, run, write_documents

from tests.conversion.voices import write_voices
from tests.faces import face, write_faces
from tests.onnx_models import spread_model
from tests.signals import EXAMPLES, RATE, noise, speech
from tests.studies.listening.stimuli import design_of, take_part, write_stimuli
from voxfuse import Store
from voxfuse.io.tables import write_table
from voxfuse.store.attempts import AttemptLimit
from voxfuse.studies.listening.experiment import Experiment

DEFAULT_IN_SMALL = """
[matchers]
neural = { kind = "embedding", model = "tiny.onnx" }
spectrum = { kind = "supervector", gaussians = 4, features.floor_db = 65, compensation.rank = 4 }
prosody = { kind = "profile", prosody.pitch = { floor_hz = 63, ceiling_hz = 600, step_s = 0.01 } }
voice_quality = { kind = "profile", voice_quality = {} }
[cohorts]
neural = { method = "adaptive-s", size = 20, top = 8 }
spectrum = { method = "adaptive-s", size = 12, top = 6 }
[cues]
neural = "neural.score"
spectrum = "spectrum.score"
prosody = "prosody.score"
voice_quality = "voice_quality.score"
[training]
trials = 2000
"""
OTHER_MATCHERS = """
[matchers]
spectrum = { kind = "gmm-ubm", gaussians = 4, top = 2 }
streams = { kind = "prosody-streams", gaussians = 2, top = 2 }
prosody = { kind = "neighbours", prosody = {}, cohort_speakers = 4, cohort_recordings = 3 }
[cohorts]
spectrum = { method = "z", size = 4 }
[cues]
short_term = { inputs = ["spectrum.score", "streams.score"], fuser = "lda" }
prosody = { inputs = ["prosody.*f0*"], normaliser = "z-score", fuser = "matcher-weighting" }
[training]
trials = 2000
"""
SYSTEMS = ("format-1", "format-2", "calibrated", "other-matchers")
METHODS = ("logistic", "he-svm", "tanh+sum", "user-weighting", "cascade")
WORDING = {"warnings", "strength", "verbal", "reason", "statement"}


def write_corpus(folder, speeds):
    folder.mkdir()
    rows = []
    for voice in ("john", "linda", "cori"):
        for speed in speeds:
            for session in (1, 2):
                name = f"{voice}-{speed}-{session}.wav"
                samples = soxr.resample(speech(f"{voice}-{session}"), RATE * speed, RATE)
                soundfile.write(folder / name, samples[: 4 * RATE], RATE)
                rows.append((name, f"{voice}-{speed}", session))
    write_table(folder / "manifest.csv", ["path", "speaker", "session"], rows)


def make_inputs():
    """Probes and score tables, which the tests need as they were."""
    Path("inputs").mkdir()
    narrow = soxr.resample(speech("john-2")[: 3 * RATE], RATE, 8000)
    soundfile.write("inputs/telephone.wav", narrow, 8000, "ULAW")
    noisy = speech("linda-2")[: 3 * RATE] + noise(3, 0.02)
    soundfile.write("inputs/noisy.wav", noisy / 2, RATE, "ULAW")
    for name, person, shot in (("john-1", 20, 0), ("john-2", 20, 1), ("cori-1", 21, 0)):
        face(person, shot).save(f"inputs/{name}.png")
    sides = [f"../examples/{name}.flac" for name in ("john-1", "linda-1", "cori-1")]
    probes = [
        "../examples/john-2.flac",
        "../examples/cori-2.flac@1-3",
        "telephone.wav",
        "noisy.wav",
    ]
    write_table(
        "inputs/trials.csv", ["enrolment", "probe"], [(a, b) for a in sides for b in probes]
    )
    random = np.random.default_rng(0)
    for name, people in (("development.csv", 24), ("inputs/scores.csv", 4)):
        rows = [
            (f"s{a}", f"s{b}", f"s{a}", f"s{b}", int(a == b), *values.round(3))
            for a in range(people)
            for b in range(people)
            for values in [random.normal(size=2) + np.array([2.5, -2]) * (a == b)]
        ]
        header = ["enrolment", "probe", "enrolment_speaker", "probe_speaker", "label"]
        write_table(name, [*header, "voice", "distance"], rows)


def make_systems():
    write_corpus(Path("corpus"), (0.8, 0.9, 1, 1.1, 1.2))
    write_corpus(Path("population"), (0.85, 0.95, 1.05, 1.15))
    write_faces(Path("faces"), range(12), shots=3)
    Path("tiny.onnx").write_bytes(spread_model("log_mel", bands=64, output_name="embedding"))
    Path("wespeaker.onnx").write_bytes(spread_model(frames=200))
    Path("small.toml").write_text(DEFAULT_IN_SMALL)
    Path("others.toml").write_text(OTHER_MATCHERS)
    must("train corpus --recipe small.toml --out format-1 --jobs 1")
    must("train corpus --recipe others.toml --model wespeaker.onnx --out other-matchers --jobs 1")
    must("add-faces faces --system format-1 --out format-2")
    must("calibrate population --system format-1 --out calibrated --jobs 1")
    Path("calibrated/validation.html").unlink()  # Large, and nothing reads it.


def make_store(location):
    """Return the secret of the key that is in use."""
    at = f"--store {location}"
    must(f"enroll gone examples/cori-2.flac --consent form-0 --system format-2 {at}")
    must(f"enroll john examples/john-1.flac@0-5 --face inputs/john-1.png --consent form-1 {at}")
    must(f"enroll john examples/john-1.flac@5-10 --consent form-2 --force {at}")
    must(f"enroll Lindá examples/linda-1.flac {at}")
    must(f"enroll cori inputs/cori-1.png {at}")
    must(f"speakers remove gone {at}")
    must(f"keys create old --scope admin {at}")
    must(f"keys revoke old {at}")
    secret = must(f"keys create door --scope verify {at}").strip()
    with Store(location) as store:
        limit = AttemptLimit(1, 1e9)
        assert not store.verify(
            "Lindá", "examples/john-2.flac", threshold=0.1, limit=limit
        ).accepted
    # A move to another system that stopped halfway, for lack of one speaker's audio.
    Path("john.csv").write_text(
        "path,speaker\nexamples/john-1.flac@0-5,john\nexamples/john-1.flac@5-10,john\n"
    )
    move = "speakers reenroll --system other-matchers --manifest john.csv --force --jobs 1"
    assert run(f"{move} {at}")[0] == 2
    return secret


def make_others():
    for method in METHODS:
        must(f"fuse --train development.csv --method {method} --save fusions/{method}.safetensors")
    write_voices(Path())
    must("convert train low high --out mapping.safetensors")
    Path("stimuli").mkdir()
    experiment = Experiment.start("listening", design_of(write_stimuli(Path("stimuli")), items=4))
    random = np.random.default_rng(0)
    for answers in (None, None, 5):
        take_part(
            experiment,
            lambda task, _: str(random.choice(experiment.design.choices(task))),
            answers=answers,
        )


def wording(fields):
    return WORDING


STORE_COMMANDS = (
    "speakers audit",
    "speakers list",
    "keys list",
    "verify john examples/john-2.flac --threshold 0.1",
    "verify john inputs/telephone.wav --face inputs/john-2.png --threshold 0.1",
    "verify john examples/john-1.flac@1-4 --face inputs/john-1.png --threshold 0.1",
    "verify Lindá inputs/noisy.wav --threshold 0.1",
    "verify cori inputs/john-2.png --threshold 0.1",
    "identify examples/linda-2.flac --closed",
    "identify examples/cori-2.flac",
    "enroll john examples/john-2.flac --force",
    "verify john inputs/noisy.wav --threshold 0.1",
)
COMPARISONS = (
    "compare examples/john-1.flac inputs/telephone.wav --known examples/john-2.flac@4-9 "
    "--system calibrated",
    "compare examples/john-1.flac@face=inputs/john-1.png examples/john-2.flac "
    "--questioned-face inputs/john-2.png --system format-2",
    "compare inputs/john-1.png inputs/cori-1.png --system format-2",
)


def freeze(out, postgres):
    Path("examples").symlink_to(EXAMPLES)
    make_inputs()
    make_systems()
    make_others()
    secrets = {"sqlite": make_store("store.db"), "postgres": make_store(postgres)}
    for name in (*SYSTEMS, "inputs", "fusions", "listening"):
        shutil.copytree(name, out / name)
    shutil.copy("mapping.safetensors", out)
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", postgres])
    # Leave out psql's commands, and the systems' files, which are those of the folders.
    left_out = (b"\\", b"INSERT INTO public.voxfuse_system_files")
    dump = b"".join(line for line in dump.splitlines(True) if not line.startswith(left_out))
    (out / "store.sql.gz").write_bytes(gzip.compress(dump))
    (out / "store.db.gz").write_bytes(gzip.compress(Path("store.db").read_bytes()))

    expected = out / "expected"
    for name in SYSTEMS:
        must(f"evaluate inputs/trials.csv --system {name} --scores {expected}/{name}.csv --jobs 1")
    for method in METHODS:
        load = f"--load fusions/{method}.safetensors"
        must(f"fuse {load} --apply inputs/scores.csv --out {expected}/{method}.csv")
    must(f"convert apply mapping.safetensors examples/john-1.flac@0-1.5 --out {expected}/high.flac")
    must("listen results listening")
    for name in ("answers.csv", "table-5.3.csv", "table-5.4.csv"):
        shutil.copy(f"listening/{name}", expected)
    documents = {"compare": results(COMPARISONS, left_out=wording), "secrets": secrets}
    for name, location in (("sqlite", "store.db"), ("postgres", postgres)):
        documents[name] = results(STORE_COMMANDS, f"--store {location}", left_out=wording)
    write_documents(expected, documents)


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        freeze(destination, sys.argv[2])

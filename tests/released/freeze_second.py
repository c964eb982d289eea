"""Write `second/`: what the second release stores, and the results that it gives for those files.

This script runs on the source of commit 935f970, not on today's, and `second/` is never made again:

    cd RELEASE && PYTHONPATH=src:. python PATH/freeze_second.py OUT EMPTY_POSTGRES_URL

The voices and faces are those of `freeze.py`, and the networks are small fixed matrices. What would
stand in several places is kept once: the speech detector, and the system inside each store.
"""

import gzip
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path
from unittest.mock import patch

from freezing import must, results, write_documents

from tests.faces import write_faces
from tests.onnx_models import spread_model
from tests.released.freeze import write_corpus
from tests.signals import EXAMPLES
from voxfuse import Store
from voxfuse.store import AttemptLimit

DEFAULT_IN_SMALL = """
[matchers.neural]
kind = "embedding"
model = "tiny.onnx"
compensation = { rank = 8, shrinkage = 2 }
[matchers.spectrum]
kind = "supervector"
gaussians = 2
relevance = 6
features.floor_db = 65
compensation = { rank = 4, shrinkage = 4 }
[matchers.prosody]
kind = "profile"
prosody = { envelope = "sonority", pitch = { adaptive = true, step_s = 0.01 } }
[matchers.voice_quality]
kind = "profile"
voice_quality = { envelope = "sonority", pitch = { adaptive = true, step_s = 0.01 } }
[cohorts]
neural = { method = "csls", size = 20, top = 4 }
spectrum = { method = "adaptive-s", size = 12, top = 6 }
[cues]
neural = "neural.score"
spectrum = "spectrum.score"
prosody = "prosody.score"
voice_quality = "voice_quality.score"
[training]
trials = 2000
"""
CASE = """reference = "Case 17/b"
same_speaker = "The caller is the woman in the interview."
different_speaker = "The caller is another woman."
population = "Synthetic voices, played faster and slower."
examiner = "A. N. Éxaminer"
competence = "None: this is a test."
auditory_findings = '''
Level pitch.
A steady rate.'''
notes = "Every key of a case file is set."
speaker_ids = ["suspect-17"]
sex = "F"
floor_hz = 110
ceiling_hz = 350

[scale]
some = 1.01
much = 1000
"""
SYSTEMS = ("trained", "with-faces", "calibrated", "two-networks", "installed")
DETECTOR = "speech.weights"
LEFT_OUT = {"warnings", "notices", "explanation", "two_voices"}
"""Wording, and the counting of voices. So is the `reason` of anything but a decision."""


def make_systems():
    write_corpus(Path("corpus"), (0.8, 0.9, 1, 1.1, 1.2))
    write_corpus(Path("population"), (0.85, 0.95, 1.05, 1.15))
    write_faces(Path("faces"), range(12), shots=3)
    header, *rows = (manifest := Path("population/manifest.csv")).read_text("utf-8-sig").split()
    rows = [f"{row},{'M' if row.startswith('john') else 'F'}" for row in rows]
    manifest.write_text("\n".join([f"{header},sex", *rows]))
    Path("tiny.onnx").write_bytes(spread_model(bands=64, framework="voxfuse"))
    Path("second.onnx").write_bytes(spread_model("x", framework="3d-speaker", sample_rate="16000"))
    Path("small.toml").write_text(DEFAULT_IN_SMALL)
    must("train corpus --recipe small.toml --out trained --jobs 1")
    must("add-faces faces --system trained --out with-faces")
    like = "--like inputs/noisy.wav"
    must(f"calibrate population --system trained {like} --out calibrated --jobs 1")
    for report in Path("calibrated").glob("validation*"):
        report.unlink()  # Large, and nothing reads them.
    must("train corpus --recipe small.toml --model second.onnx --out two-networks --jobs 1")
    # An installed system joins a network to the package's, whose cues then have no weight.
    shutil.copytree("trained", "package/default")
    with patch("voxfuse.system.registry.DATA", Path("package").resolve()):
        must("systems install campplus --model second.onnx --corpus corpus --jobs 1")
    shutil.copytree("data/systems/campplus", "installed")


def make_store(location):
    """Return the secret of the key that is in use, and the ids of the challenges."""
    at = f"--store {location}"
    must(f"enroll gone examples/cori-2.flac --consent form-0 --system with-faces {at}")
    must(f"enroll john examples/john-1.flac@0-5 --face inputs/john-1.png --consent form-1 {at}")
    must(f"enroll john examples/john-1.flac@5-10 --consent form-2 --force {at}")
    must(f"enroll Lindá examples/linda-1.flac {at}")
    must(f"enroll cori inputs/cori-1.png {at}")
    must(f"enroll rms digits.opus@7.5-12 {at}")
    must(f"speakers remove gone {at}")
    must(f"keys create old --scope admin {at}")
    must(f"keys revoke old {at}")
    secrets = {"key": must(f"keys create door --scope verify {at}").strip()}
    must(f"verify john examples/john-2.flac@0-5 --threshold 0.01 {at}")
    with Store(location) as store:
        limit = AttemptLimit(1, 1e9)
        assert not store.accepts("Lindá", "examples/john-2.flac", threshold=0.1, limit=limit)
        for name, digits, seconds in (("valid", "01234567", 10**10), ("expired", "01234567", -1)):
            with (
                patch("voxfuse.store.challenges.VALID_S", seconds),
                patch("voxfuse.store.challenges._random_digits", return_value=digits),
            ):
                secrets[name] = store.challenge("rms").id
    return secrets


def wording(fields):
    return LEFT_OUT if "accepted" in fields else LEFT_OUT | {"reason"}


def as_one_voice(command):
    """Keep the results apart from the counting of voices, which no system stores."""
    return re.sub(r"\.(flac|wav|opus)", r"\g<0>@one-voice", command)


# The thresholds are fixed, since the one that a store sets is no part of what it stores.
STORE_COMMANDS = (
    "speakers audit",
    "speakers list",
    "keys list",
    "verify john examples/john-2.flac@1-4 --threshold 0.01",
    "verify john examples/john-2.flac@5-10 --threshold 0.01",
    "verify john inputs/telephone.wav --face inputs/john-2.png --threshold 0.1",
    "verify john examples/john-1.flac@1-4 --face inputs/john-1.png --threshold 0.1",
    "verify john inputs/noisy.wav --face inputs/john-2.png --trusted-camera --threshold 0.1",
    "verify cori inputs/john-2.png --threshold 0.1",
    "verify rms digits.opus@0-6 --challenge {valid} --threshold 0.01",
    "identify examples/linda-2.flac --closed",
    "enroll john examples/john-2.flac --force",
    "verify john inputs/noisy.wav --threshold 0.1",
)
COMPARISONS = (
    "compare examples/linda-1.flac inputs/noisy.wav --known examples/linda-2.flac@4-8 "
    "--case case.toml --system calibrated",
    "compare examples/john-1.flac@face=inputs/john-1.png examples/john-2.flac "
    "--questioned-face inputs/john-2.png --system with-faces",
    "compare examples/john-1.flac examples/john-2.flac --system installed",
)
EMBEDDED = "examples/john-1.flac examples/cori-2.flac@1-3 inputs/telephone.wav"


def save_stores(out, postgres):
    with closing(sqlite3.connect("store.db")) as connection:
        connection.execute("VACUUM INTO 'copy.db'")
    with closing(sqlite3.connect("copy.db", isolation_level=None)) as connection:
        files = dict(connection.execute("SELECT name, content FROM voxfuse_system_files"))
        assert files == {file.name: file.read_bytes() for file in Path("with-faces").iterdir()}
        connection.executescript(
            "DELETE FROM voxfuse_system_files; VACUUM; PRAGMA journal_mode = WAL"
        )
    (out / "store.db.gz").write_bytes(gzip.compress(Path("copy.db").read_bytes()))
    options = ["--inserts", "--no-owner", "--exclude-table-data=voxfuse_system_files"]
    dump = subprocess.check_output(["pg_dump", *options, postgres])
    dump = b"".join(line for line in dump.splitlines(True) if not line.startswith(b"\\"))
    (out / "store.sql.gz").write_bytes(gzip.compress(dump))


def freeze(out, postgres, tests):
    os.environ["VOXFUSE_DATA"] = str(Path("data").resolve())
    Path("examples").symlink_to(EXAMPLES)
    shutil.copytree(tests / "released/files/inputs", "inputs")
    shutil.copy(tests / "store/digits.opus", ".")
    Path("case.toml").write_text(CASE, "utf-8")
    make_systems()
    secrets = {"sqlite": make_store("store.db"), "postgres": make_store(postgres)}
    for name in SYSTEMS:
        assert Path(name, DETECTOR).read_bytes() == Path("trained", DETECTOR).read_bytes()
        shutil.copytree(name, out / name, ignore=shutil.ignore_patterns(DETECTOR))
    for file in (f"trained/{DETECTOR}", "case.toml", tests / "released/files/.gitattributes"):
        shutil.copy(file, out)
    save_stores(out, postgres)

    expected = out / "expected"
    for name in SYSTEMS:
        must(f"evaluate inputs/trials.csv --system {name} --scores {expected}/{name}.csv --jobs 1")
    for name in ("trained", "calibrated", "installed"):
        must(as_one_voice(f"embed {EMBEDDED} --system {name} --out {expected}/{name}.npz --jobs 1"))
    compared = results(map(as_one_voice, COMPARISONS), left_out=wording)
    documents = {"compare": compared, "secrets": secrets}
    for name, location in (("sqlite", "store.db"), ("postgres", postgres)):
        commands = [as_one_voice(command.format(**secrets[name])) for command in STORE_COMMANDS]
        documents[name] = results(commands, f"--store {location}", left_out=wording)
    write_documents(expected, documents)


if __name__ == "__main__":
    destination, own_tests = Path(sys.argv[1]).resolve(), Path("tests").resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        freeze(destination, sys.argv[2], own_tests)

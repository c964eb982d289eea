"""What the second release stored opens whole, and gives the results that the release gave.

`freeze_second.py` made the files. A failure here is mended in the source, never in `second/`. Every
system is named, and holds its own speech detector, so no result rests on the package's default.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.released.frozen import SECOND_SYSTEMS, TOLERANCE, assert_same, expected, rows
from voxfuse import Store
from voxfuse.server.keys import find_key
from voxfuse.store import AttemptLimit, ChallengeError, LockedError


@pytest.fixture(autouse=True)
def release(second_release):
    return second_release


def assert_same_results(cli, name, *options):
    for command, wanted in expected(name).items():
        run = cli(*command.split(), "--json", *options)
        assert run.status == wanted["status"], (command, run.err)
        assert_same(json.loads(run.out.replace(f"{Path.cwd()}/", "")), wanted["json"], command)


@pytest.mark.parametrize("system", SECOND_SYSTEMS)
def test_a_system_gives_its_scores(cli, system):
    options = ["--system", system, "--scores", "scores.csv", "--jobs", 1, "--no-cache"]
    run = cli("evaluate", "inputs/trials.csv", *options)
    assert run.status == 0, run.err
    assert_same(rows("scores.csv"), rows(f"expected/{system}.csv"), system)


def test_comparisons_with_a_case_file_with_faces_and_with_a_second_network(cli):
    assert_same_results(cli, "compare")


def test_a_case_file_gives_its_report(cli):
    command = next(command for command in expected("compare") if "--case" in command)
    run = cli(*command.split(), "--report", "report.html")
    assert run.status == 0, run.err
    report = Path("report.html").read_text("utf-8")
    for text in ("Case 17/b", "A. N. Éxaminer", "The caller is another woman.", "A steady rate."):
        assert text in report


@pytest.mark.parametrize("system", ["trained", "calibrated", "installed"])
def test_new_embeddings_lie_in_the_space_of_the_stored_ones(cli, system):
    with np.load(f"expected/{system}.npz") as stored:
        run = cli("embed", *stored["names"], "--system", system, "--out", "new.npz", "--jobs", 1)
        assert run.status == 0, run.err
        with np.load("new.npz") as new:
            for name in stored:
                assert_same(new[name].tolist(), stored[name].tolist(), name)


def test_a_store_keeps_its_speakers_faces_challenges_and_accepted_probes(cli, released_store):
    kind, location = released_store
    assert_same_results(cli, kind, "--store", location)


def test_a_store_keeps_its_key_its_lock_and_the_end_of_a_challenge(released_store):
    kind, location = released_store
    secrets = expected("secrets")[kind]
    with Store(location) as store:
        assert find_key(store.database, secrets["key"]).name == "door"
        with pytest.raises(LockedError):
            store.verify("Lindá", "inputs/noisy.wav", limit=AttemptLimit(1, 1e9))
        with pytest.raises(ChallengeError):
            store.verify("rms", "digits.opus@0-6", challenge=secrets["expired"])


def test_a_store_moves_to_a_calibrated_system_without_audio(released_store):
    with Store(released_store[1]) as store:
        assert store.reenroll("calibrated", force=True).added == 0
        found = store.verify("Lindá", "inputs/noisy.wav@one-voice").log10_lr
    assert found == pytest.approx(rows("expected/calibrated.csv")[7]["log10_lr"], abs=TOLERANCE)

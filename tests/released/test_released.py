"""What the first release stored opens whole, and gives the results that the release gave.

`freeze.py` made the files. A failure here is mended in the source, never in `files/`.
"""

import json
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.released.frozen import TOLERANCE, assert_same, expected, rows
from tests.store.parts import killed_at_every_step
from voxfuse import Store, TooLittleSpeechError
from voxfuse.server.keys import find_key
from voxfuse.store import AttemptLimit, LockedError
from voxfuse.store.db.database import Database, Location
from voxfuse.store.decision import prior_threshold


@pytest.fixture(autouse=True)
def release(first_release):
    return first_release


def bounded(ratios, system):
    """The release reported each cue's own ratio without the system's bounds."""
    index = json.loads(Path(system, "system.json").read_bytes())
    cues = [cue for cue in index["recipe"]["cues"] if isinstance(ratios[cue], float)]
    return ratios | {cue: float(np.clip(ratios[cue], *index["bounds"])) for cue in cues}


def assert_same_results(cli, name, *options):
    for command, wanted in expected(name).items():
        # The release let one recording pass twice.
        forget = ["--no-remember"] if command.startswith("verify") else []
        run = cli(*command.split(), "--json", *forget, *options)
        assert run.status == wanted["status"], (command, run.err)
        if command.startswith("compare"):
            cues = wanted["json"]["cues"]
            scores = {cue: values["score"] for cue, values in cues.items()}
            for cue, score in bounded(scores, command.split()[-1]).items():
                cues[cue]["score"] = score
        if command.startswith("verify"):
            wanted["json"]["voice_threshold"] = wanted["json"]["threshold"]  # No face lowers it.
        if command.startswith("identify") and wanted["json"]["threshold"]:
            del wanted["json"]["threshold"]  # The store now sets it.
        assert_same(json.loads(run.out.replace(f"{Path.cwd()}/", "")), wanted["json"], command)


@pytest.mark.parametrize("system", ["format-1", "format-2", "calibrated", "other-matchers"])
def test_a_system_gives_its_scores(cli, system):
    options = ["--system", system, "--scores", "scores.csv", "--jobs", 1, "--no-cache"]
    run = cli("evaluate", "inputs/trials.csv", *options)
    assert run.status == 0, run.err
    wanted = [bounded(row, system) for row in rows(f"expected/{system}.csv")]
    assert_same(rows("scores.csv"), wanted, system)


def test_comparisons_with_faces_and_with_several_known_recordings(cli):
    assert_same_results(cli, "compare")


def test_a_store_keeps_its_speakers_faces_consents_keys_and_audit_rows(cli, released_store):
    kind, location = released_store
    assert_same_results(cli, kind, "--store", location)
    assert cli("speakers", "remove", "john", "--store", location).status == 0
    found = cli("identify", "examples/linda-2.flac", "--store", location, "--json").json
    assert [candidate["speaker"] for candidate in found["candidates"]] == ["Lindá"]


def test_a_store_is_more_cautious_than_a_new_one_and_knows_music(released_store, shared):
    tune = f"{shared}/data/sounds/train/music/hungarian-dance.opus@5-10"
    with Store(released_store[1]) as store:
        assert store.system.extractor.extract(tune).voice
        for call in (partial(store.verify, "john"), partial(store.enroll, "tune"), store.identify):
            with pytest.raises(TooLittleSpeechError):
                call(tune)
        assert store.verify("john", "examples/cori-1.flac").threshold > prior_threshold(0.01)
        twice = [store.verify("john", "examples/john-2.flac", threshold=0.1) for _ in range(2)]
        assert [result.reason for result in twice] == ["accepted", "replay"]


def test_a_store_finishes_the_move_that_it_had_begun(cli, released_store):
    store = ["--store", released_store[1]]
    Path("linda.csv").write_text("path,speaker\nexamples/linda-1.flac,Lindá\n", "utf-8")
    move = ["--system", "other-matchers", "--manifest", "linda.csv", "--force", "--jobs", 1]
    assert cli("speakers", "reenroll", *move, *store, "--json").json["added"] == 1
    found = cli("identify", "inputs/noisy.wav", *store, "--json").json
    scores = {candidate["speaker"]: candidate["log10_lr"] for candidate in found["candidates"]}
    assert scores.keys() == {"john", "Lindá"}
    trial = rows("expected/other-matchers.csv")[7]
    assert (trial["enrolment"], trial["probe"]) == ("../examples/linda-1.flac", "noisy.wav")
    assert scores["Lindá"] == pytest.approx(trial["log10_lr"], abs=TOLERANCE)


def test_a_store_keeps_its_key_and_its_failed_attempts(released_store):
    kind, location = released_store
    with Store(location) as store:
        assert find_key(store.database, expected("secrets")[kind]).name == "door"
        with pytest.raises(LockedError):
            store.verify("Lindá", "inputs/noisy.wav", threshold=0.1, limit=AttemptLimit(1, 1e9))


def test_a_store_moves_to_a_calibrated_system_without_audio(released_store):
    with Store(released_store[1]) as store:
        assert store.reenroll("calibrated", force=True).added == 0
        found = store.verify("Lindá", "inputs/noisy.wav", threshold=0.1).log10_lr
    assert found == pytest.approx(rows("expected/calibrated.csv")[7]["log10_lr"], abs=TOLERANCE)


def test_a_damaged_row_stops_neither_the_migration_nor_anybody_else(released_store):
    with closing(Database(Location.parse(released_store[1]))) as old, old.writing() as connection:
        connection.exec_driver_sql(
            "UPDATE voxfuse_references SET voiceprint = signature WHERE speaker = 2"
        )
    with Store(released_store[1]) as store:
        assert store.check().damaged == ("john",)
        assert store.identify("examples/linda-2.flac", closed=True).speaker == "Lindá"


def test_a_killed_migration_loses_nothing(cli, released_store):
    kind, location = released_store
    assert list(killed_at_every_step(lambda: Store(location), stride=7))
    assert_same_results(cli, kind, "--store", location)


@pytest.mark.parametrize("method", ["logistic", "he-svm", "tanh+sum", "user-weighting", "cascade"])
def test_a_fitted_fusion_gives_its_scores(cli, method):
    options = ["--apply", "inputs/scores.csv", "--out", "fused.csv"]
    run = cli("fuse", "--load", f"fusions/{method}.safetensors", *options)
    assert run.status == 0, run.err
    assert_same(rows("fused.csv"), rows(f"expected/{method}.csv"), method)


def test_a_voice_mapping_gives_its_sound(cli):
    speech = "examples/john-1.flac@0-1.5"
    run = cli("convert", "apply", "mapping.safetensors", speech, "--out", "high.flac")
    assert run.status == 0, run.err
    found, wanted = (soundfile.read(name)[0] for name in ("high.flac", "expected/high.flac"))
    assert np.std(found - wanted) < 0.05 * np.std(wanted)


def test_a_listening_test_gives_its_answers_and_shares(cli):
    run = cli("listen", "results", "listening")
    assert run.status == 0, run.err
    for name in ("answers.csv", "table-5.3.csv", "table-5.4.csv"):
        wanted = rows(f"expected/{name}", without=(" low", " high"))
        assert_same(rows(f"listening/{name}"), wanted, name)

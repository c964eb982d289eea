import json
import shutil
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import safetensors.numpy
import soundfile
from PIL import ImageOps

import voxfuse
from tests.faces.photos import coded, face, write_faces
from tests.signals import EXAMPLES, RATE
from voxfuse.evaluation.metrics import cllr, eer
from voxfuse.faces.matcher import Faceprint
from voxfuse.io.photo import Photo, load_photo
from voxfuse.io.source import load_recording
from voxfuse.matchers.base import Pairs
from voxfuse.system.voiceprint import NO_VOICE, Voiceprint
from voxfuse.training.faces import add_faces

JOHN, JOHN_AGAIN, LINDA = (f"{EXAMPLES / n}.flac@1-4" for n in ("john-1", "john-2", "linda-1"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    add_faces(write_faces(folder / "faces", range(40), shots=3)).save(folder / "system")
    for name, image in {"a": face(50), "a2": face(50, 1), "a3": face(50, 2), "b": face(51)}.items():
        image.save(folder / f"{name}.png")
    soundfile.write(folder / "quiet.wav", np.zeros(RATE), RATE)
    return folder


@pytest.fixture
def system(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return voxfuse.System.load("system")


@pytest.fixture(scope="module")
def voices():
    return voxfuse.compare(JOHN, JOHN_AGAIN)


@pytest.mark.parametrize(("other", "sign"), [("a2.png", 1), ("b.png", -1)])
def test_the_face_adds_to_the_voice(system, voices, other, sign):
    faces = system.compare("a.png", other)
    both = system.compare(JOHN, JOHN_AGAIN, known_face="a.png", questioned_face=other)
    assert sign * faces.log10_lr > 0.3
    assert both.log10_lr == pytest.approx(voices.log10_lr + faces.log10_lr)
    assert both.cues == voices.cues | {"face": faces.cues["face"]}
    assert not both.same_photo
    for result in (both, faces):
        unbounded = result.offset + sum(cue.contribution for cue in result.cues.values())
        assert result.log10_lr == pytest.approx(np.clip(unbounded, *result.bounds))


def test_options_selectors_bytes_lists_and_either_order_agree(system, folder, cli, tmp_path):
    expected = system.compare(JOHN, LINDA, known_face="a.png", questioned_face="a2.png")
    faces = ["--known-face", "a.png", "--questioned-face", "a2.png", "--system", "system"]
    assert cli("compare", JOHN, LINDA, *faces, "--json").json == json.loads(
        json.dumps(asdict(expected))
    )
    swapped = system.compare(f"{LINDA}@face=a2.png", JOHN, questioned_face=coded(face(50)))
    assert (swapped.log10_lr, swapped.cues) == (expected.log10_lr, expected.cues)
    (trials := tmp_path / "list.csv").write_text(
        f"enrolment,probe\n{JOHN}@face=a.png,{LINDA}@face=a2.png\n{JOHN}|a.png,a2.png\n"
        f"a.png,quiet.wav@face=a2.png\n{JOHN},a2.png\n"
    )
    table = voxfuse.score_trials(trials, root=folder, system=system, jobs=1)
    alone = expected.cues["face"].score
    assert table.columns["log10_lr"].tolist() == [expected.log10_lr, alone, alone, 0]
    assert table.abstained.tolist() == [False, False, False, True]


def test_without_two_faces_the_result_is_the_voices(system, voices):
    result = system.compare(JOHN, JOHN_AGAIN, known_face="a.png")
    cue = result.cues.pop("face")
    assert (cue.score, cue.contribution) == (None, 0)
    assert "no face" in cue.reason
    assert "a.png is not used" in result.warnings[-1]
    for field in ("log10_lr", "cues", "offset", "bounds"):
        assert getattr(result, field) == getattr(voices, field)


def test_without_two_voices_the_result_is_the_faces(system, cli):
    run = cli("compare", f"{JOHN}@face=a.png", "quiet.wav@face=a2.png", "--system", "system")
    assert f"log10 LR {system.compare('a.png', 'a2.png').log10_lr:+.2f}" in run.out
    assert "neural: no usable speech" in run.out
    assert "too little speech" in run.err
    assert "faces alone" in run.err
    assert cli("compare", JOHN, "quiet.wav@face=a2.png", "--system", "system").status == 3
    assert cli("compare", JOHN, "a2.png", "--system", "system").status == 2


def test_a_face_is_never_ignored(system, cli, tmp_path):
    (trials := tmp_path / "list.txt").write_text(f"{JOHN}@face=a.png {LINDA}\n")
    for run in (
        cli("compare", JOHN, LINDA, "--known-face", "a.png"),
        cli("compare", "a.png", "b.png"),
        cli("evaluate", trials, "--root", ".", "--scores", tmp_path / "s.csv", "--jobs", 1),
    ):
        assert run.status == 2
        assert "a.png: is a face, but this system has no face matcher" in run.err


def test_the_same_photo_is_flagged_and_counted_once(system):
    again = coded(ImageOps.mirror(face(50)).resize((138, 168)), "JPEG")
    result = system.compare([], "a.png", known_face=again)
    assert result.same_photo
    assert any("same photo" in warning for warning in result.warnings)
    once, twice = (
        system.compare(["a.png", "a2.png"], "a3.png", known_face=more) for more in ([], [again])
    )
    assert once.cues == twice.cues
    assert "image repeats a.png: left out" in twice.warnings


def test_odd_and_ill_shaped_photos(system):
    warnings = system.compare(["a.png", "a2.png", "b.png"], "a3.png").warnings
    assert [one for one in warnings if "look like" in one] == [
        "b.png does not look like the other known faces"
    ]
    with pytest.raises(voxfuse.InputError, match=r"1\.00 times its height.*about 0\.82"):
        system.compare([], "a.png", known_face=coded(face(50).resize((60, 60))))


def test_a_stored_face_scores_the_same_and_only_with_its_matcher(system):
    extractor = system.extractor
    first, second, probe = (
        extractor.probe(name)
        for name in (f"{JOHN}@face=a.png", "a2.png", f"{JOHN_AGAIN}@face=a3.png")
    )
    stored = [safetensors.numpy.save(extractor.reference(v).to_arrays()) for v in (first, second)]
    assert len(stored[1]) < 1000
    model = extractor.pool([Voiceprint.from_arrays(safetensors.numpy.load(one)) for one in stored])
    expected = system.compare([JOHN, "a2.png"], f"{JOHN_AGAIN}@face=a3.png", known_face="a.png")
    assert system.score([model], [probe], Pairs.all(1, 1)).log10_lr[0] == expected.log10_lr
    foreign = replace(model, face=replace(model.face, maker=model.face.maker[::-1]))
    with pytest.raises(voxfuse.InputError, match="another face matcher"):
        system.score([foreign], [probe], Pairs.all(1, 1))


def test_faces_leave_the_voice_as_it_was(system, folder):
    plain = voxfuse.System.load("default")
    assert system.fingerprints.references == plain.fingerprints.references
    assert system.fingerprints.calibration != plain.fingerprints.calibration
    assert "## Faces" in (folder / "system/card.md").read_text()


def test_voices_alone_import_no_image_library(system):
    arguments = ["-X", "importtime", "-m", "voxfuse", "compare", JOHN, LINDA, "--system", "system"]
    log = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
    assert imported & {"typer", "PIL", "sklearn"} == {"typer"}


def test_the_command_and_the_corpora_that_it_refuses(cli, tmp_path):
    faces, out = write_faces(tmp_path / "faces", range(11), shots=3), tmp_path / "out"
    assert "needs 12 people with 2 or more" in cli("add-faces", faces, "--out", out).err
    shutil.copytree(faces / "p0", faces / "twin")
    assert "are one photo" in cli("add-faces", faces, "--out", out).err
    shutil.rmtree(faces / "twin")
    write_faces(faces, [11], shots=3)
    rows = [f"p{n // 3}/{n % 3}.png,p{n // 3},monday\n" for n in range(36)]
    (manifest := faces / "list.csv").write_text("path,person,session\n" + "".join(rows))
    assert "2 or more sessions" in cli("add-faces", manifest, "--out", out).err
    assert not out.exists()
    shutil.copy(faces / "p0/0.png", faces / "p0/copy.png")
    card = cli("add-faces", faces, "--out", out, "--credit", "drawn", "--json").json
    assert (card["people"], card["images"], card["credit"]) == (12, 36, "drawn")
    assert cli("add-faces", faces, "--out", out).status == 2


@pytest.fixture(scope="module")
def orl(shared, tmp_path_factory):
    """A system fitted on people 1 to 20, and the ten photos of each of the others."""
    folder = tmp_path_factory.mktemp("orl")
    for person in range(1, 21):
        (folder / f"s{person}").symlink_to(shared / f"data/faces/s{person}")
    names = [
        f"data/faces/s{person}/{shot}.png" for person in range(21, 41) for shot in range(1, 11)
    ]
    return add_faces(folder), [load_photo(shared / name) for name in names]


def all_pairs(system, voiceprints, people):
    pairs = Pairs(*np.triu_indices(len(people), 1))
    is_target = people[pairs.model] == people[pairs.probe]
    return system.score(voiceprints, voiceprints, pairs), is_target


def faces_only(system, photos):
    return [Voiceprint({}, NO_VOICE, system.extractor.probe_face(photo)) for photo in photos]


def test_real_faces(orl):
    system, photos = orl
    trial_results, is_target = all_pairs(system, faces_only(system, photos), np.arange(200) // 10)
    assert eer(trial_results.log10_lr, is_target) <= 0.125
    assert cllr(trial_results.log10_lr, is_target) < 0.5
    marks = [system.extractor.probe_face(photo) for photo in photos]
    assert len(Faceprint.pooled(marks).vectors) == 200


CAMERAS = {
    "hazy": lambda pixels: 0.4 + pixels / 2,
    "lit from above": lambda pixels: pixels * np.linspace(1, 0.3, 112)[:, None],
    "loosely cropped": lambda pixels: np.pad(pixels, ((22, 22), (18, 18)), constant_values=0.9),
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_strangers_before_one_odd_camera_do_not_pass_for_one_person(orl, camera):
    system, photos = orl
    seen = [Photo("", CAMERAS[camera](photo.pixels).astype(np.float32)) for photo in photos]
    trial_results, is_target = all_pairs(system, faces_only(system, seen), np.arange(200) // 10)
    assert (trial_results.log10_lr[~is_target] >= 1).mean() < 0.03


def test_a_reference_does_not_rebuild_its_photo(orl):
    system, photos = orl
    kept = [system.extractor.probe_face(photo) for photo in photos]
    known = np.array([[*one.vectors[0], *one.hashes[0], *one.outlier_scores[0], 1] for one in kept])
    pixels = np.array([photo.pixels.ravel() for photo in photos])
    gram = known[:150].T @ known[:150] + 0.1 * np.eye(known.shape[1])
    rebuilt = known[150:] @ np.linalg.solve(gram, known[:150].T @ pixels[:150])
    errors = [
        np.mean((guess - pixels[150:]) ** 2) for guess in (rebuilt, pixels[:150].mean(axis=0))
    ]
    assert errors[0] > 0.5 * errors[1]


def test_voice_with_face_beats_either_alone(orl, shared):
    system, photos = orl
    voiceprints = []
    for person, speaker in enumerate(sorted((shared / "data/speech/eval").glob("[0-9]*"))[:20]):
        files = sorted(speaker.rglob("*.opus"))
        for shot, at in enumerate(np.linspace(0, len(files) - 1, 4, dtype=int)):
            recording = load_recording(f"{files[at]}@0-2")
            photo = photos[10 * person + 3 * shot]
            voiceprints.append(system.extractor.extract(recording, face=photo).voiceprint)
    trial_results, is_target = all_pairs(system, voiceprints, np.arange(80) // 4)
    both, face_alone = trial_results.log10_lr, trial_results.alone["face"]
    for measure in (eer, cllr):
        alone = [measure(one, is_target) for one in (face_alone, both - face_alone)]
        assert measure(both, is_target) < min(alone)

"""A face beside the voice, and a recording with two voices."""

import json

import numpy as np
import pytest
import soundfile
from hypothesis import given, strategies as st

from tests.faces.photos import coded, face, write_faces
from tests.guides import follow
from tests.signals import EXAMPLES, NOT_SPEECH, RATE
from tests.store.parts import clip, manifest, path, reduced, row_count, with_faces
from voxfuse import InputError, Store, TooLittleSpeechError
from voxfuse.store.db import tables
from voxfuse.store.decision import Evidence, decide
from voxfuse.store.errors import ConflictError

ENROLLED, AGAIN, OTHER = (coded(face(*one)) for one in ((20, 0), (20, 1), (21, 0)))
HUM = NOT_SPEECH["hum"], RATE


@pytest.fixture
def store(location):
    with Store(location, system=with_faces()) as opened:
        opened.enroll("john", f"{path('john-1')}@0-3", face=ENROLLED)
        yield opened


def test_a_face_helps_only_from_a_trusted_camera_and_never_carries_a_voice(store):
    def verify(photo, **options):
        return store.verify("john", clip("john-2"), face=photo, remember=False, **options)

    both = verify(AGAIN)
    voice, gain = verify(None).log10_lr, both.face_log10_lr
    sides = {"known_face": ENROLLED, "questioned_face": AGAIN}
    assert both.log10_lr == store.system.compare(clip("john-1"), clip("john-2"), **sides).log10_lr
    assert both.voice_log10_lr == voice > 0.2 < gain
    assert verify(AGAIN, far=0.001).voice_threshold == verify(None, far=0.001).threshold
    above, below = {"threshold": voice + 0.1}, {"threshold": voice - 0.1}
    assert [verify(one, **above).reason for one in (None, AGAIN)] == ["near_miss"] * 2
    helped = [verify(one, trusted_camera=True, **above).accepted for one in (None, AGAIN)]
    assert helped == [False, True]
    assert [verify(one, **below).reason for one in (AGAIN, OTHER)] == ["accepted", "other_face"]

    impostor = store.verify("john", clip("linda-1"), face=AGAIN)
    options = {"threshold": impostor.log10_lr - 0.01, "trusted_camera": True}
    assert impostor.voice_log10_lr < min(0, options["threshold"])
    assert not store.verify("john", clip("linda-1"), face=AGAIN, **options).accepted


@given(st.floats(-1, 6))
def test_the_voice_must_speak_for_the_claim_unless_the_threshold_does_not(threshold):
    trusted, untrusted = (
        decide(Evidence(0, with_face=0), threshold=threshold, trusted_camera=is_trusted)
        for is_trusted in (True, False)
    )
    assert min(0, threshold) <= trusted.voice_threshold <= threshold == untrusted.voice_threshold


def test_an_enrolled_photo_adds_nothing(store):
    again = coded(face(20, 0).resize((92, 112)), "JPEG", quality=90)
    result = store.verify("john", clip("john-2"), face=again)
    assert (result.same_photo, result.face_log10_lr) == (True, None)
    assert result.log10_lr == store.verify("john", clip("john-2")).log10_lr
    added = store.enroll("john", clip("john-1"), face=[again, AGAIN])
    assert (added.added, added.recordings, added.faces_added, added.faces) == (0, 1, 1, 2)


def test_a_face_alone_is_weighed_but_never_accepted(store):
    result = store.verify("john", HUM, face=AGAIN, threshold=-0.5)
    assert (result.accepted, result.voice_log10_lr, result.log10_lr > 0) == (False, None, True)
    assert "too little speech" in result.warnings[0]

    store.enroll("linda", clip("linda-1"))
    unused = store.verify("linda", clip("linda-2"), face=AGAIN, threshold=0)
    assert (unused.accepted, "has no face enrolled" in unused.warnings[-1]) == (True, True)
    with pytest.raises(TooLittleSpeechError):
        store.verify("linda", HUM, face=AGAIN)
    assert store.accepts("linda", HUM, face=AGAIN) is store.accepts("x", HUM, face=AGAIN) is False

    assert "no voice enrolled" in store.enroll("cori", [], face=OTHER).warnings[0]
    assert not store.verify("cori", clip("cori-1"), face=coded(face(21, 1)), threshold=0).accepted
    with pytest.raises(InputError, match="only a face enrolled"):
        store.verify("cori", clip("cori-1"))
    assert store.identify(clip("cori-1")).enrolled == 2
    store.enroll("cori", clip("cori-1"))
    assert store.identify(clip("cori-2"), closed=True).speaker == "cori"


def test_faces_survive_a_move_or_stop_it(store, tmp_path):
    listed = manifest(tmp_path, f"{path('john-1')}@0-3@face=a.png,john")
    (tmp_path / "a.png").write_bytes(ENROLLED)
    store.reenroll(with_faces("prosody"), listed, jobs=1)
    assert store.verify("john", clip("john-2"), face=AGAIN).face_log10_lr > 0
    assert len(store.export("john")["face_references"]) == 1
    with pytest.raises(ConflictError, match="lacks the face matcher that enrolled 'john'"):
        store.reenroll(reduced("prosody"))
    assert "faces were dropped" in store.reenroll(reduced("prosody"), force=True).warnings[0]
    assert (store.speaker("john").faces, row_count(store, tables.references)) == (0, 1)


def test_faces_on_the_command_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOXFUSE_STORE", "a.db")
    Store(system=with_faces()).close()
    for shot in range(3):
        face(20, shot).save(f"{shot}.png")
    known, probe = f"{path('john-1')}@0-3", f"{path('john-2')}@0-3"
    assert cli("enroll", "john", f"{known}@face={path('john-2')}").status == 2
    assert "Faces: 1 added" in cli("enroll", "john", known, "--face", "0.png").out
    listed = manifest(tmp_path, f"{known}@face=1.png,john")
    runs = [cli("enroll", "--manifest", listed, "--jobs=1", "--json").json for _ in range(2)]
    assert [(run["added"], run["already_enrolled"]) for run in runs] == [(1, 1), (0, 2)]

    ways = ([probe, "--face", "2.png"], [f"{probe}@face=2.png"], ["2.png"])
    option, selector, alone = (
        cli("verify", "john", *one, "--threshold=0.1", "--no-remember", "--json") for one in ways
    )
    assert option.json["log10_lr"] == selector.json["log10_lr"]
    assert (alone.status, json.loads(alone.out)["log10_lr"]) == (1, option.json["face_log10_lr"])
    by_voice = cli("identify", probe, "--json").json["candidates"]
    assert cli("identify", f"{probe}@face=2.png", "--json").json["candidates"] == by_voice
    assert cli("identify", "2.png").status == 2
    assert cli("speakers", "remove", "john", "--json").json["faces"] == 2


def test_two_voices_are_refused_with_a_selector_that_works(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOXFUSE_STORE", "a.db")
    Store(system=reduced("spectrum")).close()
    soundfile.write("call.wav", np.r_[clip("john-2", 0, 6)[0], clip("linda-1", 0, 6)[0]], RATE)
    run = cli("enroll", "john", "call.wav")
    assert (run.status, "call.wav holds 2 voices" in run.err) == (2, True)
    assert cli("enroll", "--manifest", manifest(tmp_path, "call.wav,john"), "--jobs=1").status == 2
    assert cli("speakers", "list", "--json").json == []
    assert cli("enroll", "john", "call.wav", "--force").status == 2
    assert cli("enroll", "john", "call.wav@voice1").status == 0
    assert cli("verify", "john", "call.wav").status == cli("identify", "call.wav").status == 2
    whole = cli("enroll", "both", "call.wav@one-voice", "--force", "--json").json
    assert "taken_as_one_voice" in [notice["code"] for notice in whole["notices"]]


def test_the_manuals_commands_for_faces(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(EXAMPLES)
    write_faces(tmp_path / "faces", range(12), shots=3)
    for shot, name in enumerate(("known.png", "questioned.png")):
        face(20, shot).save(name)
    _, compared = follow("docs/faces.md", cli, smaller={"voxfuse compare": ["--json"]})
    assert compared.json["cues"]["face"]["score"] > 0

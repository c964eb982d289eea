import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from tests import faces
from tests.server.service.calls import client, coded, post, refusal, wav
from tests.signals import RATE, speech
from tests.store.parts import clip, path, reduced, stored_bytes, with_faces
from voxfuse import Store, System
from voxfuse.store.errors import StoreUnavailableError


def test_library_command_line_and_service_give_the_same_numbers(cli, tmp_path):
    first, second = path("linda-1"), path("linda-2")
    known, probe = (Path(one).read_bytes() for one in (first, second))
    expected = System.load("default").compare(first, second).log10_lr
    with Store(file := tmp_path / "a.db") as store:
        http = client(store, "admin")
        served = post(http, "compare", known=known, questioned=probe).json()
        post(http, "enroll", name="linda", audio=known)
        verified = post(http, "verify", name="linda", audio=probe).json()
        identified = post(http, "identify", audio=probe).json()
    printed = cli("compare", first, second, "--json").json
    assert served["log10_lr"] == verified["log10_lr"] == printed["log10_lr"] == expected
    assert served["cues"] == printed["cues"]
    assert served.keys() == printed.keys() | {"contours"}
    assert verified == cli("verify", "linda", second, "--store", file, "--json").json
    assert identified == cli("identify", second, "--store", file, "--json").json


def test_a_speaker_from_enrolment_to_erasure(location):
    name = "../<b>Zoë</b>/%2F?#"
    with Store(location, system=reduced("spectrum")) as store:
        http = client(store, "admin", threshold=0.5)
        answers = [
            post(http, "enroll", name=name, audio=wav("john-1", 0, 6), consent="form 1"),
            post(http, "verify", name=name, audio=wav("john-2")),
            post(http, "verify", name=name, audio=wav("john-1"), far=0.5),
            post(http, "identify", audio=wav("john-2"), closed="true"),
            http.get("/v1/speakers", params={"limit": 1}),
            http.post("/v1/speakers/show", data={"name": name}),
            post(http, "speakers/audit", name=name),
        ]
        _, genuine, replay, found, listed, shown, events = (one.json() for one in answers)
        assert (genuine["accepted"], replay["accepted"], replay["same_audio"]) == (
            True,
            False,
            True,
        )
        assert found["speaker"] == shown["name"] == name
        assert listed == {"total": 1, "speakers": [shown]}
        assert [(one["actor"], one["outcome"]) for one in events[:3]] == [
            ("key admin 0", outcome) for outcome in ("1 added", "accepted", "replay")
        ]
        assert max(len(one.content) for one in answers) < 1500  # No room for a reference.
        assert "Zo" not in http.get("/metrics").text
        assert post(http, "speakers/remove", name=name).json() == shown
        assert refusal(post(http, "speakers/show", name=name)) == (404, "unknown_speaker")
        assert name not in http.post("/v1/speakers/audit").text
        assert name.encode() not in stored_bytes(store)


def test_contours_are_the_pitch(admin):
    time = np.arange(RATE) / RATE
    buzz = sum(0.1 * np.sin(2 * np.pi * 150 * n * time) / n for n in range(1, 9))
    known = coded(np.r_[buzz, np.zeros(RATE), clip("john-1")[0]])
    answer = post(admin, "compare", known=known, questioned=wav("linda-1"), contours=1).json()
    first, second = answer["contours"]
    times = first["start"] + first["step"] * np.arange(len(first["f0"]))
    f0 = np.array(first["f0"], float)
    assert f0[(times > 0.1) & (times < 0.9)] == pytest.approx(150, abs=1)
    assert np.isnan(f0[(times > 1.1) & (times < 1.9)]).all()
    assert (first["name"], second["name"]) == ("blob", "blob (2)")


def test_two_voices_are_placed_without_talk_of_selectors(admin):
    both = coded(np.r_[speech("john-2")[: 6 * RATE], speech("linda-1")[: 6 * RATE]])
    refused = post(admin, "enroll", name="pair", audio=both)
    assert refusal(refused) == (409, "odd_recording")
    assert "force=true" in refused.text
    compared = post(admin, "compare", known=both, questioned=wav("cori-1")).json()
    for message in (refused.json()["detail"], " ".join(compared["warnings"])):
        assert "blob holds two voices: one at about 0-" in message
        assert "@" not in message
    assert post(admin, "enroll", name="pair", audio=both, force="true").json()["added"] == 1


def test_faces_go_beside_voices(tmp_path):
    first, second = (faces.coded(faces.face(20, shot)) for shot in (0, 1))
    with Store(tmp_path / "a.db", system=with_faces()) as store:
        http = client(store, "admin", threshold=0.5)
        assert post(http, "enroll", name="j", audio=wav("john-1"), face=first).json()["faces"] == 1
        served = post(http, "verify", name="j", audio=wav("john-2"), face=second).json()
        expected = store.verify("j", clip("john-2"), face=second, threshold=0.5)
        assert served == json.loads(json.dumps(asdict(expected)))
        sides = {"known": wav("john-1"), "questioned": wav("john-2")}
        compared = post(http, "compare", **sides, known_face=first, questioned_face=second).json()
        assert compared["cues"]["face"]["score"] == served["face_log10_lr"] > 0.5
        assert post(http, "verify", name="j", face=second).json()["accepted"] is False
        assert refusal(post(http, "verify", name="j", face=second[:200])) == (422, "bad_input")


def test_metrics_count_requests_and_decisions(admin):
    post(admin, "verify", name="john", audio=wav("linda-1"))
    admin.get("/john")
    lines = admin.get("/metrics").text.splitlines()
    assert {
        'voxfuse_requests_total{path="/v1/verify",status="200"} 1.0',
        'voxfuse_requests_total{path="other",status="404"} 1.0',
        'voxfuse_decisions_total{outcome="rejected"} 1.0',
        "voxfuse_speakers 1.0",
    } <= set(lines)


def test_a_database_that_is_down_is_not_described(admin, store, monkeypatch):
    def down():
        raise StoreUnavailableError("postgresql://me@secret-host/db: connection refused")

    assert admin.get("/health").json() == {"status": "ok"}
    monkeypatch.setattr(store.database, "reading", down)
    for answer in (admin.get("/health"), admin.get("/v1/speakers")):
        assert refusal(answer) == (503, "unavailable")
        assert "secret-host" not in answer.text

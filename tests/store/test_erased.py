"""A corpus does not bring back a speaker who was removed."""

import pytest

from tests.faces.photos import face
from tests.store.parts import manifest, path, stored_bytes, with_faces
from voxfuse import Store

JOHN, CORI = f"{path('john-1')}@0-3,John Erased", f"{path('cori-1')}@0-3,cori"


@pytest.fixture
def removed(store, tmp_path):
    store.enroll_corpus(manifest(tmp_path, JOHN, CORI), jobs=1)
    store.remove("John Erased")
    return store


def test_they_are_skipped_and_listed_unless_forced(cli, removed, location, tmp_path):
    grown = manifest(tmp_path, f"{path('john-2')}@0-3,John Erased", JOHN, CORI)
    command = ["enroll", "--manifest", grown, "--store", location, "--jobs", 1, "--json"]
    run = cli(*command)
    assert (run.json["skipped"], run.json["speakers"]) == (["John Erased"], 1)
    assert "'John Erased' was removed" in run.err
    assert b"Erased" not in stored_bytes(removed)
    assert cli(*command, "--force").json["added"] == 2
    assert cli(*command).json["skipped"] == []
    assert removed.remove("John Erased").recordings == 2


@pytest.mark.parametrize(
    "row", [f"{path('linda-1')}@0-3,John Erased", f"{path('john-1')}@0-3,another name"]
)
def test_neither_the_name_nor_the_recording_alone_is_recognised(removed, tmp_path, row):
    assert removed.enroll_corpus(manifest(tmp_path, row), jobs=1).added == 1


def test_a_face_alone_stays_erased(tmp_path):
    face(20, 0).save(tmp_path / "a.png")
    with Store(tmp_path / "a.db", system=with_faces()) as store:
        store.enroll("ann", [], face=tmp_path / "a.png")
        store.remove("ann")
        assert store.enroll_corpus(manifest(tmp_path, "a.png,ann"), jobs=1).skipped == ("ann",)

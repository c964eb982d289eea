"""From a series without labels to names in every output."""

import shutil
from pathlib import Path

import pytest
import soundfile
from pyannote.database.util import load_rttm

import voxfuse
from tests.conversations import converse
from tests.diarization.test_stereo import call
from tests.signals import EXAMPLES, RATE

EPISODES = {
    "1": ["john-1@0-9", "cori-1@0-8"],
    "2": ["linda-1@0-8", "john-2@0-7"],
    "3": ["cori-2@0-7"],
}


@pytest.fixture(autouse=True)
def _series(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("show").mkdir()
    for name, script in EPISODES.items():
        converse(f"show/{name}.wav", script)


def test_people_are_named_once_and_appear_everywhere(cli):
    found = cli("group", "show", "--people", "people", "--jobs", 1, "--json").json["people"]
    assert [[Path(clip).name for clip in one["clips"]] for one in found] == [
        ["1.wav", "2.wav"],
        ["1.wav", "3.wav"],
    ]
    assert voxfuse.compare(EXAMPLES / "john-2.flac", found[0]["clips"][0]).supports == "same"
    Path("people/person1").rename("people/John Doe")
    store = ["--store", "show.db", "--jobs", 1]
    assert cli("enroll", "--manifest", "people", *store).status == 0
    assert cli("speakers", "rename", "person2", "Cori", *store[:2]).status == 0
    assert cli("diarize", "show", "--rttm", "who.rttm", "--vtt", "out", *store).status == 0
    assert {name: turns.labels() for name, turns in load_rttm("who.rttm").items()} == {
        "1": ["Cori", "John_Doe"],
        "2": ["John_Doe", "voice1"],
        "3": ["Cori"],
    }
    assert "<v John Doe>" in Path("out/2.vtt").read_text()
    assert voxfuse.diarize("show/2.wav@who.rttm:John Doe").speakers == ("voice1",)


def test_a_voice_that_was_enrolled_is_named_however_high_the_threshold(monkeypatch):
    monkeypatch.setattr("voxfuse.store.decision.thresholds", lambda *_: 99)
    with voxfuse.Store("show.db") as store:
        store.enroll("John", "show/1.wav@0-5")
        assert voxfuse.diarize("show/1.wav", store=store).speakers == ("John", "voice2")
        assert voxfuse.diarize("show/2.wav", store=store).speakers == ("voice1", "voice2")


def test_only_new_people_get_a_folder_and_a_free_name():
    with voxfuse.Store("show.db") as store:
        store.enroll("person1", [EXAMPLES / f"john-{number}.flac" for number in (1, 2)])
        found = voxfuse.group("show", people="new", min_recordings=1, store=store, jobs=1).people
    names = [(one.name, one.recordings, len(one.clips)) for one in found]
    assert names == [("person1", 2, 0), ("person2", 2, 2), ("person3", 1, 1)]
    assert sorted(folder.name for folder in Path("new").iterdir()) == ["person2", "person3"]


def test_a_stereo_call_gives_each_side_its_own_clips():
    soundfile.write("call.wav", call(), RATE)
    files = ["call.wav", "show/3.wav"]
    result = voxfuse.group(files, people="people", jobs=1)
    assert result.groups == (("call.wav@voice2", "show/3.wav"), ("call.wav@voice1",))
    assert voxfuse.compare(*result.people[0].clips).supports == "same"


def test_neither_names_nor_recordings_are_mixed_with_new_clips():
    shutil.copytree("show", "people/Anna")
    with pytest.raises(voxfuse.InputError, match="not empty"):
        voxfuse.group("show", people="people")
    with pytest.raises(voxfuse.InputError, match="lies in the input folder"):
        voxfuse.group("show", people="show/people")

import os
from pathlib import Path

import pytest
from pyannote.database.util import load_rttm

from voxfuse.diarization.result import Diarization, Turn
from voxfuse.io.annotations.timings import read_turns
from voxfuse.io.annotations.turn_files import recording_ids
from voxfuse.io.text import write_text
from voxfuse.io.timeline import Span

AWKWARD = ["a b", "a_b", "a%20b", "a\tb", "NA", "None", "<NA>", '"Bo', "#1", "007", "é ü", ";;x"]


def rttm(recording, *speakers, start=0):
    turns = tuple(Turn(at, at + 1, speaker) for at, speaker in enumerate(speakers, start))
    return Diarization(recording, 99, speakers, turns, (), ()).rttm(recording)


def test_every_speaker_is_read_back(tmp_path):
    write_text(path := tmp_path / "who.rttm", rttm("call", *AWKWARD, "*", "Ann Lee"))
    labels = load_rttm(path)["call"].labels()
    assert len({label for label in labels if isinstance(label, str)}) == len(AWKWARD) + 2
    assert {"Ann_Lee", "a_b", "007"} <= {*labels}
    for at, name in enumerate(AWKWARD):
        assert read_turns(path, name) == [Span(at, at + 1)]


@pytest.mark.parametrize(
    "files",
    [
        [f"{name}.wav" for name in AWKWARD],
        ["call.wav", "call.mp3", "call.wav.mp3", "x/call.wav", "x/x/call.wav", "y z/call.wav"],
        [os.fsdecode(b"caf\xe9.wav"), "a\nb.wav", "../up.wav", "x/up.wav"],
    ],
)
def test_every_recording_is_read_back(tmp_path, files):
    ids = recording_ids(tmp_path / "x" / file for file in files)
    text = "".join(rttm(name, "anna", start=at) for at, name in enumerate(ids.values()))
    write_text(path := tmp_path / "who.rttm", text)
    assert load_rttm(path).keys() == {*ids.values()}
    for at, file in enumerate(ids):
        assert read_turns(path, "anna", recording=file) == [Span(at, at + 1)]


def test_only_namesakes_get_their_folders():
    files = map(Path, ["/in/interview.opus", "/in/monday/call.opus", "/in/tuesday/call.wav"])
    assert [*recording_ids(files).values()] == ["interview", "monday/call", "tuesday/call"]

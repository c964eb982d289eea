import json
import shutil
from pathlib import Path

import numpy as np
import pysubs2
import pytest
import soundfile
import soxr
from pyannote.database.util import load_rttm

import voxfuse
from tests.conversations import TALK, converse
from tests.diarization.test_stereo import call
from tests.signals import EXAMPLES, RATE
from voxfuse.diarization.result import Diarization, Voice
from voxfuse.io import load_recording
from voxfuse.io.timeline import Span
from voxfuse.tasks import write_voices

JOHN = EXAMPLES / "john-2.flac"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def whisper(path, turns):
    said = [{"start": a, "end": b, "text": f" This is {who}."} for a, b, who in turns]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({"segments": said}))


def texts(path):
    return [event.plaintext for event in pysubs2.load(path)]


def test_a_folder_gets_subtitles_audio_and_one_rttm(cli):
    for name, script in {"mon/call": TALK[:2], "tue/call": TALK[1:3], "no text": TALK[:1]}.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        turns = converse(f"in/{name}.wav", script)
        whisper(f"said/{name}.json" if "call" in name else "said/other.json", turns)
    outputs = ["--srt", "out", "--vtt", "out", "--audio", "out", "--rttm", "who.rttm"]
    run = cli("diarize", "in", "--words", "said", *outputs, "--jobs", 1)
    assert (run.status, "no text.wav: said holds no transcript" in run.err) == (2, True)
    assert texts("out/mon/call.srt") == ["[voice1]: This is john.", "[voice2]: This is cori."]
    assert "<v voice1>This is cori.</v>" in Path("out/tue/call.vtt").read_text()
    assert load_rttm("who.rttm").keys() == {"mon/call", "tue/call"}
    for john in "out/tue/call-voice2.wav", "in/tue/call.wav@who.rttm:voice2":
        assert voxfuse.compare(JOHN, john).supports == "same"
    assert load_recording("in/tue/call.wav@out/tue/call.vtt:voice2").parts[0].start > 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["in/a.wav", "--words", "in/a.srt", "--srt", "in/a.srt"], "is also an input"),
        (["in", "--words", "in", "--srt", "in"], "is also an input"),
        (["in", "--srt", "all.srt"], "name a folder"),
        (["in", "--words", "in/a.json"], "transcript of one recording"),
        (["in/a.wav", "--vtt", "in/b.wav"], "is not a .vtt file"),
        (["in", "--audio", "in/voices"], "lies in the input folder"),
        (["in/a.wav", "--audio", "in"], "a-voice1.wav: exists, and voxfuse did not write it"),
        (["in/a.wav", "--words", "late.json"], "belong to another recording"),
    ],
)
def test_no_input_is_replaced(cli, options, cause):
    whisper("in/a.json", [(0, 1, "john")])
    whisper("late.json", [(0, 99, "john")])
    Path("in/a.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello there.\n")
    for name in "a", "b", "a-voice1":
        converse(f"in/{name}.wav", TALK[:1])
    before = {file: file.read_bytes() for file in Path("in").iterdir()}
    run = cli("diarize", *options)
    assert (run.status, cause in run.err) == (2, True), run.err
    assert {file: file.read_bytes() for file in Path("in").iterdir()} == before


def test_a_stereo_call_keeps_each_sides_words_sound_and_rate(cli):
    soundfile.write("call.wav", sound := soxr.resample(call(), RATE, 44_100), 44_100)
    Path("call.ctm").write_text("call A 4.2 0.3 left\ncall B 4.2 0.3 right\n")
    for _ in range(2):
        found = cli("diarize", "call.wav", "--words", "call.ctm", "--audio", "out", "--json").json
    assert [word["speaker"] for word in found["words"]] == ["voice1", "voice2"]
    samples, rate = soundfile.read("out/call-voice2.wav")
    spans = found["voices"][1]["spans"]
    cut = [sound[round(one["start"] * rate) : round(one["end"] * rate), 1] for one in spans]
    assert rate == 44_100
    assert np.corrcoef(samples, np.concatenate(cut))[0, 1] > 0.99
    Path("right.ctm").write_text("call B 4.2 0.3 right\n")
    assert voxfuse.diarize("call.wav", words="right.ctm").speakers == ("voice1",)


def test_only_the_selected_time_is_subtitled(cli):
    whisper("a.json", turns := converse("a.wav", TALK[:3]))
    assert (
        cli("diarize", f"a.wav@0-{turns[1][1]}", "--words", "a.json", "--srt", "a.srt").status == 0
    )
    assert texts("a.srt") == ["[voice1]: This is john.", "[voice2]: This is cori."]


def test_parts_of_one_file_keep_their_people_and_outputs_apart(cli):
    change = converse("a.wav", TALK[:2])[1][0]
    parts = f"a.wav@0-{change}", f"a.wav@{change}-"
    assert cli("diarize", *parts, "--rttm", "a.rttm", "--srt", "out", "--jobs", 1).status == 0
    assert load_rttm("a.rttm")["a"].labels() == ["voice1", "voice2"]
    assert sorted(file.name for file in Path("out").iterdir()) == ["a (2).srt", "a.srt"]


def test_a_name_never_becomes_a_path():
    names = ("../../x", "a/b", "a\\b", "A_B", "名" * 200, "名" * 199)
    voices = tuple(Voice(name, "", 1, (Span(0, 1),)) for name in names)
    shutil.copy(JOHN, "a.flac")
    files = write_voices("a.flac", Diarization("a", 2, names, (), voices, ()), "out")
    assert sorted(files.values()) == sorted(Path("out").iterdir())
    assert len({file.name.casefold() for file in files.values()}) == len(names)

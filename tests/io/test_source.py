import io
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from tests.io.audio.signals import RATE, samples_of, save, speech
from voxfuse.errors import InputError
from voxfuse.io import text as files
from voxfuse.io.source import Encoded, Source, load_recording
from voxfuse.io.timeline import Span, Word

RTTM = "".join(
    f"SPEAKER call 1 {start} {seconds} <NA> <NA> {speaker} <NA> <NA>\n"
    for start, seconds, speaker in [(0, 1, "anna"), (1, 1.5, "ben"), (2.5, 1, "anna")]
)
CTM = "call 1 0.25 0.5 one\ncall 1 1.5 0.5 two\ncall 1 2.25 0.5 three\ncall 1 3 0.5 four\n"


@pytest.fixture(autouse=True)
def call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "who.rttm").write_text(RTTM)
    (tmp_path / "call.ctm").write_text(CTM)
    return save(tmp_path / "call.wav", speech(), subtype="FLOAT")


def piped(data):
    return type("Pipe", (io.BytesIO,), {"seekable": lambda self: False})(data)


def spans(name):
    return [part.span for part in load_recording(name).parts]


def test_turns_stay_apart_and_keep_their_place_in_the_file():
    recording = load_recording("call.wav@who.rttm:anna")
    assert recording.name == "call.wav@who.rttm:anna"
    assert [part.span for part in recording.parts] == [Span(0, 1), Span(2.5, 3.5)]
    assert np.array_equal(recording.parts[1].samples, speech()[40_000:56_000])


def test_chained_selectors_intersect_in_any_order():
    expected = [Span(0.5, 1), Span(2.5, 3)]
    assert spans("call.wav@0.5-3@who.rttm:anna") == expected
    assert spans("call.wav@who.rttm:anna@ch1@0.5-3") == expected


def test_several_ranges():
    assert spans("call.wav@2.5-,0-1,0:00.5-1.5@0-3") == [Span(0, 1.5), Span(2.5, 3)]


def test_a_voice_is_carried_until_its_turns_are_known():
    source = Source.parse("call.wav@0-3@voice2of3@1-@ch1")
    assert source.before_voice() == Source.parse("call.wav@0-3@ch1")
    assert spans(source.with_voice_at([Span(0, 1.5), Span(2, 4)])) == [Span(1, 1.5), Span(2, 3)]
    names = ["@0-3", "@0-3@voice1", "@voice1@0-3", "@0-3@voice2", "@0-3@one-voice"]
    digests = [Source.parse(f"call.wav{name}").digest() for name in names]
    assert (len(set(digests)), digests[0]) == (4, digests[-1])


def test_a_selection_may_run_past_the_end():
    assert spans("call.wav@3-60") == [Span(3, 4)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("call.wav@ch2", "no channel 2; the file has 1"),
        ("call.wav@10-20", "starts at 10 s, but the file ends at 4.00 s"),
        ("call.wav@0-1,3-2", "end after it starts"),
        ("call.wav@voice2", "a voice cannot be selected here"),
        ("call.wav@voice3of2", "no voice 3 among 2"),
        ("call.wav@voice1@one-voice", "only one voice"),
        ("call.wav@0-1@2-3", "no time in common"),
        ("call.wav@who.rttm:carl", "no speaker 'carl'; it has 'anna', 'ben'"),
        ("call.wav@call.ctm", "@words=call.ctm"),
        ("call.wav@words=who.rttm", "RTTM holds turns"),
    ],
)
def test_a_selection_of_nothing_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        load_recording(name)


def test_words_attach_by_selector_by_argument_and_to_arrays():
    words = load_recording("call.wav@words=call.ctm").words
    assert words[:2] == (Word(0.25, 0.75, "one"), Word(1.5, 2, "two"))
    assert load_recording("call.wav", words="call.ctm").words == words
    assert load_recording((speech(), RATE), words="call.ctm").words == words
    assert load_recording("call.wav").words is None


def test_only_whole_words_of_the_selection_are_kept():
    recording = load_recording("call.wav@who.rttm:anna", words="call.ctm")
    assert [word.text for word in recording.words] == ["one", "four"]


@pytest.mark.parametrize("selector", ["words=call.ctm", "who.rttm:anna"])
def test_timings_of_a_longer_recording_are_refused(call, selector):
    save(call, speech(seconds=2))
    with pytest.raises(InputError, match=r"run to 3\.50 s, but the audio .* ends at 2\.00 s"):
        load_recording(f"call.wav@{selector}")


def test_a_recognisers_words_past_the_end_are_left_out_with_a_warning(call):
    def load(*times):
        words = [{"word": "a", "start": start, "end": start + 1} for start in times]
        call.with_name("w.json").write_text(json.dumps({"words": words}))
        return load_recording("call.wav@words=w.json")

    recording = load(0, 2, 3.5, 28)
    assert [word.start for word in recording.words] == [0, 2]
    assert "left out 2 of 4 words" in recording.warnings[0]
    assert load(0, 3).warnings == ()
    for times in [(5, 6), (0, 60)]:
        with pytest.raises(InputError, match="another recording"):
            load(*times)


@pytest.mark.parametrize(("left", "right"), ["12", "01", "AB"])
def test_the_channel_of_turns_or_words_selects_the_channel(call, left, right):
    save(call, np.c_[speech("linda-1"), speech()], subtype="FLOAT")
    lines = RTTM.replace("call 1 1 ", f"call {right} 1.0 ").replace("call 1 0", f"call {left} 0")
    call.with_name("who.rttm").write_text(lines.replace("call 1 2.5", f"call {left} 2.5"))
    call.with_name("b.ctm").write_text(CTM.replace("call 1", "call B"))
    for name in (
        "call.wav@who.rttm:ben",
        "call.wav@ch2@who.rttm:ben",
        "call.wav@words=b.ctm@1-2.5",
    ):
        assert np.array_equal(samples_of(name), speech()[RATE:40_000])
    assert np.array_equal(samples_of("call.wav@who.rttm:anna@0-2"), speech("linda-1")[:RATE])
    for name in ("@ch1@who.rttm:ben", "@ch1@words=b.ctm", "@who.rttm:anna@words=b.ctm"):
        with pytest.raises(InputError, match="on channel 2, but channel 1 is selected"):
            load_recording(f"call.wav{name}")
    save(call, speech())
    assert spans("call.wav@who.rttm:ben") == [Span(1, 2.5)]


def test_a_channel_that_is_1_throughout_selects_none(call):
    save(call, np.c_[speech("linda-1"), speech()], subtype="FLOAT")
    assert np.array_equal(samples_of("call.wav@ch2@who.rttm:ben"), speech()[RATE:40_000])
    with pytest.raises(InputError, match="hold different sound"):
        load_recording("call.wav@words=call.ctm")


def test_bytes_open_files_and_pipes_are_read(call):
    data = call.read_bytes()
    with call.open("rb") as file, piped(data) as pipe:
        for source in (data, bytearray(data), io.BytesIO(data), file, file, pipe):
            assert np.array_equal(samples_of(source), speech())
    assert len(load_recording(data, words="call.ctm").words) == 4
    with call.open() as text, pytest.raises(InputError, match=r"call\.wav: .*binary mode"):
        load_recording(text)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_bytes_with_a_rate_are_not_taken_for_8_bit_samples(kind):
    with pytest.raises(InputError, match="frombuffer"):
        load_recording((kind(np.int16(speech() * 32768).tobytes()), RATE))


def test_a_dash_is_standard_input_except_in_lists(call, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped(call.read_bytes())))
    assert np.array_equal(samples_of("-"), speech())
    assert spans("-@who.rttm:ben") == [Span(1, 2.5)]
    assert Source.parse("-").digest() == Source.parse(call).digest()
    with pytest.raises(InputError, match="no such file"):
        Source.parse("-", call.parent)


@pytest.mark.parametrize("name", ["my call.wav", "José.wav", "12:30.wav", "a@b.wav", "a.wav@ch2"])
def test_awkward_file_names_work(call, name):
    call.rename(name)
    assert np.array_equal(samples_of(name), speech())
    assert spans(f"{name}@1-2") == [Span(1, 2)]


def test_a_source_travels_to_another_process_and_folder(call, monkeypatch):
    parsed = Source.parse("call.wav@who.rttm:ben")
    monkeypatch.chdir(call.parent.parent)
    copy = pickle.loads(pickle.dumps(parsed))
    assert {copy, parsed, Source.parse("./call.wav@who.rttm:ben", call.parent)} == {parsed}
    assert str(copy) == "call.wav@who.rttm:ben"
    assert spans(copy) == [Span(1, 2.5)]


def test_a_file_that_vanishes_is_named(call):
    parsed = Source.parse(call)
    call.unlink()
    for use in (load_recording, Source.digest):
        with pytest.raises(InputError, match=r"call\.wav: No such file"):
            use(parsed)


def test_the_digest_follows_content_and_selection_but_not_names(call):
    suffixes = ["", "@ch1", "@0-1", "@who.rttm:anna", "@who.rttm:ben", "@words=call.ctm"]
    before = [Source.parse(f"call.wav{suffix}").digest() for suffix in suffixes]
    assert len(set(before)) == len(before)
    call.rename("moved.wav")
    (call.parent / "who.rttm").write_text(RTTM.replace("1.5", "1.4"))
    (call.parent / "call.ctm").write_text(CTM.replace("one", "won"))
    after = [Source.parse(f"moved.wav{suffix}").digest() for suffix in suffixes]
    assert [old == new for old, new in zip(before, after, strict=True)] == [True] * 4 + [False] * 2


def test_a_file_overwritten_under_its_old_date_gets_a_new_digest(call):
    parsed, status = Source.parse(call), call.stat()
    before = parsed.digest()
    save(call, -speech(), subtype="FLOAT")
    os.utime(call, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert parsed.digest() != before


def test_a_remembered_hash_is_dropped_when_the_file_changes(call, monkeypatch):
    monkeypatch.setattr(files, "_TIMESTAMP_STEP_NS", -(10**12))
    before = Source.parse(call).digest()
    save(call, speech(seconds=2))
    assert Source.parse(call).digest() != before


def test_an_upload_is_read_from_memory_and_its_name_is_only_text(call):
    recording = load_recording(Encoded("../call.wav@0-1", io.BytesIO(call.read_bytes())))
    assert recording.name == "../call.wav@0-1"
    assert np.array_equal(recording.parts[0].samples, speech())


def test_reading_a_wav_writes_nothing_and_imports_nothing_heavy(call):
    before = set(call.parent.iterdir())
    program = (
        "import sys; from voxfuse.io.source import load_recording; load_recording('call.wav');"
        "print({'scipy', 'av', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
    assert set(call.parent.iterdir()) == before

import json
import re

import pysubs2
import pytest

from voxfuse.diarization.result import Diarization, SpokenWord, Turn
from voxfuse.io.annotations.subtitles import read_subtitles
from voxfuse.io.annotations.timings import read_passages, read_turns
from voxfuse.io.timeline import Span, Word
from voxfuse.tasks.transcripts import attribute

NAMES = [
    "<b>x</b>",
    "a --> b",
    "AT&T &amp; co",
    r"{\an8}\N",
    "Ann [host]",
    "a]: b",
    "../x",
    "名" * 90,
]
LONG = (
    "Well, Dr. Smith told us one thing: the river rose in the night, and nobody on the far bank "
    "had heard the bell. We left at dawn with what we could carry and walked until the road gave "
    "out somewhere beyond the last of the farms."
)


def timed(text, speaker="anna", start=0.0, step=0.3):
    return [
        SpokenWord(round(start + n * step, 3), round(start + (n + 1) * step, 3), word, speaker)
        for n, word in enumerate(text.split())
    ]


def written(words, form="srt", turns=()):
    return Diarization("a", 99.0, (), turns, (), (), tuple(sorted(words))).subtitles(form)


def cues(words):
    events = pysubs2.SSAFile.from_string(written(words), "srt")
    return [(event.start / 1000, event.end / 1000, event.plaintext) for event in events]


def passages(tmp_path, document):
    (path := tmp_path / "said.json").write_text(json.dumps(document))
    return read_passages(path)[None]


@pytest.mark.parametrize(
    "words", [timed(LONG), timed(LONG, step=0.9), [SpokenWord(0, 15, LONG, "anna")]]
)
def test_cues_are_short_and_lose_nothing(words, tmp_path):
    found = cues(words)
    for (start, end, text), (following, _, _) in zip(found, [*found[1:], (99, 0, 0)], strict=True):
        assert 1 <= round(end - start, 3) <= 7
        assert end <= following
        assert len(text.split("\n")) <= 2
        assert max(map(len, text.split("\n"))) <= 42
    assert any(text.endswith("bell.") for *_, text in found)
    assert not any(text.endswith("Dr.") for *_, text in found)
    (path := tmp_path / "out.srt").write_text(written(words))
    assert " ".join(cue.text for cue, _ in read_subtitles(path)) == LONG
    assert {tuple(names) for _, names in read_subtitles(path)} == {("anna",)}


def test_a_reply_or_a_pause_ends_a_cue_but_talking_over_does_not():
    # anna  so we left   and ran     far
    # ben             oh   no way
    anna = [*timed("so we left"), *timed("and ran", start=1.2), *timed("far", start=4)]
    ben = [*timed("oh", "ben", 0.9), *timed("no way", "ben", 1.35)]
    assert cues(anna + ben) == [
        (0, 0.9, "[anna]: so we left"),
        (0.9, 1.95, "[ben]: oh no way"),
        (1.2, 2.2, "[anna]: and ran"),
        (4, 5, "[anna]: far"),
    ]


def test_segments_keep_their_times():
    said = [SpokenWord(0, 9, "Good day to you.", "anna"), SpokenWord(9, 9.5, "[Music]", "")]
    assert cues(said) == [(0, 9, "[anna]: Good day to you."), (9, 9.5, "[Music]")]


def test_chinese_is_joined_and_wrapped_without_spaces():
    text = "今天的天气很好，我们一起去公园散步吧。" * 3  # noqa: RUF001
    for words in timed(" ".join(text), step=0.2), [SpokenWord(0, 12, text, "anna")]:
        lines = [line for *_, cue in cues(words) for line in cue[8:].split("\n")]
        assert "".join(lines) == text
        assert max(map(len, lines)) <= 21
    mixed = "好的 用iPhone吧"
    assert cues([SpokenWord(0, 2, mixed, "anna")]) == [(0, 2, f"[anna]: {mixed}")]


@pytest.mark.parametrize("form", ["srt", "vtt"])
@pytest.mark.parametrize("name", NAMES)
def test_names_and_words_stay_text(name, form, tmp_path):
    said = r"<i>a</i> --> 1 < 2 &lt; {\p1} C:\new"
    text = written([SpokenWord(0, 1, said, name), SpokenWord(1, 2, "So it is.", "ben")], form)
    (path := tmp_path / f"out.{form}").write_text(text, "utf-8")
    *own, _ = found = read_subtitles(path)
    assert " ".join(cue.text for cue, _ in own) == said
    assert read_turns(path, name) == [Span(0, 1)]
    assert text.count("-->") == len(found)
    assert re.findall(r"<(?!v |/v>)\S|\{\\", text) == []


@pytest.mark.parametrize("form", ["srt", "vtt"])
def test_without_words_the_cues_name_the_speakers(form, tmp_path):
    turns = Turn(0, 3, "anna"), Turn(2, 4, "ben")
    (path := tmp_path / "out.txt").write_text(written([], form, turns))
    assert read_turns(path, "ben") == [Span(3, 4)]


def test_no_word_of_a_recogniser_is_lost(tmp_path):
    def word(text, *times):
        return {"word": text, **dict(zip(("start", "end"), times, strict=False))}

    whisperx = [
        {"words": [word("In", 0, 1), word("2014.")]},
        {"words": [word("42"), word("left.", 3, 4)]},
        {"start": 5, "end": 6, "text": " 99.", "words": [word("99.")]},
    ]
    assert passages(tmp_path, {"segments": whisperx}) == [
        Word(0, 1, "In"),
        Word(1, 1, "2014."),
        Word(3, 3, "42"),
        Word(3, 4, "left."),
        Word(5, 6, "99."),
    ]
    whisper = [word(" A", 0, 0), word(" well", 0, 1), word("-known", 1, 2), word(" man", 2, 3)]
    said = passages(tmp_path, {"segments": [{"words": whisper}]})
    assert said == [Word(0, 0, "A"), Word(0, 2, "well-known"), Word(2, 3, "man")]


@pytest.mark.parametrize(
    "document",
    [
        {"segments": [{"start": 1, "end": 2, "text": " So it is, yes.", "tokens": [7, 8]}]},
        {"transcription": [{"offsets": {"from": 1000, "to": 2000}, "text": " So it is, yes."}]},
        {"chunks": [{"timestamp": [1, None], "text": " So it is, yes."}]},
    ],
)
def test_segments_stand_in_for_words(tmp_path, document):
    assert passages(tmp_path, document) == [Word(1, 2, "So it is, yes.")]


def test_a_segment_is_split_where_its_sentences_have_other_speakers():
    turns = Turn(0, 4, "anna"), Turn(4, 6, "ben")
    said = [Word(0, 6, "It rained. We stayed in. Did you now?"), Word(7, 9, "[Music]")]
    assert [(word.speaker, word.text) for word in attribute(said, turns)] == [
        ("anna", "It rained. We stayed in."),
        ("ben", "Did you now?"),
        ("", "[Music]"),
    ]


def test_in_overlap_a_word_goes_with_its_sentence():
    # anna  0=======2.4
    # ben       1.2=======3.6
    turns = Turn(0, 2.4, "anna"), Turn(1.2, 3.6, "ben")
    said = [*timed("so we all went home then. but why did you do that?"), Word(9, 9, "late")]
    assert [word.speaker for word in attribute(said, turns)] == 6 * ["anna"] + 7 * ["ben"]

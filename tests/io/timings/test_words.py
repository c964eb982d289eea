import contextlib
import json
import random

import pytest

from voxfuse.errors import InputError
from voxfuse.io.source import load_recording
from voxfuse.io.timeline import Span, Word
from voxfuse.io.timings import read_turns, read_words

WORDS = (Word(0.1, 0.3, "ça"), Word(0.6, 1.0, "va"))
ENTRIES = [(0, 0.1, "sil"), (0.1, 0.3, "ça"), (0.3, 0.6, "[noise]"), (0.6, 1.0, "va")]
TIMED = [{"word": f" {text}", "start": start, "end": end} for start, end, text in ENTRIES]


def textgrid(**tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', f"0 9 <exists> {len(tiers)}"]
    for name, entries in tiers.items():
        lines.append(f'"IntervalTier" "{name.rstrip("_")}" 0 9 {len(entries)}')
        lines += [f'{start} {end} "{text}"' for start, end, text in entries]
    return "\n".join(lines)


def rttm(*turns):
    return "".join(
        f"SPEAKER {recording} {channel} {start} {seconds} <NA> <NA> {speaker} <NA> <NA>\n"
        for recording, channel, start, seconds, speaker in turns
    )


FORMS = {
    "TextGrid": textgrid(phones=[(0, 1, "s")], words=ENTRIES),
    "repeated tier": textgrid(words=ENTRIES, words_=[(0, 1, "other")]),
    "one tier": textgrid(anna=ENTRIES),
    "CTM": ";; note\nr A 0.6 0.4 va 0.9\n\nr\tA\t0.1\t0.2\tça\nr A 0.3 0.3 <eps>\nr A 1 1 !SIL",
    "Whisper": json.dumps({"segments": [{"words": TIMED[:2]}, {"words": TIMED[2:]}]}),
    "WhisperX": json.dumps({"word_segments": [*TIMED, {"word": "42"}]}),
    "API": json.dumps({"segments": [{"text": "ça va"}], "words": TIMED}),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, **options):
        path = tmp_path / "timings.txt"
        path.write_text(text, **{"encoding": "utf-8", **options})
        return path

    return save


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}], ids=str)
def test_every_form_gives_the_same_words_without_marks(saved, form, options):
    assert read_words(saved(FORMS[form], **options)) == WORDS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no timed words"),
        ("r A 0 1 a\nr A 1 b", "line 2: expected CTM"),
        ("r A 0,5 1 a", "line 1: .*'0,5'"),
        ("r A 1 -1 a", "line 1: expected a start and a duration"),
        ("r A nan 1 a", "line 1: expected a start and a duration"),
        ("r A 0 1 a\nr B 0 1 b", "channels A, B"),
        ("r A 0 1 a\ns A 0 1 b", "recordings 'r', 's'"),
        ('{\n"segments": [', "line 2: not valid JSON"),
        ('{"segments": [{"text": "hi", "start": 0, "end": 1}]}', "--word_timestamps"),
        ('{"words": [{"word": "a", "start": 2, "end": 1}]}', "word 1: 2.0 to 1.0"),
        ('{"segments": [{"words": [3]}]}', "segment 1, word 1: expected an object"),
        (textgrid(anna=ENTRIES, ben=ENTRIES), "name a tier .* 'anna', 'ben'"),
        (textgrid(anna=[(0, 2, "a whole long sentence")]), "holds sentences"),
        (textgrid(phones=ENTRIES), "holds phones"),
    ],
)
def test_unusable_timings_get_the_file_the_place_and_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=rf"timings\.txt.*{cause}"):
        read_words(saved(text))


def test_a_ctm_of_many_recordings_is_narrowed_by_the_audio(saved):
    path = saved("r A 0 1 first\ns A 0 1 left\ns B 0 1 right\n")
    assert read_words(path, recording="r.wav")[0].text == "first"
    assert read_words(path, recording="s.wav", channel=1)[0].text == "right"
    assert read_words(path, "s", recording="r.wav", channel=0)[0].text == "left"


def test_rttm_turns_leave_out_speech_that_another_covers(saved):
    # a  0=====4 5=6   in `call`; c is on the other channel
    # b     2=3
    turns = [("call", 1, 0, 4, "a"), ("call", 1, 2, 1, "b"), ("call", 1, 5, 1, "a")]
    path = saved(rttm(*turns, ("call", 2, 0, 9, "c"), ("other", 1, 7, 1, "a")))
    assert read_turns(path, "a", recording="call.wav") == [Span(0, 2), Span(3, 4), Span(5, 6)]
    with pytest.raises(InputError, match="'b' has no speech"):
        read_turns(path, "b", recording="call.wav")


def test_textgrid_turns_are_the_labelled_stretches(saved):
    path = saved(textgrid(a=[(0, 1, "x"), (1, 2, "y"), (2, 3, ""), (3, 4, "z")], b=ENTRIES))
    assert read_turns(path, "a") == [Span(0, 2), Span(3, 4)]


def test_the_example_timings_fit_their_recording(examples):
    words = load_recording(examples / "john-1.flac", words=examples / "john-1.TextGrid").words
    assert (len(words), words[0].text, words[-1].text) == (23, "our", "down")


def test_sample_files(shared):
    formats = shared / "data/formats"

    def texts(name, label=None):
        return " ".join(word.text for word in read_words(formats / name, label))

    whisper = "whisper/whisperx_style/whisperx-parity-sample.json"
    assert texts(whisper) == "hello world second speaker"
    assert texts(whisper, "SPEAKER_01") == "second speaker"
    assert texts("textgrid/mfa/mfa_michael.TextGrid") == "montreal forced aligner"
    assert texts("textgrid/praatio/mary_longfile.TextGrid") == "mary rolled the barrel"
    assert texts("ctm/lhotse/supervision_with_scores.ctm") == "transcript of the first segment"
    assert texts("ctm/fstalign/noise.hyp1.ctm") == "a b c d e f g h i j"
    meeting = formats / "rttm/speechbrain_ami/ref_rttm/ES2014c.rttm"
    assert read_turns(meeting, "ES2014c.A_PM")[0] == Span(91.1, 91.88)


def test_damaged_files_give_ordered_timings_or_a_message(saved):
    dice = random.Random(0)
    pieces = ["", '"', "-", "\n", " ", "1e999", "[", "{", "}", "null", "\0", "٣", "9" * 400, "!"]
    for text in [*FORMS.values(), rttm(("r", 1, 0, 1, "a"), ("r", 1, 2, 1, "a"))]:
        for _ in range(100):
            at = dice.randrange(len(text))
            path = saved(text[:at] + dice.choice(pieces) + text[at + dice.randrange(4) :])
            for read in (read_words, read_turns):
                with contextlib.suppress(InputError):
                    spans = list(read(path))
                    assert spans == sorted(spans)
                    assert min(span.seconds for span in spans) > 0

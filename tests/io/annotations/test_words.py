import contextlib
import json
import random

import pytest

from voxfuse.errors import InputError
from voxfuse.io.annotations.timings import read_turns, read_words
from voxfuse.io.source import load_recording
from voxfuse.io.timeline import Span, Word

WORDS = (Word(0.1, 0.3, "ça"), Word(0.6, 1.0, "va"))
ENTRIES = [(0, 0.1, "sil"), (0.1, 0.3, "ça"), (0.3, 0.6, "[noise]"), (0.6, 1.0, "va")]
TIMED = [{"word": f" {text}", "start": start, "end": end} for start, end, text in ENTRIES]
TERMS = [{"text": text, "start": start, "end": end} for start, end, text in ENTRIES]
CHUNKS = [{"text": f" {text}", "timestamp": [start, end]} for start, end, text in ENTRIES]
TOKENS = [
    {"text": text, "offsets": {"from": start, "to": end}}
    for start, end, text in [
        (0, 0, "[_BEG_]"),
        (100, 200, " ç"),
        (200, 300, "a"),
        (600, 1000, " va"),
        (1000, 1000, "[_TT_50]"),
    ]
]


def eaf(entries, origin=0):
    """The tier `words`, and `gloss`, which refers to it."""
    slots = words = glosses = ""
    for n, (start, end, text) in enumerate(entries):
        for side, time in enumerate((start, end)):
            slots += f'<TIME_SLOT TIME_SLOT_ID="t{n}{side}" TIME_VALUE="{round(time * 1000)}"/>'
        value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
        words += (
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="t{n}0" '
            f'TIME_SLOT_REF2="t{n}1">{value}</ALIGNABLE_ANNOTATION></ANNOTATION>'
        )
        glosses += (
            f'<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="b{n}" ANNOTATION_REF="a{n}">{value}'
            "</REF_ANNOTATION></ANNOTATION>"
        )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT><HEADER>'
        f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///a.wav" TIME_ORIGIN="{origin}"/></HEADER>'
        f'<TIME_ORDER>{slots}</TIME_ORDER><TIER TIER_ID="words">{words}</TIER>'
        f'<TIER TIER_ID="gloss" PARENT_REF="words">{glosses}</TIER></ANNOTATION_DOCUMENT>'
    )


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


SAVED = [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}, {"encoding": "utf-16"}]
FORMS = {
    "TextGrid": textgrid(phones=[(0, 1, "s")], words=ENTRIES),
    "repeated tier": textgrid(words=ENTRIES, words_=[(0, 1, "other")]),
    "one tier": textgrid(anna=ENTRIES),
    "CTM": ";; note\nr A 0.6 0.4 va 0.9\n\nr\tA\t0.1\t0.2\tça\nr A 0.3 0.3 <eps>\nr A 1 1 !SIL",
    "Whisper": json.dumps({"segments": [{"words": TIMED[:2]}, {"words": TIMED[2:]}]}),
    "WhisperX": json.dumps({"word_segments": [*TIMED, {"word": "42"}]}),
    "whisper.cpp": json.dumps({"transcription": [{"text": " ça va.", "tokens": TOKENS}]}),
    "whisper.cpp -ml 1": json.dumps({"transcription": TOKENS[1:]}),
    "Vosk": json.dumps({"result": TIMED, "text": "ça va"}),
    "Vosk's stream": "\n".join(
        json.dumps(result, indent=2)
        for result in [
            {"partial": ""},
            {"result": TIMED[:2]},
            {"alternatives": [{"result": TIMED[2:]}]},
        ]
    ),
    "vosk-transcriber": json.dumps(
        {"monologues": [{"speaker": {"id": "unknown"}, "terms": TERMS}]}
    ),
    "transformers": json.dumps({"chunks": [*CHUNKS, {"text": " cut", "timestamp": [1, None]}]}),
    "MFA": json.dumps(
        {"tiers": {name: {"type": "interval", "entries": ENTRIES} for name in ("phones", "words")}}
    ),
    "Audacity": "".join(
        f"{start:f}\t{end:f}\t{text}\n\\\t80\t900\n" for start, end, text in ENTRIES
    ),
    "ELAN": eaf(ENTRIES),
    "ELAN's export": "".join(
        f"words\tA\t{a}\t{b}\t{b - a:.1f}\t{text}\n" for a, b, text in ENTRIES[1:]
    ),
    "ELAN's export in ms": "w\t\t100\t300\t200\tça\nw\t\t600\t1000\t400\tva\n",
    "ELAN's export in two formats": '"#file:///a.eaf"\n\n'
    'w\t00:00:00.100\t0.1\t00:00:00.300\t0.3\t00:00:00.200\t0.2\t"ça"\n'
    'w\t00:00:00.600\t0.6\t00:00:01.000\t1.0\t00:00:00.400\t0.4\t"va"\n',
    "SRT": "1\n00:00:00,100 --> 00:00:00,300\n<i>ça</i>\n\n2\n00:00:00,600 --> 00:00:01,000\nva\n",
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
@pytest.mark.parametrize("options", SAVED, ids=str)
def test_every_form_gives_the_same_words_without_marks(saved, form, options):
    assert read_words(saved(FORMS[form], **options)) == WORDS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no timed words"),
        ("anna words 0.5 1.0 0.5 hello", "not a timing file"),
        ("words\tA\t0.5\t1.0\thello", "not a timing file"),
        ("start,end,word\n0.5,1.0,hello", "not a timing file"),
        ("call 1 2001 0.5 3.0 an STM line", "not a timing file"),
        ("0 4800 hello", "not a timing file"),
        ("r A 0 1 a\nr A 1 1 new york", "line 2: expected CTM"),
        ("#VALUE!\t1\ta\n1\t2\tb\n2\t3\tc", "line 1: expected Audacity"),
        ("O.5\t1\ta\n1\t2\tb", "line 1: expected Audacity"),
        ("# a note\n-0.5\t1\ta", "line 2: expected Audacity"),
        ("0\t1\ta\n#REF!\t2\tb", "line 2: expected Audacity"),
        ("0\t1\ta\n1\t2\tb\n3\t2\tc", "line 3: expected Audacity"),
        ("1\n00:00:00,1 --> 00:00:03,3\na whole long sentence", "holds sentences"),
        ("WEBVTT\n\n00:03.000 --> 00:01.000\na", "line 3: expected a cue"),
        ('{"transcription": [{"text": " a b c", "offsets": {"from": 0, "to": 9}}]}', "-ojf"),
        ('{"chunks": [{"text": " a b c", "timestamp": [0, 1]}]}', "return_timestamps"),
        (eaf(ENTRIES)[:-30], "not a valid ELAN file"),
        ("r A 0 1 a\nr A 1 b", "line 2: expected CTM"),
        ("r A 0 1 a\nr A 0,5 1 a", "line 2: .*'0,5'"),
        ("r A 0 1 a\nr A 1 -1 a", "line 2: expected a start and a duration"),
        ("r A 0 1 a\nr A nan 1 a", "line 2: expected a start and a duration"),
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


TURNS = {
    "RTTM": rttm(("my call 2", 1, 0, 3, "Speaker 1"), ("my call 2", 1, 2, 2, "Speaker 2")),
    "Audacity": "0,000000\t3,000000\tSpeaker 1\t\n2,000000\t4,000000\tSpeaker 2\t\n",
    "WhisperX's SRT": "1\n0:00:00,0 --> 0:00:03,0\n[Speaker 1]: Yes: two\nlines\n\n"
    "2\n0:00:02,0 --> 0:00:04,0\n[Speaker 2]: No.\n\n3\n0:00:04,0 --> 0:00:05,0\n[Music]\n",
    "SRT with names in brackets": "1\n0:00:00,0 --> 0:00:03,0\n[Speaker 1] Yes: two\nlines\n\n"
    "2\n0:00:02,0 --> 0:00:04,0\n[Speaker 2] No.\n\n3\n0:00:04,0 --> 0:00:05,0\n[Music]\n",
    "Teams' VTT": "WEBVTT\n\nNOTE a\n\nid/1\n00:00.000 --> 00:03.000 align:start\n"
    "<v Speaker 1>Yes.</v>\n\n00:02.000 --> 00:04.000\n<v.loud Speaker 2>No.\n",
    "Zoom's VTT": "WEBVTT\n\n1\n00:00:00.000 --> 00:00:03.000\nSpeaker 1: Yes.\n\n"
    "2\n00:00:02.000 --> 00:00:04.000\nSpeaker 2: No.\n",
}


@pytest.mark.parametrize("form", TURNS)
@pytest.mark.parametrize("options", SAVED, ids=str)
def test_every_form_gives_the_same_turns(saved, form, options):
    path = saved(TURNS[form], **options)
    assert read_turns(path, "Speaker 1") == [Span(0, 2)]
    assert read_turns(path, "*") == [Span(0, 4)]
    with pytest.raises(InputError, match="it has 'Speaker 1', 'Speaker 2'"):
        read_turns(path)


def test_subtitles_without_speakers_select_their_speech(saved):
    cues = [(0, "Look: a bird"), (2, "[Music]"), (4, "So it is."), (6, "Yes.")]
    path = saved("".join(f"0:00:0{at},0 --> 0:00:0{at + 1},0\n{text}\n\n" for at, text in cues))
    assert read_turns(path) == [Span(0, 1), Span(4, 5), Span(6, 7)]


def srt(*texts):
    return "".join(
        f"0:00:0{at},0 --> 0:00:0{at + 1},0\n{text}\n\n" for at, text in enumerate(texts)
    )


def test_brackets_name_speakers_only_where_most_cues_begin_so(saved):
    path = saved(srt("[agent] Note: hello.", "[Music]", "[caller] Hi.", "[Music]", "[agent]\nBye."))
    assert read_turns(path, "agent") == [Span(0, 1), Span(4, 5)]
    assert read_turns(saved(srt("[laughs] Yes.", "[Music]", "No."))) == [Span(0, 1), Span(2, 3)]


def test_only_the_text_of_a_webvtt_cue_is_read(saved):
    cues = "00:01.50 --> 00:02.000\n<00:00:01.600><c>a</c><00:00:01.700>\n\nNOTE b\n\n"
    cues += "00:02.000 --> 00:03.000\n\nid\n00:03 --> 00:04\nAnna:\n42"
    assert read_words(saved(f"WEBVTT\n\n{cues}"), "cues")[0] == Word(1.5, 2, "a")
    assert read_turns(saved(f"WEBVTT\n\n{cues}"), "*") == [Span(1.5, 2), Span(3, 4)]


def test_whisper_cpp_tokens_must_share_their_segments_clock(saved):
    def run(start):
        segment = {"offsets": {"from": start, "to": start + 900}, "tokens": TOKENS}
        return read_words(saved(json.dumps({"transcription": [segment]})))

    assert run(120) == WORDS
    with pytest.raises(InputError, match=r"word 2: starts at 0\.1 s, .* without --vad"):
        run(700)


def test_elan_turns_follow_references_and_the_medias_origin(saved):
    path = saved(eaf([(0, 1, ""), (2, 3, "x")], origin=500))
    assert (
        read_turns(path, "words") == read_turns(path, "gloss") == [Span(0.5, 1.5), Span(2.5, 3.5)]
    )


def test_a_number_that_may_be_a_name_or_a_confidence_is_refused(saved):
    lines = rttm(("r", 1, 0, 1, "Speaker 1"), ("r", 1, 2, 1, "Speaker 2")).replace(" <NA>\n", "\n")
    with pytest.raises(InputError, match="line 2: is 2 part of the name"):
        read_turns(saved(lines))
    assert read_turns(saved(lines.replace("Speaker ", "ann 0.")), "ann") == [Span(0, 1), Span(2, 3)]


def test_whisper_cpp_tokens_may_split_a_character(tmp_path):
    pieces = [b" caf\xc3", b"\xa9", b",", b" \xe4\xbd", b"\xa0", "好".encode()]
    token = b'{"text": "%s", "offsets": {"from": %d, "to": %d}}'
    tokens = (token % (piece, 1000 * n, 1000 * n + 1000) for n, piece in enumerate(pieces))
    (tmp_path / "a.json").write_bytes(b'{"transcription": [{"tokens": [%s]}]}' % b",".join(tokens))
    assert read_words(tmp_path / "a.json") == (
        Word(0, 2, "café,"),
        Word(3, 5, "你"),
        Word(5, 6, "好"),
    )


def test_the_awkward_samples(shared):
    folder = shared / "data/formats/awkward"
    assert read_words(folder / "elan-export.txt") == (Word(0.5, 1, "hello"), Word(2, 2.4, "there"))
    assert read_turns(folder / "space-in-name.rttm", "Speaker 2") == [Span(3, 5.5)]
    assert read_turns(folder / "audacity-labels.txt", "ben") == [Span(3, 5.5)]
    for name, cause in [("chronological", "chronological"), ("latin1", "Latin-1")]:
        with pytest.raises(InputError, match=f": .*{cause}.*Praat.*Save as text file"):
            read_words(folder / f"{name}.TextGrid")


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
    for text in [*FORMS.values(), *TURNS.values(), rttm(("r", 1, 0, 1, "a"), ("r", 1, 2, 1, "a"))]:
        for _ in range(30):
            at = dice.randrange(len(text))
            path = saved(text[:at] + dice.choice(pieces) + text[at + dice.randrange(4) :])
            for read in (read_words, read_turns):
                with contextlib.suppress(InputError):
                    spans = list(read(path))
                    assert spans == sorted(spans)
                    assert min(span.seconds for span in spans) > 0

import contextlib
import random
import tracemalloc

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from voxfuse.errors import InputError
from voxfuse.io.corpora.protocol import read_protocol
from voxfuse.io.timeline import Span

TRIALS = [("a1.wav", "a2.wav", 1), ("a1.wav", "b1.wav", 0), ("b1.wav", "é 2.wav", 1)]
FORMS = {
    "VoxCeleb": '1 a1.wav a2.wav\n0  a1.wav b1.wav\n1 b1.wav "é 2.wav"\n',
    "Kaldi": "a1.wav\ta2.wav\ttarget\na1.wav\tb1.wav\tnontarget\nb1.wav\té 2.wav\ttarget",
    "CSV": "enrolment,probe,label\na1.wav,a2.wav,1\na1.wav,b1.wav,0\nb1.wav,é 2.wav,1\n",
    "bare CSV": "1,a1.wav,a2.wav\n0,a1.wav,b1.wav\n1,b1.wav,é 2.wav\n",
    "spreadsheet": "\ufeffMy trials;;\r\n;;\r\nTarget;Test file;Enrollment\r\n"
    "TRUE;a2.wav;a1.wav\r\n;;\r\nFALSE;b1.wav;a1.wav\r\nTarget;é 2.wav;b1.wav\r\n",
    "speakers": "enrolment,probe,enrolment_speaker,probe_speaker\n"
    "a1.wav,a2.wav,a,a\na1.wav,b1.wav,a,b\nb1.wav,é 2.wav,b,b\n",
}


@pytest.fixture
def read(tmp_path):
    for name in ("a1.wav", "a2.wav", "a3.wav", "b1.wav", "é 2.wav", "x,y.wav"):
        (tmp_path / name).touch()

    def read(text, **others):
        for name, content in {"trials": text, **others}.items():
            (tmp_path / name.replace("_", ".")).write_text(content, "utf-8", newline="")
        return read_protocol(tmp_path / "trials")

    return read


def trials(protocol):
    return [
        (protocol.models[model].name, str(protocol.sources[probe]), label)
        for model, probe, label in zip(protocol.model, protocol.probe, protocol.labels, strict=True)
    ]


def members(protocol):
    return [[str(protocol.sources[index]) for index in model.sources] for model in protocol.models]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_trials_and_speakers(read, form):
    protocol = read(FORMS[form])
    assert trials(protocol) == TRIALS
    assert len(protocol.sources) == 4
    same = protocol.model_speakers[protocol.model] == protocol.source_speakers[protocol.probe]
    assert same.tolist() == [True, False, True]


def test_named_speakers_keep_their_names(read):
    assert read(FORMS["speakers"]).model_speakers.tolist() == ["a", "b"]


@pytest.mark.parametrize("text", ["a1.wav a2.wav\n", "enrolment,probe,label\na1.wav,a2.wav,\n"])
def test_labels_are_optional(read, text):
    assert trials(read(text)) == [("a1.wav", "a2.wav", -1)]


@pytest.mark.parametrize("separator", "|;,")
def test_an_enrolment_may_have_several_files(read, separator):
    protocol = read(f"1 a1.wav{separator}a2.wav@0-5 a3.wav\n0 x,y.wav a3.wav\n")
    assert members(protocol) == [["a1.wav", "a2.wav@0-5"], ["x,y.wav"]]
    assert len(set(protocol.source_speakers)) == 2


def test_a_speaker_label_does_not_swallow_the_next_file(read):
    protocol = read("1 a1.wav@who.rttm:A|a2.wav a3.wav\n", who_rttm="")
    assert members(protocol) == [["a1.wav@who.rttm:A", "a2.wav"]]


def test_two_spellings_of_a_path_are_one_source(read):
    assert len(read("1 a1.wav a2.wav\n0 ./a1.wav b1.wav\n").sources) == 3


def test_kaldi_ids_go_through_the_files_beside_the_list(read):
    protocol = read(
        "anna u3 target\n7 u3 nontarget\n",
        wav_scp="r1 a1.wav\nr2 b1.wav\nunused sox x.wav -t wav - |\n",
        segments="u1 r1 0 1\nu2 r1 1 2\nu3 r1 2 3\nu4 r2 0 1\n",
        spk2utt="anna u1 u2\n7 u4\n",
    )
    assert trials(protocol) == [("anna", "u3", 1), ("7", "u3", 0)]
    assert members(protocol) == [["u1", "u2"], ["u4"]]
    assert protocol.sources[protocol.probe[0]].selectors == (Span(2, 3),)
    assert protocol.model_speakers.tolist() == ["anna", "7"]
    assert protocol.source_speakers[protocol.probe[0]] == "anna"


@pytest.mark.parametrize(
    ("trial", "cause"),
    [
        ("anna u2 target", "line 1: the probe u2 is one of the recordings that enrol anna"),
        ("u1 u3 target", "line 1: u3: .*shell pipe"),
        ("u1 u9 target", "line 1: u9: .*not an id in"),
    ],
)
def test_faulty_kaldi_trials_are_refused(read, trial, cause):
    with pytest.raises(InputError, match=cause):
        read(trial, wav_scp="u1 a1.wav\nu2 a2.wav\nu3 cat a3.wav |", utt2spk="u1 anna\nu2 anna")


@pytest.mark.parametrize(
    ("place", "root"),
    [
        ("eval_test/trials", None),
        ("eval_test/trials/core.lst", None),
        ("eval_enroll/trials", None),
        ("list", None),
        ("eval_test/trials", "eval_enroll"),
    ],
)
def test_kaldi_enrolment_and_test_in_two_folders(read, tmp_path, place, root):
    files = {
        "eval_enroll/wav.scp": "u1 a1.wav\nu2 a2.wav\n",
        "eval_enroll/spk2utt": "anna u1 u2\n",
        "eval_test/wav.scp": "u1 a3.wav\nu3 b1.wav\n",
        "eval_test/utt2spk": "u1 anna\nu3 ben\n",
        place: "anna u1 target\nanna u3 nontarget\n",
    }
    for name, text in files.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text(text)
    protocol = read_protocol(tmp_path / "data" / place, root=root and tmp_path / "data" / root)
    names = [source.path.stem for source in protocol.sources]
    assert [names[index] for index in protocol.models[0].sources] == ["a1", "a2"]
    assert [names[index] for index in protocol.probe] == ["a3", "b1"]


@pytest.mark.parametrize("header", ["", "modelid segmentid side targettype\n"])
def test_a_side_selects_the_probes_channel(read, header):
    protocol = read(
        header + "a1.wav call a target\na1.wav call b nontarget\n", wav_scp="call b1.wav"
    )
    assert [protocol.sources[index].channel for index in protocol.probe] == [0, 1]


def test_root_replaces_the_folder_of_the_list(read, tmp_path):
    (tmp_path / "lists").mkdir()
    path = tmp_path / "lists/trials.txt"
    path.write_text(FORMS["VoxCeleb"], "utf-8")
    assert trials(read_protocol(path, root=tmp_path)) == TRIALS
    with pytest.raises(InputError, match="--root"):
        read_protocol(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no table"),
        ("enrolment,probe,label\n", "no trials"),
        ("1 a1.wav a2.wav\n0 a1.wav gone.wav\n", "line 2: gone.wav: no such file"),
        ("".join(f"1 a1.wav {n}.wav\n" for n in range(9)), r"9 entries(.|\n)*and 4 more"),
        ("1 a1.wav a2.wav\nmaybe a1.wav b1.wav\n", "line 2: 'maybe' is not a label"),
        ("1 a1.wav a2.wav\n0 a1.wav\n", "line 2: expected 3 cells"),
        ("1 b1.wav é 2.wav\n", "line 1: .*double quotes"),
        ("1 a1.wav a2.wav\n0 a1.wav a2.wav\n", "line 2: .*another label"),
        ("left,right,label\na1.wav,a2.wav,1\n", "expected the columns"),
        ("enrol,test,label,speaker1,speaker2\na1.wav,a2.wav,1,a,b\n", "line 2: labelled target"),
        ("enrol,test,speaker1,speaker2\na1.wav,a2.wav,a,a\na1.wav,b1.wav,c,b\n", "both a and c"),
    ],
)
def test_a_faulty_list_gets_the_line_and_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("seed", range(5))
def test_inferred_speakers_are_the_connected_components(read, seed):
    pairs = np.unique(np.random.default_rng(seed).integers(0, 60, (80, 2)), axis=0)
    protocol = read(
        "".join(f"{n % 2} a1.wav@{a}-99 a1.wav@{b}-99\n" for n, (a, b) in enumerate(pairs))
    )
    graph = coo_array((np.ones(len(pairs[1::2])), pairs[1::2].T), shape=(60, 60))
    nodes = [int(source.selectors[0].start) for source in protocol.sources]
    expected = connected_components(graph, directed=False)[1][nodes]
    found = protocol.source_speakers
    assert np.array_equal(found[:, None] == found, expected[:, None] == expected)


def test_a_long_list_is_held_as_numbers(read):
    text = "".join(f"0 a1.wav@{n % 200}-999 b1.wav@{n // 200}-999\n" for n in range(25_000))
    tracemalloc.start()
    protocol = read(text)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (len(protocol), len(protocol.models), len(protocol.sources)) == (25_000, 200, 325)
    assert held < 40 * len(protocol)


def test_damaged_lists_give_trials_or_a_message(read):
    dice = random.Random(0)
    for text in FORMS.values():
        for _ in range(80):
            at = dice.randrange(len(text))
            piece = dice.choice(["", '"', "\n", " ", ",", ";", "|", "@", "\0", "\t", "1"])
            with contextlib.suppress(InputError):
                protocol = read(text[:at] + piece + text[at + dice.randrange(9) :])
                assert len(trials(protocol)) == len(protocol) > 0


def test_the_example_list(examples):
    protocol = read_protocol(examples / "trials.txt")
    assert (len(protocol), protocol.labels.sum(), len(set(protocol.source_speakers))) == (15, 3, 3)

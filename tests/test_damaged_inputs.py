"""Every parser gives a result, or an `InputError` that names the file, whatever it is given."""

import re

import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image

import voxfuse
from tests.conftest import ROOT
from tests.io.annotations.test_words import eaf
from tests.io.audio.signals import encode, save, speech, without_length
from voxfuse.casework.case import Case
from voxfuse.conversion import mapping as mappings
from voxfuse.conversion.mapping import VoiceMapping
from voxfuse.faces.corpus import read_face_corpus
from voxfuse.fusion.score_fusion import ScoreFusion, read_tree, train_method
from voxfuse.io.annotations.timings import read_turns, read_words
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.corpora.protocol import read_protocol
from voxfuse.io.photo import load_photo
from voxfuse.io.score_files import read_features, read_score_set, read_scores
from voxfuse.io.source import load_recording
from voxfuse.models.gmm import FullGmm
from voxfuse.store.corpus import read_listed
from voxfuse.system.recipe import DATA

TEXTS = {
    "manifest.csv": "path,speaker,sex,words,consent\na.wav@ch1@0-1,x,F,w.ctm,1\nb.wav,y,M,,\n",
    "faces.csv": "path,person,session\nface.png,x,1\na.wav@face=face.png,y,2\n",
    "trials.txt": "1 a.wav b.wav@1:00-\n0 a.wav@w.rttm:x|b.wav a.wav@words=w.TextGrid:words\n",
    "trials.csv": "enrolment;probe;label;speaker1;speaker2\na.wav;b.wav;0;x;y\nb.wav;b.wav;;y;y\n",
    "scores.csv": "enrol,probe,label,log10_lr,status,cue\na,b,target,1.5,ok,2\na,c,0,-1,ok,\n",
    "scores.txt": "a b 1.5 target\na c -2 nontarget\nd c 0.25 nontarget\n",
    "named.csv": ",a,b\na,1.5,0\nb,-1,2\n",
    "square.txt": "1.5 0 0.5\n0 2 -1\n0.5 1 3\n",
    "features.csv": "speaker,f0\na,100\na,110\nb,200\n",
    "kaldi/wav.scp": "a ../a.wav\nb ../b.wav\n",
    "kaldi/segments": "u a 0 1.5\nv a 1.5 -1 0\nw b 0 2\n",
    "kaldi/spk2utt": "x u v\ny w\n",
    "kaldi/trials": "x w nontarget\nu v target\n",
    "w.ctm": "a 1 0.1 0.3 hello 0.9\na 1 0.5 0.2 there\n",
    "w.rttm": "SPEAKER a 1 0 1 <NA> <NA> x <NA>\nSPEAKER a 1 0.5 1 <NA> <NA> y <NA>\n",
    "w.json": '{"segments": [{"words": [{"word": "a", "start": 0, "end": 1, "speaker": "x"}]}]}',
    "w.srt": "1\n00:00:00,100 --> 00:00:01,000\n[x]: a\n\n2\n00:01.0 --> 00:02.0\n<v y>b\n",
    "labels.txt": "0.1\t0.5\tx\n\\\t80\t900\n0.5\t1\ty\n",
    "elan.txt": "words\tx\t0.1\t0.5\t0.4\ta\nwords\tx\t0.5\t1.0\t0.5\tb\n",
    "w.eaf": eaf([(0, 1, "a"), (1, 2, "b")]),
    "w.TextGrid": '"ooTextFile" "TextGrid" 0 2 <exists> 2\n"TextTier" "p" 0 2 1 1 "x"\n'
    '"IntervalTier" "words" 0 2 2\n0 1 "a"\n1 2 "b"\n',
    "case.toml": 'same_speaker = "a"\ndifferent_speaker = "b"\npopulation = "c"\n'
    'speaker_ids = ["d"]\n[scale]\nweak = 2\nstrong = 100\n',
    "recipe.toml": (DATA / "recipes/default.toml").read_text(),
    "tree.toml": (ROOT / "examples/trees/three-step.toml").read_text(),
}


def read_kaldi(path):
    read_corpus(path.parent)
    read_protocol(path.parent / "trials")


def apply_fusion(path):
    fusion = ScoreFusion.load(path)
    table = read_scores(path.with_name("development.csv"))
    if set(fusion.tree.node.columns) <= set(table.columns):
        assert np.isfinite(fusion.apply(table).columns["log10_lr"]).all()


READERS = {
    "manifest.csv": read_listed,
    "faces.csv": read_face_corpus,
    **dict.fromkeys(["trials.txt", "trials.csv"], read_protocol),
    **dict.fromkeys(["scores.csv", "scores.txt", "named.csv", "square.txt"], read_scores),
    "features.csv": read_features,
    **{name: read_kaldi for name in TEXTS if name.startswith("kaldi/")},
    **dict.fromkeys(["w.ctm", "w.json", "w.TextGrid", "w.eaf", "elan.txt"], read_words),
    **dict.fromkeys(["w.rttm", "w.srt", "labels.txt"], lambda path: read_turns(path, "x")),
    "case.toml": Case.load,
    "recipe.toml": voxfuse.Recipe.load,
    "tree.toml": read_tree,
    **dict.fromkeys(["a.wav", "a.sph", "a.ogg", "piped.flac", "live.webm"], load_recording),
    **dict.fromkeys(["face.png", "face.jpg", "face.pgm"], load_photo),
    "fusion.safetensors": apply_fusion,
    "mapping.safetensors": mappings.load_mapping,
    "system/system.json": lambda path: voxfuse.System.load(path.parent),
}
PIECES = [
    *"\"'\n\r\t\0 ,;|@:-.*[]{}=\\01²٣",
    *("", "NA", "nan", "1e999", "-1", "9" * 5000, "[" * 2000, "null", "target", "label", "\\ud800"),
    *("BF16", "F32", "I64", "\xff\xff\xff\x7f", "\0\0\0\0"),
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 5000),
        st.booleans(),
        st.sampled_from([piece.encode() for piece in PIECES]) | st.binary(max_size=4),
    ),
    min_size=1,
    max_size=3,
)


def damaged(content, edits):
    """Each edit overwrites bytes, which keeps a binary file's offsets, or replaces a word."""
    for place, overwrite, piece in edits:
        if overwrite:
            start = place % len(content) if content else 0
            end = start + len(piece)
        else:
            words = list(re.finditer(rb"[\w.]+|\W|$", content[:5000]))
            start, end = words[place % len(words)].span()
        content = content[:start] + piece + content[end:]
    return content


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    (folder / "kaldi").mkdir()
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    clip, random = speech(seconds=1)[:4000], np.random.default_rng(0)
    for name in ("a.wav", "b.wav", "a.ogg"):
        save(folder / name, clip)
    save(folder / "a.sph", clip, format="NIST")
    without_length(save(folder / "piped.flac", clip))
    encode(folder / "live.webm", clip, "webm", "libopus", {"live": "1"})
    for suffix in ("png", "jpg", "pgm"):
        Image.linear_gradient("L").resize((24, 24)).save(folder / f"face.{suffix}")
    rows = (f"{at % 2},{random.normal(at % 2)},{random.normal(at % 2)}\n" for at in range(60))
    (folder / "development.csv").write_text("label,a,b\n" + "".join(rows))
    development = read_score_set([folder / "development.csv"])
    train_method(development, "he-svm").fusion.save(folder / "fusion.safetensors")
    mappings.save_mapping(any_mapping(), folder / "mapping.safetensors")
    voxfuse.System.load().save(folder / "system")
    return folder


def any_mapping():
    arrays = {name: np.ones(shape) for name, shape in mappings._SHAPES.items()}
    covariances = arrays["covariances"] * np.eye(arrays["covariances"].shape[1])
    joint = FullGmm(arrays["weights"], arrays["means"], covariances)
    return VoiceMapping(joint, arrays["noise"], arrays["log_f0"])


@pytest.mark.parametrize("name", READERS)
def test_the_undamaged_file_is_read(folder, name):
    READERS[name](folder / name)


@pytest.mark.parametrize("read", [Case.load, voxfuse.Recipe.load, read_tree, read_words])
@pytest.mark.parametrize("value", ["[" * 5000, "[" + "9" * 5000], ids=["deep", "long"])
def test_what_overwhelms_a_parser_is_bad_input(tmp_path, read, value):
    (tmp_path / "odd").write_text(value if read is read_words else f"a = {value}")
    with pytest.raises(voxfuse.InputError, match="odd"):
        read(tmp_path / "odd")


def test_a_changed_number_in_a_saved_fusion_is_noticed(folder, tmp_path):
    content = bytearray((folder / "fusion.safetensors").read_bytes())
    content[-20] ^= 1
    (tmp_path / "changed").write_bytes(content)
    with pytest.raises(voxfuse.InputError, match="damaged"):
        ScoreFusion.load(tmp_path / "changed")


@pytest.mark.parametrize("name", READERS)
@given(edits=EDITS)
def test_a_damaged_file_is_read_or_named(folder, name, edits):
    path = folder / name
    content, message = path.read_bytes(), str(path)
    path.write_bytes(damaged(content, edits))
    try:
        READERS[name](path)
    except voxfuse.InputError as error:
        message = str(error)
    finally:
        path.write_bytes(content)
    assert str(folder / name.partition("/")[0]) in message

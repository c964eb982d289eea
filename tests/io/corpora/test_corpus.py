import pytest

from voxfuse.errors import InputError
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.selectors import Channel, Words
from voxfuse.io.timeline import Span


def lay(folder, *empty, **texts):
    """Create empty files, and text files whose `_` stands for a dot."""
    named = {name.replace("_", "."): text for name, text in texts.items()}
    for name, text in (dict.fromkeys(empty, "") | named).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8", newline="")
    return folder


def labels(corpus):
    return [(entry.source.path.name, entry.speaker, entry.session) for entry in corpus]


def test_a_manifest_gives_every_field(tmp_path):
    manifest = (
        "path,speaker,session,sex,condition,text,words\n"
        'a.wav@ch2,007,s1,female,phone,"Well, yes",a.TextGrid:w\nb.wav,../x,,,,,\n'
    )
    first, second = read_corpus(
        lay(tmp_path, "a.wav", "b.wav", "a.TextGrid", manifest_csv=manifest)
    )
    assert str(first.source) == "a.wav@ch2"
    assert first.source.selectors == (Channel(1), Words(tmp_path / "a.TextGrid", "w"))
    assert (first.speaker, first.session, first.sex) == ("007", "s1", "F")
    assert (first.condition, first.text) == ("phone", "Well, yes")
    assert (second.speaker, second.session, second.source.words) == ("../x", "", None)


@pytest.mark.parametrize(
    "manifest",
    [
        "path,speaker\nd/é 1.wav,=1+1\nd/b.wav,<b>x</b>\n",
        "\ufeffMy corpus;\r\n;\r\nSpeaker;Path\r\n=1+1;d\\é 1.wav\r\n;\r\n<b>x</b> ;d\\b.wav\r\n",
        "file\tspeaker id\tnote\nd/é 1.wav\t=1+1\t\nd/b.wav\t<b>x</b>\tloud",
    ],
)
def test_a_manifest_from_a_spreadsheet_reads_like_a_clean_one(tmp_path, manifest):
    lay(tmp_path, "d/é 1.wav", "d/b.wav", list_csv=manifest)
    expected = [("é 1.wav", "=1+1", ""), ("b.wav", "<b>x</b>", "")]
    assert labels(read_corpus(tmp_path / "list.csv")) == expected


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("path,speaker\n", "lists no recordings"),
        ("path,sex\na.wav,F\n", "no column named 'speaker'"),
        ("path,speaker\na.wav,\n", "line 2: a.wav: the speaker is empty"),
        ("path,speaker\na.wav@0-1,ann\na.wav@1-2,Ann\n", "line 3: is 'Ann' the speaker 'ann'"),
        ("path,speaker\n,x\n", "line 2: no file is named"),
        ("path,speaker\na.wav,x\n./a.wav,y\n", "line 3: .*already listed on line 2"),
        (
            "path,speaker,tmin,tmax\na.wav,x,1,2\na.wav,x,2,1\n",
            "line 3: a.wav@2-1: .*must end after",
        ),
        ("path,speaker\nb.wav,x\nc.wav,x\n", r"2 entries.*\n.*line 2: b.wav: no such.*\n.*c.wav"),
    ],
)
def test_a_faulty_manifest_gets_the_line_and_the_cause(tmp_path, manifest, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(lay(tmp_path, "a.wav", manifest_csv=manifest))


@pytest.mark.parametrize("outer", ["", "LibriSpeech/train-clean-100/", "vox2/dev/aac/", "mine/"])
def test_the_second_level_of_folders_is_the_session(tmp_path, outer):
    names = ["id1/v1/1.wav", "id1/v2/2.M4A", "id2/v1/3.flac", "id2/v1/._3.flac", "id2/notes.txt"]
    corpus = read_corpus(lay(tmp_path, *(outer + name for name in names)))
    assert labels(corpus) == [
        ("1.wav", "id1", "v1"),
        ("2.M4A", "id1", "v2"),
        ("3.flac", "id2", "v1"),
    ]
    assert corpus.speakers == ("id1", "id2")


def test_a_librispeech_download_gives_sex_and_text(tmp_path):
    lay(tmp_path / "LibriSpeech", SPEAKERS_TXT=";ID |SEX| SUBSET\n19   | F | dev-clean | K\n")
    lay(tmp_path / "LibriSpeech", "dev-clean/19/7/19-7-0.flac", "dev-other/26/5/26-5-0.flac")
    (tmp_path / "LibriSpeech/dev-clean/19/7/19-7.trans.txt").write_text("19-7-0 GOOD DAY\n")
    found = [(entry.speaker, entry.sex, entry.text) for entry in read_corpus(tmp_path)]
    assert found == [("19", "F", "GOOD DAY"), ("26", "", "")]


def test_the_sessions_of_a_lone_speaker_are_not_speakers(tmp_path):
    assert read_corpus(lay(tmp_path, "anna/mon/1.wav", "anna/tue/2.wav")).speakers == ("anna",)


def test_a_link_back_up_the_tree_is_walked_once(tmp_path):
    lay(tmp_path, "anna/1.wav", "ben/2.wav")
    (tmp_path / "ben/up").symlink_to(tmp_path)
    assert labels(read_corpus(tmp_path)) == [("1.wav", "anna", ""), ("2.wav", "ben", "")]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["notes.txt"], "no audio files"),
        (["1.wav", "anna/2.wav"], r"1\.wav: cannot tell whose"),
        (["a/b/c/1.wav", "d/e/f/2.wav"], "cannot tell whose"),
    ],
)
def test_folders_that_name_no_speaker_are_refused(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(lay(tmp_path, *names))


def test_folders_and_manifest_agree_on_a_real_corpus(shared, tmp_path):
    folder = shared / "data/speech/eval"
    for speaker in filter(lambda path: path.is_dir(), folder.iterdir()):
        (tmp_path / speaker.name).symlink_to(speaker)
    assert sorted(labels(read_corpus(tmp_path))) == sorted(labels(read_corpus(folder)))
    assert len(read_corpus(folder).speakers) == 40


KALDI = {
    "wav_scp": "call audio/my call.wav\n",
    "segments": "u1 call 0.5 2\r\nu2 call 2 -1 1\r\n",
    "utt2spk": "u1 anna\nu2 ben\n",
    "spk2gender": "anna f\nben m\n",
    "text": "u1 good day\nu2\n",
}


def test_a_kaldi_folder_with_segments(tmp_path):
    lay(tmp_path, "audio/my call.wav")
    first, second = read_corpus(lay(tmp_path / "data/train", **KALDI))
    assert (str(first.source), first.source.path) == ("u1", tmp_path / "audio/my call.wav")
    assert (first.speaker, first.session, first.sex, first.text) == (
        "anna",
        "call",
        "F",
        "good day",
    )
    assert first.source.selectors == (Span(0.5, 2),)
    assert second.source.selectors == (Span(2, float("inf")), Channel(1))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"utt2spk": ""}, "needs utt2spk"),
        ({"utt2spk": "u1 anna\n"}, "segments, line 2: u2: has no speaker"),
        ({"utt2spk": "u1 anna\nu1 ben\n"}, "utt2spk, line 2: 'u1' is already on line 1"),
        ({"segments": "u1 call 3 2\n"}, "line 1: u1: expected `utterance recording start end`"),
        ({"segments": "u1 other 1 2\n"}, r"other: not in .*wav\.scp"),
        ({"wav_scp": "call gone.wav\n"}, r"gone\.wav: no such file"),
    ],
)
def test_a_faulty_kaldi_folder_gets_the_line_and_the_cause(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(lay(tmp_path, "audio/my call.wav", **KALDI | change))


def test_a_pipe_in_wav_scp_is_never_run(tmp_path):
    lay(tmp_path, wav_scp=f"u1 touch {tmp_path}/ran |\n", utt2spk="u1 anna\n")
    with pytest.raises(InputError, match=r"wav\.scp, line 1: .*shell pipe.*never runs"):
        read_corpus(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_real_kaldi_folders_of_pipes_are_refused(shared):
    with pytest.raises(InputError, match="shell pipe"):
        read_corpus(shared / "data/formats/kaldi/lhotse/mini_librispeech")


def test_styles_and_accents_keep_their_first_spelling(tmp_path):
    manifest = "path,speaker,Style,Dialect,imitates\na.wav,A,Stage,Irish,B\nb.wav,B,stage,IRISH,\n"
    corpus = read_corpus(lay(tmp_path, "a.wav", "b.wav", manifest_csv=manifest))
    found = [(entry.style, entry.accent, entry.imitates) for entry in corpus]
    assert found == [("Stage", "Irish", "B"), ("Stage", "Irish", "")]


def test_labels_that_differ_only_in_their_form_are_one(tmp_path):
    for name in "abc":
        (tmp_path / name).touch()
    rows = "a,Jos\u00e9,phone,\nb,Jose\u0301,Phone,\nc,ann,PHONE,JOS\u00c9\n"
    (tmp_path / "manifest.csv").write_text("path,speaker,condition,imitates\n" + rows, "utf-8")
    corpus = read_corpus(tmp_path)
    assert corpus.speakers == (corpus[2].imitates, "ann")
    assert {entry.condition for entry in corpus} == {"phone"}


def test_files_of_unknown_suffix_are_counted_in_a_warning(tmp_path, cli):
    for name in ("a/1.wav", "a/1.TextGrid", "b/1.dss", "b/2.DSS", "c/1", "LICENSE", "a/.DS_Store"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.warns(UserWarning, match=r"passed over 3 .*\.dss: 2, no suffix: 1.*b.1\.dss"):
        assert read_corpus(tmp_path).speakers == ("a",)
    assert (
        f"warning: {tmp_path}: passed over 3" in cli("train", tmp_path, "--out", tmp_path / "o").err
    )

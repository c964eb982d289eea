"""The panel's trial lists are built as the manual says, also from the corpora of `data get`."""

import csv
import io
from pathlib import Path

import numpy as np
import panel
import panel_corpora
import pytest
import soundfile
from panel_conversations import SPEAKERS, build_conversations
from panel_corpora import RATE, utterances_in, utterances_of
from panel_trials import bench_folder, build_derived

import voxfuse
from tests.open_corpora import librispeech
from voxfuse.io.scores.__init__ import ScoreTable
from voxfuse.tasks.data import get_data

READERS = {"1": "F", "2": "F", "3": "M"}


def trials(bench, condition):
    lines = (bench / f"{condition}.txt").read_text().splitlines()
    return [(label, Path(a).stem, Path(b).stem) for label, a, b in map(str.split, lines)]


@pytest.fixture
def downloaded(tmp_path, monkeypatch, examples):
    """Three readers with two chapters each, of which the selection leaves out one."""
    samples, utterances = soundfile.read(examples / "john-1.flac")[0], []
    for number, (speaker, chapter) in enumerate((s, c) for s in READERS for c in "78"):
        soundfile.write(
            flac := io.BytesIO(), samples[number * RATE :][: 3 * RATE], RATE, format="FLAC"
        )
        utterances.append((speaker, READERS[speaker], chapter, "WORDS", flac.getvalue()))
    for name, content in librispeech("test-clean", utterances).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "selection.csv").write_text(
        "corpus,speaker,sex,session,utterances\n"
        "eval,1,F,7,1-7-0000\neval,1,F,8,1-8-0001\neval,2,F,7,2-7-0002\n"
        "eval,3,M,7,3-7-0004+3-8-0005\n"
    )
    monkeypatch.setenv("VOXFUSE_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(panel_corpora, "SHARED", tmp_path / "absent")
    monkeypatch.setattr(panel_corpora, "SELECTION", tmp_path / "selection.csv")
    get_data("librispeech-test-clean", source=tmp_path / "LibriSpeech")
    return tmp_path


def test_targets_cross_sessions_and_nontargets_share_a_sex(downloaded):
    bench = bench_folder(downloaded / "work", "eval")
    build_derived(bench, "whisper")
    expected = [("1", "1-7-0", "1-8-0"), ("0", "1-7-0", "2-7-0"), ("0", "1-8-0", "2-7-0")]
    assert trials(bench, "clean") == trials(bench, "phone") == trials(bench, "whisper") == expected
    assert soundfile.info(bench / "clean/3-7-0.wav").duration == 6
    assert soundfile.info(bench / "short/3-7-0.wav").duration == 2


def test_the_panel_measures_the_rows_whose_speech_is_here(downloaded, capsys):
    rows = ["--row=eval/clean", "--row=studio/clean", "--row=children/clean"]
    panel.main([str(downloaded / "work"), *rows, "--jobs=1"])
    out, err = capsys.readouterr()
    assert "| audiobooks |" in out
    assert "one studio is left out" in err
    assert "voxfuse data get speechocean762" in err


def test_an_incomplete_copy_is_refused(downloaded):
    with panel_corpora.SELECTION.open("a") as selection:
        selection.write("eval,3,M,9,3-9-0006\n")
    with pytest.raises(voxfuse.InputError, match="lacks the utterance '3-9-0006'"):
        utterances_of("eval")


@pytest.mark.parametrize("corpus", panel_corpora.OPEN_CORPORA)
def test_the_selection_lists_the_speech_that_was_measured(shared, corpus):
    with panel_corpora.SELECTION.open() as table:
        rows = [row for row in csv.DictReader(table) if row["corpus"] == corpus]
    listed = [(r["speaker"], r["session"], name) for r in rows for name in r["utterances"].split()]
    measured = utterances_in(shared / "data/speech" / corpus)
    for (speaker, session, name), one in zip(listed, measured, strict=True):
        assert (speaker, session) == (one.speaker, one.session)
        assert "+" in name or name == one.files[0].stem


def test_the_same_emotion_keeps_all_targets_and_the_nontargets_who_act_alike(tmp_path):
    clips = "name,speaker,sex,session,style\na0,a,F,,sad\na1,a,F,,angry\nb0,b,F,,sad\n"
    (tmp_path / "clips.csv").write_text(clips)
    table = ScoreTable.of(
        {"row": [0, 1, 2]},
        [True, False, False],
        enrolments=["clean/a0.wav", "clean/a1.wav", "clean/a0.wav"],
        probes=["clean/a1.wav", "clean/b0.wav", "clean/b0.wav"],
    )
    assert panel.in_the_same_emotion(table, tmp_path).columns["row"].tolist() == [0, 2]


def test_a_conversations_turns_mark_where_its_speakers_are(shared, tmp_path):
    build_conversations(utterances_in(shared / "data/speech/german"), tmp_path)
    for number, count in enumerate(SPEAKERS):
        turns = [
            line.split() for line in (tmp_path / f"talk{number}.rttm").read_text().splitlines()
        ]
        samples, rate = soundfile.read(tmp_path / f"talk{number}.wav", 10**7)
        is_turn = np.zeros(len(samples), bool)
        for turn in turns:
            is_turn[round(float(turn[3]) * rate) :][: round(float(turn[4]) * rate)] = True
        assert len({turn[7] for turn in turns}) == count
        assert samples[is_turn].std() > 3 * samples[~is_turn].std()

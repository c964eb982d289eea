from functools import partial

import numpy as np
import pytest
import soundfile

import voxfuse
from tests.signals import EXAMPLES, RATE, speech
from voxfuse.io import source
from voxfuse.system import extractor, scorer
from voxfuse.tasks import analysis, batch


@pytest.fixture
def long(tmp_path):
    turns = [speech("john-2"), np.zeros(RATE), speech("john-2")[::-1]] * 4
    soundfile.write(tmp_path / "long.wav", np.concatenate([*turns, np.zeros(35 * RATE)]), RATE)
    return tmp_path / "long.wav"


def in_pieces(monkeypatch, *modules):
    short = partial(source.load_pieces, piece_s=15)
    for module in modules:
        monkeypatch.setattr(module, "load_pieces", short)


def test_pieces_give_nearly_the_result_of_the_whole_alone_and_in_a_batch(long, monkeypatch):
    whole = voxfuse.compare(EXAMPLES / "john-1.flac", long)
    in_pieces(monkeypatch, source, extractor)
    assert len(list(source.load_pieces(long))) > 3
    cut = voxfuse.compare(EXAMPLES / "john-1.flac", long)
    assert cut.recordings[1].seconds == pytest.approx(whole.recordings[1].seconds)
    assert cut.recordings[1].speech_seconds == pytest.approx(
        whole.recordings[1].speech_seconds, 0.02
    )
    (trials := long.with_name("list.txt")).write_text(f"1 {EXAMPLES / 'john-1.flac'} long.wav\n")
    table = voxfuse.score_trials(trials, jobs=1, cache=False)
    for name, cue in whole.cues.items():
        assert table.columns[name][0] == cut.cues[name].score == pytest.approx(cue.score, abs=0.25)


def test_a_batch_scores_the_same_from_the_disk_and_in_tiles(monkeypatch):
    plain = voxfuse.score_trials(EXAMPLES / "trials.txt", jobs=1)
    monkeypatch.setattr(batch, "_IN_MEMORY_BYTES", 1)
    monkeypatch.setattr(scorer, "_TILE", 2)
    spilled = voxfuse.score_trials(EXAMPLES / "trials.txt", jobs=1)
    for name, values in plain.columns.items():
        np.testing.assert_allclose(spilled.columns[name], values, atol=1e-8)


def test_an_analysis_in_pieces_keeps_every_word_and_nearly_every_figure(long, monkeypatch):
    words = [f"long 1 {start / 2} 0.5 w{start}" for start in range(110)]
    (timings := long.with_suffix(".ctm")).write_text("\n".join(words))
    whole = voxfuse.analyze(long, words=timings)
    in_pieces(monkeypatch, analysis)
    cut = voxfuse.analyze(long, words=timings)
    assert cut.units["word"] == whole.units["word"] == [line.split()[-1] for line in words]
    assert np.all(np.diff(cut.times) > 0)
    for name in ("seconds", "mean_f0_hz", "voiced_fraction", "jitter_local", "shimmer_local"):
        assert cut.summary[name] == pytest.approx(whole.summary[name], rel=0.03)

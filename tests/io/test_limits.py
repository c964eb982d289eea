"""Input past a limit is refused before it is read to its end."""

import gzip
import os
import struct
import tracemalloc

import numpy as np
import pytest

from tests.io.audio.signals import RATE, encode, samples_of, save, speech, without_length
from voxfuse.errors import InputError
from voxfuse.io.annotations.timings import read_words
from voxfuse.io.audio import reading
from voxfuse.io.audio.formats import SndfileDecoder
from voxfuse.io.audio.media import MediaDecoder
from voxfuse.io.corpora.corpus import read_corpus
from voxfuse.io.photo import load_photo
from voxfuse.io.score_files import read_scores
from voxfuse.io.source import Source, load_recording, load_whole
from voxfuse.io.text import read_text, read_toml


def peak_of_refusal(read, path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            read(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("scores.csv", read_scores),
        ("wav.scp", read_corpus),
        ("a.ctm", read_words),
        ("a.TextGrid", read_words),
        ("case.toml", read_toml),
    ],
)
def test_a_gigabyte_on_one_line(tmp_path, name, read):
    (tmp_path / name).write_text("1," * 5000)
    os.truncate(tmp_path / name, 1 << 30)
    assert peak_of_refusal(read, tmp_path / name, f"{name}.*longer than the limit") < 30e6


def test_the_limit_is_on_what_a_gzip_file_holds(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"word\n" * 1000))
    assert len(read_text(tmp_path / "a.gz", limit=5000)) == 5000
    with pytest.raises(InputError, match="limit of 4,999"):
        read_text(tmp_path / "a.gz", limit=4999)


def test_a_huge_image_is_refused_by_its_header():
    assert peak_of_refusal(load_photo, b"P5 9000 9000 255\n", "pixels") < 30e6


def test_a_name_with_very_many_marks(examples):
    with pytest.raises(InputError, match="100 of @ and :"):
        Source.parse(f"{examples}/john-1.flac" + "@:" * 30_000)


@pytest.mark.parametrize("kind", ["flac", "webm"])
def test_without_a_length_in_the_header_nothing_is_decoded(tmp_path, monkeypatch, kind):
    if kind == "flac":
        path, decoder = without_length(save(tmp_path / "a.flac", speech())), SndfileDecoder
    else:
        path = encode(tmp_path / "a.webm", speech(), "webm", "libopus", {"live": "1"})
        decoder = MediaDecoder
    assert load_recording(path).seconds == pytest.approx(4, abs=0.05)
    monkeypatch.setattr(reading, "MAX_HOURS", 3.9 / 3600)
    assert load_recording(f"{path}@1-").seconds == pytest.approx(3, abs=0.05)
    monkeypatch.delattr(decoder, "blocks")
    with pytest.raises(InputError, match="limit"):
        load_recording(path)


def test_a_late_selection_of_a_live_recording_lands_in_the_right_place(tmp_path):
    samples = np.r_[np.zeros(24 * RATE), speech()]
    path = encode(tmp_path / "a.webm", samples, "webm", "libopus", {"live": "1"})
    selected, whole = samples_of(f"{path}@25-27"), samples_of(path)
    assert np.abs(selected).sum() == pytest.approx(np.abs(whole[25 * RATE : 27 * RATE]).sum(), 0.01)


@pytest.mark.parametrize("selector", ["", "@ch1", "@5-"])
def test_work_on_whole_recordings_stops_decoding_at_its_limit(tmp_path, selector):
    path, size = tmp_path / "a.wav", 3 * 3600 * RATE * 2
    fields = (b"RIFF", size + 36, b"WAVEfmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16, b"data", size)
    path.write_bytes(struct.pack("<4sI8sIHHIIHH4sI", *fields))
    os.truncate(path, size + 44)
    source = Source.parse(f"{path}{selector}")
    assert peak_of_refusal(lambda one: load_whole(one, longest_s=60), source, "60 s at most") < 30e6
    assert load_whole(Source.parse(f"{path}@100-160"), longest_s=60).seconds == 60


def test_a_table_with_too_many_columns(tmp_path):
    (tmp_path / "a.csv").write_text("1," * 50_001)
    with pytest.raises(InputError, match=r"a\.csv: has 50,001 columns"):
        read_scores(tmp_path / "a.csv")

import contextlib
import struct

import numpy as np
import pytest
import soundfile
import soxr

from tests.io.audio.signals import RATE, encode, likeness, samples_of, save, speech
from voxfuse.errors import InputError
from voxfuse.io.audio import formats
from voxfuse.io.source import load_recording

LOSSLESS = [
    {"format": "WAV", "subtype": "PCM_16"},
    {"format": "WAV", "subtype": "PCM_24"},
    {"format": "WAV", "subtype": "FLOAT"},
    {"format": "WAV", "subtype": "PCM_16", "endian": "BIG"},
    *({"format": name} for name in ("NIST", "FLAC", "RF64", "W64", "AIFF", "AU", "CAF")),
]
LOSSY = [{"format": "MP3"}, {"format": "OGG"}, {"format": "OGG", "subtype": "OPUS"}]
MEDIA = [("ipod", "aac"), ("webm", "libopus"), ("asf", "wmav2")]


@pytest.fixture
def no_media_extra(monkeypatch):
    monkeypatch.setattr(formats, "find_spec", lambda name: None)


@pytest.mark.parametrize("options", LOSSLESS, ids=str)
def test_lossless_forms_give_the_same_samples(tmp_path, options):
    pcm = np.int16(speech() * 32768)
    stored = speech() if options.get("subtype") == "FLOAT" else pcm
    assert np.array_equal(samples_of(save(tmp_path / "a.bin", stored, **options)), speech())


@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_other_rates_give_the_same_waveform(tmp_path, rate):
    path = save(tmp_path / "a.wav", soxr.resample(speech(), RATE, rate), rate)
    assert load_recording(path).source_rate == rate
    assert np.corrcoef(samples_of(path), speech())[0, 1] > 0.999


@pytest.mark.parametrize("options", LOSSY, ids=str)
def test_lossy_forms_decode_quietly_and_in_step(tmp_path, options, capfd):
    path = save(tmp_path / "a.wav", speech(seconds=9), **options)
    np.testing.assert_allclose(samples_of(path), soundfile.read(path)[0], atol=1e-5)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("container", "codec"), MEDIA)
def test_media_named_wav_is_read_by_content(tmp_path, container, codec):
    path = encode(tmp_path / "a.wav", speech(), container, codec)
    assert likeness(samples_of(path), speech()) > 0.95


@pytest.mark.parametrize(("container", "codec"), MEDIA[:2])
def test_tags_in_another_encoding_do_no_harm(tmp_path, container, codec):
    data = encode(tmp_path / "a", speech(), container, codec).read_bytes()
    assert np.array_equal(samples_of(data.replace(b"Lavf", b"L\xe9vf")), samples_of(data))


def test_without_pyav_the_extra_is_named(tmp_path, no_media_extra):
    with pytest.raises(InputError, match=r"a\.wav.*`media` extra: run pip install 'av>="):
        load_recording(encode(tmp_path / "a.wav", speech(), "ipod", "aac"))


def test_mp3_of_unstated_length_is_never_cut_short(tmp_path, monkeypatch):
    loud_start = np.r_[speech()[RATE:], np.zeros(3 * RATE)]
    bare = {"write_xing": "0"}
    steady = encode(tmp_path / "steady.mp3", loud_start, "mp3", "libmp3lame", bare)
    varying = encode(tmp_path / "varying.mp3", loud_start, "mp3", "libmp3lame", bare, {"abr": "1"})
    assert soundfile.info(varying).duration < 5.5
    assert load_recording(varying).seconds == pytest.approx(6, abs=0.15)
    monkeypatch.setattr(formats, "find_spec", lambda name: None)
    assert load_recording(steady).seconds == pytest.approx(6, abs=0.15)
    with pytest.raises(InputError, match="media"):
        load_recording(varying)


def test_a_tag_after_an_mp3_is_not_damage(tmp_path):
    path = encode(tmp_path / "a.mp3", speech(), "mp3", "libmp3lame", {"write_xing": "0"})
    path.write_bytes(path.read_bytes() + b"LYRICSBEGIN" + b"la " * 300)
    assert likeness(samples_of(path), speech()) > 0.95


def test_every_sample_file_is_read(shared):
    paths = [path for path in (shared / "data/formats/audio").rglob("*.*") if path.suffix != ".txt"]
    assert len(paths) > 30
    for path in paths:
        assert load_recording(path).seconds >= 0.5, path


def test_every_coding_of_one_sentence_gives_that_sentence(shared):
    folder = shared / "data/formats/audio/generated_from_vcc2016"
    original = soundfile.read(folder / "pcm16_16k.sph")[0]
    for path in folder.glob("*k.*"):
        assert likeness(samples_of(path), original) > 0.95, path


@pytest.mark.parametrize("options", LOSSLESS + LOSSY, ids=str)
def test_truncated_files_are_refused(tmp_path, options):
    path = save(tmp_path / "cut.wav", speech(), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=r"cut\.wav: .*truncated"):
        load_recording(path)


@pytest.mark.parametrize(("container", "codec"), MEDIA[:2])
def test_truncated_media_is_refused(tmp_path, container, codec):
    path = encode(tmp_path / "cut.wav", speech(), container, codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"cut\.wav: .*truncated"):
        load_recording(path)


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000])
def test_wav_written_to_a_pipe_is_not_truncated(tmp_path, size):
    path = save(tmp_path / "a.wav", speech())
    data = bytearray(path.read_bytes())
    data[4:8] = data[40:44] = struct.pack("<I", size)
    path.write_bytes(data)
    assert load_recording(path).seconds == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"just some notes\n", "text"),
        ("notes".encode("utf-16"), "text"),
        (b"RIFF\x24\x00\x00\x00WAVEfm", "truncated"),
        (bytes(5000), "not audio"),
    ],
)
def test_what_is_not_audio_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.wav: .*{cause}"):
        load_recording(tmp_path / "a.wav")


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nreal.wav\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("passes_for_binary", [False, True])
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, playlist, passes_for_binary):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "real.wav", speech())
    (tmp_path / "list.wav").write_text(playlist + "#\x01\n" * passes_for_binary)
    with pytest.raises(InputError, match=r"list\.wav: .*not audio"):
        load_recording("list.wav")


def test_damaged_files_give_finite_audio_or_a_message(tmp_path):
    random = np.random.default_rng(0)
    clip = speech(seconds=1)
    paths = [save(tmp_path / f"{n}", clip, **kind) for n, kind in enumerate(LOSSLESS + LOSSY)]
    paths += [encode(tmp_path / codec, clip, container, codec) for container, codec in MEDIA]
    for path in paths:
        assert likeness(samples_of(path), clip) > 0.9
        for _ in range(12):
            data = np.frombuffer(path.read_bytes(), np.uint8).copy()
            reach = random.choice([64, 1024, len(data)])
            data[random.integers(0, min(reach, len(data)), 4)] = random.integers(0, 256, 4)
            with contextlib.suppress(InputError):
                (part,) = load_recording(data.tobytes()).parts
                assert np.isfinite(part.samples).all()

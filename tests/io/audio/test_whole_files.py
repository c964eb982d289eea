"""The audio that is decoded accounts for the file, on a player's clock, or there is an error."""

import io
import pickle
import signal
import struct

import av
import numpy as np
import pytest
import soundfile

from tests.io.audio.signals import RATE, encode, likeness, samples_of, save, speech
from voxfuse.errors import ChoiceNeededError, InputError
from voxfuse.io.audio import formats
from voxfuse.io.selectors import AudioTrack
from voxfuse.io.source import Encoded, Source, load_recording
from voxfuse.io.timeline import Span

LOSSLESS = {
    **{
        name: {"format": name}
        for name in ("WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC")
    },
    "RIFX": {"format": "WAV", "endian": "BIG"},
    "24-bit": {"format": "WAVEX", "subtype": "PCM_24"},
}
LOSSY = {
    "MP3": {"format": "MP3"},
    "Vorbis": {"format": "OGG"},
    "Opus": {"format": "OGG", "subtype": "OPUS"},
    "GSM": {"format": "WAV", "subtype": "GSM610"},
    "ADPCM": {"format": "WAV", "subtype": "IMA_ADPCM"},
}
MEDIA = {
    "m4a": ("ipod", "aac"),
    "WebM": ("webm", "libopus"),
    "live WebM": ("webm", "libopus", {"live": "1"}),
    "WMA": ("asf", "wmav2"),
    "AAC": ("adts", "aac"),
    "TS": ("mpegts", "aac"),
    "tagged MP3": ("mp3", "libmp3lame"),
    "bare MP3": ("mp3", "libmp3lame", {"write_xing": "0"}),
}
KINDS = [*LOSSLESS, *LOSSY, *MEDIA]
ID3V1 = b"TAG" + b"title".ljust(125, b"\0")
ID3V2 = b"ID3\3\0\0\0\0\x40\0" + bytes(range(256)) * 32
APE = b"APETAGEX" + struct.pack("<4I8x", 2000, 8192, 0, 0xA0000000) + bytes(range(256)) * 32


@pytest.fixture
def coded(tmp_path):
    def code(kind, samples):
        if kind in MEDIA:
            return encode(tmp_path / "part", samples, *MEDIA[kind]).read_bytes()
        options = (LOSSLESS | LOSSY)[kind]
        return save(tmp_path / "part", np.int16(samples * 32768), **options).read_bytes()

    return code


@pytest.mark.parametrize("kind", KINDS)
def test_joined_files_are_read_whole_and_on_one_clock(tmp_path, coded, kind):
    parts = [coded(kind, part) for part in np.split(speech(seconds=6), 3)]
    (path := tmp_path / "joined").write_bytes(b"".join(parts))
    whole = samples_of(path)
    assert len(whole) / RATE == pytest.approx(6, abs=0.6)
    assert likeness(whole[-len(last := samples_of(parts[-1])) :], last) > 0.95
    assert likeness(samples_of(f"{path}@3-5"), whole[3 * RATE : 5 * RATE]) > 0.99
    if kind in LOSSLESS:
        assert np.array_equal(whole, speech(seconds=6))


class Interrupted(io.BytesIO):
    """A file whose user presses Ctrl+C after a number of reads."""

    def __init__(self, content, reads):
        super().__init__(content)
        self.reads = reads

    def read(self, size=-1):
        self.reads -= 1
        if self.reads == -1:
            signal.raise_signal(signal.SIGINT)
        return super().read(size)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3", "m4a", "live WebM"])
def test_ctrl_c_at_any_read_stops_the_decoding(coded, kind):
    content = coded(kind, speech(seconds=6))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        load_recording(Encoded("a", whole := Interrupted(content, -1), (Span(2, 6),)))
        for reads in np.unique(np.linspace(0, -2 - whole.reads, 25, dtype=int)):
            with pytest.raises(KeyboardInterrupt):
                load_recording(Encoded("a", Interrupted(content, reads), (Span(2, 6),)))
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("kind", ["MP3", "Opus", "tagged MP3"])
def test_joined_files_need_no_extra_and_may_be_tagged(coded, monkeypatch, kind):
    monkeypatch.setattr(formats, "find_spec", lambda name: None)
    one = coded(kind, speech(seconds=2))
    stated = soundfile.info(io.BytesIO(one)).duration  # Encoders differ in their delay.
    assert load_recording((one + ID3V1) * 2).seconds == pytest.approx(2 * stated, abs=1e-9)


def test_an_mp3_without_a_length_header_may_follow_one_that_has_it(coded):
    parts = [coded(kind, speech(seconds=2)) for kind in ("MP3", "bare MP3")]
    assert np.array_equal(samples_of(b"".join(parts)), np.concatenate([*map(samples_of, parts)]))


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "MP3", "Opus", "m4a"])
def test_what_follows_is_never_dropped(coded, kind):
    first = coded(kind, speech(seconds=1))
    assert load_recording(first).seconds == pytest.approx(1, abs=0.1)
    other_rate = io.BytesIO()
    soundfile.write(other_rate, speech(), 8000, format="FLAC")
    with pytest.raises(InputError, match="more audio follows"):
        load_recording(first + other_rate.getvalue())
    if kind not in LOSSLESS:
        with pytest.raises(InputError, match="more bytes follow"):
            load_recording(first + np.int16(speech() * 32768 + 300).tobytes())


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "FLAC", "MP3", "Opus", "m4a"])
@pytest.mark.parametrize("tail", [ID3V1, ID3V2, APE + ID3V1, bytes(9000), b"\r\n"], ids=len)
def test_tags_and_padding_are_not_audio(coded, kind, tail):
    plain = coded(kind, speech(seconds=1))
    assert np.array_equal(samples_of(plain + tail), samples_of(plain))


@pytest.mark.parametrize("padding", [b"", b"\0"])
def test_chunks_after_the_samples_are_not_audio(tmp_path, padding):
    odd = save(tmp_path / "a.wav", speech()[:8001], subtype="PCM_U8").read_bytes()[: 44 + 8001]
    chunks = b"LIST" + struct.pack("<I", 5001) + b"x" * 5001 + padding + b"id3 \3\0\0\0abc"
    assert len(samples_of(odd + padding + chunks)) == 8001


@pytest.mark.parametrize("kind", [*LOSSLESS, "GSM", "ADPCM"])
@pytest.mark.parametrize("counted", [0, RATE])
def test_a_header_that_was_never_brought_up_to_date(coded, kind, counted):
    whole, early = coded(kind, speech()), coded(kind, speech()[:counted])
    sizes = {"FLAC": 42, "NIST": 1024, "CAF": 4096, "AU": 24, "GSM": 60, "ADPCM": 60}
    header = sizes.get(kind) or len(coded(kind, speech()[:0]))
    stale = early[:header] + whole[len(early[:header]) :]
    assert np.array_equal(samples_of(stale), samples_of(whole))


@pytest.mark.parametrize("less", [0, 8], ids=["the file's", "the RIFF chunk's"])
def test_a_data_size_that_counts_the_header_too(coded, less):
    data = coded("WAV", speech())
    slipped = data[:40] + struct.pack("<I", len(data) - less) + data[44:]
    assert np.array_equal(samples_of(slipped), speech())
    with pytest.raises(InputError, match="truncated"):
        load_recording(slipped[:-1000])


def test_a_wav_file_that_only_pyav_decodes_is_accounted_for_too(tmp_path):
    data = encode(tmp_path / "a.wav", speech(), "wav", "g722").read_bytes()
    assert load_recording(data * 2).seconds == 8
    with pytest.raises(InputError, match="truncated"):
        load_recording(data[:-1000])


def test_a_joined_file_that_begins_with_zeros_is_not_taken_for_samples(coded):
    second = coded("m4a", speech("linda-1"))
    joined = samples_of(coded("WAV", speech()) + second)
    assert np.array_equal(joined, np.r_[speech(), samples_of(second)])


def test_an_mp3_that_holds_more_frames_than_it_counts_is_refused(coded):
    data = bytearray(coded("MP3", speech()))
    assert load_recording(data).seconds == 4
    count = data.index(b"Xing") + 8
    data[count : count + 4] = struct.pack(">I", 30)
    with pytest.raises(InputError, match="more bytes follow"):
        load_recording(data)


@pytest.mark.parametrize("kind", [*LOSSLESS, "MP3", "Vorbis", "Opus", "ADPCM", "m4a", "WebM"])
def test_a_cut_or_shifted_header_gives_the_whole_audio_or_an_error(coded, kind):
    data = coded(kind, speech(seconds=2))
    whole, random = samples_of(data), np.random.default_rng(0)
    assert likeness(whole, speech(seconds=2)) > 0.95
    assert np.array_equal(samples_of(ID3V2 + data), whole)
    header = min(len(coded(kind, speech()[:0])) or 80, 200) if kind in LOSSLESS else 60
    for _ in range(24):
        at, count = random.integers(header), random.integers(1, 9)
        changes = [
            data[:at] + data[min(at + count, header) :],
            data[:at] + bytes(count) + data[at:],
            data[at:],
            data[: random.choice([at, random.integers(len(data))])],
        ]
        try:
            found = samples_of(changes[(change := random.integers(4))])
        except InputError:
            continue
        assert abs(len(found) - len(whole)) < 0.15 * RATE, (change, at, count)
        assert likeness(found, whole) > 0.95, (change, at, count)


@pytest.mark.parametrize(("kind", "place"), [("AIFF", 44), ("FLAC", 46), ("WAV", 44)])
def test_a_stray_byte_that_hides_or_shifts_the_samples_is_noticed(coded, kind, place):
    data = coded(kind, speech(seconds=3)[RATE:])
    assert load_recording(data).seconds == 2
    with pytest.raises(InputError, match=r"truncated|damaged"):
        load_recording(data[:place] + b"\0" + data[place:])


def mux(path, container, codec, tracks, *, default=0, delay=lambda time: 0):
    """Write each array as a track. `delay` gives the seconds to add to a packet's time."""
    with av.open(str(path), "w", format=container) as output:
        streams = [output.add_stream(codec, rate=RATE, layout="mono") for _ in tracks]
        for index, stream in enumerate(streams):
            stream.disposition = int(index == default)
        for stream, samples in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.float32(samples)[None], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            for packet in [*stream.encode(frame), *stream.encode(None)]:
                later = round(delay(packet.pts * packet.time_base) / packet.time_base)
                packet.pts, packet.dts = packet.pts + later, packet.dts + later
                output.mux(packet)
    return path


@pytest.mark.parametrize("form", [("webm", "libopus"), ("mp4", "aac"), ("ogg", "libopus")], ids=str)
def test_a_dropout_keeps_the_players_clock(tmp_path, form):
    path = mux(tmp_path / "gap", *form, [speech(seconds=6)], delay=lambda time: 22 * (time > 1.99))
    whole = samples_of(path)
    assert len(whole) / RATE == pytest.approx(28, abs=0.1)
    assert not whole[4 * RATE : 23 * RATE].any()
    for found in (whole[26 * RATE : 28 * RATE], samples_of(f"{path}@26-28")):
        assert likeness(found, speech(seconds=6)[4 * RATE :]) > 0.9
    assert not samples_of(f"{path}@21-23").any()
    assert [part.span for part in load_recording(f"{path}@1-3,22-27").parts] == [
        Span(1, 3),
        Span(22, 27),
    ]


@pytest.mark.parametrize("start_s", [0.0065, 30])
def test_opus_that_was_cut_from_a_stream_is_not_late(tmp_path, start_s):
    form = "ogg", "libopus", [speech(seconds=6)]
    path = mux(tmp_path / "cut", *form, delay=lambda time: start_s)
    whole = samples_of(path)
    assert np.array_equal(whole, samples_of(mux(tmp_path / "plain", *form)))
    assert np.corrcoef(whole, speech(seconds=6))[0, 1] > 0.95
    # After a seek the codec's memory differs a little.
    np.testing.assert_allclose(samples_of(f"{path}@3-5"), whole[3 * RATE : 5 * RATE], atol=0.01)


@pytest.mark.parametrize(
    "form", [("mp4", "aac"), ("matroska", "flac"), ("ogg", "libopus")], ids=str
)
def test_tracks_with_different_speakers_must_be_chosen(tmp_path, form):
    voices = [speech("linda-1"), speech()]
    path = mux(tmp_path / "two", *form, voices, default=1)
    with pytest.raises(ChoiceNeededError, match=r"tracks 1 and 2 .*two@track2") as refusal:
        load_recording(path)
    assert pickle.loads(pickle.dumps(refusal.value)).count == 2
    for number, voice in enumerate(voices, 1):
        assert likeness(samples_of(f"{path}@track{number}"), voice) > 0.9
    with path.open("rb") as file:
        (part,) = load_recording(Encoded("upload", file, (AudioTrack(1), Span(1, 3)))).parts
    assert likeness(part.samples, speech()[RATE : 3 * RATE]) > 0.9
    assert Source.parse(f"{path}@track1").digest() != Source.parse(f"{path}@track2").digest()
    with pytest.raises(InputError, match="no audio track 3; the file has 2"):
        load_recording(f"{path}@track3")


def test_tracks_of_one_source_just_work(tmp_path):
    path = mux(tmp_path / "two", "mp4", "aac", [speech(), 0.7 * speech()], default=1)
    assert np.array_equal(samples_of(path), samples_of(f"{path}@track2"))


@pytest.mark.parametrize(
    ("magic", "speech_frame", "silences"),
    [
        (b"#!AMR\n", b"\x04" + bytes(range(12)), [b"\x44" + bytes(5), b"\x7c"]),
        (b"#!AMR-WB\n", b"\x04" + bytes(range(17)), [b"\x4c" + bytes(5), b"\x7c", b"\x74"]),
    ],
    ids=["narrow", "wide"],
)
def test_each_amr_frame_of_silence_lasts_20_ms(magic, speech_frame, silences):
    pause = b"".join(silences) * (60 // len(silences))
    data = magic + pause + speech_frame * 40 + pause
    found = samples_of(data)
    assert len(found) == 160 * 320
    assert found[60 * 320 : 100 * 320].any()
    assert np.abs(found[: 55 * 320]).max() < 1e-6
    assert len(samples_of(data * 2)) == 320 * 320


def test_a_wav_file_named_raw(tmp_path):
    path = save(tmp_path / "a.raw", np.int16(speech() * 32768), format="WAV")
    assert np.array_equal(samples_of(path), speech())


@pytest.mark.parametrize(
    ("suffix", "subtype", "coding"),
    [("alaw", "ALAW", "alaw"), ("ul", "ULAW", "mulaw"), ("pcm", "PCM_16", "s16le")],
)
@pytest.mark.parametrize("lead", [0, -1e-5, -8e-3, 0.01])
def test_samples_without_a_header_get_the_command(tmp_path, suffix, subtype, coding, lead):
    samples = np.r_[np.full(300, lead), speech()]
    path = save(tmp_path / f"a.{suffix}", samples, format="RAW", subtype=subtype)
    with pytest.raises(InputError, match=f"no header.*ffmpeg -f {coding} "):
        load_recording(path)


def test_sphere_with_shortened_mu_law_gets_the_command():
    fields = (
        "channel_count -i 1\nsample_rate -i 8000\nsample_coding -s27 ulaw,embedded-shorten-v2.00"
    )
    with pytest.raises(InputError, match=r"shorten.*sph2pipe"):
        load_recording(f"NIST_1A\n   1024\n{fields}\nend_head\n".ljust(1024).encode() + b"ajkg\2")


def test_the_awkward_samples(shared):
    folder = shared / "data/formats/awkward"
    voice = samples_of(folder / "voice.wav")
    for name in ("joined.wav", "length-stale.wav", "length-zero.wav", "wav-named.raw"):
        assert np.array_equal(samples_of(folder / name), voice), name
    for name in ("joined.opus", "silence-frames.amr", "two-tracks.mp4@track2"):
        assert load_recording(folder / name).seconds == pytest.approx(6, abs=0.05), name
    whole = samples_of(folder / "gap.webm")
    assert len(whole) / RATE == pytest.approx(48, abs=0.05)
    for start in (19, 25):
        selected = samples_of(folder / f"gap.webm@{start}-{start + 2}")
        assert likeness(selected, whole[start * RATE : (start + 2) * RATE]) > 0.99
    for name, cause in [("two-tracks.mp4", "@track2"), ("headerless.alaw", "ffmpeg -f alaw")]:
        with pytest.raises(InputError, match=cause):
            load_recording(folder / name)

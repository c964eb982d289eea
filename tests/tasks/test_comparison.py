import json
import shutil
from dataclasses import asdict

import numpy as np
import pytest
import soundfile
import soxr

import voxfuse
from tests.signals import EXAMPLES, NOT_SPEECH, RATE, noise, speech, whispered
from voxfuse.io import source
from voxfuse.simulation import channels

JOHN, JOHN_AGAIN, LINDA, LINDA_AGAIN, CORI = (
    EXAMPLES / f"{name}.flac" for name in ("john-1", "john-2", "linda-1", "linda-2", "cori-1")
)


@pytest.fixture(scope="module")
def two_women():
    return voxfuse.compare(LINDA, CORI)


def unbounded(result):
    return result.offset + sum(cue.contribution for cue in result.cues.values())


def test_same_and_different_voices():
    same, different = voxfuse.compare(JOHN, JOHN_AGAIN), voxfuse.compare(JOHN, LINDA)
    assert (same.supports, different.supports) == ("same", "different")
    assert same.log10_lr > 1
    assert different.log10_lr < -1
    assert list(same.cues) == ["neural", "spectrum", "prosody", "voice_quality"]
    assert not same.same_audio
    for result in (same, different):
        assert result.log10_lr == pytest.approx(np.clip(unbounded(result), *result.bounds))


def test_the_order_of_the_recordings_does_not_matter(two_women):
    swapped = voxfuse.compare(CORI, LINDA)
    assert swapped.cues == two_women.cues
    assert swapped.log10_lr == two_women.log10_lr


def test_library_arrays_command_and_batch_agree(two_women, cli):
    expected = two_women
    assert cli("compare", LINDA, CORI, "--json").json == json.loads(json.dumps(asdict(expected)))
    assert (
        voxfuse.compare((speech("linda-1"), RATE), (speech("cori-1"), RATE)).cues == expected.cues
    )
    table = voxfuse.score_trials(EXAMPLES / "trials.txt", jobs=1)
    (row,) = np.flatnonzero((table.enrolments == LINDA.name) & (table.probes == CORI.name))
    assert table.columns["log10_lr"][row] == expected.log10_lr
    assert table.columns["prosody"][row] == expected.cues["prosody"].score


@pytest.mark.parametrize(
    ("rate", "container", "subtype", "endian"),
    [
        (16_000, "WAV", "PCM_24", "FILE"),
        (16_000, "WAV", "PCM_16", "BIG"),
        (16_000, "NIST", "PCM_16", "FILE"),
        (44_100, "WAV", "FLOAT", "FILE"),
        (48_000, "FLAC", "PCM_16", "FILE"),
    ],
)
def test_the_form_of_a_file_does_not_matter(two_women, tmp_path, rate, container, subtype, endian):
    path, samples = tmp_path / "é: a@b.wav", soxr.resample(speech("cori-1"), RATE, rate)
    soundfile.write(path, 0.9 * samples, rate, subtype, endian, container)
    tolerance = 0.01 if rate == RATE else 0.06
    assert unbounded(voxfuse.compare(LINDA, path)) == pytest.approx(
        unbounded(two_women), abs=tolerance
    )


@pytest.mark.parametrize("kind", NOT_SPEECH)
def test_no_speech_no_score(kind, tmp_path, cli):
    soundfile.write(path := tmp_path / "x.wav", NOT_SPEECH[kind], RATE)
    for pair in [(path, JOHN), (JOHN, path)]:
        run = cli("compare", *pair, "--json")
        assert (run.status, run.out) == (3, "")
        assert f"{path}: too little speech" in run.err


@pytest.mark.parametrize("seconds", [0, 0.02, 0.4])
def test_too_short_says_what_was_found_and_needed(seconds):
    clip = speech()[RATE:][: round(seconds * RATE)]
    with pytest.raises(voxfuse.TooLittleSpeechError, match=r"found 0\.\d\d s.*need 0\.6 s"):
        voxfuse.compare(JOHN, (clip, RATE))


def test_speech_inside_room_noise_is_scored_on_the_speech():
    room = noise(30, 0.001)
    room[12 * RATE : 15 * RATE] += speech("john-2")[RATE // 4 :][: 3 * RATE]
    result = voxfuse.compare(JOHN, (room, RATE))
    assert result.supports == "same"
    assert result.recordings[1].speech_seconds == pytest.approx(2.8, abs=0.4)


def test_two_speakers_in_stereo_need_a_channel(tmp_path, cli):
    sides = np.column_stack([speech(name)[: 7 * RATE] for name in ("linda-2", "john-2")])
    soundfile.write(call := tmp_path / "call.wav", sides, RATE)
    refused = cli("compare", JOHN, call)
    assert refused.status == 2
    assert f"{call}@ch2" in refused.err
    assert cli("compare", JOHN, f"{call}@ch2@1-6", "--json").json["supports"] == "same"


@pytest.mark.parametrize("content", [b"", b"some text", JOHN.read_bytes()[:9000]], ids=len)
def test_a_broken_file_is_bad_input(content, tmp_path, cli):
    (path := tmp_path / "broken.flac").write_bytes(content)
    run = cli("compare", JOHN, path)
    assert run.status == 2
    assert str(path) in run.err


def test_whisper_leaves_the_voiced_cues_empty_with_a_reason():
    result = voxfuse.compare(JOHN, (whispered(speech("john-2")), RATE))
    cue = result.cues["voice_quality"]
    assert (cue.score, cue.contribution) == (None, 0)
    assert "voiced" in cue.reason
    assert np.isfinite(result.log10_lr)


def test_the_same_audio_is_flagged_even_when_coded_again():
    result = voxfuse.compare(JOHN, (channels.coded(speech(), "gsm")[5000:], RATE))
    assert result.same_audio
    assert any("same audio" in warning for warning in result.warnings)


def test_a_repeated_known_recording_counts_once(two_women, tmp_path):
    result = voxfuse.compare([LINDA, shutil.copy(LINDA, tmp_path)], CORI)
    assert result.cues == two_women.cues
    assert any("repeats" in warning for warning in result.warnings)


def test_an_odd_known_recording_is_named(cli):
    run = cli("compare", LINDA, CORI, "--known", LINDA_AGAIN, "--known", JOHN)
    assert f"{JOHN} does not sound like" in run.err
    assert run.err.count("does not sound like") == 1


def test_audio_unlike_the_training_data_gets_a_weaker_ratio():
    """Two voices through one strange channel must not pass for one."""
    muffled = [
        (channels.filtered(speech(name), channels.band(100, 900)), RATE)
        for name in ("linda-1", "cori-1")
    ]
    result = voxfuse.compare(*muffled)
    assert abs(result.log10_lr) < 1
    assert any("unlike the calibration data in its bandwidth" in one for one in result.warnings)


def test_the_printed_result(cli):
    out = cli("compare", JOHN, JOHN_AGAIN).out
    assert "support for the same speaker: log10 LR +" in out
    assert all(word in out for word in ("times as likely", "prosody", "offset", "bandwidth"))


def test_real_speakers(shared):
    folder = shared / "data/speech/eval"
    first, again, other = (
        next(iter(sorted(folder.glob(f"{session}/*.opus"))))
        for session in ("1089/134686", "1089/134691", "1188/*")
    )
    assert voxfuse.compare(first, again).log10_lr > voxfuse.compare(first, other).log10_lr + 1


def test_notices_give_each_warning_a_code_and_values(cli):
    run = cli("compare", EXAMPLES / "john-1.flac", f"{EXAMPLES / 'john-1.flac'}@1-2.2", "--json")
    notices = {notice["code"]: notice["values"] for notice in run.json["notices"]}
    assert len(notices) == len(run.json["warnings"])
    assert notices["same_audio"]["other"].endswith("@1-2.2")
    assert notices["little_speech"]["speech_seconds"] == run.json["recordings"][1]["speech_seconds"]


def test_an_extraction_stands_for_its_recording():
    system, files = voxfuse.System.load(), [EXAMPLES / "john-1.flac", EXAMPLES / "cori-1.flac"]
    result = system.compare(*map(system.extract, files))
    assert result == system.compare(*files)
    low, high = result.bounds
    assert all(low <= cue.score <= high for cue in result.cues.values())
    silence = system.extract((np.zeros(16_000), 16_000))
    assert (silence.voice, silence.speech, silence.shortfall.code) == (
        None,
        (),
        "too_little_speech",
    )
    with pytest.raises(voxfuse.TooLittleSpeechError, match=r"found 0\.00 s in 1\.00 s"):
        system.compare(files[0], silence)


def test_a_report_decodes_each_file_once(cli, tmp_path, monkeypatch):
    opened, open_decoder = [], source.open_decoder

    def counted(file, name, track):
        opened.append(name)
        return open_decoder(file, name, track)

    monkeypatch.setattr(source, "open_decoder", counted)
    files = [str(EXAMPLES / f"{name}.flac") for name in ("john-1", "linda-1", "john-2")]
    run = cli("compare", *files[:2], "--known", files[2], "--report", tmp_path / "case.html")
    assert run.status == 0, run.err
    assert sorted(opened) == sorted(files)

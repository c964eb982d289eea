import io
import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
import soundfile
import soxr

import voxfuse
from tests.signals import EXAMPLES, RATE, speech


def lines(run):
    return [json.loads(line) for line in run.out.splitlines()]


@pytest.fixture
def piped(cli, monkeypatch):
    def run(data, *options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        return cli("stream", "-", *options)

    return run


@pytest.mark.parametrize(
    ("rate", "subtype", "options"),
    [
        (16000, "PCM_16", []),
        (22050, "PCM_16", ["--rate=22050"]),
        (8000, "ULAW", ["--encoding=mulaw"]),
    ],
)
def test_a_file_and_a_pipe_give_the_librarys_events(cli, piped, tmp_path, rate, subtype, options):
    talk = soxr.resample(
        np.r_[speech("john-1")[: 5 * RATE], speech("cori-1")[: 5 * RATE]], RATE, rate
    )
    for name in ("talk.wav", "talk.raw"):
        soundfile.write(tmp_path / name, talk, rate, subtype)
    stream = voxfuse.stream(rate)
    events = stream.add(soundfile.read(tmp_path / "talk.wav")[0]) + stream.finish()
    assert [event.voice for event in events] == ["voice1", "voice2"]
    assert lines(cli("stream", tmp_path / "talk.wav")) == [*map(asdict, events)]
    assert lines(piped((tmp_path / "talk.raw").read_bytes(), *options)) == [*map(asdict, events)]


def test_an_event_is_printed_while_the_pipe_is_open():
    command = [sys.executable, "-m", "voxfuse", "stream", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write((speech("john-1")[: int(1.3 * RATE)] * 2**15).astype("<i2").tobytes())
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["voice"] == "voice1"
    assert process.returncode == 0


def test_a_store_names_and_a_claim_sets_the_exit_status(cli, tmp_path):
    store = ("--store", tmp_path / "a.db")
    cli("enroll", "john", EXAMPLES / "john-1.flac", *store)
    for file, speaker, kind, status in (
        ("john-2.flac", "john", "accepted", 0),
        ("linda-1.flac@0-6", None, "rejected", 1),
    ):
        assert lines(cli("stream", EXAMPLES / file, *store))[-1]["speaker"] == speaker
        run = cli("stream", EXAMPLES / file, "--claim", "john", *store)
        assert ([event["kind"] for event in lines(run)], run.status) == ([kind], status)
    run = cli("stream", EXAMPLES / "john-2.flac", "--threshold=1", *store)
    assert (run.status, "need a claim" in run.err) == (2, True)


@pytest.mark.parametrize(
    ("data", "options", "status", "message"),
    [
        (b"", [], 3, "too little speech"),
        (bytes(9001), [], 3, "too little speech"),
        (b"RIFF0000WAVE", [], 2, "not raw samples"),
        (b"", ["--rate=0"], 2, "sample rate of 0 Hz"),
        (b"", ["--far=0.1"], 2, "needs --store"),
    ],
)
def test_bad_input_is_refused(piped, data, options, status, message):
    run = piped(data, *options)
    assert (run.status, run.out, message in run.err) == (status, "", True)

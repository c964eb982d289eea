import errno
import io
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

import voxfuse
from voxfuse.cli.app import main


@pytest.mark.parametrize("error", [EOFError(), BrokenPipeError(32, "Broken pipe")])
def test_a_closed_connection_does_not_read_as_a_rejection(cli, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("voxfuse.cli.commands.recognition.existing_store", fail)
    assert cli("verify", "ann", "a.wav").status == 4


def test_a_long_command_collects_its_garbage():
    program = """
import gc, time
from voxfuse.cli import app
app._run = lambda _: [print(gc.isenabled()) or time.sleep(s) for s in (app._START_UP_S + 1, 0)]
app.main()
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert run.stdout.split() == [b"False", b"True"]


def test_a_name_in_another_encoding_gets_a_message(cli):
    run = cli("analyze", b"caf\xe9.wav".decode(errors="surrogateescape"), "--plot", "a.png")
    assert (run.status, "not UTF-8" in run.err) == (2, True)


@pytest.fixture
def scores(tmp_path):
    (tmp_path / "s.csv").write_text("label,Łukasz\x1b[31m\n1,2.5\n0,1.5\n", "utf-8")
    return ["metrics", str(tmp_path / "s.csv"), "--bootstrap", "0"]


def test_any_name_prints_in_a_windows_code_page(scores, monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit) as stop:
        main(scores)
    assert not stop.value.code
    assert rb"\u0141ukasz" in out.buffer.getvalue()


def test_escape_codes_in_names_stay_text(cli, scores):
    for run in (cli(*scores), cli(*scores, "--column", "other")):
        assert "\x1b" not in run.out + run.err
        assert r"Łukasz\x1b[31m" in run.out + run.err


def test_a_reader_that_leaves_is_no_error(scores):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "voxfuse", *scores]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (0, b"")


@pytest.mark.parametrize(("number", "status"), [(errno.ENOSPC, 4), (errno.EACCES, 2)])
def test_a_full_disk_is_not_bad_input(cli, examples, monkeypatch, number, status):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"audio")))
    monkeypatch.setattr("shutil.copyfileobj", fail)
    run = cli("analyze", "-")
    assert (run.status, os.strerror(number) in run.err, "TMPDIR" in run.err) == (status, True, True)


def test_standard_input_takes_selectors(cli, examples, monkeypatch):
    audio = io.BytesIO((examples / "john-1.flac").read_bytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(audio))
    assert cli("analyze", "-@1-3,4-5", "--json").json[0]["seconds"] == 3


@pytest.mark.parametrize(
    "words", [[], ["verify"], ["speakers", "list"], ["study", "prosody"]], ids=str
)
def test_help_shows_no_value_for_a_flag(cli, words):
    run = cli(*words, "--help")
    assert (run.status, "--help" in run.out) == (0, True)
    assert not [mark for mark in ("<bool", "{") if mark in run.out]


def test_the_version(cli):
    assert cli("--version").out == f"voxfuse {version('voxfuse')}\n"


def test_dir_lists_the_public_names():
    assert {"compare", "Store"} <= set(dir(voxfuse))

"""Getting the segmentation model, from a stand-in for the hub on loopback."""

import hashlib
from dataclasses import replace

import pytest
from huggingface_hub import constants

import voxfuse
from tests.guides import follow
from tests.signals import EXAMPLES
from tests.system.test_pretrained import MODEL, PINNED, hub  # noqa: F401
from voxfuse.diarization import model_file
from voxfuse.diarization.segmenters import open_segmenter

JOHN = EXAMPLES / "john-1.flac"


@pytest.fixture(autouse=True)
def host(hub, monkeypatch, tmp_path):  # noqa: F811
    checksum = hashlib.sha256(MODEL).hexdigest()
    pinned = replace(model_file.SEGMENTATION, revision=PINNED.revision, sha256=checksum)
    monkeypatch.setattr(model_file, "SEGMENTATION", pinned)
    monkeypatch.setenv("VOXFUSE_MODELS", str(tmp_path / "models"))
    monkeypatch.delenv("VOXFUSE_SEGMENTER")
    return hub


def test_it_is_downloaded_once_with_a_word_and_nothing_about_the_user(host, monkeypatch, caplog):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    assert open_segmenter("pyannote").model == MODEL
    sent = [{key.lower(): value for key, value in one.items()} for one in host.headers]
    assert {one["user-agent"] for one in sent} == {"voxfuse"}
    assert "hf_secret" not in str(sent)
    asked = host.paths.copy()
    assert open_segmenter("pyannote").model == model_file.model_path().read_bytes()
    assert (host.paths, caplog.text.count("Downloading pyannote")) == (asked, 1)


def test_a_damaged_copy_is_replaced():
    voxfuse.fetch_segmenter().write_bytes(MODEL[:-1])
    assert open_segmenter("pyannote").model == MODEL == model_file.model_path().read_bytes()


def test_other_bytes_are_neither_used_nor_kept(monkeypatch):
    monkeypatch.setattr(model_file, "SEGMENTATION", replace(model_file.SEGMENTATION, sha256="0"))
    assert "wrong checksum" in open_segmenter("pyannote").cause
    assert not model_file.model_path().exists()


def test_a_hub_that_hangs_is_left_and_not_waited_for_again(host, monkeypatch):
    monkeypatch.setattr(model_file, "ANSWER_S", 0.05)
    host.answering.clear()
    host.status = 403
    assert "timed out" in open_segmenter("pyannote").cause
    monkeypatch.setattr(model_file, "ANSWER_S", None)
    assert "timed out" in open_segmenter("pyannote").cause


def test_a_folder_that_cannot_be_written_still_gives_the_model(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("VOXFUSE_MODELS", str(tmp_path / "file" / "models"))
    assert open_segmenter("pyannote").model == MODEL


def test_offline_mode_and_the_choice_of_windows_ask_nobody(host, monkeypatch):
    assert open_segmenter("windows").cause == ""
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "offline" in open_segmenter("pyannote").cause.lower()
    assert not host.paths


def test_without_the_model_every_result_says_so(host, cli, tmp_path):
    host.status = 403
    voxfuse.System.load("default").save(folder := tmp_path / "system")
    (trials := tmp_path / "trials.txt").write_text(f"1 {JOHN} {EXAMPLES / 'john-2.flac'}\n")
    (manifest := tmp_path / "people.csv").write_text(f"path,speaker\n{EXAMPLES}/cori-1.flac,cori")
    store, report = ["--store", tmp_path / "people.db"], tmp_path / "case.html"
    for command in (
        ["diarize", JOHN],
        ["analyze", JOHN],
        ["compare", JOHN, f"{JOHN}@voice1", "--report", report],
        ["enroll", "john", JOHN, *store],
        ["identify", EXAMPLES / "john-2.flac", *store],
        ["verify", "john", EXAMPLES / "john-2.flac", "--threshold", 0, *store],
        ["enroll", "--manifest", manifest, "--jobs", 1, *store],
        ["embed", JOHN, "--out", tmp_path / "vectors.npz", "--jobs", 1],
        ["search", JOHN, EXAMPLES / "john-2.flac", "--jobs", 1],
        ["group", JOHN, "--jobs", 1],
        ["evaluate", trials, "--scores", tmp_path / "scores.csv", "--jobs", 1],
    ):
        run = cli(*command, "--system", folder, "--json")
        assert run.status == 0, run.err
        assert '"segmenter": "windows"' in run.out or "fixed windows" in run.out
        assert run.err.count("fixed windows") == 1
    assert "fixed windows" in report.read_text("utf-8")


def test_one_command_fetches_it_or_says_what_to_do(host, cli):
    host.status = 403
    run = cli("systems", "fetch")
    assert run.status == 4
    assert all(part in run.err for part in ("403", "--from", model_file.SEGMENTATION.address))
    host.status = 200
    follow("docs/data.md", cli, only="voxfuse systems fetch")
    assert model_file.model_path().read_bytes() == MODEL


def test_it_is_taken_from_a_folder_without_the_network(host, cli, tmp_path):
    (stick := tmp_path / "stick" / "onnx").mkdir(parents=True)
    (stick / "another.onnx").write_bytes(b"other")
    run = cli("systems", "fetch", "--from", stick.parent)
    assert (run.status, "does not hold the segmentation model" in run.err) == (2, True)
    (stick / "model.onnx").write_bytes(MODEL)
    assert cli("systems", "fetch", "--from", stick.parent).status == 0
    assert (open_segmenter("pyannote").model, host.paths) == (MODEL, [])

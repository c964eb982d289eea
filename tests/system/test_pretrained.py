"""Downloads, from a stand-in for the hub on loopback."""

import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from tests.onnx_models import spread_model
from voxfuse.errors import VoxfuseError
from voxfuse.system.pretrained import HUB_MODELS, read_model

MODEL, PINNED = spread_model("x"), HUB_MODELS["campplus"]


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.paths.append(self.path)
        self.server.headers.append(dict(self.headers))
        self.server.answering.wait()
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", PINNED.revision)
        self.send_header("ETag", '"model"')
        self.send_header("Content-Length", str(len(MODEL)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(MODEL)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.paths, server.status = [], 200
    server.headers, server.answering = [], threading.Event()
    server.answering.set()
    address = f"http://127.0.0.1:{server.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.answering.set()
    server.shutdown()
    server.server_close()


def test_the_pinned_revision_is_downloaded_once(hub, monkeypatch):
    checksum = hashlib.sha256(MODEL).hexdigest()
    monkeypatch.setitem(HUB_MODELS, "campplus", replace(PINNED, sha256=checksum))
    assert read_model("campplus") == MODEL
    files = {path for path in hub.paths if "/resolve/" in path}
    assert files == {f"/{PINNED.repository}/resolve/{PINNED.revision}/{PINNED.file}"}
    hub.status = 403
    assert read_model("campplus") == MODEL


def test_other_bytes_are_refused(hub):
    with pytest.raises(VoxfuseError, match="wrong checksum"):
        read_model("campplus")


def test_a_refusal_says_what_to_do_and_makes_no_system(hub, cli, examples, tmp_path):
    hub.status = 403
    (tmp_path / "corpus.csv").write_text(f"path,speaker\n{examples}/john-1.flac,john\n")
    run = cli("train", tmp_path / "corpus.csv", "--out", tmp_path / "out", "--model", "campplus")
    assert run.status == 4
    assert all(part in run.err for part in ("403", "--model", PINNED.file, PINNED.sha256))
    assert not (tmp_path / "out").exists()

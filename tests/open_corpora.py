"""Small stand-ins for the open corpora, in their makers' layouts, and a host on loopback."""

import csv
import hashlib
import io
import tarfile
import threading
import zipfile
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import soundfile

from voxfuse.io.corpora.catalogue import CORPORA, Download
from voxfuse.runtime import downloads


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host, asked = self.server, self.headers["Range"]
        if not self.path.startswith("/mirror/"):
            return self.reply(host.status, Location=f"/mirror{self.path}")
        content = host.files[self.path.removeprefix("/mirror")]
        start = int(asked[6:-1]) if asked and host.ranges else 0
        host.starts.append(start)
        if start >= len(content):
            return self.reply(416)
        self.reply(206 if start else 200, **{"Content-Length": len(content) - start})
        return self.wfile.write(content[start : host.cuts.pop(0) if host.cuts else None])

    def reply(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


class Host(ThreadingHTTPServer):
    """Redirects to a mirror, which serves ranges, and hangs up at each offset in `cuts`."""

    def __init__(self, patch):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.patch, self.files, self.starts, self.cuts = patch, {}, [], []
        self.status, self.ranges = 302, True
        for name, corpus in CORPORA.items():
            here = f"http://127.0.0.1:{self.server_port}"
            moved = [replace(a, url=here + urlsplit(a.url).path) for a in corpus.archives]
            patch.setitem(CORPORA, name, replace(corpus, archives=tuple(moved)))

    def offer(self, name, *layouts):
        """Serve one archive for each {path: bytes}, and pin it if the real one is pinned."""
        archives = []
        for real, files in zip(CORPORA[name].archives, layouts, strict=True):
            content = self.files[urlsplit(real.url).path] = packed(real.name, files)
            checksum = real.sha256 and hashlib.sha256(content).hexdigest()
            archives.append(Download(real.url, len(content), checksum))
        self.patch.setitem(CORPORA, name, replace(CORPORA[name], archives=tuple(archives)))
        return content


@contextmanager
def hosting(data_folder):
    """Turn every address in the catalogue to a new `Host`, and start from an empty data folder."""
    with pytest.MonkeyPatch.context() as patch, Host(patch) as host:
        patch.setenv("VOXFUSE_DATA", str(data_folder))
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr(downloads, "RETRY_PAUSE_S", 0)
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield host
        finally:
            host.shutdown()


def packed(name, files):
    stream = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(stream, "w") as archive:
            for path, content in files.items():
                archive.writestr(path, content)
    else:
        with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=1) as archive:
            for path, content in files.items():
                member = tarfile.TarInfo(path)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def librispeech(part, utterances):
    """Lay out (speaker, sex, chapter, text, audio) as LibriSpeech does."""
    files = defaultdict(bytes, {"LibriSpeech/SPEAKERS.TXT": b";ID  |SEX| SUBSET |MINUTES| NAME\n"})
    for number, (speaker, sex, chapter, text, audio) in enumerate(utterances):
        stem, folder = f"{speaker}-{chapter}", f"LibriSpeech/{part}/{speaker}/{chapter}"
        files["LibriSpeech/SPEAKERS.TXT"] += f"{speaker:4} | {sex} | {part} | 8.0 | A\n".encode()
        files[f"{folder}/{stem}.trans.txt"] += f"{stem}-{number:04} {text}\n".encode()
        files[f"{folder}/{stem}-{number:04}.flac"] = audio
    return files


def readers(folder, count, *, files, seconds):
    """Return the utterances of `count` real readers of each sex who have the most chapters."""
    speakers = defaultdict(lambda: defaultdict(list))
    with (folder / "manifest.csv").open(encoding="utf-8") as manifest:
        for row in csv.DictReader(manifest):
            if float(row["seconds"]) > 4:
                speakers[row["sex"], row["speaker"]][row["session"]].append(row)
    ranked = sorted(speakers, key=lambda key: -len(speakers[key]))
    chosen = [key for sex in "FM" for key in [key for key in ranked if key[0] == sex][:count]]
    return [
        (speaker, sex, chapter, row["text"], _coded(folder / row["path"], "FLAC", seconds))
        for sex, speaker in chosen
        for chapter, rows in list(speakers[sex, speaker].items())[:3]
        for row in rows[:files]
    ]


def offer_librispeech_dev(host, utterances):
    first = utterances[0][1]
    for part, own in (("dev-clean", True), ("dev-other", False)):
        half = [one for one in utterances if (one[1] == first) == own]
        host.offer(f"librispeech-{part}", librispeech(part, half))


def offer_vcc2016(host, folder, sentences):
    layouts = [
        {
            f"{top}/{voice.name}/{path.stem}.wav": _coded(path, "WAV", 30)
            for voice in (folder / half).iterdir()
            for path in sorted(voice.iterdir())[:count]
        }
        for top, half, count in zip(
            ("vcc2016_training", "evaluation_all"), ("train", "eval"), sentences, strict=True
        )
    ]
    host.offer("vcc2016", *layouts)


def _coded(path, kind, seconds):
    stream = io.BytesIO()
    soundfile.write(stream, *soundfile.read(path, round(seconds * 16000)), format=kind)
    return stream.getvalue()

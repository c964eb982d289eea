"""Downloading an archive so that it resumes, and unpacking it."""

import math
import shutil
import tarfile
import time
import urllib.request
import zipfile
import zlib
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path, PureWindowsPath
from urllib.error import HTTPError

from voxfuse.errors import InputError, VoxfuseError
from voxfuse.types import Progress

MEGABYTE = 1_000_000
TIMEOUT_S = 60
RETRY_PAUSE_S = 2
ATTEMPTS = 3
"""A download gives up after this many connections in a row that bring it no further."""


def download(url: str, path: Path, *, stage: str, progress: Progress) -> None:
    """Fetch `url` into `path`, continuing from what `path` holds. Progress is in megabytes."""
    path.touch()
    failures, furthest = 0, path.stat().st_size
    while True:
        try:
            return _continue_download(url, path, stage, progress)
        except (OSError, HTTPException) as error:
            size = path.stat().st_size
            failures, furthest = (0, size) if size > furthest else (failures + 1, furthest)
            refused = isinstance(error, HTTPError) and error.code < HTTPStatus.INTERNAL_SERVER_ERROR
            if refused or failures == ATTEMPTS:
                raise VoxfuseError(f"the download failed ({error})") from None
            time.sleep(RETRY_PAUSE_S)


def _continue_download(url: str, path: Path, stage: str, progress: Progress) -> None:
    done = path.stat().st_size
    headers = {"User-Agent": "voxfuse"} | ({"Range": f"bytes={done}-"} if done else {})
    try:
        reply = urllib.request.urlopen(urllib.request.Request(url, None, headers), None, TIMEOUT_S)
    except HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # Nothing is left to send.
        raise
    resumed = reply.status == HTTPStatus.PARTIAL_CONTENT
    with reply, path.open("ab" if resumed else "wb") as file:
        total = file.tell() + int(reply.headers.get("Content-Length", 0))
        while block := reply.read(MEGABYTE):
            file.write(block)
            if file.tell() <= total:
                progress(stage, math.ceil(file.tell() / MEGABYTE), math.ceil(total / MEGABYTE))
        if file.tell() < total:
            raise ConnectionError("the connection was cut")


def unpack(archive: Path, folder: Path) -> None:
    """Unpack the plain files of a zip or tar archive. Nothing is written outside `folder`."""
    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as packed:
                return packed.extractall(folder)
        with tarfile.open(archive) as members:
            for member in members:
                name = PureWindowsPath(member.name)  # It splits at both kinds of slash.
                if name.anchor or ".." in name.parts:
                    raise tarfile.TarError(f"{member.name} lies outside it")
                if member.isfile() and (content := members.extractfile(member)):
                    target = folder.joinpath(*name.parts)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("wb") as file:
                        shutil.copyfileobj(content, file)
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error) as error:
        cause = str(error).partition(":\n")[0]
        raise InputError(f"{archive}: not a whole zip or tar archive ({cause})") from None

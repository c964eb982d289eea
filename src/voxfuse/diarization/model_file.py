"""Getting and keeping the file of pyannote's segmentation model."""

import logging
import os
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from threading import Lock, Thread

from voxfuse.errors import InputError, VoxfuseError
from voxfuse.io.corpora.catalogue import data_folder
from voxfuse.io.text import FilePath, replacing
from voxfuse.runtime.hub import HubFile
from voxfuse.types import Seconds

SEGMENTATION = HubFile(
    repository="onnx-community/pyannote-segmentation-3.0",
    revision="733a93b6473d019a773298e08cefa686894b1854",
    file="onnx/model.onnx",
    sha256="057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
    credit="pyannote's segmentation 3.0 (MIT; Plaquet and Bredin 2023)",
)
ANSWER_S: Seconds = 4
"""How long a command that needs the model waits for the hub's first answer."""
DOWNLOAD_S: Seconds = 30
"""How long it then waits for the file."""
_NEXT_TRY_S: Seconds = 900
"""After a wait in vain, commands do not wait again for this long."""
_ONE_AT_A_TIME = Lock()


def model_path() -> Path:
    folder = os.environ.get("VOXFUSE_MODELS") or data_folder() / "models"
    return Path(folder).expanduser().absolute() / "pyannote-segmentation-3.0.onnx"


def fetch_segmenter(source: FilePath | None = None) -> Path:
    """Put the segmentation model in its place ahead of time, and return that place.

    Args:
        source: The model's file, or a folder that holds it. With None, it is downloaded unless it
            is there already.

    Raises:
        InputError: `source` does not hold the model.
        VoxfuseError: The download failed.

    Examples:
        >>> fetch_segmenter().name  # doctest: +SKIP
        'pyannote-segmentation-3.0.onnx'
        >>> fetch_segmenter("models")
        Traceback (most recent call last):
        voxfuse.errors.InputError: models: no such file or folder
    """
    by_hand = f"{SEGMENTATION.address}\n  SHA-256 {SEGMENTATION.sha256}"
    if source is not None:
        if not (given := Path(source)).exists():
            raise InputError(f"{source}: no such file or folder")
        paths = sorted(given.rglob("*.onnx")) if given.is_dir() else [given]
        if not (model := next(filter(None, map(_intact, paths)), None)):
            raise InputError(f"{source}: does not hold the segmentation model:\n  {by_hand}")
        _keep(model)
    elif not _intact(model_path()):
        try:
            model = _intact(SEGMENTATION.cached()) or _download()
        except VoxfuseError as error:
            raise VoxfuseError(
                f"the segmentation model: {error}. Try again, or fetch the file some other way "
                f"and give it with --from:\n  {by_hand}"
            ) from None
        _keep(model)
    return model_path()


def read_or_download() -> bytes:
    """Return the model, or soon raise a `VoxfuseError` that says why it cannot be had."""
    with _ONE_AT_A_TIME:
        if model := _intact(model_path()):
            return model
        stamp = model_path().with_suffix(".timed-out")
        with suppress(OSError):
            if 0 <= time.time() - stamp.stat().st_mtime < _NEXT_TRY_S:
                raise VoxfuseError("the download timed out")
        if not (model := _intact(SEGMENTATION.cached()) or _download_in_time()):
            with suppress(OSError):
                stamp.parent.mkdir(parents=True, exist_ok=True)
                stamp.touch()
            raise VoxfuseError("the download timed out")
        with suppress(VoxfuseError):  # The hub client's cache still has it.
            _keep(model)
        return model


def _download_in_time() -> bytes | None:
    """Download on a thread that can be left behind: no timeout covers a name lookup or a retry."""
    answered, done = Future[None](), Future[bytes]()

    def work() -> None:
        try:
            SEGMENTATION.ask()
            answered.set_result(None)
            done.set_result(_download())
        except Exception as error:
            done.set_exception(error)

    Thread(target=work, daemon=True).start()
    either: list[Future[bytes] | Future[None]] = [answered, done]
    if wait(either, ANSWER_S, "FIRST_COMPLETED").done and wait([done], DOWNLOAD_S).done:  # type: ignore[misc]
        return done.result()
    return None


def _download() -> bytes:
    logging.getLogger(__name__).warning(
        "Downloading %s, 6 MB, from Hugging Face to %s. This is done once.",
        SEGMENTATION.credit,
        model_path().parent,
    )
    if model := _intact(SEGMENTATION.download(again=True)):
        return model
    raise VoxfuseError("the download has the wrong checksum")


def _intact(path: Path | None) -> bytes | None:
    with suppress(OSError):
        if path and SEGMENTATION.matches(content := path.read_bytes()):
            return content
    return None


def _keep(model: bytes) -> None:
    with replacing(model_path()) as draft:
        draft.write_bytes(model)

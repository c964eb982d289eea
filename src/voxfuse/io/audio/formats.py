"""Opening an audio file by its content, never by its name.

libsndfile reads WAV, FLAC, Ogg, MP3, SPHERE, AIFF and more; other formats go to `media`.
"""

import codecs
import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import BinaryIO

import soundfile

from voxfuse.errors import InputError, needs_extra
from voxfuse.io.audio.decoder import BLOCK_FRAMES, Decoder
from voxfuse.types import Floats

_UNKNOWN_LENGTH = 1 << 62
_LONGEST_FLAC = 1 << 36
_HEADER_BYTES = 4096
_TAG_BYTES = 512
_CHUNK_SIZE = re.compile(
    r"^ *(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Stop soundfile from seeking after every read, which upsets the MP3 decoder."""
        return False


class SndfileDecoder:
    """Decodes with libsndfile. Raises `soundfile.LibsndfileError` for any other format."""

    frames: int | None

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name = file, name
        self._size = file.seek(0, os.SEEK_END)
        head = _head_after_tag(file)
        self._sound = _from_the_start(file)
        known = self._sound.frames < _UNKNOWN_LENGTH
        self.expected_frames: int = self._sound.frames if known else _seekable_frames(file)
        if not known:
            self._sound = _from_the_start(file)
        self._position = 0
        self.rate: int = self._sound.samplerate
        self.channels: int = self._sound.channels
        self.length_is_guessed = self._sound.format == "MP3" and not re.search(
            b"Xing|Info", head[:64]
        )
        self.frames = self.expected_frames if known and not self.length_is_guessed else None
        if self._is_cut_short(head):
            raise InputError(f"{name}: the file is truncated: it ends before its audio does")
        if self.frames == 0 and self._size > 16 * _HEADER_BYTES:
            raise InputError(
                f"{name}: the header counts no samples in a file of {self._size:,} bytes; "
                "the recorder did not finish writing it"
            )

    def blocks(self, start: int, stop: int) -> Iterator[Floats]:
        if self.frames is not None:
            start, stop = min(start, self.frames), min(stop, self.frames)
        try:
            if self._position < start < stop and self._can_seek():
                self._position = self._sound.seek(start)
            while max(start, self._position) < stop:
                skipping = self._position < start
                count = min(BLOCK_FRAMES, (start if skipping else stop) - self._position)
                block = self._sound.read(count, dtype="float32", always_2d=True)
                if not len(block):
                    self._end()
                    return
                self._position += len(block)
                if not skipping:
                    yield block
        except soundfile.LibsndfileError as error:
            raise InputError(
                f"{self._name}: the file is truncated or damaged ({error.error_string})"
            ) from None

    def _can_seek(self) -> bool:
        return self.frames is not None and soundfile.SoundFile.seekable(self._sound)

    def _end(self) -> None:
        if self.frames is not None and self.frames - self._position > self.rate // 10:
            raise InputError(
                f"{self._name}: the file is truncated: it ends at "
                f"{self._position / self.rate:.1f} s of {self.frames / self.rate:.1f} s"
            )
        at_the_guess = self.length_is_guessed and self._position >= self.expected_frames
        if at_the_guess and self._size - self._file.tell() > _TAG_BYTES:
            # libsndfile stops at the length that it guessed from the first frame's bit rate.
            raise InputError(
                f"{self._name}: an MP3 file with a varying bit rate and no length header "
                + needs_extra("media")
            )
        self.frames = self._position

    def _is_cut_short(self, head: bytes) -> bool:
        """Whether the file is truncated. libsndfile reads what is left, and only logs it."""
        log = self._sound.extra_info
        if self._sound.format == "NIST":
            count = re.search(rb"sample_count -i (\d{1,18})", head)
            declared, present = int(count[1]) if count else 0, self._sound.frames
            # Some corpora count the samples of both channels.
            return declared > present and declared != present * self.channels
        if self._sound.format == "OGG":
            # Messaging apps leave out the end mark of whole files, so that alone proves nothing.
            return "lacks an end-of-stream" in log and "Junk after the last page" in log
        return any(
            int(declared) > int(present) + 8 and not _is_placeholder(int(declared))
            for declared, present in _CHUNK_SIZE.findall(log)
        )


def _from_the_start(file: BinaryIO) -> _Stream:
    file.seek(0)
    return _Stream(file, "r")


def _seekable_frames(file: BinaryIO) -> int:
    """Find the length of a file that was written to a pipe, without decoding it."""

    def is_past_the_end(frame: int) -> bool:
        try:
            with _from_the_start(file) as sound:  # A seek that fails leaves it unusable.
                return sound.seek(frame) != frame
        except soundfile.LibsndfileError:
            return True

    return bisect_left(range(_LONGEST_FLAC), True, key=is_past_the_end)


def _is_placeholder(size: int) -> bool:
    """Whether a size is the 2 or 4 GiB that programs put when they write to a pipe."""
    return any(abs(size - limit) <= 1 << 16 for limit in (1 << 31, 1 << 32))


def _head_after_tag(file: BinaryIO) -> bytes:
    """The first bytes of the audio, past an ID3 tag if there is one."""
    file.seek(0)
    head = file.read(_HEADER_BYTES)
    if not head.startswith(b"ID3"):
        return head
    file.seek(10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1])))
    return file.read(_HEADER_BYTES)


_MALFORMED = 3


@contextmanager
def open_decoder(file: BinaryIO, name: str) -> Iterator[Decoder]:
    """Decode a seekable file from its first byte. No other file is ever opened."""
    file.seek(0)
    head = file.read(512)
    if not head:
        raise InputError(f"{name}: the file is empty")
    if _is_text(head):
        raise InputError(f"{name}: this is text (a playlist or a web page, perhaps), not audio")
    has_media_extra = find_spec("av") is not None
    try:
        decoder = SndfileDecoder(file, name)
    except soundfile.LibsndfileError as error:
        # FFmpeg would decode RIFX into noise, and what is left of a cut CAF file without a word.
        if head.startswith(b"RIFX") or (head.startswith(b"caff") and error.code == _MALFORMED):
            raise InputError(f"{name}: truncated or damaged ({error.error_string})") from None
        if not has_media_extra:
            raise InputError(
                f"{name}: not audio that voxfuse can read ({error.error_string}) "
                f"Reading m4a, WebM, AMR, WMA or video {needs_extra('media')}"
            ) from None
    else:
        if not (decoder.length_is_guessed and has_media_extra):
            yield decoder
            return

    from voxfuse.io.audio.media import MediaDecoder

    with closing(MediaDecoder(file, name)) as media:
        yield media


def _is_text(head: bytes) -> bool:
    if head.startswith((b"NIST_1A", b"#!AMR")):
        return False
    utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return utf16 or not re.search(rb"[\x00-\x08\x0e-\x1f\xff]", head)

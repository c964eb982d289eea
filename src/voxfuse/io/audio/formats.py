"""Opening an audio file by its content, never by its name.

libsndfile reads WAV, FLAC, Ogg, MP3, SPHERE, AIFF and more; other formats go to `media`.
"""

import codecs
import io
import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from voxfuse.errors import InputError, MissingDecoderError, needs_extra
from voxfuse.io.audio.decoder import (
    BLOCK_FRAMES,
    Decoder,
    JoinedDecoder,
    check_track,
    interrupt_deferred,
)
from voxfuse.io.audio.parts import Part, PartFile, find_parts, more_follows
from voxfuse.io.text import file_version
from voxfuse.types import Floats

_UNKNOWN_LENGTH = 1 << 62
_LONGEST_FLAC = 1 << 36
_PIPED_AIFF_FRAMES = 1 << 27
_HEADER_BYTES = 4096
_MALFORMED = 3


@contextmanager
def open_decoder(file: BinaryIO, name: str, track: int | None = None) -> Iterator[Decoder]:
    """Decode all of a seekable file, or one `track` (from 0). No other file is ever opened."""
    file.seek(0)
    head = file.read(512)
    if not head:
        raise InputError(f"{name}: the file is empty")
    if _is_text(head):
        raise InputError(f"{name}: this is text (a playlist or a web page, perhaps), not audio")
    openers = [partial(_open_part, file, part, name, track) for part in _parts(file, name)]
    with closing(JoinedDecoder(openers, name) if openers[1:] else openers[0]()) as decoder:
        yield decoder


def _parts(file: BinaryIO, name: str) -> list[Part]:
    """Look through a long file once for all of its segments."""
    is_on_disk = isinstance(file, io.BufferedReader) and isinstance(file.raw, io.FileIO)
    version = file_version(os.fstat(file.fileno())) if is_on_disk else None
    if version is None:
        return find_parts(file, name)
    if not (known := _parts_of_version(version)):
        known[:] = find_parts(file, name)
    return known


@lru_cache(maxsize=256)
def _parts_of_version(version: tuple[int, ...]) -> list[Part]:
    return []


@interrupt_deferred()
def _open_part(whole: BinaryIO, part: Part, name: str, track: int | None) -> Decoder:
    head = PartFile(whole, part).read(_HEADER_BYTES)
    if head.startswith(b"fLaC"):
        part = _without_stale_count(whole, part, head)
    has_media_extra = find_spec("av") is not None
    if part.irregularity:
        unread = f"an Ogg file with {part.irregularity} {needs_extra('media')}"
    elif re.search(rb"sample_coding -s\d+ (mu-?law|[ua]law),embedded-shorten", head):
        raise InputError(
            f"{name}: SPHERE with shorten-compressed µ-law or A-law, which voxfuse cannot decode. "
            "Convert it with the LDC's tool: sph2pipe -p -f wav IN.sph OUT.wav"
        )
    else:
        try:
            decoder = SndfileDecoder(PartFile(whole, part), name)
        except soundfile.LibsndfileError as error:
            # FFmpeg would decode these into noise, or only in part, without a word.
            is_sphere = head.startswith(b"NIST_1A") and b"embedded-shorten" not in head
            is_cut_caf = head.startswith(b"caff") and error.code == _MALFORMED
            if is_sphere or is_cut_caf or head.startswith(b"RIFX"):
                raise InputError(f"{name}: truncated or damaged ({error.error_string})") from None
            unread = (
                f"not audio that voxfuse can read ({error.error_string}) "
                f"Reading m4a, WebM, AMR, WMA or video {needs_extra('media')}. {_conversion(name)}"
            )
        else:
            if not (decoder.length_is_guessed and has_media_extra):
                check_track(track, 1, name)
                return decoder
            decoder.close()
    if not has_media_extra:
        raise MissingDecoderError(f"{name}: {unread}")

    from voxfuse.io.audio.media import MediaDecoder

    return MediaDecoder(PartFile(whole, part), name, track, advice=_conversion(name))


_RAW_CODINGS = {
    "alaw": ".al .alaw .pcma .g711a",
    "mulaw": ".ul .ulaw .mulaw .pcmu .g711u",
    "gsm": ".gsm",
    "g722": ".g722",
    "g729": ".g729",
}


def _conversion(name: str) -> str:
    """Say how to convert samples that have no header. Only the file's name hints at their kind."""
    suffix = Path(name.partition("@")[0]).suffix.lower()
    coding = next((key for key, ends in _RAW_CODINGS.items() if suffix in ends.split()), "s16le")
    rate = {"s16le": " -ar 16000", "alaw": " -ar 8000", "mulaw": " -ar 8000"}.get(coding, "")
    return (
        "If it is raw audio with no header, give its coding and rate to a converter, as in: "
        f"ffmpeg -f {coding}{rate} -i IN OUT.wav"
    )


def _is_text(head: bytes) -> bool:
    if head.startswith((b"NIST_1A", b"#!AMR")):
        return False
    utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = codecs.getincrementaldecoder("utf-16" if utf16 else "utf-8")().decode(head)
    except UnicodeDecodeError:
        return False
    has_words = len(head) < 512 or bool(re.search(r'[ \n"]', text))
    return has_words and not re.search(r"[\x00-\x08\x0e-\x1f]", text)


class _UnseekableFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Stop soundfile from seeking after every read, which upsets the MP3 decoder."""
        return False


class SndfileDecoder:
    """Decodes with libsndfile. Raises `soundfile.LibsndfileError` for any other format."""

    frames: int | None
    tracks: tuple[int, ...] = (0,)

    def __init__(self, file: PartFile, name: str) -> None:
        self._file, self._name = file, name
        head = file.read(_HEADER_BYTES)
        self._sound = _from_the_start(file)
        known = self._sound.frames < _UNKNOWN_LENGTH
        self.expected_frames: int = self._sound.frames if known else _seekable_frames(file)
        if not known:
            self._sound = _from_the_start(file)
        self._position = 0
        self.rate: int = self._sound.samplerate
        self.channels: int = self._sound.channels
        self.codec = f"{self._sound.subtype_info} in {self._sound.format}"
        self.length_is_guessed = self._sound.format == "MP3" and not re.search(
            b"Xing|Info", head[:64]
        )
        self.frames = self.expected_frames if known and not self.length_is_guessed else None
        if self._lacks_frames(head):
            raise InputError(f"{name}: the file is truncated: it ends before its audio does")
        if self.frames == 0:
            self._end()

    def blocks(self, start: int, stop: int) -> Iterator[Floats]:
        if self.frames is not None:
            start, stop = min(start, self.frames), min(stop, self.frames)
        try:
            if self._position < start < stop and self._can_seek():
                with interrupt_deferred():
                    self._position = self._sound.seek(start)
            while max(start, self._position) < stop:
                skipping = self._position < start
                count = min(BLOCK_FRAMES, (start if skipping else stop) - self._position)
                with interrupt_deferred():
                    block = self._sound.read(count, dtype="float32", always_2d=True)
                if self._position < 4 * BLOCK_FRAMES and self._is_misaligned(block):
                    raise InputError(
                        f"{self._name}: the header is damaged: the samples' bytes are shifted, or "
                        "in another order than it says"
                    )
                self._position += len(block)
                if not len(block) or self._position == self.frames:
                    self._end()
                if not len(block):
                    return
                if not skipping:
                    yield block
        except soundfile.LibsndfileError as error:
            raise InputError(
                f"{self._name}: the file is truncated or damaged ({error.error_string})"
            ) from None

    def close(self) -> None:
        self._sound.close()

    def _is_misaligned(self, block: Floats) -> bool:
        """Return whether the PCM bytes look misaligned: in sound, the top byte changes least."""
        if self._sound.subtype not in ("PCM_16", "PCM_24") or len(block) < 1000:
            return False
        samples = (block[:, 0] * 2**23).astype("<i4").view(np.int8).reshape(-1, 4)
        top = np.abs(np.diff(samples[:, 2]), dtype=np.int16).mean()
        if top < 30 or len(np.unique(samples[:, 2])) < 128:
            return False
        lower = np.abs(np.diff(samples[:, :2], axis=0), dtype=np.int16).mean(axis=0)
        return any(0 < step < top / 3 for step in lower)

    def _can_seek(self) -> bool:
        return self.frames is not None and soundfile.SoundFile.seekable(self._sound)

    def _end(self) -> None:
        """Check that the decoded audio accounts for the header's length and the file's bytes."""
        if self.frames is not None and self.frames - self._position > self.rate // 10:
            raise InputError(
                f"{self._name}: the file is truncated: it ends at "
                f"{self._position / self.rate:.1f} s of {self.frames / self.rate:.1f} s"
            )
        unread = self._file.unread()
        if unread and self.length_is_guessed:
            # libsndfile stops at the length that it guessed from the first frame's bit rate.
            raise MissingDecoderError(
                f"{self._name}: an MP3 file with a varying bit rate and no length header "
                + needs_extra("media")
            )
        if unread:
            raise more_follows(self._name, unread)
        self.frames = self._position

    def _lacks_frames(self, head: bytes) -> bool:
        """Whether a SPHERE or AIFF header counts more frames than libsndfile finds."""
        if self._sound.format == "NIST":
            count = re.search(rb"sample_count -i (\d{1,18})", head)
            declared, present = int(count[1]) if count else 0, self._sound.frames
            # Some corpora count the samples of both channels.
            return declared > present and declared != present * self.channels
        counted = re.search(r"^ *Frames *: (\d+)", self._sound.extra_info, re.MULTILINE)
        frames = int(counted[1]) if counted and self._sound.format == "AIFF" else 0
        return self._sound.frames + self.rate // 10 < frames < _PIPED_AIFF_FRAMES


def _from_the_start(file: PartFile) -> _UnseekableFile:
    file.seek(0)
    sound = _UnseekableFile(file, "r")
    if sound.subtype == "OPUS":
        # If the stream's clock starts above 0, libsndfile drops the pre-skip only in a seek.
        sound.seek(0)
    return sound


def _is_past_the_end(file: PartFile, frame: int) -> bool:
    try:
        with _from_the_start(file) as sound:  # A seek that fails leaves it unusable.
            return sound.seek(frame) != frame
    except soundfile.LibsndfileError:
        return True


def _seekable_frames(file: PartFile) -> int:
    """Find the length of a file that was written to a pipe, without decoding it."""
    return bisect_left(range(_LONGEST_FLAC), True, key=partial(_is_past_the_end, file))


def _without_stale_count(file: BinaryIO, flac: Part, head: bytes) -> Part:
    """Clear a FLAC header's count of samples if the stream holds more."""
    field = int.from_bytes(head[21:26])
    count = field % _LONGEST_FLAC
    cleared = replace(flac, patch=(flac.start + 21, (field - count).to_bytes(5)))
    return flac if not count or _is_past_the_end(PartFile(file, cleared), count) else cleared

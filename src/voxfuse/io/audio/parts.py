"""Finding the audio files that a file holds, and checking that they account for its bytes.

A decoder stops where the first header says that the audio ends. Whatever follows must be a tag,
padding, the rest of audio whose header is stale, or another file that was joined on.
"""

import io
import os
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

from voxfuse.errors import InputError

_SLACK_BYTES = 2048
"""So many stray bytes are passed over. Many programs leave a few after the audio."""
MAX_PARTS = 1000
_BLOCK_BYTES = 1 << 20
_BARE_HEADER_BYTES = 44
_MISCOUNT_BYTES = 8
_MPEG = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef]")
_TAG = re.compile(rb"ID3[\x02-\x04]\0|APETAGEX|LYRICSBEGIN|TAG\+?")


@dataclass(frozen=True)
class Part:
    """The bytes of one complete audio file, inside a file that may hold several."""

    start: int
    end: int
    """Beyond the file's end if it is truncated."""
    audio_end: int | None = None
    """Where the coded audio ends, if chunks of other data follow it."""
    patch: tuple[int, bytes] = (0, b"")
    """The place in the file of a stale count, and the true one."""
    irregularity: str = ""
    """What makes an Ogg file one that only PyAV reads rightly."""


class PartFile(io.RawIOBase):
    """A part as a file of its own. It has no name, so libraries tell its format by content."""

    def __init__(self, file: BinaryIO, part: Part) -> None:
        self._file, self.part, self._position = file, part, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.part.end - self.part.start)[whence]
        if not 0 <= position < 1 << 62:
            return -1  # An exception cannot pass through the decoders' C code.
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        first = self.part.start + self._position
        data = bytearray(_read(self._file, first, min(len(buffer), self.part.end - first)))
        place, patch = self.part.patch
        for index, byte in enumerate(patch, place - first):
            if 0 <= index < len(data):
                data[index] = byte
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def unread(self) -> int:
        """Count the bytes of audio beyond the reading position. Tags at the end are not audio."""
        reached, end = self.part.start + self._position, self.part.audio_end or self.part.end
        slack = _SLACK_BYTES // 4 if _MPEG.match(_read(self._file, reached, 3)) else _SLACK_BYTES
        if end - reached <= slack:
            return 0
        near = max(reached - 16 * _SLACK_BYTES, self.part.start)  # A decoder reads ahead.
        tags = _TAG.finditer(_read(self._file, near, reached + _SLACK_BYTES - near))
        starts = (reached, *(near + tag.start() for tag in tags))
        is_tagged = any(_after_tags(self._file, start) >= end - slack for start in starts)
        return 0 if is_tagged else end - reached


def more_follows(name: str, count: int) -> InputError:
    return InputError(
        f"{name}: {count:,} more bytes follow the audio that its header counts, so it would be "
        "read only in part. It is damaged, or joined from several files. Use the originals, or "
        "convert it with `ffmpeg -i IN OUT.wav` and check that the result is whole"
    )


def find_parts(file: BinaryIO, name: str) -> list[Part]:
    """Split a seekable file into the audio files that it holds: nearly always one."""
    size = file.seek(0, os.SEEK_END)
    parts: list[Part] = []
    start = _after_tags(file, 0) if _read(file, 0, 3) == b"ID3" else 0
    if start >= size:
        raise InputError(f"{name}: the file is truncated: it holds a tag and no audio")
    while start < size:
        measure = _measurer(_read(file, start, 16))
        if parts and size - start <= _SLACK_BYTES and not _starts_part(file, start):
            break
        if parts and measure is None:
            raise more_follows(name, size - start)
        if len(parts) == MAX_PARTS:
            raise InputError(f"{name}: joined from more than {MAX_PARTS:,} files")
        parts.append(measure(file, start, size) if measure else Part(start, size))
        if parts[-1].end > size:
            raise InputError(f"{name}: the file is truncated: it ends before its audio does")
        start = _after_tags(file, parts[-1].end)
    return parts


def _read(file: BinaryIO, start: int, count: int) -> bytes:
    if count <= 0:
        return b""
    file.seek(start)
    return file.read(count)


def _after_tags(file: BinaryIO, position: int) -> int:
    """Pass over ID3, APE and Lyrics3 tags, and over padding."""
    while head := _read(file, position, 4096):
        tag = _TAG.match(head)
        if head.startswith((b"\0" * 8, b"\xff" * 8)) or not head.strip(b"\0"):
            run = len(head) - len(head.lstrip(head[:1]))
            # An MP4 file begins with zeros, and an MP3 frame with ones.
            kept = next((n for n in (0, 1, 2, 3) if _measurer(head[run - n : run + 16])), 0)
            position += run - kept
        elif tag is None or len(head) < 32:
            break
        elif tag[0].startswith(b"ID3"):
            size = sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
            position += size + (20 if head[5] & 0x10 else 10)
            position += _padding_before_frame(_read(file, position, 8))
        elif tag[0] == b"APETAGEX":
            position += 32 + (int.from_bytes(head[12:16], "little") if head[23] & 0x20 else 0)
        elif tag[0] == b"LYRICSBEGIN":
            lyrics = _read(file, position, _BLOCK_BYTES)
            last = re.search(rb"LYRICS(200|END)|\A[^\xff]*\Z", lyrics)
            position += last.end() if last else len(tag[0])
        else:
            position += 227 if tag[0] == b"TAG+" and head[227:230] == b"TAG" else 128
    return position


def _padding_before_frame(head: bytes) -> int:
    return 0 if _measurer(head) else len(head) - len(head.lstrip(b"\0"))


def _next_signature(file: BinaryIO, start: int, size: int, signature: bytes) -> int:
    """Return where the pattern next occurs, or `size`."""
    for first in range(start, size, _BLOCK_BYTES):
        if found := re.search(signature, _read(file, first, _BLOCK_BYTES + 32), re.DOTALL):
            return first + found.start()
    return size


@dataclass(frozen=True)
class _Counted:
    """A format whose header counts the bytes of its audio, as a rule in a named chunk."""

    signature: bytes
    chunk: str
    """The name and the size that begin a chunk, in `struct`'s notation."""
    first_chunk: int = 12
    alignment: int = 2
    counted_bytes: int = 0
    """How much of a chunk's beginning its size includes."""

    def __call__(self, file: BinaryIO, start: int, size: int) -> Part:
        if (found := self._find_audio(file, start, size)) is None:
            return Part(start, size)
        audio, count_at, width = found
        count = int.from_bytes(_read(file, count_at, width), self._order)
        audio_end = audio + max(count - self.counted_bytes, 0)
        if audio_end <= size + _MISCOUNT_BYTES:
            end = self._after_chunks(file, audio_end := min(audio_end, size), size)
            if end - audio_end >= self.alignment or not self._is_stale(file, start, end, size):
                return Part(start, end, audio_end)
        elif not _is_placeholder(count, size - start):
            return Part(start, audio_end)
        end = _next_signature(file, audio, size, self.signature)
        true = min(max(end - audio, 0) + self.counted_bytes, 256**width - 1)
        return Part(start, end, patch=(count_at, true.to_bytes(width, self._order)))

    @property
    def _order(self) -> Literal["little", "big"]:
        return "little" if self.chunk.startswith("<") else "big"

    def _find_audio(self, file: BinaryIO, start: int, size: int) -> tuple[int, int, int] | None:
        """Return where the audio begins, and the place and the width of its count."""
        head = _read(file, start, 16)
        if head.startswith((b".snd", b"dns.")):
            return start + max(int.from_bytes(head[4:8], self._order), 24), start + 8, 4
        position, width = start + self.first_chunk, struct.calcsize(self.chunk[-1])
        while position < size and (chunk := self._chunk(file, position)) and any(chunk[0]):
            name, body, length = chunk
            if name in (b"data", b"SSND"):
                return (body, start + 28, 8) if b"ds64" in head else (body, body - width, width)
            position = body + length + -length % self.alignment
        return None

    def _chunk(self, file: BinaryIO, position: int) -> tuple[bytes, int, int] | None:
        """Return a chunk's name, and the place and the length of its body."""
        width = struct.calcsize(self.chunk)
        if len(head := _read(file, position, width)) < width:
            return None
        length = struct.unpack(self.chunk, head)[1] - self.counted_bytes
        return head[:4], position + width, max(length, 0)

    def _after_chunks(self, file: BinaryIO, end: int, size: int) -> int:
        """Pass over the chunks that follow the audio. Writers often forget to pad one."""
        while not _measurer(_read(file, end, 16)):
            padding = _read(file, end, self.alignment - 1)
            position = end + len(padding) - len(padding.lstrip(b"\0"))
            name, body, length = self._chunk(file, position) or (b"", 0, 0)
            is_chunk = (
                re.fullmatch(rb"(?!data)\w[\w ]{3}", name) and body + length <= size + _SLACK_BYTES
            )
            if not is_chunk or _measurer(_read(file, position, 16)):
                return position
            end = min(body + length, size)
        return end

    def _is_stale(self, file: BinaryIO, start: int, end: int, size: int) -> bool:
        """Whether more of the same audio follows, as when a recorder was stopped short."""
        whole = int.from_bytes(_read(file, start + 4, 4), self._order) + 8
        slack = 0 if whole == size - start or whole <= _BARE_HEADER_BYTES else _SLACK_BYTES
        rest = _after_tags(file, end)
        return size - rest > slack and not _starts_part(file, rest)


def _is_placeholder(count: int, file_bytes: int) -> bool:
    """Whether a count is the whole file's size, or the 2 or 4 GiB or -1 that is put in a pipe."""
    limits = (0x7F000000, 1 << 31, 1 << 32, 1 << 63, 1 << 64)
    is_piped = any(abs(count - limit) <= 1 << 16 for limit in limits)
    return is_piped or count in (file_bytes, file_bytes - 8)


def _starts_part(file: BinaryIO, position: int) -> bool:
    """Whether a file surely begins here. An MP3 frame's few marked bits also occur in samples."""
    head = _read(file, position, 64)
    measure = _measurer(head)
    return measure is not None and (measure is not _mpeg or b"Xing" in head or b"Info" in head)


def _mpeg(file: BinaryIO, start: int, size: int) -> Part:
    """A Xing header counts the bytes of its stream. Without one, frames are read to the end."""
    if xing := re.search(
        rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", _read(file, start, 64), re.S
    ):
        end = start + int.from_bytes(xing[1])
        rest = _after_tags(file, end)
        if end > start and size - rest > _SLACK_BYTES and _measurer(_read(file, rest, 16)):
            return Part(start, end)
        if end > start and rest >= size > end:
            return Part(start, end)
    return Part(start, size)


def _boxes(file: BinaryIO, start: int, size: int) -> Part:
    """MP4 and its kin: boxes with a size and a name, of which `ftyp` comes first."""
    position = start
    while len(header := _read(file, position, 16)) >= 8:
        length, kind = struct.unpack_from(">I4s", header)
        if not re.fullmatch(rb"[\w ]{4}", kind) or (kind == b"ftyp" and position > start):
            break
        length = int.from_bytes(header[8:]) if length == 1 else length
        position = min(position + length, size) if length >= 8 else size
    return Part(start, position if position > start else size)


_OPUS_FRAMES = (480, 960, 1920, 2880) * 3 + (480, 960) * 2 + (120, 240, 480, 960) * 4
"""Samples in a frame, by the first five bits of its packet (RFC 6716, section 3.1)."""
_LONGEST_VORBIS_PACKET = 4096
_OGG_DRIFT_SAMPLES = 2400


def _ogg(file: BinaryIO, start: int, size: int) -> Part:
    """Walk the pages up to the next chain, and check each page's time against its packets."""
    position, streams, pages, has_gaps = start, 0, 0, False
    is_opus = _read(file, start + 28, 8) == b"OpusHead"
    clock = None
    while (header := _read(file, position, 27)).startswith(b"OggS") and len(header) == 27:
        flags, granule, _, number, _, count = struct.unpack_from("<BqIIIB", header, 5)
        if flags & 2 and pages > streams:
            break
        has_gaps |= number > pages
        streams, pages = streams + bool(flags & 2), pages + 1
        lacing = file.read(count)
        if clock is not None:
            clock += _page_samples(lacing, file.read(sum(lacing)), bool(flags & 1), is_opus)
            has_gaps |= granule > clock + _OGG_DRIFT_SAMPLES
        if granule > 0 and (clock is None or not is_opus):
            clock = granule + (0 if lacing[-1:] != b"\xff" else 5760)
        position += 27 + count + sum(lacing)
    # Messaging apps leave out the end mark of whole files, so only half a page shows a cut.
    is_half_header = len(header) < 27 and header.startswith(b"O")
    irregularity = "several streams" if streams > 1 else "dropouts" if has_gaps else ""
    return Part(start, position + 27 * is_half_header, irregularity=irregularity)


def _page_samples(lacing: bytes, body: bytes, continued: bool, is_opus: bool) -> int:
    """The most samples that the packets of a page can hold."""
    if not is_opus:
        return len(lacing) * _LONGEST_VORBIS_PACKET
    samples = offset = 0
    for length in lacing:
        if not continued and (packet := body[offset : offset + min(length, 2)]):
            frames = (1, 2, 2, packet[-1] & 0x3F)[packet[0] & 3]
            samples += frames * _OPUS_FRAMES[packet[0] >> 3]
        offset, continued = offset + length, length == 255
    return samples


_Measure = Callable[[BinaryIO, int, int], Part]


def _until_repeated(signature: bytes) -> tuple[bytes, _Measure]:
    """A format whose header need not count its bytes runs on until its signature comes again."""

    def measure(file: BinaryIO, start: int, size: int) -> Part:
        return Part(start, _next_signature(file, start + 1, size, signature))

    return signature, measure


_COUNTED = (
    _Counted(rb"RIFF.{4}WAVE", "<4sI"),
    _Counted(rb"RF64.{4}WAVE", "<4sI"),
    _Counted(rb"RIFX.{4}WAVE", ">4sI"),
    _Counted(rb"FORM.{4}AIF[FC]", ">4sI"),
    _Counted(rb"caff\0\x01\0\0", ">4sQ", first_chunk=8, alignment=1),
    _Counted(rb"riff\x2e\x91\xcf\x11", "<16sQ", first_chunk=40, alignment=8, counted_bytes=24),
    _Counted(rb"\.snd\0\0", ">4sI", alignment=1),
    _Counted(rb"dns\...\0\0", "<4sI", alignment=1),
)
_FORMATS: tuple[tuple[bytes, _Measure], ...] = (
    *((counted.signature, counted) for counted in _COUNTED),
    (rb"OggS\0\x02", _ogg),
    (rb"\0\0..ftyp", _boxes),
    (_MPEG.pattern, _mpeg),
    _until_repeated(rb"fLaC[\0\x80]\0\0\x22"),
    _until_repeated(rb"NIST_1A\n"),
    _until_repeated(rb"#!AMR(?:-WB)?\n"),
    _until_repeated(rb"\x1a\x45\xdf\xa3.{1,8}\x42[\x82\x86\xf7]"),  # Matroska and WebM
    _until_repeated(rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11"),  # ASF
    _until_repeated(rb"RIFF.{4}AVI "),
    _until_repeated(rb"FLV\x01.\0\0\0\x09"),
)


def _measurer(head: bytes) -> _Measure | None:
    found = (measure for signature, measure in _FORMATS if re.match(signature, head, re.DOTALL))
    return next(found, None)

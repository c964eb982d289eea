"""m4a, WebM, AMR, WMA and the sound of videos, through PyAV (the `media` extra)."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import av
import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.audio.decoder import BLOCK_FRAMES
from voxfuse.types import Floats

# Without these lists FFmpeg follows a playlist, whatever its name, to other files and hosts.
_CONTAINED = {
    "protocol_whitelist": "none",
    "format_whitelist": "aac,ac3,amr,asf,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,wav,wv",
}
_STATE_THEIR_LENGTH = {"asf", "flac", "matroska", "mov"}
_SEEK_BEYOND_SECONDS = 20
_WARM_UP_SECONDS = 1


class _Nameless:
    """Hides a file's name, so that FFmpeg tells the format by content alone."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._seek(offset, whence)
        except (OSError, ValueError):
            return -1


def _open(file: BinaryIO) -> Any:
    file.seek(0)
    nameless: Any = _Nameless(file)
    return av.open(nameless, "r", metadata_errors="ignore", container_options=_CONTAINED)


def _timed_seconds(container: Any) -> float:
    """The length of a live recording, whose header has none, by its packets. None is decoded."""
    stream = container.streams.audio[0]
    return float(sum(packet.duration or 0 for packet in container.demux(stream)) * stream.time_base)


class MediaDecoder:
    """Decodes the first audio track."""

    frames: int | None = None

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._name = name
        with self._faults("not audio in a format that voxfuse reads, or truncated"):
            self._container = _open(file)
            if not self._container.streams.audio:
                raise InputError(f"{name}: the file has no audio track")
            seconds = max(self._container.duration or 0, 0) / av.time_base
            if not seconds:
                with self._container:
                    seconds = _timed_seconds(self._container)
                self._container = _open(file)
            self._stream = self._container.streams.audio[0]
            self._decoded = self._decode()
            self._frame = next(self._decoded, None)
        if self._frame is None:
            raise InputError(f"{name}: no audio could be decoded; the file is truncated or damaged")
        self.rate: int = self._frame.sample_rate
        self.channels: int = self._frame.layout.nb_channels
        self.expected_frames = int(seconds * self.rate)
        self._origin = self._frame.time
        self._position = 0
        self._to_float = av.AudioResampler(format="flt")

    def blocks(self, start: int, stop: int) -> Iterator[Floats]:
        pieces: list[Floats] = []
        held = 0
        with self._faults("the file is truncated or damaged"):
            if (
                self._frame is not None
                and start > self._position + _SEEK_BEYOND_SECONDS * self.rate
            ):
                self._seek(start)
            while self._frame is not None and self._position < stop:
                end = self._position + self._frame.samples
                if end > start:
                    first = max(start - self._position, 0)
                    pieces.append(self._samples(self._frame)[first : stop - self._position])
                    held += len(pieces[-1])
                if end > stop:
                    break
                self._frame, self._position = next(self._decoded, None), end
                if held >= BLOCK_FRAMES:
                    yield np.concatenate(pieces)
                    pieces, held = [], 0
        if self._frame is None:
            self.frames = self._position
        if held:
            yield np.concatenate(pieces)

    def close(self) -> None:
        self._container.close()

    def _samples(self, frame: av.AudioFrame) -> Floats:
        if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, self.channels):
            raise InputError(
                f"{self._name}: the rate or the channels change at "
                f"{self._position / self.rate:.1f} s; convert the file to WAV"
            )
        (converted,) = self._to_float.resample(frame)
        return np.frombuffer(converted.to_ndarray(), np.float32).reshape(-1, self.channels)

    def _seek(self, start: int) -> None:
        """Jump to a little before `start`, so that the codec has settled by then."""
        if self._origin is None or not self._stream.time_base:
            return
        last = min(start, self.expected_frames)
        target = self._origin + last / self.rate - _WARM_UP_SECONDS
        if last <= self._position + _SEEK_BEYOND_SECONDS * self.rate:
            return
        self._container.seek(int(target / self._stream.time_base), stream=self._stream)
        self._decoded = self._decode()
        self._frame = next(self._decoded, None)
        if self._frame is None or self._frame.time is None:
            raise InputError(f"{self._name}: found no audio at {start / self.rate:.1f} s")
        self._position = round((self._frame.time - self._origin) * self.rate)

    def _decode(self) -> Iterator[av.AudioFrame]:
        """Yield frames, and at the end check that some track ran as long as the header says."""
        reached = 0.0
        for packet in self._container.demux():
            if packet.pts is not None and packet.time_base:
                end = packet.pts + (packet.duration or 0)
                reached = max(reached, end * float(packet.time_base))
            if packet.stream.index == self._stream.index:
                yield from self._decode_packet(packet)
        stated = (self._container.duration or 0) / av.time_base
        kinds = self._container.format.name.split(",")
        if _STATE_THEIR_LENGTH.intersection(kinds) and reached < 0.99 * stated - 0.3:
            raise InputError(
                f"{self._name}: the file is truncated: it ends at {reached:.1f} s of {stated:.1f} s"
            )

    def _decode_packet(self, packet: Any) -> list[av.AudioFrame]:
        try:
            return self._stream.decode(packet)
        except av.InvalidDataError:
            if self._container.format.name == "mp3":  # Tags lie between and after its frames.
                return []
            raise

    @contextmanager
    def _faults(self, cause: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (av.FFmpegError, ValueError):
            raise InputError(f"{self._name}: {cause}") from None

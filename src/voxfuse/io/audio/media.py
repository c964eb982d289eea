"""m4a, WebM, AMR, WMA and the sound of videos, through PyAV (the `media` extra)."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeAlias

import av
import numpy as np

from voxfuse.errors import InputError
from voxfuse.io.audio.decoder import BLOCK_FRAMES, check_track, interrupt_deferred
from voxfuse.io.audio.parts import PartFile
from voxfuse.types import Floats, Seconds

# Without these lists FFmpeg follows a playlist, whatever its name, to other files and hosts.
_CONTAINED = {
    "protocol_whitelist": "none",
    "format_whitelist": "aac,ac3,amr,asf,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,wav,wv",
}
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
"""Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told not to."""
_STATE_THEIR_LENGTH = {"asf", "flac", "matroska", "mov"}
_RESTART_THEIR_CLOCK = {"mpeg", "mpegts"}
_BARE_FRAMES = {"aac", "ac3", "amr", "mp3"}
_DAMAGED = "the file is truncated or damaged"
_SEEK_BEYOND_SECONDS = 20
_WARM_UP_SECONDS = 1
_JITTER: Seconds = 0.05
"""A timestamp within this of the count of samples marks no dropout."""
_AMR_FRAME: Seconds = 0.02
_AMR_BYTES = {
    "amr_nb": (13, 14, 16, 18, 20, 21, 27, 32, 6),
    "amr_wb": (18, 24, 33, 37, 41, 47, 51, 59, 61, 6),
}
"""The size of each type of frame (RFC 4867). The last marks silence; any other is one byte."""

_Run: TypeAlias = tuple[int, av.AudioFrame | None]
"""A count of samples, and the frame that ends with them; None for silence."""


def _open(file: PartFile) -> Any:
    file.seek(0)
    opened: Any = file
    return av.open(opened, "r", container_options=_CONTAINED, **_ANY_TAGS)


def _timed_seconds(container: Any) -> float:
    """The length of a live recording, whose header has none, by its packets. None is decoded."""
    stream = container.streams.audio[0]
    packets = (packet for packet in container.demux(stream) if packet.pts is not None)
    end = max((packet.pts + (packet.duration or 0) for packet in packets), default=0)
    return float((end - (stream.start_time or 0)) * stream.time_base)


class MediaDecoder:
    """Decodes an audio track on a player's clock: where the timestamps jump, there is silence."""

    frames: int | None = None

    def __init__(self, file: PartFile, name: str, track: int | None, *, advice: str) -> None:
        self._name = name
        with self._faults(f"not audio in a format that voxfuse reads, or truncated. {advice}"):
            self._container = _open(file)
            self._kinds = set(self._container.format.name.split(","))
            self.tracks = self._decodable_tracks(track)
            seconds = max(self._container.duration or 0, 0) / av.time_base
            if not seconds:
                with self._container:
                    seconds = _timed_seconds(self._container)
                self._container = _open(file)
            self._stream = self._container.streams.audio[self.tracks[0]]
            coding = self._stream.codec_context.codec.long_name
            self.codec = f"{coding} in {self._container.format.long_name}"
            self._seconds, self._overlap = seconds, 0.0
            decoded = self._decode()
            first = next(decoded, None)
            if first is None:
                raise InputError(f"{name}: no audio could be decoded; it is truncated or damaged")
            if "flac" in self._kinds and first[0] and self._container.duration:
                raise InputError(
                    f"{name}: the file is damaged: its first {first[0]:.2f} s are lost"
                )
            self.rate: int = first[1].sample_rate
            self.channels: int = first[1].layout.nb_channels
            self._origin: Seconds = (first[0] or 0) - self._lead_in()
            self._runs = self._on_the_clock(chain([first], decoded), 0)
            self._run = next(self._runs, None)
        self.expected_frames = int(seconds * self.rate)
        self._position = 0
        self._to_float = av.AudioResampler(format="flt")

    def blocks(self, start: int, stop: int) -> Iterator[Floats]:
        with self._faults(_DAMAGED):
            if self._run is not None:
                self._seek(min(start, self.expected_frames))
        reached = self._position
        while self._run is not None and reached < stop:
            pieces = []
            with self._faults(_DAMAGED):
                until = min(reached + BLOCK_FRAMES, stop)
                while self._run is not None and reached < until:
                    reached = self._position + self._run[0]
                    if reached > start:
                        first = max(start - self._position, 0)
                        pieces.append(self._samples(*self._run)[first : stop - self._position])
                    if reached <= stop:
                        self._run, self._position = next(self._runs, None), reached
            if pieces:
                yield np.concatenate(pieces)
        if self._run is None:
            self.frames = self._position

    def close(self) -> None:
        self._container.close()

    def _decodable_tracks(self, track: int | None) -> tuple[int, ...]:
        streams = self._container.streams.audio
        if not streams:
            raise InputError(f"{self._name}: the file has no audio track")
        check_track(track, len(streams), self._name)
        wanted = range(len(streams)) if track is None else [track]
        if not (tracks := [index for index in wanted if streams[index].codec_context]):
            raise InputError(f"{self._name}: voxfuse has no decoder for the audio's coding")
        default = av.stream.Disposition.default
        return tuple(sorted(tracks, key=lambda index: not streams[index].disposition & default))

    def _lead_in(self) -> Seconds:
        """How long the picture, or another track, plays before this one begins."""
        if self._stream.start_time is None or self._container.start_time is None:
            return 0
        start = float(self._stream.start_time * self._stream.time_base)
        lead_in = start - self._container.start_time / av.time_base
        return lead_in if lead_in > _JITTER else 0

    def _samples(self, count: int, frame: av.AudioFrame | None) -> Floats:
        if frame is None:
            return np.zeros((count, self.channels), np.float32)
        (converted,) = self._to_float.resample(frame)
        return np.frombuffer(converted.to_ndarray(), np.float32).reshape(-1, self.channels)[-count:]

    def _seek(self, start: int) -> None:
        """Jump to a little before a distant `start`, so that the codec has settled by then."""
        is_near = start <= self._position + _SEEK_BEYOND_SECONDS * self.rate
        if is_near or self._kinds & (_RESTART_THEIR_CLOCK | _BARE_FRAMES):
            return
        target = self._origin + start / self.rate - _WARM_UP_SECONDS
        self._container.seek(int(target / self._stream.time_base), stream=self._stream)
        decoded = self._decode()
        first = next(decoded, None)
        if first is None or first[0] is None:
            raise InputError(f"{self._name}: found no audio at {start / self.rate:.1f} s")
        self._position = min(round((first[0] - self._origin) * self.rate), start)
        self._runs = self._on_the_clock(chain([first], decoded), self._position)
        self._run = next(self._runs, None)

    def _on_the_clock(
        self, frames: Iterator[tuple[Seconds | None, av.AudioFrame]], position: int
    ) -> Iterator[_Run]:
        """Place each frame at its timestamp, so that reading on and seeking agree."""
        for time, frame in frames:
            if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, self.channels):
                raise InputError(
                    f"{self._name}: the rate or the channels change at "
                    f"{position / self.rate:.1f} s; convert the file to WAV"
                )
            gap = round(self._lead(time, position / self.rate) * self.rate)
            for first in range(0, gap, BLOCK_FRAMES):
                yield min(gap - first, BLOCK_FRAMES), None
            if (count := frame.samples + min(gap, 0)) > 0:
                yield count, frame
            self._overlap += (frame.samples - max(count, 0)) / self.rate
            position += max(gap, 0) + max(count, 0)

    def _lead(self, time: Seconds | None, clock: Seconds) -> Seconds:
        """How far a frame's timestamp lies ahead of the audio so far."""
        if time is None or abs(lead := time - self._origin - clock) <= _JITTER:
            return 0
        if self._kinds & _RESTART_THEIR_CLOCK and not -1 < lead < 10:
            self._origin += lead
            return 0
        if clock + lead > 2 * self._seconds + 60 or self._overlap > 0.5 + 0.01 * clock:
            raise InputError(
                f"{self._name}: the timestamps near {clock:.1f} s are damaged; "
                "convert the file to WAV"
            )
        return lead

    def _decode(self) -> Iterator[tuple[Seconds | None, av.AudioFrame]]:
        """Yield frames with their times, and at the end check that they account for the file."""
        reached = 0.0
        for packet in self._container.demux():
            if packet.pts is not None and packet.time_base:
                end = packet.pts + (packet.duration or 0)
                reached = max(reached, end * float(packet.time_base))
            if packet.stream.index == self._stream.index:
                yield from self._decode_packet(packet)
        stated = (self._container.duration or 0) / av.time_base
        if _STATE_THEIR_LENGTH & self._kinds and reached < 0.99 * stated - 0.3:
            raise InputError(
                f"{self._name}: the file is truncated: it ends at {reached:.1f} s of {stated:.1f} s"
            )

    def _decode_packet(self, packet: Any) -> Iterator[tuple[Seconds | None, av.AudioFrame]]:
        if sizes := _AMR_BYTES.get(self._stream.codec_context.codec.canonical_name):
            time = None if packet.pts is None else float(packet.pts * packet.time_base)
            for frame in self._decode_amr(bytes(packet), sizes):
                yield None if self._kinds & _BARE_FRAMES else time, frame
                time = None
            return
        try:
            yield from ((frame.time, frame) for frame in self._stream.decode(packet))
        except av.InvalidDataError:
            if "mp3" not in self._kinds:  # Tags lie between and after its frames.
                raise

    def _decode_amr(self, data: bytes, sizes: tuple[int, ...]) -> Iterator[av.AudioFrame]:
        """Phones send no speech in pauses. FFmpeg refuses such frames, so they become silence."""
        codec = self._stream.codec_context
        while data:
            kind, is_intact = data[0] >> 3 & 15, data[0] & 4
            size = sizes[kind] if kind < len(sizes) else 1
            if data[0] & 0x83:
                raise ValueError("not the header of an AMR frame")
            if kind < len(sizes) - 1 and is_intact and size <= len(data):
                yield from codec.decode(av.Packet(data[:size]))
            else:
                silence = np.zeros((1, round(_AMR_FRAME * codec.sample_rate)), np.float32)
                frame = av.AudioFrame.from_ndarray(silence, format="fltp", layout="mono")
                frame.sample_rate = codec.sample_rate
                yield frame
            data = data[size:]

    @contextmanager
    def _faults(self, cause: str) -> Iterator[None]:
        try:
            with interrupt_deferred():
                yield
        except InputError:
            raise
        except (av.FFmpegError, ValueError):
            raise InputError(f"{self._name}: {cause}") from None

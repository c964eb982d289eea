"""Measurements made while decoding: which channel holds the speech, and how much is clipped."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from voxfuse.errors import ChoiceNeededError
from voxfuse.types import Decibels, Floats

_LOWEST_METERED_RATE = 8000
_FRAME_SECONDS = 0.032
_BAND_EDGES_HZ = np.array([125, 375, 625, 875, 1250, 1750, 2375, 3000, 3750])
_MAX_DELAY_FRAMES = 8
_MIN_ACTIVE_FRAMES = 10
_ABOVE_FLOOR = 10 ** (12 / 10)
_BELOW_LOUDEST = 10 ** (-40 / 10)
_CLEARLY_LOUDER = 10 ** (6 / 10)
_ONE_SOURCE_CORRELATION = 0.55
_BALANCE_FRAMES = 32
_BALANCE_RANGE = 10 ** (-12 / 10)
_ONE_SOURCE_SWING_DB = 16


class ChannelMeter:
    """Tells one source on several channels from a different speaker on each.

    Channels are compared by how the level in each frequency band moves over time. Unlike the
    waveform, that survives a delay, a gain, inverted polarity and a second microphone.
    """

    def __init__(self, rate: int) -> None:
        self._step = max(rate // _LOWEST_METERED_RATE, 1)
        self._window = np.hanning(round(_FRAME_SECONDS * rate / self._step)).astype(np.float32)
        edges = np.round(_BAND_EDGES_HZ * _FRAME_SECONDS).astype(int)
        self._edges = edges[edges <= len(self._window) // 2]
        self._powers: list[Floats] = []
        self.frame_samples = len(self._window) * self._step

    def add(self, block: Floats) -> None:
        if count := len(block) // self.frame_samples:
            # A plain sum lowers the rate well enough: what it aliases, it aliases on every channel.
            channels = np.ascontiguousarray(block[: count * self.frame_samples].T)
            slow = channels.reshape(-1, self._step) @ np.ones(self._step, np.float32)
            frames = slow.reshape(len(channels), count, -1) * self._window
            spectra = np.fft.rfft(frames)[..., : self._edges[-1]]
            self._powers.append(np.add.reduceat(np.abs(spectra) ** 2, self._edges[:-1], axis=-1))

    def powers(self) -> Floats:
        """Hand over the measurements, shaped (channel, frame, band)."""
        powers, self._powers = self._powers, []
        return np.concatenate(powers, axis=1) if powers else np.zeros((1, 0, len(self._edges) - 1))


def choose_source(
    sources: Mapping[int, Floats], what: Literal["channel", "track"], name: str, hint: str
) -> int:
    """Return the first channel or track with sound on it, unless another is clearly louder.

    One is used rather than the mean, in which a delay would cancel some frequencies and inverted
    polarity all of them. `sources` holds (frame, band) powers by index.
    """
    indices, frames = list(sources), max(map(len, sources.values()))
    if not frames:
        return indices[0]
    powers = np.array([np.pad(one, ((0, frames - len(one)), (0, 0))) for one in sources.values()])
    activity = np.array([_above_steady_noise(source) for source in powers])
    sustained = np.sort(activity)[:, -min(_MIN_ACTIVE_FRAMES, frames)]
    live = np.flatnonzero(sustained > _BELOW_LOUDEST * sustained.max())
    if not len(live):
        return indices[_first_loud(powers.sum(axis=(1, 2), dtype=float))]
    chosen = int(live[_first_loud(activity[live].sum(axis=1, dtype=float))])
    for other in live[live != chosen]:
        if not _one_source(powers[chosen], powers[other]):
            first, second = sorted((indices[chosen] + 1, indices[other] + 1))
            place = "side" if what == "channel" else "one"
            summary = f"{what}s {first} and {second} hold different sound, such as a speaker on "
            raise ChoiceNeededError(name, what, max(indices) + 1, f"{summary}each {place}", hint)
    return indices[chosen]


def _one_source(first: Floats, second: Floats) -> bool:
    return (
        band_correlation(first, second) >= _ONE_SOURCE_CORRELATION
        and balance_swing_db(first, second) <= _ONE_SOURCE_SWING_DB
    )


def balance_swing_db(first: Floats, second: Floats) -> Decibels:
    """How far the balance moves between the loud moments of either channel.

    Speakers who leak into each other's channel make the two correlate, but each tips the balance
    to their own side.
    """
    window = np.hanning(_BALANCE_FRAMES)
    loud = np.zeros(len(first), dtype=bool)
    for powers in (first, second):
        activity = _above_steady_noise(powers)
        loud |= activity > _BALANCE_RANGE * np.quantile(activity, 0.99)
    if len(first) < len(window) or not loud.any():
        return 0.0
    a, b = (np.convolve(powers.sum(axis=1), window, "same") + 1e-20 for powers in (first, second))
    low, high = np.quantile(10 * np.log10(a[loud] / b[loud]), [0.05, 0.95])
    return float(high - low)


def band_correlation(first: Floats, second: Floats) -> float:
    """Correlate the amplitudes of two (frame, band) powers, at the delay that fits them best."""
    a, b = np.sqrt(first, dtype=float), np.sqrt(second, dtype=float)
    a -= a.mean(axis=0)
    b -= b.mean(axis=0)
    scale = np.sqrt(np.einsum("fb,fb->b", a, a) * np.einsum("fb,fb->b", b, b)).sum()
    products = (
        np.vdot(early[: len(early) - delay], late[delay:])
        for delay in range(min(_MAX_DELAY_FRAMES, len(a) // 10) + 1)
        for early, late in ((a, b), (b, a))
    )
    return float(max(products) / scale) if scale else 0.0


def _above_steady_noise(powers: Floats) -> Floats:
    floor = np.quantile(powers, 0.1, axis=0)
    return np.maximum(powers - _ABOVE_FLOOR * floor, 0).sum(axis=1)


def _first_loud(energies: Floats) -> int:
    return int(np.argmax(energies * _CLEARLY_LOUDER >= energies.max()))


_QUIETEST_LIMIT = 0.01
_MIN_FLAT_PAIRS = 3


@dataclass
class _Limit:
    level: float = _QUIETEST_LIMIT
    samples: int = 0
    flat_pairs: int = 0

    def add(self, block: Floats) -> None:
        peak = float(block.max())
        level = 1.0 if 1 < peak < 2 else peak  # Lossy codecs overshoot a clipped wave.
        if level > self.level:
            self.level, self.samples, self.flat_pairs = level, 0, 0
        if level == self.level:
            stuck = block >= level
            self.samples += int(np.count_nonzero(stuck))
            self.flat_pairs += int(np.count_nonzero(stuck[1:] & stuck[:-1]))


class ClippingMeter:
    """Counts the samples that are stuck at the waveform's limits.

    The limits are its own extremes, so audio that was clipped and then turned down counts. An
    extreme is a limit only if the wave stays on it, since every recording touches its peak.
    """

    def __init__(self) -> None:
        self._upper, self._lower = _Limit(), _Limit()
        self._samples = 0

    def add(self, block: Floats) -> None:
        self._upper.add(block)
        self._lower.add(-block)
        self._samples += len(block)

    @property
    def fraction(self) -> float:
        limits = (self._upper, self._lower)
        stuck = sum(limit.samples for limit in limits if limit.flat_pairs >= _MIN_FLAT_PAIRS)
        return stuck / max(self._samples, 1)

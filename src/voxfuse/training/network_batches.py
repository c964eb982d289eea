"""Random, degraded excerpts of a corpus, to train the speaker network on."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import soxr

from voxfuse.features import channels
from voxfuse.features.filterbank import Filterbank
from voxfuse.features.processing import random_processing
from voxfuse.features.sample import Sample
from voxfuse.features.speech import SpeechDetection
from voxfuse.io.recording import ANALYSIS_RATE, Recording
from voxfuse.types import Floats, Ints, Seconds

SPEEDS = (0.89, 1.0, 1.12)
"""Playing speech faster moves its pitch and formants, so each speed counts as another speaker."""
_WIDEBAND_SHARE, _LINE_SHARE = 0.42, 0.35
_LENGTHS = (112, 144, 176)
_EASY_SHARE = 0.4
"""Later steps add small rooms and processing. Most speakers come with one recording set-up only,
and the network would otherwise learn the set-up for the voice."""
_SMALL_ROOM_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Voice:
    """All the speech of one training speaker."""

    speech: Floats
    weight: float = 1.0

    @property
    def seconds(self) -> Seconds:
        return len(self.speech) / ANALYSIS_RATE


def speech_samples(recording: Recording) -> Floats:
    """Return the recording without its pauses, at a fixed level."""
    spans = Sample(recording).derive(SpeechDetection()).spans
    stretches = [
        part.samples[
            round((span.start - part.start) * part.rate) : round(
                (span.end - part.start) * part.rate
            )
        ]
        for part in recording.parts
        for span in spans
        if part.start <= span.start < part.span.end
    ]
    if not stretches:
        return np.empty(0, np.float32)
    speech = np.concatenate(stretches)
    return speech * (0.05 / speech.std())


class Batches:
    """Batch number `step` depends only on the speech, the seed and `step`.

    No excerpt serves twice. A class's centre follows its last few examples, so a repeat would
    reward the network for remembering the noise and the channel.
    """

    def __init__(self, voices: Sequence[Voice], *, size: int, steps: int, seed: int) -> None:
        self.voices = [voice.speech for voice in voices]
        self.size, self.seed = size, seed
        self._harder_from = round(_EASY_SHARE * steps)
        # A speaker with much speech is drawn more often, but far less than in proportion.
        weights = np.array([voice.weight * min(voice.seconds, 200) ** 0.6 for voice in voices])
        self.chances = weights / weights.sum()

    @property
    def classes(self) -> int:
        return len(self.voices) * len(SPEEDS)

    def batch(self, step: int) -> tuple[Floats, Ints]:
        """Return (size, frames, bands) log mel energies, and the class of each example."""
        random = np.random.default_rng([self.seed, step])
        count = 400 + 160 * (random.choice(_LENGTHS) - 1)
        speakers = random.choice(len(self.voices), self.size, p=self.chances)
        speeds = random.integers(len(SPEEDS), size=self.size)
        bank, harder, examples = Filterbank(), step >= self._harder_from, []
        for speaker, speed in zip(speakers, speeds, strict=True):
            samples = _excerpt(self.voices[speaker], SPEEDS[speed], count, random)
            if harder and random.random() < _SMALL_ROOM_SHARE:
                rt60_s, direct_db = 0.03 * 10 ** random.uniform(0, 1.1), random.uniform(-6, 8)
                samples = channels.in_room(samples, random, rt60_s=rt60_s, direct_db=direct_db)
            energies = bank.of(self._degraded(samples, random))
            examples.append(random_processing(energies, random) if harder else energies)
        return np.stack(examples), speakers * len(SPEEDS) + speeds

    def stream(self, steps: range, *, threads: int) -> Iterator[tuple[Floats, Ints]]:
        """Yield the batches of these steps, making the next ones meanwhile."""
        with ThreadPoolExecutor(threads) as pool:
            ahead = deque(pool.submit(self.batch, step) for step in steps[: 2 * threads])
            for step in steps[2 * threads :]:
                ahead.append(pool.submit(self.batch, step))
                yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def _degraded(self, samples: Floats, random: channels.Random) -> Floats:
        draw = random.random()
        if draw < _WIDEBAND_SHARE:
            return channels.random_wideband(samples, random, self.voices)
        if draw < _WIDEBAND_SHARE + _LINE_SHARE:
            return channels.random_line(samples, random, self.voices)
        return samples


def _excerpt(voice: Floats, speed: float, count: int, random: channels.Random) -> Floats:
    speed *= random.uniform(0.99, 1.01)
    # Two stretches from anywhere in the speech, so that the words cannot be learnt by heart.
    needed = int(count * speed) + 2
    first = random.integers(needed // 4, 3 * needed // 4)
    places = [random.integers(len(voice)) + np.arange(n) for n in (first, needed - first)]
    samples = voice.take(np.concatenate(places), mode="wrap")
    return soxr.resample(samples, ANALYSIS_RATE * speed, ANALYSIS_RATE, "MQ")[:count]

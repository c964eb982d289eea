"""Random, degraded excerpts of a corpus, to train the speaker network on."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import soxr

from voxfuse.features.filterbank import Filterbank
from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import EnergyDetection, SpeechDetector
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.source import Source, load_pieces
from voxfuse.simulation import channels
from voxfuse.simulation.processing import random_processing
from voxfuse.training.augmentation import within
from voxfuse.types import Floats, Ints, Seconds

SPEEDS = (0.89, 1.0, 1.12)
"""Playing speech faster moves its pitch and formants, so each speed counts as another speaker."""
_WIDEBAND_SHARE, _LINE_SHARE = 0.42, 0.35
_LENGTHS = (112, 144, 176)
_SMALL_ROOM_SHARE, _SOUND_SHARE = 0.4, 0.3
LEAST_LABELLED_S = 8.0
"""A speaker with less speech would be learnt by heart, so they serve only to match a teacher."""


@dataclass(frozen=True, eq=False)
class Voice:
    """All the speech of one training speaker."""

    speech: Floats
    weight: float = 1.0

    @property
    def seconds(self) -> Seconds:
        return len(self.speech) / ANALYSIS_RATE


def speech_samples(source: Source) -> Floats:
    """Return a recording without its pauses, each of its pieces at a fixed level.

    The energy detector has no weights, so retraining the learned one leaves these examples alone.
    """
    pieces, detector = [np.empty(0, np.float32)], SpeechDetector.of(EnergyDetection())
    for recording in load_pieces(source):
        spans = Sample(recording).derive(detector).spans
        if stretches := [part.samples for span in spans for part in within(recording, span).parts]:
            speech = np.concatenate(stretches)
            pieces.append(speech * (0.05 / speech.std()))
    return np.concatenate(pieces)


class Batches:
    """Makes the batches. Each depends only on the speech, the seed and its step.

    No excerpt serves twice. A class's centre follows its last few examples, so a repeat would
    reward the network for remembering the noise and the channel. The first `labelled` classes
    are speakers at each speed; the others are voices with too little speech to be one.
    """

    def __init__(
        self,
        voices: Sequence[Voice],
        sounds: Sequence[Floats],
        *,
        size: int,
        easy_steps: int,
        seed: int,
    ) -> None:
        self.voices, self.sounds = [voice.speech for voice in voices], sounds
        self.size, self.easy_steps, self.seed = size, easy_steps, seed
        labelled = [voice for voice in voices if voice.seconds >= LEAST_LABELLED_S]
        self.labelled = len(labelled) * len(SPEEDS)
        self.classes = [(voice, speed) for voice in labelled for speed in SPEEDS]
        self.classes += [(voice, 1.0) for voice in voices if voice.seconds < LEAST_LABELLED_S]
        # A speaker with much speech is drawn more often, but far less than in proportion.
        weights = np.array(
            [voice.weight * min(voice.seconds, 200) ** 0.6 for voice, _ in self.classes]
        )
        self.chances = weights / weights.sum()

    def batch(self, step: int) -> tuple[Floats, Ints]:
        """Return (size, frames, bands) log mel energies, and the class of each example."""
        random = np.random.default_rng([self.seed, step])
        count = 400 + 160 * (random.choice(_LENGTHS) - 1)
        classes = random.choice(len(self.classes), self.size, p=self.chances)
        bank, harder, examples = Filterbank(), step >= self.easy_steps, []
        for voice, speed in (self.classes[number] for number in classes):
            samples = _excerpt(voice.speech, speed, count, random)
            if harder and random.random() < _SMALL_ROOM_SHARE:
                rt60_s, direct_db = 0.03 * 10 ** random.uniform(0, 1.1), random.uniform(-6, 8)
                samples = channels.in_room(samples, random, rt60_s=rt60_s, direct_db=direct_db)
            if self.sounds and random.random() < _SOUND_SHARE:
                sound = channels.recorded_noise(count, self.sounds, random)
                samples = channels.with_noise(samples, sound, snr_db=random.uniform(4, 22))
            energies = bank.of(self._degraded(samples, random))
            examples.append(random_processing(energies, random) if harder else energies)
        return np.stack(examples), classes

    def clean_windows(self, number: int, count: int) -> Floats:
        """Return up to three rows of `count` samples, spread over the speech of a class."""
        voice, speed = self.classes[number]
        needed = int(count * speed) + 2
        rows = np.clip(round(len(voice.speech) / needed), 1, 3)
        starts = np.linspace(0, len(voice.speech), rows, endpoint=False, dtype=int)
        windows = voice.speech.take(starts + np.arange(needed)[:, None], mode="wrap")
        return soxr.resample(windows, ANALYSIS_RATE * speed, ANALYSIS_RATE, "MQ")[:count].T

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

"""Random, degraded excerpts of a corpus, to train the speaker network on."""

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
from voxfuse.simulation.speaking_style import random_whisper
from voxfuse.training.augmentation import within
from voxfuse.types import Floats, Ints, Progress, Seconds, no_progress

SPEEDS = (0.89, 1.0, 1.12)
"""Playing speech faster moves its pitch and formants, so each speed counts as another speaker."""
_CHANNELS = {
    None: 0.22,
    channels.random_wideband: 0.39,
    channels.random_line: 0.31,
    channels.random_speakerphone: 0.08,
}
"""The share of the excerpts that passes through each channel."""
_WHISPER_SHARE = 0.06
_SMALL_ROOM_SHARE = 0.4
_SOUND_SHARE = 0.3
_CROPS = (7 / 9, 1.0, 11 / 9)
"""The lengths of the examples, relative to their mean."""
_ROUND_STEPS = 4000
_PASSES = 4
LEAST_LABELLED_S = 8.0
"""A speaker with less speech would be learnt by heart, so they serve only to match a teacher."""


@dataclass(frozen=True, eq=False)
class TrainingVoice:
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
    """Makes the batches. Each depends only on the speech, the settings and its step.

    Degrading an excerpt costs more than learning from it. So training goes in rounds, each of
    which degrades many excerpts and then passes over them several times, with another crop and
    other processing. A round is long, because a class's centre follows its last few examples, and
    an early repeat would reward the network for remembering the noise and the channel.

    The first `labelled` classes are speakers at each speed; the others are voices with too little
    speech to be one.
    """

    def __init__(
        self,
        voices: Sequence[TrainingVoice],
        sounds: Sequence[Floats],
        *,
        size: int,
        excerpt_s: Seconds,
        easy_steps: int,
        seed: int,
    ) -> None:
        self.voices, self.sounds = [voice.speech for voice in voices], sounds
        self.size, self.easy_steps, self.seed = size, easy_steps, seed
        self.frames = round(excerpt_s / Filterbank().step_s)
        labelled = [voice for voice in voices if voice.seconds >= LEAST_LABELLED_S]
        self.labelled = len(labelled) * len(SPEEDS)
        self.classes = [(voice, speed) for voice in labelled for speed in SPEEDS]
        self.classes += [(voice, 1.0) for voice in voices if voice.seconds < LEAST_LABELLED_S]
        # A speaker with much speech is drawn more often, but far less than in proportion.
        weights = np.array(
            [voice.weight * min(voice.seconds, 200) ** 0.6 for voice, _ in self.classes]
        )
        self.chances = weights / weights.sum()

    def stream(
        self, first: int, steps: int, *, threads: int, progress: Progress = no_progress
    ) -> Iterator[tuple[Floats, Ints]]:
        """From step `first` on, yield (size, frames, bands) log mel energies and their classes."""
        for start in range(first - first % _ROUND_STEPS, steps, _ROUND_STEPS):
            stop = min(start + _ROUND_STEPS, steps)
            per_pass = -(-(stop - start) // _PASSES)
            made = []
            with ThreadPoolExecutor(threads) as pool:
                for batch in pool.map(self.degraded, range(start, start + per_pass)):
                    made.append(batch)
                    progress(f"Making excerpts for steps to {stop:,}", len(made), per_pass)
            excerpts, classes = map(np.concatenate, zip(*made, strict=True))
            del made  # It would hold the round a second time.
            random = np.random.default_rng([self.seed, start, _PASSES])
            order = np.concatenate([random.permutation(len(classes)) for _ in range(_PASSES)])
            for step in range(max(first, start), stop):
                rows = order.reshape(-1, self.size)[step - start]
                yield self._cropped(excerpts[rows], step), classes[rows]

    def degraded(self, step: int) -> tuple[Floats, Ints]:
        """Return the half-precision energies of `size` excerpts, and their classes."""
        random = np.random.default_rng([self.seed, step])
        count = 400 + 160 * (round(self.frames * max(_CROPS)) - 1)
        classes = random.choice(len(self.classes), self.size, p=self.chances)
        bank, harder, examples = Filterbank(), step >= self.easy_steps, []
        for voice, speed in (self.classes[number] for number in classes):
            samples = _excerpt(voice.speech, speed, count, random)
            if harder and random.random() < _WHISPER_SHARE:
                samples = random_whisper(samples, random)
            if harder and random.random() < _SMALL_ROOM_SHARE:
                rt60_s, direct_db = 0.03 * 10 ** random.uniform(0, 1.1), random.uniform(-6, 8)
                samples = channels.in_room(samples, random, rt60_s=rt60_s, direct_db=direct_db)
            if self.sounds and random.random() < _SOUND_SHARE:
                sound = channels.recorded_noise(count, self.sounds, random)
                samples = channels.with_noise(samples, sound, snr_db=random.uniform(4, 22))
            channel = list(_CHANNELS)[random.choice(len(_CHANNELS), p=list(_CHANNELS.values()))]
            examples.append(bank.of(channel(samples, random, self.voices) if channel else samples))
        return np.array(examples, np.float16), classes

    def _cropped(self, excerpts: Floats, step: int) -> Floats:
        random = np.random.default_rng([self.seed, step, 1])
        frames = round(self.frames * random.choice(_CROPS))
        starts = random.integers(excerpts.shape[1] - frames + 1, size=len(excerpts))
        crops = excerpts[np.arange(len(excerpts))[:, None], starts[:, None] + np.arange(frames)]
        if step < self.easy_steps:
            return crops.astype(np.float32)
        return np.array([random_processing(crop, random) for crop in crops.astype(np.float32)])

    def clean_windows(self, number: int, count: int) -> Floats:
        """Return up to three rows of `count` samples, spread over the speech of a class."""
        voice, speed = self.classes[number]
        needed = int(count * speed) + 2
        rows = np.clip(round(len(voice.speech) / needed), 1, 3)
        starts = np.linspace(0, len(voice.speech), rows, endpoint=False, dtype=int)
        windows = voice.speech.take(starts + np.arange(needed)[:, None], mode="wrap")
        return soxr.resample(windows, ANALYSIS_RATE * speed, ANALYSIS_RATE, "MQ")[:count].T


def _excerpt(voice: Floats, speed: float, count: int, random: channels.Random) -> Floats:
    speed *= random.uniform(0.99, 1.01)
    # Two stretches from anywhere in the speech, so that the words cannot be learnt by heart.
    needed = int(count * speed) + 2
    first = random.integers(needed // 4, 3 * needed // 4)
    places = [random.integers(len(voice)) + np.arange(n) for n in (first, needed - first)]
    samples = voice.take(np.concatenate(places), mode="wrap")
    return soxr.resample(samples, ANALYSIS_RATE * speed, ANALYSIS_RATE, "MQ")[:count]

"""The stimuli, which of them each listener hears, and the right answer to each item."""

import io
import wave
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations, combinations_with_replacement, product
from typing import Self

import numpy as np

from voxfuse.errors import InputError, TooLittleSpeechError, some_names
from voxfuse.features.sample import Sample
from voxfuse.features.speech.detection import SpeechDetection
from voxfuse.io.corpora.corpus import Corpus, distinct_digests, spelling_key
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.source import Source, load_whole
from voxfuse.settings import Settings
from voxfuse.types import Floats, Ints, Seconds

YES = "Yes"
NO = "No"
THESIS_ACCENTS = (
    *("American", "English", "Scottish", "Irish", "Welsh"),
    *("Australian", "New Zealand", "South African", "Spanish"),
)


class Task(IntEnum):
    """The three tests, by their numbers in the thesis."""

    SAME_SPEAKER = 1
    SAME_ACCENT = 2
    WHICH_ACCENT = 3


class StimulusVoice(Settings):
    speaker: str
    accent: str
    """The accent that is meant, whether the speaker's own or imitated."""
    style: str = ""

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.speaker, self.accent, self.style)))


class Stimulus(Settings):
    name: str
    digest: str
    voice: StimulusVoice


@dataclass(frozen=True)
class Item:
    task: Task
    stimuli: tuple[int, ...]
    """Indices into `Design.stimuli`, in the order in which they are played."""


class Design(Settings):
    stimuli: tuple[Stimulus, ...]
    accents: tuple[str, ...]
    """The choices of the third test, in alphabetical order so as to give no hint."""
    items: int
    """The number of items in each test; fewer if the stimuli would have to repeat."""
    seed: int
    language: str = ""
    """The language of the stimuli, in which listeners rate their competence; empty if unnamed."""

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        *,
        language: str = "",
        choices: Sequence[str] = (),
        items: int = 15,
        seed: int = 0,
    ) -> Self:
        """`choices` are accents to offer besides those of the stimuli."""
        if items < 1:
            raise InputError("each test needs at least one item")
        if unlabelled := [entry.source for entry in corpus if not entry.accent]:
            raise InputError(
                f"{corpus.name}: no accent is given for {some_names(unlabelled)}. "
                "List the stimuli in a manifest with `path,speaker,accent`"
            )
        accents = _accents([entry.accent for entry in corpus], choices)
        digests, stimuli = distinct_digests(entry.source for entry in corpus), []
        for entry, digest in zip(corpus, digests, strict=True):
            accent = accents[spelling_key(entry.accent)]
            voice = StimulusVoice(speaker=entry.speaker, accent=accent, style=entry.style)
            stimuli.append(Stimulus(name=entry.source.name, digest=digest, voice=voice))
        offered = tuple(accents.values())
        design = cls(
            stimuli=tuple(stimuli),
            accents=offered,
            items=items,
            seed=seed,
            language=language.strip(),
        )
        design._check(corpus.name)
        return design

    @property
    def voices(self) -> dict[StimulusVoice, list[int]]:
        """The stimuli of each voice."""
        voices: dict[StimulusVoice, list[int]] = {}
        for index, stimulus in enumerate(self.stimuli):
            voices.setdefault(stimulus.voice, []).append(index)
        return voices

    def draw(self, listener: int) -> list[Item]:
        """The items of the listener with this number, counting from 0.

        Pairs of voices (in the third test, stimuli) are dealt to the listeners in turn from one
        shuffled deck, so that all are heard equally often.
        """
        cells = list(combinations_with_replacement(self.voices.values(), 2))
        items = []
        for task in Task:
            random = np.random.default_rng([self.seed, task, 1 + listener])
            if task is Task.WHICH_ACCENT:
                played = [[index] for index in self._deal(len(self.stimuli), task, listener)]
            else:
                dealt = self._deal(len(cells), task, listener).items()
                played = [pair for cell, n in dealt for pair in _pairs(*cells[cell], n, random)]
            items += [Item(task, tuple(played[index])) for index in random.permutation(len(played))]
        return items

    def choices(self, task: Task) -> tuple[str, ...]:
        return self.accents if task is Task.WHICH_ACCENT else (YES, NO)

    def voices_of(self, item: Item) -> list[StimulusVoice]:
        return [self.stimuli[index].voice for index in item.stimuli]

    def _deal(self, size: int, task: Task, listener: int) -> Counter[int]:
        deck = np.random.default_rng([self.seed, task, 0]).permutation(size)
        return Counter(deck[(listener * self.items + np.arange(self.items)) % size].tolist())

    def _check(self, source: str) -> None:
        if alone := [self.stimuli[first].name for first, *rest in self.voices.values() if not rest]:
            raise InputError(
                f"{source}: each voice (a speaker in one accent and style) needs 2 stimuli or "
                f"more, to be paired with itself; there is no second one for {some_names(alone)}"
            )
        if len(self.voices) < 2:
            raise InputError(f"{source}: all stimuli are of one voice; the tests need 2 or more")
        if len(self.accents) < 2:
            raise InputError(f"{source}: all stimuli have one accent; offer others with --choice")


def right_answer(task: Task, voices: Sequence[StimulusVoice]) -> str:
    if task is Task.WHICH_ACCENT:
        return voices[0].accent
    labels = {voice.speaker if task is Task.SAME_SPEAKER else voice.accent for voice in voices}
    return YES if len(labels) == 1 else NO


def _accents(spoken: Sequence[str], choices: Sequence[str]) -> dict[str, str]:
    """Without `choices`, the thesis's list is offered if it holds every accent that is spoken."""
    present = {spelling_key(accent): accent for accent in spoken}
    thesis = {spelling_key(accent): accent for accent in THESIS_ACCENTS}
    offered = {spelling_key(name): name for name in map(str.strip, choices) if name}
    # Where the list has a spelling, it is shown: an odd one out would give the answer away.
    accents = present | (offered or (thesis if present.keys() <= thesis.keys() else {}))
    return dict(sorted(accents.items()))


def _pairs(
    first: list[int], second: list[int], count: int, random: np.random.Generator
) -> Iterator[list[int]]:
    """Up to `count` different pairs of different stimuli, each in a random order."""
    pairs = list(combinations(first, 2) if first == second else product(first, second))
    for index in random.permutation(len(pairs))[:count]:
        yield random.permutation(pairs[index]).tolist()


LONGEST_S: Seconds = 60
_GAP_S = 1.0
_FADE_S = 0.005
_SPEECH_RMS = 10 ** (-26 / 20)


def read_sounds(sources: Sequence[Source]) -> list[Ints]:
    """Return 16-bit samples with the speech at -26 dBFS, or all lower if one would then clip."""
    sounds = list(map(_levelled, sources))
    scale = 32767 / max(1.0, *(float(np.abs(sound).max()) for sound in sounds))
    return [np.round(sound * scale).astype("<i2") for sound in sounds]


def wav_bytes(sounds: Sequence[Ints]) -> bytes:
    """One WAV file that holds the sounds with a pause between them."""
    content, pause = io.BytesIO(), bytes(2 * round(_GAP_S * ANALYSIS_RATE))
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, ANALYSIS_RATE, 0, "NONE", ""))
        file.writeframes(pause.join(sound.tobytes() for sound in sounds))
    return content.getvalue()


def _levelled(source: Source) -> Floats:
    recording = load_whole(source, longest_s=LONGEST_S, what="a stimulus")
    speech = Sample(recording).derive(SpeechDetection())
    if not speech.spans:
        raise TooLittleSpeechError(f"{source}: no speech in {recording.seconds:.2f} s of audio")
    spoken = [
        part.samples[speech.covers(part.start + np.arange(len(part.samples)) / part.rate)]
        for part in recording.parts
    ]
    samples = np.concatenate([_faded(part.samples) for part in recording.parts])
    return samples * (_SPEECH_RMS / np.concatenate(spoken).std())


def _faded(samples: Floats) -> Floats:
    """Fade both ends, so that a cut does not click."""
    rising = np.minimum(np.arange(len(samples), dtype=np.float32) / (_FADE_S * ANALYSIS_RATE), 1)
    return samples * rising * rising[::-1]

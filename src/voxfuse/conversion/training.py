"""From two voices' readings of the same sentences to a mapping."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from voxfuse.conversion.mapping import VoiceMapping, log_f0_moments
from voxfuse.conversion.parallel import listed, paired, recordings_in
from voxfuse.conversion.sentences import Sentence, aligned, load_sentence
from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath
from voxfuse.types import Floats, Progress, no_progress

LEAST_SENTENCES = 5
_LEAST_FRAMES = 300


@dataclass(frozen=True, eq=False)
class SentencePair:
    files: tuple[Source, Source]
    source: Sentence
    target: Sentence

    def __str__(self) -> str:
        return " and ".join(map(str, self.files))

    @cached_property
    def frames(self) -> Floats | None:
        return aligned(self.source, self.target)


@dataclass(frozen=True, eq=False)
class Training:
    mapping: VoiceMapping
    sentences: int
    frames: int
    """Pairs of voiced frames."""
    warnings: tuple[str, ...]


def train_mapping(
    source: FilePath, target: FilePath, *, progress: Progress = no_progress
) -> Training:
    """Learn from two folders, in which a sentence has the same file name."""
    folders = paired({str(folder): recordings_in(folder) for folder in (source, target)})
    files = list(zip(folders[str(source)].values(), folders[str(target)].values(), strict=True))
    if len(files) < LEAST_SENTENCES:
        raise InputError(
            f"a mapping needs at least {LEAST_SENTENCES} pairs of sentences, but there are only "
            f"these:{listed(f'{first} and {second}' for first, second in files)}"
        )
    pairs = []
    for both in files:
        pairs.append(SentencePair(both, *(Sentence.of(load_sentence(one)) for one in both)))
        progress("Analysing", len(pairs), len(files))
    return train_on(pairs)


def train_on(pairs: Sequence[SentencePair], *, seed: int = 0) -> Training:
    """Learn from the pairs that hold the same words, and name the others in a warning."""
    kept = {pair: pair.frames for pair in pairs if pair.frames is not None}
    odd = [pair for pair in pairs if pair not in kept]
    if len(kept) < max(LEAST_SENTENCES, len(odd)):
        raise InputError(
            f"only {len(kept)} of {len(pairs)} pairs of sentences can be aligned. These do not "
            f"seem to hold the same words:{listed(odd)}"
        )
    frames = np.concatenate(list(kept.values()))
    if len(frames) < _LEAST_FRAMES:
        raise TooLittleSpeechError(
            f"a mapping needs {_LEAST_FRAMES} pairs of voiced 10 ms frames, but there are only "
            f"{len(frames)} in:{listed(kept)}"
        )
    voices = [pair.source for pair in kept], [pair.target for pair in kept]
    mapping = VoiceMapping.fit(frames, np.array(list(map(log_f0_moments, voices))), seed=seed)
    warnings = tuple(f"{pair} do not seem to hold the same words: left out" for pair in odd)
    return Training(mapping, len(kept), len(frames), warnings)

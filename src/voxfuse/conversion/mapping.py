"""The mapping from one voice to another (section 5.3.2 of Farrús's thesis), trained and stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from voxfuse.conversion.envelopes import (
    ORDER,
    envelope_lines,
    filters_from,
    harmonics_under,
    spaced,
    stabilised,
)
from voxfuse.conversion.model import HarmonicSpeech, harmonic_rms, phase_advances, scaled_to
from voxfuse.conversion.modification import turned
from voxfuse.conversion.sentences import Sentence, aligned, load_sentence, paired, recordings_in
from voxfuse.errors import InputError, TooLittleSpeechError, some_lines
from voxfuse.io.source import Source
from voxfuse.io.text import FilePath, write_bytes
from voxfuse.models.gmm import FullGmm, fit_full_gmm
from voxfuse.types import Arrays, Floats, Progress, no_progress

GAUSSIANS = 8
_F0_RANGE_HZ = (40.0, 1000.0)
_LOG_NOISINESS = (-10.0, 1.0)
_RIDGE = 10.0
_TRACKING_ERROR = 0.8 * np.log(2)
"""A log F0 this far from a voice's median is more likely an octave error than intonation."""


@dataclass(frozen=True, eq=False)
class VoiceMapping:
    joint: FullGmm
    """The joint mixture of the source's line spectral frequencies, then the target's."""
    noise: Floats
    """The regression from `_noise_terms` to the target's `Sentence.noise`."""
    log_f0: Floats
    """The mean and standard deviation of the source, then those of the target."""

    @classmethod
    def fit(cls, frames: Floats, log_f0: Floats, *, seed: int = 0) -> "VoiceMapping":
        """Learn from the rows of `aligned`, and from each voice's `log_f0_moments`."""
        both = frames[:, : 2 * ORDER]
        joint = fit_full_gmm(both, GAUSSIANS, seed=seed)
        terms, wanted = _noise_terms(joint, both[:, ORDER:]), frames[:, 2 * ORDER :]
        ridge = np.diag(np.append(0, np.full(terms.shape[1] - 1, _RIDGE)))
        return cls(joint, np.linalg.solve(terms.T @ terms + ridge, terms.T @ wanted), log_f0)

    def __call__(self, speech: HarmonicSpeech, lines: Floats | None = None) -> HarmonicSpeech:
        """Convert speech. `lines` are its `envelope_lines`, if they are known already.

        Unvoiced frames stay as they are. A voiced one keeps its energy, which is shared between
        harmonics and noise as the target would share it.
        """
        voiced = speech.voiced
        f0, filters, noise_rms = map(np.copy, (speech.f0, speech.noise_filters, speech.noise_rms))
        (source_mean, source_sd), (mean, sd) = self.log_f0
        standard = (np.log(f0[voiced]) - source_mean) / source_sd
        f0[voiced] = np.exp((mean + sd * standard).clip(*np.log(_F0_RANGE_HZ)))

        lines = spaced(self.joint.expected_rest(envelope_lines(speech) if lines is None else lines))
        noise = _noise_terms(self.joint, lines) @ self.noise
        noisiness = np.exp(noise[:, ORDER].clip(*_LOG_NOISINESS))
        rms = np.hypot(harmonic_rms(speech.amplitudes), noise_rms)[voiced] / np.hypot(1, noisiness)
        filters[voiced] = stabilised(filters_from(spaced(noise[:, :ORDER])))
        noise_rms[voiced] = rms * noisiness

        envelope, minimum_phases = harmonics_under(lines, f0[voiced])
        amplitudes, phases = np.zeros((2, len(f0), envelope.shape[1]))
        amplitudes[voiced], phases[voiced] = scaled_to(envelope, rms), minimum_phases
        advances = phase_advances(f0, speech.centres)
        running = np.cumsum(advances)
        since_onset = running - np.maximum.accumulate(np.where(advances > 0, 0, running))
        coherent = turned(phases, since_onset)
        return HarmonicSpeech(speech.centres, f0, amplitudes, coherent, filters, noise_rms)


def log_f0_moments(sentences: Sequence[Sentence]) -> Floats:
    """Return the mean and standard deviation of a voice's natural-log F0."""
    values = np.log(np.concatenate([sentence.f0[sentence.f0 > 0] for sentence in sentences]))
    values = values[np.abs(values - np.quantile(values, 0.5, method="lower")) < _TRACKING_ERROR]
    return np.array([values.mean(), max(values.std(), 0.01)])


def _noise_terms(joint: FullGmm, lines: Floats) -> Floats:
    """The terms of Eq. 5.16, after a constant that the ridge does not shrink.

    Whitening in place of the inverse covariance spans the same functions, on one scale.
    """
    posteriors, whitened = joint.marginal(slice(ORDER, None)).explain(lines)
    return np.column_stack([np.ones(len(lines)), posteriors.T, *(posteriors[..., None] * whitened)])


FORMAT = 1
_KIND = "voxfuse voice mapping"
_SHAPES = {
    "weights": [GAUSSIANS],
    "means": [GAUSSIANS, 2 * ORDER],
    "covariances": [GAUSSIANS, 2 * ORDER, 2 * ORDER],
    "noise": [1 + GAUSSIANS * (1 + ORDER), ORDER + 1],
    "log_f0": [2, 2],
}


def save_mapping(mapping: VoiceMapping, path: FilePath) -> None:
    fields = vars(mapping) | vars(mapping.joint)
    arrays = {name: np.ascontiguousarray(fields[name], float) for name in _SHAPES}
    write_bytes(path, safetensors.numpy.save(arrays, {"kind": _KIND, "format": str(FORMAT)}))


def load_mapping(path: FilePath) -> VoiceMapping:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    refusal = f"{path}: not a mapping made by `voxfuse convert train`"
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if header.get("kind") != _KIND:
                raise InputError(refusal)
            if header.get("format") != str(FORMAT):
                raise InputError(
                    f"{path}: has format {header.get('format')}, but this voxfuse reads format "
                    f"{FORMAT}; train the mapping again"
                )
            arrays = {name: file.get_tensor(name) for name in _SHAPES}
    except SafetensorError as error:
        raise InputError(f"{refusal}, or damaged ({error})") from None
    if not _is_valid(arrays):
        raise InputError(f"{path}: the mapping is damaged; train it again")
    joint = FullGmm(arrays["weights"], arrays["means"], arrays["covariances"])
    return VoiceMapping(joint, arrays["noise"], arrays["log_f0"])


def _is_valid(arrays: Arrays) -> bool:
    for name, x in arrays.items():
        if list(x.shape) != _SHAPES[name] or x.dtype != float or not (np.abs(x) < 1e3).all():
            return False
    positive = arrays["weights"], arrays["log_f0"], np.linalg.eigvalsh(arrays["covariances"])
    return all((values > 0).all() for values in positive)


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
class TrainedMapping:
    mapping: VoiceMapping
    sentences: int
    frames: int
    """The number of aligned pairs of voiced frames."""
    warnings: tuple[str, ...]


def train_mapping(
    source: FilePath, target: FilePath, *, progress: Progress = no_progress
) -> TrainedMapping:
    """Learn from two folders, in which a sentence has the same file name."""
    folders = paired({str(folder): recordings_in(folder) for folder in (source, target)})
    files = list(zip(folders[str(source)].values(), folders[str(target)].values(), strict=True))
    if len(files) < LEAST_SENTENCES:
        raise InputError(
            f"a mapping needs at least {LEAST_SENTENCES} pairs of sentences, but there are only "
            f"these:{some_lines(f'{first} and {second}' for first, second in files)}"
        )
    pairs = []
    for both in files:
        pairs.append(SentencePair(both, *(Sentence.of(load_sentence(file)) for file in both)))
        progress("Analysing", len(pairs), len(files))
    return train_on(pairs)


def train_on(pairs: Sequence[SentencePair], *, seed: int = 0) -> TrainedMapping:
    """Learn from the pairs that hold the same words, and name the others in a warning."""
    kept = {pair: pair.frames for pair in pairs if pair.frames is not None}
    mismatched = [pair for pair in pairs if pair not in kept]
    if len(kept) < max(LEAST_SENTENCES, len(mismatched)):
        raise InputError(
            f"only {len(kept)} of {len(pairs)} pairs of sentences can be aligned. These do not "
            f"seem to hold the same words:{some_lines(mismatched)}"
        )
    frames = np.concatenate(list(kept.values()))
    if len(frames) < _LEAST_FRAMES:
        raise TooLittleSpeechError(
            f"a mapping needs {_LEAST_FRAMES} pairs of voiced 10 ms frames, but there are only "
            f"{len(frames)} in:{some_lines(kept)}"
        )
    voices = [pair.source for pair in kept], [pair.target for pair in kept]
    mapping = VoiceMapping.fit(frames, np.array(list(map(log_f0_moments, voices))), seed=seed)
    warnings = tuple(f"{pair} do not seem to hold the same words: left out" for pair in mismatched)
    return TrainedMapping(mapping, len(kept), len(frames), warnings)

"""Converting one voice into another: section 5.3.2 of Farrús's thesis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxfuse.conversion.all_pole import ORDER, filters_from, spaced, stabilised
from voxfuse.conversion.envelopes import envelope_lines, harmonics_under
from voxfuse.conversion.model import HarmonicSpeech, harmonic_rms, phase_advances, scaled_to
from voxfuse.conversion.modification import turned
from voxfuse.conversion.sentences import Sentence
from voxfuse.models.full_gmm import FullGmm, fit_full_gmm
from voxfuse.types import Floats

GAUSSIANS = 8
_F0_RANGE_HZ = (40.0, 1000.0)
_LOG_NOISINESS = (-10.0, 1.0)
_RIDGE = 10.0
_TRACKING_ERROR = 0.8 * np.log(2)
"""A log F0 this far from a voice's median is more likely an octave error than intonation."""


@dataclass(frozen=True, eq=False)
class VoiceMapping:
    joint: FullGmm
    """Over the source's line spectral frequencies, then the target's."""
    noise: Floats
    """Takes `_noise_terms` to the target's `Sentence.noise`."""
    log_f0: Floats
    """The mean and deviation of the source, then those of the target."""

    @classmethod
    def fit(cls, frames: Floats, log_f0: Floats, *, seed: int = 0) -> "VoiceMapping":
        """Learn from the rows of `aligned`, and from each voice's `log_f0_moments`."""
        both = frames[:, : 2 * ORDER]
        joint = fit_full_gmm(both, GAUSSIANS, seed=seed)
        terms, wanted = _noise_terms(joint, both[:, ORDER:]), frames[:, 2 * ORDER :]
        ridge = np.diag(np.append(0, np.full(terms.shape[1] - 1, _RIDGE)))
        return cls(joint, np.linalg.solve(terms.T @ terms + ridge, terms.T @ wanted), log_f0)

    def __call__(self, speech: HarmonicSpeech) -> HarmonicSpeech:
        return self.converted(speech, envelope_lines(speech))

    def converted(self, speech: HarmonicSpeech, lines: Floats) -> HarmonicSpeech:
        """Convert speech whose `envelope_lines` are known.

        Unvoiced frames stay as they are. A voiced one keeps its energy, which is shared between
        harmonics and noise as the target would share it.
        """
        voiced = speech.voiced
        f0, filters, noise_rms = map(np.copy, (speech.f0, speech.noise_filters, speech.noise_rms))
        (source_mean, source_deviation), (mean, deviation) = self.log_f0
        standard = (np.log(f0[voiced]) - source_mean) / source_deviation
        f0[voiced] = np.exp((mean + deviation * standard).clip(*np.log(_F0_RANGE_HZ)))

        lines = spaced(self.joint.expected_rest(lines))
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
    """Return the mean and deviation of a voice's natural-log F0."""
    values = np.log(np.concatenate([one.f0[one.f0 > 0] for one in sentences]))
    values = values[np.abs(values - np.quantile(values, 0.5, method="lower")) < _TRACKING_ERROR]
    return np.array([values.mean(), max(values.std(), 0.01)])


def _noise_terms(joint: FullGmm, lines: Floats) -> Floats:
    """The terms of Eq. 5.16, after a constant that the ridge does not shrink.

    Whitening in place of the inverse covariance spans the same functions, on one scale.
    """
    posteriors, whitened = joint.marginal(slice(ORDER, None)).explain(lines)
    return np.column_stack([np.ones(len(lines)), posteriors.T, *(posteriors[..., None] * whitened)])

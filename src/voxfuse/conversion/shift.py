"""The simplest disguise: another pitch and tempo, with the speaker's own formants."""

from dataclasses import dataclass

from voxfuse.conversion.model import HarmonicSpeech
from voxfuse.conversion.modification import with_pitch, with_tempo
from voxfuse.conversion.pieces import remade_audio
from voxfuse.errors import InputError
from voxfuse.io.recording import Audio

LEAST_RATIO, GREATEST_RATIO = 0.25, 4.0


@dataclass(frozen=True)
class Shift:
    """Ratios: a pitch of 2 is an octave higher, and a tempo of 2 is twice as fast."""

    pitch: float = 1.0
    tempo: float = 1.0

    def __post_init__(self) -> None:
        for name, ratio in (("pitch", self.pitch), ("tempo", self.tempo)):
            if not LEAST_RATIO <= ratio <= GREATEST_RATIO:
                raise InputError(
                    f"the {name} is a ratio from {LEAST_RATIO:g} to {GREATEST_RATIO:g}, "
                    f"where 1 changes nothing; got {ratio:g}"
                )

    def __call__(self, speech: HarmonicSpeech) -> HarmonicSpeech:
        return with_tempo(with_pitch(speech, self.pitch), self.tempo)


def shifted(audio: Audio, *, pitch: float, tempo: float) -> Audio:
    """Resynthesise audio with the ratios of a `Shift`. The result is at the analysis rate."""
    return remade_audio(audio, Shift(pitch, tempo))

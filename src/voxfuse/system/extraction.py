"""What a system takes from a recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from voxfuse.diarization.result import Diarization, SeveralVoicesError
from voxfuse.errors import InputError, TooLittleSpeechError
from voxfuse.features.speech.condition import Condition
from voxfuse.features.speech.quality import Quality
from voxfuse.io.timeline import Span
from voxfuse.notices import Notice, notice
from voxfuse.system.voiceprint import NO_VOICE, Voiceprint
from voxfuse.types import Arrays, Ints, Seconds


@dataclass(frozen=True, eq=False)
class Extraction:
    """All that a system takes from one recording. It holds no samples."""

    name: str
    voiceprint: Voiceprint
    shortfall: Notice | None
    """Why the voiceprint holds no voice; None if it holds one."""
    quality: Quality
    speech: tuple[Span, ...]
    """Where there is speech, in seconds from the start of the file."""
    audio_fingerprint: Ints = field(repr=False)
    """Recognises another copy of the same audio."""
    fingerprints: Mapping[str, str]
    """Of the matchers that made the voiceprint."""
    diarization: Diarization | None = None
    """Who speaks when; None if voices were not counted, or one of them was selected."""
    taken_as_one: bool = False
    """Whether the user said that one person speaks, whatever the diarization finds."""
    is_file: bool = False
    """Whether `name` takes `@` selectors."""
    notices: tuple[Notice, ...] = ()
    """What was left out in reading it, and how its voices were counted."""
    main_voice_only: bool = False
    """Whether the diarization's other voices are doubtful, and were left out."""

    @classmethod
    def of(
        cls,
        name: str,
        arrays: Mapping[str, Arrays] | None,
        quality: Quality,
        speech: Sequence[Span],
        audio_fingerprint: Ints,
        fingerprints: Mapping[str, str],
        *,
        needed_seconds: Seconds,
        speech_seconds: Seconds | None = None,
    ) -> Self:
        """Without `arrays` there was too little speech: `speech_seconds`, or else the quality's."""
        if arrays is None:
            voiceprint = Voiceprint({}, NO_VOICE)
            shortfall = notice(
                "too_little_speech",
                name=name,
                speech_seconds=quality.speech_seconds if speech_seconds is None else speech_seconds,
                seconds=quality.seconds,
                needed_seconds=needed_seconds,
            )
        else:
            voiceprint, shortfall = Voiceprint(arrays, Condition.of(quality)), None
        return cls(
            name, voiceprint, shortfall, quality, (*speech,), audio_fingerprint, fingerprints
        )

    @property
    def photo_name(self) -> str | None:
        return self.voiceprint.face.name if self.voiceprint.face else None

    @property
    def several_voices(self) -> Diarization | None:
        """The diarization, if it found more than one voice and the voiceprint holds them all."""
        found = None if self.main_voice_only else self.diarization
        return found if found and len(found.voices) > 1 else None

    @property
    def voice(self) -> Voiceprint | None:
        """The voiceprint, or None for too little speech."""
        return None if self.shortfall else self.voiceprint

    def require_voice(self) -> Self:
        """Return this extraction, or raise `TooLittleSpeechError` or `SeveralVoicesError`."""
        if self.shortfall:
            raise TooLittleSpeechError(self.shortfall.text)
        if self.several_voices and not self.taken_as_one:
            raise SeveralVoicesError(self.several_voices, self.is_file)
        return self

    def require_matchers(self, fingerprints: Mapping[str, str]) -> Self:
        """Return this extraction, or raise `InputError` unless all of these matchers made it."""
        made, wanted = self.fingerprints.items(), fingerprints.items()
        if not wanted <= made:
            cause = "with too few `cues`" if made < wanted else "by another system"
            raise InputError(f"{self.name}: was extracted {cause}; extract it again")
        return self

    def require_evidence(self) -> Self:
        """Like `require_voice`, but a face will do in place of too little speech."""
        return self if self.shortfall and self.voiceprint.face else self.require_voice()

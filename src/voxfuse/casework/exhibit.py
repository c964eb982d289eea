"""One recording of a case, analysed once for all of its comparisons."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from voxfuse.casework import phonetics, provenance
from voxfuse.casework.case import Case
from voxfuse.casework.stretches import is_too_long, stretches
from voxfuse.casework.turns import Correction
from voxfuse.casework.voices import with_voice_located
from voxfuse.diarization.segmenters import NetworkMap, in_turn
from voxfuse.features.phonetics.analysis import Phonetics
from voxfuse.features.phonetics.measurements import Measurements
from voxfuse.features.phonetics.vowel_formants import is_telephone_band
from voxfuse.features.sample import PitchRange, Sample
from voxfuse.io.recording import Recording
from voxfuse.io.selectors import Channel, Face, NthVoice, OneVoice, Ranges, TimeSelector
from voxfuse.io.source import Source, load_pieces
from voxfuse.io.timeline import Span, merged
from voxfuse.notices import distinct
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.simulation import channels
from voxfuse.system.extraction import Extraction
from voxfuse.system.system import System
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.types import Floats, Seconds

TELEPHONE_BAND_HZ = (300, 3400)
_TELEPHONE_CEILING_HZ = 4000
_MOST_VALUES = 5000
"""How many frames of a voice are kept for its plots."""


@dataclass(frozen=True, eq=False)
class Exhibit:
    """One recording, as it was analysed."""

    source: Source
    """As it was named."""
    speech: Source
    """Selects the `parts`, with any voice located."""
    source_rate: int
    codec: str
    is_telephone: bool
    parts: tuple[Span, ...]
    f0: Floats
    """The F0 of each voiced frame, in hertz."""
    figures: dict[str, Any]
    """The measures of `analyze --json`."""
    extraction: Extraction
    choice: str
    """Who chose the `parts`, and what is known of the number of voices in them."""
    selection: str
    """A name with selectors that gives a command the same `parts`."""
    formant_ceiling_hz: int | None
    """The examiner's, if it was used for the `figures`."""


@dataclass(frozen=True, eq=False)
class VoiceFormants:
    """The formants of one voice's vowels, over all of its recordings."""

    hertz: Floats
    """(frames, 3), thinned out; NaN where a formant was not found."""
    figures: dict[str, Any]


@dataclass(frozen=True, eq=False)
class ExhibitAnalyser:
    system: System
    case: Case | None = None
    pitch_range: PitchRange | None = None
    cache: AnalysisCache = field(default=AnalysisCache(None))
    _decoded: dict[str, Recording] = field(default_factory=dict, init=False)
    """By digest, the exhibits that came in one piece. Longer ones are decoded for each pass."""

    def exhibit(
        self, source: Source, correction: Correction | None = None, *, run: NetworkMap = in_turn
    ) -> Exhibit:
        """Raises `TooLittleSpeechError`, or `SeveralVoicesError` if no voice is selected."""
        choice = provenance.who_chose(source, self.system, self.cache)
        if correction:
            choice = provenance.who_corrected(correction, source, choice)
            selected = _only(source, correction.tier.spans, correction.tier.channel)
            # Whoever corrected the turns has listened to them, so none is dropped.
            selected = replace(selected, selectors=(*selected.selectors, OneVoice()))
        else:
            selected = with_voice_located(source, self.system, self.cache, run)
        is_diarized = isinstance(source.voice, NthVoice) and not correction
        pieces: deque[Recording] = deque(maxlen=2)
        found = self.system.extractor.extract(
            selected,
            count_voices=not is_diarized,
            pitch_range=self.pitch_range,
            cache=self.cache,
            on_sample=lambda sample: pieces.append(sample.recording),
            run=run,
        ).require_voice()
        if is_diarized:
            found = replace(
                found, notices=distinct([*found.notices, *self.system.diarizer.notices])
            )
        if found.main_voice_only and found.diarization:
            main = Ranges(found.diarization.main_voice.spans)
            selected = replace(selected, selectors=(*selected.selectors, main))
        if len(pieces) == 1:
            self._decoded[selected.digest()] = pieces[0]
        facts = self._remembered("exhibit", [selected], lambda: self._facts(selected))
        parts = tuple(Span(*times) for times in facts["parts"])
        return Exhibit(
            source=source,
            speech=selected,
            source_rate=facts["source_rate"],
            codec=facts["codec"],
            is_telephone=facts["is_telephone"],
            parts=parts,
            f0=np.array(facts["f0"]),
            figures=facts["figures"],
            extraction=found,
            choice=f"{choice} {provenance.other_voices(found)}".strip(),
            selection=_name_with(source, selected, parts) if correction else source.name,
            formant_ceiling_hz=self._ceiling_for(facts["is_telephone"]),
        )

    def stretches(self, exhibit: Exhibit, seconds: Seconds | None) -> list[Voiceprint]:
        """Return the voiceprint of each stretch; or of the whole, if it is not too long."""
        whole = exhibit.extraction
        if seconds is None or not is_too_long(whole.quality.speech_seconds, seconds):
            return [whole.voiceprint]
        kept = tuple(item for item in exhibit.speech.selectors if not isinstance(item, Face))
        cuts = (
            replace(exhibit.speech, selectors=(*kept, span))
            for span in stretches(whole.speech, seconds)
        )
        extract = self.system.extractor.extract
        found = (extract(cut, pitch_range=self.pitch_range, cache=self.cache).voice for cut in cuts)
        return [*filter(None, found)] or [whole.voiceprint]

    def formants(self, exhibits: Sequence[Exhibit], *, by_telephone: bool) -> VoiceFormants:
        """Measure one voice's recordings together, filtered to the telephone band if asked."""

        def measure() -> dict[str, Any]:
            samples = (sample for one in exhibits for sample in self._samples(one.speech))
            heard = map(_in_telephone_band, samples) if by_telephone else samples
            measured = self._measured(heard, Phonetics(cpps=None))
            hertz = measured.formants.values[:, :3]
            return {"hertz": hertz[:: 1 + len(hertz) // _MOST_VALUES], **measured.summary()}

        sources = [one.speech for one in exhibits]
        figures = self._remembered(f"formants {by_telephone}", sources, measure)
        return VoiceFormants(np.reshape(figures.pop("hertz"), (-1, 3)), figures)

    @property
    def _ceiling_hz(self) -> int | None:
        return self.case.formant_ceiling_hz if self.case else None

    def _ceiling_for(self, is_telephone: bool) -> int | None:
        """A ceiling above the telephone band would give false formants in it, so it is not used."""
        ceiling = self._ceiling_hz
        return None if is_telephone and (ceiling or 0) > _TELEPHONE_CEILING_HZ else ceiling

    def _remembered(self, what: str, sources: Sequence[Source], compute: Any) -> Any:
        key = f"{[one.digest() for one in sources]} {self.pitch_range} {self._ceiling_hz}"
        return self.cache.remembered(key, what, compute=compute)

    def _samples(self, source: Source) -> Iterator[Sample]:
        pieces = load_pieces(self._decoded.get(source.digest(), source))
        return (Sample(piece, None, self.pitch_range) for piece in pieces)

    def _facts(self, source: Source) -> dict[str, Any]:
        facts: dict[str, Any] = {"is_telephone": False}
        spans: list[Span] = []

        def noted(sample: Sample) -> Sample:
            recording = sample.recording
            spans.extend(part.span for part in recording.parts)
            facts.update(source_rate=recording.source_rate, codec=recording.codec)
            facts["is_telephone"] |= is_telephone_band(sample)
            return sample

        measured = self._measured(map(noted, self._samples(source)), Phonetics())
        return facts | {
            "parts": [(span.start, span.end) for span in merged(spans)],
            "f0": measured.track.f0[measured.track.voiced],
            "figures": measured.summary() | {"warnings": measured.warnings()},
        }

    def _measured(self, samples: Iterator[Sample], settings: Phonetics) -> Measurements:
        pieces = []
        for sample in samples:
            ceiling = self._ceiling_for(is_telephone_band(sample))
            settings = settings.model_copy(update={"formant_ceiling_hz": ceiling})
            pieces.append(phonetics.measure(sample, settings))
            settings = settings.continuing(pieces[-1])
        return Measurements.joined(pieces)


def _only(source: Source, spans: Sequence[Span], channel: int | None) -> Source:
    """Put these times in place of all that a source selects by time or by voice."""
    replaced = TimeSelector | NthVoice | OneVoice
    kept = (item for item in source.selectors if not isinstance(item, replaced))
    side = () if channel is None else (Channel(channel),)
    return replace(source, selectors=(*kept, *side, Ranges(tuple(spans))))


def _name_with(source: Source, selected: Source, parts: Sequence[Span]) -> str:
    name = source.name[: source.name.index(source.path.name) + len(source.path.name)]
    numbered = {"track": selected.track, "ch": selected.channel}
    name += "".join(f"@{kind}{index + 1}" for kind, index in numbered.items() if index is not None)
    return f"{name}@{','.join(f'{part.start:.3f}-{part.end:.3f}' for part in parts)}"


def _in_telephone_band(sample: Sample) -> Sample:
    recording, line = sample.recording, channels.band(*TELEPHONE_BAND_HZ)
    parts = (replace(one, samples=channels.filtered(one.samples, line)) for one in recording.parts)
    return sample.with_recording(replace(recording, parts=tuple(parts), source_rate=8000))

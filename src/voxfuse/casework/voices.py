"""The voices of an exhibit, which is diarized once for the workbench and for every run."""

from dataclasses import replace

from pydantic import TypeAdapter

from voxfuse.diarization.result import Diarization, SpeakerCount
from voxfuse.diarization.segmenters import NetworkMap, in_turn
from voxfuse.io.selectors import NthVoice
from voxfuse.io.source import Source
from voxfuse.runtime.cache import AnalysisCache
from voxfuse.system.system import System
from voxfuse.tasks.diarization import located


def diarized(
    source: Source,
    system: System,
    cache: AnalysisCache,
    speakers: int | None = None,
    run: NetworkMap = in_turn,
) -> Diarization:
    adapter, diarizer = TypeAdapter(Diarization), system.diarizer
    text = cache.remembered(
        f"{source.digest()} among {speakers}",
        diarizer.fingerprint,
        compute=lambda: adapter.dump_json(
            diarizer.diarize(source, SpeakerCount.of(speakers), run=run)
        ).decode(),
    )
    return replace(adapter.validate_json(text), name=source.name)


def with_voice_located(
    source: Source, system: System, cache: AnalysisCache, run: NetworkMap = in_turn
) -> Source:
    """Replace any `@voice2` selector by that voice's times, diarizing only once."""
    if not isinstance(voice := source.voice, NthVoice):
        return source
    voices = diarized(source.before_voice(), system, cache, voice.among, run).voices
    found = voices[voice.number - 1 :]
    if not (found and found[0].spans):
        return located(source, system)  # It raises the error, with the remedy.
    return source.with_voice_at(found[0].spans, found[0].channel)

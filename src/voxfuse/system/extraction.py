"""One pass over a recording, for all that `compare` and a store need to know of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from voxfuse.features.audio_fingerprint import AudioFingerprint
from voxfuse.features.quality import Quality
from voxfuse.features.sample import Sample
from voxfuse.io.recording import Recording
from voxfuse.system.extractor import Extractor
from voxfuse.system.voiceprint import Voiceprint
from voxfuse.system.voices import TwoVoices, VoiceWindows, Window, two_voices
from voxfuse.types import Ints


@dataclass(frozen=True, eq=False)
class Extraction:
    """What outlives a recording's samples."""

    name: str
    quality: Quality
    voiceprint: Voiceprint
    audio_fingerprint: Ints
    two_voices: TwoVoices | None
    photo_name: str | None


def extract(
    extractor: Extractor, pieces: Iterable[Recording], *, count_voices: bool = True
) -> Extraction:
    """Take the pieces of one recording, as `load_voice_and_face` gives them, one at a time.

    Raises `TooLittleSpeechError`, unless there is a face.
    """
    names: list[tuple[str, str | None]] = []
    signatures: list[Ints] = []
    windows: list[Window] = []

    def samples() -> Iterator[Sample]:
        for piece in pieces:
            yield (sample := Sample(piece))
            names.append((piece.name, piece.face.name if piece.face else None))
            signatures.append(sample.derive(AudioFingerprint()))
            windows.extend(sample.derive(VoiceWindows()) if count_voices else ())

    voiceprint, quality = extractor.probe_pieces(samples())
    name, photo_name = names[0]
    signature = np.concatenate(signatures)
    return Extraction(name, quality, voiceprint, signature, two_voices(windows), photo_name)

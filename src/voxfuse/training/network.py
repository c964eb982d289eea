"""Training the speaker network on corpora, with checkpoints, and exporting it as ONNX."""

import hashlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from pydantic import Field

from voxfuse.errors import InputError, needs_extra
from voxfuse.io.corpus import Corpus
from voxfuse.io.source import Source, load_pieces
from voxfuse.io.text import FilePath, replacing
from voxfuse.matchers.embedding import voices_metadata
from voxfuse.runtime.workers import map_in_workers, worker_count
from voxfuse.settings import Settings
from voxfuse.training.network_batches import Batches, Voice, speech_samples
from voxfuse.training.network_voices import embed_voices
from voxfuse.training.plan import speaker_mark
from voxfuse.types import Floats, Progress, no_progress

_LEAST_SPEECH_S = 8.0
_CHECKPOINT_EVERY_S = 120


class NetworkTraining(Settings):
    steps: int = Field(default=6000, ge=1)
    batch_size: int = Field(default=64, ge=2)
    seed: int = Field(default=0, ge=0)


@dataclass(frozen=True)
class NetworkSummary:
    speakers: int
    speech_hours: float
    steps: int
    resumed_from: int
    device: str


def train_network(
    corpora: Sequence[tuple[Corpus, float]],
    out: FilePath,
    *,
    settings: NetworkTraining,
    hold_out: Collection[str] = (),
    credit: str = "",
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> NetworkSummary:
    """Train on (corpus, weight) pairs, without the speakers in `hold_out`.

    A speaker's name means the same person in every corpus. The state is kept beside `out` while
    the training runs, and the same call resumes from it.
    """
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError(f"training a network {needs_extra('train')}")
    from voxfuse.models.network_trainer import NetworkTrainer

    entries = [(one, w) for corpus, w in corpora for one in corpus if one.speaker not in hold_out]
    entries.sort(key=lambda pair: pair[0].speaker)
    sources = [entry.source for entry, _ in entries]
    identity = repr((settings, [(one.speaker, one.source.digest(), w) for one, w in entries]))
    state = Path(f"{out}.{hashlib.sha256(identity.encode()).hexdigest()[:8]}.checkpoint")

    read = map_in_workers(_speech, sources, jobs=jobs, stage="Reading", progress=progress)
    speech = _on_disk(zip((entry.speaker for entry, _ in entries), read, strict=True), state.parent)
    weights = {entry.speaker: weight for entry, weight in entries}
    everyone = (Voice(samples, weights[name]) for name, samples in speech.items())
    voices = [voice for voice in everyone if voice.seconds >= _LEAST_SPEECH_S]
    if len(voices) < 2:
        raise InputError(
            f"{', '.join(corpus.name for corpus, _ in corpora)}: needs 2 speakers with "
            f"{_LEAST_SPEECH_S:g} s of speech, but has {len(voices)}"
        )

    batches = Batches(voices, size=settings.batch_size, steps=settings.steps, seed=settings.seed)
    trainer = NetworkTrainer(classes=batches.classes, steps=settings.steps, seed=settings.seed)
    if state.exists():
        trainer.resume(state.read_bytes())
    resumed_from, saved = trainer.done, -np.inf
    threads = max(1, worker_count(jobs) - 1)
    for batch in batches.stream(range(trainer.done, settings.steps), threads=threads):
        trainer.step(*batch)
        if time.monotonic() - saved > _CHECKPOINT_EVERY_S:
            _write(state, trainer.checkpoint())
            saved = time.monotonic()
        progress("Training", trainer.done, settings.steps)

    hours = round(sum(voice.seconds for voice in voices) / 3600, 1)
    facts = f"trained on {len(voices):,} speakers and {hours} hours of speech"
    model = trainer.to_onnx()
    metadata = voices_metadata(embed_voices(model, voices, seed=settings.seed)) | {
        "credit": f"{facts}. Sources and licences: {credit or 'not stated'}",
        "sessions": " ".join(sorted({speaker_mark(entry) for entry, _ in entries})),
    }
    _write(out, with_metadata(model, metadata))
    state.unlink(missing_ok=True)
    return NetworkSummary(len(voices), hours, settings.steps, resumed_from, trainer.device.type)


def with_metadata(model: bytes, metadata: dict[str, str]) -> bytes:
    import onnx

    parsed = onnx.load_from_string(model)
    onnx.helper.set_model_props(parsed, metadata)
    return parsed.SerializeToString()


def _speech(source: Source) -> Floats:
    return np.concatenate([speech_samples(piece) for piece in load_pieces(source)])


def _on_disk(speech: Iterable[tuple[str, Floats]], folder: Path) -> dict[str, Floats]:
    """Map each speaker's samples, which come in a row, from a file that has no name."""
    counts: dict[str, int] = defaultdict(int)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        for speaker, samples in speech:
            counts[speaker] += file.write(samples.astype(np.float32).data) // 4
        if not file.tell():
            return {}
        file.flush()
        mapped = np.asarray(np.memmap(file, np.float32, "r"))
    return dict(zip(counts, np.split(mapped, np.cumsum([*counts.values()])[:-1]), strict=True))


def _write(path: FilePath, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)

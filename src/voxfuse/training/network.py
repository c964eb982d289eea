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
from voxfuse.io.corpora.corpus import Corpus
from voxfuse.io.recording import ANALYSIS_RATE
from voxfuse.io.text import FilePath, content_hash, write_bytes
from voxfuse.matchers.embedding import EmbeddingMatcher, EmbeddingSettings, voices_metadata
from voxfuse.runtime.workers import map_in_workers, worker_count
from voxfuse.settings import Settings
from voxfuse.system.pretrained import load_network
from voxfuse.training import network_defaults
from voxfuse.training.augmentation import read_sounds
from voxfuse.training.network_batches import (
    LEAST_LABELLED_S,
    Batches,
    TrainingVoice,
    speech_samples,
)
from voxfuse.training.plan import session_hash
from voxfuse.training.synthetic_voices import synthetic_voices
from voxfuse.types import Floats, Progress, Seconds, no_progress

_LEAST_TAUGHT_S, _SOUND_S = 1.0, 1800.0
_EASY_SHARE = 0.4
"""Later steps add small rooms and processing. Most speakers come with one recording set-up only,
and the network would otherwise learn the set-up for the voice."""
_CHECKPOINT_EVERY_S = 120


class NetworkTraining(Settings):
    steps: int = Field(default=network_defaults.STEPS, ge=1)
    batch_size: int = Field(default=network_defaults.BATCH_SIZE, ge=2)
    excerpt_s: Seconds = Field(default=network_defaults.EXCERPT_S, ge=0.5, le=10)
    """The mean length of an example."""
    learning_rate: float = Field(default=network_defaults.LEARNING_RATE, gt=0, le=0.1)
    seed: int = Field(default=0, ge=0)
    sounds: tuple[Path, ...] = ()
    """Folders with a folder for each kind of noise or music."""
    teacher: Path | None = None
    """Resemblyzer's weights."""
    start_from: str | None = None
    """A network from an earlier training, or `voxfuse` for the one in the package."""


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
    anonymous: Collection[str] = (),
    credit: str = "",
    jobs: int | None = None,
    progress: Progress = no_progress,
) -> NetworkSummary:
    """Train on (corpus, weight) pairs, without the speakers in `hold_out`.

    A speaker's name means the same person in every corpus. The network records a hash of each
    session, except for the `anonymous` speakers. The state is kept beside `out` while the training
    runs, and the same call resumes from it.
    """
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError(f"training a network {needs_extra('train')}")
    from voxfuse.models.network_trainer import NetworkTrainer
    from voxfuse.models.teacher import Teacher

    parent = _parent(settings.start_from) if settings.start_from else None
    teacher = Teacher(settings.teacher) if settings.teacher else None
    sounds = read_sounds(settings.sounds, most_s=_SOUND_S)
    weighted = [(entry, weight) for corpus, weight in corpora for entry in corpus]
    weights = {entry.speaker: weight for entry, weight in weighted}
    entries = [entry for entry, _ in weighted if entry.speaker not in hold_out]
    entries.sort(key=lambda entry: entry.speaker)
    inputs = [settings, weights, [(entry.speaker, entry.source.digest()) for entry in entries]]
    inputs += [parent and parent.settings, settings.teacher and content_hash(settings.teacher)]
    state = Path(f"{out}.{hashlib.sha256(repr(inputs).encode()).hexdigest()[:8]}.checkpoint")

    sources = [entry.source for entry in entries]
    read = map_in_workers(speech_samples, sources, jobs=jobs, stage="Reading", progress=progress)
    speech = _on_disk(zip((entry.speaker for entry in entries), read, strict=True), state.parent)
    everyone = (TrainingVoice(samples, weights[name]) for name, samples in speech.items())
    least_s = _LEAST_TAUGHT_S if teacher else LEAST_LABELLED_S
    voices = [voice for voice in everyone if voice.seconds >= least_s]
    labelled = [voice for voice in voices if voice.seconds >= LEAST_LABELLED_S]
    if len(labelled) < 2:
        raise InputError(
            f"{', '.join(corpus.name for corpus, _ in corpora)}: needs 2 speakers with "
            f"{LEAST_LABELLED_S:g} s of speech, but has {len(labelled)}"
        )

    seed, steps = settings.seed, settings.steps
    easy_steps = 0 if parent else round(_EASY_SHARE * steps)
    size, excerpt_s = settings.batch_size, settings.excerpt_s
    batches = Batches(
        voices, sounds, size=size, excerpt_s=excerpt_s, easy_steps=easy_steps, seed=seed
    )
    taught = np.empty((len(batches.classes), 0), np.float32)
    if teacher:
        taught = teacher.class_vectors(batches.clean_windows, len(batches.classes), progress)
    trainer = NetworkTrainer(
        labelled=batches.labelled, taught=taught, steps=steps, seed=seed, lr=settings.learning_rate
    )
    if state.exists():
        trainer.resume(state.read_bytes())
    elif parent:
        typical = batches.degraded(0)[0].astype(np.float32)
        trainer.start_from(parent.model, typical, _class_centres(parent, batches))
    resumed_from, saved = trainer.done, -np.inf
    for batch in batches.stream(trainer.done, steps, threads=worker_count(jobs), progress=progress):
        trainer.step(*batch)
        if time.monotonic() - saved > _CHECKPOINT_EVERY_S:
            write_bytes(state, trainer.checkpoint())
            saved = time.monotonic()
        progress("Training", trainer.done, steps)

    hours = round(sum(voice.seconds for voice in voices) / 3600, 1)
    sessions = {session_hash(entry) for entry in entries if entry.speaker not in anonymous}
    sessions.update(parent.network.metadata["sessions"].split() if parent else ())
    metadata = {
        "credit": f"trained on {hours} hours of speech, with {len(labelled):,} labelled speakers. "
        f"Sources and licences: {credit or 'not stated'}",
        "sessions": " ".join(sorted(sessions)),
    }
    write_bytes(out, finished(trainer.to_onnx(), labelled, metadata, seed=seed))
    state.unlink(missing_ok=True)
    return NetworkSummary(len(labelled), hours, steps, resumed_from, trainer.device.type)


def finished(
    model: bytes, voices: Sequence[TrainingVoice], metadata: dict[str, str], *, seed: int
) -> bytes:
    """Return the exported model with its spec, a synthetic cohort and this metadata."""
    import onnx

    matcher = EmbeddingMatcher.from_model(EmbeddingSettings(front_end="voxfuse"), model)
    if cohort := synthetic_voices(matcher, voices, seed=seed):
        metadata = metadata | voices_metadata(cohort)
    parsed = onnx.load_from_string(model)
    spec = {"framework": "voxfuse", "sample_rate": str(ANALYSIS_RATE)}
    onnx.helper.set_model_props(parsed, spec | metadata)
    return parsed.SerializeToString()


def _parent(model: str) -> EmbeddingMatcher:
    parent = load_network(EmbeddingSettings(model=model))
    if "sessions" not in parent.network.metadata:
        raise InputError(f"{model}: was not made by `voxfuse train-network`, so it cannot go on")
    return parent


def _class_centres(network: EmbeddingMatcher, batches: Batches) -> Floats:
    """Return the network's unit vector for a few seconds of each labelled class."""
    speech = (batches.clean_windows(number, 24_000).ravel() for number in range(batches.labelled))
    centres = np.array([network.embed(network.filterbank.of(samples)) for samples in speech])
    return centres / np.linalg.norm(centres, axis=1, keepdims=True)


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

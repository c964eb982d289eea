from collections import Counter

import numpy as np

from voxfuse.training import network_batches
from voxfuse.training.network_batches import Batches, TrainingVoice


def batches():
    noise = np.random.default_rng(0).standard_normal((5, 9 * 16_000), np.float32)
    return Batches(list(map(TrainingVoice, noise)), [], size=3, excerpt_s=0.9, easy_steps=0, seed=0)


def test_a_stream_can_start_at_any_step_of_any_round(monkeypatch):
    monkeypatch.setattr(network_batches, "_ROUND_STEPS", 8)
    whole = list(batches().stream(0, 19, threads=1))
    assert len(whole) == 19
    assert {energies.shape for energies, _ in whole} == {
        (3, frames, 64) for frames in (70, 90, 110)
    }
    for first in (5, 8, 17):
        np.testing.assert_equal(list(batches().stream(first, 19, threads=2)), whole[first:])


def test_each_round_shows_its_progress_before_its_first_batch(monkeypatch):
    monkeypatch.setattr(network_batches, "_ROUND_STEPS", 8)
    shown = []
    for _ in batches().stream(0, 11, threads=2, progress=lambda _, *counts: shown.append(counts)):
        shown.append("batch")
    assert shown == [(1, 2), (2, 2), *["batch"] * 8, (1, 1), *["batch"] * 3]


def test_each_excerpt_serves_four_times_and_never_alike():
    made = list(batches().stream(0, 12, threads=1))
    drawn = Counter(number for step in range(3) for number in batches().degraded(step)[1])
    served = Counter(number for _, classes in made for number in classes)
    assert served == {number: 4 * count for number, count in drawn.items()}
    assert len({example.tobytes() for energies, _ in made for example in energies}) > 30

"""Train the speech detector on mixtures of the clips that `material.py` saved.

python default_system/speech_detector/train.py WORK OUT.onnx [STEPS]
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn

from voxfuse.features.filterbank import Filterbank
from voxfuse.features.speech.network import network_inputs
from voxfuse.simulation.processing import random_processing

STEPS = 3000
BATCH_FRAMES = 8000
WIDTH = 48
DILATIONS = (1, 2, 4, 8, 16, 32, 1)
CENTRES_HZ = Filterbank().edges_hz[1:-1]
LOUDNESS = (1 / np.abs(1 - 0.97 * np.exp(2j * np.pi * CENTRES_HZ / 16000)) ** 2).astype("f")
"""Weights that undo the filterbank's pre-emphasis."""
LOUDNESS[CENTRES_HZ < 100] = 0


class Detector(nn.Module):
    """Two convolutions over time and frequency, then dilated ones that see 1.3 s either way."""

    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(
            nn.Conv2d(2, 16, (3, 5), (2, 2), (1, 2)),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, 16, 3, (1, 2), 1),
            nn.ReLU(inplace=True),
        )
        self.project = _layer(16 * 16)
        self.blocks = nn.ModuleList(_layer(3 * WIDTH) for _ in DILATIONS)
        self.out = nn.Linear(WIDTH, 1)

    def forward(self, inputs):
        maps = self.front(inputs).permute(0, 2, 3, 1).flatten(2)
        shape = (inputs.shape[0], -1, WIDTH)
        hidden = self.project(maps.flatten(0, 1)).view(shape)
        for block, step in zip(self.blocks, DILATIONS, strict=True):
            # Written as a matrix product, which trains several times faster on a CPU.
            padded = nn.functional.pad(hidden, (0, 0, step, step))
            taps = torch.cat([padded[:, : -2 * step], hidden, padded[:, 2 * step :]], dim=2)
            hidden = hidden + block(taps.flatten(0, 1)).view(shape)
        return self.out(hidden).flatten(1)


def _layer(inputs):
    return nn.Sequential(nn.Linear(inputs, WIDTH, bias=False), nn.BatchNorm1d(WIDTH), nn.ReLU())


class Mixer:
    """Adds speech, sounds and a noise floor as band energies, which is far faster than as audio."""

    def __init__(self, folder, random):
        files = [dict(np.load(path)) for path in sorted(folder.glob("*.npz"))]
        self.speech = np.concatenate([file["clips"] for file in files if len(file["labels"])])
        self.labels = np.concatenate([file["labels"] for file in files if len(file["labels"])])
        self.sounds = np.concatenate([file["clips"] for file in files if not len(file["labels"])])
        self.noise = np.exp(Filterbank().of(random.standard_normal(2_000_000, np.float32)))
        self.ripple = self.noise / self.noise.mean(axis=0) - 1
        self.speech, self.sounds = _unit_power(self.speech), _unit_power(self.sounds)
        self.random = random

    def batch(self):
        frames = self.random.choice([100, 150, 200, 320, 400, 500, 500, 720])
        examples = [self._example(frames) for _ in range(BATCH_FRAMES // frames)]
        inputs, labels = zip(*examples, strict=True)
        return torch.from_numpy(np.stack(inputs)), torch.from_numpy(np.stack(labels))

    def _example(self, frames):
        random, labels = self.random, np.zeros(frames, np.float32)
        if random.random() < 0.6:
            clip, rows = random.integers(len(self.speech)), self._rows(self.speech[0], frames)
            mix, labels[:] = self.speech[clip, rows], self.labels[clip, rows]
            if random.random() < 0.25:  # a sound, and then a voice, or the other way round
                before = np.arange(frames) < random.integers(frames)
                gap = before if random.random() < 0.6 else ~before
                labels[gap] = 0
                mix = np.where(gap[:, None], self._sound(frames) * self._gain(-25, 18), mix)
            if random.random() < 0.6:
                mix = self._added(mix, self._sound(frames) * self._gain(-24, 3))
        else:
            mix = self._sound(frames)
            if random.random() < 0.3:
                mix = self._added(mix, self._sound(frames) * self._gain(-25, 0))
        if random.random() < 0.7:
            floor = self.noise[self._rows(self.noise, frames)]
            floor = floor * (CENTRES_HZ ** -random.uniform(0, 2)).astype(np.float32)
            mix = self._added(mix, floor * (self._gain(-60, -12) / float(floor[0] @ LOUDNESS)))
        if random.random() < 0.15:
            mix = mix * self._band()
        log_energies = np.log(mix + 1e-16)
        if random.random() < 0.5:
            log_energies = random_processing(log_energies, random)
        return network_inputs(log_energies), labels.reshape(-1, 2).mean(axis=1)

    def _rows(self, array, frames):
        return slice(first := self.random.integers(len(array) - frames + 1), first + frames)

    def _gain(self, low_db, high_db):
        return 10 ** (self.random.uniform(low_db, high_db) / 10)

    def _sound(self, frames):
        clip = self.sounds[self.random.integers(len(self.sounds))]
        return clip[self._rows(clip, frames)]

    def _added(self, first, second):
        """Add two sounds, with the random term that their phases would give."""
        ripple = self.ripple[self._rows(self.ripple, len(first))]
        total = first + second
        return np.maximum(total + np.sqrt(first * second) * ripple, 0.1 * total)

    def _band(self):
        low, high = self.random.uniform(50, 350), self.random.uniform(3200, 4200)
        stop = self.random.uniform(-8, -3)
        exponents = np.interp(CENTRES_HZ, [low / 2, low, high, high + 400], [stop / 2, 0, 0, stop])
        return (10**exponents).astype(np.float32)


def _unit_power(log_energies):
    energies = np.exp(log_energies, dtype=np.float32)
    energies /= (energies @ LOUDNESS).mean(axis=1)[:, None, None]
    return energies


def train(mixer, steps):
    network = Detector().to(memory_format=torch.channels_last)
    matrices = [p for p in network.parameters() if p.ndim == 2 and len(p) > 1]
    others = [p for p in network.parameters() if p.ndim != 2 or len(p) == 1]
    optimisers = (
        torch.optim.Muon(matrices, lr=0.004, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=0.004),
    )
    losses = []
    for step in range(steps):
        inputs, labels = mixer.batch()
        logits = network(inputs.contiguous(memory_format=torch.channels_last))
        loss = nn.functional.binary_cross_entropy_with_logits(logits, labels)
        loss.backward()
        pace = min((step + 1) / 50, 1, (1 - step / steps) / 0.7)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * pace
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.item())
        if (step + 1) % 250 == 0:
            print(f"step {step + 1}: loss {np.mean(losses[-250:]):.4f}", flush=True)
    # Batches are small, so the last few would leave noisy normalisation statistics.
    torch.optim.swa_utils.update_bn((mixer.batch() for _ in range(100)), network)
    return network.eval()


def main(work, out, steps=STEPS):
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    network = train(Mixer(Path(work) / "train", np.random.default_rng(0)), int(steps))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            nn.Sequential(network, nn.Sigmoid()).eval(),
            (torch.zeros(1, 2, 200, 64),),
            out,
            input_names=["inputs"],
            output_names=["speech"],
            dynamic_axes={"inputs": {2: "frames"}, "speech": {1: "pairs"}},
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

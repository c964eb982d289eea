"""Train the speech detector on mixtures of the clips that `material.py` saved.

python default_system/speech_detector/train.py WORK OUT.onnx [--steps N] [--start-from MODEL.onnx]

With `--hard-sounds`, the sounds that the first model takes for speech are drawn more often.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from voxfuse.features.filterbank import Filterbank
from voxfuse.features.speech.network import network_inputs, speech_probabilities
from voxfuse.models.network_trainer import has_bfloat16
from voxfuse.simulation.processing import random_processing

STEPS = 3000
BATCH_FRAMES = 8000
HARD_SHARE = 0.08
"""Of the sounds: those that are most like speech."""
HARD_REPEATS = 6
WIDTH = 48
DILATIONS = (1, 2, 4, 8, 16, 32, 1)
CENTRES_HZ = Filterbank().edges_hz[1:-1]
LOUDNESS = (1 / np.abs(1 - 0.97 * np.exp(2j * np.pi * CENTRES_HZ / 16000)) ** 2).astype("f")
"""Weights that undo the filterbank's pre-emphasis."""
LOUDNESS[CENTRES_HZ < 100] = 0
HAS_BFLOAT16 = has_bfloat16(torch.device("cpu"))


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
        self.random, self.sound_pool = random, np.arange(len(self.sounds))

    def favour_hard_sounds(self, model):
        peaks = [
            np.convolve(speech_probabilities(model, np.log(clip + 1e-16)), np.ones(20)).max()
            for clip in self.sounds
        ]
        hard = np.flatnonzero(peaks > np.quantile(peaks, 1 - HARD_SHARE))
        self.sound_pool = np.append(self.sound_pool, hard.repeat(HARD_REPEATS))

    def batch(self):
        frames = self.random.choice([70, 100, 150, 200, 320, 400, 500, 500, 720])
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
        clip = self.sounds[self.sound_pool[self.random.integers(len(self.sound_pool))]]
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


def load_weights(network, path):
    """Copy an exported model's weights, whose matrices are transposed and have lost their names."""
    graph = onnx.load(path).graph
    arrays = {one.name: torch.tensor(onnx.numpy_helper.to_array(one)) for one in graph.initializer}
    matrices = [arrays[node.input[1]].T for node in graph.node if node.op_type == "MatMul"]
    linear = [name for name, layer in network.named_modules() if isinstance(layer, nn.Linear)]
    state = {name.removeprefix("0."): one for name, one in arrays.items() if name.startswith("0.")}
    state |= {f"{name}.weight": one for name, one in zip(linear, matrices, strict=True)}
    network.load_state_dict(state)


def train(network, mixer, steps):
    network.to(memory_format=torch.channels_last)
    matrices = [p for p in network.parameters() if p.ndim == 2 and len(p) > 1]
    others = [p for p in network.parameters() if p.ndim != 2 or len(p) == 1]
    optimisers = (
        torch.optim.Muon(matrices, lr=0.004, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=0.004),
    )
    losses = []
    for step in range(steps):
        inputs, labels = mixer.batch()
        with torch.autocast("cpu", enabled=HAS_BFLOAT16):
            logits = network(inputs.contiguous(memory_format=torch.channels_last)).float()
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("out")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--start-from", type=Path)
    parser.add_argument("--hard-sounds", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    network, mixer = Detector(), Mixer(args.work / "train", np.random.default_rng(0))
    if args.start_from:
        load_weights(network, args.start_from)
        if args.hard_sounds:
            mixer.favour_hard_sounds(args.start_from.read_bytes())
    train(network, mixer, args.steps)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            nn.Sequential(network, nn.Sigmoid()).eval(),
            (torch.zeros(1, 2, 200, 64),),
            args.out,
            input_names=["inputs"],
            output_names=["speech"],
            dynamic_axes={"inputs": {2: "frames"}, "speech": {1: "pairs"}},
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    main()

"""The speaker network: a 2-D residual front, time-delay blocks and attentive statistics.

Only training imports this module and torch; a trained network runs as ONNX.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

BANDS = 64
EMBEDDING_SIZE = 192
_FLOOR = math.log(1e-5)


def _plane(inputs: int, outputs: int, size: int = 3, stride: tuple[int, int] = (1, 1)) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


def _line(inputs: int, outputs: int, size: int = 1, dilation: int = 1) -> nn.Module:
    padding = dilation * (size // 2)
    return nn.Sequential(
        nn.Conv1d(inputs, outputs, size, padding=padding, dilation=dilation, bias=False),
        nn.BatchNorm1d(outputs),
        nn.ReLU(inplace=True),
    )


class _PlaneStage(nn.Module):
    """Halve the bands, and perhaps the frames; then refine with one residual convolution."""

    def __init__(self, inputs: int, outputs: int, size: int, time_stride: int) -> None:
        super().__init__()
        self.reduce = _plane(inputs, outputs, size, (2, time_stride))
        self.refine = _plane(outputs, outputs)

    def forward(self, planes: Tensor) -> Tensor:
        planes = self.reduce(planes).relu_()
        return (planes + self.refine(planes)).relu_()


class _TimeBlock(nn.Module):
    """A dilated convolution, gated by the mean of the whole stretch, with a shortcut."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_line(width, width // 2, 3, dilation), _line(width // 2, width))
        self.gate = nn.Sequential(
            nn.Linear(width, 48), nn.ReLU(), nn.Linear(48, width), nn.Sigmoid()
        )

    def forward(self, frames: Tensor) -> Tensor:
        update = self.body(frames)
        return frames + update * self.gate(update.mean(dim=2)).unsqueeze(2)


class SpeakerNetwork(nn.Module):
    """Map (batch, frames, 64) log mel energies at any gain to (batch, 192) embeddings."""

    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Sequential(
            _PlaneStage(1, 24, 5, 2), _PlaneStage(24, 48, 3, 2), _PlaneStage(48, 72, 3, 1)
        )
        self.flatten = _line(72 * BANDS // 8, 256)
        self.blocks = nn.Sequential(*(_TimeBlock(256, dilation) for dilation in (1, 2, 3)))
        self.expand = _line(512, 640)
        self.attention = nn.Sequential(nn.Conv1d(640, 64, 1), nn.Tanh(), nn.Conv1d(64, 640, 1))
        self.embed = nn.Sequential(
            nn.BatchNorm1d(1280),
            nn.Dropout(0.1),
            nn.Linear(1280, EMBEDDING_SIZE, bias=False),
            nn.BatchNorm1d(EMBEDDING_SIZE, affine=False),
        )

    def normalise(self, log_energies: Tensor) -> Tensor:
        """Remove gain and the channel's response, with a floor 50 dB under the mean energy.

        The floor makes an empty band look the same whatever left it empty.
        """
        energies = log_energies.exp()
        level = energies.mean(dim=(1, 2), keepdim=True)
        floored = (energies / level + math.exp(_FLOOR)).log()
        return floored - floored.mean(dim=1, keepdim=True)

    def encode(self, normalised: Tensor) -> Tensor:
        planes = normalised.transpose(1, 2).unsqueeze(1)
        local = self.flatten(self.front(planes).flatten(1, 2))
        frames = self.expand(torch.cat([local, self.blocks(local)], dim=1))
        weighted = frames * self.attention(frames).softmax(dim=2)
        mean = weighted.sum(dim=2)
        deviation = ((weighted * frames).sum(dim=2) - mean * mean).clamp(min=1e-4).sqrt()
        return self.embed(torch.cat([mean, deviation], dim=1))

    def forward(self, log_energies: Tensor) -> Tensor:
        return self.encode(self.normalise(log_energies))


class MarginSoftmax(nn.Module):
    """Cross-entropy over cosines to class centres, less a margin for the true class."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(0.03 * torch.randn(classes, EMBEDDING_SIZE))

    def forward(self, embeddings: Tensor, classes: Tensor, margin: float) -> Tensor:
        cosines = functional.normalize(embeddings) @ functional.normalize(self.centres).T
        margins = margin * functional.one_hot(classes, len(self.centres))
        return functional.cross_entropy(30 * (cosines - margins), classes)

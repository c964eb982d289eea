"""The speaker network: a 2-D residual front, time-delay blocks and attentive statistics.

Only training imports this module and torch; a trained network runs as ONNX.
"""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

BANDS = 64
EMBEDDING_SIZE = 192
_FLOOR = math.log(1e-5)
_TEACHER_WEIGHT = 8.0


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
        # The variance is a difference of sums, which bfloat16 would round away.
        weighted = frames * self.attention(frames).softmax(dim=2, dtype=torch.float32)
        mean = weighted.sum(dim=2)
        deviation = ((weighted * frames).sum(dim=2) - mean * mean).clamp(min=1e-4).sqrt()
        return self.embed(torch.cat([mean, deviation], dim=1))

    def forward(self, log_energies: Tensor) -> Tensor:
        return self.encode(self.normalise(log_energies))

    @torch.no_grad()
    def load_onnx(self, model: bytes, log_energies: Tensor) -> None:
        """Take the weights of an exported network, to train it further.

        Export folds each batch normalisation into its convolution. The statistics of
        `log_energies`, a large batch of typical examples, separate the two again.
        """
        graph = onnx.load_from_string(model).graph
        stored = {
            tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
            for tensor in graph.initializer
        }
        self.load_state_dict(stored, strict=False)
        (projection,) = (node for node in graph.node if node.op_type == "MatMul")
        self.get_parameter("embed.2.weight").copy_(stored[projection.input[1]].T)
        # Muon's steps have a fixed size, so weights of another size would learn at another pace.
        trained_rms = stored[projection.input[1]].std()
        folded = (
            [stored[name] for name in node.input[1:]]
            for node in graph.node
            if node.op_type == "Conv" and not node.input[1].startswith("attention")
        )
        hooks = []
        for convolution, norm in pairwise(self.eval().modules()):
            if isinstance(convolution, nn.Conv1d | nn.Conv2d) and convolution.bias is None:
                weights, shift = next(folded)
                scale = weights.flatten(1).std(dim=1) / trained_rms + 1e-9
                convolution.weight.copy_((weights.movedim(0, -1) / scale).movedim(-1, 0))
                hooks.append(norm.register_forward_pre_hook(partial(_unfold, scale, shift)))
        self(log_energies)
        for hook in hooks:
            hook.remove()
        self.train()


def _unfold(scale: Tensor, shift: Tensor, norm: Any, inputs: tuple[Tensor]) -> None:
    """Set a batch normalisation so that it maps its input to `scale * input + shift`."""
    variance, mean = torch.var_mean(inputs[0].movedim(1, 0).flatten(1), dim=1)
    norm.running_mean.copy_(mean)
    norm.running_var.copy_(variance)
    norm.weight.copy_(scale * (variance + norm.eps).sqrt())
    norm.bias.copy_(scale * mean + shift)


class SpeakerLoss(nn.Module):
    """Additive-margin softmax over the first `labelled` classes, and the cosine with a teacher.

    `taught` has the teacher's vector for every class, or no columns if there is no teacher.
    """

    taught: Tensor

    def __init__(self, labelled: int, taught: Tensor) -> None:
        super().__init__()
        self.centres = nn.Parameter(0.03 * torch.randn(labelled, EMBEDDING_SIZE))
        self.to_teacher = nn.Parameter(0.01 * torch.randn(EMBEDDING_SIZE, taught.shape[1]))
        self.register_buffer("taught", taught)

    def forward(self, embeddings: Tensor, classes: Tensor, margin: float) -> Tensor:
        labelled = classes < len(self.centres)
        cosines = functional.normalize(embeddings[labelled]) @ functional.normalize(self.centres).T
        margins = margin * functional.one_hot(classes[labelled], len(self.centres))
        errors = functional.cross_entropy(
            30 * (cosines - margins), classes[labelled], reduction="sum"
        )
        agreement = functional.cosine_similarity(embeddings @ self.to_teacher, self.taught[classes])
        return (errors - _TEACHER_WEIGHT * agreement.sum()) / len(classes)

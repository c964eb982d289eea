"""A speaker network in ONNX form, run over features of any length."""

import numpy as np

from voxfuse.errors import InputError
from voxfuse.inference import open_session
from voxfuse.types import Floats

_LEAST_FRAMES = 50


class OnnxNetwork:
    """Takes (batch, frames, bands) or (batch, samples), and gives one vector per example."""

    def __init__(self, model: bytes, *, name: object) -> None:
        self.name, self._session = name, open_session(model, name=name)
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) < 2:
            found = ", ".join(f"{one.name} {one.shape}" for one in inputs)
            raise InputError(
                f"{name}: needs one input with a batch and a time axis, but takes {found}"
            )
        self._input = inputs[0].name
        self.fixed_batch, self.fixed_frames, *self.frame_shape = (
            size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape
        )
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = next((one for one in outputs if one in ("embedding", "embs")), outputs[0])

    def takes(self, frame_shape: tuple[int, ...]) -> bool:
        """Whether its input has these sizes after batch and time."""
        return len(self.frame_shape) == len(frame_shape) and all(
            own in (None, given) for own, given in zip(self.frame_shape, frame_shape, strict=True)
        )

    def windows(self, features: Floats, longest: int, *, steps_per_row: int = 1) -> list[Floats]:
        """Cut into equal windows; for a fixed time axis they overlap, and short speech repeats.

        Each row of `features` will fill `steps_per_row` places of the time axis.
        """
        if self.fixed_frames is None:
            if len(features) < _LEAST_FRAMES:
                return [np.resize(features, (_LEAST_FRAMES, features.shape[1]))]
            return np.array_split(features, -(-len(features) // longest))
        size = self.fixed_frames // steps_per_row
        if len(features) <= size:
            return [np.resize(features, (size, features.shape[1]))]
        starts = np.linspace(0, len(features) - size, -(-len(features) // size)).astype(int)
        return [features[start : start + size] for start in starts]

    def embed(self, window: Floats) -> Floats:
        batch = np.repeat(window[None].astype(np.float32), self.fixed_batch or 1, axis=0)
        try:
            (output,) = self._session.run([self._output], {self._input: batch})
        except Exception as error:
            raise InputError(f"{self.name}: the model fails on {batch.shape} ({error})") from None
        if np.squeeze(output[0]).ndim != 1 or not np.isfinite(output).all():
            raise InputError(f"{self.name}: the model does not give one finite vector per example")
        return output[0].ravel()

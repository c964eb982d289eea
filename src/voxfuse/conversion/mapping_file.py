"""A mapping on disk: one safetensors file, with its kind and format version in the header."""

from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from voxfuse.conversion.all_pole import ORDER
from voxfuse.conversion.mapping import GAUSSIANS, VoiceMapping
from voxfuse.errors import InputError
from voxfuse.io.text import FilePath, replacing
from voxfuse.models.full_gmm import FullGmm
from voxfuse.types import Arrays

FORMAT = 1
_KIND = "voxfuse voice mapping"
_SHAPES = {
    "weights": [GAUSSIANS],
    "means": [GAUSSIANS, 2 * ORDER],
    "covariances": [GAUSSIANS, 2 * ORDER, 2 * ORDER],
    "noise": [1 + GAUSSIANS * (1 + ORDER), ORDER + 1],
    "log_f0": [2, 2],
}


def save_mapping(mapping: VoiceMapping, path: FilePath) -> None:
    fields = vars(mapping) | vars(mapping.joint)
    arrays = {name: np.ascontiguousarray(fields[name], float) for name in _SHAPES}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, {"kind": _KIND, "format": str(FORMAT)}))


def load_mapping(path: FilePath) -> VoiceMapping:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    foreign = f"{path}: not a mapping made by `voxfuse convert train`"
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if header.get("kind") != _KIND:
                raise InputError(foreign)
            if header.get("format") != str(FORMAT):
                raise InputError(
                    f"{path}: has format {header.get('format')}, but this voxfuse reads format "
                    f"{FORMAT}; train the mapping again"
                )
            arrays = {name: file.get_tensor(name) for name in _SHAPES}
    except SafetensorError as error:
        raise InputError(f"{foreign}, or damaged ({error})") from None
    if not _is_sound(arrays):
        raise InputError(f"{path}: the mapping is damaged; train it again")
    joint = FullGmm(arrays["weights"], arrays["means"], arrays["covariances"])
    return VoiceMapping(joint, arrays["noise"], arrays["log_f0"])


def _is_sound(arrays: Arrays) -> bool:
    return all(
        list(one.shape) == _SHAPES[name] and one.dtype == float and (np.abs(one) < 1e3).all()
        for name, one in arrays.items()
    ) and all(
        (positive > 0).all()
        for positive in (
            arrays["weights"],
            arrays["log_f0"],
            np.linalg.eigvalsh(arrays["covariances"]),
        )
    )

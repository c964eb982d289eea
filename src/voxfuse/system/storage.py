"""A system as a folder of JSON, safetensors and ONNX files. Nothing in it is executed."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from voxfuse.errors import InputError
from voxfuse.faces import FaceCalibration, FaceCue
from voxfuse.features.speech.detection import EnergyDetection, SpeechDetector
from voxfuse.fusion.calibration import Calibrator
from voxfuse.fusion.coverage import Coverage
from voxfuse.fusion.node import Node
from voxfuse.fusion.tree import FusionTree
from voxfuse.io.text import FilePath, check_creatable, draft_beside, parse_json
from voxfuse.matchers.cohort import Cohort
from voxfuse.matchers.embedding import NETWORK
from voxfuse.matchers.kinds import MATCHERS
from voxfuse.matchers.packing import nested, to_safetensors, under
from voxfuse.settings import Settings
from voxfuse.system.card_text import card_text
from voxfuse.system.extractor import fingerprint
from voxfuse.system.fusion import Fusion
from voxfuse.system.parts import Fingerprints, SystemParts
from voxfuse.system.recipe import Recipe
from voxfuse.system.registry import INDEX, system_folder
from voxfuse.system.scorer import Scorer
from voxfuse.types import Arrays

FORMAT_VERSION = 4
"""Formats 1, and 2 with faces, name no speech detector: they use the energy detector. Format 4
adds `segmenter` and `unweighted` to the recipe, the weighted cues, the calibrators' factors and
the store's margin."""
_EARLIER_MARGIN_LOG10 = 0.8
"""The store's margin for a system of format 1 to 3, whose calibration is less cautious."""
_ONE_CORPUS_MARGIN_LOG10 = 2.2
"""The same, if it descends from one corpus. `default_system/margins.py` finds both."""
_FRONT = "front.safetensors"
_BACK = "back.safetensors"
_CARD = "card.json"
_CARD_TEXT = "card.md"
_FACES = "faces.safetensors"
_DETECTOR = "speech.weights"
VALIDATION_REPORT = "validation.html"
VALIDATION_TABLES = ("validation.csv", "validation-measures.csv")
_CHANGED = "is damaged or changed; copy the whole system again"


class _SystemIndex(Settings):
    format_version: int
    fingerprints: Fingerprints
    recipe: Recipe
    bounds: tuple[float, float]
    coverage: Coverage
    trees: dict[str, Node]
    sha256: dict[str, str]
    faces: FaceCalibration | None = None
    store_margin_log10: float = 0.0
    weighted: tuple[str, ...] = ()
    """If none are named, they are the recipe's."""


def calibration_fingerprint(system: SystemParts, references: str) -> str:
    """Hash all that decides a system's ratios, given the fingerprint of its references."""
    # Formats 1 to 3 name no segmenter, and get the default.
    implied = {"segmenter"} if system.recipe.segmenter == "pyannote" else set()
    rules = system.recipe.model_dump_json(exclude={"name", "training", *implied})
    limits = f"{system.fusion.bounds} {system.fusion.coverage}"
    if margin := system.fusion.store_margin_log10:
        limits += f" {margin}"
    if system.faces:
        rules += system.faces.rules + fingerprint(system.faces.matcher.to_arrays())
    return fingerprint(references, rules, limits, _backend_arrays(system.scorer, system.fusion))


def check_destination(folder: FilePath, *, replace: bool, parent: str | None = None) -> None:
    """Refuse a folder whose contents saving would destroy. `parent` is the system to start from."""
    folder = Path(folder)
    if parent and folder.resolve() == system_folder(parent).resolve():
        raise InputError(f"{folder}: is the system to start from; write to another folder")
    if not folder.exists():
        check_creatable(folder)
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file; a system is a folder")
    names = sorted(path.name for path in folder.iterdir())
    ours = {INDEX, _FRONT, _BACK, _FACES, _DETECTOR, _CARD, _CARD_TEXT, VALIDATION_REPORT}
    for name in names:
        if name not in (*ours, *VALIDATION_TABLES) and not name.endswith(f".{NETWORK}"):
            raise InputError(
                f"{folder}: holds {name}, which is no part of a system; name a new one"
            )
    if names and not replace:
        raise InputError(f"{folder}: already holds a system; --force replaces it")


def save_system(system: SystemParts, folder: FilePath, *, replace: bool) -> None:
    check_destination(folder, replace=replace)
    with draft_beside(folder := Path(folder).resolve()) as draft:
        draft.mkdir()
        for name, content in system_files(system).items():
            (draft / name).write_bytes(content)
        with ExitStack() as undo:
            if folder.exists():
                shutil.copymode(folder, draft)
                undo.callback(folder.rename(draft.with_name(f"{draft.name}~")).rename, folder)
            draft.rename(folder)
            undo.pop_all()


def system_files(system: SystemParts) -> dict[str, bytes]:
    """Return the content of a system's folder, by file name."""
    files = {_DETECTOR: system.detector.weights} if system.detector.weights else {}
    extractor_params: Arrays = {}
    for name, matcher in system.scorer.matchers.items():
        extractor_params |= nested(
            name, {key: one for key, one in matcher.extractor_params.items() if key != NETWORK}
        )
        if NETWORK in matcher.extractor_params:
            files[f"{name}.{NETWORK}"] = matcher.extractor_params[NETWORK].tobytes()
    faces = system.faces
    tensors = {_FRONT: extractor_params, _BACK: _backend_arrays(system.scorer, system.fusion)}
    for name, arrays in (tensors | ({_FACES: faces.matcher.to_arrays()} if faces else {})).items():
        files[name] = to_safetensors(arrays)
    index = _SystemIndex(
        format_version=FORMAT_VERSION,
        fingerprints=system.fingerprints,
        recipe=system.recipe,
        bounds=system.fusion.bounds,
        coverage=system.fusion.coverage,
        trees={name: tree.node for name, tree in _trees(system.fusion).items()},
        sha256={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        faces=faces.calibration if faces else None,
        store_margin_log10=system.fusion.store_margin_log10,
        weighted=system.fusion.weighted,
    )
    values = json.loads(index.model_dump_json())
    for name, document in ((_CARD, system.card), (INDEX, values)):
        values["sha256"][name] = _checksum(document)
        files[name] = (json.dumps(document, indent=2) + "\n").encode()
    files[_CARD_TEXT] = card_text(system.card).encode()
    if faces:
        files[_CARD_TEXT] += faces.card_text().encode()
    return files


def _checksum(document: dict[str, Any]) -> str:
    """Hash the values, so that the line ends of another platform make no difference."""
    return hashlib.sha256(json.dumps(document | {"sha256": None}).encode()).hexdigest()


def _trees(fusion: Fusion) -> dict[str, FusionTree]:
    return {name: cue for name, cue in fusion.cues.items() if isinstance(cue, FusionTree)}


def _backend_arrays(scorer: Scorer, fusion: Fusion) -> Arrays:
    calibrators = {"fused": fusion.fused} | {f"alone/{n}": one for n, one in fusion.alone.items()}
    parts = {
        name: {key: array for key, array in vars(one).items() if array is not None}
        for name, one in calibrators.items()
    }
    parts |= {f"tree/{name}": one.to_arrays() for name, one in _trees(fusion).items()}
    parts |= {f"matcher/{name}": one.backend_params for name, one in scorer.matchers.items()}
    parts |= {f"cohort/{name}": one.arrays for name, one in scorer.cohorts.items()}
    return {key: one for name, part in parts.items() for key, one in nested(name, part).items()}


def read_system(folder: Path, content_of: Callable[[str], bytes]) -> SystemParts:
    """Check and assemble the files that `content_of` gives by name. Messages name `folder`."""
    values = _json(folder / INDEX, content_of(INDEX))
    if values.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder}: has format version {values.get('format_version')}, but this voxfuse reads "
            f"versions 1 to {FORMAT_VERSION}; upgrade voxfuse"
        )
    index = _SystemIndex.checked(values, source=folder / INDEX)
    card = _json(folder / _CARD, content_of(_CARD))
    for name, document in ((INDEX, values), (_CARD, card)):
        if name in index.sha256 and index.sha256[name] != _checksum(document):
            raise InputError(f"{folder / name}: {_CHANGED}")

    def read(name: str) -> bytes:
        content = content_of(name)
        if hashlib.sha256(content).hexdigest() != index.sha256.get(name):
            raise InputError(f"{folder / name}: {_CHANGED}")
        return content

    extractor_params, backend_params = (
        safetensors.numpy.load(read(name)) for name in (_FRONT, _BACK)
    )
    recipe, matchers = index.recipe, {}
    if index.format_version < 3:
        recipe = recipe.model_copy(update={"speech": EnergyDetection()})
    detector = SpeechDetector(recipe.speech, read(_DETECTOR) if _DETECTOR in index.sha256 else b"")
    for name, settings in recipe.matchers.items():
        own = under(name, extractor_params)
        if settings.kind == "embedding":
            own[NETWORK] = np.frombuffer(read(f"{name}.{NETWORK}"), np.uint8)
        matchers[name] = MATCHERS[settings.kind](
            settings, own, under(f"matcher/{name}", backend_params)
        )
    cohorts = {
        name: Cohort(one, under(f"cohort/{name}", backend_params))
        for name, one in recipe.cohorts.items()
    }
    cues = {
        name: cue
        if isinstance(cue, str)
        else FusionTree.from_arrays(index.trees[name], under(f"tree/{name}", backend_params))
        for name, cue in recipe.cues.items()
    }
    alone = {name: Calibrator(**under(f"alone/{name}", backend_params)) for name in cues}
    fused = Calibrator(**under("fused", backend_params))
    margin = index.store_margin_log10
    trained, *_ = card.get("parents") or [card]
    if index.format_version < 4:
        margin = _EARLIER_MARGIN_LOG10 if trained.get("corpora") else _ONE_CORPUS_MARGIN_LOG10
    weighted = index.weighted or recipe.weighted
    fusion = Fusion(cues, weighted, fused, alone, index.bounds, index.coverage, margin)
    faces = None
    if index.faces:
        faces = FaceCue.from_arrays(safetensors.numpy.load(read(_FACES)), index.faces)
    scorer = Scorer(matchers, cohorts)
    return SystemParts(recipe, detector, scorer, fusion, index.fingerprints, card, faces)


def file_content(folder: Path, name: str) -> bytes:
    if not (folder / name).is_file():
        raise InputError(f"{folder / name}: is missing; copy the whole system again")
    return (folder / name).read_bytes()


def _json(path: Path, content: bytes) -> dict[str, Any]:
    values = parse_json(content.decode("utf-8-sig", "replace"), path)
    if not isinstance(values, dict):
        raise InputError(f"{path}: not part of a system")
    return values

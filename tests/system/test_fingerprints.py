"""A matcher's fingerprint changes exactly when its references would."""

from dataclasses import replace
from pathlib import Path

import pytest

import voxfuse
from tests.signals import EXAMPLES
from voxfuse.features.speech.detection import EnergyDetection, SpeechDetector
from voxfuse.matchers.mixtures import SupervectorSettings

RELEASED = Path(__file__).parents[1] / "released/files"


@pytest.fixture(scope="module")
def system():
    return voxfuse.System.load(RELEASED / "format-1")


def with_settings(system, name, settings):
    matchers = dict(system.extractor.matchers)
    matchers[name] = replace(matchers[name], settings=settings)
    return replace(system.extractor, matchers=matchers)


def differing(extractor, system):
    before = system.extractor.fingerprints
    return {name for name, value in extractor.fingerprints.items() if value != before[name]}


@pytest.mark.parametrize(
    ("folder", "wanted"),
    [
        ("format-1", "fd5f7cf2c43e532c a7c3720fa67ef25b e305136098b57ccc 8fee1e665c1a11de"),
        ("other-matchers", "76259891114bee4d 4e2bae787a33f301 58ce8dfd641210c2 b187c526400ce3b2"),
    ],
)
def test_released_matchers_keep_their_fingerprints(folder, wanted):
    """Stores file references under them. Changing a setting's default would change them."""
    assert (
        " ".join(voxfuse.System.load(RELEASED / folder).extractor.fingerprints.values()) == wanted
    )


@pytest.mark.parametrize(
    ("name", "change", "changed"),
    [
        ("neural", {"window_s": 2}, {"neural"}),
        ("neural", {"floor_db": 20, "model": "renamed.onnx", "licence": "MIT"}, set()),
        ("spectrum", {"relevance": 1}, set()),
    ],
)
def test_only_the_settings_that_shape_a_reference_count(system, name, change, changed):
    settings = system.recipe.matchers[name].model_copy(update=change)
    extractor = with_settings(system, name, settings)
    assert differing(extractor, system) == changed
    before, after = (each.probe(EXAMPLES / "john-1.flac") for each in (system.extractor, extractor))
    same = all(
        (values == after.arrays[name][key]).all() for key, values in before.arrays[name].items()
    )
    assert same == (not changed)


def test_a_new_setting_at_its_default_changes_nothing(system):
    class Later(SupervectorSettings):
        dither: float = 0

    values = system.recipe.matchers["spectrum"].model_dump()
    assert not differing(with_settings(system, "spectrum", Later(**values)), system)
    assert differing(with_settings(system, "spectrum", Later(**values, dither=1)), system)


def test_the_detector_is_saved_and_reaches_every_matcher(system, tmp_path):
    strict = EnergyDetection(below_speech_db=10, max_gap_s=0)
    recipe = system.recipe.model_copy(update={"speech": strict})
    system.changed(recipe=recipe, detector=SpeechDetector(strict, b"weights")).save(tmp_path / "s")
    other = voxfuse.System.load(tmp_path / "s")
    assert other.detector == SpeechDetector(strict, b"weights")
    assert differing(other.extractor, system) == system.recipe.matchers.keys()
    assert other.fingerprints.references != system.fingerprints.references
    usual, less = (each.extract(EXAMPLES / "john-1.flac") for each in (system, other))
    assert less.quality.speech_seconds < 0.8 * usual.quality.speech_seconds
    frames = less.voiceprint.arrays["spectrum"]["counts"].sum()
    assert frames == pytest.approx(100 * less.quality.speech_seconds, rel=0.02)
    with pytest.raises(voxfuse.InputError, match="extracted by another system"):
        other.compare(usual, less)


def test_a_released_system_keeps_its_fingerprints_and_detector(system, tmp_path):
    system.save(tmp_path / "again")
    again = voxfuse.System.load(tmp_path / "again")
    assert (again.fingerprints, again.recipe.speech) == (system.fingerprints, EnergyDetection())
    narrower = system.changed(fusion=replace(system.fusion, bounds=(-0.1, 0.1))).fingerprints
    assert narrower.references == system.fingerprints.references
    assert narrower.calibration != system.fingerprints.calibration


def test_the_recipe_names_the_matcher_that_searches(system):
    assert system.search_matcher == "neural"
    assert voxfuse.Recipe.load("default").with_model("campplus").searchable[0] == "pretrained"
    named = system.changed(recipe=system.recipe.model_copy(update={"search": "spectrum"}))
    probe = system.extractor.probe(EXAMPLES / "john-1.flac")
    assert named.search_vectors([probe]).shape == (1, probe.arrays["spectrum"]["sums"].size)
    with pytest.raises(voxfuse.InputError, match="'prosody' is no embedding or supervector"):
        voxfuse.Recipe.checked(system.recipe.model_dump() | {"search": "prosody"}, source="recipe")

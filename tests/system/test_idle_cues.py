"""Cues that cannot change a decision lose their weight, and a store does not compute them."""

from dataclasses import replace

import numpy as np
import pytest

import voxfuse
from tests.store.parts import clip, path
from voxfuse.fusion.calibration import Calibrator
from voxfuse.matchers.profile import ProfileMatcher
from voxfuse.training.fusion import without_idle_cues


@pytest.fixture(scope="module")
def system():
    return voxfuse.System.load("default")


@pytest.mark.parametrize(
    ("log_weights", "weighted"),
    [
        ([0, 0, -9, -3], ("neural", "spectrum", "voice_quality")),
        ([0, -9, -3, -9], ("neural", "spectrum", "prosody")),
    ],
)
def test_an_idle_cue_loses_its_weight_unless_it_makes_vectors(system, log_weights, weighted):
    scores, terms = np.random.default_rng(0).normal(size=(500, 4)), np.ones((500, 1))
    fused = Calibrator(np.zeros((4, 1)), np.c_[log_weights], np.ones(1), np.linspace(0, -1, 4))
    whole = replace(system.fusion, weighted=system.cues, fused=fused)
    columns = dict(zip(system.cues, scores.T, strict=True))
    found = without_idle_cues(whole, system.recipe, columns, terms)
    assert found.weighted == weighted
    ratios = found.fused.log10_lr(np.column_stack([columns[cue] for cue in weighted]), terms)
    assert ratios == pytest.approx(fused.log10_lr(scores, terms), abs=0.001)


def test_a_store_gives_the_ratio_of_compare_without_computing_them(system, tmp_path, monkeypatch):
    compared = system.compare(path("john-1"), path("john-2"))
    assert compared.cues["prosody"].score is not None
    assert compared.cues["prosody"].explanation == "not counted, as other cues tell the same"
    with voxfuse.Store(tmp_path / "s.db", system=system) as store:
        store.enroll("john", path("john-1"))
        phrases = [system.extract(clip("john-2", 0, 4)), clip("john-2", 4, 9)]
        for method in ("probe", "score"):
            monkeypatch.setattr(ProfileMatcher, method, None)
        verified = store.verify("john", path("john-2"), remember=False)
        (identified,) = store.identify(path("john-2")).candidates
        assert verified.log10_lr == identified.log10_lr == compared.log10_lr
        assert store.verify("john", phrases).log10_lr > 1


def test_a_cue_with_weight_is_computed(system):
    fused = system.fusion.alone["prosody"]
    by_prosody = system.changed(fusion=replace(system.fusion, weighted=("prosody",), fused=fused))
    assert by_prosody.deciding.cues == ("neural", "spectrum", "prosody")

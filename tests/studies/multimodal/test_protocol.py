import numpy as np
import pytest
from scipy.special import ndtr

from tests.faces.photos import write_faces
from tests.score_tables import gaussian_trials
from voxfuse.faces.gallery import read_gallery
from voxfuse.fusion.tree import fit_tree
from voxfuse.studies.checkpoints import Checkpoints
from voxfuse.studies.findings import Estimate, eer_draws
from voxfuse.studies.multimodal import systems
from voxfuse.studies.multimodal.systems import EIGHT, FACE, HE_SVM, MW, Scheme
from voxfuse.studies.multimodal.trials import Chimeras, Fitting, SchemeResults, face_halves, sides
from voxfuse.studies.prosody.scores import SPECTRUM, joined
from voxfuse.types import no_progress


def real_trials(seed):
    gaps = dict.fromkeys(EIGHT, 0.5) | {SPECTRUM: 2}
    return (
        gaussian_trials(gaps, trials=600, seed=seed, prefix=f"speaker {seed}-"),
        gaussian_trials({FACE: 2}, seed=seed + 9, prefix=f"face {seed}-"),
    )


def chimeras(seed, blocks):
    return Chimeras.pair(*real_trials(seed), blocks=blocks, random=np.random.default_rng(seed))


def test_trials_of_one_class_are_joined_and_used_evenly():
    half = chimeras(0, blocks=3)
    assert (half.table.is_target.sum(), len(half.table)) == (3 * 336, 3 * 930)
    for table in (half.speech, half.faces):
        np.testing.assert_array_equal(np.equal(*sides([table])), half.table.is_target)
        assert np.ptp(np.unique(table.probes[table.is_target], return_counts=True)[1]) <= 1
    assert len(half.table.columns) == 11


def test_the_halves_share_no_face(tmp_path):
    gallery = read_gallery(
        write_faces(tmp_path, range(12), 3), least_people=12, progress=no_progress
    )
    first, second = (set(np.ravel(sides([half]))) for half in face_halves(gallery, seed=0))
    assert (len(first), len(second), first & second) == (6, 6, set())


def test_sharing_steps_changes_no_tree(tmp_path):
    development, test = chimeras(0, blocks=1).table, chimeras(1, blocks=1).table
    trees = [systems.prosody(MW), systems.three_step(MW, HE_SVM, MW), systems.two_step_b(MW, MW)]
    found = Fitting(trees, development, test, Checkpoints.open(tmp_path)).run()
    for tree in trees:
        np.testing.assert_allclose(found[tree], fit_tree(tree, development).apply(test.columns))


def test_rates_are_those_of_theory_and_repeats_do_not_narrow_an_interval():
    halves = [chimeras(seed, blocks=10) for seed in (0, 1)]
    one, both = Scheme(SPECTRUM), Scheme(systems.spectrum_and_face(MW))
    spectra = [half.table.columns[SPECTRUM] for half in halves]
    sums = [half.table.columns[SPECTRUM] + half.table.columns[FACE] for half in halves]
    results = SchemeResults(halves, {one: spectra, both: [sums[0], 100 * sums[1] - 7]})
    assert results.rates(both)[0] == pytest.approx(ndtr(-np.sqrt(2)), abs=0.015)
    ours = Estimate.of(results.rates(one))
    speech = joined([real_trials(seed)[0] for seed in (0, 1)])
    real = Estimate.of(eer_draws(speech, speech.columns[SPECTRUM]))
    assert ours.value == pytest.approx(real.value, abs=0.01)
    assert ours.high - ours.low == pytest.approx(real.high - real.low, rel=0.3)

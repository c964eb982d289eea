import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tests.faces.photos import face
from voxfuse.faces.nmf import NmfFaces, fisher_directions, within_scatter


def test_the_leading_directions_are_fishers():
    random = np.random.default_rng(0)
    classes = np.repeat(np.arange(4), 50)
    rows = random.normal(size=(4, 8))[classes] + random.normal(size=(200, 8)) * np.arange(1, 9)
    ours = fisher_directions(np.cov(rows.T), within_scatter(rows, classes), shrinkage=0)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(rows, classes).scalings_
    np.testing.assert_allclose(abs(ours[:, :3]), abs(theirs[:, :3]), atol=1e-8)


def test_bases_are_distributions_and_exposure_and_mirroring_do_not_count():
    images = np.array([face(n // 4, n % 4).resize((12, 14)) for n in range(24)]) / 255
    model = NmfFaces.fit(images, np.arange(24) // 4)
    assert model.bases.shape == (24 - 6, 12 * 14)
    assert model.bases.min() >= 0
    np.testing.assert_allclose(model.bases.sum(axis=1), 1)
    np.testing.assert_allclose(
        model.project(images[0])[0], model.project(0.3 * images[0][:, ::-1])[0], atol=1e-6
    )

import numpy as np
import pytest

from voxfuse.fusion.calibration import Calibrator
from voxfuse.fusion.coverage import Coverage

IS_TARGET = np.arange(20_000) % 2 == 0
PARENT = Calibrator(np.array([[0.0, 0.3]]), np.array([[0.0, -0.2]]), np.array([0.0, 0.1]))


@pytest.mark.parametrize(("speakers", "least", "most"), [(2, 1.0, 1.3), (10_000, 2.85, 3.15)])
def test_the_weight_moves_to_the_true_one_as_speakers_grow(speakers, least, most):
    """Unit Gaussians that lie 3 apart around 5 have ln LR = 3 (score - 5)."""
    scores = 5 + np.where(IS_TARGET, 1.5, -1.5) + np.random.default_rng(0).normal(size=20_000)
    terms = np.column_stack([np.ones(20_000), np.zeros(20_000)])
    adapted = PARENT.adapted(scores[:, None], terms, IS_TARGET, speakers=speakers)
    middle, above = np.log(10) * adapted.log10_lr(np.array([[5.0], [6.0]]), terms[:2])
    assert middle == pytest.approx(0, abs=0.1)
    assert least < above - middle < most
    for name in ("neutral", "log_weights", "bias"):
        assert getattr(adapted, name)[..., 1] == pytest.approx(getattr(PARENT, name)[..., 1])


def test_coverage_widens_and_never_narrows():
    parent = Coverage(ranges={"noise": (0, 5), "bandwidth": (0, 5)})
    widened = parent.widened(Coverage(ranges={"noise": (6, 8), "bandwidth": (1, 2)}))
    assert widened.ranges == {"noise": (6, 8), "bandwidth": (0, 5)}

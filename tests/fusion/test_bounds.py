"""The ELUB bounds against those of the Netherlands Forensic Institute's `lir` package."""

import numpy as np
import pytest
from lir.algorithms.bayeserror import elub as lir_elub

from voxfuse.fusion.bounds import elub


@pytest.mark.parametrize(("targets", "nontargets"), [(5, 20), (40, 400), (400, 30), (200, 2000)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (3, 0), (0.3, 0), (1, 0.7), (1, -0.7)])
def test_bounds_equal_lirs(targets, nontargets, scale, offset):
    """Ratios that are calibrated, too bold, too timid and biased, from weak to strong systems."""
    random = np.random.default_rng(targets)
    is_target = np.arange(targets + nontargets) < targets
    for d_prime in (0.5, 1.5, 3, 6):
        scores = random.normal(np.where(is_target, d_prime, -d_prime) / 2)
        log10_lr = scale * d_prime * scores / np.log(10) + offset
        expected = lir_elub(log10_lr.copy(), is_target.astype(int))
        assert elub(log10_lr, is_target) == pytest.approx(expected, abs=1e-9)

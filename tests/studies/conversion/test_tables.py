"""Outcomes made from the thesis's Table 5.13 must give its Table 5.15."""

from itertools import permutations

import numpy as np
import pytest

from voxfuse.studies.conversion import tables
from voxfuse.studies.conversion.trials import converted

SEXES = {"al": "M", "bea": "F", "cy": "M", "di": "F"}
PLACES = {"bea": 0, "di": 1, "al": 2, "cy": 3}


def as_published(size, sexes=SEXES):
    found = {}
    for source, target in permutations(SEXES, 2):
        other = next(name for name in SEXES if name not in (source, target))
        numbers = [list(SEXES).index(name) for name in (source, target, other)]
        matrices = [tables.CONVERSIONS[size, role] for role in tables.ROLES]
        counts = [matrix[PLACES[source]][PLACES[target]] for matrix in matrices]
        found[source, target] = {"identified": np.repeat(numbers, counts)}
    return tables.AttackResults({converted(size): found}, sexes, [size])


@pytest.mark.parametrize("size", [30, 80])
def test_each_cell_stands_beside_its_counterpart(size):
    cells = [cell for row in tables.matrices(as_published(size), size).rows for cell in row[2:]]
    np.testing.assert_allclose([cell.value for cell in cells], [cell.published for cell in cells])


def test_the_summary_by_sex():
    within, across, both = tables.by_sex(as_published(30), [converted(30)]).rows
    assert [row[2] for row in (within, across, both)] == [400, 800, 1200]
    for cell in (*within[3:], *across[3:]):
        assert cell.value == pytest.approx(cell.published, abs=0.00051)


def test_other_casts_get_no_published_cells_and_no_empty_groups():
    results = as_published(30, dict.fromkeys(SEXES, "F"))
    assert np.isnan([c.published for r in tables.matrices(results, 30).rows for c in r[2:]]).all()
    assert [row[1] for row in tables.by_sex(results, [converted(30)]).rows] == ["Within sex", "All"]

import numpy as np
import pytest

from tests.signals import RATE, sample_of, speech
from voxfuse.studies.attacks import attack_tables, enrolled, score_attempts
from voxfuse.system.system import System


def test_the_rates_follow_the_ratios_that_compare_gives():
    system = System.load("default")
    known = [speech("john-1")[: 4 * RATE], speech("john-1")[5 * RATE : 9 * RATE]]
    same, other = (speech(name)[: 4 * RATE] for name in ("john-2", "linda-1"))
    enrolments = {
        "john": enrolled(system, [system.extractor.extract(sample_of(one)).voice for one in known])
    }
    attempts = [
        ("john", system.extractor.extract(sample_of(one)).voice)
        for one in (same, other, np.zeros(RATE))
    ]
    sets = {"mixed": attempts, "silent": attempts[2:]}
    scores = {name: score_attempts(system, enrolments, own) for name, own in sets.items()}
    expected = [system.compare([(x, RATE) for x in known], (one, RATE)) for one in (same, other)]

    rates, means = attack_tables(system, scores, threshold=expected[0].log10_lr)
    assert rates.header[3:] == list(expected[0].cues)
    assert [(row[1], row[2].value) for row in rates.rows] == [(3, pytest.approx(1 / 3)), (1, 0)]
    ratios = [[one.log10_lr, *(cue.score for cue in one.cues.values())] for one in expected]
    found = np.column_stack(list(scores["mixed"].values()))[:2, 1:]
    assert found.clip(*system.fusion.bounds) == pytest.approx(np.array(ratios))
    assert [cell.value for cell in means.rows[0][2:]] == pytest.approx(found.mean(axis=0))
    assert str(means.rows[1][2]) == "-"
